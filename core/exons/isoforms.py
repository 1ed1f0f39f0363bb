"""Conversion of one transcript's features to isoforms: one for each of its coding sequences."""

import math
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from splicewood.exons.annotation import Exon, Isoform, Span, merge_spans, parse_support_level, to_genomic, to_span
from splicewood.exons.features import (
    BIOTYPE_KEYS,
    EXON_TYPES,
    GENE_BIOTYPE_KEYS,
    TRANSCRIPT_NAME_KEYS,
    UTR_TYPES,
    Feature,
    get_first_value,
    merge_attributes,
)

TYPE_PREFIX = re.compile(r"^(?:gene|transcript|exon|CDS|rna|cds)[:-]")
MAX_FRAMESHIFT = 5  # in bases, as the longest of Ensembl's frameshift introns
_DEFECT_BY_TAG = {
    "cds_start_NF": "the start of its coding sequence was not found",
    "cds_end_NF": "the end of its coding sequence was not found",
}
# Feature types, and the biotypes that Ensembl wrote in column 2 until release 75.
_IMPLIED_BIOTYPE = re.compile(
    r"(?:m|mi|pi|sc|sn|sno|sca|r|t|tm|nc|lnc|linc|mt_[rt])rna"
    r"|(?:misc|lnc|antisense|guide|vault|y|srp|telomerase|rnase_p|rnase_mrp|precursor)_rna"
    r"|.*pseudogen.*|(?:nc_primary|processed|unconfirmed|aberrant_processed)_transcript|nmd_transcript_variant"
    r"|protein_coding|nonsense_mediated_decay|non_stop_decay|retained_intron|antisense|sense_(?:intronic|overlapping)",
    re.IGNORECASE,
)


def split_coding_sequences(parts: Sequence[Feature]) -> list[list[Feature]]:
    """Group the CDS features in `parts` by protein, the longest first."""
    groups: dict[tuple[str, ...], list[Feature]] = defaultdict(list)
    for part in parts:
        if part.feature_type == "cds":
            groups[part.get_attribute("Derives_from"), part.get_attribute("protein_id", "ID")].append(part)
    if len(groups) < 2:
        return list(groups.values())
    segments = sorted(
        {(*segment[:2], key) for key, group in groups.items() for part in group for segment in part.segments}
    )
    # Many files give each line of one coding sequence its own ID. Those lines are in different exons.
    exons = merge_spans([segment[:2] for part in parts if part.feature_type in EXON_TYPES for segment in part.segments])
    is_distinct = len({key[0] for key in groups}) > 1 or any(
        left[2] != right[2]
        and abs(right[0] - left[1] - 1) > MAX_FRAMESHIFT
        and (right[0] <= left[1] or any(first <= left[1] and right[0] <= last for first, last in exons))
        for left, right in pairwise(segments)
    )
    if not is_distinct and (len(segments) == len(groups) or any(not key[1] for key in groups)):
        return [[part for group in groups.values() for part in group]]
    lengths = dict.fromkeys(groups, 0)
    for first, last, key in segments:
        lengths[key] += last - first + 1
    return [groups[key] for key in sorted(groups, key=lambda key: (-lengths[key], key))]


