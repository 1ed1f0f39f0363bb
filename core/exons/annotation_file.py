"""An annotation file that is parsed once, and whose genes are then built on request."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from pathlib import Path

from splicewood.errors import InputError
from splicewood.exons.annotation import Gene
from splicewood.exons.bed import BedIndex, is_bed
from splicewood.exons.features import Feature, index_features
from splicewood.exons.gff import GeneModel, build_gene, resolve_genes
from splicewood.exons.isoforms import TYPE_PREFIX
from splicewood.exons.streaming import read_chunks
from splicewood.jobs import Job
from splicewood.text import format_names, quote_name

_VERSION = re.compile(r"(?<=[0-9]{6})\.[0-9]+$")
_PREFIX = re.compile(TYPE_PREFIX.pattern, re.IGNORECASE)
_GENE_ID, _GENE_NAME, _TRANSCRIPT_NAME = range(3)  # the priority of a name

type _NameTable = dict[str, list[tuple[int, str, GeneModel]]]  # (priority, name, gene) by normalised name


def _normalise_name(name: str) -> str:
    """Lower-case `name`, and strip a type prefix and a version, as in gene:ENSG00000107643.17. MSTRG.12 has none."""
    return _VERSION.sub("", _PREFIX.sub("", name)).lower()


class AnnotationFile:
    """The genes of a GTF, GFF3 or BED12 file, which may be gzipped. The format is detected from the content."""

    def __init__(self, path: Path, job: Job) -> None:
        self.path = path
        chunks = read_chunks(path, job)
        first_chunk = next(chunks, b"")
        all_chunks = chain([first_chunk], chunks)
        self._index = (
            BedIndex(all_chunks, path, _normalise_name) if is_bed(first_chunk) else index_features(all_chunks, path)
        )
        # Shared identifiers can join many genes in one component, which must not be resolved again for each.
        self._large_components: dict[int, _NameTable] = {}

    def find_gene(self, name: str) -> Gene | None:
        """Return the gene, without sequences, that has `name` as an identifier or symbol, or as that of a product.

        An exact match precedes one that ignores case and version. Raise `InputError` if `name` is ambiguous.
        """
        matches = [
            ((name not in (alias, _PREFIX.sub("", alias)), priority, name != alias), model)
            for component in self._index.find_components(name)
            for priority, alias, model in self._get_name_table(component).get(_normalise_name(name), ())
        ]
        if not matches:
            return None
        best_rank = min(rank for rank, _ in matches)
        models = list(dict.fromkeys(model for rank, model in matches if rank == best_rank))
        primary_models = [model for model in models if not model.is_secondary] if len(models) > 1 else models
        if len(primary_models) != 1:
            identifiers = format_names(sorted(TYPE_PREFIX.sub("", model.identifier) for model in models))
            reason = f"several genes are called {quote_name(name)}: {identifiers}. List one of these instead"
            raise InputError(reason, str(self.path))
        gene = build_gene(primary_models[0], str(self.path))
        gene.is_circular = gene.sequence_name in self._index.circular_sequences
        gene.left_out += (
            (transcript.identifier, "other locus", f"it is a copy on {transcript.parts[0].sequence_name}")
            for model in models
            if model is not primary_models[0]
            for transcript in model.transcripts
        )
        return gene

    def list_transcripts(self, name: str) -> list[tuple[str, str]]:
        """Return the (transcript, gene) identifiers of the gene that `name` names; none unless that is readable."""
        try:
            gene = self.find_gene(name)
        except InputError:
            return []
        return [(isoform.name, gene.identifier) for isoform in gene.isoforms] if gene else []

    def _get_name_table(self, component: int) -> _NameTable:
        if component in self._large_components:
            return self._large_components[component]
        models = resolve_genes([Feature(*fields) for fields in self._index.list_features(component)])
        table: _NameTable = defaultdict(list)

        def add_names(priority: int, names: Iterable[str], model: GeneModel) -> None:
            for name in names:
                table[_normalise_name(name)].append((priority, name, model))

        for model in models:
            add_names(_GENE_ID, [model.identifier], model)
            add_names(_GENE_NAME, model.gene_names, model)
            for transcript in () if model.is_merged else model.transcripts:
                add_names(_TRANSCRIPT_NAME, transcript.list_names(), model)
            # In BED, a gene is named only by the transcripts whose names contain its own.
            members = defaultdict(list)
            for transcript in model.transcripts:
                for name in dict.fromkeys(transcript.parts[0].attributes.get("gene_candidates", ())):
                    members[name].append(transcript)
            for name, transcripts in members.items():
                identifier = min(transcript.identifier for transcript in transcripts)
                add_names(_TRANSCRIPT_NAME + 1, [name], replace(model, identifier=identifier, transcripts=transcripts))
        if len(models) > 20:
            self._large_components[component] = table
        return table
