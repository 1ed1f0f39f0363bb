"""A gene family: the one input of every analysis."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from operator import getitem
from typing import Literal, NamedTuple

from splicewood.tree import GeneTree

type Relation = Literal["ortholog", "paralog"]


@dataclass(frozen=True, slots=True)
class Transcript:
    """A distinct transcript of a leaf gene."""

    gene: int
    names: tuple[str, ...]  # sorted; several if the gene has identical transcripts
    exons: tuple[int, ...]  # indices into Family.exons, ascending
    variants: tuple[int, ...]  # for each of those exons, an index into its Family.variants

    @property
    def name(self) -> str:
        """The representative name: the first of `names`."""
        return self.names[0]


@dataclass(frozen=True, slots=True)
class Source:
    """The role, path and checksum of an input file."""

    role: str
    path: str
    sha256: str


class LeftOut(NamedTuple):
    """A transcript that the `exons` command excluded from the table."""

    gene: str
    transcript: str
    rule: str
    reason: str


class LostGene(NamedTuple):
    """A gene whose transcripts were all excluded by the `exons` command."""

    gene: str
    species: str  # "" if unknown

    @property
    def label(self) -> str:
        """The gene's name, and its species unless the name contains it."""
        return self.gene if self.species.casefold() in self.gene.casefold() else f"{self.gene} ({self.species})"


class TranscriptMetadata(NamedTuple):
    """The annotation of one name of a transcript: a row of `transcripts.tsv`. An unknown value is "" or None."""

    gene: str
    transcript: str
    name: str = ""  # such as MAPK8-201
    symbol: str = ""  # of the gene
    species: str = ""
    tags: str = ""  # such as MANE_Select, separated by commas
    support_level: int | None = None
    tpm: float | None = None
    sequence_id: str = ""
    strand: str = ""
    start: int | None = None  # 1-based and inclusive, as is `end`
    end: int | None = None
    isoform_fraction: float | None = None  # of its gene's expression, which includes the transcripts left out
    exon_coordinates: str = ""  # such as "e1:101-250 e2:401-460", 1-based and inclusive
    non_coding_exons: str = ""  # separated by spaces


@dataclass(frozen=True)
class Family:
    """A gene tree in which every leaf has transcripts. Equality ignores the input order of rows and children."""

    tree: GeneTree
    exons: tuple[str, ...]  # 5' to 3'; each is in some transcript
    variants: tuple[tuple[str, ...], ...]  # for each exon, its sorted variant names; "" is the default variant
    transcripts: tuple[Transcript, ...]  # sorted by gene, then by name
    name: str = field(default="", compare=False)
    sources: tuple[Source, ...] = field(default=(), compare=False)
    pruned_leaves: tuple[str, ...] = field(default=(), compare=False)  # in the tree, without transcripts
    dropped_genes: tuple[str, ...] = field(default=(), compare=False)  # in the table, not in the tree
    notes: tuple[str, ...] = field(default=(), compare=False)  # messages on how the input files were interpreted
    exon_lengths: tuple[int, ...] = field(default=(), compare=False)  # in bases, for each exon; empty if unknown
    left_out: tuple[LeftOut, ...] = field(default=(), compare=False)
    lost_genes: tuple[LostGene, ...] = field(default=(), compare=False)
    metadata: tuple[TranscriptMetadata, ...] = field(default=(), compare=False)  # for some or all transcript names

    @property
    def paths(self) -> list[str]:
        """The paths of the input files, which no output may overwrite."""
        return [source.path for source in self.sources]

    @cached_property
    def exon_labels(self) -> tuple[tuple[str, ...], ...]:
        """For each exon, the table labels of its variants: `e5`, or `e5=long`."""
        pairs = zip(self.exons, self.variants, strict=True)
        return tuple(tuple(f"{exon}={name}" if name else exon for name in names) for exon, names in pairs)

    @cached_property
    def species(self) -> dict[str, str]:
        """The species by gene name, where it is known."""
        return {row.gene: row.species for row in self.metadata if row.species}

    @cached_property
    def symbols(self) -> dict[str, str]:
        """The symbol by gene name, where it is known."""
        return {row.gene: row.symbol for row in self.metadata if row.symbol}

    @cached_property
    def isoform_fractions(self) -> tuple[float | None, ...]:
        """For each transcript, the sum of `isoform_fraction` over its names; None if none has one."""
        fractions = (
            [row.isoform_fraction for row in self.list_metadata(index) if row.isoform_fraction is not None]
            for index in range(len(self.transcripts))
        )
        return tuple(min(round(sum(values), 4), 1.0) if values else None for values in fractions)

    @cached_property
    def major_isoforms(self) -> frozenset[int]:
        """The transcripts that have the highest isoform fraction of their gene, if that is above 0."""
        fractions = [fraction or 0.0 for fraction in self.isoform_fractions]
        maxima = [0.0] * len(self.tree)
        for transcript, fraction in zip(self.transcripts, fractions, strict=True):
            maxima[transcript.gene] = max(maxima[transcript.gene], fraction)
        return frozenset(
            index
            for index, transcript in enumerate(self.transcripts)
            if 0 < fractions[index] == maxima[transcript.gene]
        )

    @cached_property
    def has_paralogs(self) -> bool:
        """Whether any two leaf genes are paralogs."""
        species = [self.species.get(self.tree.names[leaf], leaf) for leaf in self.tree.leaves]
        return any(self.tree.duplications) or len(set(species)) < len(species)

    def list_paralogs(self, transcript: int, others: Iterable[int]) -> list[int]:
        """Return those of the transcripts `others` whose gene is a paralog of that of `transcript`."""
        gene = self.transcripts[transcript].gene
        return [
            other
            for other in (others if self.has_paralogs else ())
            if (other_gene := self.transcripts[other].gene) != gene and self.get_relation(gene, other_gene) == "paralog"
        ]

    def get_relation(self, first_gene: int, second_gene: int) -> Relation:
        """Return "paralog" if two leaf genes are of one species, or if their common ancestor is a duplication."""
        tree = self.tree
        first, second = (self.species.get(tree.names[gene], gene) for gene in (first_gene, second_gene))
        is_paralog = first == second or tree.duplications[tree.find_common_ancestor((first_gene, second_gene))]
        return "paralog" if is_paralog else "ortholog"

    def list_metadata(self, transcript: int) -> list[TranscriptMetadata]:
        """Return the metadata of each name of the transcript with index `transcript`, with defaults if it has none."""
        gene, names = self.tree.names[self.transcripts[transcript].gene], self.transcripts[transcript].names
        return [self._metadata_by_key.get((gene, name)) or TranscriptMetadata(gene, name) for name in names]

    @cached_property
    def _metadata_by_key(self) -> dict[tuple[str, str], TranscriptMetadata]:
        return {(row.gene, row.transcript): row for row in self.metadata}

    def get_exon_label(self, exon: int, variant: int) -> str:
        """Return the label for the indices `exon` and `variant`."""
        return self.exon_labels[exon][variant]

    def labels(self, exons: Iterable[int], variants: Iterable[int]) -> list[str]:
        """Return the label of each pair of indices in `exons` and `variants`."""
        return list(map(getitem, map(self.exon_labels.__getitem__, exons), variants, strict=True))
