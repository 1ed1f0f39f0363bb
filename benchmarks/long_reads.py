"""The gap between cost and lower bound on long-read families, by CPU time. POSIX only.

Each family runs in its own process, and is cancelled at its CPU time limit, so the figures hold on a busy machine.
"""

import math
import resource
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from random import Random

from families import create_parser

from splicewood import Family, Job, Progress, Settings, family_from, infer, read_family

# Genes, transcripts in each, alternative exons, whether the gene tree is one polytomy, and CPU seconds.
TARGET_SHAPES = [(12, 100, 14, False, 10), (5, 1000, 14, False, 10), (15, 6, 14, True, 10), (5, 1000, 20, False, 60)]
WIDE_SHAPES = [(12, 100, 30, False, 10), (12, 100, 60, False, 10), (5, 1000, 30, False, 10), (5, 1000, 60, False, 10)]
MAX_GAP, MAX_MEGABYTES = 0.02, 1000
LOSS_PROBABILITY, CHANGE_PROBABILITY = 0.2, 0.3  # per transcript and branch


def simulate_family(gene_count: int, transcript_count: int, exon_count: int, is_polytomy: bool, seed: int) -> Family:
    """Return a family whose transcripts change along a random tree, where independent draws replace lost ones."""
    random, rows = Random(seed), list[tuple[str, str, list[str]]]()
    inclusion_probabilities = [random.uniform(0.3, 0.7) for _ in range(exon_count)]

    def evolve_clade(genes: range, parent_masks: list[int]) -> str:
        masks = {
            mask ^ (random.random() < CHANGE_PROBABILITY) << random.randrange(exon_count)
            for mask in parent_masks
            if random.random() > LOSS_PROBABILITY
        }
        while len(masks) < transcript_count:
            masks.add(sum((random.random() < p) << bit for bit, p in enumerate(inclusion_probabilities)))
        if len(genes) == 1:
            for mask in masks:
                exons = [f"e{bit}" for bit in range(exon_count) if mask >> bit & 1]
                rows.append((f"g{genes[0]}", f"t{mask}", ["first", *exons]))
            return f"g{genes[0]}"
        split = random.randrange(1, len(genes))
        clades = [genes[i : i + 1] for i in range(len(genes))] if is_polytomy else [genes[:split], genes[split:]]
        return f"({','.join(evolve_clade(clade, sorted(masks)) for clade in clades)})"

    return family_from(f"[&R]{evolve_clade(range(gene_count), [])};", rows)


def measure_gap(name: str, family: Family, cpu_seconds: float) -> bool:
    """Print the table row of `family`, and return whether it meets the targets."""
    reports, start_time = list[tuple[float, float]](), time.process_time()

    def record_gap(progress: Progress) -> None:
        if progress.cost and progress.lower_bound is not None:
            reports.append((time.process_time() - start_time, 1 - progress.lower_bound / progress.cost))

    def cancel_at_timeout() -> None:
        while (remaining_seconds := start_time + cpu_seconds - time.process_time()) > 0:
            time.sleep(remaining_seconds)
        job.cancel()

    job = Job(record_gap)
    threading.Thread(target=cancel_at_timeout, daemon=True).start()
    result = infer(family, Settings(time_limit=math.inf, max_solutions=1), job=job)
    seconds, gap = time.process_time() - start_time, 1 - result.lower_bound / result.cost
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    early_gap = min((report_gap for report_time, report_gap in reports if report_time <= 1), default=1)
    target_time = next((f"{report_time:.1f} s" for report_time, report_gap in reports if report_gap <= MAX_GAP), "")
    gaps = f"{early_gap:.1%} | {target_time} | {gap:.1%}"
    print(f"| {name} | {result.cost:g} | {result.lower_bound:g} | {gaps} | {seconds:.1f} s | {megabytes:.0f} MB |")
    return gap <= MAX_GAP and megabytes < MAX_MEGABYTES


def main() -> int:
    """Print the table, and return 1 if a family misses the targets, which do not apply to `--wide`."""
    parser = create_parser(__doc__)
    parser.add_argument("--wide", action="store_true", help="simulate 30 and 60 alternative exons")
    parser.add_argument("--seconds", type=float, help="CPU time for each family, instead of 10 or 60")
    options = parser.parse_args()
    cases = [(directory.name, read_family(directory), 60) for directory in options.directories] or [
        (
            f"{genes} x {transcripts}, {exons} exons{', polytomy' * is_polytomy}",
            simulate_family(genes, transcripts, exons, is_polytomy, options.seed),
            seconds,
        )
        for genes, transcripts, exons, is_polytomy, seconds in (WIDE_SHAPES if options.wide else TARGET_SHAPES)
    ]
    print(
        "| Family | Cost | Bound | Gap at 1 s | 2% at | Final gap | CPU time | Memory |\n" + "|---" * 8 + "|",
        flush=True,
    )
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:  # peak memory is per process
        passed = [pool.submit(measure_gap, name, family, options.seconds or t).result() for name, family, t in cases]
    return int(not (options.wide or all(passed)))


if __name__ == "__main__":
    sys.exit(main())
