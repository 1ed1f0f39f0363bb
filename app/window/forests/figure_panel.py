"""The side panel's tab of figure options."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import QSignalBlocker, QSize, Qt, Signal
from PySide6.QtGui import QColor, QFontDatabase
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFormLayout,
    QFrame,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QWidget,
)

from splicewood.app.window.controls import create_label
from splicewood.app.window.forests.curation import Curation
from splicewood.app.window.forests.session import Session
from splicewood.layout.emphasis import Target
from splicewood.layout.figure import Figure
from splicewood.layout.marks import format_display_name
from splicewood.layout.theme import Theme
from splicewood.text import format_count

_CHECK_BOXES = {
    "caption": "Lines under the heading",
    "legend": "Legend in exports",
    "hide_lone": "Hide lone transcripts",
    "order_by_lineage": "Order rows by lineage",
}
_DATA_ROLE = Qt.ItemDataRole.UserRole


class FigurePanel(QFrame):
    """The heading, font and colours, the choice of lineages, and what is left out."""

    target_selected = Signal(object)  # a Target

    def __init__(self, session: Session, curation: Curation):
        super().__init__()
        self._session, self._curation = session, curation
        self.heading = QLineEdit()
        self.heading.setToolTip("Text between *asterisks* is italic. Empty for no heading")
        self.check_boxes = {name: QCheckBox(text) for name, text in _CHECK_BOXES.items()}
        self.font_box, self.palette_box, self.reference = QComboBox(), QComboBox(), QComboBox()
        self.palette_box.addItem("Colour-blind safe", "colour")
        self.palette_box.addItem("Greys", "grey")
        self.reference.setToolTip("The gene whose exon numbers and isoforms the figure uses")
        self.lineages, self.excluded = QListWidget(), QListWidget()
        self.lineages.setUniformItemSizes(True)
        self.excluded.setMaximumHeight(90)
        self.lineages.setIconSize(QSize(11, 11))
        self._excluded_keys: list[tuple[str, ...]] = []
        self._excluded_label = create_label("Left out (untick to restore)", "heading")
        form = QFormLayout(self)
        form.setContentsMargins(12, 12, 12, 12)
        form.addRow("Heading", self.heading)
        boxes = {"font": self.font_box, "palette": self.palette_box, "reference_gene": self.reference}
        for (name, box), label in zip(boxes.items(), ("Font", "Colours", "Reference gene"), strict=True):
            box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
            box.activated.connect(partial(self._apply_choice, label.title(), name, box))
            form.addRow(label, box)
        for name, check_box in self.check_boxes.items():
            check_box.clicked.connect(partial(self._apply_check_box, name))
            form.addRow(check_box)
        hint = create_label("Right-click an item of the figure to rename, colour or leave it out.", "muted", wrap=True)
        rows: list[QWidget] = [create_label("Show only the ticked lineages", "heading"), self.lineages]
        for widget in *rows, self._excluded_label, self.excluded, hint:
            form.addRow(widget)
        self.heading.editingFinished.connect(self._apply_heading)
        self.lineages.itemChanged.connect(self._choose_lineage)
        self.lineages.itemDoubleClicked.connect(lambda item: self.target_selected.emit(Target(item.data(_DATA_ROLE))))
        self.excluded.itemChanged.connect(self._restore_item)

    def show_figure(self, figure: Figure, theme: Theme) -> None:
        """Update the controls from the options and the lineages of `figure`."""
        options, family = figure.options, figure.cache.family
        if not self.heading.isModified():
            self.heading.setText(family.name if options.title is None else options.title)
        for name, check_box in self.check_boxes.items():
            check_box.setChecked(getattr(options, name))
        if not self.font_box.count():
            self.font_box.addItem("Arial (default)", "")
            for font_family in QFontDatabase.families():
                self.font_box.addItem(font_family, font_family)
        if self.font_box.findData(options.font) < 0:
            self.font_box.addItem(f"{options.font} (not installed)", options.font)
        self.reference.clear()
        self.reference.addItem("Automatic", None)
        for leaf in family.tree.leaves:
            self.reference.addItem(figure.labels.genes[leaf].text, family.tree.names[leaf])
        choices = options.font, options.palette, options.reference_gene
        for box, choice in zip((self.font_box, self.palette_box, self.reference), choices, strict=True):
            box.setCurrentIndex(max(box.findData(choice), 0))
        self._list_lineages(figure, figure.customise_theme(theme))
        self._list_exclusions(figure)

    def _list_lineages(self, figure: Figure, theme: Theme) -> None:
        lanes, labels, family = figure.lanes, figure.labels, figure.cache.family
        has_choice = any(key in figure.cache.transcript_indices for key in figure.options.lineages)
        reference_gene = self.reference.currentData()
        _resize_list(self.lineages, len(lanes.trees))
        with QSignalBlocker(self.lineages):
            for index, tree in enumerate(lanes.trees.tolist()):
                leaves = figure.cache.result.trees[tree].leaves.tolist()
                leaf = min(leaves, key=lambda leaf: family.tree.names[family.transcripts[leaf].gene] != reference_gene)
                name = lanes.lineage_names.get(index) or labels.transcripts[leaf]
                gene_name = labels.genes[family.transcripts[leaf].gene].text
                item = self.lineages.item(index)
                item.setText(f"{index + 1}  {name}: {format_count(len(leaves), 'gene') if leaves[1:] else gene_name}")
                item.setData(_DATA_ROLE, leaf)
                colour = theme.palette[lanes.colour_index[lanes.transcript_lanes[leaf]]]
                item.setData(Qt.ItemDataRole.DecorationRole, QColor(colour))
                is_chosen = has_choice and lanes.is_tree_shown[index]
                item.setCheckState(Qt.CheckState.Checked if is_chosen else Qt.CheckState.Unchecked)

    def _list_exclusions(self, figure: Figure) -> None:
        excluded = figure.options.excluded
        self._excluded_keys = [*((gene,) for gene in sorted(excluded.genes)), *sorted(excluded.transcripts)]
        _resize_list(self.excluded, len(self._excluded_keys))
        with QSignalBlocker(self.excluded):
            for index, key in enumerate(self._excluded_keys):
                self.excluded.item(index).setText(format_display_name(" ".join(key)))
                self.excluded.item(index).setCheckState(Qt.CheckState.Checked)
        for widget in self._excluded_label, self.excluded:
            widget.setVisible(bool(self._excluded_keys))

    def _apply_heading(self) -> None:
        if self.heading.isModified():
            self.heading.setModified(False)
            text = self.heading.text().strip()
            self._curation.change_options("Heading", title=None if text == self._session.family.name else text)

    def _apply_choice(self, undo_label: str, name: str, box: QComboBox, index: int) -> None:
        self._curation.change_options(undo_label, **{name: box.itemData(index)})

    def _apply_check_box(self, name: str, *_: object) -> None:
        self._curation.change_options(_CHECK_BOXES[name].title(), **{name: self.check_boxes[name].isChecked()})

    def _choose_lineage(self, item: QListWidgetItem) -> None:
        self._curation.set_lineage_chosen(item.data(_DATA_ROLE), item.checkState() == Qt.CheckState.Checked)

    def _restore_item(self, item: QListWidgetItem) -> None:
        key, excluded = self._excluded_keys[self.excluded.row(item)], self._session.state.options.excluded
        genes = excluded.genes - set(key) if len(key) == 1 else excluded.genes
        excluded = replace(excluded, genes=genes, transcripts=excluded.transcripts - {key})
        self._curation.change_options("Restore", excluded=excluded)


def _resize_list(widget: QListWidget, item_count: int) -> None:
    """Add or remove items at the end of `widget`, which keeps its scroll position."""
    while widget.count() > item_count:
        widget.takeItem(widget.count() - 1)
    widget.addItems([""] * (item_count - widget.count()))
