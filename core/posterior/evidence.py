"""The labels that state the probabilities of a posterior result, and whether its chains converged."""

import math
from functools import cached_property

from splicewood.forests.evidence import Absence, AgeRange, Evidence, format_probability
from splicewood.forests.newick import format_change
from splicewood.naming.clades import list_gene_names
from splicewood.text import format_count, format_items
lazy from splicewood.posterior.result import Match, OrthologResult, Structure

MAX_LISTED_DIFFERENCES = 8


class PosteriorEvidence(Evidence):
    """The `Evidence` of the probabilistic model."""

    def __init__(self, result: OrthologResult):
        self._result, self._diagnostics = result, result.posterior.diagnostics
        self.settings, self.stopped = result.settings, self._diagnostics.stopped
        self.elapsed_seconds = sum(result.seconds.values())
        self.event_costs, self.forced_links, self.has_sources = None, frozenset(), False
        self.has_alternatives = self.has_support = self.shows_support = self.is_probabilistic = True
        self.is_provisional = result.is_provisional
        self.support_label = "probability of a shared lineage"

    def format_stop_reason(self) -> str:
        """Return why the chains ended before they agreed."""
        if self.stopped == "cancelled":
            return "interrupted"
        if self.stopped == "time limit" and (limit := self.settings.seconds_allowed):
            return f"stopped at the time limit of {limit:,g} s"
        return "stopped at the work limit"

    def format_status(self, brief: bool = False) -> str:
        if self.is_provisional:
            return "Provisional: the chains are still running"
        status = "Converged" if self._diagnostics.converged else "Chains do not agree yet"
        if brief:
            return status
        reason = "" if self._diagnostics.converged else f"{self.format_stop_reason()}; "
        return f"{status} ({reason}{self.format_error()})"

    def format_error(self) -> str:
        """Return the Monte Carlo error of the pairs' probabilities."""
        if not math.isfinite(error := self._diagnostics.pair_error):
            return "too few draws to estimate the sampling error"
        return f"sampling error of a probability up to {max(error, 0.001):.3f}"

    def format_stop_notice(self) -> str | None:
        if self.is_provisional or self._diagnostics.converged:
            return None
        return f"{self.format_stop_reason().capitalize()} before the chains agreed, so the probabilities are rough."

    def format_heading(self, solution: int, is_consensus: bool) -> list[str]:
        draw_count = len(self._result.solutions) - 1
        position = f"Draw {solution:,} of {draw_count:,}" if solution and not is_consensus else "Summary forest"
        return [f"{position}  ·  {self.format_status(brief=True)}", ", ".join(self.describe_solution(solution)[1:])]

    def format_support(self, branch_support: float, tree_support: float) -> str:
        branch, tree = format_probability(branch_support), format_probability(tree_support)
        return f"Mean probability of a shared lineage: across this branch {branch}, within the tree {tree}"

    def describe_run(self) -> list[str]:
        return [self.format_status(), self.format_effort()]

    def format_effort(self) -> str:
        """Return the numbers of chains and sweeps, and the seed."""
        chains, sweeps = self._diagnostics.chain_count, self._diagnostics.sweep_count
        return f"{format_count(chains, 'chain')}, {format_count(sweeps, 'sweep')}, seed {self._result.settings.seed}"

    def describe_solution(self, solution: int) -> list[str]:
        sizes = [len(self._result.trees[tree].leaves) for tree in self._result.solutions[solution].trees]
        return [
            "A draw from the posterior" if solution else "The summary forest",
            f"{format_count(len(sizes) - sizes.count(1), 'lineage')} in several genes",
            f"{sizes.count(1):,} annotated in one only",
        ]

    def list_skipped_checks(self) -> list[str]:
        return []

    def check_consensus(self) -> None:
        """Do nothing: the summary forest is the consensus."""

    def get_absence(self, tree: int, gene: int) -> Absence:
        posterior, gene_tree = self._result.posterior, self._result.family.tree
        if tree >= len(posterior.alive_probabilities):
            return Absence("missing")
        alive_probabilities, leaf = posterior.alive_probabilities[tree], gene
        if gene_tree.children[gene]:
            leaf = max(self._list_leaves(gene), key=alive_probabilities.item)
        probability, structure = alive_probabilities.item(leaf), posterior.predictions.get((tree, leaf))
        exons, variants = structure if structure and leaf == gene else ((), ())
        if probability >= 0.5:
            is_annotated = structure is not None and self.is_annotated(leaf, structure)
            return Absence("indistinct" if is_annotated else "unannotated", probability, exons, variants)
        root = self._result.trees[tree].root
        is_descendant = self._find_first_leaf(root) <= gene <= root
        return Absence("lost" if is_descendant else "absent", 1 - probability, exons, variants)

    def is_annotated(self, gene: int, structure: Structure) -> bool:
        """Return whether `gene` has a transcript with `structure`."""
        return (gene, *structure) in self._annotated_structures

    def get_age_range(self, tree: int) -> AgeRange:
        return self._result.get_tree_age(tree)

    def format_age(self, age: AgeRange) -> str:
        """Return `age` as the likeliest branch with its probability, and the range if that is wider."""
        tree = self._result.family.tree
        youngest, likeliest, oldest = (
            "the root or earlier" if gene == tree.root else self._gene_names[gene] for gene in age[:3]
        )
        interval = "" if youngest == oldest else f"; 90% range {youngest} to {oldest}"
        return f"born in {likeliest} ({format_probability(age.probability)}){interval}"

    def format_differences(self, transcript: int, other: int) -> str:
        """Return the exons that `other` has (+), lacks (-) or has in another variant (~), relative to `transcript`."""
        changes = [
            format_change(self._result.family, change) for change in self._result.list_differences(transcript, other)
        ]
        return format_items(changes, MAX_LISTED_DIFFERENCES).replace(", ", " ") or "same exons"

    def describe_isoform(self, transcript: int) -> list[tuple[str, list[str]]]:
        result = self._result
        family, group = result.family, result.groups[transcript]

        def format_match(match: Match) -> str:
            gene, name = family.tree.names[match.gene], family.transcripts[match.transcript].name
            probability = format_probability(match.probability)
            differences = self.format_differences(transcript, match.transcript)
            if match.is_in_group:
                return f"{gene} {name}: {probability}; {differences}"
            return (
                f"{gene}: {self.get_absence(group, match.gene).label}. Nearest is {name} ({probability}; {differences})"
            )

        lines: dict[str, list[str]] = {"Orthologs": [], "Paralogs": [], "No annotated counterpart": []}
        for match in result.find_matches(transcript):
            heading = f"{match.relation.capitalize()}s" if match.is_in_group else "No annotated counterpart"
            lines[heading].append(format_match(match))
        age = self.format_age(result.get_age(transcript))
        return [("Age", [age[0].upper() + age[1:]]), *((heading, items) for heading, items in lines.items() if items)]

    def _find_first_leaf(self, gene: int) -> int:
        while children := self._result.family.tree.children[gene]:
            gene = children[0]
        return gene

    def _list_leaves(self, gene: int) -> list[int]:
        children = self._result.family.tree.children
        return [node for node in range(self._find_first_leaf(gene), gene + 1) if not children[node]]

    @cached_property
    def _gene_names(self) -> list[str]:
        return list_gene_names(self._result.family)

    @cached_property
    def _annotated_structures(self) -> set[tuple[int, tuple[int, ...], tuple[int, ...]]]:
        return {(record.gene, record.exons, record.variants) for record in self._result.family.transcripts}
