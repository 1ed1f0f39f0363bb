"""Extraction of the orthogroups' genes from each species' files, which are read once and in parallel."""

import os
import re
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import msgspec
lazy from isal import isal_zlib

from splicewood.batch.dispatch import WorkerLost
from splicewood.batch.local import WorkerProcess
from splicewood.errors import InputError
from splicewood.exons.annotation import Gene
from splicewood.exons.annotation_file import AnnotationFile
from splicewood.exons.expression import Expression, find_expression_tables, select_expression_tables
from splicewood.exons.genome import AssemblyError, iterate_sequenced_genes
from splicewood.genomes.layout import SpeciesFiles
from splicewood.genomes.transcriptomes import SequencedGene, Transcriptome, list_gene_tables
from splicewood.jobs import Job
from splicewood.text import quote_name

MAX_READER_COUNT = 8  # bounds the memory, which is that of one annotation for each reader
_MAX_IN_PROCESS_BYTES = 5_000_000  # smaller inputs are read faster than a process starts
_POLL_INTERVAL_SECONDS = 0.1


class StoredGene(NamedTuple):
    """A compressed `Gene`, or `SequencedGene` if it is not `is_annotated`."""

    species: str
    identifier: str
    is_annotated: bool
    data: bytes

    @classmethod
    def from_gene(cls, species: str, gene: Gene | SequencedGene) -> StoredGene:
        """Serialise `gene`. Equal genes give equal bytes."""
        data = isal_zlib.compress(msgspec.msgpack.encode(vars(gene) | {"aliases": sorted(gene.aliases)}), 1)
        return cls(species, gene.identifier, isinstance(gene, Gene), data)

    def decompress(self) -> bytes:
        """Return the serialised gene, which unlike `data` does not depend on the processor."""
        return bytes(isal_zlib.decompress(self.data))

    def decode_annotated(self) -> Gene:
        """Return a new copy of the gene, which must be `is_annotated`."""
        return msgspec.msgpack.decode(self.decompress(), type=Gene)

    def decode_sequenced(self) -> SequencedGene:
        """Return a new copy of the gene, which must not be `is_annotated`."""
        return msgspec.msgpack.decode(self.decompress(), type=SequencedGene)


class SpeciesGenes(NamedTuple):
    """The result of `read_species`. Each member is in `identifiers` or in `errors`."""

    genes: list[StoredGene]
    identifiers: dict[str, str]  # of its gene, by member
    errors: dict[str, str]  # by member
    warning: str = ""  # about the whole species


def read_species(files: SpeciesFiles, members: Sequence[str], job: Job | None = None) -> SpeciesGenes:
    """Return the genes that `members` name. An error in `files` becomes that of each member."""
    try:
        return _read_genes(files, members, job or Job())
    except InputError as error:
        return _make_failure(members, str(error))
    except MemoryError:
        return _make_failure(members, "there is not enough memory to read its files")


def _make_failure(members: Sequence[str], reason: str) -> SpeciesGenes:
    return SpeciesGenes([], {}, dict.fromkeys(members, reason), f"left out: {reason}")


