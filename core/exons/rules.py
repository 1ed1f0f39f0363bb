"""Transcript filters, which keep a truncated annotation from being read as a splicing event."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from splicewood.errors import InputError
from splicewood.exons import coding
from splicewood.exons.annotation import Gene, Isoform, translate_bases
from splicewood.exons.fragments import find_fragments
from splicewood.exons.genetic_codes import STANDARD_CODE, list_genetic_codes, parse_genetic_code
from splicewood.family import LeftOut
from splicewood.text import fold_name, format_names, quote_name

_CODING_BIOTYPES = re.compile(r"|mrna|(?:protein_)?coding|(?:ig|tr)_[cdjv]_gene|[cdjv]_gene_segment|c_region")
# These outweigh an annotated coding sequence. Any other biotype does not.
_NON_CODING_BIOTYPES = re.compile(r"pseudo|decay|nmd|retained_intron|_lof|non_?coding|processed_transcript|(?<!^m)rna$")


@dataclass(frozen=True, slots=True, kw_only=True)
class Rules:
    """The filters that select transcripts and regions for `build_exons`.

    Parameters
    ----------
    utrs : bool
        Include untranslated regions as well as coding sequence.
    non_coding : bool
        Include non-coding transcripts. Implies `utrs`.
    max_tsl : int
        The highest (worst) transcript support level accepted, from 1 to 5, where one is annotated. The default accepts
        all, since only some species have support levels.
    keep_incomplete : bool
        Include transcripts that appear truncated.
    min_intron : int
        The minimum intron length in bases. Annotators use shorter "introns" to bridge assembly errors.
    min_orf : int
        The minimum open reading frame in codons, where the coding sequence is not annotated.
    genetic_code : int
        The number of NCBI's translation table, for genes whose annotation has no `transl_table`.
    species_genetic_codes : mapping of str to int
        The translation table of each species that has another. It overrides the annotation.
    min_isoform_fraction, min_tpm : float
        The minimum expression, as a fraction of the gene's and in TPM, summed over transcripts of one structure.
        A gene's most expressed structure always passes. Either requires the expression of every species.

    Examples
    --------
    >>> import splicewood as sw
    >>> sw.Rules(non_coding=True).utrs
    True
    """

    utrs: bool = False
    non_coding: bool = False
    max_tsl: int = 5
    keep_incomplete: bool = False
    min_intron: int = 10
    min_orf: int = 30
    genetic_code: int = STANDARD_CODE
    species_genetic_codes: Mapping[str, int] = frozendict()
    min_isoform_fraction: float = 0.0
    min_tpm: float = 0.0

    def __post_init__(self) -> None:
        if not 0 <= self.min_isoform_fraction <= 1:
            raise InputError(f"min_isoform_fraction must be from 0 to 1, got {self.min_isoform_fraction}")
        if not 0 <= self.min_tpm <= 1e6:
            raise InputError(f"min_tpm must be from 0 to 1,000,000, got {self.min_tpm}")
        if not 1 <= self.max_tsl <= 5:
            raise InputError(f"max_tsl, a transcript support level, must be from 1 to 5, got {self.max_tsl}")
        if self.min_intron < 0 or self.min_orf < 1:
            raise InputError(
                f"min_intron must be at least 0 and min_orf at least 1, got {self.min_intron} and {self.min_orf}"
            )
        object.__setattr__(self, "utrs", self.utrs or self.non_coding)
        object.__setattr__(self, "genetic_code", parse_genetic_code(self.genetic_code))
        codes = {species: parse_genetic_code(code) for species, code in self.species_genetic_codes.items()}
        object.__setattr__(self, "species_genetic_codes", frozendict(codes))

    def check_species(self, species: Collection[str]) -> None:
        """Raise `InputError` if `species_genetic_codes` has a name that is not in `species`."""
        folded_names = set(map(fold_name, species))
        for name in self.species_genetic_codes:
            if fold_name(name) not in folded_names:
                known_names = format_names(sorted(set(species)))
                raise InputError(f"a genetic code is set for {quote_name(name)}, but the species are {known_names}")


@dataclass
class _Candidate:
    """A transcript with its final coding sequence, and the (rule, reason) that excludes it."""

    isoform: Isoform
    is_annotated: bool  # its coding sequence is from the annotation
    violation: tuple[str, str] | None = None
    ends: coding.CodingEnds | None = None

    @property
    def is_open(self) -> bool:
        return bool(self.ends and (self.ends.is_start_open or self.ends.is_end_open))


def filter_genes(genes: Sequence[Gene], rules: Rules) -> list[tuple[Gene, list[LeftOut]]]:
    """Return each of a family's `genes` with only the transcripts that pass `rules`, and the rejected transcripts."""
    genes = [replace(gene, genetic_code=_choose_genetic_code(gene, rules)) for gene in genes]
    candidates = [_assess_transcripts(gene, rules) for gene in genes]
    if not rules.keep_incomplete:
        _reject_partial_sequences(genes, candidates)
    if rules.min_isoform_fraction or rules.min_tpm:
        _check_expression(genes)
    outcomes = []
    for gene, gene_candidates in zip(genes, candidates, strict=True):
        if rules.utrs and not rules.keep_incomplete:
            _reject_missing_utrs([candidate for candidate in gene_candidates if not candidate.violation])
        if rules.min_isoform_fraction or rules.min_tpm:
            _reject_low_expression(gene, [candidate for candidate in gene_candidates if not candidate.violation], rules)
        left_out = [LeftOut(gene.name, *entry) for entry in gene.left_out]
        left_out += (
            LeftOut(gene.name, entry.isoform.name, *entry.violation) for entry in gene_candidates if entry.violation
        )
        retained = [
            replace(entry.isoform, exceptions=coding.list_exceptions(gene, entry.isoform, entry.ends))
            if entry.ends
            else entry.isoform
            for entry in gene_candidates
            if not entry.violation
        ]
        outcomes.append((replace(gene, isoforms=retained), left_out))
    return outcomes


