"""Workers of an existing Dask cluster.

Dask cannot stop a running task, and blames every task of a worker that dies. So each worker thread solves in a
subprocess, whose crash or timeout affects only its own task.
"""

import threading
import time
import uuid
from collections.abc import Sequence
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from typing import Any

from splicewood.batch.dispatch import SharedWorkerLost, TaskCancelled, WorkerLost
from splicewood.batch.family_input import FamilyInput
from splicewood.batch.local import WorkerProcess
from splicewood.batch.task import BatchConfig, Outcome
from splicewood.errors import InputError, SplicewoodError
from splicewood.text import escape_control_characters, quote_name

_POLL_INTERVAL_SECONDS = 1.0
_RESUME_HINT = "Completed results are kept, and the same command resumes the run"
_CLOSE_TIMEOUT_SECONDS = 5
# On a Dask worker: for each thread ID, the ID of the run that last used the thread, and the thread's subprocess.
_subprocesses: dict[int, tuple[str, WorkerProcess]] = {}


class DaskWorkers:
    """A `WorkerPool` whose size can change. Dask reschedules the tasks of a dead worker a limited number of times."""

    def __init__(self, address: str):
        try:
            import distributed
        except ImportError:
            raise InputError("a scheduler needs Dask: pip install 'splicewood[cluster]'") from None
        if not address.strip():  # Dask would start a local cluster
            raise InputError("the scheduler's address is empty")
        dask: Any = distributed
        try:
            self._client = dask.Client(address, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {quote_name(address)}: {error}") from None
        self._killed_worker_error: type[Exception] = dask.KilledWorker
        self._executor = self._client.get_executor(pure=False)
        self._worker_count, self._next_poll_time = 0, 0.0
        self._run_id = uuid.uuid4().hex

    def get_worker_count(self) -> int:
        if time.monotonic() > self._next_poll_time:
            try:
                self._worker_count = sum(self._client.nthreads().values())
            except Exception as error:
                raise _make_scheduler_lost_error(error) from None
            self._next_poll_time = time.monotonic() + _POLL_INTERVAL_SECONDS
        return self._worker_count

    def submit(self, config: BatchConfig, inputs: Sequence[FamilyInput]) -> Future[list[Outcome]]:
        try:
            future: Future[list[Outcome]] = self._executor.submit(_Task(self._run_id, config, inputs))
        except Exception as error:
            raise _make_scheduler_lost_error(error) from None
        return future

    def get_outcomes(self, future: Future[list[Outcome]]) -> list[Outcome]:
        try:
            return future.result()
        except self._killed_worker_error:
            raise SharedWorkerLost("its workers died, perhaps for lack of memory") from None
        except SplicewoodError, WorkerLost:
            raise
        except CancelledError as error:
            if self._client.status != "running":
                raise _make_scheduler_lost_error(error) from None
            raise TaskCancelled from None
        except OSError as error:
            raise _make_scheduler_lost_error(error) from None
        except Exception as error:
            reason = escape_control_characters(f"{type(error).__name__}: {error}"[:300])
            hint = "The scheduler and every worker need this version of splicewood"
            raise SplicewoodError(f"the cluster cannot run the tasks ({reason}). {hint}") from None

    def close(self) -> None:
        if self._client.status == "running":
            with suppress(Exception):  # the scheduler may be unreachable; a subprocess also exits with its worker
                self._executor.shutdown(wait=False)
                self._client.sync(self._terminate_remote_subprocesses, callback_timeout=_CLOSE_TIMEOUT_SECONDS)
        self._client.close()

    async def _terminate_remote_subprocesses(self) -> None:
        # On the client's event loop, `run` returns an awaitable, which `sync` can time out.
        await self._client.run(_terminate_subprocesses, self._run_id, on_error="ignore")


class _Task:
    """A callable that hides its inputs from Dask, which traverses and rebuilds task arguments to find futures."""

    __name__ = "splicewood"

    def __init__(self, run_id: str, config: BatchConfig, inputs: Sequence[FamilyInput]):
        self._run_id, self._config, self._inputs = run_id, config, inputs

    def __call__(self) -> list[Outcome]:
        thread_id = threading.get_ident()
        _, process = _subprocesses.get(thread_id) or (None, WorkerProcess())
        _subprocesses[thread_id] = self._run_id, process
        return process.run_task(self._config, self._inputs)


def _terminate_subprocesses(run_id: str) -> None:
    for thread_id, (last_run_id, process) in list(_subprocesses.items()):
        if last_run_id == run_id:
            del _subprocesses[thread_id]
            process.terminate_process()
            process.reap_process()


def _make_scheduler_lost_error(error: BaseException) -> SplicewoodError:
    return SplicewoodError(f"the scheduler was lost ({type(error).__name__}). {_RESUME_HINT}")
