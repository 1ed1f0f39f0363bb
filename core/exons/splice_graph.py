"""Assembly of a gene's transcript sequences into a splice graph, whose consensus stands in for the genome."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from splicewood.exons.aligner import Ints
from splicewood.exons.annotation import Exon, Gene, Isoform, reverse_complement
from splicewood.exons.read_alignment import KMER_LENGTH, MAX_SHORT_INDEL, UNALIGNED, Read, align_reads
from splicewood.io.canonical import order_exons
from splicewood.jobs import Job

_MAX_ERROR_INDEL = 9  # bases, in an alignment that has other errors
_MAX_SOFT_CLIP = 30  # bases; a shorter unaligned end of a read is an adapter or errors
_CANDIDATE_COUNT = 3  # the paths that a read is aligned with
_FLANK_LENGTH = 2 * KMER_LENGTH
_MAX_TIES = 300
_MAX_GRAPH_PASSES = 2
_MIN_FRAMESHIFT_LOSS = 120  # bases of ORF; an error near the stop codon rarely adds that many by chance
_INTRON_LENGTH = 100
_POLY_A_TAIL = re.compile(r"(?<=[^A]AA)A{10,}$")
_STOP_CODON = re.compile(r"(?=TAA|TAG|TGA)")


class ReadCoordinates(NamedTuple):
    """The positions that a transcript covers in its gene's consensus, and its own 1-based coordinate at each."""

    positions: Ints
    coordinates: Ints


class AssembledGene(NamedTuple):
    """A gene whose exons are the unbranched paths of its splice graph."""

    gene: Gene
    reads: dict[str, ReadCoordinates]


