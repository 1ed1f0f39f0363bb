"""Navigation, selection and view options in the forests workspace."""

import numpy as np
import pytest
from drawn_families import MARKUP_NAME, make_markup_family
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QHelpEvent, QTextDocumentFragment, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QToolTip
from window_user import LEFT_BUTTON, NO_MODIFIERS, type_into

from splicewood import infer
from splicewood.layout.emphasis import Target
from splicewood.layout.picking import search_targets
from splicewood.layout.theme import DARK, FADED_OFFSET
from splicewood.parsimony.document import write_result


def get_highlighted_transcripts(user):
    lanes = user.figure.lanes
    return set(
        lanes.transcript[
            (user.workspace.canvas.emphasis.colour_indices < FADED_OFFSET) & (lanes.transcript >= 0)
        ].tolist()
    )


def find_target(user, query):
    return search_targets(user.result.family, query)[0]


def test_keys_buttons_slider_and_spin_box_change_the_solution(tied_user):
    stepper, last_index = tied_user.workspace.stepper, len(tied_user.result.solutions) - 1
    first_image = tied_user.grab_canvas()
    assert not stepper.previous.isEnabled()
    stepper.next.trigger()
    assert (
        tied_user.figure.solution == 1
        and tied_user.workspace.session.changed_lanes.any()
        and tied_user.grab_canvas() != first_image
    )
    tied_user.press_keys("End", "Right")
    assert tied_user.figure.solution == stepper.slider.value() == last_index
    stepper.slider.setValue(2)
    tied_user.press_keys("Left")
    assert stepper.rank.value() == 2
    type_into(stepper.rank, "5")
    assert tied_user.figure.solution == 4
    tied_user.press_keys("Ctrl+K")
    assert "Consensus" in tied_user.figure.caption[0]
    tied_user.press_keys("Ctrl+K")
    assert tied_user.figure.solution == 4 and not tied_user.window.isWindowModified()


def test_hovering_and_clicking_highlight_a_lineage(user, mag_paths):
    result = user.open_paths(*mag_paths)
    target = find_target(user, "mouse S")
    orthologs = {find_target(user, f"{gene} S").transcript for gene in ("human", "mouse", "rat")}
    viewport = user.workspace.canvas.viewport()
    QTest.mouseMove(viewport, user.locate_target(target))
    user.wait_until(lambda: user.workspace.canvas.hovered)
    assert get_highlighted_transcripts(user) == orthologs
    QApplication.sendEvent(viewport, QEvent(QEvent.Type.Leave))
    user.wait_until(lambda: not user.workspace.canvas.hovered)
    assert len(get_highlighted_transcripts(user)) == len(result.family.transcripts)

    user.click_canvas(user.locate_target(target))
    assert get_highlighted_transcripts(user) == orthologs
    assert "3 orthologs" in user.workspace.panel.inspector.toPlainText()
    user.press_keys("Esc")
    assert user.workspace.session.selected is None


def test_inspector_shows_the_history_of_an_ancestor_and_an_exon(user, mag_paths):
    user.open_paths(*mag_paths)
    inspector, tubes, rodents = user.workspace.panel.inspector, user.figure.tubes, find_target(user, "mouse+rat").gene
    user.click_canvas(user.map_to_viewport(tubes.start[rodents] + 4, tubes.bottom[rodents] - 1))
    assert "4 inferred transcripts" in inspector.toPlainText()
    assert "Alternative exons\ne2, e12" in inspector.toPlainText()
    inspector.anchorClicked.emit(QUrl("#0"))
    assert user.workspace.session.selected == find_target(user, "e2")

    user.click_canvas(user.locate_target(find_target(user, "e12")))
    assert "First present in\nEuarchontoglires" in inspector.toPlainText()
    assert {user.result.family.transcripts[index].name for index in get_highlighted_transcripts(user)} == {
        "S",
        "S-beta",
    }


def test_tables_sort_and_share_the_selection_with_the_figure(tied_user):
    panel, session = tied_user.workspace.panel, tied_user.workspace.session
    panel.setCurrentWidget(table := panel.orthologs)
    header = table.horizontalHeader()
    for _ in range(2):
        QTest.mouseClick(
            header.viewport(), LEFT_BUTTON, NO_MODIFIERS, QPoint(header.sectionViewportPosition(2) + 15, 8)
        )
    assert [row.transcript for row in table.rows] == sorted((row.transcript for row in table.rows), reverse=True)
    QTest.mouseClick(table.viewport(), LEFT_BUTTON, NO_MODIFIERS, table.visualRect(table.model().index(3, 1)).center())
    assert session.selected == Target(table.rows[3].transcript_index)
    tied_user.click_canvas(tied_user.locate_target(Target(0)))
    assert table.rows[table.currentIndex().row()].transcript_index == 0

    panel.setCurrentWidget(table := panel.events)
    tied_user.press_keys("Right")
    tied_user.wait_until(lambda: table.rows[0].solution == 2)
    for row_index, row in enumerate(table.rows):
        table.clearSelection()
        table.selectRow(row_index)
        assert table.currentIndex().row() == row_index
        if row.tree:
            assert get_highlighted_transcripts(tied_user) == set(tied_user.result.trees[row.tree_index].leaves.tolist())
        else:
            assert session.selected.exon == row.exon_index


