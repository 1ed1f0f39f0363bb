"""The probabilistic model on every orthogroup of a directory of genomes."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, fields
from pathlib import Path

from splicewood.batch.discovery import BatchPlan
from splicewood.batch.journal import Journal, open_journal
from splicewood.batch.ortholog_summary import decode_statistics
from splicewood.batch.orthologs import ORTHOLOG_OUTPUTS, BranchRates, OrthologModel
from splicewood.batch.runner import BatchReport, run_plan
from splicewood.batch.summary import TreeMapper
from splicewood.exons.rules import Rules
from splicewood.family import LeftOut
from splicewood.genomes.families import GENE_RECORDS, LEFT_OUT
from splicewood.genomes.genome_set import PROBLEMS, GenomeSet, InputSummary, Problem
from splicewood.genomes.gff3 import assign_file_names, write_species_files
from splicewood.io.atomic import StrPath
from splicewood.io.options import DEFAULT_OPTIONS, ReadOptions
from splicewood.io.table_files import open_table_writer, write_table
from splicewood.jobs import Job
from splicewood.posterior.settings import OrthologSettings

GENOME_OUTPUTS = ORTHOLOG_OUTPUTS._replace(family_tables=(*ORTHOLOG_OUTPUTS.family_tables, PROBLEMS, f"{LEFT_OUT}.tsv"))
_DEFAULT_SETTINGS, _DEFAULT_RULES = OrthologSettings(), Rules()


@dataclass
class GenomeReport(BatchReport):
    """A `BatchReport` with a summary of the `inputs`."""

    inputs: InputSummary = field(default_factory=InputSummary)


def run_genomes(
    directory: StrPath,
    out: StrPath,
    settings: OrthologSettings = _DEFAULT_SETTINGS,
    rules: Rules = _DEFAULT_RULES,
    options: ReadOptions = DEFAULT_OPTIONS,
    *,
    orthogroups: StrPath | None = None,
    species_tree: StrPath | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    job: Job | None = None,
) -> GenomeReport:
    """Estimate the orthologous isoforms of every orthogroup, reusing the results that are already in `out`.

    A member that cannot be read is left out and listed in problems.tsv. A family's error is recorded as its status.

    Parameters
    ----------
    directory : str or Path
        Has the orthogroups, and for each species an annotation and a genome, or a transcriptome.
    out : str or Path
        The output directory, which `read_ortholog_run` reads.
    settings : OrthologSettings, optional
        Applied to every family. The limits are per family.
    rules : Rules, optional
        The transcript filters.
    options : ReadOptions, optional
        The options for reading the orthogroups and rooting the species tree.
    orthogroups, species_tree : str or Path, optional
        Files to use in place of those in `directory`.
    jobs : int, optional
        The number of local processes. By default, one per core.
    scheduler : str, optional
        The address of a Dask scheduler that solves the families. The genomes are read on this machine.
    job : Job, optional
        Reports progress, and cancels the run. A cancellation while the genomes are read raises `StoppedError`.

    Returns
    -------
    GenomeReport
        The counts of `solved`, `reused`, `unconverged` and `failed` families, and the problems of the `inputs`.

    Examples
    --------
    >>> import splicewood as sw
    >>> sw.run_genomes(sw.get_example_genomes(), "out", sw.OrthologSettings(max_work=0.01), jobs=1).solved
    6
    """
    job = job or Job()
    model = _GenomeModel(GenomeSet(directory, rules, options, orthogroups, species_tree, job), settings, options)

    def make_plan(cleanup: ExitStack) -> BatchPlan:
        model.genomes.check_output_directory(Path(out))
        with open_journal(Path(out), model.genomes.input_paths, model.outputs):
            pass  # an unusable `out` is reported before the genomes are read
        plan = model.genomes.make_plan(cleanup, jobs, job)
        model.inputs = model.genomes.summarise_inputs()
        return plan

    report = run_plan(make_plan, out, model, jobs=jobs, scheduler=scheduler, job=job)
    return GenomeReport(**{item.name: getattr(report, item.name) for item in fields(report)}, inputs=model.inputs)


class _GenomeModel(OrthologModel):
    def __init__(self, genomes: GenomeSet, settings: OrthologSettings, options: ReadOptions):
        super().__init__(settings, options)
        self.genomes, self.inputs = genomes, InputSummary()
        self._gff3_names = assign_file_names(
            name for name, files in genomes.species_files.items() if not isinstance(files, str) and files.annotation
        )
        self.outputs = GENOME_OUTPUTS._replace(
            family_tables=(*GENOME_OUTPUTS.family_tables, *self._gff3_names.values())
        )

    def write_pooled_tables(self, journal: Journal, mapper: TreeMapper) -> list[BranchRates]:
        def iterate_rows(table: str) -> Iterator[list[str]]:
            for _, _, serialised in journal.iterate_statistics():
                yield from decode_statistics(serialised).tables.get(table, ())

        write_table(journal.output_directory / PROBLEMS, Problem._fields, self.genomes.iterate_problems())
        with open_table_writer(
            journal.output_directory / f"{LEFT_OUT}.tsv", ("family", *LeftOut._fields)
        ) as write_rows:
            write_rows(iterate_rows(LEFT_OUT))
        write_species_files(journal.output_directory, self._gff3_names, iterate_rows(GENE_RECORDS))
        return super().write_pooled_tables(journal, mapper)