def find_runs(mask: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """Return the start and end of each run of True in `mask`."""
    boundaries = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(zip(boundaries[::2], boundaries[1::2], strict=True))


def find_unitigs(paths: Sequence[Ints], is_start: NDArray[np.bool_], is_end: NDArray[np.bool_]) -> list[Ints]:
    """Return the maximal unbranched node sequences of `paths`, also cut before `is_start` and after `is_end`."""
    node_count = len(is_start)
    edges = np.unique(np.concatenate([path[:-1] * node_count + path[1:] for path in paths]))
    sources, targets = np.divmod(edges, node_count)
    is_internal = (np.bincount(sources)[sources] == 1) & (np.bincount(targets)[targets] == 1)
    is_internal &= ~is_end[sources] & ~is_start[targets]
    successors, is_first = np.full(node_count, -1), np.zeros(node_count, bool)
    successors[sources[is_internal]] = targets[is_internal]
    is_first[np.concatenate(paths)] = True
    is_first[targets[is_internal]] = False
    successor_list, unitigs = successors.tolist(), []
    for node in np.flatnonzero(is_first).tolist():
        nodes = [node]
        while (successor := successor_list[nodes[-1]]) >= 0:
            nodes.append(successor)
        unitigs.append(np.array(nodes))
    return unitigs


def assemble_gene(name: str, sequences: Mapping[str, str], job: Job) -> AssembledGene:
    """Assemble `sequences`, which are normalised. A bare coding sequence keeps its ends, and has a `cds_span`."""
    has_stop = not all(_is_open_frame(bases) for bases in sequences.values())
    bare_sequences = {
        bases for bases in sequences.values() if _is_open_frame(bases[:-3]) and bases[-3:] in ("TAA", "TAG", "TGA")
    } | (set() if has_stop else set(sequences.values()))
    copy_counts = Counter(sequences.values())
    polished_reads = _polish_reads(copy_counts, bare_sequences, job)
    # If many reads had indels, the consensus of a few reads still has some, and they are not splicing either.
    corrected_count = sum((np.abs(np.diff(coordinates)) != 1).any() for _, coordinates in polished_reads.values())
    has_errors = bool(corrected_count >= max(2, len(polished_reads) / 3))
    # Differences between reads duplicate nodes whose consensus is then similar, so the corrected reads are added anew.
    for _ in range(_MAX_GRAPH_PASSES):
        placements, consensus = _build_graph(polished_reads, copy_counts, bare_sequences, has_errors, job)
        corrected_reads = {bases: _spell_path(consensus, *placement) for bases, placement in placements.items()}
        if all(corrected_reads[bases][0] == polished for bases, (polished, _) in polished_reads.items()):
            break
        polished_reads = corrected_reads

    _trim_tips(placements, bare_sequences, len(consensus))
    paths = [nodes for nodes, _ in placements.values()]
    no_cuts = np.zeros(len(consensus), bool)
    unitigs = find_unitigs(paths, no_cuts, no_cuts)
    unitig_by_node, offset_by_node = np.zeros((2, len(consensus)), np.intp)
    widths = np.fromiter(map(len, consensus), np.intp)
    for index, nodes in enumerate(unitigs):
        unitig_by_node[nodes], offset_by_node[nodes] = index, np.cumsum(widths[nodes]) - widths[nodes]
    texts = ["".join([consensus[node] for node in nodes.tolist()]) for nodes in unitigs]
    unitig_paths = {
        bases: [index for index in dict.fromkeys(unitig_by_node[nodes].tolist()) if texts[index]]
        for bases, (nodes, _) in placements.items()
    }
    used_unitigs = sorted({index for path in unitig_paths.values() for index in path})
    ranks = {index: rank for rank, index in enumerate(used_unitigs)}
    order = order_exons([[ranks[index] for index in path] for path in unitig_paths.values()], len(ranks))
    ranks = {used_unitigs[index]: rank for rank, index in enumerate(order)}
    # A unitig that a path visits out of order is copied, so that positions ascend in every transcript.
    slot_paths = {}
    for bases, path in unitig_paths.items():
        slots: list[tuple[int, ...]] = []
        for index in path:
            slots.append(max((ranks[index],), (*slots[-1], ranks[index])) if slots else (ranks[index],))
        slot_paths[bases] = slots
    gene, exon_by_slot, position = Gene(name, "", 1), {}, 1
    for slot in sorted({slot for slots in slot_paths.values() for slot in slots}):
        gene.sequences[position] = text = texts[used_unitigs[order[slot[-1]]]]
        exon_by_slot[slot] = position, position + len(text)
        position += len(text) + _INTRON_LENGTH

    reads = {}
    for transcript, bases in sequences.items():
        nodes, coordinates = placements[bases]
        exons = [Exon(*exon_by_slot[slot], transcript) for slot in slot_paths[bases]]
        unitig_starts = np.zeros(len(unitigs), np.intp)
        unitig_starts[unitig_paths[bases]] = [exon.start for exon in exons]
        is_kept = widths[nodes] > 0
        positions = (unitig_starts[unitig_by_node[nodes]] + offset_by_node[nodes])[is_kept]
        cds_span = (int(positions[0]), int(positions[-1]) + 1) if bases in bare_sequences else None
        gene.isoforms.append(Isoform(transcript, exons, cds_span))
        reads[transcript] = ReadCoordinates(positions, coordinates[is_kept])
    return AssembledGene(gene, reads)


def _build_graph(
    reads: Mapping[str, tuple[str, Ints]],
    copy_counts: Mapping[str, int],
    bare_sequences: Collection[str],
    has_errors: bool,
    job: Job,
) -> tuple[dict[str, tuple[Ints, Ints]], list[str]]:
    """Return the nodes of each of the polished `reads` with its coordinate at each, and each node's consensus."""
    polished_counts, bare_reads = Counter[str](), {reads[bases][0] for bases in bare_sequences}
    for bases, (polished, _) in reads.items():
        polished_counts[polished] += copy_counts[bases]
    graph, polished_placements, placements = _SpliceGraph(has_errors), {}, {}
    for bases in sorted(polished_counts, key=lambda bases: (-len(bases), bases)):
        job.raise_if_stopped()
        polished_placements[bases] = graph.add_read(bases, polished_counts[bases], bases in bare_reads)
    for bases, (polished, coordinates) in reads.items():
        nodes, offsets = polished_placements[polished]
        placements[bases] = nodes, coordinates[offsets]
    return placements, graph.compute_consensus()


def _spell_path(consensus: Sequence[str], nodes: Ints, coordinates: Ints) -> tuple[str, Ints]:
    """Return the consensus bases of `nodes`, and the element of `coordinates` for each base."""
    texts = [consensus[node] for node in nodes.tolist()]
    return "".join(texts), np.repeat(coordinates, list(map(len, texts)))


def _trim_tips(placements: dict[str, tuple[Ints, Ints]], bare_sequences: Collection[str], node_count: int) -> None:
    """Remove the few bases at the end of a read that branch off where other reads continue."""
    no_cuts = np.zeros(node_count, bool)
    paths = [nodes for nodes, _ in placements.values()]
    unitigs = [nodes for nodes in find_unitigs(paths, no_cuts, no_cuts) if len(nodes) <= _MAX_ERROR_INDEL]
    sources, targets = np.concatenate([path[:-1] for path in paths]), np.concatenate([path[1:] for path in paths])
    is_tip = np.zeros(node_count, bool)
    for nodes in unitigs:
        is_tip[nodes] = nodes[0] not in targets or nodes[-1] not in sources
    for bases, (nodes, coordinates) in placements.items():
        if bases not in bare_sequences and (is_kept := ~is_tip[nodes]).any():
            placements[bases] = nodes[is_kept], coordinates[is_kept]


def _orient_reads(sequences: Sequence[str], bare_sequences: Collection[str]) -> list[bool]:
    """Return whether to reverse each of `sequences`. If they disagree, the longest reading frame sets the strand."""
    kmers, is_reversed = np.zeros(0, np.intp), []
    for bases in sequences:
        reads = Read(bases), Read(reverse_complement(bases))
        counts = [np.count_nonzero(np.isin(read.kmers, kmers, kind="sort")) for read in reads]
        is_reversed.append(bases not in bare_sequences and bool(counts[1] > 2 * counts[0] + _FLANK_LENGTH))
        if 2 * max(counts) < len(bases):
            kmers = np.union1d(kmers, reads[is_reversed[-1]].kmers)
    reversed_count = sum(is_reversed)
    if not reversed_count or bare_sequences or 4 * reversed_count < len(sequences):
        return is_reversed
    frame_lengths = [0, 0]
    for bases, is_reverse in zip(sequences, is_reversed, strict=True):
        frame_lengths[is_reverse] += _measure_open_frame(bases)
        frame_lengths[not is_reverse] += _measure_open_frame(reverse_complement(bases))
    should_flip = frame_lengths[1] > frame_lengths[0] or 4 * reversed_count > 3 * len(sequences)
    return [is_reverse != should_flip for is_reverse in is_reversed]


def _polish_reads(
    copy_counts: Mapping[str, int], bare_sequences: Collection[str], job: Job
) -> dict[str, tuple[str, Ints]]:
    """Return each read as the consensus of those of its isoform, with its own 1-based coordinate at each base.

    In the gene's graph, an error beside a junction would move the junction.
    """
    sequences = sorted(copy_counts, key=lambda bases: (-len(bases), bases))
    is_reversed = dict(zip(sequences, _orient_reads(sequences, bare_sequences), strict=True))
    representatives, clusters, polished_reads = list[_Path](), list[dict[str, str]](), {}
    for bases in sequences:
        job.raise_if_stopped()
        oriented = reverse_complement(bases) if is_reversed[bases] else bases
        if bases in bare_sequences:  # has no frameshift, and its ends are not ragged
            polished_reads[bases] = bases, np.arange(1, len(bases) + 1)
            continue
        read = Read(_POLY_A_TAIL.sub("", oriented))
        indices = _rank_paths(read, representatives)
        matches = (index for index in indices if not _align_with_path(read, representatives[index]).event_count)
        if (index := next(matches, len(clusters))) == len(clusters):
            representatives.append(_Path(np.arange(len(read.bases)), read))
            clusters.append({})
        clusters[index][bases] = read.bases
    for cluster in clusters:
        job.raise_if_stopped()
        graph = _SpliceGraph(has_errors=True)  # reads of one cluster differ in nothing else
        placements = {bases: graph.add_read(trimmed, copy_counts[bases], False) for bases, trimmed in cluster.items()}
        consensus = graph.compute_consensus()
        for bases, (nodes, offsets) in placements.items():
            polished, offsets = _spell_path(consensus, nodes, offsets)
            polished_reads[bases] = polished, len(bases) - offsets if is_reversed[bases] else offsets + 1
    return polished_reads


def _rank_paths(read: Read, paths: Sequence[_Path]) -> list[int]:
    """Return the indices of the `paths` that are most similar to `read`, the best first."""
    similarities = [read.count_shared_kmers(path.read) / (len(read.bases) + len(path.nodes) / 4) for path in paths]
    return sorted(range(len(paths)), key=lambda index: -similarities[index])[:_CANDIDATE_COUNT]


def _is_open_frame(bases: str) -> bool:
    return bases.startswith("ATG") and not len(bases) % 3 and all(m.start() % 3 for m in _STOP_CODON.finditer(bases))


def _measure_open_frame(bases: str) -> int:
    """Return the length of the longest run of codons without a stop, plus that of the longest from an ATG."""
    starts, longest, longest_from_start = [0, 1, 2], 0, 0
    for stop in (*(match.start() for match in _STOP_CODON.finditer(bases)), *range(len(bases) - 2, len(bases) + 1)):
        start, starts[stop % 3] = starts[stop % 3], stop + 3
        longest = max(longest, stop - start)
        if stop - start > longest_from_start:
            offset = next((offset for offset in range(start, stop, 3) if bases.startswith("ATG", offset)), stop)
            longest_from_start = max(longest_from_start, stop - offset)
    return longest + longest_from_start


class _Path(NamedTuple):
    nodes: Ints
    read: Read  # the bases of `nodes`


class _Alignment(NamedTuple):
    """A read as a path. A node that the read lacks by error has offset `UNALIGNED`, as has a base without a node."""

    nodes: Ints
    offsets: Ints
    event_count: int  # differences that are not errors


class _SpliceGraph:
    """A graph with one node per base. A read follows an earlier path wherever it differs only by errors."""

    def __init__(self, has_errors: bool):
        self._has_errors = has_errors
        self._symbols = np.empty(0, np.uint8)
        self._paths: dict[bytes, _Path] = {}
        self._depths = np.empty(0, np.intp)
        self._run_starts: set[int] = set()  # the nodes that do not follow the node before them
        self._variants: dict[int, Counter[str]] = defaultdict(Counter)  # what reads have in place of a node's base

    def add_read(self, bases: str, copy_count: int, is_bare: bool) -> tuple[Ints, Ints]:
        """Add `bases`. Return its nodes, and its offset at each."""
        read, paths = Read(bases), list(self._paths.values())
        alignments = []
        for index in _rank_paths(read, paths):
            alignments.append(_align_with_path(read, paths[index], self._has_errors))
            if not alignments[-1].event_count:
                break
        unaligned = _Alignment(np.full(len(read.bases), UNALIGNED), np.arange(len(read.bases)), 0)
        nodes, offsets, _ = min(alignments, key=lambda alignment: alignment.event_count, default=unaligned)
        nodes, offsets = self._align_remainder(read, nodes, offsets)
        if not is_bare:
            nodes, offsets = self._clip_ends(nodes, offsets)

        is_new = nodes == UNALIGNED
        nodes[is_new] = len(self._symbols) + np.arange(np.count_nonzero(is_new))
        self._run_starts.update(int(nodes[start]) for start, _ in find_runs(is_new))
        self._symbols = np.concatenate([self._symbols, read.symbols[offsets[is_new]]])
        self._depths = np.concatenate([self._depths, np.zeros(np.count_nonzero(is_new), np.intp)])
        self._depths[nodes] += copy_count
        self._count_variants(read, nodes, offsets, copy_count)
        key = nodes.tobytes()
        if not any(key in other for other in self._paths):
            self._paths[key] = _Path(nodes, Read(self._symbols[nodes].tobytes().decode()))
        return nodes, np.maximum.accumulate(offsets)

    def _count_variants(self, read: Read, nodes: Ints, offsets: Ints, copy_count: int) -> None:
        is_present = offsets != UNALIGNED
        starts = offsets[is_present]
        ends = np.append(starts[1:], starts[-1] + 1)
        differs = (ends - starts != 1) | (read.symbols[starts] != self._symbols[nodes[is_present]])
        for node, start, end in np.column_stack([nodes[is_present], starts, ends])[differs].tolist():
            self._variants[node][read.bases[start:end]] += copy_count
        for node in nodes[~is_present].tolist():
            self._variants[node][""] += copy_count

    def _align_remainder(self, read: Read, nodes: Ints, offsets: Ints) -> tuple[Ints, Ints]:
        """Align each run of bases without nodes with the other paths, between the nodes that flank it."""
        visited_runs: set[tuple[int, int]] = set()
        while runs := [
            (start, end)
            for start, end in find_runs(nodes == UNALIGNED)
            if self._paths and (offsets[start], offsets[end - 1]) not in visited_runs
        ]:
            start, end = runs[0]
            visited_runs.add((offsets[start], offsets[end - 1]))
            nodes, offsets = self._align_run(read, nodes, offsets, start, end)
        return nodes, offsets

    def _align_run(self, read: Read, nodes: Ints, offsets: Ints, start: int, end: int) -> tuple[Ints, Ints]:
        # The flanks are realigned too, because a junction can slide along a few repeated bases.
        low, high = max(start - _FLANK_LENGTH, 0), min(end + _FLANK_LENGTH, len(nodes))
        window_offsets = offsets[low:high][offsets[low:high] != UNALIGNED]
        window = Read(read.bases[window_offsets[0] : window_offsets[-1] + 1])
        sides = np.zeros(len(self._symbols) + 1, np.int8)  # the last element absorbs UNALIGNED
        sides[nodes[low:high]], sides[nodes[:low]], sides[nodes[high:]] = 2, -1, 1
        candidates = {}
        for path in self._paths.values():
            path_sides = sides[path.nodes]
            first = int(np.flatnonzero(path_sides == -1).max(initial=-1)) + 1
            last = int(np.flatnonzero(path_sides == 1).min(initial=len(path_sides)))
            if not path_sides[first:last].all() and (key := path.nodes[first:last].tobytes()) not in candidates:
                candidates[key] = _Path(path.nodes[first:last], Read(path.read.bases[first:last]))
        if not candidates:
            return nodes, offsets
        path = max(candidates.values(), key=lambda path: window.count_shared_kmers(path.read))
        new_nodes, new_offsets, _ = _align_with_path(window, path, self._has_errors)
        new_offsets = np.where(new_offsets == UNALIGNED, UNALIGNED, new_offsets + window_offsets[0])
        aligned = np.flatnonzero(new_nodes != UNALIGNED)
        if not len(aligned):
            return nodes, offsets
        new_nodes, new_offsets = (values[aligned[0] : aligned[-1] + 1] for values in (new_nodes, new_offsets))
        first, last = np.maximum.accumulate(offsets).searchsorted([new_offsets[0], new_offsets[-1] + 1])
        merged_nodes = np.concatenate([nodes[:first], new_nodes, nodes[last:]])
        merged_offsets = np.concatenate([offsets[:first], new_offsets, offsets[last:]])
        # Where the new alignment reuses a node of a flank, the flank's base loses it.
        is_reused = np.isin(merged_nodes, new_nodes)
        is_reused[first : first + len(new_nodes)] = False
        merged_nodes[is_reused] = UNALIGNED
        is_kept = (merged_nodes != UNALIGNED) | (merged_offsets != UNALIGNED)
        merged_nodes, merged_offsets = merged_nodes[is_kept], merged_offsets[is_kept]
        self._extend_into_runs(read, merged_nodes, merged_offsets)
        if np.count_nonzero(merged_nodes == UNALIGNED) < np.count_nonzero(nodes == UNALIGNED):
            return merged_nodes, merged_offsets
        return nodes, offsets

    def _extend_into_runs(self, read: Read, nodes: Ints, offsets: Ints) -> None:
        """Give the bases at both ends of each run without nodes the adjacent unused nodes that match them."""
        used_nodes = set(nodes.tolist())
        for start, end in find_runs(nodes == UNALIGNED):
            for step, indices in ((1, range(start, end)), (-1, range(end - 1, start - 1, -1))):
                for index in indices:
                    if not 0 <= index - step < len(nodes) or nodes[index] != UNALIGNED:
                        break
                    node = int(nodes[index - step]) + step
                    is_free = 0 <= node < len(self._symbols) and node not in used_nodes
                    is_free &= max(node, node - step) not in self._run_starts
                    if not is_free or self._symbols[node] != read.symbols[offsets[index]]:
                        break
                    nodes[index] = node
                    used_nodes.add(node)

    def _clip_ends(self, nodes: Ints, offsets: Ints) -> tuple[Ints, Ints]:
        """Remove short unaligned ends, unless they extend the graph beyond the end of every path."""
        aligned = np.flatnonzero(nodes != UNALIGNED)
        if not len(aligned):
            return nodes, offsets
        start, end, paths = int(aligned[0]), int(aligned[-1]) + 1, self._paths.values()
        if start > _MAX_SOFT_CLIP or (start and not any(nodes[start] in path.nodes[1:] for path in paths)):
            start = 0
        if len(nodes) - end > _MAX_SOFT_CLIP or not any(nodes[end - 1] in path.nodes[:-1] for path in paths):
            end = len(nodes)
        return nodes[start:end], offsets[start:end]

    def compute_consensus(self) -> list[str]:
        """Return the majority's bases at each node. Ties and narrow majorities for a frameshift yield to the ORF."""
        consensus, ties, minority_indels = list(self._symbols.tobytes().decode()), [], []
        for node, variants in sorted(self._variants.items()):
            variants[consensus[node]] = int(self._depths[node]) - variants.total()
            counts = {text: count for text, count in variants.items() if text != "N"}
            best_texts = sorted(text for text, count in counts.items() if count == max(counts.values()))
            if best_texts:
                consensus[node] = min(best_texts, key=lambda text: (abs(len(text) - 1), text != consensus[node]))
                ties += [(node, text) for text in best_texts] * (len(best_texts) > 1)
                minority_indels += [
                    {node: text}
                    for text, count in counts.items()
                    if count < counts[consensus[node]] <= 2 * count and (len(text) - len(consensus[node])) % 3
                ]
        if not ties and not minority_indels:
            return consensus
        # A deletion of several bases is one choice, so adjacent ties change together.
        deleted_nodes = {node for node, text in ties if not text}
        choices = [{node: text} for node, text in ties if node not in deleted_nodes]
        for node in sorted(deleted_nodes - {node + 1 for node in deleted_nodes}):
            end = next(end for end in range(node, len(consensus) + 1) if end not in deleted_nodes)
            choices += [{index: text and consensus[index] for index in range(node, end)} for text in ("", "kept")]
        indel_nodes = {node for node, text in ties if len(text) != 1}
        choices = sorted(sorted(choices, key=indel_nodes.isdisjoint)[:_MAX_TIES], key=min)
        paths = [path.nodes.tolist() for path in self._paths.values()]
        node_sets = list(map(set, paths))

        def apply_if_frames_lengthen(choice: dict[int, str], min_gain: int, is_per_path: bool) -> None:
            if (previous := {node: consensus[node] for node in choice}) == choice:
                return
            covering_paths = [path for path, nodes in zip(paths, node_sets, strict=True) if min(choice) in nodes]
            lengths = []
            for texts in choice, previous:
                for node, text in texts.items():
                    consensus[node] = text
                lengths.append(
                    sum(_measure_open_frame("".join([consensus[i] for i in path])) for path in covering_paths)
                )
            # _measure_open_frame counts a coding base twice.
            if lengths[0] - lengths[1] > 2 * min_gain * (len(covering_paths) if is_per_path else 1):
                for node, text in choice.items():
                    consensus[node] = text

        for choice in (*choices, *reversed(choices), *choices):
            apply_if_frames_lengthen(choice, _MAX_ERROR_INDEL, is_per_path=False)
        for choice in minority_indels[:_MAX_TIES]:
            apply_if_frames_lengthen(choice, _MIN_FRAMESHIFT_LOSS, is_per_path=True)
        return consensus


def _align_with_path(read: Read, path: _Path, has_errors: bool = False) -> _Alignment:
    """Align `read` with `path`, and follow `path` through the insertions and deletions that are errors.

    Longer indels count as errors if `has_errors`, or if the alignment itself shows errors.
    """
    path_offsets = align_reads(read, path.read)
    aligned = np.flatnonzero(path_offsets != UNALIGNED)
    nodes, offsets = (
        np.where(path_offsets == UNALIGNED, UNALIGNED, path.nodes[path_offsets]),
        np.arange(len(read.bases)),
    )
    if not len(aligned):
        return _Alignment(nodes, offsets, len(nodes))
    targets = path_offsets[aligned]
    gap_lengths = np.maximum(np.diff(aligned), np.diff(targets)) - 1
    mismatch_count = np.count_nonzero(read.symbols[aligned] != path.read.symbols[targets])
    has_errors |= bool(mismatch_count > 2 or ((gap_lengths > 0) & (gap_lengths <= MAX_SHORT_INDEL)).any())
    is_event = gap_lengths > (_MAX_ERROR_INDEL if has_errors else MAX_SHORT_INDEL)
    node_parts, offset_parts, start = [], [], 0
    for index in np.flatnonzero((gap_lengths > 0) & ~is_event).tolist():
        missing_nodes = path.nodes[targets[index] + 1 : targets[index + 1]]
        node_parts += [nodes[start : aligned[index] + 1], missing_nodes]
        offset_parts += [offsets[start : aligned[index] + 1], np.full(len(missing_nodes), UNALIGNED)]
        start = int(aligned[index + 1])
    # An end differs only where both continue.
    overhangs = min(aligned[0], targets[0]), min(len(nodes) - 1 - aligned[-1], len(path.nodes) - 1 - targets[-1])
    return _Alignment(
        np.concatenate([*node_parts, nodes[start:]]),
        np.concatenate([*offset_parts, offsets[start:]]),
        int(np.count_nonzero(is_event)) + sum(int(length > _MAX_SOFT_CLIP) for length in overhangs),
    )
