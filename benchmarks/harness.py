"""Times our code beside a peer's in the same run.

A benchmark module offers `cases(size, folder)`, which yields `Case`s for "small", "usual" or "large" (ten times
the usual size), and may write inputs to the scratch `folder`.
"""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import psutil

SIZES = ("small", "usual", "large")


@dataclass(frozen=True)
class Case:
    """`ours` and `peer` are functions of no arguments, or argument lists for a fresh process.

    `check(our_result, peer_result)` raises unless they agree; a process's result is its standard output. A peer
    that does only a sample of the work is multiplied by `peer_scale`. `goal` is the ratio aimed for, in words.
    """

    name: str
    ours: Callable | list
    peer_name: str = ""
    peer: Callable | list | None = None
    check: Callable | None = None
    peer_scale: float = 1.0
    goal: str = ""


def command(*arguments):
    """The argument list for an `outsample` command."""
    return [sys.executable, "-m", "outsample", *map(str, arguments)]


def real_file(name):
    """A file under `data/` of OUTSAMPLE_TEST_DATA, or None if that is not set."""
    folder = os.environ.get("OUTSAMPLE_TEST_DATA")
    return Path(folder, "data", name).resolve() if folder else None


def _once(work):
    """The result, the seconds, and the peak bytes: the whole process's, or for a function the rise over its start."""
    began = time.perf_counter()
    child = (
        subprocess.Popen(list(map(str, work)), stdout=subprocess.PIPE, text=True) if isinstance(work, list) else None
    )
    process, done = psutil.Process(child.pid if child else None), threading.Event()
    base = 0 if child else process.memory_info().rss
    peak = [base]

    def watch():
        try:
            while not done.wait(0.02):
                peak[0] = max(peak[0], process.memory_info().rss)
        except psutil.Error:
            pass

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        began = began if child else time.perf_counter()
        result = child.communicate()[0] if child else work()
        seconds = time.perf_counter() - began
    finally:
        done.set()
        watcher.join()
    if child and child.returncode not in (0, 1):
        raise RuntimeError(f"{work} exited with {child.returncode}")
    return result, seconds, peak[0] - base


def _repeated(work):
    """The first (cold) run, then the best of as many warm ones as fit in about two seconds."""
    result, cold, peak = _once(work)
    warm = []
    while cold < 8 and (not warm or (sum(warm) < 2 and len(warm) < 15)):
        warm.append(_once(work)[1])
    return result, cold, min(warm, default=None), peak


def _seconds(value):
    return "" if value is None else f"{value * 1000:.3g} ms" if value < 0.9995 else f"{value:,.1f} s"


HEADER = (
    "| Case | Size | Cold | Warm | Peak MB | Peer | Peer's time | Ratio | Goal |\n|---|---|--:|--:|--:|---|--:|--:|---|"
)


def measure(case, size):
    """One row of the table. The ratio is the peer's best time over ours."""
    result, cold, warm, peak = _repeated(case.ours)
    peer_time = ratio = ""
    if case.peer is not None:
        peer_result, *times, _ = _repeated(case.peer)
        case.check(result, peer_result)
        best = min(filter(None, times)) * case.peer_scale
        peer_time = _seconds(best) + (" (sampled)" if case.peer_scale != 1 else "")
        times_faster = best / min(cold, warm or cold)
        ratio = f"{times_faster:,.{0 if times_faster >= 20 else 1 if times_faster >= 2 else 2}f}x"
    cells = [
        case.name,
        size,
        _seconds(cold),
        _seconds(warm),
        f"{peak / 1e6:,.0f}",
        case.peer_name,
        peer_time,
        ratio,
    ]
    return f"| {' | '.join([*cells, case.goal])} |"
