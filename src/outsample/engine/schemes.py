"""Schemes turn a dataset's timing into folds. They split whole times, with one cut-off for all entities."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from outsample.core.arrays import Ints, Mask, run_starts, stable_order
from outsample.core.errors import InputError, require_count
from outsample.core.folds import Folds
from outsample.core.words import count


class Timeline:
    """The timing of one target's rows, with the orderings that the schemes over it share.

    `step` (ascending) is each row's place on the clock and `known` the step at which its label became
    known. `labelled` rows may train; `usable` rows have the features that a forecast needs.
    """

    def __init__(self, step: Ints, known: Ints, entity: Ints, labelled: Mask, usable: Mask) -> None:
        self.step, self.known, self.entity, self.usable = step, known, entity, usable
        self.labelled = labelled
        self.trainable = np.flatnonzero(labelled & usable)
        self.length = int(step[-1]) + 1
        self._refits: dict[tuple[int, int, float], tuple[Ints, Ints, Ints]] = {}
        self._ready: dict[int, int] = {}

    @cached_property
    def by_known(self) -> tuple[Ints, Ints]:
        """Training rows in the order in which their labels became known, and those steps."""
        order = self.trainable[stable_order(self.known[self.trainable])]
        return order, self.known[order]

    @cached_property
    def by_entity(self) -> tuple[Ints, Ints]:
        """The same within each entity, with keys that sort by entity and then by known step."""
        keys = (self.entity * (self.length + 1) + np.minimum(self.known, self.length))[self.trainable]
        order = stable_order(keys)
        return self.trainable[order], keys[order]

    def ready(self, times: int) -> int:
        """The first step at which `times` different times have a known label."""
        steps = self.step[self.trainable]
        if not steps.size:
            return self.length
        first_known = np.sort(np.minimum.reduceat(self.known[self.trainable], run_starts(steps)))
        return int(first_known[times - 1]) if len(first_known) >= times else self.length

    def entity_ready(self, labels: int) -> int:
        """The first step at which some entity has that many known labels."""
        if labels not in self._ready:
            entity, known = np.divmod(self.by_entity[1], self.length + 1)
            enough = entity[labels - 1 :] == entity[: max(len(entity) - labels + 1, 0)]
            self._ready[labels] = int(known[labels - 1 :][enough].min(initial=self.length))
        return self._ready[labels]

    def entity_refits(self, first: int, step: int, growth: float) -> tuple[Ints, Ints, Ints]:
        """For each entity and origin: where its labels begin and its known ones end; and each row's pair."""
        first = first if growth else first % step  # Earlier origins have too few labels, and are dropped later.
        if (first, step, growth) not in self._refits:
            rows, entity, begin = self._usable_by_entity
            origins, latest = refit_steps(first, self.length, step, growth), np.zeros(self.length, dtype=np.int64)
            latest[origins] = origins
            pairs = entity + np.maximum.accumulate(latest)[self.step[rows]]
            opens = np.ones(len(pairs), dtype=bool)
            opens[1:] = pairs[1:] != pairs[:-1]
            fold_of = np.full(len(self.step), -1)
            openers = opens.nonzero()[0]
            fold_of[rows] = opens.cumsum() - 1
            stop = self.by_entity[1].searchsorted(pairs[openers], side="right")
            self._refits[first, step, growth] = begin[openers], stop, fold_of
        return self._refits[first, step, growth]

    @cached_property
    def _usable_by_entity(self) -> tuple[Ints, Ints, Ints]:
        """Usable rows by entity and time, their entity's first key, and where its labels begin."""
        rows = np.flatnonzero(self.usable)
        rows = rows[stable_order(self.entity[rows])]
        entity = self.entity[rows] * (self.length + 1)
        return rows, entity, np.searchsorted(self.by_entity[1], entity)


def refit_steps(first: int, length: int, step: int, growth: float) -> Ints:
    """The origins. They depend on where the data starts and never on where it ends."""
    if not growth:
        return np.arange(first, length, step)
    origins = []
    while first < length:
        origins.append(first)
        first += max(step, int(first * growth))
    return np.array(origins, dtype=np.int64)


