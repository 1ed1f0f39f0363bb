"""Measure the CPU time of 10 x 10 sweeps against single solves, or the error rates of `signal` and `rank`."""

import time
from random import Random
from statistics import median
from timeit import timeit

from families import create_parser, load_families

from splicewood import Family, Grid, Scenario, Settings, family_from, infer, rank_trees, signal, simulate, sweep
from splicewood.parsimony.gene_trees.signal import shuffle_leaves

AXIS = range(1, 11)
GRIDS = {"default": Grid(), "birth x death": Grid(AXIS, AXIS, [3]), "birth x change": Grid(AXIS, [1], AXIS)}
SIZES = [(12, 4, 30), (50, 4, 30)]


def measure_sweep(family: Family, grid: Grid, repeat_count: int) -> tuple[float, float]:
    """Return the median CPU seconds of a sweep of `grid`, and of the mean `infer` over its cells."""
    cell_settings = [costs.apply_to(Settings()) for costs in grid.points]
    actions = lambda: sweep(family, grid), lambda: [infer(family, settings).cost for settings in cell_settings]
    runs = [[timeit(action, timer=time.process_time, number=1) for action in actions] for _ in range(repeat_count)]
    sweep_seconds, infer_seconds = map(median, zip(*runs, strict=True))
    return sweep_seconds, infer_seconds / len(cell_settings)


def print_signal_power(family_count: int = 40, shuffle_count: int = 39) -> None:
    """Print how many simulated families have p <= 0.05, on the true tree and on a shuffled one."""
    for unannotated, is_shuffled in (0.0, False), (0.3, False), (0.6, False), (0.0, True):
        significant_count = 0
        for seed in range(family_count):
            family = simulate(Scenario(unannotated=unannotated, seed=seed)).family
            family = shuffle_leaves(family, Random(f"wrong {seed}")) if is_shuffled else family
            significant_count += signal(family, shuffles=shuffle_count, seed=seed).p_value <= 0.05
        label = f"{'shuffled' if is_shuffled else 'true'} tree, {unannotated:.0%} unannotated"
        print(f"{label}: {significant_count} of {family_count}", flush=True)


def swap_nearby_leaves(family: Family, random: Random) -> Family:
    """Return `family` with a leaf of a cherry exchanged for the nearest leaf in postorder that has another parent."""
    tree = family.tree
    first = random.choice([children[0] for children in tree.children if children and set(children) <= set(tree.leaves)])
    others = [leaf for leaf in tree.leaves if tree.parents[leaf] != tree.parents[first]]
    second = min(others, key=lambda leaf: abs(leaf - first))
    swap = {first: second, second: first}
    text: list[str] = []
    for gene, children in enumerate(tree.children):
        text.append(
            f"({','.join(text[child] for child in children)})" if children else tree.names[swap.get(gene, gene)]
        )
    rows = [(tree.names[t.gene], t.name, family.labels(t.exons, t.variants)) for t in family.transcripts]
    return family_from(f"[&R]{text[-1]};", rows)


def print_rank_errors(first_seed: int, family_count: int = 100) -> None:
    """Print how often `rank` prefers a wrong tree to the true one, and the reverse. The wrong trees are near misses."""
    for unannotated in 0.0, 0.4:
        cheaper_count = wrong_count = right_count = 0
        for seed in range(first_seed, first_seed + family_count):
            family, random = simulate(Scenario(genes=8, unannotated=unannotated, seed=seed)).family, Random(seed)
            near = swap_nearby_leaves(family, random)
            true, *wrong = rank_trees({"true": family, "near": near, "far": swap_nearby_leaves(near, random)}).rivals
            cheaper_count += any(rival.bounds.cost < true.bounds.cost for rival in wrong)
            wrong_count += true.rank > 1
            right_count += true.rank == 1 and any(rival.rank > 1 for rival in wrong)
        counts = f"costs less in {cheaper_count}, is called better in {wrong_count}, and worse in {right_count}"
        print(f"{unannotated:.0%} unannotated, {family_count} families: a wrong tree {counts}", flush=True)


def main() -> None:
    """Print the table of sweeps, or the error rates that an option selects."""
    parser = create_parser(__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--signal", action="store_true", help="measure the power of the test of signal instead")
    parser.add_argument("--rank", action="store_true", help="measure the errors of ranking instead")
    options = parser.parse_args()
    if options.rank:
        print_rank_errors(options.seed)
        return
    if options.signal:
        print_signal_power()
        return
    print("| Family | Grid | Sweep | One solve | Ratio |", "|---" * 5 + "|", sep="\n")
    for name, family in load_families(options, SIZES):
        for grid_name, grid in GRIDS.items():
            sweep_seconds, solve_seconds = measure_sweep(family, grid, options.repeats)
            timings = f"{sweep_seconds:.2f} s | {1000 * solve_seconds:.1f} ms | {sweep_seconds / solve_seconds:.1f}"
            print(f"| {name} | {grid_name} | {timings} |", flush=True)


if __name__ == "__main__":
    main()
