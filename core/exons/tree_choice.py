"""The choice of a family's gene tree: the user's, else the species tree, else an inferred one."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from splicewood.errors import NameReport, UnrootedTreeError
from splicewood.exons.annotation import Gene
from splicewood.io.exon_evidence import AlignedExon
from splicewood.io.matching import make_match_key, match_genes_to_leaves
from splicewood.io.options import ReadOptions
from splicewood.io.raw_tree import RawTree
from splicewood.io.trees import build_gene_tree, root_tree
from splicewood.jobs import Job
from splicewood.text import format_names
from splicewood.tree import GeneTree
lazy from splicewood.exons.gene_tree import infer_gene_tree, root_gene_tree


class TreeChoice(NamedTuple):
    """A rooted gene tree, the species tree of its genes' species, and how it was obtained."""

    tree: GeneTree
    report: NameReport
    species_tree: GeneTree | None
    notes: tuple[str, ...]
    is_inferred: bool = False


class TreeChooser:
    """Chooses the tree of the `genes` that are named in `retained_names`. A gene without a species is its own."""

    def __init__(self, genes: Sequence[Gene], retained_names: Collection[str], options: ReadOptions, job: Job):
        self._genes, self._options, self._job = genes, options, job
        self._species = {gene.name: gene.species or gene.name for gene in genes if gene.name in retained_names}
        # A paralog that the filters removed still shows that the remaining genes need not be orthologs.
        self._has_paralogs = len({gene.species or gene.name for gene in genes}) < len(genes)

    def choose_tree(
        self,
        user_tree: RawTree | None,
        species_tree: RawTree | None,
        get_alignments: Callable[[], Sequence[AlignedExon]],
    ) -> TreeChoice:
        """Return the tree. Rooting options apply to `user_tree`, else `species_tree`, else the inferred tree."""
        options, species_names = self._options, sorted(set(self._species.values()))
        if user_tree and self._is_species_tree(user_tree):
            user_tree, species_tree = None, species_tree or user_tree
        pruned_tree, notes = None, list[str]()
        if species_tree:
            species_tree = root_tree(species_tree, ReadOptions(keep_root=True) if user_tree else options)
            options = options if user_tree else replace(options, outgroup=(), midpoint=False)
            leaves = _match_species(species_tree, species_names)
            if missing_names := sorted(set(species_names) - set(leaves.values())):
                notes.append(f"The species tree was not used: it lacks {format_names(missing_names)}.")
            else:
                pruned_tree = build_gene_tree(species_tree, leaves)
        if user_tree:
            return self._root_user_tree(user_tree, pruned_tree, notes)
        if pruned_tree and not self._has_paralogs:
            raw_tree = RawTree.from_gene_tree(pruned_tree)
            gene_by_species = {species: gene for gene, species in self._species.items()}
            raw_tree.names = [gene_by_species.get(name, name) for name in raw_tree.names]
            tree, report = self._match_tree(raw_tree, ReadOptions())
            return TreeChoice(
                tree, report, pruned_tree, ("The gene tree is the species tree: each species has one gene.",)
            )

        raw_tree = infer_gene_tree(get_alignments(), self._species, pruned_tree, self._job)
        if options.outgroup or options.midpoint:
            method = "rooted as requested"
        elif pruned_tree:
            method = "rooted by the fewest duplications and losses, with weak branches resolved by the species tree"
        else:
            method = f"rooted by {'the fewest duplications, and then ' * self._has_paralogs}a molecular clock"
        notes.append(f"The gene tree was inferred from the aligned exons, and {method}.")
        return TreeChoice(*self._match_tree(raw_tree, options), pruned_tree, tuple(notes), is_inferred=True)

    def _is_species_tree(self, tree: RawTree) -> bool:
        """Return whether the leaves of `tree` name species of which some have several genes, and name no gene."""
        leaf_names = {tree.names[leaf] for leaf in tree.list_leaves()}
        species_names = set(self._species.values())
        return (
            self._has_paralogs
            and not self._options.renames
            and all(leaf_names.isdisjoint({gene.name, *gene.aliases}) for gene in self._genes)
            and len(_match_species(tree, species_names)) == len(species_names)
        )

    def _root_user_tree(self, raw_tree: RawTree, species_tree: GeneTree | None, notes: list[str]) -> TreeChoice:
        try:
            tree, report = self._match_tree(raw_tree, self._options)
        except UnrootedTreeError:
            if not species_tree and len(set(self._species.values())) == len(self._species):
                raise
            tree, report = self._match_tree(raw_tree, replace(self._options, keep_root=True))
            tree, _ = self._match_tree(
                root_gene_tree(tree, self._species, species_tree), ReadOptions(drop_unmatched=True)
            )
            notes.append(f"The gene tree was rooted by the fewest duplications{' and losses' * bool(species_tree)}.")
        return TreeChoice(tree, report, species_tree, tuple(notes))

    def _match_tree(self, raw_tree: RawTree, options: ReadOptions) -> tuple[GeneTree, NameReport]:
        rooted_tree, leaves, report = match_leaves(raw_tree, self._genes, options, self._species)
        return build_gene_tree(rooted_tree, leaves), report


