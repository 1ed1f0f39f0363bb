"""Measure the window's latency at launch, and while it opens, solves, steps, pans, curates and cancels.

The families are simulated, unless directories are given. It uses the display if there is one, such as that of
`xvfb-run -s "-screen 0 1440x900x24"`. Each baseline is the same step in an empty Qt window, in the same run.
On a busy machine, `--cpu` gives the CPU time of the GUI thread in place of wall time, and omits the launch.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path

from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtWidgets import QApplication

from splicewood import Scenario, simulate, write_simulation
from splicewood.app.figure.startup import ensure_application
from splicewood.app.window.forests.workspace import ForestWorkspace
from splicewood.app.window.launch import prioritise_gui_thread
from splicewood.app.window.main_window import MainWindow
from splicewood.app.window.runner import Runner
from splicewood.layout.emphasis import Target

WINDOW_SIZE = 1360, 880
REPEAT_COUNT = 15
PAUSE_LIMIT, STEP_LIMIT = 0.1, 0.033  # seconds

failures: list[str] = []
read_clock: Callable[[], float] = time.perf_counter

# Both programs exit after their first paint.
FIRST_PAINT_PROGRAM = """
import os, sys
from splicewood.app.cli import main
from splicewood.app.window.forests.canvas import Canvas
paint = Canvas.paintEvent
Canvas.paintEvent = lambda canvas, event: (paint(canvas, event), canvas.emphasis and os._exit(0))[0]
main(sys.argv[1:])
sys.exit("no picture was painted")
"""
EMPTY_WINDOW_PROGRAM = """
import os, numpy, highspy
from PySide6.QtWidgets import QApplication, QLabel
class Empty(QLabel):
    def paintEvent(self, event): super().paintEvent(event); os._exit(0)
