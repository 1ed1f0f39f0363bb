"""The pooled tables: transcript ages, the exon matrix, and event totals on the shared tree."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import lru_cache
from operator import itemgetter

import msgspec
import numpy as np

from splicewood.batch.journal import Journal
from splicewood.batch.outputs import BRANCHES, FAMILY_BRANCHES, MATRIX, TRANSCRIPTS, TREE
from splicewood.batch.run_file import BranchRow
from splicewood.batch.summary import FamilyStatistics, TreeMapper, TreeMapping
from splicewood.errors import InputError
from splicewood.io.atomic import write_text
from splicewood.io.family_documents import format_gene_tree
from splicewood.io.options import ReadOptions
from splicewood.io.table_files import format_cell, open_table_writer, write_table
from splicewood.io.trees import read_tree
from splicewood.tree import GeneTree

_AGE_COLUMNS = (
    "family",
    "gene",
    "transcript",
    "tree",
    "support",
    "born_in",
    "min_age",
    "min_age_in_ties",
    "dated_on",
    "forced_link",
)
_EVENT_COLUMNS = "family", "branch", "births", "deaths", "changes"
_decode_statistics = msgspec.msgpack.Decoder(FamilyStatistics).decode
_format_number = lru_cache(4096)(lambda number: f"{number:.10g}")


def find_shared_tree(journal: Journal, options: ReadOptions) -> GeneTree | None:
    """Return the candidate tree that the most families map to, if they are more than half of the solved ones."""
    best_tree, best_count = None, 0
    for path in journal.find_shared_tree_candidates():
        with suppress(InputError):
            mapper, mapped_count, solved_count = TreeMapper(read_tree(path, options), options), 0, 0
            for tree in journal.iterate_trees():
                mapped_count, solved_count = mapped_count + (mapper.map_tree(tree).nodes is not None), solved_count + 1
            if mapped_count > max(best_count, solved_count / 2):
                best_tree, best_count = mapper.shared_tree, mapped_count
    return best_tree


def write_pooled_tables(journal: Journal, mapper: TreeMapper) -> list[BranchRow]:
    """Write the pooled tables and return the branch totals. Without a shared tree, write only the ages."""
    shared_tree, output_directory = mapper.shared_tree, journal.output_directory
    totals = np.zeros((len(shared_tree or ()), 8))  # the 6 event columns, births at family roots, and the family count
    with ExitStack() as files:
        add_ages = files.enter_context(open_table_writer(output_directory / TRANSCRIPTS, _AGE_COLUMNS))
        if shared_tree:
            taxa = [shared_tree.names[leaf] for leaf in shared_tree.leaves]
            add_exons = files.enter_context(open_table_writer(output_directory / MATRIX, ["exon", *taxa]))
            add_events = files.enter_context(open_table_writer(output_directory / FAMILY_BRANCHES, _EVENT_COLUMNS))
        for family, tree, serialised in journal.iterate_statistics():
            mapping, statistics = mapper.map_tree(tree), _decode_statistics(serialised)
            add_ages(_iterate_age_rows(family, statistics, mapping))
            if shared_tree and mapping.nodes:
                add_exons(_iterate_exon_rows(family, statistics, mapping, shared_tree))
                add_events(
                    (format_cell(family), format_cell(branch), *map(_format_number, events[:3]))
                    for branch, events in zip(mapping.names[:-1], statistics.events, strict=False)
                    if any(events[:3])
                )
                nodes = list(mapping.nodes)
                totals[nodes, :6] += statistics.events
                totals[nodes[-1], 6] += statistics.events[-1][0]
                totals[nodes, 7] += 1
    if shared_tree is None:
        return []
    branches = [_make_branch_row(shared_tree, node, row) for node, row in enumerate(totals.tolist())]
    write_table(
        output_directory / BRANCHES, BranchRow.__struct_fields__, map(msgspec.structs.astuple, reversed(branches))
    )
    write_text(output_directory / TREE, format_gene_tree(shared_tree))
    return branches


def _iterate_age_rows(family: str, statistics: FamilyStatistics, mapping: TreeMapping) -> Iterator[tuple[str, ...]]:
    family, depths = format_cell(family), mapping.depths
    genes, names = list(map(format_cell, mapping.gene_names)), list(map(format_cell, mapping.names))
    dated_on = "" if depths is None else "shared tree" if mapping.nodes else "own tree"
    age = min_age = ""
    for name, tree, support, forced_link, gene, birth_gene, youngest_birth_gene in statistics.transcripts:
        if depths:
            age, min_age = (
                _format_number(depths[gene] - depths[birth_gene]),
                _format_number(depths[gene] - depths[youngest_birth_gene]),
            )
        yield family, genes[gene], name, tree, support, names[birth_gene], age, min_age, dated_on, forced_link


def _iterate_exon_rows(
    family: str, statistics: FamilyStatistics, mapping: TreeMapping, shared_tree: GeneTree
) -> Iterator[tuple[str, ...]]:
    """Yield the exon matrix rows of `family`. An absent species is `?`, because its gene may only be unannotated."""
    assert mapping.nodes
    column_by_node = {mapping.nodes[leaf]: column for column, leaf in enumerate(mapping.leaves)}
    select_statuses, prefix = (
        itemgetter(*(column_by_node.get(leaf, -1) for leaf in shared_tree.leaves)),
        format_cell(family),
    )
    for exon, statuses in statistics.exons:
        yield f"{prefix}:{exon}", *select_statuses(statuses + "?")


def _make_branch_row(shared_tree: GeneTree, node: int, totals: list[float]) -> BranchRow:
    births, deaths, changes, *means, root_births, families = totals
    return BranchRow(
        shared_tree.names[node],
        None if node == shared_tree.root else shared_tree.names[shared_tree.parents[node]],
        shared_tree.lengths[node],
        *map(round, (families, births, deaths, changes, root_births)),
        *(round(mean, 6) for mean in means),
    )
