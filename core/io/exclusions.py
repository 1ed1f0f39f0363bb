"""Removal of user-selected genes and transcripts from a family, before it is solved."""

from dataclasses import dataclass, replace

from splicewood.errors import InputError
from splicewood.family import Family, LeftOut
from splicewood.io.canonical import build_canonical_family, build_canonical_tree
from splicewood.io.raw_tree import RawTree

type TranscriptKey = tuple[str, str]  # gene name, transcript name


@dataclass(frozen=True, slots=True)
class Exclusions:
    """The names of excluded genes and transcripts. The name of an ancestor excludes its clade."""

    genes: frozenset[str] = frozenset()
    transcripts: frozenset[TranscriptKey] = frozenset()


def apply_exclusions(family: Family, exclusions: Exclusions) -> Family:
    """Return `family` without `exclusions`. Raise `InputError` if no transcript remains.

    Identical transcripts of a gene are excluded together. Ancestors that remain keep their names.
    """
    tree = family.tree
    is_excluded = [name in exclusions.genes for name in tree.names]
    for gene in reversed(range(tree.root)):
        is_excluded[gene] |= is_excluded[tree.parents[gene]]
    genes: dict[str, dict[str, tuple[str, ...]]] = {}
    left_out: list[LeftOut] = []
    for transcript in family.transcripts:
        gene_name = tree.names[transcript.gene]
        if is_excluded[transcript.gene] or any(
            (gene_name, name) in exclusions.transcripts for name in transcript.names
        ):
            left_out += [LeftOut(gene_name, name, "by choice", "excluded by the user") for name in transcript.names]
        else:
            labels = tuple(family.labels(transcript.exons, transcript.variants))
            genes.setdefault(gene_name, {}).update(dict.fromkeys(transcript.names, labels))
    if not left_out:
        return family
    if not genes:
        raise InputError("every transcript is left out, so there is nothing to solve")

    raw_tree = RawTree.from_gene_tree(tree)
    leaves = {tree.root - leaf: tree.names[leaf] for leaf in tree.leaves if tree.names[leaf] in genes}
    subset = build_canonical_family(build_canonical_tree(raw_tree, leaves), genes)
    lengths = dict(zip(family.exons, family.exon_lengths, strict=False))
    return replace(
        family,
        tree=subset.tree,
        exons=subset.exons,
        variants=subset.variants,
        transcripts=subset.transcripts,
        exon_lengths=tuple(lengths[exon] for exon in subset.exons) if lengths else (),
        left_out=(*family.left_out, *left_out),
    )
