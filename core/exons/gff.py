"""Resolution of a connected group of GTF or GFF3 features into genes, in the dialects of the common annotators."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from splicewood.errors import InputError
from splicewood.exons.annotation import Gene, Isoform, Span, group_overlapping, merge_spans
from splicewood.exons.features import (
    CROSS_REFERENCE_KEYS,
    EXON_TYPES,
    GENE_ALIAS_KEYS,
    GENE_BIOTYPE_KEYS,
    GENE_ID_KEYS,
    PART_TYPES,
    SYMBOL_KEYS,
    TRANSCRIPT_ALIAS_KEYS,
    Feature,
    get_first_value,
    is_gene_type,
    merge_attributes,
)
from splicewood.exons.isoforms import TYPE_PREFIX, build_isoform, split_coding_sequences
from splicewood.text import quote_name

# Alternate haplotypes, patches and unplaced scaffolds, as UCSC, Ensembl and RefSeq name them.
_SECONDARY_SEQUENCE = re.compile(r"_(?:alt|fix|hap\d*|random|patch)$|^(?:chrUn|CHR_|HSCHR|N[TW]_)", re.IGNORECASE)
_GENE_DATABASES = ("GeneID", "FLYBASE", "FlyBase", "WormBase", "Ensembl", "TAIR", "Araport")
_PROTEIN_TYPES = ("protein", "polypeptide")


@dataclass(eq=False)
class Transcript:
    """The features of one transcript."""

    identifier: str
    node: list[Feature] = field(default_factory=list)  # its own lines
    parts: list[Feature] = field(default_factory=list)  # exons, coding sequences, UTRs and codons

    def list_spans(self) -> list[Span]:
        """Return the genomic spans of its parts, half-open."""
        return merge_spans([(segment[0], segment[1] + 1) for part in self.parts for segment in part.segments])

    def list_names(self) -> set[str]:
        """Return its identifiers and names, and those of its proteins."""
        features = [*self.node, *self.parts]
        names = {self.identifier, *_list_values(features, TRANSCRIPT_ALIAS_KEYS)}
        named_features = [*self.node, *(part for part in self.parts if part.feature_type == "cds")]
        return names | set(_list_values(named_features, ("ID", "Name")))


@dataclass(eq=False)
class GeneModel:
    """The features of one gene. `gene_names` are its symbols and other identifiers."""

    identifier: str
    node: list[Feature] = field(default_factory=list)
    transcripts: list[Transcript] = field(default_factory=list)
    gene_names: set[str] = field(default_factory=set)
    is_merged: bool = False  # it joins several reference genes, each of which also has a model
    left_out: list[tuple[str, str, str]] = field(default_factory=list)

    @property
    def is_secondary(self) -> bool:
        """Whether it is only on alternate haplotypes, patches or unplaced scaffolds."""
        return all(_SECONDARY_SEQUENCE.search(entry.parts[0].sequence_name) for entry in self.transcripts)


def _list_values(features: Iterable[Feature], keys: Sequence[str]) -> list[str]:
    return [value for feature in features for key in keys for value in feature.attributes.get(key, ())]


def resolve_genes(features: Sequence[Feature]) -> list[GeneModel]:
    """Group `features` by transcript and gene. GTF names both on every line; GFF3 links lines to their parents."""
    nodes: dict[str, list[Feature]] = defaultdict(list)
    gtf_transcripts: dict[tuple[str, str], Transcript] = {}
    gene_ids: dict[str, str] = {}  # by transcript_id, for lines without a gene_id
    for feature in features:
        if feature.feature_type not in PART_TYPES and (node_id := feature.get_attribute("ID")):
            nodes[node_id].append(feature)
        elif is_gene_type(feature.feature_type):
            nodes[feature.get_attribute(*GENE_ID_KEYS)].append(feature)
        if gene_id := feature.get_attribute(*GENE_ID_KEYS):
            gene_ids.setdefault(feature.get_attribute("transcript_id"), gene_id)

    gff3_transcripts: dict[str, Transcript] = {}
    for feature in features:
        is_part, transcript_id = feature.feature_type in PART_TYPES, feature.get_attribute("transcript_id")
        if "Parent" in feature.attributes and not (feature.is_gtf and transcript_id):
            for parent in _list_direct_parents(feature, nodes) if is_part else ():
                gff3_transcripts.setdefault(parent, Transcript(parent, nodes.get(parent, []))).parts.append(feature)
        elif is_part or (transcript_id and not is_gene_type(feature.feature_type)):
            gene_id = feature.get_attribute(*GENE_ID_KEYS) or (transcript_id and gene_ids.get(transcript_id, ""))
            transcript_id = transcript_id or gene_id or feature.get_attribute("ID")
            transcript = gtf_transcripts.setdefault((gene_id, transcript_id), Transcript(transcript_id))
            (transcript.parts if is_part else transcript.node).append(feature)

    memberships = [(gene_id, entry) for (gene_id, _), entry in gtf_transcripts.items()]
    memberships += [(gene_id, entry) for entry in gff3_transcripts.values() for gene_id in _list_genes(entry, nodes)]
    models: dict[str, GeneModel] = {}
    orphans: dict[tuple[str, str, str], list[Transcript]] = defaultdict(list)
    for gene_id, transcript in memberships:
        if not any(part.feature_type in EXON_TYPES or part.feature_type == "cds" for part in transcript.parts):
            continue
        gene_id = gene_id or transcript.identifier
        node = nodes.get(gene_id, [])
        if gene_id == transcript.identifier and not any(is_gene_type(feature.feature_type) for feature in node):
            symbol = get_first_value(merge_attributes([*transcript.node, *transcript.parts]), SYMBOL_KEYS)
            if symbol:
                orphans[symbol, transcript.parts[0].sequence_name, transcript.parts[0].strand].append(transcript)
                continue
        models.setdefault(gene_id, GeneModel(gene_id, node)).transcripts.append(transcript)
    genes = list(models.values())
    # UCSC and TOGA repeat the transcript's identifier as the gene's.
    for transcripts in orphans.values():
        extents = [[(spans[0][0], spans[-1][1])] for spans in map(Transcript.list_spans, transcripts)]
        for indices in group_overlapping(extents):
            members = [transcripts[index] for index in indices]
            genes.append(GeneModel(min(member.identifier for member in members), [], members))
    return [model for gene in genes for model in _split_merged_gene(gene)]


def _list_direct_parents(part: Feature, nodes: dict[str, list[Feature]]) -> list[str]:
    """Return the parents of `part`, except proteins and those that are the parent of another."""
    parents = list(dict.fromkeys(part.attributes["Parent"]))
    if len(parents) == 1:
        return parents
    parent_nodes = [feature for parent in parents for feature in nodes.get(parent, ())]
    excluded = set(_list_values(parent_nodes, ["Parent"]))
    excluded |= {feature.get_attribute("ID") for feature in parent_nodes if feature.feature_type in _PROTEIN_TYPES}
    return [parent for parent in parents if parent not in excluded]


def _list_genes(transcript: Transcript, nodes: dict[str, list[Feature]]) -> list[str]:
    """Follow every parent of `transcript` up to a gene, or to a feature without a parent."""
    genes, stack, visited = [], [transcript.identifier], {transcript.identifier}
    while stack:
        node = nodes.get(node_id := stack.pop(), [])
        if any(is_gene_type(feature.feature_type) for feature in node):
            genes.append(node_id)
        elif parents := [parent for parent in dict.fromkeys(_list_values(node, ["Parent"])) if parent not in visited]:
            visited.update(parents)
            stack += parents
        else:
            features = node or transcript.parts
            genes.append(get_first_value(merge_attributes(features), GENE_ID_KEYS) or node_id)
    return genes


def _list_gene_names(model: GeneModel) -> set[str]:
    # A transcript with several parents may carry the name of any of them.
    transcripts = [entry for entry in model.transcripts if len(_list_values(entry.node[:1], ["Parent"])) < 2]
    features = [*model.node, *(feature for entry in transcripts for feature in (*entry.node, *entry.parts))]
    references = [reference.partition(":") for reference in set(_list_values(features, CROSS_REFERENCE_KEYS))]
    return {
        *_list_values(features, GENE_ALIAS_KEYS),
        *_list_values(model.node, ["Name"]),
        *(accession for database, _, accession in references if database in _GENE_DATABASES),
    }


def _split_merged_gene(model: GeneModel) -> list[GeneModel]:
    """Return `model`, and a model for each reference gene if StringTie joined several under one identifier."""
    model.gene_names = _list_gene_names(model)
    attributes = [merge_attributes([*entry.node, *entry.parts]) for entry in model.transcripts]
    has_references = any("ref_gene_id" in entry for entry in attributes)
    keys = ["ref_gene_id"] if has_references else ["gene_name", "ref_gene_name"]
    groups: dict[str, list[Transcript]] = defaultdict(list)
    for transcript, entry in zip(model.transcripts, attributes, strict=True):
        groups[get_first_value(entry, keys)].append(transcript)
    novel_transcripts = groups.pop("", [])
    if len(groups) < 2:
        return [model]
    genes = [GeneModel(name, [], transcripts) for name, transcripts in groups.items()]
    spans = [merge_spans([span for entry in gene.transcripts for span in entry.list_spans()]) for gene in genes]
    sites = [{site for entry in gene.transcripts for span in entry.list_spans() for site in span} for gene in genes]
    site_counts = Counter(site for gene_sites in sites for site in gene_sites)
    if not has_references and max(site_counts.values()) > 1:  # some converters write transcript names as gene_name
        return [model]
    for transcript in novel_transcripts:
        own_spans = transcript.list_spans()
        exclusive_sites = {site for span in own_spans for site in span if site_counts[site] == 1}
        joined_genes = [gene for gene, gene_sites in zip(genes, sites, strict=True) if gene_sites & exclusive_sites]
        overlaps = [_count_overlap(own_spans, gene_spans) for gene_spans in spans]
        if len(joined_genes) > 1:
            reason = "it joins the genes " + " and ".join(gene.identifier for gene in joined_genes)
            for gene in joined_genes:
                gene.left_out.append((transcript.identifier, "other locus", reason))
        elif max(overlaps):
            genes[overlaps.index(max(overlaps))].transcripts.append(transcript)
    for gene in genes:
        gene.gene_names = _list_gene_names(gene) - {model.identifier}
    model.gene_names, model.is_merged = set(), True
    return [model, *genes]


def _count_overlap(spans: Sequence[Span], other_spans: Sequence[Span]) -> int:
    union = merge_spans([*spans, *other_spans])
    return sum(end - start for start, end in (*spans, *other_spans)) - sum(end - start for start, end in union)


class _Copy(NamedTuple):
    """A transcript at one location."""

    sequence_name: str
    strand: str
    extent: Span
    transcript: Transcript


def build_gene(model: GeneModel, path: str) -> Gene:
    """Build the gene at the main locus of `model`. Other transcripts are recorded in its `left_out`."""
    names = _strip_type_prefixes(model.transcripts)
    gene = Gene(model.identifier, "", 1, identifier=model.identifier, left_out=list(model.left_out))
    copies = []
    for transcript in model.transcripts:
        _check_coordinates(transcript, path)
        if located := _locate_copies(transcript):
            copies += located
        else:
            reason = "its parts are on several sequences or strands, as in trans-splicing"
            gene.left_out.append((names[transcript.identifier], "faulty", reason))
    locus = _choose_main_locus(model, copies)
    if locus:
        gene.sequence_name = locus[0].sequence_name
        gene.strand = -1 if any(copy.strand == "-" for copy in locus) else 1
    retained = {id(copy) for copy in locus}
    for copy in copies:
        if id(copy) not in retained:
            start, end = copy.extent
            location = f"{copy.sequence_name}:{start}-{end - 1} ({copy.strand})"
            reason = f"it is at {location}, not on the sequence, strand and range of the gene's main locus"
            rule, reason = ("other locus", reason) if locus else ("faulty", "it has no strand")
            gene.left_out.append((names[copy.transcript.identifier], rule, reason))
    sources_with_cds = {part.source for copy in locus for part in copy.transcript.parts if part.feature_type == "cds"}
    gene_attributes = merge_attributes(model.node)
    gene_biotype = get_first_value(gene_attributes, (*GENE_BIOTYPE_KEYS, "biotype"))
    for copy in locus:
        transcript = copy.transcript
        for isoform in _build_isoforms(names[transcript.identifier], transcript, model, gene.strand):
            if not isoform.cds_span and not isoform.biotype:
                if transcript.parts[0].source in sources_with_cds:
                    isoform.biotype = "non-coding RNA"
                elif "pseudo" in gene_biotype or gene_biotype.lower().endswith("rna"):
                    isoform.biotype = gene_biotype
            gene.isoforms.append(isoform)
    features = [
        *model.node,
        *(feature for copy in locus for feature in (*copy.transcript.node, *copy.transcript.parts)),
    ]
    gene.symbol = get_first_value(merge_attributes(features), SYMBOL_KEYS) or gene_attributes.get("Name", "")
    gene.aliases = {model.identifier, *model.gene_names}.union(*map(Transcript.list_names, model.transcripts))
    gene.aliases |= {TYPE_PREFIX.sub("", alias) for alias in gene.aliases}
    return gene


def _strip_type_prefixes(transcripts: Sequence[Transcript]) -> dict[str, str]:
    """Map each identifier to its name: without a GFF3 prefix such as `rna-`, if that leaves a distinct name."""
    names = {
        entry.identifier: entry.identifier if entry.parts[0].is_gtf else TYPE_PREFIX.sub("", entry.identifier)
        for entry in transcripts
    }
    counts = Counter(names.values())
    return {key: name if counts[name] == 1 and name.strip("0123456789.") else key for key, name in names.items()}


def _check_coordinates(transcript: Transcript, path: str) -> None:
    for part in transcript.parts:
        for first, last, _, text, line in part.segments:
            if first < 0:
                raise InputError(f"{quote_name(text)} is not a coordinate", path, line)
            if not 0 < first <= last:
                raise InputError(f"the feature has an invalid coordinate range, {first:,} to {last:,}", path, line)


def _locate_copies(transcript: Transcript) -> list[_Copy]:
    """Return each location that has the whole of `transcript`, or none if its parts are divided between several."""
    strands = {part.strand for part in transcript.parts} & {"+", "-"}
    default_strand = strands.pop() if len(strands) == 1 else "."
    groups: dict[tuple[str, str], list[Feature]] = defaultdict(list)
    for part in transcript.parts:
        groups[part.sequence_name, part.strand if part.strand in ("+", "-") else default_strand].append(part)
    exceptions = _list_values([*transcript.node, *transcript.parts], ["exception"])
    if any("trans-splicing" in exception for exception in exceptions):
        return []
    copies = []
    for (sequence_name, strand), parts in groups.items():
        spans = (copy := Transcript(transcript.identifier, transcript.node, parts)).list_spans()
        copies.append(_Copy(sequence_name, strand, (spans[0][0], spans[-1][1]), copy))
    if len(copies) > 1:
        lengths = {tuple(sorted(end - start for start, end in copy.transcript.list_spans())) for copy in copies}
        is_duplicated = len(lengths) == 1 and len({copy.sequence_name for copy in copies}) == len(copies)
        if not is_duplicated and sum(not _SECONDARY_SEQUENCE.search(copy.sequence_name) for copy in copies) > 1:
            return []
    return copies


def _choose_main_locus(model: GeneModel, copies: Sequence[_Copy]) -> list[_Copy]:
    """Return the largest group of overlapping transcripts on one strand, on a primary sequence if there is one."""
    groups: dict[tuple[str, str], list[_Copy]] = defaultdict(list)
    for copy in sorted(copies, key=lambda copy: copy[:3]):
        if copy.strand != ".":
            groups[copy[:2]].append(copy)
    loci = []
    for location, group in groups.items():
        # The gene's own line joins transcripts that do not overlap each other.
        gene_spans = [
            [(segment[0], segment[1] + 1)]
            for feature in model.node
            for segment in feature.segments
            if (feature.sequence_name, feature.strand) == location and segment[0] > 0
        ]
        for indices in group_overlapping([*([copy.extent] for copy in group), *gene_spans]):
            if locus := [group[index] for index in indices if index < len(group)]:
                loci.append(locus)
    locus = loci[0] if len(loci) == 1 else max(loci, key=lambda locus: _score_locus(locus, model), default=[])
    if not locus:
        return []
    start, end = min(copy.extent[0] for copy in locus), max(copy.extent[1] for copy in locus)
    return locus + [
        copy
        for copy in copies
        if copy[:2] == (locus[0].sequence_name, ".") and copy.extent[0] < end and start < copy.extent[1]
    ]


def _score_locus(locus: Sequence[_Copy], model: GeneModel) -> tuple[bool, bool, bool, int, int]:
    return (
        not _SECONDARY_SEQUENCE.search(locus[0].sequence_name),
        any((feature.sequence_name, feature.strand) == locus[0][:2] for feature in model.node),
        any(part.feature_type == "cds" for copy in locus for part in copy.transcript.parts),
        sum(len(copy.transcript.list_spans()) - 1 for copy in locus),  # introns
        len(locus),
    )


def _build_isoforms(name: str, transcript: Transcript, model: GeneModel, strand: int) -> list[Isoform]:
    """Build an isoform for each coding sequence of `transcript` that belongs to the gene `model`."""
    coding_sequences = split_coding_sequences(transcript.parts)
    if len(parents := set(_list_values(transcript.node, ["Parent"]))) > 1:
        own_sequences = [cds for cds in coding_sequences if _is_product_of(cds, model, parents)]
        coding_sequences = own_sequences or coding_sequences
    isoforms = []
    for index, cds in enumerate(coding_sequences or [[]]):
        suffix = f".{TYPE_PREFIX.sub('', cds[0].get_attribute('protein_id', 'ID')) or index + 1}" if index else ""
        isoforms.append(build_isoform(name + suffix, transcript.node, transcript.parts, cds, strand))
    return isoforms


def _is_product_of(cds: Sequence[Feature], model: GeneModel, parents: set[str]) -> bool:
    """Return whether a coding sequence of a polycistronic transcript derives from `model`, or else is within it."""
    if origins := parents.intersection(_list_values(cds, ["Derives_from"])):
        return model.identifier in origins
    gene_spans = [segment[:2] for feature in model.node for segment in feature.segments]
    segments = [segment for part in cds for segment in part.segments]
    return all(any(first <= segment[0] and segment[1] <= last for first, last in gene_spans) for segment in segments)
