"""The coding sequence of a transcript, and the evidence that it is partial.

An annotated coding sequence is trusted. It is doubted only at an open end: one that reaches the end of the
transcript, with neither a start or stop codon in the sequence nor one in the annotation.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

lazy import pyopal

from splicewood.exons.annotation import Gene, Isoform, Span, translate_bases
from splicewood.exons.genetic_codes import STANDARD_CODE, get_genetic_code

MIN_SPLICED_INTRON = 10  # annotators write a frameshift or an assembly error as a shorter intron
_NEAR_COGNATE_STARTS = frozenset(("CTG", "GTG", "TTG", "ACG", "ATT", "ATC", "ATA", "AAG", "AGG"))
_POSSIBLE_STOPS = ("TAA", "TAG", "TGA", "AGA", "AGG", "TA", "T")  # polyadenylation completes the last two
_MAX_MISSING_RESIDUES = 10  # orthologous proteins differ in length by this much at an end
_MIN_ALIGNMENT_SCORE = 60
_MAX_REFERENCE_PROTEINS = 50
_TERMINAL_RESIDUES = 300  # the length of a protein's end that is aligned


class CodingEnds(NamedTuple):
    """The state of a coding sequence's ends."""

    bases: str
    is_start_open: bool
    is_end_open: bool
    has_alternative_start: bool  # its first codon is not ATG, but can initiate translation


def find_longest_orf(bases: str, genetic_code: int) -> Span:
    """Return the offsets of the longest open reading frame from an ATG, with its stop codon if it has one."""
    best = 0, 0
    for frame in range(3):
        for segment in re.finditer(r"M[^*]*\*?", translate_bases(bases[frame:], genetic_code)):
            start, end = frame + 3 * segment.start(), frame + 3 * segment.end()
            while start < end and bases[start : start + 3] != "ATG":  # ATA is methionine in some codes
                start += 3
            if end - start > best[1] - best[0]:
                best = start, end
    return best


def has_intact_reading_frame(gene: Gene) -> bool:
    """Return whether a spliced transcript has a reading frame that random sequence would not have."""
    for isoform in gene.isoforms:
        exons = isoform.clip_exons(isoform.cds_span) or isoform.exons
        bases = gene.splice_exons(exons)
        start, end = find_longest_orf(bases, 1)
        if len(exons) > 1 and (end - start >= max(0.8 * len(bases), 150) or end - start >= 900):
            return True
        if isoform.cds_span and bases.startswith("ATG") and bases[-3:] in get_genetic_code(1).stop_codons:
            return True
    return False


def add_orf(gene: Gene, isoform: Isoform, min_codons: int) -> Isoform:
    """Return `isoform` with its longest open reading frame as the coding sequence, if that has `min_codons`."""
    start, end = find_longest_orf(gene.splice_exons(isoform.exons), gene.genetic_code)
    return replace(isoform, cds_span=_to_span(isoform, start, end)) if end - start >= 3 * min_codons else isoform


def complete_cds(gene: Gene, isoform: Isoform) -> Isoform:
    """Return `isoform` with a coding sequence from its first whole codon to its stop codon, which some sources omit."""
    assert isoform.cds_span
    stop_codons = get_genetic_code(gene.genetic_code).stop_codons
    bases = gene.splice_exons(isoform.exons)
    start = _count_bases(isoform, (isoform.extent[0], isoform.cds_span[0]))
    end = start + _count_bases(isoform, isoform.cds_span)
    phase = 0
    if not (isoform.has_start_codon or (bases[start : start + 3] == "ATG" and (end - start) % 3 == 0)):
        # Without column 8, the frame is the one with the fewest stop codons.
        stop_counts = [
            translate_bases(bases[start + shift : end - 1], gene.genetic_code).count("*") for shift in range(3)
        ]
        is_open = start < 3 and bases[start : start + 3] != "ATG"
        phase = isoform.phase if isoform.phase is not None else stop_counts.index(min(stop_counts)) * is_open
    start += phase
    if start >= end:
        return replace(isoform, cds_span=None)
    if not isoform.has_stop_codon and (end - start) % 3 == 0 and bases[end - 3 : end] not in stop_codons:
        last_exon = isoform.exons[-1]
        missing_count = max(end + 3 - len(bases), 0)
        codon = bases[end : end + 3] + gene.get_sequence(last_exon.end, last_exon.end + missing_count)
        if codon in stop_codons and not isoform.defect:
            exons = [*isoform.exons[:-1], last_exon._replace(end=last_exon.end + missing_count)]
            isoform, end = replace(isoform, exons=exons), end + 3
    return replace(isoform, cds_span=_to_span(isoform, start, end), phase=phase)


def _count_bases(isoform: Isoform, span: Span) -> int:
    return sum(exon.end - exon.start for exon in isoform.clip_exons(span))


