"""The entry point of a worker process, which reads tasks from standard input and writes to standard output."""

import gc
import os
import pickle
import sys
import threading
from collections.abc import Callable
from queue import SimpleQueue

from splicewood.errors import SplicewoodError


def main() -> None:
    """Run tasks until standard input is closed."""
    responses = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # library output must not corrupt the response stream
    tasks = SimpleQueue[tuple[Callable[..., object], tuple[object, ...]]]()

    def read_tasks() -> None:
        try:
            while True:
                tasks.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)  # also during a long solve

    threading.Thread(target=read_tasks, daemon=True).start()
    gc.set_threshold(20_000)  # a typical family allocates fewer objects, so collection runs between tasks
    while True:
        function, arguments = tasks.get()
        try:
            response = function(*arguments)
        except SplicewoodError as error:
            response = error
        try:
            pickle.dump(response, responses)
            responses.flush()
        except OSError:  # the parent has exited: EPIPE, or EINVAL on Windows
            os._exit(0)
        gc.collect(1)


if __name__ == "__main__":
    main()
