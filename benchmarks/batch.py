"""Measure `splicewood batch` as a whole process, pinned to one core and to two. Linux only.

The families are simulated, unless input paths are given.
"""

import argparse
import csv
import os
import random
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import psutil

from splicewood import Scenario, simulate
from splicewood.io.family_documents import TABLE_HEADER, format_gene_tree, make_table_rows
from splicewood.tree import GeneTree

SPECIES_COUNT, MIN_TRANSCRIPTS, MAX_TRANSCRIPTS = 12, 10, 80  # transcripts
MAX_GROWTH = 1.25  # of the memory, at ten times the families


class Measurement(NamedTuple):
    """The figures of one run. Memory is the peak of the main process, and of its largest worker."""

    proven_count: int
    seconds: float
    cpu_seconds: float
    main_megabytes: float
    worker_megabytes: float
    costs: dict[str, float]


def write_family(root: Path, tree: GeneTree, seed: int, index: int) -> list[str]:
    """Write the directory of family `index` under `root`, and return its rows of the combined table."""
    rng = random.Random(f"{seed} {index}")
    while True:
        scenario = Scenario(transcripts=rng.randint(1, 7), exons=rng.randint(10, 40), seed=rng.randrange(2**53))
        family = simulate(scenario, tree).family
        if MIN_TRANSCRIPTS <= len(family.transcripts) <= MAX_TRANSCRIPTS:
            break
    directory, rows = root / f"f{index}", ["\t".join(row) + "\n" for row in make_table_rows(family)]
    directory.mkdir()
    (directory / "tree.nwk").write_text(format_gene_tree(family.tree))
    (directory / "exons.tsv").write_text("\t".join(TABLE_HEADER) + "\n" + "".join(rows))
    return [f"f{index}\t{row}" for row in rows]


def write_inputs(scratch: Path, count: int, seed: int) -> None:
    """Write `count` families, and their first tenth, both as directories and as one table."""
    tree = simulate(Scenario(genes=SPECIES_COUNT, seed=seed)).family.tree
    (scratch / "tree.nwk").write_text(format_gene_tree(tree))
    (scratch / "all").mkdir()
    header = "\t".join(["family", *TABLE_HEADER]) + "\n"
    with ProcessPoolExecutor() as pool, (scratch / "all.tsv").open("w") as table:
        table.write(header)
        for index, rows in enumerate(
            pool.map(partial(write_family, scratch / "all", tree, seed), range(count), chunksize=50)
        ):
            table.writelines(rows)
            if index + 1 == count // 10:
                table.flush()
                shutil.copy(scratch / "all.tsv", scratch / "tenth.tsv")
    (scratch / "tenth.txt").write_text("".join(f"all/f{index}\n" for index in range(count // 10)))


def measure_batch(inputs: list[Path], output_directory: Path, cores: list[int]) -> Measurement:
    """Run the batch on `inputs` with default settings, which start one worker for each of `cores`."""
    command = ["taskset", "-c", ",".join(map(str, cores)), sys.executable, "-m", "splicewood", "batch", "-q"]
    before, start, peaks = os.times(), time.monotonic(), dict[int, float]()
    run = subprocess.Popen([*command, *map(str, inputs), "-o", str(output_directory)])
    while True:
        try:
            for process in psutil.Process(run.pid), *psutil.Process(run.pid).children():
                peaks[process.pid] = _read_peak_megabytes(process.pid) or peaks.get(process.pid, 0)
            run.wait(0.25)
            break
        except subprocess.TimeoutExpired, psutil.Error, OSError:
            continue
    seconds, after = time.monotonic() - start, os.times()
    if run.returncode > 1:  # 1 means that some families failed
        raise SystemExit(f"the batch exited with status {run.returncode}")
    with (output_directory / "summary.tsv").open() as file:
        costs = {
            row["family"]: float(row["cost"]) for row in csv.DictReader(file, delimiter="\t") if row["optimal"] == "yes"
        }
    cpu_seconds = after.children_user + after.children_system - before.children_user - before.children_system
    return Measurement(len(costs), seconds, cpu_seconds, peaks.pop(run.pid), max(peaks.values(), default=0), costs)


def _read_peak_megabytes(pid: int) -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1024


def main() -> int:
    """Print the table. Return 1 if the costs depend on the core count, or memory grows with the families."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs="*", type=Path, help="inputs of `splicewood batch`")
    parser.add_argument("--families", type=int, default=20_000, help="number of simulated families")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="random by default")
    parser.add_argument("--table", action="store_true", help="simulate one table instead of directories")
    options = parser.parse_args()
    cores = sorted(os.sched_getaffinity(0))[:2]
    if len(cores) < 2 or options.families < 100:
        parser.error(f"need 2 cores and --families >= 100, got {len(cores)} and {options.families}")
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as name:
        scratch, inputs, cases = Path(name), options.inputs, []
        if not inputs:
            write_inputs(scratch, options.families, options.seed)
            names = [["tree.nwk", "all.tsv"], ["tree.nwk", "tenth.tsv"]] if options.table else [["all"], ["tenth.txt"]]
            inputs, subset = ([scratch / path for path in paths] for paths in names)
            cases.append(("A tenth", subset, cores, "subset"))
            print(f"seed {options.seed}")
        cases += [("One core", inputs, cores[:1], "serial"), ("Two cores", inputs, cores, "parallel")]
        cases.append(("Resumed, with nothing to redo", inputs, cores, "parallel"))
        print("| Run | Proven | Cores | Seconds | Families/s | Families/CPU s | Main process | Worker |")
        print("|---" * 8 + "|")
        runs = []
        for label, paths, affinity, output_name in cases:
            runs.append(run := measure_batch(paths, scratch / output_name, affinity))
            rates = f"{run.proven_count / run.seconds:.1f} | {run.proven_count / run.cpu_seconds:.1f}"
            memory = f"{run.main_megabytes:.0f} MB | {run.worker_megabytes:.0f} MB"
            print(f"| {label} | {run.proven_count:,} | {len(affinity)} | {run.seconds:.1f} | {rates} | {memory} |")
    serial, parallel, _ = runs[-3:]
    print(f"Speed-up from the second core: {serial.seconds / parallel.seconds:.2f}x")
    if options.inputs:
        return int(serial.costs != parallel.costs)
    small, large = (run.main_megabytes + 2 * run.worker_megabytes for run in (runs[0], parallel))
    print(f"Memory of all processes, at ten times the families: {large / small:.2f}x")
    return int(parallel.proven_count < options.families or serial.costs != parallel.costs or large > MAX_GROWTH * small)


if __name__ == "__main__":
    sys.exit(main())
