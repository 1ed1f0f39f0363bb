"""The canonical numbering of genes, exons and transcripts, independent of the order of rows and children."""

import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import chain, pairwise

from splicewood.family import Family, Transcript
from splicewood.io.raw_tree import RawTree
from splicewood.text import make_natural_key, split_label
from splicewood.tree import GeneTree


def order_exons(transcripts: Collection[Sequence[int]], exon_count: int) -> list[int]:
    """Return a topological order of the `exon_count` exons of `transcripts`. Ties go to the lower index.

    Within a cycle, the next exon is the one with the lowest ratio of unresolved incoming junctions to occurrences.
    """
    occurrence_counts = Counter(chain.from_iterable(transcripts))
    junction_counts = Counter(chain.from_iterable(map(pairwise, transcripts)))
    successors: list[list[int]] = [[] for _ in range(exon_count)]
    predecessors: list[list[int]] = [[] for _ in range(exon_count)]
    in_weights = [0] * exon_count
    for (source, target), weight in junction_counts.items():
        successors[source].append(target)
        predecessors[target].append(source)
        in_weights[target] += weight

    # Junctions are violated only within a strongly connected component, after all its predecessors are ordered.
    component_by_exon, components = _find_strong_components(successors, predecessors)
    component_in_degrees = Counter(
        component_by_exon[target]
        for source, target in junction_counts
        if component_by_exon[source] != component_by_exon[target]
    )
    heap = [
        (in_weights[exon] / occurrence_counts[exon], exon)
        for exon in range(exon_count)
        if not component_in_degrees[component_by_exon[exon]]
    ]
    heapq.heapify(heap)
    ordered_exons: dict[int, None] = {}
    while len(ordered_exons) < exon_count:
        _, exon = heapq.heappop(heap)
        if exon in ordered_exons:
            continue
        ordered_exons[exon] = None
        for target in successors[exon]:
            in_weights[target] -= junction_counts[exon, target]
            component, updated_exons = component_by_exon[target], [target]
            if component != component_by_exon[exon]:
                component_in_degrees[component] -= 1
                updated_exons = [] if component_in_degrees[component] else components[component]
            for member in updated_exons:
                heapq.heappush(heap, (in_weights[member] / occurrence_counts[member], member))
    return list(ordered_exons)


def _find_strong_components(
    successors: list[list[int]], predecessors: list[list[int]]
) -> tuple[list[int], list[list[int]]]:
    """Return the component index of each exon and the exons of each component, by Kosaraju's algorithm."""
    finish_order: list[int] = []
    visited = [False] * len(successors)
    stack = [(-1, iter(range(len(successors))))]
    while stack:
        next_exon = next((exon for exon in stack[-1][1] if not visited[exon]), None)
        if next_exon is None:
            finish_order.append(stack.pop()[0])
        else:
            visited[next_exon] = True
            stack.append((next_exon, iter(successors[next_exon])))

    component_by_exon = [-1] * len(successors)
    components: list[list[int]] = []
    for root in reversed(finish_order[:-1]):
        if component_by_exon[root] < 0:
            component_by_exon[root], members = len(components), [root]
            for member in members:
                for predecessor in predecessors[member]:
                    if component_by_exon[predecessor] < 0:
                        component_by_exon[predecessor] = len(components)
                        members.append(predecessor)
            components.append(members)
    return component_by_exon, components


# Support values in internal node labels: 0.98, 95/100, or after a name as in IQ-TREE's Node7/95/100.
_SUPPORT = re.compile(r"(?:^|/)[-+]?[0-9.]++(?:[eE][-+]?[0-9]++)?%?(?=/|$)|^(?:NA|nan|\*)$")


