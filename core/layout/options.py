"""User options for figures, and the spacing that a page's width imposes."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from splicewood.errors import InputError
from splicewood.family import Family
from splicewood.io.exclusions import Exclusions, TranscriptKey
from splicewood.layout.theme import MAX_CUSTOM_COLOURS
from splicewood.text import quote_name

type FigureKind = Literal["auto", "full", "summary"]
type PaletteName = Literal["colour", "grey"]

MAX_UNFOLDED_COLUMNS = 60
WIDTH_PRESETS = {"one-column": 85.0, "two-column": 180.0}
MIN_FONT_POINTS, MAX_FONT_POINTS = 4, 72


@dataclass(frozen=True, slots=True)
class FigureOptions:
    """Display options for a forest figure.

    Items are identified by their input names, so the options apply to any result of a family, and unknown names are
    ignored. A lineage is identified by any one of its transcripts.
    """

    branch_lengths: bool = False  # otherwise a cladogram
    fold: bool = False  # adjacent exons with identical states share one column
    ancestor_names: bool = False
    gene_events: bool = True  # exons that the genes themselves gained and lost
    collapsed: frozenset[str] = frozenset()  # ancestral genes whose clades are collapsed
    exon_lengths: bool = False  # column widths are proportional to exon lengths, if known
    rotated: frozenset[str] = frozenset()  # ancestral genes whose children are in reverse order
    hide_lone: bool = False  # hide lineages of one transcript, unless they are in `lineages`
    lineages: frozenset[TranscriptKey] = frozenset()  # if not empty, show only these
    order_by_lineage: bool = False  # otherwise rows are ordered to minimise crossings
    gene_names: Mapping[str, str] = frozendict()  # text between asterisks is italic
    transcript_names: Mapping[TranscriptKey, str] = frozendict()
    exon_names: Mapping[str, str] = frozendict()
    lineage_names: Mapping[TranscriptKey, str] = frozendict()
    reference_gene: str | None = None
    colours: Mapping[TranscriptKey, str] = frozendict()  # of lineages, as #rrggbb
    palette: PaletteName = "colour"
    font: str = ""  # a font family; by default, Arial or a substitute
    font_points: float = 6.0  # the minimum text size on a page of `width_mm`
    title: str | None = None  # by default, the family's name; text between asterisks is italic
    caption: bool = True  # the lines under the title
    legend: bool = True
    kind: FigureKind = "auto"  # auto: the summary if the full figure does not fit `width_mm`
    width_mm: float | None = None  # by default, the natural size
    excluded: Exclusions = Exclusions()  # noqa: RUF009 (immutable); applied before solving, by `apply_exclusions`

    def __post_init__(self) -> None:
        for name in "gene_names", "transcript_names", "exon_names", "lineage_names", "colours":
            object.__setattr__(self, name, frozendict(getattr(self, name)))
        for name in "collapsed", "rotated", "lineages":
            object.__setattr__(self, name, frozenset(getattr(self, name)))
        for colour in self.colours.values():
            if not re.fullmatch(r"#[0-9a-fA-F]{6}", colour):
                raise InputError(f"a colour must have the form #rrggbb, got {quote_name(colour)}")
        if (colour_count := len(set(self.colours.values()))) > MAX_CUSTOM_COLOURS:
            raise InputError(f"at most {MAX_CUSTOM_COLOURS} distinct colours can be set, got {colour_count}")
        if self.width_mm is not None and not 0 < self.width_mm < math.inf:
            raise InputError(f"width_mm must be a positive, finite number, got {self.width_mm}")
        if not MIN_FONT_POINTS <= self.font_points <= MAX_FONT_POINTS:
            raise InputError(
                f"the font size must be between {MIN_FONT_POINTS} and {MAX_FONT_POINTS} pt, got {self.font_points}"
            )

    @classmethod
    def from_family(cls, family: Family) -> FigureOptions:
        """Return the default options for `family`: folded if it has more than `MAX_UNFOLDED_COLUMNS` exons."""
        return cls(fold=len(family.exons) > MAX_UNFOLDED_COLUMNS)

    @property
    def filters_lineages(self) -> bool:
        """Whether some lineages may be hidden."""
        return self.hide_lone or bool(self.lineages)


@dataclass(frozen=True, slots=True)
class Density:
    """The spacing and the amount of labelling, in figure units. The defaults are those of the screen."""

    fold: bool = False  # fold exons even if the options do not
    row_height: float = 12.0
    gene_gap: float = 2.0  # between the rows of a gene and the name line of the next
    lane_pitch: float = 6.0  # the distance between the lanes of a fork
    max_branch_padding: float = math.inf  # limits the minimum width of the branches of a small tree
    column_width: float = 10.5
    constant_column_width: float = 10.5  # for exons that are alternative in no extant gene
    variant_column_width: float = 9.0  # the minimum for an exon with variants, which have letters
    max_name_length: int = 28
    max_named_changes: int = 4  # a branch with more exon changes shows their count
    max_event_width: float = math.inf  # for a gene's exon gains and losses; 0 shows counts, and -1 hides them
    max_labelled_probability: float = 0.985  # branches with a higher posterior probability have no label
    extra_tree_width: float = 0.0
    max_text_width: float = math.inf  # the title and the caption wrap at this width


SCREEN_DENSITY = Density()


def get_transcript_key(family: Family, transcript: int) -> TranscriptKey:
    """Return the key that identifies the transcript at index `transcript` in `FigureOptions`."""
    record = family.transcripts[transcript]
    return family.tree.names[record.gene], record.name


def index_transcripts(family: Family) -> dict[TranscriptKey, int]:
    """Return the transcript index of every key of `family`, including those of merged identical transcripts."""
    return {
        (family.tree.names[transcript.gene], name): index
        for index, transcript in enumerate(family.transcripts)
        for name in transcript.names
    }


def find_ancestors(family: Family, names: Iterable[str]) -> list[int]:
    """Return the indices of the ancestral genes of `family` that have one of `names`."""
    name_set, tree = set(names), family.tree
    return [gene for gene, name in enumerate(tree.names) if name in name_set and tree.children[gene]]


def order_children(family: Family, options: FigureOptions) -> list[tuple[int, ...]]:
    """Return the children of each gene in display order."""
    children = list(family.tree.children)
    for gene in find_ancestors(family, options.rotated):
        children[gene] = children[gene][::-1]
    return children
