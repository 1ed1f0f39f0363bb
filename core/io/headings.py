"""Detection of a table's shape and column roles from its header and first rows."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import pairwise

from splicewood.errors import ColumnsError
from splicewood.io.cells import Table
from splicewood.io.matching import make_match_key
from splicewood.io.options import Columns
from splicewood.text import fold_name, format_names, make_natural_key, normalise_name, quote_name


def _expand_aliases(
    stems: str, suffixes: str = "stableid id idcluster - s ids name names symbol label accession"
) -> list[str]:
    return [stem + suffix.strip("-") for stem in stems.split() for suffix in suffixes.split()]


# The folded headings of each role, in order of priority.
GENE_HEADINGS = [
    *_expand_aliases("gene ensemblgene leaf tip species taxon organism"),
    "symbol",
    "taxa",
    "genestableidversion",
]
SPECIES_HEADINGS = _expand_aliases("species organism taxon", "- name id")
SYMBOL_HEADINGS = ("symbol", "genesymbol", "genename", "externalgenename")
DISPLAY_NAME_HEADINGS = ("transcriptname", "isoformname", "externaltranscriptname", "displayname", "name", "label")
TRANSCRIPT_HEADINGS = [
    *_expand_aliases("transcript ensembltranscript isoform tx mrna splicevariant"),
    "transcriptstableidversion",
]
FAMILY_HEADINGS = ["family", "familyid", "familyname", "genefamily", "genefamilyid", "orthogroup", "orthogroupid"]
_EXON_LIST_HEADINGS = [
    "exons",
    "sexons",
    "path",
    *_expand_aliases("exon", "list ids names chain path structure composition"),
]
_EXON_HEADINGS = _expand_aliases("sexon exon ensemblexon", "stableid id - name label")
_RANK_HEADINGS = [*_expand_aliases("sexon exon", "rank rankintranscript order position index number"), "rank", "order"]
_VARIANT_HEADINGS = _expand_aliases("exonvariant variant", "- name id")
_PRESENCE_HEADINGS = ["present", "presence", "included", "inclusion", "state", "value"]
ANNOTATION_HEADINGS = {
    *_expand_aliases("note comment remark description source reference count", "- s"),
    *_expand_aliases("transcript gene protein cds", "length type biotype id name"),
    *("length", "biotype", "type", "tsl", "total", "sum", "strand", "chromosome", "canonical", "tissue", "tpm"),
    *("nexons", "numexons", "exoncount", "numberofexons", "id", "index", "row", "unnamed0", "date"),
    *FAMILY_HEADINGS,
    *GENE_HEADINGS,
    *TRANSCRIPT_HEADINGS,
    *_EXON_LIST_HEADINGS,
}
_ROLE_BY_HEADING = {
    name: role
    for role, names in enumerate((GENE_HEADINGS, TRANSCRIPT_HEADINGS, _EXON_LIST_HEADINGS + _EXON_HEADINGS))
    for name in names
}

MISSING_VALUES = {"NA", "N/A", "<NA>", "NaN", "nan", "NULL", "null", "None", "-"}
COLUMNS_HINT = "Name the columns gene, transcript and exons, or assign them with --columns"


def is_header(cells: Sequence[str]) -> bool:
    """Return whether `cells` name at least two of gene, transcript and exon, and are not a prose title."""
    headings = [fold_name(cell) for cell in cells if len(cell) < 40]
    roles = {_ROLE_BY_HEADING[heading] for heading in headings if heading in _ROLE_BY_HEADING}
    return len(roles) > 1 and (
        len(roles) == 3 or any(heading in _ROLE_BY_HEADING for heading in headings[:2] + headings[-2:])
    )


def find_columns(header: Sequence[str], aliases: Sequence[str]) -> list[int]:
    """Return the indices of the columns of `header` that match `aliases`, in the order of `aliases`."""
    ranked_columns = [
        (aliases.index(name), column) for column, name in enumerate(map(fold_name, header)) if name in aliases
    ]
    return [column for _, column in sorted(ranked_columns)]


def detect_columns(table: Table, leaves: Collection[str] = ()) -> Columns:
    """Detect the shape and columns of `table`. Of several gene columns, select the one that best matches `leaves`."""
    if not table.header_line:
        line, cells = table.head[0] if table.head else (1, [])
        reason = f"no row names the columns (the first has {format_names(cells, 4)}). {COLUMNS_HINT}"
        raise ColumnsError(reason, table.path, line)
    header = table.header
    rows = [
        [*map(normalise_name, cells), *[""] * len(header)] for line, cells in table.head if line > table.header_line
    ]

    def require_columns(role_name: str, aliases: Sequence[str]) -> list[int]:
        matches = find_columns(header, aliases)
        if not matches:
            reason = f"there is no {role_name} column among {format_names(header)}. {COLUMNS_HINT}"
            raise ColumnsError(reason, table.path, table.header_line)
        if len(matches) > 1 and fold_name(header[matches[0]]) == fold_name(header[matches[1]]):
            reason = f"two columns are headed {quote_name(header[matches[0]])}. {COLUMNS_HINT}"
            raise ColumnsError(reason, table.path, table.header_line)
        return matches

    gene_columns, transcript_column = (
        require_columns("gene", GENE_HEADINGS),
        require_columns("transcript", TRANSCRIPT_HEADINGS)[0],
    )
    gene_column = gene_columns[0]
    if len(gene_columns) > 1:
        leaf_keys = set(map(make_match_key, leaves))
        gene_column = max(
            gene_columns, key=lambda column: len({make_match_key(row[column]) for row in rows} & leaf_keys)
        )
    candidates = [
        column for column, heading in enumerate(header) if heading and fold_name(heading) not in ANNOTATION_HEADINGS
    ]

    exon_columns = find_columns(header, _EXON_LIST_HEADINGS + _EXON_HEADINGS)
    if exon_columns:
        exon_column = require_columns("exon", _EXON_LIST_HEADINGS + _EXON_HEADINGS)[0]
        values = [row[exon_column] for row in rows]
        row_counts = Counter((*(row[column] for column in gene_columns), row[transcript_column]) for row in rows)
        multirow_count = sum(count > 1 for count in row_counts.values())
        rank, variant, presence = (
            [*find_columns(header, role), None][0] for role in (_RANK_HEADINGS, _VARIANT_HEADINGS, _PRESENCE_HEADINGS)
        )
        # Under a singular heading, delimiters within cells and one row per transcript indicate the list shape.
        has_single_exons = not re.search(r"[\s,;|]", "".join(values)) and (
            multirow_count or {variant, presence} != {None}
        )
        if fold_name(header[exon_column]) in _EXON_HEADINGS and (
            has_single_exons or 2 * multirow_count >= len(row_counts)
        ):
            return Columns(
                "long", gene_column, transcript_column, (exon_column,), rank, table.header_line, variant, presence
            )
        binary_columns = [
            column for column in candidates if {row[column] for row in rows} - {""} in ({"1"}, {"0", "1"})
        ]
        if len(binary_columns) < 2 or not all(map(str.isdigit, values)):  # otherwise it is a matrix's exon count column
            return Columns("list", gene_column, transcript_column, (exon_column,), None, table.header_line)
    if not candidates:
        reason = f"there is no exon column among {format_names(header)}. {COLUMNS_HINT}"
        raise ColumnsError(reason, table.path, table.header_line)
    if _is_positional_list(header, rows, candidates):
        return Columns("list", gene_column, transcript_column, tuple(candidates), None, table.header_line)
    descent_count = sum(
        make_natural_key(header[left]) > make_natural_key(header[right]) for left, right in pairwise(candidates)
    )
    # Detect a table whose columns are in reverse order.
    if candidates[-1] < transcript_column < gene_column and 2 * descent_count >= len(candidates):
        candidates.reverse()
    return Columns("matrix", gene_column, transcript_column, tuple(candidates), None, table.header_line)


def _is_positional_list(header: list[str], rows: list[list[str]], columns: list[int]) -> bool:
    """Return whether `columns` (`exon 1`, `exon 2`) hold exon names by position, rather than variants of exons."""
    stems = {re.sub(r"\d+$", "#", fold_name(header[column])) for column in columns}
    if len(stems) > 1 or not min(stems).endswith("#"):
        return False
    columns_by_name = defaultdict(set)
    for row in rows:
        cells = ["" if row[column] in MISSING_VALUES else row[column] for column in columns]
        leading_cells = cells[: len(cells) - cells.count("")]
        if "" in leading_cells or "0" in leading_cells or len(set(leading_cells)) < len(leading_cells):
            return False
        for column, name in enumerate(cells):
            columns_by_name[name].add(column)
    # After a skipped exon, the following names shift to the left; variants of different exons rarely coincide.
    has_shift = any(len(indices) > 1 and re.search(r"\d", name) for name, indices in columns_by_name.items())
    return len(columns_by_name) > max(3, len(columns) - 1) and (stems == {"exon#"} or has_shift)
