"""Redraws figures 12 to 14 of Christinat & Moret (2012) from simulated families of 100 exons on caterpillar trees."""

import argparse
import itertools
import random
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QSize

from splicewood import Family, Job, Scenario, Settings, infer, simulate
from splicewood.app.figure.plot_canvas import Canvas, export_plot
from splicewood.app.figure.startup import ensure_application
from splicewood.forests.arrays import FamilyArrays, infer_statuses
from splicewood.pyx.encoding import Encoding
from splicewood.pyx.topology_assignment import Assignment
from splicewood.pyx.topology_search import Topologies

SEARCH_GENES, ASSIGNMENT_GENES, TRANSCRIPTS = range(2, 8), range(2, 6), range(1, 4)
SETTINGS = Settings(5, 5, 1, method="topology")
# Every gene keeps as many transcripts, and changes are common enough to make the assignment hard.
ASSIGNMENT_RATES = {"change_rate": 2, "birth_rate": 0, "death_rate": 0, "loss_rate": 0, "switch_rate": 0}
MAX_TRANSCRIPTS_PER_GENE = 4  # otherwise one outlier would dominate the run time
SAMPLE_SIZE = 200  # topologies of one family

type Runs = NDArray[np.float64]  # (gene counts, runs, 2)


def simulate_family(genes: int, transcripts: int, seed: int, **rates: Any) -> Family:
    """Return a family of 100 exons, simulated on a caterpillar tree."""
    scenario = Scenario(genes=genes, shape="caterpillar", transcripts=transcripts, exons=100, seed=seed, **rates)
    return simulate(scenario).family


def encode_family(family: Family) -> Encoding:
    """Return the encoding of `family` with parsimony's ancestral exon statuses."""
    arrays = FamilyArrays(family)
    return arrays.encode(infer_statuses(arrays))


def enumerate_topologies(encoding: Encoding) -> Iterator[NDArray[np.int32]]:
    """Yield every topology that satisfies the link rule."""
    topologies = Topologies(encoding, True, Job())
    for trees in range(1, encoding.transcript_count + 1):
        for deaths in itertools.count():
            topologies.reset(trees, deaths)
            yield from topologies
            if not topologies.has_more_deaths:
                break


def count_topologies(family: Family) -> int:
    """Count the topologies by a DP up the caterpillar, in which each gene joins at least one tree."""
    sizes = Counter(transcript.gene for transcript in family.transcripts)
    first, *others = (sizes[gene] for gene in sorted(sizes, key=lambda gene: family.tree.parents[gene]))
    topology_counts: Counter[tuple[int, ...]] = Counter({(first,): 1})  # keyed by the number of trees of each shape
    for size in others:
        previous_counts, topology_counts = topology_counts, Counter()
        for shapes, count in previous_counts.items():
            for joined in range(1, size + 1):
                for chosen in itertools.combinations_with_replacement(range(len(shapes)), joined):
                    taken = [chosen.count(shape) for shape in range(len(shapes))]
                    parts = [
                        *taken,
                        *(
                            available_count - taken_count
                            for available_count, taken_count in zip(shapes, taken, strict=True)
                        ),
                        size - joined,
                    ]
                    if min(parts) >= 0:
                        topology_counts[tuple(sorted(filter(None, parts)))] += count
    return topology_counts.total()


def measure_search(genes: int, seed: int) -> tuple[float, float]:
    """Return the percentage of topologies that are refined, and the total count, for one simulated family."""
    rng = random.Random(seed)
    while True:
        family = simulate_family(genes, rng.choice([2, 3]), rng.randrange(2**32))
        if max(Counter(transcript.gene for transcript in family.transcripts).values()) <= MAX_TRANSCRIPTS_PER_GENE:
            break
    result, total = infer(family, SETTINGS), count_topologies(family)
    if result.cost != infer(family, Settings(5, 5, 1)).cost or not result.proof.topologies:
        raise SystemExit(f"the two methods differ on {genes} genes at seed {seed}")
    if total < 1000 and total != sum(1 for _ in enumerate_topologies(encode_family(family))):
        raise SystemExit(f"the topologies are miscounted on {genes} genes at seed {seed}")
    return 100 * result.proof.topologies.refined / total, total


def measure_assignments(genes: int, transcripts: int, seeds: range) -> Iterator[tuple[float, float]]:
    """Yield, per family, the percentage of topologies on which the paper's DP is optimal, and its mean excess."""
    spaces: dict[tuple[int, ...], NDArray[np.int32]] = {}
    for seed in seeds:
        family = simulate_family(genes, transcripts, seed, **ASSIGNMENT_RATES)
        encoding, layout = encode_family(family), tuple(transcript.gene for transcript in family.transcripts)
        if layout not in spaces:
            spaces[layout] = np.fromiter(
                enumerate_topologies(encoding), np.dtype((np.int32, encoding.transcript_count))
            )
        space, assignment, excesses = spaces[layout], Assignment(encoding, Job()), []
        for topology in space[random.Random(seed).sample(range(len(space)), min(SAMPLE_SIZE, len(space)))]:
            assignment.solve(topology, exhaustive=True)
            min_changes = assignment.changes
            assignment.solve(topology)
            excesses.append(assignment.changes - min_changes)
        yield 100 * excesses.count(0) / len(excesses), sum(excesses) / len(excesses)