qt = QApplication([]); window = Empty("text"); window.show(); qt.exec()
"""


def time_action(action: Callable[[], object]) -> float:
    """Return the seconds of `action` and of the repaint that it schedules."""
    start_time = read_clock()
    action()
    QApplication.processEvents()
    return read_clock() - start_time


def print_row(label: str, times: list[float], baseline: float, limit: float) -> None:
    """Print a table row, and record `label` as a failure if the median of `times` exceeds `limit`."""
    median, worst = statistics.median(times), max(times)
    cells = [label, f"{median * 1e3:,.0f}", f"{worst * 1e3:,.0f}", f"{limit * 1e3:,.0f}", f"{median / baseline:.1f}"]
    print(f"| {' | '.join(cells)} |", flush=True)
    if median > limit:
        failures.append(label)


def measure_launch(directory: Path) -> None:
    """Time a new process until it paints `directory`, against an empty window that imports the same libraries."""
    programs = [FIRST_PAINT_PROGRAM, str(directory)], [EMPTY_WINDOW_PROGRAM]
    runs = [
        [time_action(partial(subprocess.run, [sys.executable, "-c", *program], check=True)) for program in programs]
        for _ in range(5)
    ]
    baseline = statistics.median(run[1] for run in runs)
    print_row(f"Launch to first paint, {directory.name}", [run[0] for run in runs], baseline, 1.5)


def measure_pauses(is_done: Callable[[], bool]) -> list[float]:
    """Return the intervals between the ticks of a 1 ms timer, until `is_done` returns true."""
    loop, timer, ticks = QEventLoop(), QTimer(timerType=Qt.TimerType.PreciseTimer, interval=1), [read_clock()]

    def tick() -> None:
        ticks.append(read_clock())
        if is_done():
            loop.quit()

    timer.timeout.connect(tick)
    timer.start()
    loop.exec()
    timer.stop()
    return [after - before for before, after in pairwise(ticks)]


def make_timeout(seconds: float) -> Callable[[], bool]:
    """Return a predicate that becomes true after `seconds`."""
    deadline = time.perf_counter() + seconds
    return lambda: time.perf_counter() > deadline


def measure_longest_pause(action: Callable[[], object], runner: Runner | None = None) -> float:
    """Return the longest pause from the start of `action` until `runner` is idle and deferred updates are painted."""
    QTimer.singleShot(0, action)
    pauses = measure_pauses(make_timeout(0.15))
    if runner and runner.busy:
        pauses += measure_pauses(lambda: not runner.busy) + measure_pauses(make_timeout(0.15))
    return max(pauses)


def list_actions(workspace: ForestWorkspace) -> dict[str, Callable[[], object]]:
    """Return the actions on a figure that need no solve, in an order in which each applies."""
    session, panel, curation, view = workspace.session, workspace.panel, workspace.curation, workspace.view
    family, change_options = session.family, partial(curation.change_options, "Benchmark")
    assert session.figure
    transcript = int(max(session.figure.cache.result.trees, key=lambda tree: len(tree.leaves)).leaves[0])
    pick_isoform = partial(workspace.canvas.navigate_to_target, Target(transcript))
    tabs = [index for index in (*range(1, panel.count()), 0) if panel.isTabVisible(index)]
    return {
        "pick an isoform": pick_isoform,
        "pick an exon": partial(session.select_target, Target(exon=len(family.exons) // 2)),
        **{f"tab {panel.tabText(index)}": partial(panel.setCurrentIndex, index) for index in tabs},
        "pick a clade": partial(session.select_target, Target(gene=family.tree.root)),
        "rotate": curation.rotate.trigger,
        **{name: action.trigger for name, action in view.toggles.items()},
        "rename": partial(change_options, gene_names={family.tree.names[0]: "renamed"}),
        "rename an exon": partial(change_options, exon_names={family.exons[0]: "renamed"}),
        "reference gene": partial(change_options, reference_gene=family.tree.names[0]),
        "font": partial(change_options, font="DejaVu Serif"),
        "hide lone": partial(change_options, hide_lone=True),
        "order by lineage": partial(change_options, order_by_lineage=True),
        "choose a lineage": partial(curation.set_lineage_chosen, transcript, True),
        "undo": workspace.undo_stack.undo,
    }


def measure_model(name: str, workspace: ForestWorkspace, idle_pause: float, repaint_seconds: float) -> None:
    """Time stepping, panning and the other actions on the current result of `workspace`."""
    canvas, scroll_bar = workspace.canvas, workspace.canvas.verticalScrollBar()
    for fit, zoom_label in ("page", "whole figure"), ("auto", "as opened"):
        canvas.set_fit_mode(fit)  # type: ignore[arg-type]
        scroll_bar.setValue(scroll_bar.maximum() // 2)
        measure_longest_pause(workspace.stepper.first.trigger)
        next_action = workspace.stepper.next
        steps = [time_action(next_action.trigger) for _ in range(REPEAT_COUNT) if next_action.isEnabled()]
        if not steps:
            continue
        print_row(f"Step, {name}, {zoom_label}", steps, repaint_seconds, STEP_LIMIT)
        measure_pauses(make_timeout(0.2))
    positions = [scroll_bar.maximum() * (position + 1) // REPEAT_COUNT for position in range(REPEAT_COUNT)]
    pans = [time_action(partial(scroll_bar.setValue, position)) for position in positions]
    print_row(f"Pan, {name}", pans, repaint_seconds, STEP_LIMIT)
    actions = list_actions(workspace)
    pauses = {label: measure_longest_pause(action, workspace.runner) for label, action in actions.items()}
    slowest = ", ".join(
        f"{label} {pauses[label] * 1e3:.0f}" for label in sorted(pauses, key=pauses.__getitem__)[:-7:-1]
    )
    print_row(
        f"{len(pauses)} other actions, {name} (slowest: {slowest})", list(pauses.values()), idle_pause, PAUSE_LIMIT
    )
    failures.extend(f"{label}, {name}" for label, pause in pauses.items() if pause > PAUSE_LIMIT)


def measure_interaction(name: str, directory: Path, sampling_seconds: float) -> None:
    """Time the window on the family in `directory`, with both models. The chains stop after `sampling_seconds`."""
    window = MainWindow()
    window.resize(*WINDOW_SIZE)
    window.show()
    idle_pause = max(measure_pauses(make_timeout(1))[1:])
    repaint_seconds = statistics.median(time_action(window.update) for _ in range(REPEAT_COUNT))
    QTimer.singleShot(0, lambda: window.open_paths([directory]))
    opening_pauses = measure_pauses(lambda: window.workspace is not None)
    workspace, is_timed_out = window.workspace, make_timeout(sampling_seconds)
    assert isinstance(workspace, ForestWorkspace)
    runner = workspace.runner
    opening_pauses += measure_pauses(lambda: workspace.session.figure is not None) + measure_pauses(make_timeout(0.2))
    print_row(f"Longest pause of opening, {name}", [max(opening_pauses)], idle_pause, PAUSE_LIMIT)
    sampling_pauses = measure_pauses(lambda: not runner.busy or is_timed_out())
    sampling_pauses.append(measure_longest_pause(workspace.cancel.trigger, runner))
    print_row(f"Longest pause while sampling, {name}", [max(sampling_pauses)], idle_pause, PAUSE_LIMIT)
    measure_model(f"{name}, probabilities", workspace, idle_pause, repaint_seconds)
    workspace.undo_stack.setIndex(0)
    solve_pause = measure_longest_pause(workspace.parsimony.trigger, runner)
    print_row(f"Longest pause of parsimony, {name}", [solve_pause], idle_pause, PAUSE_LIMIT)
    measure_model(f"{name}, parsimony", workspace, idle_pause, repaint_seconds)
    window.discard_workspaces()
    window.close()


def main() -> None:
    """Print the table."""
    global read_clock
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=int(time.time()) % 100_000)
    parser.add_argument("--genes", type=int, default=100, help="size of the large simulated family")
    parser.add_argument("directories", nargs="*", type=Path, help="families; the first also times the launch")
    parser.add_argument("--cpu", action="store_true", help="measure the CPU time of the GUI thread")
    parser.add_argument("--sampling", type=float, default=20, help="seconds after which the chains are stopped")
    arguments = parser.parse_args()
    read_clock = time.thread_time if arguments.cpu else time.perf_counter
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CONFIG_HOME"] = scratch  # isolates the user's list of recent files
        if sys.platform == "linux" and not os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}:
            os.environ["QT_QPA_PLATFORM"] = "offscreen"
        qt = ensure_application()
        qt.setQuitOnLastWindowClosed(False)
        prioritise_gui_thread()
        print(f"Platform {qt.platformName()}, seed {arguments.seed}\n")
        print("| | Median, ms | Worst, ms | Limit, ms | Median / baseline |\n|---|--:|--:|--:|--:|")
        directories = [path.absolute() for path in arguments.directories]
        for gene_count in () if directories else (12, arguments.genes):
            directories.append(Path(scratch, f"{gene_count} genes"))
            scenario = Scenario(genes=gene_count, transcripts=8, exons=40, seed=arguments.seed)
            write_simulation(simulate(scenario), directories[-1])
        if not arguments.cpu:
            measure_launch(directories[0])
        for directory in directories[1:] or directories:
            measure_interaction(directory.name, directory, arguments.sampling)
    if failures:
        raise SystemExit(f"over the limit: {'; '.join(failures)}")


if __name__ == "__main__":
    main()
