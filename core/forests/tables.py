"""A solution as table rows: ortholog groups and events. Rows number solutions and trees from 1."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import itemgetter
from typing import Literal, NamedTuple

import numpy as np

from splicewood.errors import InputError
from splicewood.family import Family
from splicewood.forests.forest_set import ForestSet
from splicewood.io.atomic import StrPath
from splicewood.io.table_files import Cell, write_table


class OrthologRow(NamedTuple):
    """One name of a transcript. Transcripts of one tree are orthologs, except `paralogs`. Files omit the indices."""

    solution: int
    tree: int
    gene: str
    transcript: str
    born_in: str  # the gene where the tree is born, at the latest, once it is cut at its forced links
    source: int | None  # extended model: the tree from which this one is born
    size: int  # of the tree, in leaves
    support: float | None  # the share of optimal forests with this tree
    exons: str
    forced_link: bool | None  # the tree contains one; None if not established
    tree_index: int
    gene_index: int
    transcript_index: int
    paralogs: str = ""  # `gene|transcript` for each paralogous gene in the tree, separated by `; `
    species: str = ""
    symbol: str = ""
    name: str = ""
    isoform_fraction: float | None = None


class EventRow(NamedTuple):
    """One event, in a gene or on the branch above it. Gains and losses are the gene's own, and belong to no tree."""

    solution: int
    tree: int | None
    gene: str
    parent: str | None
    event: Literal["birth", "death", "change", "gain", "loss"]
    exon: str | None
    before: str | None  # of a change: the exon's label, or None if it is left out
    after: str | None
    cost: float | None  # None if the method has no costs
    certain: bool | None  # of a change: False if another history, as parsimonious, differs
    source: int | None  # extended model, of a birth and its changes: the tree whose transcript in the parent it is from
    support: float | None  # of the branch; for a death, of the branch that ends at the parent
    forced_link: bool | None  # the branch is one, or for a birth, the tree contains one; None if not established
    tree_index: int | None
    gene_index: int
    exon_index: int | None


def format_transcript(family: Family, index: int) -> str:
    """Return the transcript at `index` as `gene|transcript`."""
    transcript = family.transcripts[index]
    return f"{family.tree.names[transcript.gene]}|{transcript.name}"


def validate_solution_index(result: ForestSet, solution: int) -> int:
    """Return `solution`. Raise `InputError` unless it indexes `result.solutions`."""
    if solution not in range(len(result.solutions)):
        raise InputError(f"there is no solution {solution!r}: it must be from 0 to {len(result.solutions) - 1}")
    return solution


def ortholog_rows(result: ForestSet, solution: int = 0) -> list[OrthologRow]:
    """Return the transcripts of one forest, grouped by tree.

    Parameters
    ----------
    result : Result
        The forests.
    solution : int
        The index of the forest, from 0.

    Returns
    -------
    list of OrthologRow
        One named tuple for each name of each transcript.

    Examples
    --------
    >>> import splicewood as sw
    >>> result = sw.infer(sw.example_family("MAG"))
    >>> row = sw.ortholog_rows(result)[0]
    >>> row.tree, row.gene, row.transcript
    (1, 'fugu', 'L-tail')
    """
    family, names, rows = result.family, result.family.tree.names, []
    for tree_number, tree_index in enumerate(result.solutions[validate_solution_index(result, solution)].trees, 1):
        tree, source = result.trees[tree_index], result.get_source_number(tree_index)
        support = tree.support if result.evidence.has_support else None
        is_forced, leaves = result.has_forced_link(tree_index), tree.leaves.tolist()
        for leaf, birth_gene in zip(leaves, result.get_birth_genes(tree_index), strict=True):
            transcript = family.transcripts[leaf]
            gene, exons = transcript.gene, " ".join(family.labels(transcript.exons, transcript.variants))
            other_fields = (
                names[birth_gene],
                source,
                len(tree.leaves),
                support,
                exons,
                is_forced,
                tree_index,
                gene,
                leaf,
                "; ".join(format_transcript(family, other) for other in family.list_paralogs(leaf, leaves)),
            )
            rows += [
                OrthologRow(
                    solution + 1,
                    tree_number,
                    row.gene,
                    row.transcript,
                    *other_fields,
                    row.species,
                    row.symbol,
                    row.name,
                    row.isoform_fraction,
                )
                for row in family.list_metadata(leaf)
            ]
    return rows


