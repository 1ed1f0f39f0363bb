"""Serialisation of a family: as part of a JSON document, or as the files of a family directory."""

from collections.abc import Mapping
from itertools import count, pairwise
from typing import Annotated, Any, NotRequired, TypedDict, cast

from msgspec import Meta

from splicewood.family import Family, LeftOut, LostGene, Source, Transcript, TranscriptMetadata
from splicewood.io import limits, newick
from splicewood.io.json_files import (
    Index,
    InputRecord,
    make_corrupt_file_error,
    make_input_records,
    replace_surrogates,
    validate_document,
)
from splicewood.tree import GeneTree

type Name = Annotated[str, Meta(min_length=1)]
type Labels = Annotated[list[str], Meta(description="Exons from 5' to 3', each as e5, or as e5=long for a variant.")]


class GeneRecord(TypedDict):
    """A node of the gene tree. Children come before their parent, and the root is last."""

    name: Name
    parent: Annotated[Index | None, Meta(description="An index into genes; null at the root.")]
    length: Annotated[float, Meta(ge=0, le=1.797e308)] | None
    duplication: bool


class ExonRecord(TypedDict):
    """An exon, and its variants in use, of which "" is the bare exon."""

    name: Name
    variants: list[str]
    length: NotRequired[Annotated[int, Meta(ge=1, lt=10**12, description="Its usual number of bases, if known.")]]


class TranscriptRecord(TypedDict):
    """A distinct transcript of a leaf gene. It has several names if the gene has identical transcripts."""

    gene: str
    names: Annotated[list[Name], Meta(min_length=1)]
    exons: Annotated[Labels, Meta(min_length=1)]


class Provenance(TypedDict):
    """Where the family came from, and how it was read."""

    name: str
    files: list[InputRecord]
    notes: list[str]


class LeftOutRecord(TypedDict):
    """A transcript that `splicewood exons` left out of the table."""

    gene: str
    transcript: str
    rule: str
    reason: str


class LostGeneRecord(TypedDict):
    """A gene that `splicewood exons` left out with all of its transcripts. The species is "" if unknown."""

    gene: str
    species: str


class MetadataRecord(TypedDict):
    """The annotation of one name of a transcript. Unknown values are omitted. Coordinates are 1-based, inclusive."""

    gene: str
    transcript: str
    name: NotRequired[str]
    symbol: NotRequired[str]
    species: NotRequired[str]
    tags: NotRequired[Annotated[str, Meta(description="Separated by commas.")]]
    support_level: NotRequired[int]
    tpm: NotRequired[Annotated[float, Meta(ge=0, le=1.797e308)]]
    sequence_id: NotRequired[str]
    strand: NotRequired[str]
    start: NotRequired[int]
    end: NotRequired[int]
    isoform_fraction: NotRequired[Annotated[float, Meta(ge=0, le=1, description="Of its gene's expression.")]]
    exon_coordinates: NotRequired[Annotated[str, Meta(description="Such as e1:101-250 e2:401-460.")]]
    non_coding_exons: NotRequired[Annotated[str, Meta(description="Separated by spaces.")]]


class DuplicationRecord(TypedDict):
    """A gene duplication. Transcripts of genes in two of its copies are paralogs, as are those of one species."""

    gene: str
    copies: Annotated[list[list[str]], Meta(description="The leaf genes below each child.")]


class FamilyDocument(TypedDict):
    """A gene family."""

    inputs: Provenance
    pruned_leaves: Annotated[list[str], Meta(description="Leaves of the tree that have no transcripts.")]
    dropped_genes: Annotated[list[str], Meta(description="Genes of the table that are not in the tree.")]
    genes: Annotated[list[GeneRecord], Meta(min_length=1, max_length=2 * limits.MAX_GENES)]
    exons: Annotated[list[ExonRecord], Meta(max_length=limits.MAX_EXONS)]
    transcripts: Annotated[list[TranscriptRecord], Meta(max_length=limits.MAX_TRANSCRIPTS)]
    left_out: NotRequired[list[LeftOutRecord]]
    lost_genes: NotRequired[list[LostGeneRecord]]
    metadata: NotRequired[list[MetadataRecord]]
    paralogs: NotRequired[list[DuplicationRecord]]


