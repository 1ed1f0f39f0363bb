"""Classification of the differences between two transcripts as splicing events, from their exons' coordinates."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from splicewood.naming.coordinates import ExonCoordinates, Span, is_adjacent

_MIN_INTRON_LENGTH = 30  # in bases; a shorter sequence between two shared exons is an indel


class SplicingEvent(NamedTuple):
    """One difference of a transcript from a reference transcript."""

    kind: str
    gained: tuple[int, ...]  # exons that only the transcript has
    lost: tuple[int, ...]  # exons that only the reference has
    base_change: int
    residue_change: int | None  # None if the event shifts the reading frame or involves untranslated sequence


class _Region(NamedTuple):
    """The exons that only one transcript has between two shared exons, or between one and its end."""

    donor_extension: list[int]  # contiguous with the 5' shared exon
    exons: list[list[int]]  # whole genomic exons, each as its parts
    acceptor_extension: list[int]  # contiguous with the 3' shared exon
    is_unspliced: bool  # whether no intron separates the shared exons; `donor_extension` then has all parts

    @property
    def parts(self) -> list[int]:
        """All exons of the region, from 5' to 3'."""
        return [*self.donor_extension, *_flatten_exons(self.exons), *self.acceptor_extension]


type _Difference = tuple[str, list[int], list[int]]  # kind, gained exons, lost exons


def classify_differences(coordinates: ExonCoordinates, reference: int, transcript: int) -> list[SplicingEvent] | None:
    """Return the events from 5' to 3' that turn `reference` into `transcript`, which may be of another gene.

    Return None if either has no coordinates, or if they share no exon.
    """
    new_spans, old_spans = coordinates.get_transcript_spans(transcript), coordinates.get_transcript_spans(reference)
    shared_exons = [exon for exon in new_spans if exon in old_spans]
    if not shared_exons:
        return None
    genes = {coordinates.family.transcripts[index].gene for index in (reference, transcript)}
    events, anchors = [], [None, *shared_exons, None]
    regions = zip(_split_regions(new_spans, old_spans), _split_regions(old_spans, new_spans), strict=True)
    for index, (new, old) in enumerate(regions):
        if not new and not old:
            continue
        left, right = anchors[index : index + 2]
        new_region, old_region = _parse_region(new, new_spans, left, right), _parse_region(old, old_spans, left, right)
        if index == 0:
            differences = [(_classify_end(new_region, old_region, "first exon", "start"), new, old)]
        elif index == len(shared_exons):
            differences = list(_classify_last_region(coordinates, genes, new_region, old_region))
        else:
            differences = list(_classify_inner_region(coordinates, genes, new_region, old_region))
        for kind, gained, lost in differences:
            change = sum(new_spans[exon].length for exon in gained) - sum(old_spans[exon].length for exon in lost)
            is_coding = coordinates.non_coding_exons.isdisjoint([*gained, *lost])
            # The lengths of terminal exons need not add up to whole codons.
            is_in_frame = change % 3 == 0 or kind.endswith(("first exon", "start", "last exon", "end", "frame"))
            is_short_intron = kind == "retained intron" and abs(change) < _MIN_INTRON_LENGTH
            residue_change = round(change / 3) if is_coding and is_in_frame else None
            events.append(
                SplicingEvent("indel" if is_short_intron else kind, tuple(gained), tuple(lost), change, residue_change)
            )
    return events


def format_event(event: SplicingEvent, exon_names: Sequence[str]) -> str:
    """Return `event` as text, such as `cassette exon: +5a (+14 aa)`."""
    exons = [
        f"{sign}{exon_names[indices[0]]}" + (f"..{exon_names[indices[-1]]}" if len(indices) > 1 else "")
        for sign, indices in (("+", event.gained), ("-", event.lost))
        if indices
    ]
    change, unit = (event.base_change, "nt") if event.residue_change is None else (event.residue_change, "aa")
    return f"{event.kind}: {' '.join(exons)} ({f'{change:+} {unit}' if change else 'same length'})"


def describe_differences(
    coordinates: ExonCoordinates, reference: int, transcript: int, exon_names: Sequence[str]
) -> list[str]:
    """Return the text of each event that turns `reference` into `transcript`; empty if there are no coordinates."""
    return [format_event(event, exon_names) for event in classify_differences(coordinates, reference, transcript) or ()]


def describe_splicing(
    coordinates: ExonCoordinates, transcript: int, exon_names: Sequence[str]
) -> tuple[int, list[str]]:
    """Return the principal transcript of the gene of `transcript`, and the events that distinguish `transcript`."""
    principal = coordinates.principal_transcripts[coordinates.family.transcripts[transcript].gene]
    return principal, describe_differences(coordinates, principal, transcript, exon_names)


def _flatten_exons(exons: list[list[int]]) -> list[int]:
    return [part for exon in exons for part in exon]


def _split_regions(spans: dict[int, Span], other_spans: dict[int, Span]) -> list[list[int]]:
    """Return the exons of `spans` before, between and after those that `other_spans` shares."""
    regions: list[list[int]] = [[]]
    for exon in spans:
        if exon in other_spans:
            regions.append([])
        else:
            regions[-1].append(exon)
    return regions


def _parse_region(exons: list[int], spans: dict[int, Span], left: int | None, right: int | None) -> _Region:
    chain = [left, *exons, right]
    runs: list[list[int]] = [[]]
    for previous, exon in pairwise(chain):
        if previous is None or exon is None or not is_adjacent(spans[previous], spans[exon]):
            runs.append([])
        if exon is not None and exon != right:
            runs[-1].append(exon)
    return _Region(runs[0], [], [], True) if len(runs) == 1 else _Region(runs[0], runs[1:-1], runs[-1], False)


def _classify_end(new: _Region, old: _Region, exon_term: str, site_term: str) -> str:
    """Return the kind of a terminal difference. A transcript that merely stops short has no exon of its own there."""
    has_own_exon = new.parts and old.parts and (new.exons or old.exons)
    return f"alternative {exon_term if has_own_exon else site_term}"


def _classify_inner_region(
    coordinates: ExonCoordinates, genes: set[int], new: _Region, old: _Region
) -> Iterator[_Difference]:
    if new.is_unspliced or old.is_unspliced:
        unspliced, spliced = (new, old) if new.is_unspliced else (old, new)
        # Without sequence of its own, the unspliced gene lacks the intron, and does not retain it.
        is_retained = unspliced.parts and not spliced.is_unspliced
        yield "retained intron" if is_retained else "indel", new.parts, old.parts
        return
    if new.donor_extension or old.donor_extension:
        yield "alternative 5' site", new.donor_extension, old.donor_extension
    gained, lost = _flatten_exons(new.exons), _flatten_exons(old.exons)
    if gained and lost and not _is_included_together(coordinates, genes, gained, lost):
        yield "mutually exclusive exons", gained, lost
    else:
        for exon in sorted([*new.exons, *old.exons]):
            yield ("cassette exon", exon, []) if exon in new.exons else ("cassette exon", [], exon)
    if new.acceptor_extension or old.acceptor_extension:
        yield "alternative 3' site", new.acceptor_extension, old.acceptor_extension


def _classify_last_region(
    coordinates: ExonCoordinates, genes: set[int], new: _Region, old: _Region
) -> Iterator[_Difference]:
    """Classify the 3' ends. One genomic exon that is read in two frames is two exons of the family."""
    for spans in map(coordinates.get_gene_spans, sorted(genes)):
        for new_index, new_exon in enumerate(new.exons):
            for old_index, old_exon in enumerate(old.exons):
                if not {*new_exon, *old_exon} <= spans.keys():
                    continue
                new_start, old_start = spans[new_exon[0]].start, spans[old_exon[0]].start
                if max(new_start, old_start) > min(spans[new_exon[-1]].end, spans[old_exon[-1]].end):
                    continue
                new_head, old_head = (
                    new._replace(exons=new.exons[:new_index]),
                    old._replace(exons=old.exons[:old_index]),
                )
                yield from _classify_inner_region(coordinates, genes, new_head, old_head)
                kind = "other reading frame" if new_start == old_start else "alternative 3' site, other reading frame"
                yield kind, _flatten_exons(new.exons[new_index:]), _flatten_exons(old.exons[old_index:])
                return
    yield _classify_end(new, old, "last exon", "end"), new.parts, old.parts


def _is_included_together(coordinates: ExonCoordinates, genes: set[int], first: list[int], second: list[int]) -> bool:
    """Return whether a transcript of `genes` has an exon of `first` and one of `second`."""
    transcripts, first_set, second_set = coordinates.family.transcripts, set(first), set(second)
    return any(
        not first_set.isdisjoint(transcripts[index].exons) and not second_set.isdisjoint(transcripts[index].exons)
        for gene in genes
        for index in coordinates.transcripts_by_gene[gene]
    )
