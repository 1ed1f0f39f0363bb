"""A grid of costs, and the text syntax of its axes."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Literal, NamedTuple, get_args

from splicewood.errors import InputError
from splicewood.io.limits import check_limit
from splicewood.parsimony.settings import COST_SCALE, Settings
from splicewood.text import quote_name, simplify_number

type Event = Literal["birth", "death", "change"]
EVENTS: tuple[Event, ...] = get_args(Event.__value__)
MAX_CELLS = 10_000
_DEFAULT_SETTINGS = Settings()


class Costs(NamedTuple):
    """One point of a grid."""

    birth: float
    death: float
    change: float

    def apply_to(self, settings: Settings) -> Settings:
        """Return `settings` with these costs."""
        return replace(settings, birth=self.birth, death=self.death, change=self.change)


@dataclass(frozen=True)
class Grid:
    """The Cartesian product of these costs. Each axis is sorted and deduplicated."""

    birth: Sequence[float] = tuple(range(1, 11))
    death: Sequence[float] = tuple(half / 2 for half in range(1, 11))
    change: Sequence[float] = (_DEFAULT_SETTINGS.change,)

    def __post_init__(self) -> None:
        check_limit(math.prod(map(len, self.axes)), MAX_CELLS, "cells in the grid", None)
        for event, costs in zip(EVENTS, self.axes, strict=True):
            if not len(costs):
                raise InputError(f"give at least one cost of a {event}")
            for cost in costs:
                Costs(0, 0, 0)._replace(**{event: cost}).apply_to(_DEFAULT_SETTINGS)
            object.__setattr__(self, event, tuple(sorted({simplify_number(round(cost, 3)) for cost in costs})))

    @property
    def axes(self) -> tuple[Sequence[float], ...]:
        """Birth, death and change."""
        return self.birth, self.death, self.change

    def get_axis(self, event: Event) -> Sequence[float]:
        """Return the costs on the axis of `event`."""
        return self.axes[EVENTS.index(event)]

    @property
    def points(self) -> list[Costs]:
        """By birth, then death, then change."""
        return [Costs(*costs) for costs in product(*self.axes)]

    @property
    def layout(self) -> tuple[Event, Event, Event]:
        """The events on the x axis, the y axis and the layers of a heat map. Events whose cost varies come first."""
        x_event, y_event, layer_event = sorted(EVENTS, key=lambda event: len(self.get_axis(event)) == 1)
        return x_event, y_event, layer_event


def parse_axis(text: str) -> list[float]:
    """Parse costs and ranges, separated by commas or spaces. `1:10` has step 1, and `0:2:0.5` has step 0.5."""
    costs: list[float] = []
    for part in re.sub(r"\s*:\s*", ":", text).replace(",", " ").split():
        try:
            first, *rest = map(float, part.split(":"))
            costs += _expand_range(first, *rest) if rest else [first]
        except InputError:
            raise
        except ValueError, TypeError, OverflowError:
            raise InputError(f"expected a cost, FROM:TO or FROM:TO:STEP, not {quote_name(part)}") from None
        check_limit(len(costs), MAX_CELLS, "cells in the grid", None)
    return costs


def format_axis(costs: Sequence[float]) -> str:
    """Return `costs` in the syntax of `parse_axis`."""
    if len(costs) > 3 and costs[-1] < math.inf and (step := round(costs[1] - costs[0], 3)):
        range_text = f"{costs[0]:.15g}:{costs[-1]:.15g}" + (f":{step:.15g}" if step != 1 else "")
        if all(round(costs[0] + index * step, 3) == cost for index, cost in enumerate(costs)):
            return range_text
    return ", ".join(f"{cost:.15g}" for cost in costs)


def _expand_range(first: float, last: float, step: float = 1) -> Iterable[float]:
    scaled = [cost * COST_SCALE for cost in (first, last, step)]
    start, end, stride = map(round, scaled)
    if any(abs(cost - round(cost)) > 1e-6 for cost in scaled):
        raise InputError("a range of costs may have at most three decimals")
    if stride <= 0 or end < start:
        raise InputError(f"a range FROM:TO:STEP must rise, got {first:g}:{last:g}:{step:g}")
    check_limit((end - start) // stride + 1, MAX_CELLS, "cells in the grid", None)
    return (cost / COST_SCALE for cost in range(start, end + 1, stride))
