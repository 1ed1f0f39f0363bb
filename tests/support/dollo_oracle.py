"""A reference Dollo model that enumerates every history of a character, and builders of small test inputs."""

from itertools import product

import numpy as np

from splicewood.dollo import Dataset, Matrix, Process
from splicewood.io.options import DEFAULT_OPTIONS
from splicewood.io.trees import build_gene_tree, parse_tree_text

FIVE_TAXON_NEWICK = "(((A:0.05,B:0.41):0.3,C:0.12):0.4,(D:0.9,E:0.33):0.07);"


def parse_tree(newick):
    raw = parse_tree_text(newick, None, DEFAULT_OPTIONS)
    return build_gene_tree(raw, {leaf: raw.names[leaf] for leaf in raw.list_leaves()})


def list_taxa(tree):
    return sorted(tree.names[leaf] for leaf in tree.leaves)


def build_dataset(tree, rows, counts=None, groups=()):
    """Build a data set whose `rows` hold one symbol per taxon, in sorted order of the taxa."""
    tree = parse_tree(tree) if isinstance(tree, str) else tree
    symbols, cells = np.unique([list(row) for row in rows], return_inverse=True)
    counts = np.array(counts or [1] * len(rows))
    cells = cells.reshape(len(rows), -1).astype(np.uint8)
    return Dataset(tree, Matrix(tuple(list_taxa(tree)), tuple(symbols.tolist()), cells, counts, groups=tuple(groups)))


def make_random_tree(rng, taxon_count, allow_zero_lengths=False):
    """Return a random tree with polytomies, and with zero-length internal branches if `allow_zero_lengths`."""
    clades = [f"t{number:05}:{rng.exponential(0.5):.4f}1" for number in range(taxon_count)]
    while len(clades) > 1:
        children = [clades.pop(rng.integers(len(clades))) for _ in range(min(len(clades), rng.choice([2, 2, 3])))]
        length = 0 if allow_zero_lengths and rng.random() < 0.3 else rng.exponential(0.5)
        clades.append(f"({','.join(children)}):{length:.5f}")
    return parse_tree(clades[0] + ";")


def make_random_process(rng, state_count):
    rates = rng.exponential(1, (state_count, state_count)) * (rng.random((state_count, state_count)) < 0.8)
    return Process.of(rng.exponential(1, state_count) + 0.05, rates=rates, births=rng.dirichlet(np.ones(state_count)))


def compute_matrix_exponential(matrix):
    term = total = np.eye(len(matrix), dtype=np.longdouble)
    for order in range(1, 25):
        term = term @ matrix / 256 / order
        total = total + term
    return np.linalg.matrix_power(total, 256).astype(float)


def compute_branch_tables(tree, process):
    """Return, per node, the transition matrix over absent (0) and the live states, and the birth weights."""
    size = process.states + 1
    generator = np.zeros((size + 1, size + 1))
    generator[1:size, 0], generator[1:size, 1:size] = process.deaths, process.rates
    generator -= np.diag(generator.sum(axis=1))
    generator[size, 1:size] = process.births
    exponentials = [compute_matrix_exponential(generator * length) for length in tree.lengths[:-1]]
    root_weights = np.append(0, np.linalg.solve(-generator[1:size, 1:size].T, process.births))
    return [matrix[:size, :size] for matrix in exponentials], [
        *(matrix[size, :size] for matrix in exponentials),
        root_weights,
    ]


def enumerate_histories(tree, process):
    """Yield (states of all nodes, birth node, intensity) for every history."""
    transitions, weights = compute_branch_tables(tree, process)
    for states in product(range(process.states + 1), repeat=len(tree)):
        birth_nodes = [
            node for node, parent in enumerate(tree.parents) if states[node] and (parent < 0 or not states[parent])
        ]
        if len(birth_nodes) == 1:
            intensity = weights[birth_nodes[0]][states[birth_nodes[0]]]
            for node, parent in enumerate(tree.parents[:-1]):
                intensity *= transitions[node][states[parent], states[node]] if node != birth_nodes[0] else 1
            yield states, birth_nodes[0], intensity


def is_state_allowed(symbol, state):
    return symbol == "?" or (symbol == "+" and state > 0) or str(state) in symbol.split("/")


def filter_histories(tree, histories, row):
    """Return the `histories` that are compatible with `row`."""
    cell_by_taxon = dict(zip(list_taxa(tree), row, strict=True))
    return [
        entry
        for entry in histories
        if all(is_state_allowed(cell_by_taxon[tree.names[leaf]], entry[0][leaf]) for leaf in tree.leaves)
    ]


def compute_mass(tree, histories, observed, unknown_taxa=()):
    def is_recorded(states):
        detected_taxa = [
            tree.names[leaf] for leaf in tree.leaves if states[leaf] and tree.names[leaf] not in unknown_taxa
        ]
        kind, _, argument = observed.partition(":")
        return argument in detected_taxa if kind == "taxon" else len(detected_taxa) >= int(argument or 1)

    return sum(intensity for states, _, intensity in histories if is_recorded(states))