def print_tables(search_runs: Runs, assignment_runs: dict[int, Runs]) -> None:
    """Print the data of the figures as Markdown tables."""
    print("| Genes | Topologies, mean | Refined, mean | Share refined: quartiles |", "|---" * 4 + "|", sep="\n")
    for genes, (percentages, totals) in zip(SEARCH_GENES, search_runs.transpose(0, 2, 1), strict=True):
        quartiles = ", ".join(f"{percentage:.3g}%" for percentage in np.percentile(percentages, [25, 50, 75]))
        print(f"| {genes} | {totals.mean():,.0f} | {(percentages * totals).mean() / 100:,.1f} | {quartiles} |")
    print(f"\n| Genes | {' | '.join(f'{count} in each: optimal, excess' for count in assignment_runs)} |")
    print("|---" * (len(assignment_runs) + 1) + "|")
    for row, genes in enumerate(ASSIGNMENT_GENES):
        cells = ("{:.1f}%, {:.3f}".format(*runs[row].mean(axis=0)) for runs in assignment_runs.values())
        print(f"| {genes} | {' | '.join(cells)} |")


def draw_figures(canvas: Canvas, search_runs: Runs, assignment_runs: dict[int, Runs]) -> None:
    """Draw figure 12 in the first row of `canvas`, and figures 13 and 14 in the second."""
    hues, foreground = canvas.theme.hues, canvas.theme.foreground

    def draw_series(plot: Any, genes: range, spans: Any, colour: str, shift: float = 0) -> None:
        positions = np.array(genes) + shift
        for position, low, high in zip(positions, spans[0], spans[2], strict=True):
            canvas.add_curve(plot, [position, position], [low, high], pen=canvas.make_pen(colour))
        canvas.add_curve(plot, positions, spans[1], pen=canvas.make_pen(colour, 1.5))
        canvas.add_scatter(plot, positions, spans[1], size=6, brush=colour, pen=None)
        plot.getAxis("bottom").setTicks([[(count, str(count)) for count in genes]])

    percentages = np.log10(np.percentile(search_runs[..., 0], [25, 50, 75], axis=1))
    totals = np.log10([search_runs[..., 1].mean(axis=1)] * 3)
    titles = "Fig. 12: topologies refined (median and quartiles)", "Fig. 12: all topologies (mean)"
    for column, (title, spans, unit) in enumerate(zip(titles, (percentages, totals), ("%", ""), strict=True)):
        plot = canvas.get_panel(0, column, title, "genes")
        draw_series(plot, SEARCH_GENES, spans, foreground)
        powers = range(-9, 10)
        plot.getAxis("left").setTicks([[(power, f"{10.0**power:,.{max(0, -power)}f}{unit}") for power in powers]])
    titles = (
        "Fig. 13: optimal leaf assignments, % (mean and s.d.)",
        "Fig. 14: changes above the optimum (mean and s.d.)",
    )
    for column, title in enumerate(titles):
        plot = canvas.get_panel(1, column, title, "genes")
        for count, runs in assignment_runs.items():
            mean, deviation = runs[..., column].mean(axis=1), runs[..., column].std(axis=1)
            spans = np.clip([mean - deviation, mean, mean + deviation], 0, 100)
            draw_series(plot, ASSIGNMENT_GENES, spans, hues[count - 1], 0.04 * (count - 2))
    canvas.set_legend(
        2, 2, [(f"● {count} transcript{'s' * (count > 1)} in each gene", hues[count - 1]) for count in assignment_runs]
    )


def main() -> int:
    """Print the tables. Return 1 if the DP is suboptimal in a case where the paper states that it is exact."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--figure", type=Path, help="an .svg, .pdf or .png")
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.runs)
    search_runs = np.array([[measure_search(genes, seed) for seed in seeds] for genes in SEARCH_GENES])
    assignment_runs = {
        count: np.array([list(measure_assignments(genes, count, seeds)) for genes in ASSIGNMENT_GENES])
        for count in TRANSCRIPTS
    }
    print_tables(search_runs, assignment_runs)
    if options.figure:
        ensure_application("offscreen")
        export_plot(
            lambda canvas: draw_figures(canvas, search_runs, assignment_runs), QSize(840, 560), options.figure, ()
        )
    up_to_three_genes = [runs[: ASSIGNMENT_GENES.index(3) + 1] for runs in assignment_runs.values()]
    return int(any(runs[..., 1].any() for runs in [assignment_runs[1], *up_to_three_genes]))


if __name__ == "__main__":
    sys.exit(main())
