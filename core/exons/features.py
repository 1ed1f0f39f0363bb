"""The features of a GTF or GFF3 file, and the attribute keys that its dialects use."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from splicewood.errors import InputError
from splicewood.pyx import feature_index
from splicewood.pyx.feature_index import LINK, LIST, NAME, SYMBOL, FeatureIndex

type Segment = tuple[int, int, int, str, int]  # first base, last base, phase (3 if absent), exon name, line

GENE_ID_KEYS = ("gene_id", "geneID")
SYMBOL_KEYS = ("gene_name", "gene_symbol", "gene", "ref_gene_name", "locus", "symbol")
GENE_ALIAS_KEYS = (*GENE_ID_KEYS, *SYMBOL_KEYS, "ref_gene_id", "locus_tag", "sequence_name")
CROSS_REFERENCE_KEYS = ("Dbxref", "db_xref")
TRANSCRIPT_NAME_KEYS = ("transcript_name", "transcript_symbol")
TRANSCRIPT_ALIAS_KEYS = ("transcript_id", "protein_id", "reference_id", *TRANSCRIPT_NAME_KEYS)
BIOTYPE_KEYS = ("transcript_biotype", "transcript_type", "biotype")
GENE_BIOTYPE_KEYS = ("gene_biotype", "gene_type")
_DATA_KEYS = (
    *("gbkey", "pseudo", "transcript_support_level", "TPM", "tpm"),
    *("partial", "start_range", "end_range", "exception", "transl_table", "transl_except"),
)
_FLAGS_BY_KEY = (
    dict.fromkeys((*BIOTYPE_KEYS, *GENE_BIOTYPE_KEYS, *_DATA_KEYS), 0)
    | dict.fromkeys(("Name", *GENE_ALIAS_KEYS, *TRANSCRIPT_ALIAS_KEYS), NAME)
    | dict.fromkeys(SYMBOL_KEYS, NAME | SYMBOL)
    | dict.fromkeys(CROSS_REFERENCE_KEYS, NAME | LIST)
    | dict.fromkeys(("ID", "transcript_id", *GENE_ID_KEYS), NAME | LINK)
    | dict.fromkeys(("Parent", "Derives_from"), NAME | LINK | LIST)
    | {"tag": LIST}
)
EXON_TYPES = frozenset(("exon", "pseudogenic_exon", "noncoding_exon", "coding_exon"))
UTR_TYPES = frozenset(
    ("utr", "five_prime_utr", "three_prime_utr", "5utr", "3utr", "5'utr", "3'utr", "5'-utr", "3'-utr")
)
PART_TYPES = EXON_TYPES | UTR_TYPES | {"cds", "start_codon", "stop_codon"}


class Feature(NamedTuple):
    """The lines that differ only in coordinates, phase and exon name."""

    sequence_name: str
    source: str
    feature_type: str  # in lower case
    strand: str
    is_gtf: bool
    attributes: dict[str, list[str]]
    segments: list[Segment]

    def get_attribute(self, *keys: str) -> str:
        """Return the value of the first attribute in `keys` that is present, or an empty string."""
        for key in keys:
            if key in self.attributes:
                return self.attributes[key][0]
        return ""


def merge_attributes(features: Iterable[Feature]) -> dict[str, str]:
    """Return the first value of each attribute in `features`."""
    return {key: values[0] for feature in reversed(list(features)) for key, values in feature.attributes.items()}


def get_first_value(attributes: dict[str, str], keys: Iterable[str]) -> str:
    """Return the value of the first of `keys` that is in `attributes`, or an empty string."""
    return next((attributes[key] for key in keys if key in attributes), "")


def is_gene_type(feature_type: str) -> bool:
    """Return whether `feature_type` is `gene` or a subtype, such as `pseudogene` or `ncrna_gene`."""
    return feature_type.endswith("gene")


def _categorise_type(feature_type: str) -> int:
    if feature_type in PART_TYPES:
        is_exon = feature_type in EXON_TYPES
        return feature_index.EXON if is_exon else feature_index.CDS if feature_type == "cds" else feature_index.PART
    if feature_type == "intron" or "match" in feature_type:
        return feature_index.IGNORED
    return feature_index.GENE if is_gene_type(feature_type) else 0


def index_features(chunks: Iterable[bytes], path: Path) -> FeatureIndex:
    """Parse the `chunks` of the GTF or GFF3 file `path`, up to its FASTA section."""
    index = FeatureIndex(_FLAGS_BY_KEY, _categorise_type)
    for chunk in chunks:
        try:
            index.add_lines(chunk)
        except ValueError as error:
            raise InputError(str(error), str(path), index.line_count) from None
        if index.is_at_fasta:
            break
    if not len(index):
        raise InputError("this is not GTF, GFF3 or BED12: no line describes a gene or a transcript", str(path))
    index.finish()
    return index
