"""The result pages, other than the posterior's."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QComboBox

from splicewood.app.figure.plot_canvas import Canvas
from splicewood.app.window.appearance import Appearance
from splicewood.app.window.dollo import plots
from splicewood.app.window.dollo.page import Page
from splicewood.app.window.dollo.session import Session
from splicewood.dollo import schema, tables
from splicewood.dollo.comparison import SAME_UNROOTED_TREE
from splicewood.dollo.descriptions import (
    describe_ancestor_rates,
    describe_branches,
    describe_check,
    describe_run,
    describe_tests,
)
from splicewood.dollo.tables import TableData
from splicewood.text import format_count, quote_name


class GroupsPage(Page[schema.SampleDocument]):
    """The posterior intervals of each group."""

    command, label, run_label = "sample", "Groups", "Sample"
    placeholder_text = "Sample each group of characters separately, and compare their rates."

    @property
    def has_result(self) -> bool:
        return super().has_result and bool(self.document["groups"])

    def describe_status(self) -> str:
        groups = self.document["groups"]
        converged_count = sum(group["converged"] for group in groups)
        return f"the chains converged for {converged_count} of {format_count(len(groups), 'group')}"

    def make_plotter(self) -> Callable[[Canvas], None]:
        return partial(plots.draw_intervals, document=self.document, with_pooled=False)

    def format_table(self) -> TableData:
        header, rows = tables.format_group_table(self.document)
        meanings = ["", *(parameter["meaning"] for parameter in self.document["parameters"].values())]
        return TableData([*header, "Meaning"], [[*row, meaning] for row, meaning in zip(rows, meanings, strict=True)])

    def build_plot_data(self) -> TableData:
        return tables.build_estimate_table(self.document)


class BranchesPage(Page[schema.SampleDocument]):
    """The posterior loss and gain rates of each branch."""

    command, label, run_label = "sample", "Branch rates", "Sample"
    placeholder_text = "Choose rates for each branch on the left, and sample them."

    @property
    def has_result(self) -> bool:
        return super().has_result and schema.has_branch_rates(self.document)

    def describe_status(self) -> str:
        return describe_run(self.document)

    def make_plotter(self) -> Callable[[Canvas], None]:
        return partial(plots.draw_estimates, document=self.document)

    def format_table(self) -> TableData:
        return tables.format_estimate_table(self.document)

    def build_plot_data(self) -> TableData:
        return tables.build_estimate_table(self.document)


class CheckPage(Page[schema.SampleDocument]):
    """The posterior predictive check."""

    command, label, run_label = "sample", "Model check", "Sample"
    placeholder_text = "Sample the rates, and compare the matrix with matrices that are simulated from them."

    @property
    def has_result(self) -> bool:
        return super().has_result and "check" in self.document

    def describe_status(self) -> str:
        return describe_check(self.document["check"])

    def describe_units(self) -> str:
        return "; ".join(filter(None, [describe_branches(self.document), describe_tests(self.document)]))

    def make_plotter(self) -> Callable[[Canvas], None]:
        return partial(plots.draw_check, document=self.document)

    def format_table(self) -> TableData:
        return tables.format_check_table(self.document["check"])

    def build_plot_data(self) -> TableData:
        return tables.build_check_table(self.document["check"])


class FitPage(Page[schema.FitDocument]):
    """The maximum-likelihood estimates."""

    command, label, run_label = "fit", "Maximum likelihood", "Fit"
    placeholder_text = "Estimate the rates without sampling, with intervals from the curvature of the likelihood."

    def describe_status(self) -> str:
        return describe_run(self.document)

    def make_plotter(self) -> Callable[[Canvas], None]:
        return partial(plots.draw_estimates, document=self.document)

    def format_table(self) -> TableData:
        analysis_tables = [
            (name, tables.format_estimate_table(analysis)) for name, analysis in tables.list_analyses(self.document)
        ]
        rows = [[name, *row] for name, table in analysis_tables for row in table.rows]
        return (
            TableData(["Characters", *analysis_tables[0][1].header], rows)
            if len(analysis_tables) > 1
            else analysis_tables[0][1]
        )

    def build_plot_data(self) -> TableData:
        return tables.build_estimate_table(self.document)


class TreesPage(Page[schema.CompareDocument]):
    """The trees, ranked by marginal likelihood."""

    command, label, run_label = "compare", "Trees", "Compare"
    placeholder_text = (
        "Add rival trees, and rank them by marginal likelihood. By default, their branch lengths are free."
    )

    def __init__(self, session: Session, appearance: Appearance):
        super().__init__(session, appearance)
        self.view_box = QComboBox()
        self.view_box.setToolTip("The plot and the table to display")
        self.view_box.addItems(["Ranking", "Cumulative estimates", "Heights or lengths"])
        self.view_box.activated.connect(self.update_widgets)
        self.header_layout.addWidget(self.view_box)

    def describe_status(self) -> str:
        trees = tables.sort_trees_by_rank(self.document)
        if len(trees) == 1 or trees[0]["rank"] is None:
            return "nothing is ranked" + "; add rival trees" * (len(trees) == 1)
        evidence = trees[1]["evidence"]
        clause = (
            "the next differs only in its root"
            if evidence == SAME_UNROOTED_TREE
            else f"the evidence against the next is {evidence}"
        )
        return f"the best tree is {quote_name(trees[0]['name'])}; {clause}"

    def describe_units(self) -> str:
        return describe_branches(self.document)

    def make_plotter(self) -> Callable[[Canvas], None]:
        return partial(
            plots.draw_cumulative if self.view_box.currentIndex() == 1 else plots.draw_ranking, document=self.document
        )

    def format_table(self) -> TableData:
        shows_heights = self.view_box.currentIndex() == 2
        return (tables.format_height_table if shows_heights else tables.format_comparison_table)(self.document)

    def build_plot_data(self) -> TableData:
        return (
            tables.build_cumulative_table(self.document)
            if self.view_box.currentIndex() == 1
            else self.build_export_table()
        )

    def build_export_table(self) -> TableData:
        return tables.build_comparison_table(self.document)

    def _get_view_state(self) -> object:
        return self.view_box.currentIndex()


class AncestorsPage(Page[schema.AncestorsDocument]):
    """The expected gains and losses on each branch."""

    command, label, run_label = "ancestors", "Gains and losses", "Reconstruct"
    placeholder_text = "Infer on which branches the characters were born and lost, and how many each ancestor had."

    def describe_status(self) -> str:
        return describe_ancestor_rates(self.document)

    def describe_units(self) -> str:
        return f"numbers of the matrix's characters, with 95% intervals; {describe_branches(self.document)}"

    def make_plotter(self) -> Callable[[Canvas], None]:
        return partial(plots.draw_events, document=self.document)

    def format_table(self) -> TableData:
        return tables.format_branch_table(self.document)

    def build_plot_data(self) -> TableData:
        return tables.build_branch_table(self.document)