def _choose_genetic_code(gene: Gene, rules: Rules) -> int:
    for species, code in rules.species_genetic_codes.items():
        if fold_name(species) == fold_name(gene.species):
            return code
    annotated_codes = Counter(isoform.genetic_code for isoform in gene.isoforms if isoform.genetic_code)
    return next((code for code, _ in annotated_codes.most_common() if code in list_genetic_codes()), rules.genetic_code)


def _assess_transcripts(gene: Gene, rules: Rules) -> list[_Candidate]:
    """Apply the rules that need no other gene."""
    candidates, fragment_reasons = [], find_fragments(gene)
    for isoform in sorted(gene.isoforms, key=lambda isoform: isoform.name):
        candidate = _Candidate(isoform, bool(isoform.cds_span))
        candidates.append(candidate)
        if any(downstream.start < upstream.end for upstream, downstream in pairwise(isoform.exons)):
            candidate.violation = "faulty", "its exons overlap"
            continue
        is_coding = _has_coding_biotype(isoform)
        if isoform.cds_span:
            candidate.isoform = coding.complete_cds(gene, isoform)
        elif is_coding:
            candidate.isoform = coding.add_orf(gene, isoform, rules.min_orf)
        candidate.violation = _find_violation(candidate.isoform, is_coding, rules)
        if candidate.violation or rules.keep_incomplete:
            continue
        if defect := isoform.defect or fragment_reasons.get(isoform.name):
            candidate.violation = "incomplete", defect
        elif candidate.isoform.cds_span:
            candidate.ends = coding.inspect_ends(gene, candidate.isoform)
            if defect := coding.describe_broken_frame(gene, candidate.ends):
                candidate.violation = "incomplete", defect
    _reject_short_introns([candidate for candidate in candidates if not candidate.violation], rules.min_intron)
    return candidates


def _has_coding_biotype(isoform: Isoform) -> bool:
    biotype = re.sub(r"[ -]", "_", isoform.biotype.strip().lower())
    return not _NON_CODING_BIOTYPES.search(biotype) if isoform.cds_span else bool(_CODING_BIOTYPES.fullmatch(biotype))


def _find_violation(isoform: Isoform, is_coding: bool, rules: Rules) -> tuple[str, str] | None:
    if not rules.non_coding and not is_coding:
        return "non-coding", f"its biotype is {isoform.biotype}"
    if not rules.non_coding and not isoform.cds_span:
        return "non-coding", f"it has no open reading frame of {rules.min_orf} codons"
    if isoform.support_level and isoform.support_level > rules.max_tsl:
        return (
            "poorly supported",
            f"its support level is {isoform.support_level}, and the worst allowed is {rules.max_tsl}",
        )
    return None


def _reject_short_introns(candidates: Sequence[_Candidate], min_intron: int) -> None:
    """Reject transcripts with a short intron, unless it is an annotated frameshift or the gene has no other model."""
    lengths = []
    for candidate in candidates:
        start, end = (candidate.is_annotated and candidate.isoform.cds_span) or (0, 0)
        introns = [(left.end, right.start - left.end) for left, right in pairwise(candidate.isoform.exons)]
        short_lengths = [
            length
            for site, length in introns
            if 0 < length < min_intron
            and not (start < site < end and length % 3 and length < coding.MIN_SPLICED_INTRON)
        ]
        lengths.append(min(short_lengths, default=0))
    has_alternative = any(not length and not entry.is_open for entry, length in zip(candidates, lengths, strict=True))
    for candidate, length in zip(candidates, lengths, strict=True):
        if length and (has_alternative or not candidate.is_annotated or length >= coding.MIN_SPLICED_INTRON):
            reason = f"it has an intron of {length} nt, and the shortest allowed is {min_intron}"
            candidate.violation = "short intron", reason


