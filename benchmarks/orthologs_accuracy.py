"""The accuracy and calibration of the probabilistic model, beside parsimony on the same families.

`simulated` uses the six settings of accuracy.py. `hidden` hides half of the transcripts of real families. Their truth
is a directory's truth.tsv (gene, transcript, lineage), or else sameness of structure: identical transcripts are
orthologs, and a pair is false if either has an identical transcript in the other's gene.
"""

import argparse
import csv
import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
from accuracy import simulate_families
from numpy.typing import NDArray

import splicewood as sw
from splicewood.posterior.pooling import fit_shared_prior
from splicewood.posterior.prior import DEFAULT_PRIOR
from splicewood.posterior.result import OrthologResult
from splicewood.simulation.accuracy import Accuracy

BIN_EDGES = (0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 1.01)
type Row = tuple[str, ...]


class Case(NamedTuple):
    """A family, with (transcripts, transcripts) counts of the true and the false pairs of names."""

    family: sw.Family
    true_counts: NDArray[np.int64]
    false_counts: NDArray[np.int64]
    hidden: frozenset[tuple[str, frozenset[str]]] = frozenset()  # the gene and exons of each hidden transcript


def get_pair_matrix(result: OrthologResult) -> NDArray[np.float64]:
    """Return the probabilities of the pairs, above the diagonal."""
    matrix = np.zeros((len(result.family.transcripts),) * 2)
    matrix[*result.posterior.pairs.T] = result.posterior.pair_probabilities
    return matrix


def score_pairs(cases: Sequence[Case], joined: Iterable[NDArray[np.bool_]]) -> Accuracy:
    """Return the accuracy of the `joined` pairs, pooled over `cases`."""
    counts = [
        (case.true_counts[mask].sum(), (case.true_counts + case.false_counts)[mask].sum(), case.true_counts.sum())
        for case, mask in zip(cases, joined, strict=True)
    ]
    return Accuracy(*np.sum(counts, axis=0).tolist())


def format_accuracy(score: Accuracy) -> str:
    """Return F1, with recall and the number of false pairs."""
    return f"{score.f1:.3f} ({score.recall:.2f}, {score.inferred - score.correct})"


def compare_methods(name: str, cases: Sequence[Case], settings: sw.OrthologSettings) -> list[list[OrthologResult]]:
    """Print one table row, and return the results of the families alone and together."""
    priors = DEFAULT_PRIOR, fit_shared_prior([case.family for case in cases], sw.Job())
    runs = [
        [sw.infer_orthologs(case.family, settings, prior=prior, thread_count=1) for case in cases] for prior in priors
    ]
    labels = [
        [sw.infer(case.family).tree_of(0) for case in cases],
        *([each.tree_of(0) for each in run] for run in runs),
    ]
    scores = [score_pairs(cases, (np.equal.outer(forest, forest) for forest in forests)) for forests in labels]
    scores.append(score_pairs(cases, (get_pair_matrix(result) >= 0.9 for result in runs[1])))
    print(f"| {name} | {' | '.join(map(format_accuracy, scores))} |", flush=True)
    return runs


def run_simulated(options: argparse.Namespace, settings: sw.OrthologSettings) -> None:
    """Print the accuracy of pairs, the calibration curve of families run alone, and the accuracy of births."""
    binned = np.zeros((3, len(BIN_EDGES) - 1))
    for simulations in simulate_families(options.families, 12, options.seed):
        truths = [np.equal.outer(simulation.tree_of, simulation.tree_of) for simulation in simulations]
        cases = [
            Case(replace(simulation.family, name=str(index)), np.triu(truth, 1) * 1, np.triu(~truth, 1) * 1)
            for index, (simulation, truth) in enumerate(zip(simulations, truths, strict=True))
        ]
        scenario = simulations[0].scenario
        alone, _ = compare_methods(
            f"change rate {scenario.change_rate}, {scenario.unannotated:.0%} hidden", cases, settings
        )
        for matrix, truth in zip(map(get_pair_matrix, alone), truths, strict=True):
            binned += [
                np.histogram(matrix, BIN_EDGES, weights=each)[0] for each in (np.ones(truth.shape), matrix, truth * 1.0)
            ]
    for low, high, (count, expected, actual) in zip(BIN_EDGES, BIN_EDGES[1:], binned.T, strict=False):
        print(f"{low} to {min(high, 1)}: {count:,.0f} pairs, mean {expected / count:.3f}, true {actual / count:.3f}")
    print(f"0.9 or more: true {binned[2, -2:].sum() / binned[0, -2:].sum():.3f}")

    for fraction in 0, 0.5:
        births: dict[str, list[int]] = defaultdict(list)
        for seed in range(options.seed, options.seed + 2 * options.families):
            simulation = sw.simulate(sw.Scenario(unannotated=fraction, seed=seed))
            result, parsimony = (
                sw.infer_orthologs(simulation.family, settings, thread_count=1),
                sw.infer(simulation.family),
            )
            births["truth"] += [simulation.trees[tree].born_in for tree in simulation.tree_of]
            births["posterior"] += [result.get_age(index).likeliest for index in range(len(simulation.tree_of))]
            births["parsimony"] += [parsimony.trees[tree].root for tree in parsimony.tree_of(0)]
        for method in "parsimony", "posterior":
            signs = np.sign(np.subtract(births[method], births["truth"]))  # a path to the root ascends in postorder
            right, young, old = (np.mean(signs == sign) for sign in (0, -1, 1))
            print(f"{fraction:.0%} hidden, {method}: birth right {right:.1%}, too young {young:.1%}, too old {old:.1%}")


