"""PhyloSofS's two layouts, in which every character is an exon.

    Hu10 abcdef abdef            a gene and its transcripts on a line, with the tree in a file of its own

    ((Hu10, Mo10), Xe10)         or a combined file: the tree, followed by the genes
    Hu10: abcdef,abdef

A gene's transcripts are named by their position on its line: Hu10.1, Hu10.2.
"""

import re
from collections.abc import Iterator, Mapping
from itertools import islice

from splicewood.errors import InputError
from splicewood.io import limits
from splicewood.io.exon_table import ExonTable
from splicewood.io.files import InputFile
from splicewood.text import quote_name

_TREE_THEN_GENE = re.compile(r"\)[^\n(),]*+\n\s*+(?=[^\s(),:;\[]++ *+:[ \t]*+[^\s(])")
_LINE = re.compile(r"^[^\S\n]*+(\S[^\n]*+)", re.MULTILINE)


def find_tree_end(text: str) -> int | None:
    """Return the offset at which the genes start if `text` is a combined file, otherwise None."""
    depth = position = 0
    if (opening := re.match(r"\s*+\(", text)) and text.find(":", text.find("\n", opening.end())) > 0:
        for boundary in _TREE_THEN_GENE.finditer(text):
            depth += text.count("(", position, boundary.end()) - text.count(")", position, boundary.end())
            position = boundary.end()
            # A support and a length may also start a line, after the last ')'.
            if depth == 0 and not re.fullmatch(r"[^\n:]*+:[-+.\deE\s]*+;?\s*+", text[position:]):
                return position
    return None


def is_phylosofs(file: InputFile) -> bool:
    """Return whether the headerless `file` has a PhyloSofS layout, rather than being a table without its header."""
    if file.is_workbook:
        return False
    if find_tree_end(file.text):
        return True
    lines = [text for _, text in islice(_iterate_data_lines(file.text, 0), limits.MAX_GENES)]
    if any(text.count("\t") > 1 and " " in text for text in lines):
        return False
    rows = [text.split() for text in lines]
    genes = [row[0] for row in rows]
    multi_field_count = sum(len(row) > 1 for row in rows)
    return (
        2 * multi_field_count > len(rows)
        and 4 * len(set(genes)) > 3 * len(genes)
        and not re.search("[,;|]", "".join(genes))
    )


def read_phylosofs(file: InputFile, exon_names: Mapping[str, str] | None = None) -> ExonTable:
    """Return the exon table in `file`. `exon_names` maps characters to ThorAxe's s-exon names."""
    table, names = ExonTable(file.path), exon_names or {}
    for line, gene, transcripts in iterate_gene_rows(file):
        if not transcripts:
            raise InputError(f"gene {quote_name(gene)} has no transcripts", file.path, line)
        if gene in table.genes:
            raise InputError(f"gene {quote_name(gene)} is also on line {table.get_first_line(gene)}", file.path, line)
        try:
            for number, letters in enumerate(transcripts, 1):
                table.add_transcript(gene, f"{gene}.{number}", map(names.get, letters, letters, strict=True), line)
        except InputError as error:
            reason = f"{error.reason}. The file has no header, so it was read as PhyloSofS's: one character for an exon"
            raise InputError(reason, file.path, line) from None
    table.notes.append("The table was read as PhyloSofS's, with one character for an exon.")
    return table


def iterate_gene_rows(file: InputFile) -> Iterator[tuple[int, str, list[str]]]:
    """Yield (line, gene, transcripts) for each gene in `file`."""
    start = find_tree_end(file.text) or 0
    for line, text in _iterate_data_lines(file.text, start):
        gene = text.split()[0]
        if start or gene.endswith(":"):
            gene, colon, remainder = text.partition(":")
            if not colon:
                raise InputError("expected a gene, ':' and its transcripts", file.path, line)
            yield line, gene.strip(), remainder.replace(",", " ").split()
        else:
            yield line, gene, text.split()[1:]


def _iterate_data_lines(text: str, start: int) -> Iterator[tuple[int, str]]:
    line, position = 1, 0
    for match in _LINE.finditer(text, start):
        line, position = line + text.count("\n", position, match.start()), match.start()
        if not match[1].startswith(("#", "```")):
            yield line, match[1].rstrip()
