"""Times every feature through the API, the command line and the window, on a small and a large simulated input.

    python benchmarks/tour.py [--seed N] [--only WORD ...]

Times are CPU seconds, with all threads and child processes. The baseline is the API, which reads the same files.
"""

import argparse
import compileall
import gc
import importlib
import os
import resource
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as the command line sets it; NumPy reads it on import

from tour_window import WindowDriver, tune_interpreter

import splicewood as sw
from splicewood import app, dollo
from splicewood.app.figure.export import export_figure
from splicewood.dollo.tables import build_matrix_table
from splicewood.io.family_documents import TABLE_HEADER, format_gene_tree, make_table_rows
from splicewood.io.table_files import write_table
from splicewood.tree import GeneTree

TEST_SUPPORT = Path(__file__).resolve().parents[1] / "tests" / "support"
SHUFFLE_COUNT, TREE_COUNT = 19, 5
TIME_LIMIT = 30  # for the two searches whose time varies most with the seed
PROCESS = dollo.Process.of(mu=0.1, kappa=0.2, pi=(0.25, 0.75))

Action = Callable[[], object]


class Size(NamedTuple):
    """The genes of each family, and the sizes of the other inputs."""

    basic: int = 12
    repeated: int = 12  # for the features that solve repeatedly
    extended: int = 6
    topology: int = 4
    taxa: int = 8
    characters: int = 1000
    compared_taxa: int = 5
    annotated: int = 6
    families: int = 10


SMALL, LARGE = Size(), Size(300, 50, 16, 6, 20, 20_000, 9, 40, 200)


class Feature(NamedTuple):
    """One feature, through each interface. `window` prepares the window, and returns the action to time."""

    name: str
    size: str
    api: Action
    command: str | None = None
    window: Callable[[], Action] | None = None


def measure_cpu_seconds(action: Action) -> float:
    """Return the CPU seconds of `action`, over this process and the children that it has waited for."""

    def get_cpu_time() -> float:
        return sum(sum(resource.getrusage(scope)[:2]) for scope in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))

    gc.collect()
    before = get_cpu_time()
    action()
    return get_cpu_time() - before


def write_family(directory: str, genes: int, seed: int) -> str:
    """Write a simulated family to `directory`, and return a label for its size."""
    sw.write_simulation(sw.simulate(sw.Scenario(genes=genes, seed=seed, unannotated=0.1)), directory)
    return f"{genes} genes"


def generate_tree(leaf_count: int, seed: int) -> GeneTree:
    """Return a random tree. Trees with equal `leaf_count` have the same leaf names."""
    return sw.simulate(sw.Scenario(genes=leaf_count, seed=seed)).family.tree


def write_random_trees(name: str, leaf_count: int, seed: int, count: int) -> GeneTree:
    """Write `count` random trees to the file `name`, and return the first."""
    trees = [generate_tree(leaf_count, seed + index) for index in range(count)]
    Path(name).write_text("\n".join(map(format_gene_tree, trees)))
    return trees[0]


def solve_family(directory: str, **settings: Any) -> sw.Result:
    """Solve the family in `directory`. Raise `TimeoutError` at the time limit, where ratios are meaningless."""
    result = sw.infer(sw.read_family(directory), sw.Settings(**settings))
    if result.proof.stopped == "time limit":
        raise TimeoutError
    return result