def make_family_document(family: Family) -> FamilyDocument:
    """Return the JSON-compatible document of `family`."""
    tree = family.tree
    exons = [
        ExonRecord(name=name, variants=list(variants))
        for name, variants in zip(family.exons, family.variants, strict=True)
    ]
    for exon, length in zip(exons, family.exon_lengths, strict=False):
        exon["length"] = length
    document: FamilyDocument = {
        "inputs": {
            "name": replace_surrogates(family.name),
            "files": make_input_records(family.sources),
            "notes": list(family.notes),
        },
        "pruned_leaves": list(family.pruned_leaves),
        "dropped_genes": list(family.dropped_genes),
        "genes": make_gene_records(tree),
        "exons": exons,
        "transcripts": [
            {
                "gene": tree.names[transcript.gene],
                "names": list(transcript.names),
                "exons": family.labels(transcript.exons, transcript.variants),
            }
            for transcript in family.transcripts
        ],
    }
    if family.left_out:
        document["left_out"] = [
            LeftOutRecord(gene=gene, transcript=transcript, rule=rule, reason=reason)
            for gene, transcript, rule, reason in family.left_out
        ]
    if family.lost_genes:
        document["lost_genes"] = [LostGeneRecord(gene=gene, species=species) for gene, species in family.lost_genes]
    if family.metadata:
        document["metadata"] = make_metadata_records(family)
    if any(tree.duplications):
        document["paralogs"] = _make_duplication_records(tree)
    return document


def _make_duplication_records(tree: GeneTree) -> list[DuplicationRecord]:
    leaf_names, leaf_indices = [tree.names[leaf] for leaf in tree.leaves], count()
    clades: list[slice] = []  # of `leaf_names`
    for children in tree.children:
        start = clades[children[0]].start if children else next(leaf_indices)
        clades.append(slice(start, clades[children[-1]].stop if children else start + 1))
    return [
        {"gene": tree.names[gene], "copies": [leaf_names[clades[child]] for child in tree.children[gene]]}
        for gene in reversed(range(len(tree)))
        if tree.duplications[gene]
    ]


def make_metadata_records(family: Family) -> list[MetadataRecord]:
    """Return the JSON-compatible records of the metadata of `family`."""
    return [
        cast("MetadataRecord", {name: value for name, value in row._asdict().items() if value not in ("", None)})
        for row in family.metadata
    ]


def family_to_dict(family: Family) -> dict[str, Any]:
    """Return the document of `family` as an untyped dict, for embedding in another document."""
    return dict(make_family_document(family))


def family_from_dict(document: Mapping[str, Any], path: str | None = None) -> Family:
    """Deserialise `document`, validating every invariant that the solvers require."""
    validated = validate_document(document, FamilyDocument, path)
    tree = tree_from_records(validated["genes"], path)
    exons = tuple(exon["name"] for exon in validated["exons"])
    variants = tuple(tuple(exon["variants"]) for exon in validated["exons"])
    limits.check_limit(len(tree.leaves) * len(exons), limits.MAX_GENES_BY_EXONS, "genes times exons", path)
    labels = Family(tree, exons, variants, ()).exon_labels
    state_by_label = {label: (exon, variant) for exon, row in enumerate(labels) for variant, label in enumerate(row)}
    leaf_by_name = {tree.names[leaf]: leaf for leaf in tree.leaves}
    transcripts = []
    for record in validated["transcripts"]:
        if record["gene"] not in leaf_by_name or not all(label in state_by_label for label in record["exons"]):
            raise make_corrupt_file_error(f"transcript {record['names'][0]} has an unknown gene or exon", path)
        exon_indices, variant_indices = zip(*map(state_by_label.__getitem__, record["exons"]), strict=True)
        if any(exon_index >= next_index for exon_index, next_index in pairwise(exon_indices)):
            raise make_corrupt_file_error(f"the exons of transcript {record['names'][0]} are out of order", path)
        transcripts.append(
            Transcript(leaf_by_name[record["gene"]], tuple(record["names"]), exon_indices, variant_indices)
        )

    keys = [(transcript.gene, transcript.name) for transcript in transcripts]
    if keys != sorted(set(keys)) or len(
        {(transcript.gene, transcript.exons, transcript.variants) for transcript in transcripts}
    ) < len(keys):
        raise make_corrupt_file_error("transcripts are repeated or out of order", path)
    if len({gene for gene, _ in keys}) < len(tree.leaves):
        raise make_corrupt_file_error("a leaf has no transcripts", path)
    used_labels = set().union(*(record["exons"] for record in validated["transcripts"]))
    if len(used_labels) < sum(map(len, labels)) or not all(labels) or len(set(exons)) < len(exons):
        raise make_corrupt_file_error("an exon is repeated, or in no transcript", path)
    inputs, lengths = validated["inputs"], tuple(exon.get("length", 0) for exon in validated["exons"])
    return Family(
        tree,
        exons,
        variants,
        tuple(transcripts),
        name=inputs["name"],
        sources=tuple(Source(**record) for record in inputs["files"]),
        pruned_leaves=tuple(validated["pruned_leaves"]),
        dropped_genes=tuple(validated["dropped_genes"]),
        notes=tuple(inputs["notes"]),
        exon_lengths=lengths if all(lengths) else (),
        left_out=tuple(LeftOut(**record) for record in validated.get("left_out", ())),
        lost_genes=tuple(LostGene(**record) for record in validated.get("lost_genes", ())),
        metadata=tuple(TranscriptMetadata(**record) for record in validated.get("metadata", ())),
    )