def _read_genes(files: SpeciesFiles, members: Sequence[str], job: Job) -> SpeciesGenes:
    source = (
        AnnotationFile(files.annotation, job)
        if files.annotation
        else Transcriptome(files.sequences, list_gene_tables(files.other_paths), job)
    )
    genes, identifiers, errors = dict[str, StoredGene](), dict[str, str](), dict[str, str]()
    expression, warning = _read_expression(files, source, job)
    for member in members:
        job.raise_if_stopped()
        try:
            gene = next(filter(None, map(source.find_gene, _iterate_spellings(member, files.name))), None)
        except InputError as error:
            errors[member] = str(error)
            continue
        if gene is None:
            errors[member] = f"no gene, transcript or protein in {source.path.name} has this name"
        else:
            identifiers[member] = gene.identifier
            if expression and isinstance(gene, Gene):
                expression.assign_tpm(gene)
            elif expression and isinstance(gene, SequencedGene):
                gene.tpm = {name: expression.get_tpm(name, gene.identifier) for name in gene.transcripts}
            genes[gene.identifier] = genes.get(gene.identifier) or StoredGene.from_gene(files.name, gene)
    if not genes:
        examples = ", ".join(map(quote_name, members[:2]))
        warning = f"left out: {source.path.name} has none of its members, such as {examples}"
    elif isinstance(source, Transcriptome) and source.ungrouped_count == source.transcript_count:
        warning = (
            f"each transcript of {source.path.name} is taken as a gene, since no header names one. "
            f"Add a table of genes and transcripts, {files.name}.gene_trans_map"
        )
    del source  # an annotation and the sequences are never in memory together
    if files.annotation and genes:
        gene_errors = _add_sequences(genes, files, job)
        errors |= {member: gene_errors[name] for member, name in identifiers.items() if name in gene_errors}
        identifiers = {member: name for member, name in identifiers.items() if name not in gene_errors}
    return SpeciesGenes(list(genes.values()), identifiers, errors, warning)


def _read_expression(
    files: SpeciesFiles, source: AnnotationFile | Transcriptome, job: Job
) -> tuple[Expression | None, str]:
    """Return the species' expression, or None with a warning if its tables cannot be used."""
    paths = select_expression_tables([*files.other_paths, *find_expression_tables(source.path, files.name)])
    if not (paths := list({path.resolve(): path for path in paths}.values())):
        return None, ""
    try:
        if (expression := Expression(paths, job)).has_known_transcript(source.list_transcripts):
            return expression, ""
    except InputError as error:
        return None, f"its expression was not read: {error}"
    return None, f"its expression was not read: {paths[0].name} has no transcript of {source.path.name}"


def _iterate_spellings(member: str, species: str) -> Iterator[str]:
    """Yield `member`, then the names that it may have had before other tools rewrote it."""
    yield member
    member = re.sub(rf"(?i)^{re.escape(species)}[_|:]", "", member)
    yield member
    yield (member := re.sub(r"(?:\.p\d+|\|m\.\d+)$", "", member))  # TransDecoder
    yield re.sub(r"(?i)^(gene|transcript|mrna|rna|cds|protein)_", r"\1:", member)  # OrthoFinder replaces colons
    yield from (part for part in member.split("|") if re.search(r"[A-Za-z].*\d", part))


def _add_sequences(genes: dict[str, StoredGene], files: SpeciesFiles, job: Job) -> dict[str, str]:
    """Replace `genes` by copies with sequences. Remove those that do not fit the genome, and return their errors."""
    errors, mismatch_count, fit_count = {}, 0, 0
    stored_genes = list(genes.values())
    for gene, error in iterate_sequenced_genes(
        lambda: map(StoredGene.decode_annotated, stored_genes), files.sequences, job
    ):
        if error:
            del genes[gene.identifier]
            errors[gene.identifier] = str(error)
            mismatch_count += isinstance(error, AssemblyError)
        else:
            genes[gene.identifier] = StoredGene.from_gene(files.name, gene)
            fit_count += any(len(isoform.exons) > 2 for isoform in gene.isoforms)
    # Genes with fewer than two introns cannot be checked, so they would get another assembly's bases.
    if mismatch_count > max(fit_count, 2):
        reason = f"{mismatch_count:,} of the {mismatch_count + fit_count:,} genes that can be checked do not fit it"
        raise InputError(f"{reason}. Is this the annotation's assembly?", str(files.sequences))
    if not genes:
        raise InputError(next(iter(errors.values())))
    return errors


