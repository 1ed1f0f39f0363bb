"""The input families of the benchmarks: directories from the command line, or else simulations."""

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path

from splicewood import Family, Scenario, read_family, simulate


def create_parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser with the arguments that `load_families` reads."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("directories", nargs="*", type=Path, help="family directories; simulated by default")
    parser.add_argument("--seed", type=int, default=1, help="seed of the simulations")
    return parser


def load_families(options: argparse.Namespace, sizes: Iterable[tuple[int, int, int]]) -> Iterator[tuple[str, Family]]:
    """Yield the named families of `options.directories`, or simulate each (genes, transcripts, exons) of `sizes`."""
    for directory in options.directories:
        yield directory.name, read_family(directory)
    for genes, transcripts, exons in () if options.directories else sizes:
        scenario = Scenario(genes=genes, transcripts=transcripts, exons=exons, seed=options.seed)
        yield f"simulated {genes}, {transcripts}, {exons}", simulate(scenario).family
