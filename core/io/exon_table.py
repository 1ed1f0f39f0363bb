"""The format-independent exon table, with row-level and table-level validation."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import chain

from splicewood.errors import InputError
from splicewood.io import limits
from splicewood.text import format_names, normalise_name, quote_name, split_label

_MONTH = r"(?:jan|feb|m[aä]r|mrz|apr|avr|abr|ma[yi]|jun|jul|aug|ago|sep|o[ck]t|nov|de[cz]|dic|ene|janv|févr|sept|déc)"
_DATE = re.compile(
    rf"\d\d?[-.] ?{_MONTH}(?:-\d\d(?:\d\d)?)?|{_MONTH}-\d\d|\d\d?([/.])\d\d?\1(?:19|20)\d\d|\d\d?/\d\d?/\d\d"
    r"|(?:19|20)\d\d-[01]\d-[0-3]\d(?:[ T]\d\d:\d\d:\d\d)?|\d\d+:[0-5]\d:00",
    re.IGNORECASE,
)
_CELL_ERROR = re.compile(r"#(?:N/A|NAME\?|(?:REF|VALUE|DIV/0|NUM|NULL|SPILL|CALC)!)")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


class ExonTable:
    """Transcripts by gene and name. A transcript is a tuple of exon labels (`e5`, `e5=long`) from 5' to 3'."""

    def __init__(self, path: str | None = None):
        self.path = path
        self.genes: dict[str, dict[str, tuple[str, ...]]] = {}
        self.lines: dict[tuple[str, str], int] = {}  # first line of each (gene, transcript)
        self.species: dict[str, str] = {}  # by gene, where the table states it
        self.symbols: dict[str, str] = {}  # likewise
        self.display_names: dict[tuple[str, str], str] = {}  # such as PAX6-201, by (gene, transcript)
        self.exon_by_label: dict[str, str] = {}
        self.label_lines: dict[str, int] = {}  # first line of each label
        self.is_long_format = False  # whether a transcript spans several rows
        self.notes: list[str] = []  # messages on how the table was interpreted
        self._label_cache: dict[str, str] = {}  # cache, so that each label is validated and stored once
        self._transcript_cache: dict[
            tuple[str, ...], tuple[str, ...]
        ] = {}  # interned, since many genes have equal transcripts
        self._exons: set[str] = set()
        self._exon_use_count = 0

    def add_transcript(self, gene: str, name: str, exons: Iterable[str], line: int) -> None:
        """Add transcript `name` of `gene`. Raise InputError if that name already has different `exons`."""
        gene, name = self.validate_name(gene, "gene", line), self.validate_name(name, "transcript", line)
        raw_labels = tuple(exons)
        labels = self._transcript_cache.get(raw_labels) or self._parse_labels(
            raw_labels, describe_transcript(gene, name), line
        )
        first_line = self.lines.setdefault((gene, name), line)
        if self.genes.setdefault(gene, {}).setdefault(name, labels) != labels:
            reason = f"{describe_transcript(gene, name)} has other exons on line {first_line}"
            raise InputError(f"{reason}: two transcripts need two names", self.path, line)
        self._exon_use_count += len(labels)
        limits.check_limit(len(self.genes), limits.MAX_GENES, "genes", self.path, line)
        limits.check_limit(len(self.lines), limits.MAX_TRANSCRIPTS, "transcripts", self.path, line)
        limits.check_limit(self._exon_use_count, limits.MAX_EXON_USES, "exons summed over transcripts", self.path, line)

    def _parse_labels(self, raw_labels: tuple[str, ...], description: str, line: int) -> tuple[str, ...]:
        get_cached_label = self._label_cache.get
        labels = tuple([get_cached_label(raw_label) or self.parse_label(raw_label, line) for raw_label in raw_labels])
        if not labels:
            raise InputError(f"{description} has no exons", self.path, line)
        if len(set(map(self.exon_by_label.__getitem__, labels))) < len(labels):
            [(exon, _)] = Counter(map(self.exon_by_label.__getitem__, labels)).most_common(1)
            raise InputError(f"exon {quote_name(exon)} is twice in {description}", self.path, line)
        return self._transcript_cache.setdefault(labels, labels)

    def parse_label(self, raw_label: str, line: int) -> str:
        """Validate `raw_label` and return its normalised, interned form."""
        if raw_label not in self._label_cache:
            exon, variant = split_label(raw_label)
            has_variant = "=" in raw_label and raw_label != "="
            if has_variant and not (normalise_name(exon) and normalise_name(variant) and exon[0] != "="):
                raise InputError(
                    f"{quote_name(raw_label)} is not an exon: write exon=variant, as in e5=long", self.path, line
                )
            exon = self.validate_name(exon, "exon", line)
            self.reject_date(exon, line)
            self.reject_date(normalise_name(variant), line, "variant")
            label = f"{exon}={self.validate_name(variant, 'variant', line)}" if has_variant else exon
            self._label_cache[raw_label], self.exon_by_label[label] = label, exon
            self.label_lines.setdefault(label, line)
            self._exons.add(exon)
            limits.check_limit(len(self._exons), limits.MAX_EXONS, "exons", self.path, line)
        return self._label_cache[raw_label]

    def reject_date(self, name: str, line: int, entity: str = "exon") -> None:
        """Raise InputError if `name` is a date: spreadsheets irreversibly convert 1-2 to 2-Jan."""
        if _DATE.fullmatch(name):
            reason = (
                f"{entity} {quote_name(name)} looks like a date: spreadsheets such as Excel convert 1-2 to a date. "
                "Format the cells as text, and enter the names again"
            )
            raise InputError(reason, self.path, line)

    def validate_name(self, name: str, entity: str, line: int) -> str:
        """Validate `name` and return it normalised. `entity` is its type in error messages."""
        name = normalise_name(name)
        if not name:
            raise InputError(f"the {entity} has no name", self.path, line)
        if _CONTROL.search(name):
            raise InputError(f"{entity} {quote_name(name)} contains a line break or control character", self.path, line)
        if _CELL_ERROR.fullmatch(name):
            raise InputError(f"the {entity} is {name}, a spreadsheet's error value, not a name", self.path, line)
        limits.check_limit(len(name), limits.MAX_NAME_LENGTH, "characters in a name", self.path, line)
        return name

    def get_first_line(self, gene: str) -> int:
        """Return the first line on which `gene` occurs."""
        return min(self.lines[gene, name] for name in self.genes[gene])


def describe_transcript(gene: str, name: str) -> str:
    """Return the description of transcript `name` of `gene` for a message."""
    return f"transcript {quote_name(name)} of gene {quote_name(gene)}"


NEAR_DUPLICATE_HINT = "Use one spelling if they are the same; otherwise give --near-matches ignore"


def check_orthology(table: ExonTable) -> None:
    """Reject `table` if no two genes share an exon, as with gene-specific accessions; note a gene that shares none."""
    if len(table.genes) < 2:
        return
    exons_by_gene = {
        gene: set(map(table.exon_by_label.__getitem__, set().union(*transcripts.values())))
        for gene, transcripts in table.genes.items()
    }
    gene_counts = Counter(chain.from_iterable(exons_by_gene.values()))
    shared_exons = {exon for exon, count in gene_counts.items() if count > 1}
    if not shared_exons:
        label, line = next(iter(table.label_lines.items()))
        reason = (
            f"no two genes share an exon: names such as {quote_name(label)} belong to one gene each. "
            "Give orthologous exons one name in all genes; 'splicewood exons' builds such a table"
        )
        raise InputError(reason, table.path, line)
    if isolated_genes := sorted(gene for gene, exons in exons_by_gene.items() if exons.isdisjoint(shared_exons)):
        table.notes.append(f"Genes that share no exon with any other: {format_names(isolated_genes)}.")


def check_near_duplicates(table: ExonTable) -> None:
    """Reject near-duplicate names in `table`, unless they co-occur in a transcript and so are distinct.

    Single characters are exempt: PhyloSofS's `i` and `I` are different exons.
    """
    if duplicate_groups := group_near_duplicates(label for label in table.exon_by_label if len(label) > 1):
        group_by_label = {label: index for index, group in enumerate(duplicate_groups) for label in group}
        distinct_groups = set()
        for labels in {labels for transcripts in table.genes.values() for labels in transcripts.values()}:
            group_counts = Counter(group_by_label[label] for label in labels if label in group_by_label)
            distinct_groups |= {index for index, count in group_counts.items() if count > 1}
        for first, second, *_ in (
            group for index, group in enumerate(duplicate_groups) if index not in distinct_groups
        ):
            reason = (
                f"exon {quote_name(second)} is nearly {quote_name(first)} "
                f"of line {table.label_lines[first]}. {NEAR_DUPLICATE_HINT}"
            )
            raise InputError(reason, table.path, table.label_lines[second])
    for gene, transcripts in table.genes.items() if table.is_long_format else ():
        for first, second, *_ in group_near_duplicates(transcripts):
            if set(transcripts[first]).isdisjoint(transcripts[second]):
                reason = (
                    f"transcript {quote_name(second)} is nearly {quote_name(first)} of line {table.lines[gene, first]}"
                )
                raise InputError(f"{reason}. {NEAR_DUPLICATE_HINT}", table.path, table.lines[gene, second])


def group_near_duplicates(names: Iterable[str]) -> list[list[str]]:
    """Return the groups of `names` that differ only in case, Unicode form or trailing periods."""
    groups = defaultdict(list)
    for name in names:
        groups[unicodedata.normalize("NFKC", name).casefold().rstrip(".")].append(name)
    return [group for group in groups.values() if len(group) > 1]
