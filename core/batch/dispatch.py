"""The worker pool protocol, and the dispatch of families to it with crash isolation."""

from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Protocol

from splicewood.batch.family_input import FamilyInput
from splicewood.batch.task import BatchConfig, Outcome


class WorkerLost(Exception):
    """A task's worker died or timed out. The message is used as the family's status."""


class SharedWorkerLost(WorkerLost):
    """The lost worker held several tasks, and any of them may have caused the loss."""


class TaskCancelled(Exception):
    """The scheduler cancelled a task, which can be submitted again."""


class WorkerPool(Protocol):
    """A pool of local processes, or a cluster."""

    def get_worker_count(self) -> int:
        """Return the number of tasks that can currently run concurrently."""

    def submit(self, config: BatchConfig, inputs: Sequence[FamilyInput]) -> Future[list[Outcome]]:
        """Schedule `solve_families(config, inputs)`."""

    def get_outcomes(self, future: Future[list[Outcome]]) -> list[Outcome]:
        """Return the result of `future`. Raise WorkerLost, TaskCancelled, or SplicewoodError if no task can run."""

    def close(self) -> None:
        """Cancel all tasks and release the workers."""


FAMILIES_PER_TASK, BYTES_PER_TASK = 32, 200_000
MAX_CANCELLATIONS = 5  # of one family's task
_POLL_INTERVAL_SECONDS = 0.1


def dispatch_families(
    inputs: Iterator[FamilyInput],
    workers: WorkerPool,
    config: BatchConfig,
    get_remaining_count: Callable[[], int],
    should_continue: Callable[[], bool],
) -> Iterator[tuple[FamilyInput, Outcome]]:
    """Yield outcomes in completion order, consuming `inputs` lazily. `get_remaining_count` sizes the tasks."""
    running_tasks: dict[Future[list[Outcome]], list[FamilyInput]] = {}
    pending_queue, retry_queue = deque[FamilyInput](), deque[FamilyInput]()
    retried_names, cancellation_counts = set[str](), Counter[str]()
    exclusive_queue = deque[FamilyInput]()  # each runs while no other task is submitted
    exclusive_future = None

    def build_next_task(worker_count: int) -> list[FamilyInput]:
        if retry_queue:
            return [retry_queue.popleft()]
        task, byte_count = list[FamilyInput](), 0
        # Guided self-scheduling: tasks shrink towards the end, so that the workers finish together.
        while (
            len(task) < min(FAMILIES_PER_TASK, 1 + get_remaining_count() // (4 * worker_count))
            and byte_count < BYTES_PER_TASK
        ):
            if (family_input := pending_queue.popleft() if pending_queue else next(inputs, None)) is None:
                break
            task.append(family_input)
            byte_count += family_input.size
        return task

    while should_continue():
        worker_count = max(1, workers.get_worker_count())
        # Prefetch tasks only for several workers: a single worker alternates with this process on one core.
        if exclusive_queue and not running_tasks:
            task = [exclusive_queue.popleft()]
            exclusive_future = workers.submit(config, task)
            running_tasks[exclusive_future] = task
        if not exclusive_queue and exclusive_future not in running_tasks:
            while len(running_tasks) < 2 * worker_count - 1 and (task := build_next_task(worker_count)):
                running_tasks[workers.submit(config, task)] = task
        if not running_tasks:
            return
        for future in wait(running_tasks, _POLL_INTERVAL_SECONDS, FIRST_COMPLETED).done:
            task = running_tasks.pop(future)
            try:
                outcomes = workers.get_outcomes(future)
            except TaskCancelled:
                for family_input in task:
                    cancellation_counts[family_input.name] += 1
                    if cancellation_counts[family_input.name] >= MAX_CANCELLATIONS:
                        yield family_input, f"the scheduler cancelled its task {MAX_CANCELLATIONS} times"
                    elif future is exclusive_future:
                        exclusive_queue.append(family_input)
                    else:
                        (retry_queue if family_input.name in retried_names else pending_queue).append(family_input)
            except WorkerLost as error:
                # Retry each family in its own task. Record a failure only if no other family can have caused it.
                if isinstance(error, SharedWorkerLost) and future is not exclusive_future:
                    exclusive_queue += task
                elif future is exclusive_future or task[0].name in retried_names:
                    if should_continue():  # otherwise the signal that stops the run may have killed the worker
                        yield task[0], str(error)
                else:
                    retried_names.update(family_input.name for family_input in task)
                    retry_queue += task
            else:
                pending_queue += task[len(outcomes) :]
                yield from zip(task, outcomes, strict=False)
