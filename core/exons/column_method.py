"""The interface of sources whose orthologous exons do not come from aligning annotated exons."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import ClassVar, NamedTuple, Protocol

from splicewood.exons.annotation import Gene
from splicewood.exons.rules import Rules
from splicewood.exons.table import MapRow
from splicewood.io.canonical import order_exons
from splicewood.io.exon_evidence import AlignedExon
from splicewood.jobs import Job


class ExonColumns(NamedTuple):
    """The exons of every transcript from 5' to 3', their alignments if there are sequences, and their lengths."""

    rows: list[MapRow]
    alignments: list[AlignedExon]
    lengths: Mapping[str, int]


class ColumnMethod(Protocol):
    """A method that finds the orthologous exons of a source's genes."""

    description: ClassVar[str]  # of the input, for summaries

    def prepare_genes(self, genes: Sequence[Gene], rules: Rules) -> tuple[list[Gene], Rules]:
        """Return the genes to filter, and the rules that apply to them, when the user requests `rules`."""

    def find_columns(self, genes: Sequence[Gene], rules: Rules, job: Job) -> ExonColumns:
        """Return the columns of `genes`, whose transcripts have passed `rules`."""


def name_exons[Key](paths: Sequence[Sequence[Key]], keys: Iterable[Key] = ()) -> dict[Key, str]:
    """Name the exons of `paths` e1, e2, ... from 5' to 3'. The order of `keys`, then of first use, breaks ties."""
    exons = list(dict.fromkeys(chain(keys, *paths)))
    indices = {exon: index for index, exon in enumerate(exons)}
    order = order_exons([[indices[exon] for exon in path] for path in paths], len(exons))
    return {exons[index]: f"e{number}" for number, index in enumerate(order, 1)}
