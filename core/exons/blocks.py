"""Segmentation of alignment columns into orthologous exons.

The cut points are ranks of the family's alignment, and every gene is cut at the same ones. So aligned bases belong to
one exon, whichever splice sites their own genes use.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain, count, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from splicewood.exons.aligner import Ints
from splicewood.exons.coding import MIN_SPLICED_INTRON
from splicewood.exons.subexons import SplitGene

# An overlap with a block that has fewer bases, and less than half of the block's, does not count as that block.
_MIN_ALIGNED_BASES = 15


class ExonPart(NamedTuple):
    """A range within a sub-exon, relative to its start, and the orthologous exon that it belongs to."""

    start: int
    end: int
    exon: int


class _AlignedSubexon(NamedTuple):
    gene_index: int
    subexon_index: int
    ranks: Ints
    bases: str
    previous_index: int  # of the sub-exon that only a frameshift separates from this one, or -1


def find_orthologous_parts(genes: Sequence[SplitGene], ranks: Sequence[Ints]) -> list[list[list[ExonPart]]]:
    """Return the parts of each sub-exon of each gene, given the rank of each base's column.

    No gene has two parts of one orthologous exon, except on the two sides of a frameshift.
    """
    members = []
    for gene_index, (gene, gene_ranks) in enumerate(zip(genes, ranks, strict=True)):
        bases = "".join([region.bases for region in gene.regions])
        frameshifts = _find_frameshifts(gene)
        members += [
            _AlignedSubexon(
                gene_index, subexon_index, gene_ranks[offsets], bases[offsets], frameshifts.get(subexon_index, -1)
            )
            for subexon_index, offsets in enumerate(map(gene.get_offsets, gene.subexons))
        ]
    is_shared = np.bincount(np.concatenate(ranks)) > 1
    parts: list[list[list[ExonPart]]] = [[[] for _ in gene.subexons] for gene in genes]
    exon_ids = count()
    for group in _group_homologs(members, len(is_shared)):
        exon_by_block: dict[int, int] = defaultdict(exon_ids.__next__)
        for member, spans in zip(group, _split_members(group, is_shared), strict=True):
            parts[member.gene_index][member.subexon_index] = [
                ExonPart(start, end, exon_by_block[block]) for start, end, block in spans
            ]
    return parts


def _find_frameshifts(gene: SplitGene) -> dict[int, int]:
    """Map each sub-exon to its predecessor if the two always occur together, too close for a spliced intron."""
    subexons = gene.subexons
    starts = {subexon.start for subexon in subexons}
    if all(starts.isdisjoint(range(subexon.end + 1, subexon.end + MIN_SPLICED_INTRON)) for subexon in subexons):
        return {}
    paths = [[index for index, _ in path] for path in gene.paths.values()]
    use_counts = Counter(chain.from_iterable(paths))
    return {
        right: left
        for (left, right), junction_count in Counter(chain.from_iterable(map(pairwise, paths))).items()
        if 0 < subexons[right].start - subexons[left].end < MIN_SPLICED_INTRON
        and use_counts[left] == use_counts[right] == junction_count
    }


def _label_runs(group: list[_AlignedSubexon]) -> list[int]:
    """Label the members alike where only a frameshift or an assembly error separates them, which cuts no gene."""
    index_by_subexon = {(member.gene_index, member.subexon_index): index for index, member in enumerate(group)}
    labels: list[int] = []
    for index, member in enumerate(group):
        previous = index_by_subexon.get((member.gene_index, member.previous_index), index)
        is_continuation = previous < index and group[previous].ranks.max() < member.ranks.min()
        labels.append(labels[previous] if is_continuation else index)
    return labels


def _group_homologs(members: list[_AlignedSubexon], column_count: int) -> list[list[_AlignedSubexon]]:
    """Return the connected components of `members` under column sharing, by union-find."""
    parents = list(range(len(members)))

    def find_root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    ranks = np.concatenate([member.ranks for member in members])
    owners = np.repeat(np.arange(len(members)), [len(member.ranks) for member in members])
    member_by_column = np.zeros(column_count, np.intp)
    member_by_column[ranks] = owners
    edges = owners * len(members) + member_by_column[ranks]
    for edge in edges[np.diff(edges, prepend=-1) != 0].tolist():
        parents[find_root(edge % len(members))] = find_root(edge // len(members))
    groups = defaultdict(list)
    for index, member in enumerate(members):
        groups[find_root(index)].append(member)
    return list(groups.values())


def _find_cut_points(genes: Ints, runs: Ints, ranks: Ints) -> list[int]:
    """Return the fewest ranks that separate every two runs of one gene, by greedy interval stabbing.

    The arguments give the gene, the run of sub-exons and the rank of each base.
    """
    order = np.lexsort((ranks, genes))
    boundaries = np.flatnonzero((np.diff(genes[order]) == 0) & (np.diff(runs[order]) != 0))
    intervals = zip(ranks[order[boundaries + 1]].tolist(), ranks[order[boundaries]].tolist(), strict=True)
    cuts: list[int] = []
    for interval_end, interval_start in sorted(intervals):
        if not cuts or cuts[-1] <= interval_start:
            cuts.append(interval_end)
    return cuts


def _split_members(group: list[_AlignedSubexon], is_shared: NDArray[np.bool_]) -> list[list[tuple[int, int, int]]]:
    """Return each member's spans, each with the index of the block between two cut points that contains it."""
    if len({member.gene_index for member in group}) == len(group):
        return [[(0, len(member.ranks), 0)] for member in group]
    owners = np.repeat(np.arange(len(group)), [len(member.ranks) for member in group])
    ranks = np.concatenate([member.ranks for member in group])
    # Columns that only one gene has cannot conflict, so they stay with the neighbouring bases of their sub-exon.
    owners, ranks = owners[is_shared[ranks]], ranks[is_shared[ranks]]
    genes, runs = np.array([[member.gene_index for member in group], _label_runs(group)])[:, owners]
    cuts = _find_cut_points(genes, runs, ranks)
    while True:
        shape = len(group), len(cuts) + 1
        cells = owners * shape[1] + np.searchsorted(cuts, ranks, "right")
        sizes = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
        has_block = sizes >= _compute_min_sizes(sizes)
        splice_sites = _find_shifted_sites(group, cuts, has_block, (sizes > 0) & ~has_block) - set(cuts)
        if not splice_sites:
            break
        cuts = sorted({*cuts, *splice_sites})
    member_spans = []
    for member, row in zip(group, has_block, strict=True):
        blocks = np.flatnonzero(row).tolist()
        starts = np.searchsorted(np.maximum.accumulate(member.ranks), [cuts[block - 1] for block in blocks[1:]])
        spans = zip(pairwise([0, *starts.tolist(), len(member.ranks)]), blocks, strict=True)
        member_spans.append([(start, end, block) for (start, end), block in spans if start < end])
    return member_spans


