"""The browser of a batch run."""

from pathlib import Path

import pytest
from genomes import disable_subprocesses, write_family_directory, write_genome
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QMessageBox
from window_user import LEFT_BUTTON, NO_MODIFIERS, make_file_handler, make_message_handler, type_into

import splicewood as sw
from splicewood.layout.marks import Texts


@pytest.fixture
def browser(user, monkeypatch):
    disable_subprocesses(monkeypatch)
    write_genome(Path("in"), 4)
    write_family_directory(Path("in/<b>ad"), [("yeti", "t", "a")])
    sw.run_batch("in", "out")
    user.window.open_paths([Path("out")])
    return user.workspace


def click_family(table, family):
    row = [row.family for row in table.rows].index(family)
    QTest.mouseClick(
        table.viewport(), LEFT_BUTTON, NO_MODIFIERS, table.visualRect(table.model().index(row, 0)).center()
    )


def test_family_table_sorts_filters_and_opens_results(user, browser):
    table, costs = browser.table, {row.family: row.cost for row in browser.run.families}
    table.sortByColumn(3, Qt.SortOrder.DescendingOrder)
    assert [row.cost for row in table.rows] == [*sorted(filter(None, costs.values()), reverse=True), None]
    for family in "f2", "f0":
        user.window.tabs.setCurrentWidget(browser)
        click_family(table, family)
        assert (user.result.family.name, user.result.cost, len(user.window.workspaces)) == (family, costs[family], 2)

    user.window.tabs.setCurrentWidget(browser)
    user.press_keys("Down", "Return")
    assert user.result.family.name == table.rows[table.currentIndex().row()].family != "f0"

    user.set_cost("birth", "7")
    assert user.wait_for_result().settings.birth == 7
    user.window.tabs.setCurrentWidget(browser)
    with user.expect_dialogs(make_message_handler("Save", reply=QMessageBox.StandardButton.Discard)):
        type_into(table.search, "F3")
    assert [row.family for row in table.rows] == [user.result.family.name] == ["f3"]


def test_opening_a_failed_or_replaced_family_shows_an_error(user, browser):
    with user.expect_dialogs(make_message_handler("&lt;b&gt;ad was not solved", "yeti")):
        click_family(browser.table, "<b>ad")
    sw.run_batch("in", "out", sw.Settings(birth=2))
    with user.expect_dialogs(make_message_handler("a later run has replaced")):
        click_family(browser.table, "f1")


def test_the_tree_shows_and_exports_the_totals(user, browser):
    page, run = browser.totals.page, browser.run
    labels = [label for mark in page.generate_marks() if isinstance(mark, Texts) for label in mark.labels]
    for node, row in enumerate(run.branches[:-1]):
        branch_labels = [
            label.text for label in labels if label.text.isdigit() and page.find_branch(label.x, label.y) == node
        ]
        assert branch_labels == [str(row.births), str(row.deaths), str(row.changes)]
        assert page.describe_branch(node)[:2] == [row.branch, "In 4 families"]
    with user.expect_dialogs(make_file_handler(Path("totals.svg").absolute())):
        user.trigger_menu("File", "Export the Tree", "As SVG")
    assert f">{run.shared_tree.names[0]}<" in Path("totals.svg").read_text()


def test_project_round_trip_restores_the_run_and_the_open_family(user, browser):
    run = browser.run
    click_family(browser.table, "f1")
    with user.expect_dialogs(make_file_handler(Path("kept.splicewood").absolute())):
        user.trigger_menu("File", "Save Project")
    assert user.open_paths(Path("kept.splicewood")).family.name == "f1"
    assert user.window.workspaces[0].run == run


def click_bar(browser, node, series):
    QApplication.processEvents()
    page = browser.totals.page
    labels = (label for mark in page.generate_marks() if isinstance(mark, Texts) for label in mark.labels)
    label = next(label for label in labels if page.find_bar(label.x, label.y) == (node, series))
    point = browser.totals.get_transform().map(QPointF(label.x, label.y)).toPoint()
    QTest.mouseClick(browser.totals.viewport(), LEFT_BUTTON, NO_MODIFIERS, point)


def read_branch_column(table):
    return [table.model().columns[-2].value(row) for row in table.rows]


def test_a_click_on_a_bar_lists_the_families_that_sum_to_it(user, browser):
    for node, row in enumerate(browser.run.branches[:-1]):
        for series, total in enumerate([row.births, row.deaths, row.changes]):
            click_bar(browser, node, series)
            assert sum(read_branch_column(browser.table)) == total
    browser.branch_filter.trigger()
    assert len(browser.table.rows) == 5


def test_a_probabilistic_run_shows_rates_finds_members_and_is_saved(user, monkeypatch):
    disable_subprocesses(monkeypatch)
    rows = [
        f"OG{index},{gene},SYM{index}-20{len(exons)},{exons}"
        for index in (1, 2)
        for gene in "abc"
        for exons in ("x y z", "x z")
    ]
    Path("genome.csv").write_text("\n".join(["family,gene,transcript,exons", *rows, "OG2,a,extra,x w"]))
    Path("species.nwk").write_text("((a:1,b:1):1,c:2);")
    sw.run_ortholog_batch(["species.nwk", "genome.csv"], "out", jobs=1)
    user.window.open_paths([Path("out")])
    browser = user.workspace
    run, table = browser.run, browser.table
    node = run.shared_tree.names.index("a")
    labels = [
        label.text for mark in browser.totals.page.generate_marks() if isinstance(mark, Texts) for label in mark.labels
    ]
    assert f"{run.branches[node].birth_rate:.2g}" in labels
    click_bar(browser, node, 0)
    assert table.rows[0].family == "OG2"
    assert sum(read_branch_column(table)) == pytest.approx(run.branches[node].births, abs=0.02)
    browser.branch_filter.trigger()

    table.search.setText("sym1")
    user.wait_until(lambda: [row.family for row in table.rows] == ["OG1"])
    click_family(table, "OG1")
    assert user.workspace.probabilistic.isChecked() and not user.workspace.runner.busy
    expected_pairs = sw.list_pairs(user.result)
    with user.expect_dialogs(make_file_handler(Path("kept.splicewood").absolute())):
        user.trigger_menu("File", "Save Project")
    user.open_paths(Path("kept.splicewood"))
    assert user.window.workspaces[0].run == run
    user.trigger_menu("Solutions", "Solve Again")
    assert sw.list_pairs(user.wait_for_result()) == expected_pairs  # with the run's prior
