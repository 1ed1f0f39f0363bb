"""Observation rules (ascertainment correction), and their interaction with unknown cells."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from splicewood.array_types import Floats
from splicewood.dollo.dataset import Dataset
from splicewood.dollo.matrix import build_allowed_states, find_distinct_rows
from splicewood.dollo.settings import Model
from splicewood.errors import InputError
from splicewood.text import format_items, quote_name

_MIN_CHARACTERS_TO_WARN = 50  # the minimum for an ascertainment warning


class Masks(NamedTuple):
    """The distinct patterns of unknown cells. Each has its own observation mass."""

    cells: NDArray[np.int32] | NDArray[np.uint8]  # (masks, leaves), indices into `detection`
    detection: Floats  # (symbols, K): the probability that a character in each live state is detected at a tip
    counts: Floats
    log_constant: float = 0.0  # the log probability of the pattern of unknown cells, under `per_tip`
    min_tip_weight: int = 1  # the minimum total weight of the tips at which a recorded character is detected
    tip_weights: NDArray[np.int32] | None = None  # (symbols); 1 each by default
    absence_detection: Floats | None = (
        None  # (symbols): the probability that absence is detected; only under `variable`
    )


def find_required_leaf(taxa: list[str], model: Model) -> int | None:
    """Return the index in `taxa` of the taxon that `model` requires to be live, or None."""
    if model.min_tip_count > len(taxa):
        raise InputError(f"no character can be live in {model.min_tip_count} taxa: there are only {len(taxa)}")
    if model.taxon is None:
        return None
    if model.taxon not in taxa:
        choices = format_items([quote_name(taxon) for taxon in sorted(taxa)])
        raise InputError(
            f"the observation rule names {quote_name(model.taxon)}, which is not one of the taxa: {choices}"
        )
    return taxa.index(model.taxon)


def build_masks(
    data: Dataset, model: Model, state_count: int, unknown_probabilities: Mapping[str, float] | None = None
) -> Masks:
    """Return the masks of `data`. Raise InputError for a row that violates the observation rule of `model`."""
    taxa = [data.tree.names[leaf] for leaf in data.tree.leaves]
    required_leaf, counts = find_required_leaf(taxa, model), data.matrix.counts.astype(float)
    allowed = build_allowed_states(data.matrix.symbols, state_count)
    live = (~allowed[:, 0])[data.cells]
    _validate_recorded_rows(data, model, live, required_leaf)

    # A state is undetectable if the symbol does not distinguish it from absence.
    detectable = ~(allowed[:, :1] & allowed[:, 1:])
    depends_on_all_tips = required_leaf is None or model.is_variable_only or model.min_tip_count > 1
    if model.unknown == "by_mask" and depends_on_all_tips and not detectable.all():
        mask_symbols, symbol_indices = np.unique(detectable, axis=0, return_inverse=True)
        cells = symbol_indices.astype(np.uint8).ravel()[data.cells]
        first_rows, mask_indices = find_distinct_rows(cells)
        masks = Masks(cells[first_rows], mask_symbols.astype(float), np.bincount(mask_indices, counts).astype(float))
        return _apply_rule(masks, model, required_leaf)

    probabilities, log_constant = np.zeros(len(taxa)), 0.0
    if model.unknown == "per_tip":
        unknown = ((~detectable).sum(axis=1) > 0)[data.cells]
        if unknown_probabilities is None:
            # Exclude rows whose recording depended on this tip: it could not have been unknown in them.
            eligible = (
                ~live | (live.sum(axis=1) > model.min_tip_count)[:, None]
                if required_leaf is None
                else np.ones_like(live)
            )
            if model.is_variable_only:
                absent = ~live & ~unknown
                eligible &= ~absent | (absent.sum(axis=1) > 1)[:, None]
            probabilities = (counts @ unknown) / (counts @ eligible + 0.5 * (counts @ unknown > 0)).clip(1)
        else:
            probabilities = np.array([unknown_probabilities.get(taxon, 0.0) for taxon in taxa])
        unknown_counts = counts @ unknown
        if not ((probabilities >= 0) & (probabilities < 1) & ((probabilities > 0) | (unknown_counts == 0))).all():
            raise InputError("a taxon's probability of unknown cells must be below 1, and above 0 if it has any")
        log_constant = float(
            unknown_counts @ np.log(np.where(unknown_counts, probabilities, 1))
            + (counts.sum() - unknown_counts) @ np.log1p(-probabilities)
        )
    detection = np.repeat(1 - probabilities[:, None], state_count, axis=1)
    masks = Masks(np.arange(len(taxa), dtype=np.int32)[None], detection, counts.sum(keepdims=True), log_constant)
    return _apply_rule(masks, model, required_leaf)


def _apply_rule(masks: Masks, model: Model, required_leaf: int | None) -> Masks:
    """Express the rule of `model` as a threshold on the total weight of the tips that detect a character."""
    absence_detection = masks.detection.min(axis=1) if model.is_variable_only else None
    if required_leaf is None:
        return masks._replace(min_tip_weight=model.min_tip_count, absence_detection=absence_detection)
    # The required leaf gets a copy of each symbol, with a weight without which the threshold is unreachable.
    symbol_count, leaf_count = len(masks.detection), masks.cells.shape[1]
    cells = masks.cells.astype(np.int32)
    cells[:, required_leaf] += symbol_count
    weights, threshold = (
        ((0, 1), 1) if model.min_tip_count == 1 else ((1, leaf_count - model.min_tip_count + 1), leaf_count)
    )
    return masks._replace(
        cells=cells,
        detection=np.tile(masks.detection, (2, 1)),
        min_tip_weight=threshold,
        tip_weights=np.repeat(weights, symbol_count).astype(np.int32),
        absence_detection=None if absence_detection is None else np.tile(absence_detection, 2),
    )


def detect_ascertainment_bias(data: Dataset, model: Model) -> list[str]:
    """Return a warning if `data` appear filtered by a narrower rule than `any`, which would bias every rate."""
    if model.rule != "any" or data.state_names or data.matrix.characters < _MIN_CHARACTERS_TO_WARN:
        return []
    matrix = data.matrix
    live = (~build_allowed_states(matrix.symbols, matrix.states)[:, 0])[matrix.cells]
    if live.all():
        return []
    always_live, min_live_count = np.flatnonzero(live.all(axis=0)), int(live.sum(axis=1).min())
    if len(always_live):
        condition, rule = quote_name(matrix.taxa[always_live[0]]), f"taxon:{matrix.taxa[always_live[0]]}"
    elif min_live_count > 1:
        condition, rule = f"at least {min_live_count} taxa", f"min:{min_live_count}"
    else:
        return []
    return [
        f"Every character is live in {condition}. If only such characters were collected, the observation rule "
        f"must say so ({rule}), or the results are biased."
    ]


def find_recorded_rows(
    live: NDArray[np.bool_], absent: NDArray[np.bool_], model: Model, required_leaf: int | None
) -> NDArray[np.bool_]:
    """Return which rows satisfy the rule, given (rows, leaves) masks of the cells known to be `live` or `absent`."""
    recorded: NDArray[np.bool_] = live.sum(axis=1) >= model.min_tip_count
    if required_leaf is not None:
        recorded &= live[:, required_leaf]
    if model.is_variable_only:
        recorded &= absent.any(axis=1)
    return recorded


def _validate_recorded_rows(data: Dataset, model: Model, live: NDArray[np.bool_], required_leaf: int | None) -> None:
    absent = np.array([symbol == "0" for symbol in data.matrix.symbols])[data.cells] if model.is_variable_only else live
    rows = np.flatnonzero(~find_recorded_rows(live, absent, model, required_leaf)).tolist()
    if not rows:
        return
    if model.taxon is not None and not live[rows[0], required_leaf]:
        problem = f"is not seen live in {quote_name(model.taxon)}"
    elif live[rows[0]].sum() >= model.min_tip_count:
        problem = "is seen absent in no taxon"
    else:
        problem = "is seen live in " + (
            "no taxon" if model.min_tip_count == 1 else f"fewer than {model.min_tip_count} taxa"
        )
    other_rows_note = f" (nor could {len(rows) - 1:,} more of the rows)" if len(rows) > 1 else ""
    raise data.matrix.make_error(
        f"character {quote_name(data.matrix.get_row_name(rows[0]))} {problem}, so the observation rule "
        f"{quote_name(model.rule)} could not have recorded it{other_rows_note}; remove such rows, or choose the "
        "rule by which the characters were collected",
        rows[0],
    )
