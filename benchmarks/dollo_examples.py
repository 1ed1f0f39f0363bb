"""Write the bundled, simulated character matrix and its trees to resources/dollo."""

from pathlib import Path

import numpy as np

from splicewood import dollo, read_tree
from splicewood.dollo.tables import build_matrix_table
from splicewood.io.atomic import write_text
from splicewood.io.table_files import write_table
from splicewood.tree import GeneTree

RESOURCES = Path(__file__).resolve().parents[1] / "resources"
HEADER_COMMENT = "[Simulated by benchmarks/dollo_examples.py: these are not real species]\n"
SPECIES_TREES = {
    "true-tree": "(((((A:0.1,B:0.1):0.1,C:0.2):0.06,(D:0.15,E:0.15):0.11):0.24,F:0.5):0.2,(G:0.45,H:0.45):0.25);\n",
    "rival-1": "(((((A:0.1,B:0.1):0.1,(D:0.15,E:0.15):0.05):0.06,C:0.26):0.24,F:0.5):0.2,(G:0.45,H:0.45):0.25);\n",
    "rival-2": "((((A:0.1,B:0.1):0.16,(C:0.2,(D:0.15,E:0.15):0.05):0.06):0.24,F:0.5):0.2,(G:0.45,H:0.45):0.25);\n",
}
# Character count, mu, kappa and pi2 of four synthetic inclusion classes.
CLASSES = {
    "constitutive": (1500, 0.3, 0.8, 0.9),
    "major": (800, 0.5, 1.0, 0.75),
    "medium": (500, 0.9, 1.5, 0.5),
    "minor": (400, 1.6, 2.2, 0.25),
}


def write_tree(path: Path, newick: str) -> GeneTree:
    """Write `newick` to `path`, and return the parsed tree."""
    path.parent.mkdir(exist_ok=True)
    write_text(path, HEADER_COMMENT + newick)
    return read_tree(path, need_lengths=True)


def write_matrix(directory: Path) -> None:
    """Write the trees, and the pattern counts of four groups simulated on the true tree, to `directory`."""
    trees = [write_tree(directory / f"{name}.nwk", newick) for name, newick in SPECIES_TREES.items()]
    parts, groups = [], []
    for seed, (name, (characters, mu, kappa, pi2)) in enumerate(CLASSES.items()):
        process = dollo.Process.of(mu, kappa=kappa, pi=(1 - pi2, pi2))
        matrix = dollo.simulate(trees[0], process, characters=characters, seed=seed).data.matrix
        parts.append(np.unique(matrix.cells[:, np.argsort(matrix.taxa)], axis=0, return_counts=True))
        groups += [name] * len(parts[-1][1])
    cells, counts = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    combined_matrix = dollo.Matrix(tuple(sorted(matrix.taxa)), matrix.symbols, cells, counts, groups=tuple(groups))
    write_table(directory / "simulated-exons.tsv", *build_matrix_table(combined_matrix))


if __name__ == "__main__":
    write_matrix(RESOURCES / "dollo")
