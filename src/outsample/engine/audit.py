"""The look-ahead audit: change everything after a cut-off, and see what moves at or before it."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from outsample.core.errors import InputError, listing
from outsample.core.notes import Notice
from outsample.core.words import count
from outsample.engine.audit_futures import Change, Futures, Variant
from outsample.engine.audit_outputs import ROWS, Move, Original, Output

FEWEST_TIMES = 10
_MOST_AIMED_CUTS, _MOST_MEASURED_LEAKS = 16, 6
_ALTERED: tuple[Change, ...] = ("raised", "lowered")
Probe = tuple[int, Change]


@dataclass(frozen=True)
class Leak:
    """`column` used data from at least `reach` steps of the clock later.

    For example its value at `time`, for `entity`, went from `before` to `after` when the data after `cut_off` was
    `changed` (altered or removed). With `whole_sample`, the last data moved values in the first half.
    """

    column: str
    reach: int
    whole_sample: bool
    example: dict[str, Any]

    def __str__(self) -> str:
        example = self.example
        extent = "the whole sample" if self.whole_sample else f"{count(self.reach, 'step')} ahead"
        where = f"{example['time']}" + (f" for {example['entity']}" if example["entity"] else "")
        before, after = _distinct_texts(example["before"], example["after"])
        what = f"the row at {where} vanished" if self.column == ROWS else f"at {where} it went from {before} to {after}"
        return f"{self.column} sees {extent}: {what} when the data after {example['cut_off']} was {example['changed']}."


def _distinct_texts(*values: Any) -> list[str]:
    for digits in (4, 7, 12):
        texts = ["blank" if v is None else f"{v:.{digits}g}" if isinstance(v, float) else repr(v) for v in values]
        if len(set(texts)) > 1:
            break
    return texts


@dataclass(frozen=True)
class Audited:
    """`random` columns differ from run to run, so only a leak far larger than their noise could show."""

    leaks: list[Leak]
    clean: list[str]
    random: list[str]
    runs: int
    notices: list[Notice]


def find_leaks(futures: Futures, run: Callable[[Variant], Output]) -> Audited:
    """Audit `run`, which gives the code's output for a variant of the data, or raises InputError."""
    if len(futures.clock) < FEWEST_TIMES:
        raise InputError(f"The data has {count(len(futures.clock), 'time')}; an audit needs {FEWEST_TIMES} or more.")
    audit = _Audit(futures, run)
    audit.spread_cuts()
    audit.aimed_cuts()
    audit.require_evidence()
    for name in audit.leaking()[:_MOST_MEASURED_LEAKS]:
        audit.measure(name)
    return audit.result()


