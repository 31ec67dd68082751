"""Features that are learned from training rows alone: each entity's habits, and what followed similar times."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from outsample.core.arrays import Floats, Ints
from outsample.core.estimator import Estimator
from outsample.core.folds import Rows

_NEAREST = (5, 25)
_MOST_TIMES, _DIMENSIONS, _AT_ONCE = 4000, 12, 1000
NAMES = (
    "stock's usual level",
    "level over stock's usual",
    "stock's usual outcome",
    *(f"{what} in {k} similar windows" for k in _NEAREST for what in ("outcome", "level")),
)


@dataclass(eq=False)
class Lookalikes(Estimator):
    """`level` is each row's log volatility, and `outcome` the log of its target over that.

    Two times are alike when the entities' levels, each against its own mean, are close in their first principal
    components. The latest 4,000 training times are remembered.
    """

    def fit(self, level: Floats, outcome: Floats, rows: Rows) -> Self:
        self.entities_, entity, sizes = np.unique(rows.entity, return_inverse=True, return_counts=True)
        self.means_ = np.column_stack([np.bincount(entity, values) / sizes for values in (level, outcome)])
        self.steps_ = np.unique(rows.step)[-_MOST_TIMES:]
        kept = rows.step >= self.steps_[0]
        time = np.searchsorted(self.steps_, rows.step[kept])
        self.known_ = np.zeros(len(self.steps_), dtype=np.int64)
        np.maximum.at(self.known_, time, rows.known[kept] if rows.ordered else 0)
        # The last column stays blank, for entities that the training rows did not have.
        self.table_ = np.full((2, len(self.steps_), len(sizes) + 1), np.nan, dtype=np.float32)
        self.table_[:, time, entity[kept]] = outcome[kept], (level - self.means_[entity, 0])[kept]
        states = np.nan_to_num(self.table_[1]).astype(np.float64)
        self.axes_ = np.linalg.eigh(states.T @ states)[1][:, -_DIMENSIONS:]
        self.places_ = states @ self.axes_
        return self

    def transform(self, level: Floats, rows: Rows, training: bool = False) -> Floats:
        """The columns of `NAMES`. A `training` row never sees its own time, nor, on a clock, any later label."""
        entity = np.searchsorted(self.entities_, rows.entity)
        entity[np.append(self.entities_, -1)[entity] != rows.entity] = len(self.entities_)
        usual, outcome = np.vstack([self.means_, [np.nan, np.nan]])[entity].T
        steps, time = np.unique(rows.step, return_inverse=True)
        states = np.zeros((len(steps), len(self.axes_)))
        states[time, entity] = np.nan_to_num(level - usual)
        nearest = np.concatenate(
            [
                self._nearest(states[at : at + _AT_ONCE], steps[at : at + _AT_ONCE], training, rows.ordered)
                for at in range(0, len(steps), _AT_ONCE)
            ]
        )
        columns = [usual, level - usual, outcome]
        padded = np.pad(self.table_, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan)
        for k in _NEAREST:
            then = padded[:, nearest[time, :k], entity[:, None]]
            with np.errstate(invalid="ignore"):
                means = np.nansum(then, axis=2) / np.isfinite(then).sum(axis=2)
            columns += [means[0], means[1] - (level - usual)]
        return np.column_stack(columns).astype(np.float32)

    def _nearest(self, states: Floats, steps: Ints, training: bool, ordered: bool) -> Ints:
        """Each state's nearest remembered times, nearest first; -1 where too few may be seen."""
        distance = np.square(self.places_).sum(axis=1) - 2 * (states @ self.axes_) @ self.places_.T
        if training:
            distance[self.known_ > steps[:, None] if ordered else self.steps_ == steps[:, None]] = np.inf
        most = min(_NEAREST[-1], len(self.steps_))
        near = np.argpartition(distance, most - 1, axis=1)[:, :most]
        near = np.take_along_axis(near, np.take_along_axis(distance, near, 1).argsort(axis=1, kind="stable"), 1)
        return np.where(np.isfinite(np.take_along_axis(distance, near, 1)), near, -1)
