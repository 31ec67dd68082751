"""Refuses a run that cannot fit in memory, before it starts."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from outsample.core.dataset import Dataset
from outsample.core.errors import LESS_MEMORY, InputError
from outsample.engine.inputs import Job

_WORTH_CHECKING = 200e6
# Versions 2 and 1 of control groups. The first holds "max" when there is no limit.
_CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def estimate_bytes(dataset: Dataset, jobs: Sequence[Job], workers: int) -> int:
    """The forecasts (twice, while they are scored and written), the feature matrices, and a copy of the
    widest matrix for each fit in flight."""
    widths = {job.matrix_key: len(job.features) for job in jobs}.values()
    columns = 2 * sum(len(job.targets) for job in jobs) + sum(widths) + workers * max(widths, default=0)
    return 8 * dataset.frame.height * columns


def require_memory(dataset: Dataset, jobs: Sequence[Job], workers: int) -> None:
    needed = estimate_bytes(dataset, jobs, workers)
    if needed < _WORTH_CHECKING:
        return
    if needed > (free := _free_bytes()):
        raise InputError(
            f"This run needs about {needed / 1e9:,.1f} GB of memory ({dataset.frame.height:,} rows, "
            f"{len(jobs):,} walks, {workers} at a time) and {free / 1e9:,.1f} GB is free. {LESS_MEMORY}"
        )


def _free_bytes() -> int:
    """Inside a container, the machine's free memory may be far more than the container may have."""
    import psutil

    free = psutil.virtual_memory().available
    for limit in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            free = min(free, max(0, int(limit.read_text()) - psutil.Process().memory_info().rss))
    return free
