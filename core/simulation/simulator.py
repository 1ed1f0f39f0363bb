"""The simulation of a family and its true forest."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from random import Random

from splicewood.errors import StoppedError
from splicewood.family import Family
from splicewood.io import limits
from splicewood.io.canonical import build_canonical_family
from splicewood.jobs import Job
from splicewood.simulation.evolution import Evolution, Gene
from splicewood.simulation.scenario import Scenario, generate_tree
from splicewood.tree import GeneTree

NOTE = "This family is simulated; its genes and its transcripts are not real."
_DEFAULTS = Scenario()


@dataclass(frozen=True, slots=True)
class TrueTree:
    """The annotated descendants of one birth."""

    born_in: int  # the gene on whose branch it arose, which may be above the common ancestor of its leaves
    leaves: tuple[int, ...]  # transcripts, ascending


@dataclass(frozen=True)
class Simulation:
    """A family and its true forest, which need not satisfy the link rule."""

    scenario: Scenario
    family: Family
    trees: tuple[TrueTree, ...]  # by first leaf
    hidden: int  # transcripts that were left unannotated
    on_given_tree: bool

    @property
    def tree_of(self) -> list[int]:
        """For each transcript, the index of its tree in `trees`."""
        positions = {leaf: position for position, tree in enumerate(self.trees) for leaf in tree.leaves}
        return [positions[leaf] for leaf in range(len(positions))]


def simulate(scenario: Scenario = _DEFAULTS, tree: GeneTree | None = None, *, job: Job | None = None) -> Simulation:
    """Simulate the evolution of a gene family under the two-level model of transcripts and exons.

    Parameters
    ----------
    scenario : Scenario
        The sizes, rates and seed. The history does not depend on `unannotated`: a larger fraction hides a superset.
    tree : GeneTree, optional
        The gene tree. By default, one of `scenario.shape` is generated.
    job : Job, optional
        Can cancel the run.

    Returns
    -------
    Simulation
        The family and its true forest.

    Examples
    --------
    >>> import splicewood as sw
    >>> len(sw.simulate(sw.Scenario(genes=5, seed=2)).family.tree.leaves)
    5
    """
    random, job = Random(scenario.seed), job or Job()
    is_given = tree is not None
    if tree is None:
        tree = generate_tree(scenario.shape, scenario.genes, random)
    scenario = replace(scenario, genes=len(tree.leaves))
    _check_size(scenario.genes * scenario.transcripts, scenario.genes * scenario.transcripts * scenario.exons)
    born_in: list[int] = []
    annotated: dict[int, dict[int, list[float]]] = {}
    hidden_count = transcript_count = exon_use_count = 0
    for leaf, gene in _evolve_leaves(scenario, tree, random, born_in, job):
        # Names are ordered by these draws too, so that they carry no information about the trees.
        draws = sorted(((random.random(), tree_id) for tree_id in gene.transcripts), reverse=True)
        kept = [tree_id for draw, tree_id in draws if draw >= scenario.unannotated] or [draws[0][1]]
        annotated[leaf] = {tree_id: sorted([*gene.constitutive, *gene.transcripts[tree_id]]) for tree_id in kept}
        hidden_count, transcript_count = hidden_count + len(draws) - len(kept), transcript_count + len(draws)
        _check_size(transcript_count, exon_use_count := exon_use_count + sum(map(len, annotated[leaf].values())))

    positions = sorted({exon for tree_id in annotated.values() for exons in tree_id.values() for exon in exons})
    limits.check_limit(len(positions), limits.MAX_EXONS, "exons to simulate", None)
    limits.check_limit(len(positions) * scenario.genes, limits.MAX_GENES_BY_EXONS, "genes times exons", None)
    labels = {position: f"e{number}" for number, position in enumerate(positions, 1)}
    table: dict[str, dict[str, tuple[str, ...]]] = defaultdict(dict)
    truth: dict[tuple[int, str], int] = {}
    for leaf, gene_transcripts in annotated.items():
        for number, (tree_id, exons) in enumerate(gene_transcripts.items(), 1):
            table[tree.names[leaf]][f"t{number}"] = tuple(map(labels.__getitem__, exons))
            truth[leaf, f"t{number}"] = tree_id
    family = replace(build_canonical_family(tree, table), name="simulated", notes=(NOTE,))
    leaves = defaultdict(list)
    for index, transcript in enumerate(family.transcripts):
        leaves[truth[transcript.gene, transcript.name]].append(index)
    trees = tuple(TrueTree(born_in[tree_id], tuple(leaves[tree_id])) for tree_id in leaves)
    return Simulation(scenario, family, trees, hidden_count, is_given)


def _evolve_leaves(
    scenario: Scenario, tree: GeneTree, random: Random, born_in: list[int], job: Job
) -> Iterator[tuple[int, Gene]]:
    """Yield the evolved leaf genes. Each birth appends its gene to `born_in`, and that index identifies its tree."""
    lengths = [length or 0.0 for length in tree.lengths[:-1]] if tree.has_lengths else [1.0] * tree.root
    longest = max(lengths, default=1.0)
    mean = sum(length / longest for length in lengths) / max(1, len(lengths))
    node = tree.root

    def generate_tree_ids() -> Iterator[int]:
        while True:
            born_in.append(node)
            yield len(born_in) - 1

    evolution = Evolution(scenario, random, generate_tree_ids())
    pending = [(node, evolution.sample_root())]
    while pending:
        node, gene = pending.pop()
        for _ in evolution.iterate_events(gene, 0 if node == tree.root else lengths[node] / longest / mean):
            if job.stop_reason:
                raise StoppedError(f"stopped ({job.stop_reason}) before the family was complete")
        if not tree.children[node]:
            yield node, gene
        pending += [(child, gene.copy()) for child in reversed(tree.children[node])]


def _check_size(transcript_count: int, exon_uses: int) -> None:
    limits.check_limit(transcript_count, limits.MAX_TRANSCRIPTS, "transcripts to simulate", None)
    limits.check_limit(exon_uses, limits.MAX_EXON_USES, "exons over all transcripts", None)
