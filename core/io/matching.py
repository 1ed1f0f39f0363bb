"""Matching of the table's gene names to the tree's leaf names."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping

from splicewood.errors import GenesNotInTreeError, InputError, NameReport, NearMatchError
from splicewood.io.options import ReadOptions
from splicewood.io.raw_tree import RawTree
from splicewood.text import fold_name, format_count, format_items, format_names, quote_name

_VERSION = re.compile(r"(?<=.)\.[0-9]+$")
_MAX_NEAR_MATCHES = 5
_TYPO_LENGTHS = range(5, 41)  # in shorter names, a one-letter difference is usually significant


def make_match_key(name: str) -> str:
    """Return `name` case-folded, without punctuation or a version suffix."""
    return fold_name(_VERSION.sub("", name)) or name


def find_near_matches(names: Collection[str], candidates: Iterable[str]) -> dict[str, tuple[str, ...]]:
    """Return, by name, the `candidates` with an equal match key, then those that differ by one typo."""
    if not names:
        return {}
    keys_by_name = {name: _make_index_keys(name) for name in names}
    index: dict[str, list[str]] = {key: [] for name_keys in keys_by_name.values() for key in name_keys}
    for candidate in sorted(candidates):
        for key in _make_index_keys(candidate):
            if key in index and len(index[key]) < _MAX_NEAR_MATCHES:
                index[key].append(candidate)
    near_matches = {
        name: [candidate for key in name_keys for candidate in index[key]] for name, name_keys in keys_by_name.items()
    }
    return {
        name: tuple(dict.fromkeys(matches))[:_MAX_NEAR_MATCHES] for name, matches in near_matches.items() if matches
    }


def compare_names(leaves: Collection[str], genes: Collection[str], options: ReadOptions) -> NameReport:
    """Match `genes` to `leaves`, applying `options.renames` and `options.near_matches`."""
    renames = dict(options.renames)
    for gene, leaf in renames.items():
        if gene not in genes or leaf not in leaves:
            reason = f"{quote_name(gene)} is not a gene of the table" if gene not in genes else "there is no such leaf"
            raise InputError(f"cannot read gene {quote_name(gene)} as leaf {quote_name(leaf)}: {reason}")
    matched = {gene: renames.get(gene, gene) for gene in genes if gene in renames or gene in leaves}
    leaf_counts = Counter(matched.values())
    for leaf in (leaf for leaf, count in leaf_counts.items() if count > 1):
        conflicting_genes = format_names(sorted(gene for gene in matched if matched[gene] == leaf))
        raise InputError(f"genes {conflicting_genes} cannot all be leaf {quote_name(leaf)}")
    if options.near_matches == "accept":
        leaf_by_key = _index_unique_match_keys(leaf for leaf in leaves if leaf not in leaf_counts)
        gene_by_key = _index_unique_match_keys(gene for gene in genes if gene not in matched)
        matched |= {gene: leaf_by_key[key] for key, gene in gene_by_key.items() if key in leaf_by_key}

    unmatched_genes = sorted(gene for gene in genes if gene not in matched)
    unmatched_leaves = sorted(set(leaves) - set(matched.values()))
    near_matches = find_near_matches(unmatched_genes, unmatched_leaves)
    if unmatched_genes:
        # Also report a second spelling of a matched gene: dropping it would lose some of that gene's transcripts.
        matched_leaf_by_key = {make_match_key(leaf): leaf for leaf in sorted(matched.values())}
        near_matches = {
            gene: (matched_leaf_by_key[make_match_key(gene)],)
            for gene in unmatched_genes
            if make_match_key(gene) in matched_leaf_by_key
        } | near_matches
    return NameReport(
        dict(sorted(matched.items())),
        tuple(unmatched_genes),
        tuple(unmatched_leaves),
        dict(sorted(near_matches.items())),
    )


def match_genes_to_leaves(
    tree: RawTree, lines: Mapping[str, int], options: ReadOptions, path: str | None = None
) -> tuple[dict[int, str], NameReport]:
    """Return the gene name by leaf index, and the report. `lines` has each gene's first line in `path`."""
    leaves = tree.list_leaves()
    report = compare_names({tree.names[leaf] for leaf in leaves}, lines, options)
    missing_genes = sorted(report.unmatched_genes, key=lines.__getitem__)
    if missing_genes and not (options.drop_unmatched and report.matched):
        raise GenesNotInTreeError(_describe_missing_genes(missing_genes, report), path, lines[missing_genes[0]], report)
    near_genes = [gene for gene in missing_genes if gene in report.near and options.near_matches != "ignore"]
    if near_genes:
        reason = (
            f"not dropped, because they nearly match leaves of the tree: {_format_near_matches(near_genes, report)}. "
            f"{_format_rename_hint(near_genes, report)}; if they are different genes, give --near-matches ignore"
        )
        raise NearMatchError(reason, path, lines[near_genes[0]], report)
    gene_by_leaf = {leaf: gene for gene, leaf in report.matched.items()}
    return {leaf: gene_by_leaf[tree.names[leaf]] for leaf in leaves if tree.names[leaf] in gene_by_leaf}, report