def event_rows(result: ForestSet, solution: int = 0) -> list[EventRow]:
    """Return the events of one forest: those of each tree from its root down, then the genes' exon gains and losses.

    Parameters
    ----------
    result : Result
        The forests.
    solution : int
        The index of the forest, from 0.

    Returns
    -------
    list of EventRow
        One named tuple for each event. Their costs sum to the cost of the forest.

    Examples
    --------
    >>> import splicewood as sw
    >>> result = sw.infer(sw.example_family("MAG"))
    >>> sum(row.cost for row in sw.event_rows(result))
    31
    """
    family, costs, rows = result.family, result.evidence.event_costs, []
    names, parents = family.tree.names, family.tree.parents
    template = EventRow(
        solution + 1, None, "", None, "gain", None, None, None, 0, None, None, None, None, None, 0, None
    )

    def locate_row(gene: int, row: EventRow) -> EventRow:
        return row._replace(
            gene=names[gene], gene_index=gene, parent=None if parents[gene] < 0 else names[parents[gene]]
        )

    for tree_number, tree_index in enumerate(result.solutions[validate_solution_index(result, solution)].trees, 1):
        forced_genes = result.get_forced_links(tree_index)
        for branch in reversed(result.history(tree_index)):
            if not (branch.born or branch.changes or branch.deaths):
                continue
            support = branch.support if result.evidence.has_support else None
            is_forced = (
                None if forced_genes is None else bool(forced_genes) if branch.born else branch.gene in forced_genes
            )
            row = locate_row(
                branch.gene,
                template._replace(tree=tree_number, tree_index=tree_index, support=support, forced_link=is_forced),
            )
            source = result.get_source_number(tree_index) if branch.born else None
            if branch.born:
                rows.append(row._replace(event="birth", cost=costs and (0 if source else costs.birth), source=source))
            for change in branch.changes:
                exon, states = change.exon, (change.before, change.after)
                before, after = (
                    None if variant is None else family.get_exon_label(exon, variant) for variant in states
                )
                change_row = row._replace(
                    event="change", cost=costs and costs.change, exon=family.exons[exon], exon_index=exon
                )
                rows.append(change_row._replace(before=before, after=after, certain=change.certain, source=source))
            rows += [
                locate_row(child, row._replace(event="death", cost=costs and costs.death)) for child in branch.deaths
            ]
    for gene, gained, lost in iterate_gene_events(result):
        row = locate_row(gene, template)
        rows += [row._replace(event="gain", exon=family.exons[exon], exon_index=exon) for exon in gained]
        rows += [row._replace(event="loss", exon=family.exons[exon], exon_index=exon) for exon in lost]
    return rows


def iterate_gene_events(result: ForestSet) -> Iterator[tuple[int, list[int], list[int]]]:
    """Yield (gene, exons gained, exons lost) from the root down, for each gene with such events."""
    is_present = result.statuses > 0
    differs = is_present[:-1] != is_present[list(result.family.tree.parents[:-1])]
    for gene in reversed(np.flatnonzero(differs.any(axis=1)).tolist()):
        exons = np.flatnonzero(differs[gene])
        yield gene, exons[is_present[gene, exons]].tolist(), exons[~is_present[gene, exons]].tolist()


def write_orthologs(result: ForestSet, path: StrPath, solutions: Iterable[int] = (0,)) -> None:
    """Write the rows of `ortholog_rows` to a file.

    Parameters
    ----------
    result : Result
        The forests.
    path : str or path-like
        The output file: CSV or xlsx by its suffix, and otherwise TSV.
    solutions : iterable of int
        The indices of the forests to write, from 0.

    Examples
    --------
    >>> import splicewood as sw
    >>> result = sw.infer(sw.example_family("MAG"))
    >>> sw.write_orthologs(result, "orthologs.tsv")
    """
    _write_rows(result, path, solutions, OrthologRow._fields, ortholog_rows)


def write_events(result: ForestSet, path: StrPath, solutions: Iterable[int] = (0,)) -> None:
    """Write the rows of `event_rows` to a file.

    Parameters
    ----------
    result : Result
        The forests.
    path : str or path-like
        The output file: CSV or xlsx by its suffix, and otherwise TSV.
    solutions : iterable of int
        The indices of the forests to write, from 0.

    Examples
    --------
    >>> import splicewood as sw
    >>> result = sw.infer(sw.example_family("MAG"))
    >>> sw.write_events(result, "events.csv")
    """
    _write_rows(result, path, solutions, EventRow._fields, event_rows)


def _write_rows(
    result: ForestSet,
    path: StrPath,
    solutions: Iterable[int],
    fields: Sequence[str],
    get_rows: Callable[[ForestSet, int], Iterable[Sequence[Cell]]],
) -> None:
    header = [field for field in fields if not field.endswith("_index")]
    select_cells = itemgetter(*map(fields.index, header))
    rows = (select_cells(row) for solution in solutions for row in get_rows(result, solution))
    write_table(path, header, rows, result.family.paths)
