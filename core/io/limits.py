"""Input size limits, which docs/formats.md lists."""

from splicewood.errors import InputError

MAX_BYTES = 500_000_000  # of one file, after gzip or xlsx expansion
MAX_JSON_BYTES = 2_000_000_000
MAX_LINE_BYTES = 100_000_000  # except in JSON and xlsx
MAX_PADDING_BYTES = 40_000_000  # a spreadsheet may export all its 1,048,576 rows as separators
MAX_SKIPPED_LINES = 1_100_000  # blank lines, comment lines and rules, in a table
MAX_CELL_LENGTH = 10_000_000
MAX_COMMENTS = 1_000_000  # in one tree or NEXUS command
MAX_NEXUS_COMMANDS = 100_000  # other than trees
MAX_TREES = 1_000_000  # in one file
MAX_TREE_NODES = 500_000  # before pruning; depth is not limited separately
MAX_XML_ELEMENTS = 5_000_000  # in one phyloXML file
MAX_GENES = 50_000
MAX_TRANSCRIPTS = 500_000
MAX_EXONS = 50_000
MAX_EXON_USES = 50_000_000  # exons summed over transcripts
MAX_RANGE_EXONS = 5_000_000  # summed over the ranges of a table from R
MAX_GENES_BY_EXONS = 250_000_000  # every gene has a status for every exon
MAX_COLUMNS = MAX_EXONS + 100
MAX_SHEET_CELLS = 50_000_000
MAX_EMPTY_SHEET_CELLS = 5_000_000  # outside the rows and columns that have data
MAX_WORKBOOK_COMPRESSION = 200  # ratio, for a part over 10 MB; cell references keep real sheets far below it
MAX_NAME_LENGTH = 10_000  # ThorAxe joins the names of identical transcripts


class LimitError(InputError):
    """The input exceeds a limit."""


def check_limit(count: int, limit: int, quantity: str, path: str | None, line: int | None = None) -> None:
    """Raise `LimitError` if `count` exceeds `limit`. `quantity` names what is counted."""
    if count > limit:
        raise LimitError(f"more than {limit:,} {quantity}, which is the limit", path, line)
