"""Which rows train and which are forecast, in the form that the engine and estimators share."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from outsample.core.arrays import Floats, Ints, run_starts


@dataclass(frozen=True)
class Folds:
    """Fold k trains on the rows `order[start[k]:stop[k]]` and forecasts the rows where `fold_of == k`.

    `fold_of` is -1 for rows that get no forecast. Slices of one order let a model compute a whole walk
    from running sums.
    """

    order: Ints
    start: Ints
    stop: Ints
    fold_of: Ints

    def __len__(self) -> int:
        return len(self.stop)

    def __iter__(self) -> Iterator[tuple[Ints, Ints]]:
        return ((self.train(fold), self.test(fold)) for fold in range(len(self)))

    def train(self, fold: int) -> Ints:
        """The fold's training rows, in time order."""
        return np.sort(self.order[self.start[fold] : self.stop[fold]])

    def test(self, fold: int) -> Ints:
        """The rows that the fold forecasts, in time order."""
        rows, edges = self._tests
        return rows[edges[fold] : edges[fold + 1]]

    def spread(self, per_fold: Floats) -> Floats:
        """Each row's fold's value (or row of values); NaN for rows without a fold."""
        return np.concatenate([per_fold, np.full((1, *per_fold.shape[1:]), np.nan)])[self.fold_of]

    def sums(self, per_row: Floats) -> Floats:
        """Each fold's sum of a value (or row of values) over its training rows."""
        ordered = per_row[self.order]
        nothing = np.zeros((1, *ordered.shape[1:]))
        runs = run_starts(self.start)
        if 4 * len(runs) <= len(self) or len(runs) == 1:  # Expanding windows: a running sum from each start.
            sums = np.empty((len(self), *ordered.shape[1:]))
            for begin, end in pairwise([*runs, len(self)]):
                first, stops = self.start[begin], self.stop[begin:end]
                sums[begin:end] = np.cumsum(ordered[first : stops.max()], axis=0)[stops - first - 1]
            return sums
        # Differences of running sums would stay wrong long after an outlier has left the window.
        edges = np.column_stack([self.start, self.stop]).ravel()
        return np.add.reduceat(np.concatenate([ordered, nothing]), edges, axis=0)[::2]

    @cached_property
    def _tests(self) -> tuple[Ints, Ints]:
        rows = np.argsort(self.fold_of, kind="stable")
        return rows, np.searchsorted(self.fold_of[rows], np.arange(len(self) + 1))


class Walked(NamedTuple):
    """A whole walk: a forecast per row (NaN where there is none), and arrays with an entry per fold."""

    forecast: Floats
    details: dict[str, Floats]


@dataclass(frozen=True)
class Rows:
    """When and whose the rows are. An estimator gets this by naming `rows` in `fit` or `predict`.

    `step` is the row's position on the clock (or its time id's number, if not `ordered`), `known` the step
    at which its label became known, and `entity` a number that identifies the entity in any dataset.
    """

    step: Ints
    known: Ints
    entity: Ints
    ordered: bool = True
    features: tuple[str, ...] = field(default=())

    def __getitem__(self, index: Ints) -> Self:
        return replace(self, step=self.step[index], known=self.known[index], entity=self.entity[index])

    def splits(self, count: int) -> list[tuple[Ints, Ints]]:
        """Up to `count` inner (train, test) splits that obey the outer scheme.

        Ordered rows are cut into `count + 1` stretches, and each but the first is forecast from the labels
        known at its start. Unordered ids are dealt whole into `count` groups. The last split of ordered
        rows suits early stopping; splits with an empty side are left out.
        """
        times, position = np.unique(self.step, return_inverse=True)
        if self.ordered:
            stretch = position * (count + 1) // len(times)
            tests = [np.flatnonzero(stretch == k + 1) for k in range(count)]
            pairs = [(np.flatnonzero(self.known <= self.step[t].min()), t) for t in tests if t.size]
        else:
            group = position % count
            pairs = [(np.flatnonzero(group != k), np.flatnonzero(group == k)) for k in range(count)]
        return [(train, test) for train, test in pairs if train.size and test.size]
