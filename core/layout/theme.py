"""The colours of a figure."""

from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache

HUE_COUNT, MAX_CUSTOM_COLOURS = 10, 30
SINGLETON_INDEX = HUE_COUNT + MAX_CUSTOM_COLOURS  # palette index of a single-transcript tree
FADED_OFFSET = SINGLETON_INDEX + 1  # offset from a palette index to its faded version


@cache
def mix_colours(colour: str, other: str, fraction: float) -> str:
    """Interpolate linearly from `colour` to `other` by `fraction`, between 0 and 1."""
    channel_pairs = zip(bytes.fromhex(colour[1:]), bytes.fromhex(other[1:]), strict=True)
    return "#" + bytes(round(start + (end - start) * fraction) for start, end in channel_pairs).hex()


@dataclass(frozen=True)
class Theme:
    """Colours as #rrggbb."""

    background: str
    foreground: str
    muted: str
    separator: str
    tube: str
    constitutive: str
    singleton: str
    focus: str
    changed: str
    hues: tuple[str, ...]  # for plots
    lineage_hues: tuple[str, ...]
    custom_colours: tuple[str, ...] = ()

    @cached_property
    def palette(self) -> tuple[str, ...]:
        """The lineage hues, the custom colours and the grey of lone transcripts, then the faded version of each."""
        base_colours = (*self.lineage_hues, *self.custom_colours)
        base_colours += (self.singleton,) * (FADED_OFFSET - len(base_colours))
        return (*base_colours, *(mix_colours(colour, self.tube, 0.74) for colour in base_colours))

    def choose_text_colour(self, colour: str) -> str:
        """Return black or white, whichever contrasts more with `colour`."""
        red, green, blue = bytes.fromhex(colour[1:])
        return "#111111" if 0.299 * red + 0.587 * green + 0.114 * blue > 140 else "#ffffff"


@lru_cache(64)
def customise_theme(theme: Theme, custom_colours: tuple[str, ...], is_grey: bool) -> Theme:
    """Return `theme` with `custom_colours`, and with greys as its lineage hues if `is_grey` is set."""
    fractions = (0, 0.62, 0.28, 0.74, 0.14) * (HUE_COUNT // 5)
    greys = tuple(mix_colours(theme.foreground, theme.background, fraction) for fraction in fractions)
    return replace(theme, custom_colours=custom_colours, lineage_hues=greys if is_grey else theme.lineage_hues)


# The hues are from the colour-blind-safe palettes of Okabe and Ito, and of Paul Tol. The first six lineage hues also
# differ in lightness, for greyscale print.
LIGHT = Theme(
    background="#ffffff",
    foreground="#1c2128",
    muted="#59636e",
    separator="#c5cbd3",
    tube="#e5e9ef",
    constitutive="#adb6c1",
    singleton="#757c85",
    focus="#d5e6f9",
    changed="#ffe98f",
    hues=("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#882255", "#999933", "#117733"),
    lineage_hues=(
        "#0072b2",
        "#e69f00",
        "#332288",
        "#009e73",
        "#882255",
        "#88ccee",
        "#d55e00",
        "#cc79a7",
        "#999933",
        "#117733",
    ),
)
DARK = Theme(
    background="#181b20",
    foreground="#e6eaef",
    muted="#a3adb8",
    separator="#49515c",
    tube="#2b3038",
    constitutive="#5a6470",
    singleton="#9aa2ac",
    focus="#25415f",
    changed="#6b5a12",
    hues=("#2f94d6", "#f0752a", "#19bd8f", "#df93bd", "#f0b429", "#93d5fa", "#9384f0", "#d1497f", "#bdbd4d", "#4aa35f"),
    lineage_hues=(
        "#2f94d6",
        "#f0b429",
        "#9384f0",
        "#19bd8f",
        "#d1497f",
        "#93d5fa",
        "#f0752a",
        "#df93bd",
        "#bdbd4d",
        "#4aa35f",
    ),
)