def build_canonical_tree(raw_tree: RawTree, genes: Mapping[int, str]) -> GeneTree:
    """Return the subtree of `raw_tree` induced by `genes` (leaf index to name), with unary nodes suppressed."""
    children: list[list[int]] = [[] for _ in raw_tree.parents]
    lengths = list(raw_tree.lengths)
    subtree_sizes, min_leaf_names = [1] * len(raw_tree), [genes.get(node, "") for node in range(len(raw_tree))]
    root = 0
    for node in reversed(range(len(raw_tree))):
        node_children = children[node]
        root = node
        if len(node_children) == 1:
            root = node_children[0]
            child_length, node_length = lengths[root], lengths[node]
            lengths[root] = (
                None
                if child_length is None or node_length is None or math.isinf(child_length + node_length)
                else child_length + node_length
            )
        elif node_children:
            node_children.sort(key=lambda child: (subtree_sizes[child], min_leaf_names[child]))
            subtree_sizes[node], min_leaf_names[node] = (
                sum(subtree_sizes[child] for child in node_children),
                min(min_leaf_names[child] for child in node_children),
            )
        if node and (node_children or node in genes):
            children[raw_tree.parents[node]].append(root)
    if root:
        lengths[root] = None  # the original root was pruned

    postorder, stack = [], [root]
    while stack:
        postorder.append(stack.pop())
        stack += children[postorder[-1]]
    postorder.reverse()
    gene_by_node = {node: gene for gene, node in enumerate(postorder)}
    parents = {child: gene_by_node[node] for node in postorder for child in children[node]}

    names = {node: genes.get(node) or _SUPPORT.sub("", raw_tree.names[node]).strip("/") for node in postorder}
    name_counts = Counter(names.values())
    for node in postorder:
        if children[node] and (not names[node] or name_counts[names[node]] > 1):
            # A pair of leaves whose most recent common ancestor is this node identifies it uniquely.
            pair = "+".join(sorted(min_leaf_names[child] for child in children[node])[:2])
            name = f"{names[node]} ({pair})" if names[node] else pair
            while name in name_counts:
                name += "'"
            names[node], name_counts[name] = name, 1
    return GeneTree(
        tuple(names.values()),
        tuple(parents.get(node, -1) for node in postorder),
        tuple(lengths[node] for node in postorder),
        tuple(raw_tree.duplications[node] and node not in genes for node in postorder),
    )


def build_canonical_family(tree: GeneTree, genes: Mapping[str, Mapping[str, tuple[str, ...]]]) -> Family:
    """Return the family for `tree` and `genes`, which maps leaf name to transcript name to exon labels."""
    label_sequences = Counter(labels for leaf in tree.leaves for labels in set(genes[tree.names[leaf]].values()))
    split_labels = {label: split_label(label) for label in set().union(*label_sequences)}
    sorted_exons = sorted({exon for exon, _ in split_labels.values()}, key=make_natural_key)
    rank_by_exon = {exon: index for index, exon in enumerate(sorted_exons)}
    rank_by_label = {label: rank_by_exon[exon] for label, (exon, _) in split_labels.items()}
    paths = Counter[tuple[int, ...]]()
    for labels, count in label_sequences.items():
        paths[tuple(map(rank_by_label.__getitem__, labels))] += count
    exons = tuple(sorted_exons[index] for index in order_exons(list(paths.elements()), len(sorted_exons)))

    labels_by_exon = defaultdict(list)
    for label in sorted(split_labels):
        labels_by_exon[split_labels[label][0]].append(label)
    exon_by_label = {label: index for index, exon in enumerate(exons) for label in labels_by_exon[exon]}
    variant_by_label = {label: index for labels in labels_by_exon.values() for index, label in enumerate(labels)}
    structures = {}
    for labels in label_sequences:
        sorted_labels = sorted(labels, key=exon_by_label.__getitem__)
        structures[labels] = (
            tuple(map(exon_by_label.__getitem__, sorted_labels)),
            tuple(map(variant_by_label.__getitem__, sorted_labels)),
        )

    transcripts: list[Transcript] = []
    for leaf in tree.leaves:
        names_by_structure = defaultdict(list)
        for name, labels in sorted(genes[tree.names[leaf]].items()):
            names_by_structure[structures[labels]].append(name)
        transcripts += [
            Transcript(leaf, tuple(synonyms), *structure) for structure, synonyms in names_by_structure.items()
        ]
    variants = tuple(tuple(split_labels[label][1] for label in labels_by_exon[exon]) for exon in exons)
    return Family(tree, exons, variants, tuple(transcripts))
