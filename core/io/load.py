"""Construction of a `Family` from files or in-memory objects."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

lazy import ete3

from splicewood.errors import InputError, NameReport
from splicewood.family import Family
from splicewood.io import limits, thoraxe
from splicewood.io.atomic import StrPath
from splicewood.io.canonical import build_canonical_family
from splicewood.io.directories import derive_family_name
from splicewood.io.duplications import mark_duplications
from splicewood.io.ete import from_ete
from splicewood.io.exon_evidence import add_exon_lengths
from splicewood.io.exon_table import ExonTable
from splicewood.io.family_documents import INFERRED_TREE_TAG
from splicewood.io.files import InputFile
from splicewood.io.inputs import open_table_file, read_exons, read_inputs
from splicewood.io.matching import match_genes_to_leaves
from splicewood.io.metadata import add_names, add_species, find_metadata_file, read_metadata
from splicewood.io.omissions import add_omissions, find_omission_files
from splicewood.io.options import DEFAULT_OPTIONS, ReadOptions
from splicewood.io.raw_tree import RawTree
from splicewood.io.trees import build_gene_tree, parse_all_trees, parse_tree_text, root_tree
from splicewood.text import format_count, format_items, format_names, quote_name
lazy from splicewood import resources

MAX_CANDIDATE_TREES = 10_000


def read_family(
    path: StrPath, table: StrPath | None = None, options: ReadOptions = DEFAULT_OPTIONS, need_lengths: bool = False
) -> Family:
    """Read a gene family from a tree and an exon table.

    Parameters
    ----------
    path : str or path-like
        The tree file. Without `table`: a family directory, a ThorAxe directory or a combined PhyloSofS file.
    table : str or path-like, optional
        The exon table, or a directory that contains it.
    options : ReadOptions
        Settings that resolve ambiguous input.
    need_lengths : bool
        Whether a missing or negative branch length raises `InputError`.

    Returns
    -------
    Family
        The family, without the leaves that have no transcripts.

    Examples
    --------
    >>> import splicewood as sw
    >>> from pathlib import Path
    >>> _ = Path("tree.nwk").write_text("(human,mouse);")
    >>> with open("exons.csv", "w") as file:
    ...     print("gene,transcript,exons", "human,t1,e1 e2", "mouse,t1,e1", sep=chr(10), file=file)
    >>> sw.read_family("tree.nwk", "exons.csv").exons
    ('e1', 'e2')
    """
    tree, exons, sources = read_inputs(path, table, options)
    family = build_family(tree, exons, options, need_lengths)
    family = replace(family, name=derive_family_name(Path(path if table is None else table)), sources=sources)
    table_path = Path(exons.path or path)
    if metadata_path := find_metadata_file(table_path):
        family = read_metadata(family, InputFile(metadata_path))
    family = mark_duplications(thoraxe.add_exon_coordinates(family, table_path))
    return add_omissions(add_exon_lengths(family, table_path), [*map(InputFile, find_omission_files(table_path))])


def read_rivals(
    table: StrPath, trees: Sequence[StrPath], options: ReadOptions = DEFAULT_OPTIONS, need_lengths: bool = False
) -> dict[str, Family]:
    """Read one exon table with each of several candidate gene trees.

    Parameters
    ----------
    table : str or path-like
        The exon table, or a directory that contains it.
    trees : sequence of str or path-like
        Tree files, each with one or more trees.
    options : ReadOptions
        Settings that resolve ambiguous input.
    need_lengths : bool
        Whether a missing or negative branch length raises `InputError`.

    Returns
    -------
    dict of str to Family
        A family per tree, keyed by the file path and, in a file of several trees, the tree number.

    Examples
    --------
    >>> import splicewood as sw
    >>> from pathlib import Path
    >>> _ = Path("trees.nwk").write_text("((a,b),c); ((a,c),b);")
    >>> with open("exons.csv", "w") as file:
    ...     print("gene,transcript,exons", "a,t,e1 e2", "b,t,e1", "c,t,e1", sep=chr(10), file=file)
    >>> list(sw.read_rivals("exons.csv", ["trees.nwk"]))
    ['trees.nwk, tree 1', 'trees.nwk, tree 2']
    """
    input_file, families = open_table_file(table, options), dict[str, Family]()
    exons: ExonTable | None = None
    for path in trees:
        file = InputFile(path, options.encoding)
        named_trees = parse_all_trees(file, options)
        limits.check_limit(len(families) + len(named_trees), MAX_CANDIDATE_TREES, "trees to rank", file.path)
        tree_source = file.to_source("tree")
        for tree_number, (name, tree) in enumerate(named_trees, 1):
            if exons is None:
                exons, sources = read_exons(input_file, options, [tree.names[leaf] for leaf in tree.list_leaves()])
                sources.insert(0, input_file.to_source("table"))
            family_sources = (*sources, *thoraxe.reconcile_identifiers(tree, exons), tree_source)
            label = (
                f"{file.path}, tree {tree_number}{f' ({name})' if name else ''}" if len(named_trees) > 1 else file.path
            )
            if label in families:
                raise InputError("this file is given twice", file.path)
            families[label] = replace(build_family(tree, exons, options, need_lengths), sources=family_sources)
    return families


def list_example_names() -> list[str]:
    """Return the sorted names of the bundled families."""
    return sorted(
        directory.name for directory in _get_examples_directory().iterdir() if (directory / "exons.tsv").is_file()
    )


def get_example_path(name: str) -> Path:
    """Return the directory of the bundled family `name`, which is case-insensitive."""
    for example_name in list_example_names():
        if example_name.casefold() == name.casefold():
            return _get_examples_directory() / example_name
    raise InputError(f"there is no example {quote_name(name)}, only {format_names(list_example_names())}")


def example_family(name: str = "MAG") -> Family:
    """Read a bundled example family.

    Parameters
    ----------
    name : str
        The case-insensitive name of the example.

    Returns
    -------
    Family
        The example family.

    Examples
    --------
    >>> import splicewood as sw
    >>> sw.example_family("mag").name
    'MAG'
    """
    return read_family(get_example_path(name))


def family_from(
    tree: str | ete3.Tree,
    rows: Iterable[tuple[str, str, str | Sequence[str]]],
    options: ReadOptions = DEFAULT_OPTIONS,
) -> Family:
    """Build a gene family from in-memory objects.

    Parameters
    ----------
    tree : str or ete3.Tree
        Newick text or a tree. A root with three or more children requires a leading `[&R]`, or `keep_root`.
    rows : iterable of (str, str, str or sequence of str)
        The gene, name and exons of each transcript. A string of exons is split at whitespace.
    options : ReadOptions
        Settings for rooting and name matching.

    Returns
    -------
    Family
        The family, without the leaves that have no transcripts.

    Examples
    --------
    >>> import splicewood as sw
    >>> sw.family_from("(human,mouse);", [("human", "t1", "e1 e2"), ("mouse", "t1", ["e1"])]).exons
    ('e1', 'e2')
    """
    raw_tree = parse_tree_text(tree, None, options) if isinstance(tree, str) else from_ete(tree)
    table = ExonTable()
    for line, (gene, name, exons) in enumerate(rows, 1):
        table.add_transcript(gene, name, exons.split() if isinstance(exons, str) else exons, line)
    if not table.genes:
        raise InputError("there are no transcripts")
    return mark_duplications(build_family(raw_tree, table, options, need_lengths=False))


def build_family(tree: RawTree, table: ExonTable, options: ReadOptions, need_lengths: bool) -> Family:
    """Root `tree`, match its leaves to the genes of `table`, and return the canonical family."""
    tree = root_tree(tree, options)
    genes, report = match_genes_to_leaves(
        tree, {gene: table.get_first_line(gene) for gene in table.genes}, options, table.path
    )
    pruned_tree = build_gene_tree(tree, genes, need_lengths)
    family = add_species(build_canonical_family(pruned_tree, table.genes), table.species)
    family = add_names(family, table.display_names, table.symbols)
    limits.check_limit(len(genes) * len(family.exons), limits.MAX_GENES_BY_EXONS, "genes times exons", table.path)
    notes = (*table.notes, *_generate_tree_notes(tree, report, options), *_generate_exon_order_notes(table, family))
    return replace(family, pruned_leaves=report.unmatched_leaves, dropped_genes=report.unmatched_genes, notes=notes)


def _generate_tree_notes(tree: RawTree, report: NameReport, options: ReadOptions) -> Iterable[str]:
    if f":note={INFERRED_TREE_TAG}]" in tree.text:
        yield "The gene tree was inferred from the aligned exons."
    if options.tree is not None:
        yield f"Tree {quote_name(str(options.tree))} of the file was used."
    if options.outgroup:
        yield f"The tree was rooted on the outgroup {format_names(options.outgroup)}."
    if options.midpoint:
        yield "The tree was rooted at its midpoint."
    if renamed_genes := [
        f"{quote_name(gene)} as {quote_name(leaf)}" for gene, leaf in report.matched.items() if gene != leaf
    ]:
        yield f"Genes found in the tree under other names: {format_items(renamed_genes)}."
    if negative_count := sum(length is not None and length < 0 for length in tree.lengths):
        negative_lengths = format_count(negative_count, "negative branch length")
        yield f"{negative_lengths} counted as missing; lengths do not affect the cost."


def _generate_exon_order_notes(table: ExonTable, family: Family) -> Iterable[str]:
    exon_by_label = {label: exon for exon, labels in enumerate(family.exon_labels) for label in labels}
    label_sequences = {
        labels for leaf in family.tree.leaves for labels in table.genes[family.tree.names[leaf]].values()
    }
    if any(
        indices != sorted(indices)
        for indices in (list(map(exon_by_label.__getitem__, sequence)) for sequence in label_sequences)
    ):
        yield "Transcripts disagree on the order of exons. This does not affect the cost."


def _get_examples_directory() -> Path:

    return Path(resources.__file__).with_name("examples")