def _to_span(isoform: Isoform, start: int, end: int) -> Span:
    return _to_position(isoform, start), _to_position(isoform, end - 1) + 1


def _to_position(isoform: Isoform, offset: int) -> int:
    for exon in isoform.exons:
        if offset < exon.end - exon.start:
            break
        offset -= exon.end - exon.start
    return exon.start + offset


def inspect_ends(gene: Gene, isoform: Isoform) -> CodingEnds:
    """Return the state of the ends of the coding sequence of `isoform`."""
    assert isoform.cds_span
    code, bases = get_genetic_code(gene.genetic_code), gene.splice_exons(isoform.clip_exons(isoform.cds_span))
    is_alternative = not isoform.phase and bases[:3] != "ATG" and bases[:3] in _NEAR_COGNATE_STARTS | code.start_codons
    # Converters from BED mark a start and a stop codon on every transcript, so a mark needs a possible codon.
    has_start = not isoform.phase and (
        bases.startswith("ATG")
        or (isoform.has_start_codon and is_alternative)
        or _count_bases(isoform, (isoform.extent[0], isoform.cds_span[0])) >= 3
    )
    has_end = (
        (len(bases) % 3 == 0 and bases[-3:] in code.stop_codons)
        or (isoform.has_stop_codon and bases[-(len(bases) % 3 or 3) :] in _POSSIBLE_STOPS)
        or _count_bases(isoform, (isoform.cds_span[1], isoform.extent[1])) >= 3
    )
    return CodingEnds(bases, not has_start, not has_end, is_alternative)


def describe_broken_frame(gene: Gene, ends: CodingEnds) -> str:
    """Describe a coding sequence with several stop codons inside and none at its end, which no readthrough explains."""
    stop_count = translate_bases(ends.bases, gene.genetic_code)[:-1].count("*")
    if stop_count < 3 or ends.bases[-3:] in get_genetic_code(gene.genetic_code).stop_codons:
        return ""
    return (
        f"its coding sequence has {stop_count} stop codons inside and none at its end, in genetic code "
        f"{gene.genetic_code}: the assembly or the genetic code may be wrong"
    )


def list_exceptions(gene: Gene, isoform: Isoform, ends: CodingEnds) -> tuple[str, ...]:
    """Return how the coding sequence of `isoform` differs from an open reading frame of the standard code."""
    protein = translate_bases(ends.bases, gene.genetic_code)
    gaps = (right.start - left.end for left, right in pairwise(isoform.clip_exons(isoform.cds_span)))
    applies = {
        f"genetic code {gene.genetic_code}": gene.genetic_code != STANDARD_CODE,
        "a first codon other than ATG": not ends.bases.startswith("ATG"),
        "no final stop codon": ends.bases[-3:] not in get_genetic_code(gene.genetic_code).stop_codons,
        "an internal stop codon": "*" in protein[:-1],
        "a frameshift": any(gap < MIN_SPLICED_INTRON and gap % 3 for gap in gaps),
    }
    return tuple(exception for exception, is_present in applies.items() if is_present)


def describe_truncation(protein: str, references: Sequence[tuple[str, str]], is_start: bool) -> str:
    """Describe how `protein` is shorter at one end than its homologs among `references`, as (gene, protein).

    Return an empty string if half of the homologous genes have a protein that ends where it does, or if there are none.
    """

    def orient(residues: str) -> str:
        return (residues if is_start else residues[::-1]).strip("*").replace("*", "X")

    query = orient(protein)[:_TERMINAL_RESIDUES]
    references = [entry for entry in references if entry[1].strip("*")][:_MAX_REFERENCE_PROTEINS]
    if not query or not references:
        return ""
    database = pyopal.Database([orient(residues) for _, residues in references])
    hits = pyopal.Aligner("BLOSUM62", gap_open=11, gap_extend=1).align(query, database, mode="full", algorithm="sw")
    min_score = max(min(_MIN_ALIGNMENT_SCORE, 2 * len(query)), max(hit.score for hit in hits) / 2)
    shortfalls: dict[str, int] = {}  # the least for each gene
    for hit in hits:
        if hit.score >= min_score and isinstance(hit, pyopal.FullResult):
            gene_name, shortfall = references[hit.target_index][0], hit.target_start - hit.query_start
            shortfalls[gene_name] = min(shortfall, shortfalls.get(gene_name, shortfall))
    sorted_shortfalls = sorted((count, name) for name, count in shortfalls.items()) or [(0, "")]
    shortfall, gene_name = sorted_shortfalls[(len(sorted_shortfalls) - 1) // 2]
    if shortfall <= _MAX_MISSING_RESIDUES:
        return ""
    return f"the protein of {gene_name} has {shortfall} more residues at its {'N' if is_start else 'C'} terminus"
