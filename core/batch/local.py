"""Workers on this machine: each is a plain subprocess, which a thread drives through pipes.

No existing pool fits. `ProcessPoolExecutor` and loky 3.7 fail every pending task when one worker dies, and have no
per-task timeout. Pebble 5.2 has both features, but uses `multiprocessing`, whose spawn and forkserver methods import
the caller's script again, which needs a `__main__` guard. All three start `multiprocessing` processes, which a Dask
worker cannot do, because it is daemonic by default.
"""

import math
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import LifoQueue
from typing import Any

from splicewood.batch.dispatch import WorkerLost
from splicewood.batch.family_input import FamilyInput
from splicewood.batch.task import BatchConfig, Outcome, solve_families
from splicewood.errors import InputError, SplicewoodError

MAX_JOBS = 1024
GRACE_SECONDS = 60  # added to twice the time limit, which excludes reading and writing
_COMMAND = [sys.executable, "-P", "-m", "splicewood.batch.local_worker"]
_SINGLE_THREAD_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
# The parent handles Ctrl+C, so workers leave its process group. On Windows, only this flag does that.
_CREATION_FLAGS: int = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)


class LocalWorkers:
    """A `WorkerPool` whose processes start on demand, and are restarted if they die."""

    def __init__(self, jobs: int | None):
        if jobs is not None and not 1 <= jobs <= MAX_JOBS:
            raise InputError(f"the number of jobs must be from 1 to {MAX_JOBS:,}, not {jobs}")
        self._workers = [WorkerProcess() for _ in range(jobs or os.process_cpu_count() or 1)]
        self._idle_workers = LifoQueue[WorkerProcess]()
        for worker in self._workers:
            self._idle_workers.put(worker)
        self._executor = ThreadPoolExecutor(len(self._workers), "splicewood-batch")

    def get_worker_count(self) -> int:
        return len(self._workers)

    def submit(self, config: BatchConfig, inputs: Sequence[FamilyInput]) -> Future[list[Outcome]]:
        return self._executor.submit(self._run_task, config, inputs)

    def get_outcomes(self, future: Future[list[Outcome]]) -> list[Outcome]:
        return future.result()

    def close(self) -> None:
        for worker in self._workers:
            worker.terminate_process()
        self._executor.shutdown(cancel_futures=True)
        for worker in self._workers:
            worker.reap_process()

    def _run_task(self, config: BatchConfig, inputs: Sequence[FamilyInput]) -> list[Outcome]:
        worker = self._idle_workers.get()
        try:
            return worker.run_task(config, inputs)
        finally:
            self._idle_workers.put(worker)


class WorkerProcess:
    """A subprocess that solves one task at a time, and is restarted after it exits."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._is_terminated = False
        self._start_lock = threading.Lock()

    def run_task(self, config: BatchConfig, inputs: Sequence[FamilyInput]) -> list[Outcome]:
        """Call `solve_families` in the subprocess. Raise WorkerLost if it dies or exceeds its timeout."""
        time_limit = config.settings.seconds_allowed if config.settings else None
        return self.call_function(solve_families, (config, inputs), 2 * (time_limit or math.inf) + GRACE_SECONDS)

    def call_function[T](self, function: Callable[..., T], arguments: tuple[Any, ...], timeout: float = math.inf) -> T:
        """Call `function`, which must be importable, in the subprocess. Raise WorkerLost as `run_task` does."""
        process, timed_out = self._ensure_process(), threading.Event()
        assert process.stdin and process.stdout

        def kill_on_timeout() -> None:
            timed_out.set()
            process.kill()

        timeout = min(timeout, threading.TIMEOUT_MAX)
        timer = threading.Timer(timeout, kill_on_timeout)
        timer.daemon = True
        timer.start()
        try:
            pickle.dump((function, arguments), process.stdin)
            process.stdin.flush()
            response: T | SplicewoodError = pickle.load(process.stdout)
        except OSError, EOFError, ValueError, pickle.UnpicklingError:  # ValueError: the pipes were closed
            status = self.reap_process()
            if timed_out.is_set():
                raise WorkerLost(
                    f"it ran far past the time limit, and its worker was killed after {timeout:g} s"
                ) from None
            cause = f"signal {-status}" if status < 0 else f"exit status {status}"
            raise WorkerLost(f"its worker died ({cause}), perhaps for lack of memory") from None
        finally:
            timer.cancel()
        if isinstance(response, SplicewoodError):
            raise response
        return response

    def terminate_process(self) -> None:
        """Kill the subprocess, and never restart it. May be called from any thread."""
        with self._start_lock:
            self._is_terminated = True
            if process := self._process:
                process.kill()

    def reap_process(self) -> int:
        """Kill the subprocess, close its pipes and return its exit status."""
        process, self._process = self._process, None
        if process is None:
            return 0
        process.kill()
        with suppress(OSError), process:  # flushing a broken pipe raises EPIPE, or EINVAL on Windows
            pass
        return process.wait()

    def _ensure_process(self) -> subprocess.Popen[bytes]:
        with self._start_lock:
            if self._is_terminated:
                raise WorkerLost("the run has ended")
            if self._process is None or self._process.poll() is not None:
                self.reap_process()
                pipe, environment = subprocess.PIPE, os.environ | _SINGLE_THREAD_ENVIRONMENT
                try:
                    process = subprocess.Popen(
                        _COMMAND,
                        stdin=pipe,
                        stdout=pipe,
                        env=environment,
                        start_new_session=True,
                        creationflags=_CREATION_FLAGS,
                    )
                except OSError as error:
                    raise SplicewoodError(f"cannot start a worker: {error.strerror}. Try fewer jobs") from None
                self._process = process
            assert self._process
            return self._process