def make_gene_records(tree: GeneTree) -> list[GeneRecord]:
    """Return the JSON-compatible records of the genes of `tree`."""
    return [
        {"name": name, "parent": None if parent < 0 else parent, "length": length, "duplication": is_duplication}
        for name, parent, length, is_duplication in zip(
            tree.names, tree.parents, tree.lengths, tree.duplications, strict=True
        )
    ]


def tree_from_records(genes: list[GeneRecord], path: str | None) -> GeneTree:
    """Deserialise `genes`, validating that they form one tree in postorder without unary nodes."""
    parents = [-1 if gene["parent"] is None else gene["parent"] for gene in genes]
    stack: list[int] = []  # in postorder, a gene's children are on top of the stack
    for gene in range(len(genes)):
        child_count = 0
        while stack and parents[stack[-1]] == gene:
            stack.pop()
            child_count += 1
        if child_count == 1:
            raise make_corrupt_file_error(f"gene {genes[gene]['name']} has one child", path)
        stack.append(gene)
    names = tuple(gene["name"] for gene in genes)
    if len(stack) > 1 or parents[-1] >= 0 or len(set(names)) < len(names):
        raise make_corrupt_file_error("the genes are not one tree in postorder, with a name for each", path)
    return GeneTree(
        names,
        tuple(parents),
        tuple(record["length"] for record in genes),
        tuple(record["duplication"] for record in genes),
    )


TABLE_HEADER = ("gene", "transcript", "exons")
INFERRED_TREE_TAG = "inferred_by_splicewood"


def format_gene_tree(tree: GeneTree, root_note: str = "") -> str:
    """Return `tree` as Newick, with `[&R]` if its root is a polytomy, and duplications as NHX tags.

    `root_note` becomes an NHX tag of the root, since ete3 rejects any other comment.
    """

    def format_label(gene: int) -> str:
        length = "" if tree.lengths[gene] is None else f":{tree.lengths[gene]!r}"
        tags = ":D=Y" * tree.duplications[gene] + (f":note={root_note}" if root_note and gene == tree.root else "")
        return newick.quote_label(tree.names[gene]) + length + (tags and f"[&&NHX{tags}]")

    return "[&R] " * (len(tree.children[tree.root]) > 2) + newick.format_newick(
        tree.root, tree.children.__getitem__, format_label
    )


def make_table_rows(family: Family) -> list[tuple[str, str, str]]:
    """Return a (gene, transcript, exons) row for each transcript name in `family`."""
    return [
        (family.tree.names[transcript.gene], name, " ".join(family.labels(transcript.exons, transcript.variants)))
        for transcript in family.transcripts
        for name in transcript.names
    ]
