"""The pool's calls, carried out on a Dask cluster."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import cloudpickle
import distributed

from outsample.core.errors import InputError, Interrupted
from outsample.engine.own_code import users_modules
from outsample.engine.pool import Pool, Progress, Task, call, one_thread


def _unpack_and_call(task: bytes, positions: tuple[int, ...], *shared: Any) -> Any:
    function, arguments = cloudpickle.loads(task)
    for position, value in zip(positions, shared, strict=True):
        arguments[position] = value
    one_thread("blas")  # For good: tasks on a worker's other threads would undo a temporary limit.
    return call(function, *arguments)


class Cluster(Pool):
    def __init__(self, client: distributed.Client, progress: Progress | None) -> None:
        super().__init__(progress=progress)
        self.client = client
        self._shared: dict[int, tuple[Any, distributed.Future]] = {}

    def share(self, value: Any) -> Any:
        # Every worker gets a copy, so losing one loses no data.
        if id(value) not in self._shared:
            self._shared[id(value)] = value, self.client.scatter([value], broadcast=True, hash=False)[0]
        return self._shared[id(value)][1]

    def _submit(self, function: Any, arguments: Sequence[Any]) -> distributed.Future:
        shared = {at: value for at, value in enumerate(arguments) if isinstance(value, distributed.Future)}
        task = cloudpickle.dumps((function, [None if at in shared else value for at, value in enumerate(arguments)]))
        return self.client.submit(_unpack_and_call, task, tuple(shared), *shared.values(), pure=False)

    def _finished(self, tasks: Sequence[Task]) -> Iterator[tuple[int, Any]]:
        # Workers do not have the user's files, or have imported an older version of them.
        for module in users_modules().values():
            if module.__name__ in sys.modules:
                cloudpickle.register_pickle_by_value(module)
        futures = {self._submit(*task): position for position, task in enumerate(tasks)}
        try:
            for future, result in distributed.as_completed(futures, loop=self.client.loop, with_results=True):
                if future.cancelled():
                    raise result
                yield futures.pop(future), result
        except (distributed.KilledWorker, distributed.CancelledError) as error:
            raise Interrupted(
                f"The cluster lost the work ({error}). Check its workers' memory, then run the same command "
                "again: finished fits are kept in the run folder."
            ) from error


@contextmanager
def connect(address: str, progress: Progress | None) -> Iterator[Cluster]:
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address!r}. Check the address. ({error})") from error
    with client:
        if not client.nthreads():
            raise InputError(f"The scheduler at {address!r} has no workers. Start one with: dask worker {address}")
        yield Cluster(client, progress)
