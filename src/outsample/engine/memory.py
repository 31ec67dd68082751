"""Refuses a run that cannot fit in memory, before it starts."""

from collections.abc import Sequence

from outsample.core.dataset import Dataset
from outsample.core.errors import InputError
from outsample.engine.inputs import Job

_WORTH_CHECKING = 200e6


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
    import psutil

    free = psutil.virtual_memory().available
    if needed > free:
        raise InputError(
            f"This run needs about {needed / 1e9:,.1f} GB of memory ({dataset.frame.height:,} rows, "
            f"{len(jobs):,} walks, {workers} at a time) and {free / 1e9:,.1f} GB is free. Try fewer models, "
            "features or entities, a shorter span of dates, or a lower --jobs."
        )
