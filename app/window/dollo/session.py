"""The state of the Dollo workspace. Widgets modify it through its methods, and observe its signals."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtGui import QUndoStack

from splicewood import dollo
from splicewood.app.window.runner import Runner
from splicewood.app.window.undo import StateCommand
from splicewood.dollo import Dataset, Model, Sampling, documents, schema
from splicewood.dollo.chains import Trace
from splicewood.dollo.rates import parse_rates
from splicewood.dollo.reading import deduplicate_names
from splicewood.jobs import Job
from splicewood.project.dollo import DolloProject, Results, Traces

type Command = Literal["sample", "fit", "compare", "ancestors"]

_LIVE_UPDATE_INTERVAL_MS = 200
_MIN_UNSAVED_RUN_SECONDS = 10


class UndoState(NamedTuple):
    """The state that Undo restores."""

    model: Model
    sampling: Sampling
    datasets: tuple[Dataset, ...]


class Session(QObject):
    """The datasets, the current settings, and the latest result of each command."""

    state_changed = Signal()
    results_changed = Signal()
    live_trace_changed = Signal()  # `live_trace` has more draws
    failed = Signal(object)  # a SplicewoodError

    def __init__(self, parent: QObject, runner: Runner, undo_stack: QUndoStack, project: DolloProject):
        super().__init__(parent)
        self._runner, self._undo_stack = runner, undo_stack
        self.state = UndoState(project.model, project.sampling, project.datasets)
        self.results = project.results.copy()
        self.traces = project.traces
        self.running_command: Command | None = None
        self.live_trace: tuple[str | None, Trace] | None = None
        self._trace_buffer: list[tuple[str | None, Trace]] = []
        self._timer = QTimer(self, interval=_LIVE_UPDATE_INTERVAL_MS)
        self._timer.timeout.connect(self._poll_trace_buffer)
        runner.busy_changed.connect(self._on_busy_changed)

    @property
    def dataset(self) -> Dataset:
        """The matrix on the analysed tree."""
        return self.state.datasets[0]

    def get_model(self, command: Command) -> Model:
        """Return the model for `command`. With one rate, a comparison needs the clock if a tree lacks lengths."""
        has_lengths = all(dataset.tree.has_lengths for dataset in self.state.datasets)
        if command == "compare" and self.state.model.branch_rates is False and not has_lengths:
            return replace(self.state.model, clock=True)
        return self.state.model

    def is_current(self, command: Command) -> bool:
        """Return whether `command` has a result for the current settings and trees."""
        document = self.results.get(command)
        if document is None:
            return False
        model, sampling = documents.parse_settings_record(document["settings"])
        datasets = self.state.datasets
        if document["format"] == "splicewood.dollo.compare" and (
            len(document["trees"]) != len(datasets)
            or {file["sha256"] for file in document["inputs"]["files"]}
            != {source.sha256 for dataset in datasets for source in dataset.sources}
        ):
            return False
        expected_model = self.get_model(command)
        return model == replace(expected_model, observed=expected_model.rule) and (
            command == "fit" or sampling == self.state.sampling
        )

    def run_command(self, command: Command) -> None:
        """Start `command`, replacing any running command."""
        sample = self.results["sample"] if self.is_current("sample") and not self.results["sample"]["stopped"] else None
        self._trace_buffer = []
        saved_sample = (sample, self.traces) if sample and _has_accepted_rates(sample) else None
        task = partial(_run_analysis, command, self.get_model(command), self.state, saved_sample, self._trace_buffer)
        self._runner.start_job(task, self._on_finished, self.failed.emit)
        self.running_command = command
        self.results_changed.emit()

    def push_state(self, undo_label: str, state: UndoState) -> None:
        """Push an undoable change to `state`, named `undo_label`."""
        if state != self.state:
            self._undo_stack.push(StateCommand(undo_label, self.state, state, self.apply_state))

    def add_trees(self, new_datasets: Sequence[Dataset]) -> None:
        """Add `new_datasets` to the comparison."""
        datasets = tuple(deduplicate_names([*self.state.datasets, *new_datasets]))
        self.push_state("Add Trees", self.state._replace(datasets=datasets))

    def apply_state(self, state: UndoState) -> None:
        """Set `state` without recording an undo command."""
        self.state = state
        self.state_changed.emit()

    def _on_finished(self, outcome: tuple[Results, Traces | None, float]) -> None:
        results, traces, seconds = outcome
        self.results.update(results)
        self.traces = traces or self.traces
        if seconds > _MIN_UNSAVED_RUN_SECONDS:
            self._undo_stack.resetClean()
        self.results_changed.emit()

    def _on_busy_changed(self, is_busy: bool) -> None:
        self.live_trace = None
        if is_busy:
            self._timer.start()
        else:
            self._timer.stop()
            self.running_command = None
            QTimer.singleShot(0, self, self.results_changed.emit)  # deferred until the result is stored

    def _poll_trace_buffer(self) -> None:
        if self._trace_buffer and self._trace_buffer[-1] is not self.live_trace:
            self.live_trace = self._trace_buffer[-1]
            self.live_trace_changed.emit()


def _has_accepted_rates(sample: schema.SampleDocument) -> bool:
    """Return whether `dollo.ancestors` would use the model of `sample`, which keeps one rate even if rejected."""
    selection = sample.get("selection")
    if not selection or selection["branch_rates"] or sample["settings"]["model"]["clock"]:
        return True
    return all(test["gain"] < test["threshold"] for test in (selection["branch_test"], selection["gamma_test"]) if test)


def _run_analysis(
    command: Command,
    model: Model,
    state: UndoState,
    saved_sample: tuple[schema.SampleDocument, Traces] | None,
    trace_buffer: list[tuple[str | None, Trace]],
    job: Job,
) -> tuple[Results, Traces | None, float]:
    """Run `command` in the worker thread. Return its result, its traces if any, and the elapsed seconds."""
    dataset, sampling, traces = state.datasets[0], state.sampling, None
    results: Results = {}

    def on_trace(group: str | None, trace: Trace) -> None:
        trace_buffer[:] = [(group, trace)]

    if command == "sample":
        posterior = dollo.sample(dataset, model, sampling, job=job, on_trace=on_trace)
        results["sample"], traces = (
            documents.build_sample_document(posterior, [dataset], model, sampling),
            posterior.traces,
        )
    elif command == "fit":
        results["fit"] = documents.build_fit_document(dollo.fit(dataset, model, job=job), dataset, model)
    elif command == "compare":
        results["compare"] = documents.build_compare_document(
            dollo.compare(state.datasets, model, sampling, job=job), model, sampling
        )
    else:
        rates, saved_traces = (parse_rates(saved_sample[0]), saved_sample[1]) if saved_sample else (None, None)
        ancestors = dollo.ancestors(
            dataset, model, sampling, rates=rates, traces=saved_traces, per_character=False, job=job
        )
        document = results["ancestors"] = documents.build_ancestors_document(ancestors, model, sampling)
        if saved_sample and "selection" in saved_sample[0]:
            document["selection"] = saved_sample[0]["selection"]
        if saved_sample and "check" in saved_sample[0]:
            document["check"] = saved_sample[0]["check"]
    return results, traces, job.seconds
