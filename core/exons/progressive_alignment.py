"""Progressive alignment: genes are added to the family's profile one at a time."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from splicewood.exons.aligner import AlignedBases, Ints, Segment, TargetDatabase, align_locally, compute_score_threshold
from splicewood.exons.annotation import Gene
from splicewood.exons.chaining import Hit, find_best_chain
from splicewood.exons.coordinate_systems import find_coordinate_systems, map_bases, split_member
from splicewood.exons.profile import (
    CANDIDATE_SCORE_RATIO,
    TILE_LENGTH,
    UNALIGNED,
    Profile,
    compute_identity,
    extend_to_ends,
)
from splicewood.exons.subexons import Region, SplitGene
from splicewood.jobs import Job

_E_VALUE = 1e-2  # for one exon against the columns between its flanking anchors
_MIN_DUPLICATE_SCORE = 25
_MIN_REPEAT_IDENTITY = 0.85
_PHASE_BONUS_BITS = 5  # one unrelated exon in 9 has the same two phases, and about 1 in 4 of those a similar length
_MIN_ALIGNMENT_LENGTH = 6  # bases
_MAX_EXTENSION_LENGTH = 30  # bases; exclusive
_MIN_IDENTITY = 0.5


def align_family(genes: Sequence[Gene], utrs: bool, job: Job) -> tuple[list[SplitGene], list[Ints]]:
    """Return `genes` split into sub-exons, and the rank of the column of each base of their regions."""
    systems = find_coordinate_systems(genes)
    merged_genes = [system.merge_genes(genes, utrs) for system in systems]
    order = sorted(zip(merged_genes, systems, strict=True), key=lambda pair: _compute_order_key(pair[0]))
    profile, split_genes, columns_by_gene = Profile(), dict[int, SplitGene](), dict[int, Ints]()
    for merged, system in order:
        job.report_progress(f"Aligning gene {len(columns_by_gene) + 1:,} of {len(genes):,}")
        columns = _GeneAligner(merged, profile, job).align_gene()
        for index, shift in system.shifts.items():
            split_genes[index] = gene = (
                split_member(genes[index], merged, shift, utrs) if len(system.shifts) > 1 else merged
            )
            columns_by_gene[index] = columns if gene is merged else columns[map_bases(gene, merged, shift)]
    indices = range(len(genes))
    return [split_genes[index] for index in indices], [profile.rank[columns_by_gene[index]] for index in indices]


def _compute_order_key(gene: SplitGene) -> tuple[int, int, int, str]:
    """A gene with both copies of a duplicated exon distinguishes them, so it precedes the genes with one copy."""
    return -_count_exclusive_duplicates(gene), -_count_repeats(gene), -len(gene.paths), gene.name


def _count_repeats(gene: SplitGene) -> int:
    """Count the regions of `gene` that share a transcript with a nearly identical one: the previous of their length."""
    region_by_length, repeat_count = dict[int, Region](), 0
    for region in gene.regions:
        previous = region_by_length.get(len(region.bases))
        if previous and not previous.transcripts.isdisjoint(region.transcripts):
            repeat_count += compute_identity(previous.bases, region.bases) >= _MIN_REPEAT_IDENTITY
        region_by_length[len(region.bases)] = region
    return repeat_count


def _count_exclusive_duplicates(gene: SplitGene) -> int:
    """Count the pairs of similar, mutually exclusive exons in `gene`."""
    optional_regions = [region for region in gene.regions if len(region.transcripts) < len(gene.paths)]
    segments = [Segment(region.bases[:TILE_LENGTH], region.frame, region.genetic_code) for region in optional_regions]
    duplicate_count = 0
    for region, segment in zip(optional_regions, segments, strict=True):
        exclusive_segments = [
            other_segment
            for other, other_segment in zip(optional_regions, segments, strict=True)
            if region.start + len(region.bases) <= other.start and region.transcripts.isdisjoint(other.transcripts)
        ]
        if exclusive_segments:
            bit_scores = TargetDatabase(exclusive_segments).compute_bit_scores(segment)
            duplicate_count += int(np.count_nonzero(bit_scores >= _MIN_DUPLICATE_SCORE))
    return duplicate_count


class _GeneAligner:
    """An aligner that assigns one gene's bases to columns, in descending order of confidence."""

    def __init__(self, gene: SplitGene, profile: Profile, job: Job):
        self._gene, self._profile, self._job = gene, profile, job
        self._region_by_base = np.repeat(np.arange(len(gene.regions)), [len(region.bases) for region in gene.regions])
        region_shifts = np.array([region.start - region.offset for region in gene.regions])
        self._positions = np.arange(len(self._region_by_base)) + region_shifts[self._region_by_base]
        self._columns = np.full(len(self._region_by_base), UNALIGNED, np.intp)
        self._is_occupied = np.zeros(len(profile.rank), bool)
        self._min_scores = np.zeros(len(gene.regions))  # the minimum score to align each region between anchors

    def align_gene(self) -> Ints:
        """Return the column of every base, and add the gene to the profile."""
        profile, hits = self._profile, list[Hit]()
        tiles = list(self._iterate_tiles())
        for offset, tile in tiles:
            self._job.raise_if_stopped()
            hits += (
                Hit(*hit[:3], self._get_diagonal(hit.bases[0], hit.columns[0]))
                for hit in profile.find_hits(tile, offset)
            )
        chain = find_best_chain(hits, profile.rank)
        for hit in chain:
            self._assign_columns(hit.bases, hit.columns)
        for hit in sorted(hits, key=lambda hit: -hit.bit_score) if len(chain) < len(hits) else ():
            if self._is_reorderable(hit, chain):
                self._assign_columns(hit.bases, hit.columns)
            elif self._is_second_copy(hit):
                region = self._region_by_base[hit.bases[0]]
                self._min_scores[region] = max(self._min_scores[region], CANDIDATE_SCORE_RATIO * hit.bit_score)
        visited_ranges: set[tuple[int, int]] = set()
        while gaps := sorted(self._find_unaligned_ranges() - visited_ranges):
            visited_ranges.update(gaps)
            for start, end in gaps:
                self._job.raise_if_stopped()
                self._align_between_anchors(start, end)
                self._extend_anchor(start, end)
        profile.add_columns(self._columns, *self._locate_new_columns())
        for offset, tile in tiles:
            profile.add_exemplar(tile, self._columns[offset : offset + len(tile)])
        return self._columns

    def _get_diagonal(self, base: int, column: int) -> int:
        return int(self._profile.positions[column] - self._positions[base])

    def _iterate_tiles(self) -> Iterator[tuple[int, Segment]]:
        for region in self._gene.regions:
            segment = Segment(region.bases, region.frame, region.genetic_code)
            tile_count = -(-len(segment) // TILE_LENGTH)
            for start, end in pairwise(len(segment) * index // tile_count for index in range(tile_count + 1)):
                yield region.offset + start, segment.slice_bases(start, end)

    def _assign_columns(self, bases: Ints, columns: Ints) -> None:
        is_free = ~self._is_occupied[columns]
        self._columns[bases[is_free]], self._is_occupied[columns] = columns[is_free], True

    def _is_reorderable(self, hit: Hit, chain: list[Hit]) -> bool:
        """Return whether `hit` crosses only mutually exclusive exons of `chain`, whose order is unconstrained."""
        region, rank = self._gene.regions[self._region_by_base[hit.bases[0]]], self._profile.rank
        segment_columns = self._columns[region.offset : region.offset + len(region.bases)]
        if (segment_columns != UNALIGNED).any() or 2 * np.count_nonzero(self._is_occupied[hit.columns]) > len(
            hit.columns
        ):
            return False
        return all(
            region.transcripts.isdisjoint(self._gene.regions[self._region_by_base[other.bases[0]]].transcripts)
            for other in chain
            if (other.bases[0] < hit.bases[0]) != (rank[other.columns[0]] < rank[hit.columns[0]])
        )

    def _is_second_copy(self, hit: Hit) -> bool:
        """Return whether a mutually exclusive exon has the columns of `hit`, which suggests a recent duplication."""
        regions, base_indices = self._gene.regions, np.flatnonzero(self._columns == hit.columns[len(hit.columns) // 2])
        transcripts = regions[self._region_by_base[hit.bases[0]]].transcripts
        return any(
            transcripts.isdisjoint(regions[self._region_by_base[base_index]].transcripts) for base_index in base_indices
        )

    def _find_unaligned_ranges(self) -> set[tuple[int, int]]:
        """Return the ranges of unaligned bases within regions."""
        labels = np.where(self._columns == UNALIGNED, self._region_by_base, -1)
        boundaries = [0, *(np.flatnonzero(np.diff(labels)) + 1).tolist(), len(labels)]
        return {
            (start, end) for start, end in pairwise(boundaries) if labels[start] >= 0 and end - start <= TILE_LENGTH
        }

    def _align_between_anchors(self, start: int, end: int) -> None:
        """Align bases `start` to `end` between their flanking anchors, with a threshold for that search space."""
        gene, rank, columns = self._gene, self._profile.rank, self._columns
        region = gene.regions[self._region_by_base[start]]
        is_cooccurring = np.array([not region.transcripts.isdisjoint(other.transcripts) for other in gene.regions])
        anchors = np.flatnonzero((columns != UNALIGNED) & is_cooccurring[self._region_by_base])
        if not len(anchors):
            return
        anchor_index = np.searchsorted(anchors, start)
        low = int(rank[columns[anchors[anchor_index - 1]]]) if anchor_index else -1
        high = int(rank[columns[anchors[anchor_index]]]) if anchor_index < len(anchors) else len(rank)
        candidates = [
            (segment, segment_columns)
            for segment, segment_columns in self._profile.iterate_rank_range(low, high)
            if 2 * np.count_nonzero(self._is_occupied[segment_columns]) < len(segment_columns)
        ]
        if candidates:
            # Of equal candidates the first is selected, so sort them by their distance from an anchor's diagonal.
            anchor = int(anchors[anchor_index - 1 if anchor_index else 0])
            diagonal = self._get_diagonal(anchor, int(columns[anchor]))
            candidates.sort(key=lambda candidate: abs(self._get_diagonal(start, candidate[1][0]) - diagonal))
            query = Segment(region.bases, region.frame, region.genetic_code).slice_bases(
                start - region.offset, end - region.offset
            )
            column_count = len(np.unique(np.concatenate([segment_columns for _, segment_columns in candidates])))
            segments, is_whole = [segment for segment, _ in candidates], len(query) == len(region.bases)
            min_score = self._min_scores[self._region_by_base[start]] * is_whole
            if min_score and TargetDatabase(segments).compute_bit_scores(query).max() < min_score:
                return
            if selection := _select_candidate(query, segments, column_count, is_whole):
                self._assign_columns(start + selection[1].query, candidates[selection[0]][1][selection[1].target])

    def _extend_anchor(self, start: int, end: int) -> None:
        """Continue an alignment into the end of its region, `start` to `end`, if that is too short to score.

        The best exemplar may stop at a splice site that another exemplar passes.
        """
        region = self._gene.regions[self._region_by_base[start]]
        is_prefix, is_suffix = start == region.offset, end == region.offset + len(region.bases)
        if is_prefix == is_suffix or (self._columns[start:end] != UNALIGNED).any():
            return
        step, anchor = (-1, end) if is_prefix else (1, start - 1)
        bases = region.bases[start - region.offset : end - region.offset][::step][:_MAX_EXTENSION_LENGTH]
        columns = self._profile.find_continuation(int(self._columns[anchor]), bases, step)
        # Unrelated bases can match by chance, so a long end is extended only to the end of an exemplar.
        if len(columns) < _MAX_EXTENSION_LENGTH:
            columns = columns[np.logical_and.accumulate(~self._is_occupied[columns])]
            self._assign_columns(anchor + step * np.arange(1, len(columns) + 1), columns)

    def _locate_new_columns(self) -> tuple[Ints, Ints]:
        """Return the sort key and the position that a new column would have, for each base.

        It follows the previous aligned base or, at the start of a region, precedes the next one.
        """
        columns, base_count = self._columns, len(self._columns)
        aligned_bases = np.flatnonzero(columns != UNALIGNED)
        if not len(aligned_bases):
            return np.full(base_count, 2 * len(self._profile.rank), np.intp), self._positions
        ranks = self._profile.rank[columns[aligned_bases]]
        following = np.searchsorted(aligned_bases, np.arange(base_count))
        before, after = np.maximum(following - 1, 0), np.minimum(following, len(aligned_bases) - 1)
        is_same_region = [self._region_by_base[aligned_bases[side]] == self._region_by_base for side in (before, after)]
        is_prefix = (following == 0) | (is_same_region[1] & ~is_same_region[0])
        anchors = np.where(is_prefix, after, before)
        diagonals = self._profile.positions[columns[aligned_bases]] - self._positions[aligned_bases]
        return 2 * ranks[anchors] + np.where(is_prefix, -1, 1), self._positions + diagonals[anchors]


def _select_candidate(
    query: Segment, candidates: list[Segment], column_count: int, is_whole: bool
) -> tuple[int, AlignedBases] | None:
    """Return the index and alignment of the best significant candidate. Equal phases and length add to the score."""
    if len(query) < _MIN_ALIGNMENT_LENGTH and not is_whole:
        return None
    length_differences = np.array([len(candidate) - len(query) for candidate in candidates])
    is_in_phase = np.array([candidate.frame == query.frame for candidate in candidates]) & (length_differences % 3 == 0)
    if len(query) >= _MIN_ALIGNMENT_LENGTH:
        bit_scores = TargetDatabase(candidates).compute_bit_scores(query)
        bit_scores += _PHASE_BONUS_BITS * (
            (bit_scores > 0)
            & is_in_phase
            & (np.abs(length_differences) <= len(query) / 5)
            & (is_whole and query.is_coding)
        )
        best_index = int(bit_scores.argmax())
        if bit_scores[best_index] >= compute_score_threshold(query, column_count, _E_VALUE):
            return best_index, extend_to_ends(
                align_locally(query, candidates[best_index])[1], len(query), len(candidates[best_index])
            )
    # A micro-exon is too short for a significant score. Unrelated bases match with probability 1/4.
    identities = [
        compute_identity(query.bases, candidate.bases) if is_comparable else 0
        for candidate, is_comparable in zip(candidates, is_in_phase & (length_differences == 0), strict=True)
    ]
    best_index, base_indices = int(np.argmax(identities)), np.arange(len(query))
    return (best_index, AlignedBases(base_indices, base_indices)) if identities[best_index] >= _MIN_IDENTITY else None
