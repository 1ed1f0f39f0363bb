"""The undoable actions that curate the selected item of the figure."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction, QColor
from PySide6.QtWidgets import QColorDialog, QInputDialog, QWidget

from splicewood.app.window.controls import create_action, show_error_dialog
from splicewood.app.window.forests.session import Session
from splicewood.errors import InputError
from splicewood.io.exclusions import Exclusions, TranscriptKey
from splicewood.layout.emphasis import Target
from splicewood.layout.figure import Figure
from splicewood.layout.options import get_transcript_key


def list_lineage_keys(figure: Figure, transcript: int) -> set[TranscriptKey]:
    """Return every key that identifies the lineage of `transcript` in `figure`."""
    lanes, family = figure.lanes, figure.cache.family
    tree = figure.cache.result.trees[lanes.trees[lanes.tree_index[lanes.transcript_lanes[transcript]]]]
    records = (family.transcripts[leaf] for leaf in tree.leaves.tolist())
    return {(family.tree.names[record.gene], name) for record in records for name in record.names}


def _replace_entry[K](values: Mapping[K, str], old_keys: Iterable[K], key: K, value: str) -> dict[K, str]:
    """Return `values` without `old_keys`, and with `value` at `key` unless it is empty."""
    removed_keys = {key, *old_keys}
    return {other: text for other, text in values.items() if other not in removed_keys} | (
        {key: value} if value else {}
    )


class Curation(QObject):
    """Each action applies to the session's selection, and is enabled only if that is of its kind."""

    def __init__(self, parent: QWidget, session: Session):
        super().__init__(parent)
        self._parent, self._session = parent, session
        self.rename = create_action(parent, "&Rename…", self._rename_selection, "F2")
        self.leave_out = create_action(parent, "&Leave Out and Solve Again", self._exclude_selection, "Ctrl+Del")
        self.restore = create_action(parent, "Restore &All That Was Left Out", self._clear_exclusions)
        self.rotate = create_action(parent, "Ro&tate Clade", self._rotate_clade, "Ctrl+T")
        self.reference = create_action(parent, "Use as Reference &Gene", self._set_reference_gene)
        self.name_lineage = create_action(parent, "&Name Lineage…", self._name_lineage, "Shift+F2")
        self.colour_lineage = create_action(parent, "&Colour Lineage…", self._colour_lineage)
        self.only_lineage = create_action(parent, "Show &Only This Lineage", self._isolate_lineage)
        self.hide_lineage = create_action(parent, "&Hide This Lineage", self._hide_lineage, "Ctrl+Shift+H")
        self.all_lineages = create_action(parent, "&Show All Lineages", self._show_all_lineages)
        self.reset_colours = create_action(
            parent, "R&eset Colours", lambda: self.change_options("Reset Colours", colours={})
        )
        self._lineage_actions = self.name_lineage, self.colour_lineage, self.only_lineage, self.hide_lineage
        self.selection_actions = self.rename, *self._lineage_actions, self.rotate, self.reference, self.leave_out
        for signal in session.selection_changed, session.figure_changed, session.state_changed:
            signal.connect(self._update_actions)
        self._update_actions()

    def get_menu_entries(self) -> list[QAction | None]:
        """Return the actions, with None for a separator."""
        lineage_actions = *self._lineage_actions, self.all_lineages, self.reset_colours
        return [self.rename, self.rotate, self.reference, None, *lineage_actions, None, self.leave_out, self.restore]

    def change_options(self, undo_label: str, **changes: Any) -> None:
        """Apply `changes` to the figure options as one undoable command, or show why they are invalid."""
        try:
            options = replace(self._session.state.options, **changes)
        except InputError as error:
            show_error_dialog(self._parent, "The figure was not changed", error)
            return
        self._session.set_options(undo_label, options)

    def set_lineage_chosen(self, transcript: int, is_chosen: bool) -> None:
        """Add the lineage of `transcript` to the only ones shown, or remove it."""
        assert self._session.figure
        lineages = self._session.state.options.lineages - list_lineage_keys(self._session.figure, transcript)
        added_keys = {get_transcript_key(self._session.family, transcript)} if is_chosen else set()
        self.change_options("Choose Lineages", lineages=lineages | added_keys)

    @property
    def _target(self) -> Target:
        return self._session.selected or Target()

    def _get_selected_lineage(self) -> tuple[Figure, int, TranscriptKey, set[TranscriptKey]]:
        """Return the figure, the selected tree's index, the selected key, and all keys of its lineage."""
        figure, transcript = self._session.figure, self._target.transcript
        assert figure and transcript is not None
        tree_index = int(figure.lanes.tree_index[figure.lanes.transcript_lanes[transcript]])
        key = get_transcript_key(figure.cache.family, transcript)
        return figure, tree_index, key, list_lineage_keys(figure, transcript)

    def _prompt_for_name(self, title: str, hint: str, text: str) -> str | None:
        name, is_accepted = QInputDialog.getText(self._parent, title, hint, text=text)
        return name.strip() if is_accepted and name != text else None

    def _rename_selection(self) -> None:
        figure, target, options = self._session.figure, self._target, self._session.state.options
        assert figure
        family, labels, hint = figure.cache.family, figure.labels, "New name. Leave it empty for the original one."
        key: object
        if target.transcript is not None and target.gene is not None:  # an ancestral transcript has no name of its own
            self._name_lineage()
            return
        if target.transcript is not None:
            kind, key = "transcript", get_transcript_key(family, target.transcript)
            text = labels.transcripts[target.transcript]
        elif target.exon is not None:
            kind, key, text = "exon", family.exons[target.exon], labels.exons[target.exon]
        else:
            kind, key, text = "gene", family.tree.names[target.gene or 0], labels.genes[target.gene or 0].text
            hint += "\nText between *asterisks* is italic."
        names, title = getattr(options, f"{kind}_names"), f"Rename {kind.title()}"
        if (name := self._prompt_for_name(title, hint, names.get(key, text))) is not None:
            self.change_options(title, **{f"{kind}_names": _replace_entry(names, (), key, name)})

    def _name_lineage(self) -> None:
        figure, tree_index, key, lineage_keys = self._get_selected_lineage()
        text = figure.lanes.lineage_names.get(tree_index, "")
        if (name := self._prompt_for_name("Name Lineage", "The name of this lineage:", text)) is not None:
            names = _replace_entry(figure.options.lineage_names, lineage_keys, key, name)
            self.change_options("Name Lineage", lineage_names=names)

    def _colour_lineage(self) -> None:
        figure, _, key, lineage_keys = self._get_selected_lineage()
        colours = figure.options.colours
        initial_colour = next((colours[other] for other in lineage_keys if other in colours), "#0072b2")
        if (colour := QColorDialog.getColor(QColor(initial_colour), self._parent, "Colour Lineage")).isValid():
            self.change_options("Colour Lineage", colours=_replace_entry(colours, lineage_keys, key, colour.name()))

    def _isolate_lineage(self) -> None:
        self.change_options("Show Only This Lineage", lineages={self._get_selected_lineage()[2]})

    def _hide_lineage(self) -> None:
        figure, _, _, lineage_keys = self._get_selected_lineage()
        trees, lanes = figure.cache.result.trees, figure.lanes
        shown_keys = figure.options.lineages or {
            get_transcript_key(figure.cache.family, int(trees[tree].leaves[0]))
            for tree in lanes.trees[lanes.is_tree_shown].tolist()
        }
        self._session.select_target(None)
        self.change_options("Hide Lineage", lineages=shown_keys - lineage_keys)

    def _show_all_lineages(self) -> None:
        self.change_options("Show All Lineages", lineages=(), hide_lone=False)

    def _rotate_clade(self) -> None:
        name = self._session.family.tree.names[self._target.gene or 0]
        self.change_options("Rotate Clade", rotated=self._session.state.options.rotated ^ {name})

    def _set_reference_gene(self) -> None:
        self.change_options("Reference Gene", reference_gene=self._session.family.tree.names[self._target.gene or 0])

    def _exclude_selection(self) -> None:
        family, target, excluded = self._session.family, self._target, self._session.state.options.excluded
        if target.transcript is not None:
            key = get_transcript_key(family, target.transcript)
            excluded = replace(excluded, transcripts=excluded.transcripts | {key})
        else:
            excluded = replace(excluded, genes=excluded.genes | {family.tree.names[target.gene or 0]})
        self.change_options("Leave Out", excluded=excluded)

    def _clear_exclusions(self) -> None:
        self.change_options("Restore All", excluded=Exclusions())

    def _update_actions(self) -> None:
        figure, options, tree = self._session.figure, self._session.state.options, self._session.family.tree
        target = self._target if figure else Target()
        has_lineage = target.transcript is not None
        is_gene = target.gene is not None and not has_lineage and target.exon is None
        is_clade = target.gene is not None and bool(tree.children[target.gene])
        self.rename.setEnabled(target != Target())
        for action in self._lineage_actions:
            action.setEnabled(has_lineage)
        self.hide_lineage.setEnabled(has_lineage and figure is not None and bool(figure.lanes.is_tree_shown.sum() > 1))
        self.rotate.setEnabled(is_clade)
        self.reference.setEnabled(is_gene and not is_clade)
        self.leave_out.setEnabled((is_gene and target.gene != tree.root) or (has_lineage and not is_clade))
        self.restore.setEnabled(options.excluded != Exclusions())
        self.all_lineages.setEnabled(options.filters_lineages)
        self.reset_colours.setEnabled(bool(options.colours))
