"""Measure the extended model's optimality gap at costs 5, 3, 2, with 60 CPU seconds for each family."""

import time

from families import create_parser, load_families

from splicewood import Family, Job, Progress, Result, Settings, infer

SIZES = [(gene_count, 4, 30) for gene_count in (4, 8, 12, 16)]
CPU_TIME_LIMIT = 60  # seconds


def measure_solve(family: Family) -> tuple[Result, float]:
    """Return the result and its CPU seconds. The limit is on CPU time, so that load does not change the result."""
    start_time = time.thread_time()

    def check_time_limit(_: Progress) -> None:
        if time.thread_time() - start_time > CPU_TIME_LIMIT:
            job.cancel()

    job = Job(check_time_limit)
    result = infer(family, Settings(5, 3, 2, model="extended", time_limit=10 * CPU_TIME_LIMIT), job=job)
    return result, time.thread_time() - start_time


def main() -> None:
    """Print a row for each family, and the number of proven optima."""
    proven = []
    for name, family in load_families(create_parser(__doc__).parse_args(), SIZES):
        result, seconds = measure_solve(family)
        gap = result.cost / result.lower_bound - 1
        print(f"{name:20} cost {result.cost:4g}, bound {result.lower_bound:4g}, gap {gap:5.1%}, {seconds:5.2f} s")
        proven.append(result.optimal)
    print(f"{sum(proven)} of {len(proven)} proven")


if __name__ == "__main__":
    main()
