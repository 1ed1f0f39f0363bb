"""The JSON records of a set of forests, which the documents of all models share."""

from typing import Annotated, Any, NotRequired, TypedDict

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from splicewood.family import Family
from splicewood.forests.forest_set import Branch, ExonChange, ForestSet, find_twins
from splicewood.forests.tables import iterate_gene_events
from splicewood.io.family_documents import Labels
from splicewood.io.json_files import Index, InputRecord, make_corrupt_file_error

Fraction = Annotated[float, Meta(ge=0, le=1)]


class Leaf(TypedDict):
    """A transcript, by the first of its names."""

    gene: str
    transcript: str


class TreeRecord(TypedDict):
    """A transcript tree: a group of orthologous transcripts, at most one of each gene."""

    leaves: list[Leaf]
    root: Annotated[str, Meta(description="Where the tree is born, at the latest. For ages, born_in overrides it.")]
    deaths: Index
    changes: Index
    support: Annotated[
        Fraction | None,
        Meta(
            description="By parsimony, the share of optimal forests with it; null unless exact or from uniform draws."
        ),
    ]
    forced_links: NotRequired[
        Annotated[list[str], Meta(description="Genes that only the link rule joins to a sibling in this tree, if any.")]
    ]
    born_in: NotRequired[
        Annotated[list[str], Meta(description="With forced_links: for each leaf, the gene that dates it without them.")]
    ]
    source: NotRequired[
        Annotated[Index, Meta(description="Extended model: the tree from whose transcript above root it is born.")]
    ]
    branches: Annotated[list[Index], Meta(description="Indices into branches. Children come first, and the root last.")]


class SolutionRecord(TypedDict):
    """A forest."""

    trees: Annotated[list[Index], Meta(description="Indices into trees. Tables and figures number them from 1.")]
    births: Annotated[Index, Meta(description="The trees that pay for a birth: those without a source.")]
    deaths: Index
    changes: Index
    index: Annotated[float, Meta(description="The similarity index of Christinat & Moret, which ranks the forests.")]
    separated_twins: Annotated[list[Index], Meta(description="Indices into twins: those that are in several trees.")]


class ChangeRecord(TypedDict):
    """An exon that differs between a transcript and its parent. A state is a label, or null if left out."""

    exon: str
    before: str | None
    after: str | None
    certain: Annotated[bool, Meta(description="False if another history, as parsimonious, differs on this branch.")]


class BranchRecord(TypedDict):
    """A transcript of a tree, leaf or ancestor, and the branch from the same tree's transcript in the parent gene."""

    gene: str
    transcript: Annotated[str | None, Meta(description="Null for an ancestor.")]
    born: Annotated[bool, Meta(description="True at the root of a tree, whose changes are from its source.")]
    exons: Labels
    undetermined: Annotated[list[str], Meta(description="Exons whose given state is one of several as parsimonious.")]
    changes: list[ChangeRecord]
    free_changes: Annotated[list[ChangeRecord], Meta(description="Exons that the gene itself gained or lost.")]
    deaths: Annotated[list[str], Meta(description="Child genes that this transcript does not reach.")]
    support: Annotated[
        Fraction | None,
        Meta(description="By parsimony, the share of optimal forests with it and its leaves; null as for a tree."),
    ]


class GeneEventRecord(TypedDict):
    """The exons that a gene has and its parent lacks, and the reverse."""

    gene: str
    gained: list[str]
    lost: list[str]


class AncestryRecord(TypedDict):
    """The Dollo model whose most probable history gave the statuses."""

    origin: Annotated[str, Meta(description="Where the rates came from.")]
    source: InputRecord | None
    rates: Annotated[dict[str, float], Meta(description="Per unit of branch length; born_constitutive is a share.")]
    notes: list[str]
    posterior: Annotated[
        list[list[tuple[Fraction, Fraction, Fraction]]],
        Meta(description="For each of genes and each of exons, the chances of absent, alternative and constitutive."),
    ]


class TreeLeaves(TypedDict):
    """The fields of a tree that are read back."""

    leaves: list[Any]  # Leaf records, validated on lookup because there can be millions
    root: NotRequired[str]
    source: NotRequired[Index]


class SolutionTrees(TypedDict):
    """The fields of a forest that are read back."""

    trees: list[Index]


class ForestRecords(TypedDict):
    """The forests with their trees, branches and events."""

    gene_events: list[GeneEventRecord]
    twins: Annotated[list[list[Index]], Meta(description="Identical transcripts, as indices into transcripts.")]
    solutions: Annotated[list[SolutionRecord], Meta(min_length=1, description="By parsimony, of equal cost, by rank.")]
    trees: list[TreeRecord]
    branches: Annotated[list[BranchRecord], Meta(description="Trees share the branches that they have in common.")]


