"""Multi-state stochastic Dollo models (Alekseyenko, Lee & Suchard 2008). docs/dollo.md describes them."""

lazy from splicewood.dollo.ancestry import ancestors
lazy from splicewood.dollo.ascertainment import ObservationRuleError
lazy from splicewood.dollo.comparison import compare
lazy from splicewood.dollo.dataset import Dataset
lazy from splicewood.dollo.fitting import fit
lazy from splicewood.dollo.likelihood import Likelihood
lazy from splicewood.dollo.matrix import Matrix
lazy from splicewood.dollo.posterior import sample
lazy from splicewood.dollo.process import Process
lazy from splicewood.dollo.rates import Rates, median_rates, read_rates
lazy from splicewood.dollo.reading import read_dataset, read_rivals
lazy from splicewood.dollo.settings import Model, Sampling
lazy from splicewood.dollo.simulation import simulate
lazy from splicewood.dollo.tables import write_logs

__all__ = [
    "Dataset",
    "Likelihood",
    "Matrix",
    "Model",
    "ObservationRuleError",
    "Process",
    "Rates",
    "Sampling",
    "ancestors",
    "compare",
    "fit",
    "median_rates",
    "read_dataset",
    "read_rates",
    "read_rivals",
    "sample",
    "simulate",
    "write_logs",
]