def _keeping(keep: Mask, order: Ints, start: Ints, stop: Ints, fold_of: Ints) -> Folds:
    kept = keep.nonzero()[0]
    if kept.size and (dropped := kept[0]) + kept.size == len(keep):  # Usually just the first few go.
        return Folds(order, start[dropped:], stop[dropped:], np.maximum(fold_of - dropped, -1))
    renumbered = np.full(len(keep) + 1, -1)
    renumbered[kept] = np.arange(len(kept))
    return Folds(order, start[kept], stop[kept], renumbered[fold_of])


@dataclass(frozen=True)
class WalkForward:
    """Refit every `step` times on all labels known at the origin, once `min_train` times have one.

    `window` keeps only the labels that became known in the last `window` steps. `growth` spaces refits out
    as history builds up: 0.1 waits until there is a tenth more of it. With `per_entity`, each entity has
    its own model, and `min_train` and `window` count its own labels.
    """

    min_train: int = 20
    step: int = 1
    window: int | None = None
    growth: float = 0.0
    per_entity: bool = False
    kind: ClassVar[Literal["walk-forward"]] = "walk-forward"

    def __post_init__(self) -> None:
        require_count("min_train", self.min_train)
        require_count("step", self.step)
        if self.window is not None:
            require_count("window", self.window)
        if not 0 <= self.growth <= 10:
            raise InputError(f"growth is {self.growth}. Give a share between 0 and 10, such as 0.1.")

    def folds(self, timeline: Timeline) -> Folds:
        if self.per_entity:
            begin, stop, fold_of = timeline.entity_refits(timeline.entity_ready(self.min_train), self.step, self.growth)
            start = np.maximum(begin, stop - self.window) if self.window else begin
            return _keeping(stop - begin >= self.min_train, timeline.by_entity[0], start, stop, fold_of)
        order, known = timeline.by_known
        origins = refit_steps(timeline.ready(self.min_train), timeline.length, self.step, self.growth)
        stop = np.searchsorted(known, origins, side="right")
        start = np.searchsorted(known, origins - self.window, side="right") if self.window else stop * 0
        fold_of = np.where(timeline.usable, np.searchsorted(origins, timeline.step, side="right") - 1, -1)
        forecasts = np.bincount(fold_of + 1, minlength=len(origins) + 1)[1:] > 0
        return _keeping(forecasts & (stop > start), order, start, stop, fold_of)


@dataclass(frozen=True)
class GroupedFolds:
    """Cross-validation for time ids with no order: each id's rows fall, whole, into one of `count` folds.

    One more fold, the last, trains on every labelled row and forecasts the rows without a label.
    """

    count: int = 5
    seed: int = 0
    kind: ClassVar[Literal["grouped"]] = "grouped"

    def __post_init__(self) -> None:
        require_count("The number of folds", self.count, least=2)

    def folds(self, timeline: Timeline) -> Folds:
        ids = np.unique(timeline.step[timeline.labelled])
        if len(ids) < self.count:
            raise InputError(
                f"There is too little data for {self.count} folds: outcomes cover {count(len(ids), 'time id')}. "
                "Give more data, or group the rows by another column."
            )
        group = np.zeros(timeline.length, dtype=np.int64)
        group[np.random.default_rng(self.seed).permutation(ids)] = np.arange(len(ids)) % self.count
        fold_of = np.where(timeline.labelled, group[timeline.step], self.count)
        order = timeline.trainable[stable_order(fold_of[timeline.trainable])]
        edges = np.searchsorted(fold_of[order], np.arange(self.count + 1))
        # With the order written twice, "all but one group" is a slice too.
        start, stop = np.append(edges[1:], 0), np.append(edges[:-1] + len(order), len(order))
        fold_of[~timeline.usable] = -1
        return _keeping(stop > start, np.tile(order, 2), start, stop, fold_of)


Scheme = WalkForward | GroupedFolds
