"""Measure Dollo likelihoods and sampling per CPU second, optionally against BEAST.

The matrix is simulated, unless a tree and a matrix are given. --beast takes a BEAST 1.10 XML of the same model and
data, whose log lists the parameters before `likelihood`, and needs `beast-mcmc` on the PATH.
"""

import argparse
import json
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from dollo_calibration import generate_tree

from splicewood import dollo
from splicewood.dollo.process import ParameterBatch
from splicewood.dollo.tables import build_matrix_table
from splicewood.io.family_documents import format_gene_tree
from splicewood.io.table_files import write_table
from splicewood.mcmc.diagnostics import compute_ess

PROCESS = dollo.Process.of(2, kappa=3, pi=(0.3, 0.7))
EVALUATION_COUNT, SEED_COUNT = 5000, 5
JAVA_OPTIONS = "-Dparsers=old -XX:+UseSerialGC -XX:ActiveProcessorCount=1"
MAX_GROWTH = 1.5  # of the time per pattern, from the smallest matrix to the largest


def measure_cpu_seconds(action: Callable[[], object]) -> float:
    """Return the CPU seconds of `action`, over all threads and child processes."""

    def get_cpu_time() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    start = get_cpu_time()
    action()
    return get_cpu_time() - start


def run_beast(xml_path: Path, directory: Path) -> tuple[float, float, float]:
    """Return BEAST's iterations and minimum ESS per CPU second without start-up, and the ESS rate with it."""
    xml = xml_path.read_text()
    iterations, seconds = int(re.findall(r'chainLength="(\d+)"', xml)[0]), []
    for length in 1, iterations:
        (directory / "run.xml").write_text(xml.replace(f'chainLength="{iterations}"', f'chainLength="{length}"'))
        command = ["beast-mcmc", "-overwrite", "-seed", "1", "run.xml"]
        environment = os.environ | {"JAVA_TOOL_OPTIONS": JAVA_OPTIONS}
        run = partial(subprocess.run, command, cwd=directory, env=environment, check=True, capture_output=True)
        seconds.append(measure_cpu_seconds(run))
    log_path = directory / re.findall(r'fileName="([^"]+\.log)"', xml)[0]
    header, *rows = (line.split() for line in log_path.read_text().splitlines() if line[:1] != "#")
    draws = np.array(rows[len(rows) // 10 :], float).T  # the first tenth is burn-in
    columns = range(1, header.index("likelihood"))
    ess, sampling_seconds = min(compute_ess(draws[column][None]) for column in columns), seconds[1] - seconds[0]
    return iterations / sampling_seconds, ess / sampling_seconds, ess / seconds[1]


def generate_points(data: dollo.Dataset, count: int) -> ParameterBatch:
    """Return `count` distinct two-state processes, so that no evaluation can be cached."""
    mu, kappa, pi2 = np.random.default_rng(0).normal((2, 3, 0.7), 0.02, (count, 3)).T
    equilibrium = np.column_stack([1 - pi2, pi2])
    rates = np.repeat((kappa[:, None] * equilibrium)[:, None], 2, axis=1)
    return ParameterBatch(data.lengths[None], rates, np.column_stack([mu, mu]), equilibrium)


def print_rates(tree: Path, matrix: Path, model: dollo.Model, xml_path: Path | None, directory: Path) -> None:
    """Print the evaluations and the minimum ESS per CPU second, with BEAST's if `xml_path` is given."""
    data = dollo.read_dataset(tree, matrix)

    def measure_command(seed: int) -> float:
        command = [sys.executable, "-m", "splicewood", "dollo", "sample", str(tree), str(matrix), "-q"]
        command += [f"--observed={model.observed}", f"--seed={seed}", "--json=-", *["--clock"] * model.clock]
        with tempfile.TemporaryFile() as output:
            seconds = measure_cpu_seconds(lambda: subprocess.run(command, check=True, stdout=output))
            output.seek(0)
            return float(min(parameter["ess"] for parameter in json.load(output)["parameters"].values()) / seconds)

    def measure_sampling(seed: int) -> float:
        start = time.process_time()
        posterior = dollo.sample(data, model, dollo.Sampling(seed=seed))
        return min(summary.ess for summary in posterior.parameters.values()) / (time.process_time() - start)

    beast_iterations, beast_sampling, beast_process = run_beast(xml_path, directory) if xml_path else (0, 0, 0)
    rows = [
        ("minimum ESS, without start-up", median(map(measure_sampling, range(SEED_COUNT))), beast_sampling),
        ("minimum ESS, whole process", median(map(measure_command, range(SEED_COUNT))), beast_process),
    ]
    if not model.clock:
        likelihood, points = dollo.Likelihood(data, model), generate_points(data, EVALUATION_COUNT)
        batched = measure_cpu_seconds(lambda: likelihood.evaluate(points))
        single = measure_cpu_seconds(
            lambda: [
                likelihood.evaluate(points.select_points(slice(index, index + 1))) for index in range(EVALUATION_COUNT)
            ]
        )
        rows.append(("evaluations, batched", EVALUATION_COUNT / batched, beast_iterations))
        rows.append(("evaluations, one at a time", EVALUATION_COUNT / single, beast_iterations))
    for label, rate, beast_rate in rows:
        comparison = f", BEAST {beast_rate:,.1f}: {rate / beast_rate:.0f}x" if beast_rate else ""
        print(f"{label:30} {rate:9,.0f} per CPU second{comparison}")


def measure_scaling() -> float:
    """Return the time per pattern in the largest matrix, divided by that in the smallest."""
    tree = generate_tree(100, 5, np.random.default_rng(0))
    pattern_seconds = []
    for characters in 12_500, 25_000, 50_000, 100_000, 200_000:
        data = dollo.simulate(tree, PROCESS, characters=characters, observed="min:10").data
        setup_seconds = measure_cpu_seconds(partial(dollo.Likelihood, data))
        likelihood, points = dollo.Likelihood(data), generate_points(data, 20)
        evaluation_seconds = min(measure_cpu_seconds(partial(likelihood.evaluate, points)) for _ in range(3)) / 20
        pattern_seconds.append(evaluation_seconds / likelihood.pattern_count)
        print(
            f"100 taxa, {characters:7,} characters, {likelihood.pattern_count:7,} patterns: "
            f"set-up {setup_seconds:.2f} s, "
            f"{evaluation_seconds * 1e3:5.1f} ms an evaluation, {pattern_seconds[-1] * 1e9:.0f} ns a pattern"
        )
    return pattern_seconds[-1] / pattern_seconds[0]


def main() -> int:
    """Print the rates, or with --scaling the time per pattern."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs=2, type=Path, metavar=("TREE", "MATRIX"), help="a two-state data set")
    parser.add_argument("--observed", default="any")
    parser.add_argument("--clock", action="store_true")
    parser.add_argument("--beast", type=Path, metavar="XML")
    parser.add_argument("--scaling", action="store_true", help="time 12,500 to 200,000 characters on 100 taxa")
    options = parser.parse_args()
    if options.beast and not options.data:
        parser.error("--beast requires --data")
    if options.scaling:
        ratio = measure_scaling()
        print(f"time per pattern, largest over smallest: {ratio:.2f}")
        return int(ratio > MAX_GROWTH)
    with tempfile.TemporaryDirectory() as scratch:
        tree_path, matrix_path = options.data or (Path(scratch, "tree.nwk"), Path(scratch, "matrix.tsv"))
        if not options.data:
            tree = generate_tree(17, 1, np.random.default_rng(0))
            tree_path.write_text(format_gene_tree(tree))
            simulation = dollo.simulate(tree, PROCESS, characters=20_000, observed=options.observed)
            write_table(matrix_path, *build_matrix_table(simulation.data.matrix))
        model = dollo.Model(observed=options.observed, clock=options.clock)
        print_rates(tree_path, matrix_path, model, options.beast, Path(scratch))
    return 0


if __name__ == "__main__":
    sys.exit(main())
