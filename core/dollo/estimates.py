"""Converts parameter values by name, such as one posterior draw, to the arrays of the kernels."""

from collections.abc import Mapping, Sequence
from itertools import permutations

import numpy as np

from splicewood.array_types import Floats
from splicewood.dollo.branch_target import ROOT_EQUILIBRATION, ROOT_RATIO
from splicewood.dollo.dataset import get_branch_lengths, get_reference_lengths
from splicewood.dollo.parameters import BIRTH_RATE, SHAPE, format_branch_names, format_height_name, get_tip_heights
from splicewood.dollo.process import ParameterBatch, Process
from splicewood.dollo.settings import Model
from splicewood.errors import InputError
from splicewood.pyx.dollo_gamma import compute_gamma_rates
from splicewood.text import quote_name
from splicewood.tree import GeneTree

type Values = Mapping[str, float]


def build_process(values: Mapping[str, float], births: tuple[float, ...] | None) -> Process:
    """Build the process from the parameter `values` by name. A missing death rate is 1, as under a clock."""
    state_count = 1
    while f"pi{state_count + 1}" in values:
        state_count += 1
    states = range(1, state_count + 1)
    deaths = [values.get(f"mu{state}", values.get("mu", 1.0)) for state in states]
    if state_count == 1:
        return Process.of(deaths)
    try:
        if "kappa" in values:
            frequencies = np.array(
                [values[f"pi{n}"] for n in states] if state_count > 2 else [1 - values["pi2"], values["pi2"]]
            )
            return Process.of(
                deaths, kappa=values["kappa"], pi=frequencies / max(frequencies.sum(), 1e-9), births=births
            )
        rates = np.zeros((state_count, state_count))
        for source_state, destination_state in permutations(states, 2):
            rates[source_state - 1, destination_state - 1] = values[f"q{source_state}_{destination_state}"]
    except KeyError as error:
        raise InputError(f"the parameter {error} is missing") from None
    return Process.of(deaths, rates=rates, births=births)


def build_batch(
    tree: GeneTree, model: Model, draws: Sequence[Values], processes: Sequence[Process] | None = None
) -> ParameterBatch:
    """Return one point for each of `draws`, whose names tell whether they have branch rates and gamma rates."""
    processes = processes or [build_process(values, model.births) for values in draws]

    def get_columns(*names: str) -> Floats:
        try:
            columns = np.array([[values[name] for name in names] for values in draws], float)
        except KeyError as error:
            raise InputError(
                f"these rates are not of this tree and model: they lack {quote_name(error.args[0])}"
            ) from None
        if not ((columns >= 0) & (columns < 1e100)).all():
            raise InputError("every rate and height must be from 0 to 1e100")
        return columns.clip(1e-100)

    rates, deaths, births = (
        np.array([getattr(process, name) for process in processes]) for name in ("rates", "deaths", "births")
    )
    gains = equilibration = None
    if model.clock:
        ancestors = [node for node, children in enumerate(tree.children) if children]
        heights = np.tile(get_tip_heights(tree, model.tip_ages), (len(draws), 1))
        heights[:, ancestors] = get_columns(*(format_height_name(tree, node) for node in ancestors))
        lengths = (heights.take(tree.parents, axis=1) - heights).clip(0)
    elif ROOT_RATIO.name in draws[0]:
        if sum(name.startswith("loss(") for name in draws[0]) > tree.root:
            raise InputError(f"these rates are not of this tree: they have more than its {tree.root} branches")
        relative_losses = get_columns(*format_branch_names(tree, "loss")) / deaths[:, :1]
        relative_gains = get_columns(*format_branch_names(tree, "gain")) / get_columns(BIRTH_RATE.name)
        lengths = np.pad(relative_losses, ((0, 0), (0, 1))) * get_reference_lengths(tree)
        gains = np.hstack([relative_gains / relative_losses, get_columns(ROOT_RATIO.name)])
        equilibration = get_columns(ROOT_EQUILIBRATION.name)[:, 0] if ROOT_EQUILIBRATION.name in draws[0] else None
    else:
        lengths = get_branch_lengths(tree)[None]
    batch = ParameterBatch(lengths, rates, deaths, births, gains)
    if SHAPE.name in draws[0]:
        return batch.expand_categories(compute_gamma_rates(get_columns(SHAPE.name).ravel()), equilibration)
    return batch
