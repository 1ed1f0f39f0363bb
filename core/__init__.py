"""How a gene family's transcripts evolved. The API is described in docs/api.md."""

from splicewood.version import __version__
lazy from splicewood.analyses import infer, infer_with_dollo, rank_trees, signal, sweep
lazy from splicewood.batch.orthologs import read_ortholog_run, run_ortholog_batch
lazy from splicewood.batch.run_file import read_run
lazy from splicewood.batch.runner import run_batch
lazy from splicewood.dollo.exons import sample_families
lazy from splicewood.errors import ChoiceError, InputError, NoForestError, SplicewoodError, StoppedError
lazy from splicewood.exons.gene_list import ListedGene
lazy from splicewood.exons.output import write_exons
lazy from splicewood.exons.pipeline import build_exons
lazy from splicewood.exons.rules import Rules
lazy from splicewood.family import Family
lazy from splicewood.forests.arrays import Status
lazy from splicewood.forests.newick import forest_newick, to_ete, write_trees
lazy from splicewood.forests.tables import event_rows, ortholog_rows, write_events, write_orthologs
lazy from splicewood.genomes.layout import get_example_genomes
lazy from splicewood.genomes.runner import run_genomes
lazy from splicewood.genomes.tables import build_genome_exons
lazy from splicewood.io.load import example_family, family_from, read_family, read_rivals
lazy from splicewood.io.options import Columns, ReadOptions
lazy from splicewood.io.trees import read_tree
lazy from splicewood.jobs import Job, Progress
lazy from splicewood.parsimony.document import read_result, result_to_dict, write_result
lazy from splicewood.parsimony.gene_trees.documents import ranking_to_dict, signal_to_dict
lazy from splicewood.parsimony.result import Result
lazy from splicewood.parsimony.settings import Settings
lazy from splicewood.parsimony.sweeps.document import sweep_to_dict
lazy from splicewood.parsimony.sweeps.grid import Grid
lazy from splicewood.posterior.document import read_ortholog_result, write_ortholog_result
lazy from splicewood.posterior.inference import infer_orthologs
lazy from splicewood.posterior.result import OrthologResult
lazy from splicewood.posterior.settings import OrthologSettings
lazy from splicewood.posterior.tables import (
    list_depths,
    list_isoforms,
    list_pairs,
    list_predicted_isoforms,
    write_ortholog_table,
)
lazy from splicewood.simulation.accuracy import accuracy
lazy from splicewood.simulation.files import write_simulation
lazy from splicewood.simulation.scenario import Scenario
lazy from splicewood.simulation.simulator import simulate

__all__ = [
    "ChoiceError",
    "Columns",
    "Family",
    "Grid",
    "InputError",
    "Job",
    "ListedGene",
    "NoForestError",
    "OrthologResult",
    "OrthologSettings",
    "Progress",
    "ReadOptions",
    "Result",
    "Rules",
    "Scenario",
    "Settings",
    "SplicewoodError",
    "Status",
    "StoppedError",
    "__version__",
    "accuracy",
    "build_exons",
    "build_genome_exons",
    "event_rows",
    "example_family",
    "family_from",
    "forest_newick",
    "get_example_genomes",
    "infer",
    "infer_orthologs",
    "infer_with_dollo",
    "list_depths",
    "list_isoforms",
    "list_pairs",
    "list_predicted_isoforms",
    "ortholog_rows",
    "rank_trees",
    "ranking_to_dict",
    "read_family",
    "read_ortholog_result",
    "read_ortholog_run",
    "read_result",
    "read_rivals",
    "read_run",
    "read_tree",
    "result_to_dict",
    "run_batch",
    "run_genomes",
    "run_ortholog_batch",
    "sample_families",
    "signal",
    "signal_to_dict",
    "simulate",
    "sweep",
    "sweep_to_dict",
    "to_ete",
    "write_events",
    "write_exons",
    "write_ortholog_result",
    "write_ortholog_table",
    "write_orthologs",
    "write_result",
    "write_simulation",
    "write_trees",
]