class GeneStore:
    """The genes of all species, in a temporary database that the system deletes even if the process is killed."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("")
        self._database.executescript("""
            CREATE TABLE genes (species, identifier, is_annotated, data, UNIQUE (species, identifier));
            CREATE TABLE members (species, member, identifier, error, PRIMARY KEY (species, member)) WITHOUT ROWID;
        """)
        self.warnings: dict[str, str] = {}  # by species

    def add_species(self, species: str, result: SpeciesGenes) -> None:
        """Store the genes and errors of `species`."""
        rows = [(species, member, identifier, None) for member, identifier in result.identifiers.items()]
        rows_with_errors = [(species, member, None, _to_text(error)) for member, error in result.errors.items()]
        try:
            self._database.executemany("INSERT INTO genes VALUES (?, ?, ?, ?)", result.genes)
            self._database.executemany("INSERT INTO members VALUES (?, ?, ?, ?)", [*rows, *rows_with_errors])
            self._database.commit()
        except sqlite3.OperationalError as error:
            raise InputError(f"cannot store the genes in the temporary directory ({error}). Set TMPDIR") from None
        if result.warning:
            self.warnings[species] = _to_text(result.warning)

    def find_member(self, species: str, member: str) -> tuple[str | None, str | None]:
        """Return the identifier of the gene that `member` names, or None and the error."""
        query = "SELECT identifier, error FROM members WHERE species = ? AND member = ?"
        identifier, error = self._database.execute(query, (species, member)).fetchone()
        return identifier, error

    def get_gene(self, species: str, identifier: str) -> StoredGene:
        """Return the gene with an `identifier` from `find_member`."""
        query = "SELECT * FROM genes WHERE species = ? AND identifier = ?"
        return StoredGene(*self._database.execute(query, (species, identifier)).fetchone())

    def close(self) -> None:
        """Delete the database."""
        self._database.close()


def _to_text(message: str) -> str:
    return message.encode(errors="backslashreplace").decode()  # a path may have surrogates


def extract_genes(
    species_files: Mapping[str, SpeciesFiles | str],
    members: Mapping[str, Sequence[str]],
    store: GeneStore,
    jobs: int | None,
    job: Job,
) -> None:
    """Read the `members` of each species into `store`. A string in `species_files` is the reason why it has none."""
    sizes: dict[SpeciesFiles, int] = {}
    for species, files in species_files.items():
        if isinstance(files, str):
            store.add_species(species, _make_failure(members[species], files))
            continue
        sizes[files] = 0
        with suppress(OSError):  # the reader reports it
            sizes[files] = sum(path.stat().st_size for path in (files.annotation, files.sequences) if path)
    if sum(sizes.values()) <= _MAX_IN_PROCESS_BYTES:
        for files in sizes:
            job.report_progress(f"Reading {files.name}")
            store.add_species(files.name, read_species(files, members[files.name], job))
        return
    reader_count = min(jobs or os.process_cpu_count() or 1, MAX_READER_COUNT)
    pending_files = iter(sorted(sizes, key=sizes.__getitem__, reverse=True))
    readers: dict[Future[SpeciesGenes], tuple[str, WorkerProcess]] = {}
    with ThreadPoolExecutor(reader_count, "splicewood-genomes") as executor:
        try:
            done_count = 0
            while done_count < len(sizes):
                job.raise_if_stopped()
                # A new process for each species returns its memory to the system.
                for files in islice(pending_files, reader_count - len(readers)):
                    process = WorkerProcess()
                    future = executor.submit(_read_in_process, process, files, members[files.name])
                    readers[future] = files.name, process
                names = ", ".join(name for name, _ in readers.values())
                stage = f"Reading {names}; {done_count:,} of {len(sizes):,} species done"
                job.report_progress(stage, fraction_complete=done_count / len(sizes))
                for future in wait(readers, _POLL_INTERVAL_SECONDS, FIRST_COMPLETED).done:
                    store.add_species(readers.pop(future)[0], future.result())
                    done_count += 1
        finally:
            for _, process in readers.values():
                process.terminate_process()


def _read_in_process(process: WorkerProcess, files: SpeciesFiles, members: Sequence[str]) -> SpeciesGenes:
    try:
        return process.call_function(read_species, (files, members))
    except WorkerLost as error:
        return _make_failure(members, f"while reading its files, {error}")
    finally:
        process.reap_process()
