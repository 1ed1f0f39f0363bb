"""Reads data sets from a matrix file and one or more tree files."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from splicewood.dollo.dataset import Dataset
from splicewood.dollo.matrix import MAX_GROUPS, MAX_ROWS, Matrix, SymbolTable
from splicewood.dollo.matrix_nexus import read_nexus
from splicewood.dollo.matrix_strings import read_strings
from splicewood.dollo.matrix_table import RawMatrix, read_table
from splicewood.errors import InputError, NamesError, TreeChoiceError
from splicewood.family import Source
from splicewood.io import trees
from splicewood.io.atomic import StrPath
from splicewood.io.files import InputFile
from splicewood.io.limits import MAX_SKIPPED_LINES, check_limit
from splicewood.io.matching import make_match_key, match_genes_to_leaves
from splicewood.io.nexus import is_nexus
from splicewood.io.options import DEFAULT_OPTIONS, ReadOptions
from splicewood.io.raw_tree import RawTree
from splicewood.text import format_count, format_items, format_names, normalise_name, quote_name
lazy from splicewood import resources

MAX_TREES = 200
_MAX_LINES = MAX_ROWS + MAX_SKIPPED_LINES

type NamedTree = tuple[str, Source, RawTree]  # the name, the source file and the tree


def read_dataset(
    tree: StrPath, matrix: StrPath, options: ReadOptions = DEFAULT_OPTIONS, need_lengths: bool = False
) -> Dataset:
    """Read a tree and a character matrix, and prune the tree to the taxa of the matrix.

    Parameters
    ----------
    tree, matrix : str or path-like
        The tree file, and the matrix as a table or in NEXUS, MALIN, PHYLIP or FASTA format.
    options : ReadOptions
        The encoding, the rooting, name matching, and the meaning of cells (`counts`, `absent`).
    need_lengths : bool
        Whether missing branch lengths are an error. Branch rates and a clock do not need them.

    Returns
    -------
    Dataset
        The input of `fit`, `sample` and `ancestors`.

    Examples
    --------
    >>> from splicewood import dollo
    >>> from splicewood.dollo.reading import example_files
    >>> matrix, trees = example_files()
    >>> dollo.read_dataset(trees[0], matrix).name
    'true-tree'
    """
    tree_file, matrix_file = (
        InputFile(tree, options.encoding),
        InputFile(matrix, options.encoding, max_lines=_MAX_LINES),
    )
    if trees.is_tree(matrix_file) and not trees.is_tree(tree_file):
        raise InputError("this is not a tree; give the tree first, and then the matrix", tree_file.path)
    named_tree = _get_stem(tree_file), tree_file.to_source("tree"), trees.choose_tree(tree_file, options)
    return _build_dataset(named_tree, *_read_matrix(matrix_file, named_tree[2], options), options, need_lengths)


def read_rivals(
    matrix: StrPath, tree_files: Sequence[StrPath], options: ReadOptions = DEFAULT_OPTIONS, need_lengths: bool = False
) -> list[Dataset]:
    """Read one character matrix and every tree in `tree_files`.

    Parameters
    ----------
    matrix : str or path-like
        The matrix, as a table or in NEXUS, MALIN, PHYLIP or FASTA format.
    tree_files : sequence of str or path-like
        Files with one or more trees each.
    options : ReadOptions
        The encoding, the rooting, name matching, and the meaning of cells (`counts`, `absent`).
    need_lengths : bool
        Whether missing branch lengths are an error. Branch rates and a clock do not need them.

    Returns
    -------
    list of Dataset
        One uniquely named data set per tree: the input of `compare`.

    Examples
    --------
    >>> from splicewood import dollo
    >>> from splicewood.dollo.reading import example_files
    >>> [data.name for data in dollo.read_rivals(*example_files())]
    ['true-tree', 'rival-1', 'rival-2']
    """
    matrix_file = InputFile(matrix, options.encoding, max_lines=_MAX_LINES)
    if not tree_files or (trees.is_tree(matrix_file) and not is_nexus(matrix_file.text)):
        raise InputError("give the matrix first, and then the trees", matrix_file.path)
    named_trees = _read_all_trees(tree_files, options)
    parsed_matrix, raw = _read_matrix(matrix_file, named_trees[0][2], options)
    return deduplicate_names([_build_dataset(tree, parsed_matrix, raw, options, need_lengths) for tree in named_trees])


def read_alternative_trees(data: Dataset, tree_files: Sequence[StrPath], options: ReadOptions) -> list[Dataset]:
    """Return a data set with the matrix of `data` for every tree in `tree_files`."""
    raw = RawMatrix(data.matrix.source.path if data.matrix.source else "", dict.fromkeys(data.matrix.taxa, 0))
    datasets = [_build_dataset(tree, data.matrix, raw, options, False) for tree in _read_all_trees(tree_files, options)]
    return [replace(dataset, state_names=data.state_names) for dataset in datasets]


def deduplicate_names(datasets: Sequence[Dataset]) -> list[Dataset]:
    """Return `datasets` with unique names: a duplicate name gets its 1-based index as a suffix."""
    check_limit(len(datasets), MAX_TREES, "trees to compare", None)
    names = [data.name for data in datasets]
    return [
        replace(data, name=f"{data.name} ({index + 1})") if data.name in names[:index] else data
        for index, data in enumerate(datasets)
    ]


def example_files() -> tuple[Path, list[Path]]:
    """Return the paths of the bundled, simulated matrix and its trees. The first tree is the true one."""
    directory = Path(resources.__file__).with_name("dollo")
    return directory / "simulated-exons.tsv", [directory / "true-tree.nwk", *sorted(directory.glob("rival-*.nwk"))]


def _get_stem(file: InputFile) -> str:
    return Path(file.path.removesuffix(".gz")).stem


def _read_all_trees(paths: Sequence[StrPath], options: ReadOptions) -> list[NamedTree]:
    named_trees = []
    for path in paths:
        file = InputFile(path, options.encoding)
        source = file.to_source("tree")
        try:
            named_trees.append((_get_stem(file), source, trees.choose_tree(file, options)))
        except TreeChoiceError as error:
            if options.tree is not None:
                raise
            check_limit(len(named_trees) + len(error.trees), MAX_TREES, "trees to compare", file.path)
            for number, name in enumerate(error.trees, 1):
                tree = trees.choose_tree(file, replace(options, tree=number))
                named_trees.append((name or f"{_get_stem(file)} {number}", source, tree))
    return named_trees


def _read_matrix(file: InputFile, tree: RawTree, options: ReadOptions) -> tuple[Matrix, RawMatrix]:
    raw = RawMatrix(file.path, symbol_table=SymbolTable(options.counts, options.absent))
    taxon_names = [*(tree.names[leaf] for leaf in tree.list_leaves()), *(name for name, _ in options.renames)]
    match_keys = set(map(make_match_key, taxon_names))

    def is_leaf(cell: str) -> bool:
        return make_match_key(normalise_name(cell)) in match_keys

    if not file.is_workbook and is_nexus(file.text):
        read_nexus(file, raw)
    elif file.is_workbook or not read_strings(file, raw, is_leaf):
        read_table(file, raw, taxon_names, is_leaf, options)
    if options.counts:
        raw.notes.append("Any copy number above 0 is read as presence (--counts).")
    if Path(file.path) == example_files()[0]:
        raw.notes.append("This example is simulated; its species and its exons are not real.")
    return _build_matrix(raw, file.to_source("matrix")), raw


def _build_dataset(
    named_tree: NamedTree, matrix: Matrix, raw: RawMatrix, options: ReadOptions, need_lengths: bool
) -> Dataset:
    (name, source, unrooted), notes = named_tree, list(raw.notes)
    tree = trees.root_tree(unrooted, options)
    try:
        taxon_by_leaf, report = match_genes_to_leaves(tree, raw.taxa, options, raw.path)
    except NamesError as error:
        raise type(error)(_format_unmatched_taxa(error, source.path), error.path, error.line, error.report) from None
    if report.unmatched_genes:
        matched_columns = [column for column, taxon in enumerate(matrix.taxa) if taxon in report.matched]
        matrix = matrix.select_taxa(matched_columns)
        notes.append(f"Taxa left out, since they are not in the tree: {format_names(report.unmatched_genes)}.")
    # Every observation rule conditions on a live tip, so these rows carry no information.
    is_observed = np.array([symbol not in ("0", "?") for symbol in matrix.symbols])[matrix.cells].any(axis=1)
    if not is_observed.any():
        raise matrix.make_error("no character is present in any taxon")
    if not is_observed.all():
        unobserved = format_count(int(matrix.counts[~is_observed].sum()), "character")
        notes.append(f"Left out, since no taxon has them: {unobserved}.")
        matrix = matrix.select_rows(np.flatnonzero(is_observed))
    if matrix.states > 2:
        notes.append(f"The cells are read as {matrix.states} live states. If they are copy numbers, give --counts.")
    if report.unmatched_leaves:
        notes.append(f"Leaves pruned, since they are not in the matrix: {format_names(report.unmatched_leaves)}.")
    if renamed := [
        f"{quote_name(taxon)} as {quote_name(leaf)}" for taxon, leaf in report.matched.items() if taxon != leaf
    ]:
        notes.append(f"Taxa found in the tree under other names: {format_items(renamed)}.")
    sources = (source, matrix.source) if matrix.source else (source,)
    return Dataset(trees.build_gene_tree(tree, taxon_by_leaf, need_lengths), matrix, name, sources, tuple(notes))


def _format_unmatched_taxa(error: NamesError, tree_path: str) -> str:
    near_matches, missing = error.report.near, error.report.unmatched_genes
    names = format_items(
        [
            quote_name(taxon) + (f" (it has {format_names(near_matches[taxon], 2)})" if taxon in near_matches else "")
            for taxon in missing
        ]
    )
    remedy = "pair them with --rename TAXON LEAF or --near-matches accept" if near_matches else "give --drop-unmatched"
    count_text = format_count(len(missing), "taxon", "taxa")
    return f"the tree in {tree_path} lacks {count_text}: {names}. Correct the names, or {remedy}"


def _build_matrix(raw: RawMatrix, source: Source) -> Matrix:
    if not raw.cells:
        raise InputError("the matrix has no characters", raw.path)
    if raw.inclusions:
        raw.group_by_inclusion()
    flat_cells = np.frombuffer(raw.cells, np.uint8)
    cells = flat_cells.reshape(len(raw.taxa), -1).T if raw.is_taxon_major else flat_cells.reshape(-1, len(raw.taxa))
    check_limit(len(cells), MAX_ROWS, "rows of characters", raw.path)
    check_limit(len(set(raw.groups)), MAX_GROUPS, "groups", raw.path)
    spellings: dict[str, str] = {}
    for group in dict.fromkeys(raw.groups):
        if (first_spelling := spellings.setdefault(group.casefold().rstrip("."), group)) != group:
            line = raw.lines[raw.groups.index(group)] if raw.lines else None
            raise InputError(
                f"the groups {quote_name(first_spelling)} and {quote_name(group)} differ only "
                "in case or a final point; "
                "use one spelling",
                raw.path,
                line,
            )
    # Sorting makes the symbol indices independent of the order of the cells.
    symbols = sorted(raw.symbol_table.symbols)
    cells = np.array([symbols.index(symbol) for symbol in raw.symbol_table.symbols], np.uint8)[
        np.ascontiguousarray(cells)
    ]
    counts = np.array(raw.counts, np.int64) if raw.counts else np.ones(len(cells), np.int64)
    matrix = Matrix(
        tuple(raw.taxa), tuple(symbols), cells, counts, tuple(raw.ids), tuple(raw.groups), tuple(raw.lines), source
    )
    return matrix if counts.all() else matrix.select_rows(np.flatnonzero(counts))