def test_search_cycles_through_matches_and_reports_no_match(user, mag_paths):
    family = user.open_paths(*mag_paths).family
    finder, matched_genes = user.workspace.finder, []
    user.press_keys("Ctrl+F")
    QTest.keyClicks(QApplication.focusWidget(), "l-BETA")
    for _ in range(3):
        user.press_keys("Return")
        matched_genes.append(family.tree.names[family.transcripts[user.workspace.session.selected.transcript].gene])
    assert matched_genes == ["mouse", "rat", "mouse"] and finder.count_label.text() == "1 of 2"
    type_into(finder.box, "cow")
    assert finder.count_label.text() == "No match"


def test_tool_bars_wrap_in_a_narrow_window(user, mag_paths):
    user.open_paths(*mag_paths)
    costs, finder, canvas = user.workspace.costs, user.workspace.finder, user.workspace.canvas
    user.window.resize(1600, user.window.height())
    user.qtbot.wait(20)
    height = user.grab_canvas().height()
    user.window.resize(user.window.minimumWidth(), user.window.height())
    user.wait_until(lambda: canvas.viewport().height() < height)
    assert costs.isVisible() and finder.isVisible()
    assert costs.mapToGlobal(QPoint()).y() > finder.mapToGlobal(QPoint()).y()
    user.window.resize(1600, user.window.height())
    user.wait_until(lambda: canvas.viewport().height() == height)


def test_zoom_keeps_the_point_under_the_pointer_and_dragging_pans(tied_user):
    canvas, point = tied_user.workspace.canvas, QPointF(500, 300)
    canvas.zoom_by(3)
    expected_point, scale = canvas.map_to_drawing(point), canvas.scale
    control, phase = Qt.KeyboardModifier.ControlModifier, Qt.ScrollPhase.NoScrollPhase
    wheel = QWheelEvent(point, point, QPoint(), QPoint(0, 120), Qt.MouseButton.NoButton, control, phase, False)
    QApplication.sendEvent(canvas.viewport(), wheel)
    assert canvas.scale > scale and canvas.map_to_drawing(point) == pytest.approx(expected_point, abs=0.5)
    QTest.mousePress(canvas.viewport(), LEFT_BUTTON, NO_MODIFIERS, QPoint(500, 300))
    QTest.mouseMove(canvas.viewport(), QPoint(450, 260))
    QTest.mouseRelease(canvas.viewport(), LEFT_BUTTON, NO_MODIFIERS, QPoint(450, 260))
    assert canvas.map_to_drawing(QPointF(450, 260)) == pytest.approx(expected_point, abs=0.5)
    assert tied_user.workspace.session.selected is None
    tied_user.press_keys("Ctrl+0")
    assert canvas.horizontalScrollBar().maximum() == canvas.verticalScrollBar().maximum() == 0


def test_collapsing_a_clade_can_be_undone_and_redone(user, mag_paths):
    user.open_paths(*mag_paths)
    initial_image, tubes, rodents = user.grab_canvas(), user.figure.tubes, find_target(user, "mouse+rat").gene
    point = user.map_to_viewport(tubes.start[rodents] + 4, tubes.bottom[rodents] - 1)
    QTest.mouseDClick(user.workspace.canvas.viewport(), LEFT_BUTTON, NO_MODIFIERS, point)
    assert np.count_nonzero(user.figure.tubes.is_tip) == 4
    user.press_keys("Ctrl+Z", "Esc")
    assert user.grab_canvas() == initial_image
    user.trigger_menu("Edit", "Redo")
    assert user.figure.options.collapsed == {user.figure.cache.family.tree.names[rodents]}
    user.workspace.canvas.navigate_to_target(find_target(user, "rat L"))
    assert not user.figure.options.collapsed


def test_dark_theme_applies_to_the_canvas_and_the_palette(tied_user):
    tied_user.trigger_menu("View", "Theme", "Dark")
    assert tied_user.grab_canvas().pixelColor(0, 0).name() == DARK.background
    assert tied_user.window.palette().windowText().color().name() == DARK.foreground


def test_markup_in_names_is_escaped(user, tmp_path):
    write_result(infer(make_markup_family()), tmp_path / "awkward.json")
    user.open_paths(tmp_path / "awkward.json")
    point, viewport = user.locate_target(find_target(user, "<i>t")), user.workspace.canvas.viewport()
    user.click_canvas(point)
    QApplication.sendEvent(viewport, QHelpEvent(QEvent.Type.ToolTip, point, viewport.mapToGlobal(point)))
    for text in (
        user.workspace.panel.inspector.toPlainText(),
        QTextDocumentFragment.fromHtml(QToolTip.text()).toPlainText(),
    ):
        assert "<i>t" in text and f"In {MARKUP_NAME}" in text
