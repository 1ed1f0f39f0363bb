"""Writers for the family directory and the JSON document of a built exon table."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal, NotRequired, TypedDict, cast

from msgspec import Meta

from splicewood.exons.legacy_output import LEGACY_FILES, MAP, TABLE, TREE, find_unmodified_files, is_in_write_order
from splicewood.exons.table import BuiltTable, MapRow
from splicewood.family import LeftOut, LostGene, TranscriptMetadata
from splicewood.io.atomic import StrPath, write_text
from splicewood.io.checksums import OutputDirectory
from splicewood.io.exon_evidence import ALIGNMENTS_FILE_NAME, LENGTHS_FILE_NAME, AlignedExon
from splicewood.io.family_documents import (
    INFERRED_TREE_TAG,
    TABLE_HEADER,
    GeneRecord,
    LeftOutRecord,
    MetadataRecord,
    format_gene_tree,
    make_gene_records,
    make_metadata_records,
    make_table_rows,
)
from splicewood.io.json_files import InputRecord, Program, get_program_record, make_input_records
from splicewood.io.metadata import TRANSCRIPTS_FILE_NAME
from splicewood.io.omissions import LEFT_OUT_FILE_NAME, LOST_GENES_FILE_NAME
from splicewood.io.table_files import write_table
from splicewood.text import format_count, format_names

FILES = (*LEGACY_FILES, LOST_GENES_FILE_NAME, TRANSCRIPTS_FILE_NAME)


class RulesRecord(TypedDict):
    """The transcript filters, named after the options of 'splicewood exons'."""

    utrs: bool
    non_coding: bool
    max_tsl: Annotated[int, Meta(ge=1, le=5)]
    keep_incomplete: bool
    min_intron: Annotated[int, Meta(ge=0, description="In bases.")]
    min_orf: Annotated[int, Meta(ge=1, description="In codons.")]
    genetic_code: NotRequired[Annotated[int, Meta(ge=1, description="The number of NCBI's translation table.")]]
    species_genetic_codes: NotRequired[dict[str, int]]
    min_isoform_fraction: NotRequired[Annotated[float, Meta(ge=0, le=1)]]
    min_tpm: NotRequired[Annotated[float, Meta(ge=0)]]


class ExonRecord(TypedDict):
    """An orthologous exon, with its median length in bases."""

    name: str
    length: int


class TableRowRecord(TypedDict):
    """A transcript, with the names of its exons from 5' to 3'."""

    gene: str
    transcript: str
    exons: list[str]


class ExonsDocument(TypedDict):
    """The exon table that 'splicewood exons' built."""

    format: Literal["splicewood.exons"]
    version: Literal[1]
    program: Program
    settings: RulesRecord
    inputs: Annotated[list[InputRecord], Meta(description="Genomes and their annotations have an empty checksum.")]
    exons: list[ExonRecord]
    transcripts: list[TableRowRecord]
    left_out: list[LeftOutRecord]
    lost_genes: Annotated[list[str], Meta(description="The genes with no transcript that passed the filters.")]
    lost_gene_species: Annotated[dict[str, str], Meta(description="The species of each gene of lost_genes.tsv.")]
    genes: NotRequired[list[GeneRecord]]
    tree_inferred: NotRequired[bool]
    notes: NotRequired[list[str]]
    metadata: NotRequired[list[MetadataRecord]]


def check_output_directory(path: StrPath, inputs: Iterable[StrPath] = ()) -> OutputDirectory:
    """Raise `InputError` if writing to `path` would replace anything but the unmodified output of `exons`."""
    directory = OutputDirectory(Path(path), "exons", FILES, find_unmodified_files)
    directory.check_replaceable(list(inputs))
    return directory


def write_exons(built: BuiltTable, folder: StrPath) -> None:
    """Write `built` as a family directory that `read_family` accepts.

    Parameters
    ----------
    built : BuiltTable
        The result of `build_exons`.
    folder : str or Path
        The output directory. It is created if necessary.

    Raises
    ------
    InputError
        If a file in `folder` has been edited or is an input. Nothing is replaced.

    Examples
    --------
    >>> import splicewood as sw
    >>> from pathlib import Path
    >>> _ = Path("g.gtf").write_text('1\\t.\\tCDS\\t1\\t9\\t.\\t+\\t0\\tgene_id "g"; transcript_id "t";')
    >>> _ = Path("g.fa").write_text(">1\\nATGGCTTAA"), Path("tree.nwk").write_text("(g,h);")
    >>> sw.write_exons(sw.build_exons([sw.ListedGene("", "g", "g.gtf", "g.fa")], "tree.nwk"), "family")
    >>> sw.read_family("family").exon_lengths
    (9,)
    """
    family = built.family
    directory = check_output_directory(folder, family.paths)
    newick, tree_path = format_gene_tree(family.tree, INFERRED_TREE_TAG * built.is_tree_inferred), directory.path / TREE
    # Without checksums, no other file can confirm the tree's topology and lengths.
    is_unverified = (
        tree_path.exists() and not directory.checksum_path.exists() and not is_in_write_order(directory.path)
    )
    if is_unverified and tree_path.read_bytes() != newick.encode():
        raise directory.make_modified_error([TREE])
    with directory.stage_files(family.paths) as staged:
        write_text(staged[TREE], newick)
        write_table(staged[TABLE], TABLE_HEADER, make_table_rows(family))
        write_table(staged[MAP], MapRow._fields, built.exon_map)
        write_table(staged[LEFT_OUT_FILE_NAME], LeftOut._fields, built.left_out)
        write_table(staged[LOST_GENES_FILE_NAME], LostGene._fields, family.lost_genes)
        write_table(staged[LENGTHS_FILE_NAME], ("exon", "length"), zip(family.exons, family.exon_lengths, strict=True))
        write_table(staged[ALIGNMENTS_FILE_NAME], AlignedExon._fields, built.alignments)
        write_table(staged[TRANSCRIPTS_FILE_NAME], TranscriptMetadata._fields, built.transcripts)


def exons_to_dict(built: BuiltTable) -> ExonsDocument:
    """Return the JSON document of `built`: its table, rules and omitted transcripts."""
    family = built.family
    return {
        "format": "splicewood.exons",
        "version": 1,
        "program": get_program_record(),
        "settings": cast(
            "RulesRecord", asdict(built.rules) | {"species_genetic_codes": dict(built.rules.species_genetic_codes)}
        ),
        "inputs": make_input_records(family.sources),
        "exons": [
            {"name": name, "length": length} for name, length in zip(family.exons, family.exon_lengths, strict=True)
        ],
        "transcripts": [
            {"gene": gene, "transcript": name, "exons": exons.split()} for gene, name, exons in make_table_rows(family)
        ],
        "left_out": [cast("LeftOutRecord", entry._asdict()) for entry in built.left_out],
        "lost_genes": list(built.lost_genes),
        "lost_gene_species": dict(family.lost_genes),
        "genes": make_gene_records(family.tree),
        "tree_inferred": built.is_tree_inferred,
        "notes": list(family.notes),
        "metadata": make_metadata_records(family),
    }


def format_table_size(built: BuiltTable) -> str:
    """Return the counts of genes, transcripts and exons in `built`, as text."""
    family = built.family
    transcript_count = sum(len(transcript.names) for transcript in family.transcripts)
    distinct_suffix = f" ({len(family.transcripts):,} distinct)" * (transcript_count > len(family.transcripts))
    genes = format_count(len(family.tree.leaves), "gene")
    counts = f"{genes}, {format_count(transcript_count, 'transcript')}{distinct_suffix}"
    return f"{counts}, {format_count(len(family.exons), 'exon')}" + " of coding sequence" * (not built.rules.utrs)


def format_extended_reads(built: BuiltTable) -> str:
    """Return how many reads were given the start of another, as text."""
    return f"{format_count(built.extended_read_count, 'read')} to the start of a longer one with the same introns"


def format_coding_exceptions(built: BuiltTable) -> str:
    """Return the counts of the irregular coding sequences that were kept, as text; empty if there are none."""
    return ", ".join(
        f"{format_count(count, 'transcript')} with {exception}" for exception, count in built.coding_exceptions
    )


def format_expression(built: BuiltTable) -> str:
    """Return which species of `built` have expression, as text; empty if none has."""
    all_species = {row.species or row.gene for row in built.transcripts}
    measured = {row.species or row.gene for row in built.transcripts if row.tpm is not None}
    missing_suffix = f"; none for {format_names(sorted(all_species - measured))}" * (measured != all_species)
    return f"read for {len(measured):,} of {len(all_species):,} species{missing_suffix}" if measured else ""