def prepare_forest_features(size: Size, seed: int, window: WindowDriver) -> Iterator[Feature]:
    """Yield the features that infer, export or read a result."""
    basic = write_family("basic", size.basic, seed)
    yield Feature("infer", basic, partial(solve_family, "basic"), "infer basic", partial(window.prepare_open, "basic"))
    for option, value, genes in (
        ("ancestors", "dollo", size.basic),
        ("model", "extended", size.extended),
        ("method", "topology", size.topology),
    ):
        settings = {option: value, "time_limit": TIME_LIMIT}
        yield Feature(
            f"infer --{option} {value}",
            write_family(value, genes, seed),
            partial(solve_family, value, **settings),
            f"infer {value} --{option} {value} --time-limit {TIME_LIMIT}",
            partial(window.prepare_solve, value, **settings),
        )
    for suffix in "svg", "pdf", "png":
        yield Feature(
            f"infer --figure {suffix.upper()}",
            basic,
            partial(lambda name: export_figure(solve_family("basic"), name), f"api.{suffix}"),
            f"infer basic --figure command.{suffix}",
            partial(window.prepare_figure_export, "basic", f"window.{suffix}"),
        )
    yield Feature(
        "infer --json",
        basic,
        lambda: sw.write_result(solve_family("basic"), "api.json"),
        "infer basic --json command.json",
        partial(window.prepare_result_export, "basic", "window.json"),
    )
    sw.write_result(solve_family("basic"), "saved.json")
    yield Feature(
        "Read the JSON", basic, partial(sw.read_result, "saved.json"), None, partial(window.prepare_open, "saved.json")
    )


def prepare_cost_features(size: Size, seed: int, window: WindowDriver) -> Iterator[Feature]:
    """Yield the features that solve one family repeatedly, and the simulator."""
    genes, read = write_family("repeated", size.repeated, seed), partial(sw.read_family, "repeated")
    yield Feature(
        "sweep", genes, lambda: sw.sweep(read(), sw.Grid()), "sweep repeated", partial(window.prepare_sweep, "repeated")
    )
    yield Feature(
        "signal",
        genes,
        lambda: sw.signal(read(), shuffles=SHUFFLE_COUNT),
        f"signal repeated --shuffles {SHUFFLE_COUNT}",
    )
    write_random_trees("rivals.nwk", size.repeated, seed, TREE_COUNT)
    yield Feature(
        "rank", genes, lambda: sw.rank_trees(sw.read_rivals("repeated", ["rivals.nwk"])), "rank repeated rivals.nwk"
    )
    scenario = sw.Scenario(genes=size.basic, seed=seed)
    yield Feature(
        "simulate",
        f"{size.basic} genes",
        lambda: sw.write_simulation(sw.simulate(scenario), "made"),
        f"simulate -o made --genes {size.basic} --seed {seed}",
    )


def prepare_dollo_features(size: Size, seed: int, window: WindowDriver) -> Iterator[Feature]:
    """Yield the features that analyse a character matrix."""
    for name, taxa, trees in ("matrix", size.taxa, 1), ("compared", size.compared_taxa, 2):
        tree = write_random_trees(f"{name}.nwk", taxa, seed, trees)
        matrix = dollo.simulate(tree, PROCESS, characters=size.characters, seed=seed).data.matrix
        write_table(f"{name}.tsv", *build_matrix_table(matrix))
    shape, files = f"{size.taxa} by {size.characters:,}", "matrix.nwk matrix.tsv"
    read, model = partial(dollo.read_dataset, "matrix.nwk", "matrix.tsv"), dollo.Model()
    yield Feature(
        "dollo loglik",
        shape,
        lambda: dollo.Likelihood(read(), model).log_likelihood(PROCESS),
        f"dollo loglik {files} --mu 0.1 --kappa 0.2 --pi2 0.75",
    )
    analyses: dict[str, Action] = {
        "fit": lambda: dollo.fit(read(), model),
        "sample": lambda: dollo.sample(read(), model),
        "ancestors": lambda: dollo.ancestors(read(), model, per_character=False),
    }
    for name, api in analyses.items():
        window_action = partial(window.prepare_dollo, name, lambda: [read()])
        yield Feature(f"dollo {name}", shape, api, f"dollo {name} {files}", window_action)
    rivals = partial(dollo.read_rivals, "compared.tsv", ["compared.nwk"])
    yield Feature(
        "dollo compare",
        f"{size.compared_taxa} by {size.characters:,}",
        lambda: dollo.compare(rivals()),
        "dollo compare compared.tsv compared.nwk",
        partial(window.prepare_dollo, "compare", rivals),
    )


