"""The time to convergence of the probabilistic model and its agreement between two seeds, or the cost of a sweep."""

import resource
import time
from statistics import median

import numpy as np
from families import create_parser, load_families
from orthologs_accuracy import get_pair_matrix

import splicewood as sw
from splicewood.posterior.columns import ExonColumns
from splicewood.posterior.prior import DEFAULT_PRIOR, PARAMETER_NAMES

SIZES = [(6, 3, 20), (12, 4, 30), (12, 8, 40), (30, 4, 30)]
SWEEP_COUNT = 100


def print_sweep_times(seed: int) -> None:
    """Print the CPU time of a sweep as genes and exons grow. Births are rare, so that the lineages stay as many."""
    for genes, exons in (16, 60), (64, 60), (256, 60), (16, 240), (16, 960):
        scenario = sw.Scenario(
            genes=genes, exons=exons, transcripts=12, shape="balanced", seed=seed, birth_rate=0, gain_rate=0
        )
        columns = ExonColumns(family := sw.simulate(scenario).family)
        chain = columns.start_chain(
            DEFAULT_PRIOR, columns.get_offsets(DEFAULT_PRIOR, None), np.random.default_rng(seed)
        )
        labels, values = (
            np.empty((1, len(family.transcripts)), np.int32),
            np.empty((1, 4, len(family.tree)), np.float32),
        )
        for _ in "warm-up", "measurement":
            start = time.process_time()
            chain.run(sw.Job(), SWEEP_COUNT, labels, np.empty((1, len(PARAMETER_NAMES))), values)
        milliseconds = 1000 * (time.process_time() - start) / SWEEP_COUNT
        cell_time = 1e6 * milliseconds / (genes * chain.column_count)
        print(f"{genes} genes, {chain.column_count} columns: {milliseconds:.2f} ms, {cell_time:.0f} ns a cell")


def main() -> None:
    """Print a row for each family, and the medians."""
    parser = create_parser(__doc__)
    parser.add_argument("--max-work", type=float, default=30, help="for each run")
    parser.add_argument("--scaling", action="store_true", help="time one sweep instead")
    options = parser.parse_args()
    if options.scaling:
        return print_sweep_times(options.seed)
    cpu_seconds, differences, converged_count = [], [], 0
    for name, family in load_families(options, SIZES):
        results = []
        for seed in options.seed, options.seed + 1:
            start, settings = time.process_time(), sw.OrthologSettings(seed, np.inf, max_work=options.max_work)
            results.append(sw.infer_orthologs(family, settings, thread_count=1))
            cpu_seconds.append(time.process_time() - start)
        differences.append(np.abs(get_pair_matrix(results[0]) - get_pair_matrix(results[1])).max())
        converged_count += sum(result.converged for result in results)
        runs = (
            f"{seconds:.1f} s{'' if result.converged else ', not converged'}"
            for seconds, result in zip(cpu_seconds[-2:], results, strict=True)
        )
        print(f"| {name} | {' | '.join(runs)} | {differences[-1]:.2f} |", flush=True)
    print(f"Median {median(cpu_seconds):.1f} CPU s; {converged_count} of {len(cpu_seconds)} runs converged")
    print(f"Two seeds agree within 0.1 in {np.sum(np.less_equal(differences, 0.1))} of {len(differences)} families")
    print(f"Peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")
    return None


if __name__ == "__main__":
    main()
