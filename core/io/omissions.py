"""The transcripts and genes that the `exons` command excluded from a family's table."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from splicewood.errors import InputError
from splicewood.family import Family, LeftOut, LostGene, Source
from splicewood.io.files import InputFile
from splicewood.io.records import read_records
from splicewood.text import escape_control_characters, format_count

LEFT_OUT_FILE_NAME, LOST_GENES_FILE_NAME = "left_out.tsv", "lost_genes.tsv"
_FIELDS = {LEFT_OUT_FILE_NAME: LeftOut._fields, LOST_GENES_FILE_NAME: LostGene._fields}


def find_omission_files(table_path: Path) -> list[Path]:
    """Return the non-empty omission files in the directory of `table_path`. Only a table named `exons` has them."""
    paths = map(table_path.with_name, _FIELDS) if table_path.name.split(".")[0].lower() == "exons" else ()
    return [path for path in paths if path.is_file() and path.stat().st_size]


def add_omissions(family: Family, files: Sequence[InputFile]) -> Family:
    """Return `family` with the omissions that `files` record, except those since added to its table."""
    if not files:
        return family
    rows: dict[str, list[list[str]]] = {LEFT_OUT_FILE_NAME: [], LOST_GENES_FILE_NAME: []}
    sources: list[Source] = []
    notes = []
    for file in files:
        name = Path(file.path).name
        fields = _FIELDS[name]
        try:
            if "\n" in file.text.strip():
                required_columns: dict[str, list[str]] = {field: [] for field in fields if field != "species"}
                parsed_rows = read_records(file, required_columns, {"species": []})
                rows[name] = [[row[field] for field in fields] for row in parsed_rows]
            sources.append(file.to_source("omissions"))
        except InputError:
            notes.append(f"{name} was not used: it is not a table of {', '.join(fields)}.")
    gene_names = family.tree.names
    retained_transcripts = {
        (gene_names[transcript.gene], name) for transcript in family.transcripts for name in transcript.names
    }
    left_out = tuple(LeftOut(*row) for row in rows[LEFT_OUT_FILE_NAME] if (row[0], row[1]) not in retained_transcripts)
    species_by_gene = {entry.gene: "" for entry in left_out} | {row[0]: row[1] for row in rows[LOST_GENES_FILE_NAME]}
    lost_gene_names = sorted(species_by_gene.keys() - {*gene_names, *family.dropped_genes})
    return replace(
        family,
        left_out=left_out,
        lost_genes=tuple(LostGene(gene, species_by_gene[gene]) for gene in lost_gene_names),
        sources=(*family.sources, *sources),
        notes=(*family.notes, *notes),
    )


def format_left_out(left_out: Sequence[LeftOut]) -> str:
    """Format the number of transcripts in `left_out`, in total and by rule."""
    counts = Counter(entry.rule for entry in left_out).most_common()
    by_rule = ", ".join(f"{count:,} {escape_control_characters(rule)}" for rule, count in counts)
    return f"{format_count(len(left_out), 'transcript')}: {by_rule}" if counts else "no transcript"


def format_lost_genes(lost_genes: Sequence[LostGene]) -> str:
    """Format the number of `lost_genes` and the label of each."""
    labels = ", ".join(escape_control_characters(gene.label) for gene in lost_genes)
    return f"{format_count(len(lost_genes), 'gene')} with no transcript left: {labels}"