def read_groups(path: Path) -> dict[str, list[Row]]:
    """Return the last three columns of a table, by its first column if it has four."""
    groups = defaultdict(list)
    with path.open(newline="") as file:
        for row in list(csv.reader(file, delimiter="\t"))[1:]:
            groups["".join(row[:-3])].append(tuple(row[-3:]))
    return groups


def load_cases(directory: Path, fraction: float, rng: random.Random) -> Iterable[Case]:
    """Yield the families of `directory`, without `fraction` of their distinct transcripts. Every gene keeps one."""
    truths = read_groups(directory / "truth.tsv") if (directory / "truth.tsv").exists() else {}
    for name, all_rows in read_groups(directory / "exons.tsv").items():
        by_gene: dict[str, dict[str, Row]] = defaultdict(dict)
        for row in all_rows:
            by_gene[row[0]].setdefault(row[2], row)
        rows = []
        for distinct in (list(gene_rows.values()) for gene_rows in by_gene.values()):
            rows += [row for row in distinct if rng.random() >= fraction] or [rng.choice(distinct)]
        family = sw.family_from((directory / "tree.nwk").read_text(), [(row[0], row[1], row[2]) for row in rows])
        indices = {
            (family.tree.names[each.gene], n): i for i, each in enumerate(family.transcripts) for n in each.names
        }
        lineages = {row[:2]: row[2] for row in truths.get(name, ())}
        counts = np.zeros((2, len(family.transcripts), len(family.transcripts)), np.int64)
        for first, second in combinations(rows, 2):
            if truths:
                is_known = first[:2] in lineages and second[:2] in lineages
                is_true = lineages.get(first[:2]) == lineages.get(second[:2])
            else:
                is_known, is_true = (
                    first[2] in by_gene[second[0]] or second[2] in by_gene[first[0]],
                    first[2] == second[2],
                )
            if is_known and first[0] != second[0]:
                counts[int(not is_true), *sorted(indices[row[0], row[1]] for row in (first, second))] += 1
        structures = [{(row[0], frozenset(row[2].split())) for row in each} for each in (all_rows, rows)]
        yield Case(
            replace(family, name=directory.name + name), counts[0], counts[1], frozenset(structures[0] - structures[1])
        )


def run_hidden(options: argparse.Namespace, settings: sw.OrthologSettings) -> None:
    """Print the accuracy of pairs, and how many hidden transcripts are predicted."""
    for fraction in 0, 0.5:
        rng = random.Random(options.seed)
        cases = [case for directory in options.directories for case in load_cases(directory, fraction, rng)]
        _, together = compare_methods(f"{len(cases)} families, {fraction:.0%} hidden", cases, settings)
    hidden_count = sum(len(case.hidden) for case in cases)
    predictions = [
        (row.probability, (row.gene, frozenset(row.exons.split())) in case.hidden, (index, row.gene, row.exons))
        for index, (case, result) in enumerate(zip(cases, together, strict=True))
        for row in sw.list_predicted_isoforms(result)
    ]
    for threshold in 0.05, 0.5:
        hits = {key: is_hidden for probability, is_hidden, key in predictions if probability >= threshold}
        print(f"{len(hits)} predictions >= {threshold}: {sum(hits.values())} of {hidden_count} hidden transcripts")


def main() -> None:
    """Print the tables of docs/posterior.md."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", nargs="*", type=Path, help="real families; simulated by default")
    parser.add_argument("--families", type=int, default=20, help="in each simulated setting")
    parser.add_argument("--seed", type=int, default=1000, help="the first of the simulations, or that of the hiding")
    parser.add_argument("--max-work", type=float, default=0.5, help="for each family")
    options = parser.parse_args()
    print("| F1 (recall, false pairs) | Parsimony | Alone | Together | Together, 0.9 or more |\n|---|---|---|---|---|")
    settings = sw.OrthologSettings(max_solutions=1, max_work=options.max_work)
    (run_hidden if options.directories else run_simulated)(options, settings)


if __name__ == "__main__":
    main()
