"""The controls that match the table's gene names to the tree's leaves."""

from functools import partial

from PySide6.QtCore import QStringListModel, Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QGroupBox, QPushButton, QTreeWidget, QTreeWidgetItem, QVBoxLayout

from splicewood.app.window.controls import create_label
from splicewood.errors import NameReport
from splicewood.text import escape_control_characters, format_count

_MAX_SELECTORS = 200  # more unmatched genes than this indicate a wrong pair of files


class NamesBox(QGroupBox):
    """Lists the name matches, with a selector of unmatched leaves for each unmatched gene."""

    edited = Signal()

    def __init__(self) -> None:
        super().__init__("Names")
        self.renames: dict[str, str] = {}
        self._suggestions: dict[str, str] = {}
        self._leaves = QStringListModel(self)
        self.summary = create_label(wrap=True)
        self.pairs = QTreeWidget()
        self.pairs.setRootIsDecorated(False)
        self.pairs.setHeaderLabels(["Gene in the table", "Leaf of the tree"])
        self.pairs.setColumnWidth(0, 165)
        self.accept_button = QPushButton(autoDefault=False)
        self.drop_unmatched = QCheckBox("Leave out the genes that are not in the tree")
        layout = QVBoxLayout(self)
        for widget in self.summary, self.pairs, self.accept_button, self.drop_unmatched:
            layout.addWidget(widget)
        self.accept_button.clicked.connect(self._accept_suggestions)
        self.drop_unmatched.clicked.connect(self.edited)
        self.reset_matches()

    def reset_matches(self) -> None:
        """Clear the user's renames and options."""
        self.renames.clear()
        self.drop_unmatched.setChecked(False)
        self.set_report(None)

    def set_report(self, report: NameReport | None) -> None:
        """Show the matches in `report`, with unmatched and renamed genes first."""
        self.pairs.clear()
        self.summary.setText(
            _format_summary(report) if report else "The table's genes are matched to the tree's leaves here."
        )
        report = report or NameReport({}, (), (), {})
        best_matches = [leaves[0] for leaves in report.near.values() if leaves]
        self._suggestions = {
            gene: near_match[0]
            for gene, near_match in report.near.items()
            if near_match and best_matches.count(near_match[0]) == 1
        }
        self.accept_button.setText(f"Accept {format_count(len(self._suggestions), 'suggestion')}")
        self.accept_button.setVisible(bool(self._suggestions))
        self.drop_unmatched.setVisible(bool(report.unmatched_genes))
        available_leaves = ["", *self.renames.values(), *report.unmatched_leaves]
        self._leaves.setStringList(["(no leaf)", *map(escape_control_characters, available_leaves[1:])])
        for index, gene in enumerate(sorted({*self.renames, *report.unmatched_genes})):
            item = self._add_row("✓" if gene in self.renames else "✗", gene, "")
            if index < _MAX_SELECTORS:
                near_match = self._suggestions.get(gene)
                selector = QComboBox(
                    placeholderText=f"{escape_control_characters(near_match)}?" if near_match else "Not in the tree"
                )
                selector.setModel(self._leaves)
                selector.setCurrentIndex(available_leaves.index(self.renames[gene]) if gene in self.renames else -1)
                selector.activated.connect(partial(self._rename_gene, gene, available_leaves))
                self.pairs.setItemWidget(item, 1, selector)
        for leaf in report.unmatched_leaves:
            self._add_row("\N{EN DASH}", "(no transcripts)", leaf)
        for gene, leaf in report.matched.items():
            if gene not in self.renames:
                self._add_row("✓", gene, leaf)

    def _add_row(self, symbol: str, gene: str, leaf: str) -> QTreeWidgetItem:
        return QTreeWidgetItem(
            self.pairs, [f"{symbol} {escape_control_characters(gene)}", escape_control_characters(leaf)]
        )

    def _rename_gene(self, gene: str, leaves: list[str], index: int) -> None:
        self.renames = {other: leaf for other, leaf in self.renames.items() if gene != other and leaf != leaves[index]}
        if index:
            self.renames[gene] = leaves[index]
        self.edited.emit()

    def _accept_suggestions(self) -> None:
        self.renames |= self._suggestions
        self.edited.emit()


def _format_summary(report: NameReport) -> str:
    gene_count, pruned_count = len(report.matched) + len(report.unmatched_genes), len(report.unmatched_leaves)
    text = f"{len(report.matched):,} of {format_count(gene_count, 'gene')} found in the tree."
    return f"{text} Leaves without transcripts, to be pruned: {pruned_count:,}." if pruned_count else text