def _reject_partial_sequences(genes: Sequence[Gene], candidates: Sequence[Sequence[_Candidate]]) -> None:
    """Reject each open-ended coding sequence that another transcript, of its gene or of a homolog, shows is partial."""
    retained = [[entry for entry in entries if entry.ends and not entry.violation] for entries in candidates]
    if not any(entry.is_open for entries in retained for entry in entries):
        return
    # The shortest and the longest complete protein of each gene.
    references: list[tuple[str, str]] = []
    for gene, entries in zip(genes, retained, strict=True):
        sequences = sorted({entry.ends.bases for entry in entries if entry.ends and not entry.is_open})
        extremes = (min(sequences, key=len), max(sequences, key=len)) if sequences else ()
        references += ((gene.name, translate_bases(bases, gene.genetic_code)) for bases in dict.fromkeys(extremes))
    for gene, entries in zip(genes, retained, strict=True):
        complete = [entry.isoform for entry in entries if not entry.is_open]
        for entry in entries:
            if entry.is_open and (reason := _describe_partial_sequence(gene, entry, complete, references)):
                entry.violation = "incomplete", reason


def _describe_partial_sequence(
    gene: Gene, candidate: _Candidate, complete: Sequence[Isoform], references: Sequence[tuple[str, str]]
) -> str:
    ends, isoform = candidate.ends, candidate.isoform
    assert ends and isoform.cds_span
    protein, start = translate_bases(ends.bases, gene.genetic_code), isoform.cds_span[0]
    if ends.is_start_open:
        # Where the gene has complete transcripts, an open end is far more often a truncation than a new isoform.
        is_internal = any(
            exon.start <= start < exon.end for other in complete for exon in other.clip_exons(other.cds_span)
        )
        is_internal &= all(other.cds_span and other.cds_span[0] != start for other in complete)
        if isoform.phase or is_internal or (complete and not ends.has_alternative_start):
            return "it has no start codon"
        if evidence := coding.describe_truncation(protein, references, is_start=True):
            return f"it has no start codon, and {evidence}"
    if ends.is_end_open:
        if complete or not candidate.is_annotated or len(ends.bases) % 3:
            return "it has no stop codon"
        if evidence := coding.describe_truncation(protein, references, is_start=False):
            return f"it has no stop codon, and {evidence}"
    return ""


def _check_expression(genes: Sequence[Gene]) -> None:
    """Raise `InputError` if a species has no expression: filtering only the others would read as losses in them."""
    all_species = {gene.species or gene.name for gene in genes if gene.isoforms}
    measured = {gene.species or gene.name for gene in genes for isoform in gene.isoforms if isoform.tpm is not None}
    if missing_species := sorted(all_species - measured):
        names = format_names(missing_species)
        reason = f"a filter on expression applies to all species alike, but there is none for {names}"
        raise InputError(f"{reason}. Put a table beside each annotation, or remove the filter")


def _reject_low_expression(gene: Gene, candidates: Sequence[_Candidate], rules: Rules) -> None:
    structures = defaultdict(list)
    for candidate in candidates:
        isoform = candidate.isoform
        if rules.utrs:  # the ends of a transcript are imprecise
            key = tuple((left.end, right.start) for left, right in pairwise(isoform.exons))
        else:
            key = tuple(exon[:2] for exon in isoform.clip_exons(isoform.cds_span))
        structures[key].append(candidate)
    tpms = [sum(candidate.isoform.tpm or 0 for candidate in members) for members in structures.values()]
    gene_tpm, max_tpm = sum(isoform.tpm or 0 for isoform in gene.isoforms), max(tpms, default=0)
    for tpm, members in zip(tpms, structures.values(), strict=True):
        if tpm == max_tpm:
            continue
        if (fraction := round(tpm / gene_tpm, 9)) < rules.min_isoform_fraction:
            reason = (
                f"it has {fraction:.3g} of its gene's expression, and the minimum is {rules.min_isoform_fraction:g}"
            )
        elif tpm < rules.min_tpm:
            reason = f"it has {tpm:.3g} TPM, and the minimum is {rules.min_tpm:g}"
        else:
            continue
        for candidate in members:
            candidate.violation = "low expression", reason


def _reject_missing_utrs(candidates: Sequence[_Candidate]) -> None:
    if any(candidate.isoform.cds_span and not _find_missing_utr(candidate.isoform) for candidate in candidates):
        for candidate in candidates:
            if side := _find_missing_utr(candidate.isoform):
                candidate.violation = (
                    "incomplete",
                    f"it has no {side} UTR, while another transcript of the gene has both",
                )


def _find_missing_utr(isoform: Isoform) -> str:
    if not isoform.cds_span:
        return ""
    return (
        "5'" if isoform.cds_span[0] == isoform.extent[0] else "3'" if isoform.cds_span[1] == isoform.extent[1] else ""
    )
