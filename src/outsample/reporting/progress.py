"""Progress bars on standard error, for work that takes long enough to need them."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_QUIET_SECONDS = 0.5


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None] | None]:
    """A callback `(label, done, total)`, or None when nobody is watching."""
    if not (sys.stderr.isatty() or "ipykernel" in sys.modules):
        yield None
        return
    began = time.monotonic()
    bars: dict[str, Any] = {}
    display: list[Any] = []

    def update(label: str, done: int, total: int) -> None:
        if time.monotonic() - began < _QUIET_SECONDS:
            return
        if not display:
            from rich.console import Console
            from rich.progress import Progress

            display.append(stack.enter_context(Progress(console=Console(stderr=True), transient=True)))
        if label not in bars:
            bars[label] = display[0].add_task(label)
        display[0].update(bars[label], completed=done, total=total)

    with ExitStack() as stack:
        yield update
