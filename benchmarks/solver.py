"""Measure the exact solver's CPU time from a parsed family to a proven optimum, and then to the listed ties."""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

from families import create_parser, load_families

from splicewood import Family, Job, Progress, Settings, infer

SIZES = [(200, 8, 40), (30, 40, 60), (1000, 8, 40), (30, 40, 30)]  # genes, root transcripts, exons
TIME_LIMIT = 120  # seconds


def measure_solve(name: str, family: Family, settings: Settings) -> bool:
    """Print the table row of `family`, and return whether its optimum was proven."""
    stage_times = dict[str, float]()

    def record_stage(progress: Progress) -> None:
        stage_times.setdefault(progress.stage, time.thread_time())

    start_time = time.thread_time()
    result = infer(family, settings, job=Job(record_stage))
    end_time = time.thread_time()
    solved_time = stage_times.get("listing ties", end_time)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    timings = f"{solved_time - start_time:.3f} s | {end_time - solved_time:.3f} s"
    print(f"| {name} | {result.cost:g} | {result.optimal} | {timings} | {megabytes:.0f} MB |", flush=True)
    return result.optimal


def main() -> int:
    """Print the table, and return 1 if an optimum was not proven."""
    parser = create_parser(__doc__)
    parser.add_argument("--costs", nargs=3, type=float, default=[5, 1, 3], metavar=("BIRTH", "DEATH", "CHANGE"))
    options = parser.parse_args()
    birth, death, change = options.costs
    settings = Settings(birth, death, change, time_limit=TIME_LIMIT)
    print("| Family | Cost | Proven | Solve | Ties and links | Memory |", "|---" * 6 + "|", sep="\n", flush=True)
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:  # peak memory is per process
        proven = [pool.submit(measure_solve, *case, settings).result() for case in load_families(options, SIZES)]
    return int(not all(proven))


if __name__ == "__main__":
    sys.exit(main())