class _Audit:
    def __init__(self, futures: Futures, run: Callable[[Variant], Output]) -> None:
        self.futures, self.code, self.runs = futures, run, 0
        self.last_cut = len(futures.clock) - 2
        self.original = Original(self._run(Variant()))
        self.original.learn_noise(self._run(Variant()))
        self.moves: dict[Probe, dict[str, Move]] = {}
        self.failures: dict[Probe, InputError] = {}
        self.rounding: dict[str, float] | None = None
        self.responded = self.blanked = False

    def _run(self, variant: Variant) -> Output:
        self.runs += 1
        return self.code(variant)

    def probe(self, cut: int, change: Change) -> dict[str, Move]:
        if (cut, change) not in self.moves:
            try:
                self.moves[cut, change] = self._moves(cut, change)
            except InputError as error:
                self.moves[cut, change], self.failures[cut, change] = {}, error
        return self.moves[cut, change]

    def _moves(self, cut: int, change: Change) -> dict[str, Move]:
        variant, shorter = self.futures.variant(cut, change), change not in _ALTERED
        output = self._run(variant)
        self.responded = self.responded or not self.original.equals(output)
        moves, self.blanked = self.original.moves(output, cut, shorter, self.rounding or {})
        if moves.keys() - set(self.leaking()):
            # Before a column is accused, rule out rounding error, and randomness that agreed twice by luck.
            if self.rounding is None:
                self.original.learn_noise(self._run(Variant()))
                self.rounding = self._rounding(Variant(), self.original.output, len(self.futures.clock))
            here = self._rounding(variant, output, cut)
            both = {name: self.rounding.get(name, 0) + here.get(name, 0) for name in {*here, *self.rounding}}
            moves = self.original.moves(output, cut, shorter, both)[0]
        return moves

    def _rounding(self, variant: Variant, output: Output, cut: int) -> dict[str, float]:
        with suppress(InputError):
            return self.original.rounding(output, self._run(self.futures.nudged(variant)), cut)
        return {}

    def spread_cuts(self) -> None:
        """Cut-offs across the span of the output. Two are adjacent, since only one of those can end a period."""
        first = min(max(int(self.original.step[0]), 0), self.last_cut)
        last = min(max(int(self.original.step[-1]), first), self.last_cut)
        early, middle, late = (first + round(share * (last - first)) for share in (0.3, 0.6, 0.85))
        for cut in (early, middle, min(middle + 1, last), self.last_cut):
            for change in _ALTERED:
                self.probe(cut, change)
        for cut in (middle, min(middle + 1, last), late):
            self.probe(cut, "removed")
            if self.blanked:  # A value that needs the next row's time, or honest code that waits for a label?
                self.probe(cut, "thinned")

    def aimed_cuts(self) -> None:
        """A leak at each refit or in each gap shows only when the cut-off falls right there."""
        unproven = [name for name in self.original.values.columns if name not in self.leaking()]
        votes = Counter(step for name in unproven for step in self.original.telling_steps(name))
        gaps = list(dict.fromkeys(self.futures.gaps()))[: _MOST_AIMED_CUTS // 2] if unproven else []
        cuts = dict.fromkeys(cut for cut in [*gaps, *dict(votes.most_common())] if 0 <= cut <= self.last_cut)
        for cut in list(cuts)[: max(_MOST_AIMED_CUTS, len(gaps) + len(unproven))]:
            for change in _ALTERED:
                self.probe(cut, change)

    def require_evidence(self) -> None:
        """Code that was never really tested must not pass."""
        if self.leaking():
            return
        altered = [probe for probe in self.moves if probe[1] in _ALTERED]
        failed = [probe for probe in altered if probe in self.failures]
        if 2 * len(failed) >= len(altered):
            raise InputError(
                f"The code runs on the data as it is, but not with the values after {self.futures.clock[failed[0][0]]} "
                f"altered, so it cannot be audited. {self.failures[failed[0]]}"
            )
        if not self.responded:
            raise InputError(
                "The output is the same whatever data the code is given, so nothing was tested. Make it read the data "
                "that it is handed, not a file or a frame of its own."
            )
        if self.original.step[0] > self.last_cut or not any(column.count() for column in self.original.values):
            raise InputError("The output has no value before the data's last time, so there is nothing to audit.")

    def leaking(self) -> list[str]:
        moved = set().union(*self.moves.values())
        return [name for name in (*self.original.values.columns, ROWS) if name in moved]

    def _furthest(self, name: str) -> Probe:
        probes = (probe for probe, moves in self.moves.items() if name in moves)
        return max(probes, key=lambda probe: (probe[0] - self.moves[probe][name].step, probe[1] in _ALTERED))

    def measure(self, name: str) -> None:
        """Move the cut-off later for as long as the same row still changes: doubling the stride, then halving."""
        cut, change = self._furthest(name)
        step, stride, growing = self.moves[cut, change][name].step, 1, True
        while stride and cut < self.last_cut:
            later = min(cut + stride, self.last_cut)
            move = self.probe(later, change).get(name)
            if move is not None and move.step <= step:
                cut = later
            else:
                growing = False
            stride = stride * 2 if growing else stride // 2

    def _leak(self, name: str) -> Leak:
        cut, change = self._furthest(name)
        move = self.moves[cut, change][name]
        example = self.original.keys.row(move.row, named=True) | {
            "before": None if name == ROWS else self.original.values[name][move.row],
            "after": move.changed_to,
            "cut_off": self.futures.clock[cut],
            "changed": "altered" if change in _ALTERED else "removed",
        }
        reach = cut + 1 - max(move.step, 0)
        return Leak(name, reach, cut == self.last_cut and 2 * reach > len(self.futures.clock), example)

    def result(self) -> Audited:
        leaking, original = self.leaking(), self.original
        rest = [column for column in original.values if column.name not in leaking]
        empty = [column.name for column in rest if not column.count()]
        random = [column.name for column in rest if original.is_random(column.name)]
        clean = [column.name for column in rest if column.name not in (*empty, *random)]
        notices = [Notice("empty-columns", f"Blank on every row, so not tested: {listing(empty)}.")] if empty else []
        if self.failures:
            (cut, change), error = next(iter(self.failures.items()))
            text = (
                f"{len(self.failures)} of {self.runs} runs failed and tested nothing, the first with the data after "
                f"{self.futures.clock[cut]} {change}: {str(error).splitlines()[-1]}"
            )
            notices.append(Notice("failed-runs", text))
        return Audited([self._leak(name) for name in leaking], clean, random, self.runs, notices)
