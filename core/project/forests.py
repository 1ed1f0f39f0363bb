"""The `forests` section of a project. Genes, transcripts and exons are stored by name, not by index."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NotRequired, TypedDict, get_args

import msgspec

from splicewood.analyses import ReusedEstimates, decode_result, encode_result
from splicewood.errors import InputError
from splicewood.family import Family
from splicewood.forests.forest_set import ForestSet
from splicewood.io.exclusions import Exclusions, TranscriptKey
from splicewood.io.family_documents import family_from_dict, family_to_dict
from splicewood.io.json_files import make_corrupt_file_error, validate_document
from splicewood.layout.emphasis import Target
from splicewood.layout.options import FigureKind, FigureOptions, PaletteName
from splicewood.parsimony.schema import settings_from_dict, settings_to_dict
from splicewood.parsimony.settings import Settings
from splicewood.parsimony.sweeps.document import decode_sweep, encode_sweep, sweep_from_dict, sweep_to_dict
from splicewood.parsimony.sweeps.result import Sweep
from splicewood.posterior.document import OrthologSettingsRecord, decode_settings, encode_settings
from splicewood.posterior.prior import Prior
from splicewood.posterior.result import OrthologResult
from splicewood.posterior.settings import OrthologSettings
from splicewood.project.file import Camera

type Panel = Literal["details", "events", "orthologs", "unannotated", "figure"]
PANELS: tuple[Panel, ...] = get_args(Panel.__value__)
DEFAULT_SETTINGS: Settings | OrthologSettings = OrthologSettings()  # of a new project


class _Curation(TypedDict):
    rotated: list[str]
    hide_lone: bool
    lineages: list[tuple[str, str]]
    order_by_lineage: bool
    gene_names: dict[str, str]
    exon_names: dict[str, str]
    transcript_names: list[tuple[str, str, str]]  # gene name, transcript name, value
    lineage_names: list[tuple[str, str, str]]
    colours: list[tuple[str, str, str]]
    reference_gene: str | None
    palette: PaletteName
    font: str
    font_points: float
    title: str | None
    caption: bool
    legend: bool
    kind: FigureKind
    width_mm: float | None
    excluded_genes: list[str]
    excluded_transcripts: list[tuple[str, str]]


class _View(TypedDict):
    branch_lengths: bool
    fold: bool
    ancestor_names: bool
    gene_events: bool
    exon_lengths: NotRequired[bool]
    collapsed: list[str]
    solution: int  # one-based
    consensus: bool
    selected_transcript: tuple[str, str] | None  # gene name, transcript name
    selected_gene: str | None
    selected_exon: str | None
    camera: Camera
    panel: Panel | None
    sweep: NotRequired[bool]
    curation: NotRequired[_Curation]


class _OrthologModel(TypedDict):
    is_active: bool
    settings: OrthologSettingsRecord
    prior: Prior | None
    species: dict[str, str] | None


class _Section(TypedDict):
    settings: dict[str, Any]  # of parsimony
    view: _View
    orthologs: NotRequired[_OrthologModel]


@dataclass(frozen=True)
class View:
    """The saved view state."""

    options: FigureOptions
    solution: int = 0
    consensus: bool = False
    selected: Target | None = None
    camera: Camera = field(default_factory=Camera)
    panel: Panel | None = PANELS[0]  # None if the side panel is hidden
    sweep: bool = False  # whether the sweep panel is visible


@dataclass(frozen=True)
class ForestProject:
    """A forests workspace. `settings` are the last requested, and differ from the result's if saved during a solve.

    `family` is the whole input. The result's family lacks what the figure options exclude, and `view` indexes that one.
    """

    family: Family
    settings: Settings | OrthologSettings
    result: ForestSet | None
    view: View
    sweep: Sweep | None = None
    inactive_settings: Settings | OrthologSettings | None = None  # of the other model; None for its defaults
    prior: Prior | None = None  # shared with the other families of a run
    species: Mapping[str, str] | None = None  # by leaf name

    @property
    def parsimony_settings(self) -> Settings:
        """The settings of parsimony, whether or not it is the active model."""
        candidates = self.settings, self.inactive_settings, Settings()
        return next(settings for settings in candidates if isinstance(settings, Settings))

    @property
    def ortholog_settings(self) -> OrthologSettings:
        """The settings of the probabilistic model, whether or not it is the active model."""
        candidates = self.settings, self.inactive_settings, OrthologSettings()
        return next(settings for settings in candidates if isinstance(settings, OrthologSettings))

    @property
    def estimates(self) -> ReusedEstimates:
        """The prior and the species with which the family is solved."""
        return ReusedEstimates(prior=self.prior, species=self.species)

    @classmethod
    def from_result(cls, result: ForestSet, prior: Prior | None = None) -> ForestProject:
        """Return a project that shows `result`, which was inferred with `prior`, in the default view."""
        family, settings, species = result.family, result.evidence.settings, None
        assert isinstance(settings, Settings | OrthologSettings)
        if isinstance(result, OrthologResult):
            species = {family.tree.names[leaf]: name for leaf, name in result.species.items()}
        return cls(family, settings, result, View(FigureOptions.from_family(family)), prior=prior, species=species)

    @classmethod
    def from_family(cls, family: Family) -> ForestProject:
        """Return a project for `family` with default settings and no result."""
        return cls(family, DEFAULT_SETTINGS, None, View(FigureOptions.from_family(family)))


def to_section(project: ForestProject) -> dict[str, Any]:
    """Serialise `project`. A result includes its family, so the whole family is stored only if it differs."""
    result, content = project.result, {}
    if result:
        content["result"] = encode_result(result)
    if not result or result.family != project.family:
        content["family"] = family_to_dict(project.family)
    if sweep := project.sweep:
        content["sweep"] = dict(encode_sweep(sweep)) if sweep.family == project.family else sweep_to_dict(sweep)
    return {
        "settings": settings_to_dict(project.parsimony_settings),
        "orthologs": {
            "is_active": isinstance(project.settings, OrthologSettings),
            "settings": encode_settings(project.ortholog_settings),
            "prior": msgspec.to_builtins(project.prior, enc_hook=float),
            "species": project.species,
        },
        "view": _view_to_dict(project.view, result.family if result else project.family),
        **content,
    }


def from_section(section: dict[str, Any], path: str) -> ForestProject:
    """Parse `section`, read from `path`. It may also contain only a result or only a sweep."""
    if section.keys() == {"sweep"}:
        standalone_sweep = sweep_from_dict(section["sweep"], path)
        view = View(FigureOptions.from_family(standalone_sweep.family), sweep=True)
        return ForestProject(
            standalone_sweep.family, _choose_initial_settings(standalone_sweep), None, view, standalone_sweep
        )
    result = decode_result(section["result"], path) if "result" in section else None
    if result and len(section) == 1:
        return ForestProject.from_result(result)
    validated = validate_document(section, _Section, path)
    family = result.family if result and "family" not in section else family_from_dict(section.get("family", {}), path)
    try:
        view = _view_from_dict(
            validated["view"], result.family if result else family, len(result.solutions) if result else 1
        )
    except InputError as error:
        raise make_corrupt_file_error(str(error), path) from error
    except ValueError as error:
        raise make_corrupt_file_error("its view names something that the family or the result lacks", path) from error
    sweep = None
    if "sweep" in section:
        has_own_family = isinstance(saved := section["sweep"], dict) and "format" in saved
        sweep = sweep_from_dict(saved, path) if has_own_family else decode_sweep(saved, family, path)
    project = ForestProject(family, settings_from_dict(validated["settings"], path), result, view, sweep)
    if not (model := validated.get("orthologs")):
        return project
    project = replace(project, prior=model["prior"], species=model["species"])
    settings = decode_settings(model["settings"], path)
    if model["is_active"]:
        return replace(project, settings=settings, inactive_settings=project.settings)
    return replace(project, inactive_settings=None if settings == OrthologSettings() else settings)


def _choose_initial_settings(sweep: Sweep) -> Settings:
    """Return the settings of `sweep` if their costs are a solved cell, or else those of the middle solved cell."""
    settings, solved_costs = sweep.settings, [cell.costs for cell in sweep.cells if cell.listed]
    if solved_costs and (settings.birth, settings.death, settings.change) not in solved_costs:
        settings = solved_costs[len(solved_costs) // 2].apply_to(settings)
    return replace(settings, time_limit=None)


def _list_transcript_names(family: Family) -> list[tuple[str, str]]:
    return [(family.tree.names[transcript.gene], transcript.name) for transcript in family.transcripts]


def _view_to_dict(view: View, family: Family) -> _View:
    def get_name[T](names: Sequence[T], index: int | None) -> T | None:
        return None if index is None else names[index]

    target, options = view.selected or Target(), view.options
    return {
        "branch_lengths": options.branch_lengths,
        "fold": options.fold,
        "ancestor_names": options.ancestor_names,
        "gene_events": options.gene_events,
        "exon_lengths": options.exon_lengths,
        "collapsed": sorted(options.collapsed),
        "solution": view.solution + 1,
        "consensus": view.consensus,
        "selected_transcript": get_name(_list_transcript_names(family), target.transcript),
        "selected_gene": get_name(family.tree.names, target.gene),
        "selected_exon": get_name(family.exons, target.exon),
        "camera": view.camera,
        "panel": view.panel,
        "sweep": view.sweep,
        "curation": _curation_to_dict(options),
    }


def _curation_to_dict(options: FigureOptions) -> _Curation:
    def flatten_items(values: Mapping[TranscriptKey, str]) -> list[tuple[str, str, str]]:
        return sorted((*key, value) for key, value in values.items())

    return {
        "rotated": sorted(options.rotated),
        "hide_lone": options.hide_lone,
        "lineages": sorted(options.lineages),
        "order_by_lineage": options.order_by_lineage,
        "gene_names": dict(sorted(options.gene_names.items())),
        "exon_names": dict(sorted(options.exon_names.items())),
        "transcript_names": flatten_items(options.transcript_names),
        "lineage_names": flatten_items(options.lineage_names),
        "colours": flatten_items(options.colours),
        "reference_gene": options.reference_gene,
        "palette": options.palette,
        "font": options.font,
        "font_points": options.font_points,
        "title": options.title,
        "caption": options.caption,
        "legend": options.legend,
        "kind": options.kind,
        "width_mm": options.width_mm,
        "excluded_genes": sorted(options.excluded.genes),
        "excluded_transcripts": sorted(options.excluded.transcripts),
    }


def _apply_curation(options: FigureOptions, curation: _Curation) -> FigureOptions:
    fields: dict[str, Any] = dict(curation)
    for name in "transcript_names", "lineage_names", "colours":
        fields[name] = {(gene, transcript): value for gene, transcript, value in fields[name]}
    excluded = Exclusions(frozenset(fields.pop("excluded_genes")), frozenset(fields.pop("excluded_transcripts")))
    return replace(options, **fields, excluded=excluded)


def _view_from_dict(validated: _View, family: Family, solution_count: int) -> View:
    def find_index[T](names: Sequence[T], name: T | None) -> int | None:
        return None if name is None else names.index(name)

    target = Target(
        find_index(_list_transcript_names(family), validated["selected_transcript"]),
        find_index(family.tree.names, validated["selected_gene"]),
        find_index(family.exons, validated["selected_exon"]),
    )
    flags = validated["branch_lengths"], validated["fold"], validated["ancestor_names"], validated["gene_events"]
    options = FigureOptions(*flags, frozenset(validated["collapsed"]), validated.get("exon_lengths", False))
    return View(
        _apply_curation(options, validated["curation"]) if "curation" in validated else options,
        range(1, solution_count + 1).index(validated["solution"]),
        validated["consensus"],
        None if target == Target() else target,
        validated["camera"],
        validated["panel"],
        validated.get("sweep", False),
    )