def build_isoform(
    name: str, node: Sequence[Feature], parts: Sequence[Feature], cds: Sequence[Feature], strand: int
) -> Isoform:
    """Build the isoform with the coding sequence `cds`. `node` has the transcript's own lines, `parts` its children."""
    exon_names: dict[Span, str] = {}
    spans: dict[str, list[Span]] = defaultdict(list)
    for part in parts:
        if part.feature_type in EXON_TYPES:
            exon_names |= {to_span(segment[0], segment[1], strand): segment[3] for segment in part.segments}
        elif part.feature_type != "cds":
            key = "utr" if part.feature_type in UTR_TYPES else part.feature_type
            spans[key] += (to_span(segment[0], segment[1], strand) for segment in part.segments)
    phases = {to_span(segment[0], segment[1], strand): segment[2] for part in cds for segment in part.segments}
    cds_spans = sorted(phases)
    exon_spans = sorted(exon_names) or merge_spans([*cds_spans, *spans["utr"], *spans["stop_codon"]])

    features = [*node, *cds, *(part for part in parts if part.feature_type != "cds")]
    attributes = merge_attributes(features)
    tags = {tag for feature in features for tag in feature.attributes.get("tag", ())}
    isoform = Isoform(
        name,
        biotype=_get_biotype(name, features, attributes, bool(cds)),
        support_level=parse_support_level(attributes.get("transcript_support_level", "")),
        display_name=get_first_value(attributes, TRANSCRIPT_NAME_KEYS) or merge_attributes(node).get("Name", ""),
        protein_id=attributes.get("protein_id", ""),
        tags=tuple(sorted(tag.replace(" ", "_") for tag in tags)),
        tpm=_parse_tpm(get_first_value(attributes, ("TPM", "tpm"))),
    )
    isoform.defect = next((defect for tag, defect in _DEFECT_BY_TAG.items() if tag in tags), "")
    if cds:
        start, end = cds_spans[0][0], max(span[1] for span in cds_spans)
        stop_spans = sorted(span for span in spans["stop_codon"] if span[1] >= end)[:3]
        if stop_spans and sum(b - a for a, b in merge_spans(stop_spans)) <= 3:
            end, isoform.has_stop_codon = stop_spans[-1][1], True
            if end > exon_spans[-1][1]:  # AUGUSTUS ends the last exon before the stop codon
                exon_spans[-1:] = merge_spans([exon_spans[-1], *(s for s in stop_spans if s[1] > exon_spans[-1][1])])
        isoform.cds_span, isoform.has_start_codon = (start, end), any(span[0] == start for span in spans["start_codon"])
        isoform.phase = phases[cds_spans[0]] if phases[cds_spans[0]] < 3 else None
        _add_translation_attributes(isoform, cds)
    for span in exon_spans:
        exon_name = TYPE_PREFIX.sub("", exon_names.get(span, ""))
        isoform.exons.append(Exon(*span, exon_name or "{}:{}-{}".format(parts[0].sequence_name, *to_genomic(*span))))
    if cds:
        _apply_frameshifts(isoform, cds_spans)
    return isoform


def _get_biotype(name: str, features: Sequence[Feature], attributes: dict[str, str], has_cds: bool) -> str:
    if attributes.get("pseudo") == "true":
        return "pseudogene"
    if biotype := get_first_value(attributes, BIOTYPE_KEYS):
        return biotype
    if not has_cds and name.startswith(("NR_", "XR_")):  # RefSeq's accessions of non-coding RNA
        return "non-coding RNA"
    candidates = [attributes.get("gbkey", ""), features[0].feature_type, features[0].source]
    candidates += [] if has_cds else [get_first_value(attributes, GENE_BIOTYPE_KEYS).removeprefix("protein_coding")]
    return next(filter(_IMPLIED_BIOTYPE.fullmatch, candidates), "")


def _parse_tpm(text: str) -> float | None:
    try:
        return float(text) if 0 <= float(text) < math.inf else None
    except ValueError:
        return None


def _add_translation_attributes(isoform: Isoform, cds: Sequence[Feature]) -> None:
    attributes = merge_attributes(cds)
    if attributes.get("partial") == "true" or "start_range" in attributes or "end_range" in attributes:
        isoform.defect = "its coding sequence is marked as partial"
    if (table := attributes.get("transl_table", "")).isdecimal() and len(table) <= 2:
        isoform.genetic_code = int(table)
    exceptions = " ".join(value for part in cds for value in part.attributes.get("transl_except", ()))
    isoform.has_start_codon |= "aa:Met" in exceptions
    isoform.has_stop_codon |= "aa:TERM" in exceptions  # polyadenylation completes the codon


def _apply_frameshifts(isoform: Isoform, cds_spans: Sequence[Span]) -> None:
    """Split exons at programmed frameshifts, so that the reading frame follows from the exons alone.

    A -1 frameshift reads a base twice, which exons cannot express, so the codon with that base is omitted.
    """
    spans = [cds_spans[0]]
    for start, end in cds_spans[1:]:
        if 0 < (overlap := spans[-1][1] - start) <= MAX_FRAMESHIFT:
            start += 3 * math.ceil(overlap / 3)
        if start < end:
            spans.append((start, end))
    spans = merge_spans(spans)
    exons = list(isoform.exons)
    for (_, gap_start), (gap_end, _) in pairwise(spans):
        if gap_end - gap_start <= MAX_FRAMESHIFT:
            index = bisect_right(exons, gap_start, key=lambda exon: exon.start) - 1
            if index >= 0 and exons[index].start < gap_start and gap_end < exons[index].end:
                exons[index : index + 1] = exons[index]._replace(end=gap_start), exons[index]._replace(start=gap_end)
    coding_exons = replace(isoform, exons=exons).clip_exons((spans[0][0], spans[-1][1]))
    if merge_spans([exon[:2] for exon in coding_exons]) == spans:
        isoform.exons = exons
    else:
        isoform.defect = "its coding sequence does not follow its exons"
