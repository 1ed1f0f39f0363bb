"""Retries after the loss of a worker that held several tasks."""

from concurrent.futures import Future
from types import SimpleNamespace

from splicewood.batch.dispatch import MAX_CANCELLATIONS, SharedWorkerLost, TaskCancelled, dispatch_families


class SharedWorker:
    """Like Dask, fails every pending task when one of them crashes the worker."""

    def __init__(self):
        self.pending, self.lost = {}, set()

    def get_worker_count(self):
        return 3

    def submit(self, config, inputs):
        future = Future()
        future.set_result([family_input.name for family_input in inputs])
        self.pending[future] = future.result()
        if any("crash" in names for names in self.pending.values()):
            self.lost.update(self.pending)
        return future

    def get_outcomes(self, future):
        names = self.pending.pop(future)
        if future in self.lost:
            raise SharedWorkerLost("died")
        if "cancel" in names and len(names) == 1:
            raise TaskCancelled
        return ["ok"] * len(names)


def run_dispatch(names, remaining_count):
    inputs = (SimpleNamespace(name=name, size=1) for name in names)
    outcomes = dispatch_families(inputs, SharedWorker(), None, lambda: remaining_count, lambda: True)
    return sorted((family_input.name, outcome) for family_input, outcome in outcomes)


def test_only_the_crashing_family_fails():
    healthy = [f"f{number:02}" for number in range(40)]
    expected = [("crash", "died"), *((name, "ok") for name in healthy)]
    assert run_dispatch([*healthy[:7], "crash", *healthy[7:]], 41) == expected


def test_resubmission_is_bounded():
    expected = [("cancel", f"the scheduler cancelled its task {MAX_CANCELLATIONS} times"), ("f", "ok")]
    assert run_dispatch(["cancel", "f"], 2) == expected