def encode_forests(result: ForestSet) -> ForestRecords:
    """Return the records of `result`. Records that recur are one object."""
    family, names = result.family, result.family.tree.names
    leaves: list[Leaf] = [
        {"gene": names[transcript.gene], "transcript": transcript.name} for transcript in family.transcripts
    ]
    twins, separated = _find_separated_twins(result)
    has_support = result.evidence.has_support
    order = _order_branches(result)
    branch_numbers = np.zeros(len(result.branches), object)  # Python integers, which the tree records share
    branch_numbers[order] = range(len(order))
    document: ForestRecords = {
        "gene_events": [
            {
                "gene": names[gene],
                "gained": [family.exons[exon] for exon in gained],
                "lost": [family.exons[exon] for exon in lost],
            }
            for gene, gained, lost in iterate_gene_events(result)
        ],
        "twins": twins,
        "solutions": [
            {
                "trees": list(forest.trees),
                "births": forest.births,
                "deaths": forest.deaths,
                "changes": forest.changes,
                "index": forest.index,
                "separated_twins": separated_groups,
            }
            for forest, separated_groups in zip(result.solutions, separated, strict=True)
        ],
        "trees": [
            {
                "leaves": list(map(leaves.__getitem__, tree.leaves.tolist())),
                "root": names[tree.root],
                "deaths": tree.deaths,
                "changes": tree.changes,
                "support": tree.support if has_support else None,
                "branches": branch_numbers[tree.branches].tolist(),
            }
            for tree in result.trees
        ],
        "branches": _encode_branches(result, order),
    }
    for index, (record, tree) in enumerate(zip(document["trees"], result.trees, strict=True)):
        if forced := result.get_forced_links(index):
            record["forced_links"] = [names[gene] for gene in forced]
            record["born_in"] = [names[gene] for gene in result.get_birth_genes(index)]
        if tree.source is not None:
            record["source"] = tree.source
    return document


def _find_separated_twins(result: ForestSet) -> tuple[list[list[int]], list[list[int]]]:
    """Return the groups of identical transcripts, and for each solution the groups that it separates."""
    twins = list(map(list, find_twins(result.family)))
    twin_groups = np.full(len(result.family.transcripts), len(twins))
    for group, members in enumerate(twins):
        twin_groups[members] = group
    sizes = np.array([*map(len, twins), -1])
    leaves = [tree.leaves for tree in result.trees]
    tree_indices = np.arange(len(leaves)).repeat(list(map(len, leaves)))
    pairs, counts = np.unique(tree_indices * len(sizes) + twin_groups[np.concatenate(leaves)], return_counts=True)
    intact_groups: list[list[int]] = [[] for _ in leaves]
    for pair in pairs[counts == sizes[pairs % len(sizes)]].tolist():
        intact_groups[pair // len(sizes)].append(pair % len(sizes))
    groups = set(range(len(twins)))
    return twins, [
        sorted(groups.difference(*map(intact_groups.__getitem__, forest.trees))) for forest in result.solutions
    ]


def _order_branches(result: ForestSet) -> list[int]:
    """Return the branches in order of first use, which is independent of the order in which forests were found."""
    uses = np.concatenate([tree.branches for tree in result.trees])
    first_use = np.full(len(result.branches), -1)
    first_use[uses[::-1]] = np.arange(len(uses))[::-1]
    order: list[int] = uses[np.sort(first_use[first_use >= 0])].tolist()
    return order


def _encode_branches(result: ForestSet, order: list[int]) -> list[BranchRecord]:
    family, names = result.family, result.family.tree.names
    labels: dict[tuple[tuple[int, ...], ...], list[str]] = {}
    has_support = result.evidence.has_support

    def encode_change(change: ExonChange) -> ChangeRecord:
        before, after = (
            None if variant is None else family.get_exon_label(change.exon, variant)
            for variant in (change.before, change.after)
        )
        return {"exon": family.exons[change.exon], "before": before, "after": after, "certain": change.certain}

    def encode_branch(branch: Branch) -> BranchRecord:
        structure = branch.exons, branch.variants
        return {
            "gene": names[branch.gene],
            "transcript": None if branch.transcript is None else family.transcripts[branch.transcript].name,
            "born": branch.born,
            "exons": labels.get(structure) or labels.setdefault(structure, family.labels(*structure)),
            "undetermined": list(map(family.exons.__getitem__, branch.undetermined)),
            "changes": list(map(encode_change, branch.changes)),
            "free_changes": list(map(encode_change, branch.free_changes)),
            "deaths": list(map(names.__getitem__, branch.deaths)),
            "support": branch.support if has_support else None,
        }

    return list(map(encode_branch, result.branches.decode_many(order)))


def decode_partitions(
    family: Family, tree_records: list[TreeLeaves], solutions: list[SolutionTrees], path: str | None
) -> NDArray[np.int32]:
    """Return the saved forests as (forests, transcripts) of tree labels."""
    transcript_count = len(family.transcripts)
    transcript_indices = {
        (family.tree.names[transcript.gene], transcript.name): index
        for index, transcript in enumerate(family.transcripts)
    }
    partitions = []
    try:
        trees = (
            [transcript_indices[leaf["gene"], leaf["transcript"]] for leaf in tree["leaves"]] for tree in tree_records
        )
        leaves = [np.array(tree, np.int32) for tree in trees]
        for solution in solutions:
            tree_leaves = [leaves[tree] for tree in solution["trees"]]
            sizes, labels = list(map(len, tree_leaves)), np.full(transcript_count, -1, np.int32)
            if sum(sizes) == transcript_count:
                labels[np.concatenate(tree_leaves)] = np.repeat(np.arange(len(tree_leaves)), sizes)
            if labels.min() < 0:
                raise make_corrupt_file_error("a solution does not have every transcript once", path)
            partitions.append(labels)
    except LookupError, TypeError:
        raise make_corrupt_file_error("a solution has an unknown tree or transcript", path) from None
    return np.array(partitions)
