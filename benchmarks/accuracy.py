"""Precision and recall of ortholog pairs against the simulator's truth, over a grid of costs.

Pairs are pooled over the families of one setting, and the forest is the one of first rank.
"""

import argparse
import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import product
from statistics import mean, stdev

from splicewood import Family, Scenario, Settings, accuracy, infer, simulate
from splicewood.simulation.accuracy import Accuracy
from splicewood.simulation.scenario import RATES
from splicewood.simulation.simulator import Simulation

UNANNOTATED_FRACTIONS, RATE_FACTORS = (
    (0, 0.3, 0.6),
    (0.5, 2),
)  # a rate factor multiplies all the simulator's default rates
REFERENCE_COSTS: list[tuple[float, float, float]] = [
    (5, 1, 3),
    (5, 3, 2),
    (5, 5, 1),
]  # the default, PhyloSofS's and the paper's
GRIDS: dict[str, list[tuple[float, float, float]]] = {
    "basic": list(product([5], [0, 0.5, 1, 2, 5], [1, 2, 3, 5])),
    "extended": [(5, 1, 1), (5, 1, 5), (5, 3, 3)],
}
_TOP_COUNT = 10

Scores = list[list[Accuracy]]  # by setting, then by family


def simulate_families(count: int, genes: int, seed: int) -> list[list[Simulation]]:
    """Return `count` simulations for each rate factor and each fraction of unannotated transcripts."""
    default_scenario = Scenario(genes=genes)
    scenarios = [
        replace(
            default_scenario, unannotated=fraction, **{rate: factor * getattr(default_scenario, rate) for rate in RATES}
        )
        for factor in RATE_FACTORS
        for fraction in UNANNOTATED_FRACTIONS
    ]
    return [[simulate(replace(scenario, seed=seed + index)) for index in range(count)] for scenario in scenarios]


def label_by_exons(family: Family) -> Iterable[Hashable]:
    """Return baseline labels, under which transcripts with identical exons are orthologs."""
    return [(transcript.exons, transcript.variants) for transcript in family.transcripts]


def score_method(
    settings: Sequence[Sequence[Simulation]], assign_labels: Callable[[Family], Iterable[Hashable]]
) -> Scores:
    """Return the accuracy of `assign_labels` on each simulation of each setting."""
    return [
        [accuracy(simulation.tree_of, assign_labels(simulation.family)) for simulation in simulations]
        for simulations in settings
    ]


def pool_scores(scores: Iterable[Accuracy]) -> Accuracy:
    """Return the pair counts of `scores`, summed over families."""
    return Accuracy(*map(sum, zip(*scores, strict=True)))


def compute_mean_f1(scores: Scores) -> float:
    """Return the mean of the pooled F1 over the settings."""
    return mean(pool_scores(setting_scores).f1 for setting_scores in scores)


def format_f1_difference(scores: Scores, baseline: Scores) -> str:
    """Format the mean F1 of `scores` minus that of `baseline`, with its jackknife standard error over seeds."""
    count = len(scores[0])
    jackknife_estimates = [
        compute_mean_f1([setting_scores[:seed] + setting_scores[seed + 1 :] for setting_scores in scores])
        - compute_mean_f1([setting_scores[:seed] + setting_scores[seed + 1 :] for setting_scores in baseline])
        for seed in range(count)
    ]
    standard_error = stdev(jackknife_estimates) * (count - 1) / count**0.5
    return f"{compute_mean_f1(scores) - compute_mean_f1(baseline):+.3f} ± {standard_error:.3f}"


def format_row(name: str, scores: Scores) -> str:
    """Format a table row with the precision and recall in each setting, and the mean F1."""
    cells = [f"{total.precision:.2f} / {total.recall:.2f}" for total in map(pool_scores, scores)]
    return f"| {name} | {' | '.join(cells)} | {compute_mean_f1(scores):.3f} |"


def main() -> None:
    """Print the tables of docs/costs.md."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=list(GRIDS), default=["basic"], help="at the costs of the last")
    parser.add_argument("--families", type=int, default=40, help="in each setting")
    parser.add_argument("--genes", type=int, default=12)
    parser.add_argument("--seed", type=int, default=1000, help="the first")
    parser.add_argument("--time-limit", type=float, help="for each solve")
    parser.add_argument("--also-no-link", action="store_true", help="once more without the link rule")
    options = parser.parse_args()
    simulated, grid = simulate_families(options.families, options.genes, options.seed), GRIDS[options.models[-1]]
    print(f"| Method | {' | '.join(f'{s}x, {u:.0%}' for s in RATE_FACTORS for u in UNANNOTATED_FRACTIONS)} | Mean F1 |")
    print(
        "|---" * (2 + len(simulated)) + "|",
        format_row("Identical transcripts", score_method(simulated, label_by_exons)),
        sep="\n",
    )
    for model in options.models:
        start_time, proven, scores = time.process_time(), list[bool](), dict[str, Scores]()
        for link, costs in product(
            [True, False] if options.also_no_link else [True], dict.fromkeys(REFERENCE_COSTS + grid)
        ):
            settings = Settings(costs[0], costs[1], costs[2], link, time_limit=options.time_limit, model=model)

            def assign_labels(family: Family, settings: Settings = settings, proven: list[bool] = proven) -> list[int]:
                result = infer(family, settings)
                proven.append(result.optimal)
                return list(result.tree_of(0))

            name = f"{model.title()} {', '.join(map(str, costs))}{'' if link else ', no link'}"
            scores[name] = score_method(simulated, assign_labels)
            print(format_row(name, scores[name]), flush=True)
        print(f"{model}: {sum(proven):,} of {len(proven):,} proven, in {time.process_time() - start_time:.0f} CPU s")
        default = next(iter(scores.values()))
        for name in sorted(scores, key=lambda name: -compute_mean_f1(scores[name]))[:_TOP_COUNT]:
            print(f"{name}: {format_f1_difference(scores[name], default)} on the default")


if __name__ == "__main__":
    main()
