"""The genes of a transcriptome: its transcripts, grouped by a table or by their FASTA headers."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from splicewood.batch.family_table import open_streaming_file
from splicewood.errors import InputError
from splicewood.exons.annotation import MAX_GENE_BASES
from splicewood.exons.streaming import read_chunks
from splicewood.genomes.layout import TABLE_SUFFIXES, get_suffix
from splicewood.io.cells import open_table
from splicewood.io.headings import find_columns
from splicewood.jobs import Job
from splicewood.text import fold_name, normalise_name, quote_name

GENE_TABLE_NAME = re.compile(r"gene\w*(?:trans|tx|iso)|(?:tx|transcripts?)\w*gene|t2g|g2t|\.genes\.|[._]map\b", re.I)

_GENE_HEADINGS = ["gene", "geneid", "genestableid", "genestableidversion", "associatedgene", "genename", "locus"]
_TRANSCRIPT_HEADINGS = [
    *(stem + suffix for stem in ("transcript", "isoform", "tx") for suffix in ("", "id", "stableid", "name")),
    *("transcriptstableidversion", "pbid", "targetid", "name"),
]
_ATTRIBUTE = re.compile(
    r"(?i)[\s\[;](gene(?:_?id|_symbol|_name)?|locus_tag|protein_id|transcript_biotype)[:=]([^\s\];]+)"
)
_GENE_PATTERNS = [
    re.compile(pattern)
    for pattern in (
        r"ENS\w*T\d+[^|]*\|(ENS\w*G\d+[^|]*)\|.*",  # GENCODE
        r"(PB\.\d+)\.\d+(?:\|.*)?",  # Iso-Seq
        r"NODE_.*_(g\d+)_i\d+",  # rnaSPAdes
        r"(.*_g\d+)_i\d+",  # Trinity
        r"(.*c\d+)_seq\d+",  # Trinity before 2014
        r"(M?STRG\.\d+|G\d+|AT[1-5CM]G\d+)\.\d+",  # StringTie, TAMA, TAIR
        r"(.*g\d+)\.t\d+",  # AUGUSTUS, BRAKER
        r".+_(ENS\w*G\d+[.\d]*)",  # FLAIR
        r"(.+)-(?:R[A-Z]{1,2}|mRNA-\d+)",  # FlyBase, MAKER
    )
]
_ALIAS_HEADING = re.compile(r"(?:protein|peptide)(?:stable)?(?:id)?(?:version)?$|symbol|genename")
_REFSEQ_SYMBOL = re.compile(r"[NX][MR]_\d+\S* .*\(([^\s()]+)\),")
_VERSION = re.compile(r"(?<=\d{6})\.\d+$")


@dataclass
class SequencedGene:
    """A gene that is known only by the sequences of its transcripts."""

    identifier: str
    symbol: str = ""
    transcripts: dict[str, str] = field(default_factory=dict)
    aliases: set[str] = field(default_factory=set)
    biotypes: dict[str, str] = field(default_factory=dict)  # by transcript, where its header has one
    tpm: dict[str, float] = field(default_factory=dict)  # by transcript, if the species has a table of abundances


class Transcriptome:
    """A FASTA file of transcripts, read once. `gene_tables` assign transcripts to genes, and override the headers."""

    def __init__(self, path: Path, gene_tables: Sequence[Path], job: Job):
        self.path = path
        records: dict[str, tuple[str, str]] = {}
        for header, bases in _iterate_records(path, job):
            name = header.split()[0]
            name = name.partition("|")[0] if re.match(r"(?:ENS\w*T\d|PB\.\d)", name) else name
            if records.setdefault(name, (header, bases))[1] != bases:
                raise InputError(f"two different sequences are called {quote_name(name)}", str(path))
        table_rows = _read_gene_tables(gene_tables, {_make_key(name) for name in records})
        self._genes: dict[str, SequencedGene] = {}
        self.ungrouped_count, self.transcript_count = 0, len(records)  # transcripts whose gene nothing names
        for name, (header, bases) in records.items():
            attributes = {key.lower(): value for key, value in _ATTRIBUTE.findall(header)}
            gene_name, *aliases = table_rows.get(_make_key(name)) or [_parse_gene_name(header, attributes)]
            self.ungrouped_count += not gene_name
            gene = self._genes.setdefault(gene_name or name, SequencedGene(gene_name or name))
            gene.symbol = gene.symbol or attributes.get("gene_symbol") or attributes.get("gene_name", "")
            biotype = attributes.pop("transcript_biotype", "")
            gene.aliases |= {name, header.split()[0], *aliases, *attributes.values()}
            gene.transcripts[name] = bases
            if biotype:
                gene.biotypes[name] = biotype
        self._genes_by_key: dict[str, set[str]] = defaultdict(set)
        for gene in self._genes.values():
            for alias in gene.identifier, *gene.aliases:
                self._genes_by_key[_make_key(alias)].add(gene.identifier)

    def list_transcripts(self, name: str) -> list[tuple[str, str]]:
        """Return the (transcript, gene) identifiers of every gene that has `name` as an identifier or alias."""
        identifiers = self._genes_by_key.get(_make_key(name), ())
        return [(transcript, gene) for gene in identifiers for transcript in self._genes[gene].transcripts]

    def find_gene(self, name: str) -> SequencedGene | None:
        """Return the gene that has `name` as its identifier or an alias. Raise `InputError` if several have."""
        identifiers = {name} if name in self._genes else self._genes_by_key.get(_make_key(name), set())
        if len(identifiers) > 1:
            raise InputError(f"{len(identifiers):,} genes are called {quote_name(name)}", str(self.path))
        return self._genes[min(identifiers)] if identifiers else None


def list_gene_tables(paths: Sequence[Path]) -> list[Path]:
    """Return those of `paths` that may assign transcripts to genes."""
    return [
        path
        for path in paths
        if get_suffix(path) in TABLE_SUFFIXES or (GENE_TABLE_NAME.search(path.name) and get_suffix(path) != ".fai")
    ]


def _make_key(name: str) -> str:
    return _VERSION.sub("", name).lower()


def _parse_gene_name(header: str, attributes: dict[str, str]) -> str:
    for key in "gene_id", "geneid", "gene", "locus_tag":
        if key in attributes:
            return attributes[key].strip('"')
    matches = (pattern.fullmatch(header.split()[0]) for pattern in _GENE_PATTERNS)
    match = next(filter(None, matches), None) or _REFSEQ_SYMBOL.match(header)
    return match[1] if match else ""


def _iterate_records(path: Path, job: Job) -> Iterator[tuple[str, str]]:
    header, parts = None, list[bytes]()
    for chunk in read_chunks(path, job):
        if sum(map(len, parts)) > MAX_GENE_BASES:
            reason = f"sequence {quote_name(header or '')} is too long for a transcript, so this seems to be a genome"
            raise InputError(f"{reason}, but there is no annotation of the same name", str(path))
        for index, part in enumerate(re.split(rb"(?m)^>([^\n]*)\n", chunk)):
            if index % 2 == 0:
                parts.append(part.translate(None, b" \t\r\n"))
                continue
            if header:
                yield header, b"".join(parts).decode(errors="replace")
            if not (header := normalise_name(part.decode(errors="backslashreplace"))):
                raise InputError("a sequence has no name", str(path))
            parts = []
    if header is None:
        raise InputError("this is not a FASTA file: no line starts with '>'", str(path))
    yield header, b"".join(parts).decode(errors="replace")


def _read_gene_tables(paths: Sequence[Path], transcript_keys: set[str]) -> dict[str, list[str]]:
    """Return the gene, and then the other names, of each transcript that the tables `paths` list."""

    def is_header(cells: Sequence[str]) -> bool:
        return bool(find_columns(cells, _GENE_HEADINGS) and find_columns(cells, _TRANSCRIPT_HEADINGS))

    names_by_transcript: dict[str, list[str]] = {}
    for path in paths:
        # Any two columns could pass for genes and transcripts, so without a header the file's name must say so.
        is_named = bool(GENE_TABLE_NAME.search(path.name))
        try:
            table = open_table(open_streaming_file(path, None), is_header)
        except InputError:
            if is_named:
                raise
            continue
        if not (table.header_line or is_named or path.name.removesuffix(".gz").count(".") == 1):
            continue
        rows = [(line, list(map(normalise_name, cells))) for line, cells in table.iterate_rows() if len(cells) > 1]
        if table.header_line:
            gene_column = find_columns(table.header, _GENE_HEADINGS)[0]
            transcript_column = find_columns(table.header, _TRANSCRIPT_HEADINGS)[0]
            headings = map(fold_name, table.header)
            alias_columns = [index for index, text in enumerate(headings) if _ALIAS_HEADING.search(text)]
        else:  # Trinity and RSEM put the gene first, and tximport the transcript
            counts = [sum(_make_key(cells[column]) in transcript_keys for _, cells in rows) for column in (0, 1)]
            transcript_column = int(counts[1] >= counts[0])
            gene_column, alias_columns = 1 - transcript_column, [2]
            if all(re.fullmatch(r"[\d.eE+-]+", cells[gene_column]) for _, cells in rows[1:]) and not is_named:
                continue  # a table of counts
        for line, cells in rows:
            cells += [""] * (max(gene_column, transcript_column, *alias_columns) + 1 - len(cells))
            if (key := _make_key(cells[transcript_column])) in transcript_keys and (gene := cells[gene_column]):
                names = names_by_transcript.setdefault(key, [gene])
                if names[0] != gene:
                    genes = f"{quote_name(names[0])} and {quote_name(gene)}"
                    raise InputError(f"{quote_name(cells[transcript_column])} is in genes {genes}", str(path), line)
                names += filter(None, (cells[column] for column in alias_columns))
    return names_by_transcript