def prepare_genome_features(size: Size, seed: int, window: WindowDriver) -> Iterator[Feature]:
    """Yield the features that build exon tables and run batches."""
    genes, tree = importlib.import_module("simulated_genomes").simulate_genomes(seed, genes=size.annotated, exons=20)
    importlib.import_module("annotation_files").write_ensembl(Path("annotated"), genes, tree)
    yield Feature(
        "exons",
        f"{size.annotated} genes",
        lambda: sw.write_exons(sw.build_exons("annotated"), "table"),
        "exons annotated -o table",
        partial(window.prepare_open, "annotated"),
    )
    species, scenario = write_random_trees("species.nwk", 12, seed, 1), sw.Scenario()
    rows = [
        (f"f{index}", *row)
        for index in range(size.families)
        for row in make_table_rows(sw.simulate(replace(scenario, seed=seed + index), species).family)
    ]
    write_table("genome.tsv", ["family", *TABLE_HEADER], rows)
    inputs, families = ["species.nwk", "genome.tsv"], f"{size.families} families"
    yield Feature(
        "batch",
        families,
        # an existing output directory would be resumed
        lambda: sw.run_batch(inputs, tempfile.mkdtemp(dir="."), jobs=1),
        "batch species.nwk genome.tsv -o run --jobs 1",
    )
    if Path("run").exists():
        yield Feature("Read a batch", families, partial(sw.read_run, "run"), None, partial(window.prepare_open, "run"))


def measure_feature(feature: Feature, warm_up: bool) -> str:
    """Time `feature` and return its table row. `warm_up` excludes imports from the API and window times."""
    command = [sys.executable, "-m", "splicewood", *(feature.command or "").split()]
    try:
        if warm_up:
            feature.api()
            if feature.window:
                feature.window()()
        api = measure_cpu_seconds(feature.api)
    except TimeoutError:
        return f"| {feature.name} | {feature.size} | not done in {TIME_LIMIT} s | | | | |"
    run = partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL)
    interface_seconds = [measure_cpu_seconds(run) if feature.command else None]
    with tune_interpreter():
        interface_seconds.append(measure_cpu_seconds(feature.window()) if feature.window else None)
    cells = [" | " if seconds is None else f"{seconds:.2f} | {seconds / api:.1f}" for seconds in interface_seconds]
    return f"| {feature.name} | {feature.size} | {api:.3f} | {' | '.join(cells)} |"


def print_table(seed: int, name_filters: list[str]) -> None:
    """Print the table, with temporary files in the working directory."""
    window = WindowDriver()
    print("| Feature | Input | API, s | Command, s | / API | Window, s | / API |\n|---|---|--:|--:|--:|--:|--:|")
    for size, features in product(
        (SMALL, LARGE),
        (prepare_forest_features, prepare_cost_features, prepare_dollo_features, prepare_genome_features),
    ):
        with chdir(tempfile.mkdtemp(dir=".")):
            for feature in features(size, seed, window):
                if not name_filters or any(word in feature.name for word in name_filters):
                    print(measure_feature(feature, warm_up=size is SMALL), flush=True)
                    window.close()


def main() -> None:
    """Run the benchmark in a temporary directory."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="random by default")
    parser.add_argument("--only", nargs="+", default=[], metavar="WORD", help="features with one of these in the name")
    args = parser.parse_args()
    for package in sw, app:  # with PYTHONDONTWRITEBYTECODE, each command would otherwise recompile
        compileall.compile_dir(package.__path__[0], quiet=1)
    sys.path.append(str(TEST_SUPPORT))
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["XDG_CONFIG_HOME"] = scratch  # isolates the user's list of recent files
        total = measure_cpu_seconds(partial(print_table, args.seed, args.only))
    print(f"\nSeed {args.seed}; {total:.0f} CPU s in all")


if __name__ == "__main__":
    main()
