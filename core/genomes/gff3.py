"""GFF3 for genome browsers: each species' transcripts with their groups and ages, and its predicted isoforms."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import count, pairwise
from pathlib import Path
from urllib.parse import quote

from splicewood.exons.annotation import Gene, Span, merge_spans, to_genomic, to_span, translate_bases
from splicewood.exons.isoforms import TYPE_PREFIX
from splicewood.exons.table import BuiltTable
from splicewood.io.atomic import write_atomically
from splicewood.io.duplications import map_to_species_tree
from splicewood.posterior.result import OrthologResult
from splicewood.posterior.tables import list_predicted_isoforms

type Attributes = Mapping[str, str | float | Sequence[str] | None]

_RESERVED = re.compile(r"[%;=&,\x00-\x1f\x7f-\x9f\u2028\u2029]")
_SEQUENCE_NAME_CHARACTERS = ".:^*$@!+_?-|"  # that need no escape, beside letters and digits


def assign_file_names(species: Iterable[str]) -> dict[str, str]:
    """Return a file name for each of `species`. They are distinct on a case-insensitive file system."""
    names: dict[str, str] = {}
    for name in sorted(species):
        stem = re.sub(r"[^\w.-]", "_", name)[:60]
        candidates = (f"isoforms.{stem}{f'-{number}' * (number > 1)}.gff3" for number in count(1))
        names[name] = next(file for file in candidates if file.casefold() not in map(str.casefold, names.values()))
    return names


def write_species_files(directory: Path, file_names: Mapping[str, str], rows: Iterable[Sequence[str]]) -> None:
    """Write the `rows` of `list_gene_records` to the file of their species."""
    with ExitStack() as stack:
        files = {}
        for species, name in file_names.items():
            path = stack.enter_context(write_atomically(directory / name))
            files[species] = stack.enter_context(path.open("w", encoding="utf-8", newline="\n"))
            files[species].write("##gff-version 3\n")
        for species, text in rows:
            files[species].write(text)


def list_gene_records(built: BuiltTable, result: OrthologResult) -> list[list[str]]:
    """Return the species and the GFF3 lines of each gene of `result` that has genomic coordinates."""
    family, genes = result.family, {gene.name: gene for gene in built.genes if gene.identifier and gene.sequence_name}
    records = {name: _GeneRecord(gene, family.name) for name, gene in genes.items()}
    dating = _Dating(built, result)
    for index, transcript in enumerate(family.transcripts):
        if record := records.get(family.tree.names[transcript.gene]):
            age, isoforms = result.get_age(index), {isoform.name: isoform for isoform in record.gene.isoforms}
            for row in family.list_metadata(index):
                isoform = isoforms[row.transcript]
                attributes: Attributes = {
                    "Name": row.name or row.transcript,
                    "transcript_id": row.transcript,
                    "group": result.groups[index] + 1,
                    **dating.describe_birth(age.likeliest, transcript.gene),
                    "born_in_probability": age.probability,
                    "tag": isoform.tags,
                    "transcript_support_level": row.support_level,
                    "TPM": row.tpm,
                    "isoform_fraction": row.isoform_fraction,
                }
                exons, cds = (
                    [exon[:2] for exon in exons] for exons in (isoform.exons, isoform.clip_exons(isoform.cds_span))
                )
                record.add_transcript(row.transcript, exons, cds, isoform.phase or 0, attributes)

    spans: dict[tuple[str, str], list[Span]] = defaultdict(list)
    for entry in built.exon_map:
        if entry.gene in genes:
            spans[entry.gene, entry.exon].append(to_span(entry.start, entry.end, genes[entry.gene].strand))
    for prediction in list_predicted_isoforms(result):
        if not prediction.exons_annotated or not (record := records.get(prediction.gene)):
            continue
        # A transcript that starts or ends inside an exon has only part of its span.
        parts = [max(spans[prediction.gene, exon], key=_get_length) for exon in prediction.exons.split()]
        if not parts or any(following[0] < previous[1] for previous, following in pairwise(parts)):
            continue  # this gene has the exons in another order
        name, exons, leaf = (
            f"predicted_{prediction.group}",
            merge_spans(parts),
            family.tree.names.index(prediction.gene),
        )
        attributes = {
            "Name": f"{record.gene.symbol or prediction.gene}_{name}",
            "transcript_id": f"{prediction.gene}_{name}",
            "group": prediction.group,
            **dating.describe_birth(
                family.tree.find_common_ancestor((leaf, result.get_tree_age(prediction.group - 1).likeliest)), leaf
            ),
            "predicted": "true",
            "probability": prediction.probability,
            "annotated_as": prediction.annotated_as,
        }
        cds = exons if not built.rules.utrs and _is_open_frame(record.gene, exons) else []
        record.add_transcript(f"|{name}", exons, cds, 0, attributes, prediction.probability)
    return [[record.gene.species, record.format_lines()] for record in records.values()]


class _Dating:
    """Expresses a node of the gene tree on the species tree, if there is one."""

    def __init__(self, built: BuiltTable, result: OrthologResult):
        self._tree, self._species_tree = result.family.tree, built.species_tree
        self._mapping = (
            map_to_species_tree(self._tree, result.species, built.species_tree) if built.species_tree else []
        )

    def describe_birth(self, birth_gene: int, leaf: int) -> Attributes:
        """Return the attributes of a lineage of `leaf` that was born on the branch above `birth_gene`."""
        if not (tree := self._species_tree):
            return {"born_in": self._tree.names[birth_gene]}
        ancestor, node, age = self._mapping[birth_gene], self._mapping[leaf], 0.0
        while node != ancestor:
            node, age = tree.parents[node], age + (tree.lengths[node] or 0)
        return {
            "born_in": self._tree.names[birth_gene],
            "clade": tree.names[ancestor],
            "min_age": age if tree.has_lengths else None,
        }


class _GeneRecord:
    """The lines of one gene. An ID includes the family and the gene, since either may reuse a name."""

    def __init__(self, gene: Gene, family_name: str):
        self.gene, self._family_name, self._identifier = gene, family_name, f"{family_name}|{gene.name}"
        self._lines: list[str] = []
        self._spans: list[Span] = []

    def add_transcript(
        self,
        name: str,
        exons: Sequence[Span],
        cds: Sequence[Span],
        phase: int,
        attributes: Attributes,
        probability: float | None = None,
    ) -> None:
        """Add a transcript whose spans are ordered from 5' to 3'. Only a predicted one has a `probability`."""
        identifier, extent = f"{self._identifier}|{name}", (exons[0][0], exons[-1][1])
        attributes = {"ID": identifier, "Parent": self._identifier, **attributes, "family": self._family_name}
        lines = [self._format_line("mRNA" if cds else "transcript", extent, attributes, score=probability)]
        children = [(span, self._format_line("exon", span, {"Parent": identifier})) for span in exons]
        for span in cds:
            children.append((span, self._format_line("CDS", span, {"Parent": identifier}, phase)))
            phase = (phase - _get_length(span)) % 3
        self._lines += lines + [line for _, line in sorted(children, key=lambda child: to_genomic(*child[0]))]
        self._spans.append(extent)

    def format_lines(self) -> str:
        """Return the gene's line, those of its transcripts, and the directive that ends a gene."""
        gene, extent = self.gene, (min(self._spans)[0], max(end for _, end in self._spans))
        attributes = {
            "ID": self._identifier,
            "Name": gene.symbol or gene.name,
            "gene_id": TYPE_PREFIX.sub("", gene.identifier),
            "family": self._family_name,
        }
        return "".join([self._format_line("gene", extent, attributes), *self._lines, "###\n"])

    def _format_line(
        self,
        feature_type: str,
        span: Span,
        attributes: Attributes,
        phase: int | None = None,
        score: float | None = None,
    ) -> str:
        cells = (
            quote(self.gene.sequence_name, _SEQUENCE_NAME_CHARACTERS).replace("~", "%7E"),
            *("splicewood", feature_type, *to_genomic(*span), "." if score is None else score),
            *("+" if self.gene.strand > 0 else "-", "." if phase is None else phase),
            ";".join(_format_attributes(attributes)),
        )
        return "\t".join(map(str, cells)) + "\n"


def _format_attributes(attributes: Attributes) -> Iterator[str]:
    for key, value in attributes.items():
        if isinstance(value, int | float):
            yield f"{key}={value:.12g}"
        elif value:
            texts = [value] if isinstance(value, str) else value
            yield f"{key}=" + ",".join(_RESERVED.sub(lambda match: quote(match[0]), text) for text in texts)


def _get_length(span: Span) -> int:
    return span[1] - span[0]


def _is_open_frame(gene: Gene, exons: Sequence[Span]) -> bool:
    bases = "".join(gene.get_sequence(*span) for span in exons)
    return len(bases) % 3 == 0 and "*" not in translate_bases(bases, gene.genetic_code)[:-1]