def _compute_min_sizes(sizes: Ints) -> Ints:
    """Return the aligned bases that count as having each block, from the `sizes` of shape (members, blocks).

    The threshold is the same for all genes, and is low enough that every sub-exon has its largest block.
    """
    min_sizes: Ints = np.clip((sizes.max(axis=0) + 1) // 2, 1, _MIN_ALIGNED_BASES)
    np.minimum.at(min_sizes, sizes.argmax(axis=1), (sizes.max(axis=1) + 1) // 2)
    return min_sizes


def _find_shifted_sites(
    group: list[_AlignedSubexon], cuts: list[int], has_block: NDArray[np.bool_], is_overhang: NDArray[np.bool_]
) -> set[int]:
    """Return the outer ranks of the overhangs that are homologous to the block that they enter.

    An overhang is the end of a sub-exon that passes a cut point by too few bases to count as the next block. It is
    homologous if it and the adjacent bases are identical in another gene. Otherwise it is alignment noise.
    """
    sites = set()
    for index, block in np.argwhere(is_overhang).tolist():
        member = group[index]
        offsets = np.flatnonzero(np.searchsorted(cuts, member.ranks, "right") == block)
        if offsets[0] == 0:
            window, site = slice(0, len(offsets) + _MIN_ALIGNED_BASES), member.ranks[0]
        elif offsets[-1] == len(member.ranks) - 1:
            window, site = slice(-len(offsets) - _MIN_ALIGNED_BASES, None), member.ranks[-1] + 1
        else:
            continue
        expected = set(zip(member.ranks[window].tolist(), member.bases[window], strict=True))
        other_genes = {group[other].gene_index for other in np.flatnonzero(has_block[:, block])} - {member.gene_index}
        match_counts = dict.fromkeys(other_genes, 0)
        low, high = min(expected)[0], max(expected)[0]
        for other in group:
            if other.gene_index in other_genes and other.ranks[0] <= high and low <= other.ranks[-1]:
                start, end = np.searchsorted(other.ranks, [low, high + 1]).tolist()
                actual = zip(other.ranks[start:end].tolist(), other.bases[start:end], strict=True)
                match_counts[other.gene_index] += len(expected.intersection(actual))
        if len(expected) in match_counts.values():
            sites.add(int(site))
    return sites
