"""Reader for BED12, which has transcripts but no genes: overlapping transcripts on one strand form a gene."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from splicewood.errors import InputError
from splicewood.exons.annotation import Span, group_overlapping
from splicewood.exons.features import Feature, Segment

_BED_LINE = re.compile(rb'^(?!"?#)[^\t\n]+\t"?[0-9]+"?\t"?[0-9]+"?(?:\t|\r?$)', re.MULTILINE)
# A gene's name inside a transcript's: GENE;T (TAMA), T_GENE (FLAIR), GENE.1 (Iso-Seq, StringTie), GENE-RA, GENE_T.
_GENE_PATTERNS = [re.compile(pattern) for pattern in (r"([^;|]+)[;|].+", r".+_(.*[^0-9.].*)", r"(.+)[._-][^._-]+")]


class _Record(NamedTuple):
    sequence_name: str
    strand: str
    start: int
    end: int
    name: str
    cds_span: Span
    block_cells: str
    line: int


def is_bed(chunk: bytes) -> bool:
    """Return whether the first `chunk` of a file has a line with coordinates in columns 2 and 3."""
    return bool(_BED_LINE.search(chunk, 0, 100_000))


def _list_gene_names(transcript_name: str) -> list[str]:
    return [match[1] for pattern in _GENE_PATTERNS if (match := pattern.fullmatch(transcript_name))]


class BedIndex:
    """The transcripts of a BED12 file, with the query methods of `FeatureIndex`."""

    def __init__(self, chunks: Iterable[bytes], path: Path, normalise_name: Callable[[str], str]) -> None:
        self.circular_sequences: set[str] = set()
        self._path, self._normalise_name = str(path), normalise_name
        lines = (line for chunk in chunks for line in chunk.decode(errors="backslashreplace").split("\n")[:-1])
        records: list[_Record] = []
        for line_number, line in enumerate(lines, 1):
            cells = [cell.strip(' "') for cell in line.strip().split("\t")]
            is_header = not records and not "".join(cells[1:3]).isdecimal()
            if cells[0] and not cells[0].startswith(("#", "track ", "browser ")) and not is_header:
                records.append(self._parse_record(cells, line_number))
        self._components: list[list[_Record]] = []
        self._components_by_name: dict[str, list[int]] = defaultdict(list)
        end = 0
        for record in sorted(records):
            if not self._components or record[:2] != self._components[-1][0][:2] or record.start >= end:
                self._components.append([])
                end = 0
            self._components[-1].append(record)
            end = max(end, record.end)
            for name in (record.name, *_list_gene_names(record.name), *re.split("[;|]", record.name)[1:]):
                self._components_by_name[normalise_name(name)].append(len(self._components) - 1)

    def _parse_record(self, cells: list[str], line: int) -> _Record:
        if len(cells) < 12:
            reason = f"a line of BED12 has 12 columns between tabs, the last 3 for its exons. This has {len(cells)}"
            raise InputError(reason, self._path, line)
        numbers = [*cells[1:3], *cells[6:8]]
        if not all(number.isdecimal() and len(number) <= 12 for number in numbers):
            raise InputError("columns 2, 3, 7 and 8 of BED12 must be coordinates", self._path, line)
        start, end, cds_start, cds_end = map(int, numbers)
        return _Record(cells[0], cells[5], start, end, cells[3], (cds_start, cds_end), "\t".join(cells[9:12]), line)

    def _parse_blocks(self, record: _Record) -> list[Span]:
        count, sizes, offsets = (cell.rstrip(", ").split(",") for cell in record.block_cells.split("\t"))
        if all(number.strip().isdecimal() and len(number) <= 12 for number in (*count, *sizes, *offsets)) and (
            int(count[0]) == len(sizes) == len(offsets)
        ):
            starts = [record.start + int(offset) for offset in offsets]
            blocks = sorted((start, start + int(size)) for start, size in zip(starts, sizes, strict=True))
            if (blocks[0][0], blocks[-1][1]) == (record.start, record.end):
                return blocks
        reason = "blockCount, blockSizes and blockStarts must agree, and span the transcript from start to end"
        raise InputError(reason, self._path, record.line)

    def find_components(self, name: str) -> list[int]:
        """Return the groups of overlapping transcripts that have `name`."""
        return sorted(set(self._components_by_name.get(self._normalise_name(name), ())))

    def list_features(self, component: int) -> list[Feature]:
        """Return the exons and coding sequences of `component`, as a GTF file would have them."""
        records, features = self._components[component], []
        blocks = [self._parse_blocks(record) for record in records]
        for indices in group_overlapping(blocks):
            gene_id = min(records[index].name for index in indices)
            name_counts: dict[str, int] = defaultdict(int)
            for index in indices:
                record = records[index]
                name_counts[record.name] += 1
                name = record.name + f"_{name_counts[record.name]}" * (name_counts[record.name] > 1)
                attributes = {
                    "gene_id": [gene_id],
                    "transcript_id": [name],
                    "reference_id": re.split("[;|]", record.name)[1:] or [name],
                    "gene_candidates": _list_gene_names(record.name) or [""],
                }
                spans = {"exon": (record.start, record.end)}
                # bedtools and FLAIR fill the thick range with the whole transcript, so that is not a coding sequence.
                if record.cds_span != spans["exon"]:
                    spans["cds"] = record.cds_span
                for feature_type, (low, high) in spans.items():
                    clipped = ((max(start, low), min(end, high)) for start, end in blocks[index])
                    segments: list[Segment] = [(a + 1, b, 3, "", record.line) for a, b in clipped if a < b]
                    # The source tells a transcript that is declared non-coding from one that is not annotated.
                    source = "bed" if "cds" in spans else "bed without thick range"
                    if segments:
                        features.append(
                            Feature(
                                record.sequence_name, source, feature_type, record.strand, True, attributes, segments
                            )
                        )
        return features