def _match_species(tree: RawTree, species_names: Collection[str]) -> dict[int, str]:
    """Return the name in `species_names` of each leaf that has one, in any case and punctuation."""
    leaves_by_key = defaultdict(list)
    for leaf in tree.list_leaves():
        leaves_by_key[make_match_key(tree.names[leaf])].append(leaf)
    names = {}
    for name in species_names:
        candidates = leaves_by_key[make_match_key(name)]
        if len(leaves := [leaf for leaf in candidates if tree.names[leaf] == name] or candidates) == 1:
            names[leaves[0]] = name
    return names


def match_leaves(
    tree: RawTree, genes: Sequence[Gene], options: ReadOptions, required_genes: Collection[str]
) -> tuple[RawTree, dict[int, str], NameReport]:
    """Return the rooted tree, the gene of `required_genes` at each leaf, and the report of unmatched names.

    A leaf may name a gene by any of its identifiers, or by its species if that has one gene in the family.
    """
    leaves = {tree.names[leaf] for leaf in tree.list_leaves()}
    leaf_by_gene = {gene.name: gene.name for gene in genes if gene.name in leaves} | dict(options.renames)
    strategies: list[tuple[Callable[[Gene], set[str]], Callable[[str], str]]] = [
        (lambda gene: gene.aliases, str),
        (lambda gene: {gene.name, *gene.aliases}, make_match_key),
        (lambda gene: {gene.species} - {""}, make_match_key),
    ]
    for get_names, normalise in strategies:
        genes_by_key, unmatched_leaves = defaultdict(set), defaultdict(list)
        for gene in genes:
            for name in get_names(gene):
                genes_by_key[normalise(name)].add(gene.name)
        for leaf in sorted(leaves - set(leaf_by_gene.values())):
            unmatched_leaves[normalise(leaf)].append(leaf)
        for key, candidates in unmatched_leaves.items():
            if len(candidates) == len(genes_by_key[key]) == 1:
                leaf_by_gene.setdefault(min(genes_by_key[key]), candidates[0])

    # An outgroup may also be given by its gene name.
    outgroup_names = [part for name in options.outgroup for part in ([name] if name in leaves else name.split(","))]
    outgroup = tuple(name if name in leaves else leaf_by_gene.get(name.strip(), name) for name in outgroup_names)
    gene_names = {gene.name for gene in genes}
    renames = tuple(
        (gene, leaf) for gene, leaf in leaf_by_gene.items() if gene in required_genes or gene not in gene_names
    )
    options = replace(options, outgroup=outgroup, renames=renames)
    tree = root_tree(tree, options)
    return tree, *match_genes_to_leaves(tree, dict.fromkeys(required_genes, 0), options, tree.path)