def check_distinct_leaves(tree: RawTree, leaves: Iterable[int]) -> None:
    """Raise InputError if two of `leaves` have the same name."""
    first_leaf_by_name: dict[str, int] = {}
    for leaf in sorted(leaves, key=tree.offsets.__getitem__):
        first_leaf = first_leaf_by_name.setdefault(tree.names[leaf], leaf)
        if first_leaf != leaf:
            first_error = tree.make_error("", first_leaf)
            location = f" (first at line {first_error.line}, column {first_error.column})" if first_error.line else ""
            raise tree.make_error(
                f"duplicate leaf: {quote_name(tree.names[leaf])} is in the tree twice{location}", leaf
            )


def _make_index_keys(name: str) -> list[str]:
    """Return the index keys of `name`: its match key, then that key's single-letter deletions.

    Digits are never deleted, since distinct accessions may differ by one digit.
    """
    key = make_match_key(name)
    if len(key) not in _TYPO_LENGTHS:
        return [f"={key}"]
    deletions = [key[:index] + key[index + 1 :] for index, letter in enumerate(key) if letter.isalpha()]
    return [f"={key}", key, *deletions]


def _index_unique_match_keys(names: Iterable[str]) -> dict[str, str]:
    names_by_key = defaultdict(list)
    for name in names:
        names_by_key[make_match_key(name)].append(name)
    return {key: group[0] for key, group in names_by_key.items() if len(group) == 1}


def _describe_missing_genes(missing_genes: list[str], report: NameReport) -> str:
    verb = "is" if len(missing_genes) == 1 else "are"
    count_text = f"{format_count(len(missing_genes), 'gene')} of the table {verb} not in the tree"
    summary = count_text if report.matched else "no gene of the table is in the tree"
    sentences = [f"{summary}: {_format_near_matches(missing_genes, report)}"]
    if report.unmatched_leaves and len(report.near) < len(missing_genes):
        sentences.append(f"Leaves without transcripts: {format_names(report.unmatched_leaves)}")
    drop_hint = ", or leave such genes out with --drop-unmatched" if report.matched else ""
    return ". ".join([*sentences, _format_rename_hint(missing_genes, report) + drop_hint])


def _format_near_matches(genes: list[str], report: NameReport) -> str:
    genes = sorted(genes, key=lambda gene: gene not in report.near)
    hint_by_gene = {gene: f" (the tree has {format_names(leaves, 2)})" for gene, leaves in report.near.items()}
    return format_items([quote_name(gene) + hint_by_gene.get(gene, "") for gene in genes])


def _format_rename_hint(genes: list[str], report: NameReport) -> str:
    unmatched_leaves = set(report.unmatched_leaves)
    pairs = [(gene, report.near[gene][0]) for gene in genes if gene in report.near]
    if any(leaf in unmatched_leaves and make_match_key(gene) == make_match_key(leaf) for gene, leaf in pairs):
        return "Correct the names, or pair them with --near-matches accept or --rename GENE LEAF"
    return "Correct the names" + (", or pair them with --rename GENE LEAF" if unmatched_leaves else "")
