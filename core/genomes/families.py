"""One orthogroup as a worker receives it, and the construction of its exon table."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from splicewood.batch.family_input import InMemoryFile
from splicewood.errors import InputError
from splicewood.exons.annotation import Gene, Isoform
from splicewood.exons.gene_list import assign_gene_name
from splicewood.exons.isoforms import TYPE_PREFIX
from splicewood.exons.pipeline import build_exons
from splicewood.exons.rules import Rules, filter_genes
from splicewood.exons.sources import Annotations
from splicewood.exons.table import BuiltTable
from splicewood.family import Source
from splicewood.genomes.extraction import StoredGene
from splicewood.genomes.gff3 import list_gene_records
from splicewood.io.options import ReadOptions
from splicewood.io.raw_tree import RawTree
from splicewood.io.table_files import format_cell
from splicewood.io.trees import choose_tree, root_tree
from splicewood.jobs import Job
from splicewood.posterior.result import OrthologResult
lazy from splicewood.exons.sequences import assemble_genes, clean_transcript

LEFT_OUT, GENE_RECORDS = "left_out", "gff3"
_RETAINED_FIELDS = "biotype", "support_level", "display_name", "protein_id", "tags", "tpm"  # of an `Isoform`


class FamilyMember(NamedTuple):
    """A gene of an orthogroup."""

    gene: StoredGene
    names: tuple[tuple[str, str], ...]  # (species, member), as the orthogroups' file writes them


@dataclass(frozen=True)
class OrthogroupBuilder:
    """A `FamilyBuilder` that holds only the exons of its own genes."""

    name: str
    members: tuple[FamilyMember, ...]
    gene_tree: InMemoryFile | None
    species_tree: InMemoryFile | None
    sources: tuple[Source, ...]
    rules: Rules
    options: ReadOptions  # its tree options apply to the species tree

    @property
    def size(self) -> int:
        """The approximate size in bytes."""
        return sum(len(member.gene.data) for member in self.members)

    def list_gene_names(self) -> list[str]:
        """Return the name of each member: its identifier, prefixed by its species if that is not unique."""
        identifiers = [TYPE_PREFIX.sub("", member.gene.identifier) for member in self.members]
        counts = Counter(map(str.casefold, identifiers))
        return [
            name
            if counts[name.casefold()] == 1
            else re.sub(r"\s+", "_", f"{member.gene.species} {member.gene.identifier}")
            for name, member in zip(identifiers, self.members, strict=True)
        ]

    def build_table(self) -> BuiltTable:
        """Filter and align the genes, and return their exon table with its gene tree."""
        job, options = Job(), ReadOptions(encoding=self.options.encoding)
        if all(member.gene.is_annotated for member in self.members):
            annotations = Annotations(self.name, [member.gene.decode_annotated() for member in self.members], [])
        else:
            annotations = self._assemble_genes(job)
        for gene, name, member in zip(annotations.genes, self.list_gene_names(), self.members, strict=True):
            gene.aliases |= {alias for _, alias in member.names}
            assign_gene_name(gene, name, member.gene.species)
            gene.aliases |= {
                f"{species.replace('.', '_').replace(' ', '_')}_{alias}" for species, alias in member.names
            }
        gene_tree = choose_tree(self.gene_tree.to_input_file(options), options) if self.gene_tree else None
        species_tree = parse_species_tree(self.species_tree, self.options) if self.species_tree else None
        built = build_exons(annotations, gene_tree, self.rules, options, job, species_tree=species_tree)
        return replace(built, family=replace(built.family, sources=self.sources))

    def list_table_rows(self, built: BuiltTable, result: OrthologResult) -> dict[str, list[list[str]]]:
        """Return the family's formatted rows of the tables that only a run on genomes writes."""
        left_out = [list(map(format_cell, (result.family.name, *entry))) for entry in built.left_out]
        return {LEFT_OUT: left_out, GENE_RECORDS: list_gene_records(built, result)}

    def _assemble_genes(self, job: Job) -> Annotations:
        """Return gene models from transcript sequences, which are spliced from the genome for annotated genes."""
        names = self.list_gene_names()
        inputs = [self._list_transcripts(member.gene) for member in self.members]
        sequences = {name: transcripts for name, (transcripts, _) in zip(names, inputs, strict=True) if transcripts}
        if not sequences:
            raise InputError("no transcript passes the rules")
        models, method = assemble_genes(sequences, job)
        model_by_name = {model.name: model for model in models}
        genes = []
        for name, (_, template) in zip(names, inputs, strict=True):
            gene = model_by_name.get(name) or Gene(name, "", 1)
            gene.symbol, gene.aliases = template.symbol, gene.aliases | template.aliases
            gene.left_out += template.left_out
            originals = {isoform.name: isoform for isoform in template.isoforms}
            gene.isoforms = [
                replace(isoform, **{key: getattr(originals[isoform.name], key) for key in _RETAINED_FIELDS})
                for isoform in gene.isoforms
            ]
            genes.append(gene)
        return Annotations(self.name, genes, [], None, method)

    def _list_transcripts(self, stored: StoredGene) -> tuple[dict[str, str], Gene]:
        """Return the usable sequences of `stored`, and a gene with its other names and omitted transcripts."""
        if stored.is_annotated:
            [(gene, left_out)] = filter_genes([replace(stored.decode_annotated(), species=stored.species)], self.rules)
            gene.left_out = [entry[1:] for entry in left_out]
            sequences = {isoform.name: gene.splice_exons(isoform.exons) for isoform in gene.isoforms}
        else:
            sequenced = stored.decode_sequenced()
            gene = Gene("", "", 1, aliases={sequenced.identifier, *sequenced.aliases}, symbol=sequenced.symbol)
            gene.isoforms = [
                Isoform(name, biotype=sequenced.biotypes.get(name, ""), tpm=sequenced.tpm.get(name))
                for name in sequenced.transcripts
            ]
            sequences = sequenced.transcripts
        usable_sequences = {}
        for name, bases in sequences.items():
            try:
                usable_sequences[name] = clean_transcript(name, bases)
            except InputError as error:
                gene.left_out.append((name, "faulty", error.reason))
        return usable_sequences, gene


@lru_cache(1)
def parse_species_tree(file: InMemoryFile, options: ReadOptions) -> RawTree:
    """Return the species tree in `file`, rooted as `options` specify. The caller must not modify it."""
    return replace(root_tree(choose_tree(file.to_input_file(options), options), options), is_rooted=True)
