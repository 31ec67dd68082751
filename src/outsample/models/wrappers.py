"""What a study puts around a user's model. Each learns what it needs from the training rows alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from outsample.core.arrays import Floats
from outsample.core.estimator import Estimator, allows_blanks, clone, fit, predict
from outsample.core.folds import Rows
from outsample.core.metrics import get_metric
from outsample.models.stack import out_of_fold
from outsample.models.training import rows_or_series

MOST_CATEGORIES = 100
_LEAST_PROBABILITY = 1e-3


@dataclass(eq=False)
class Tuned(Estimator):
    """Whichever of the `options` scores best by `metric` on `folds` inner folds that obey the outer scheme.

    It is then refitted on all the training rows. With too few for an inner fold, the first option stands.
    """

    options: Sequence[Any]
    metric: Any = "rmse"
    folds: int = 3
    random_state: int | None = None

    @property
    def allows_blanks(self) -> bool:  # type: ignore[override]
        return all(map(allows_blanks, self.options))

    def fit(self, X: Floats, y: Floats, sample_weight: Floats | None = None, rows: Rows | None = None) -> Self:
        rows, metric = rows_or_series(rows, len(y)), get_metric(self.metric)
        options, scores = [clone(option, self.random_state or 0) for option in self.options], []
        for option in options:
            held, forecast = out_of_fold(option, X, y, sample_weight, rows, self.folds)
            scorable = metric.defined(y[held])
            weight = None if sample_weight is None else sample_weight[held][scorable]
            scores.append(metric.score(y[held][scorable], forecast[scorable], weight))
        self.choice_ = int(np.argmin(np.nan_to_num(scores, nan=np.inf)))
        self.model_ = fit(options[self.choice_], X, y, sample_weight, rows)
        return self

    def predict(self, X: Floats, rows: Rows | None = None) -> Floats:
        return predict(self.model_, X, rows)


@dataclass(eq=False)
class _Around(Estimator):
    estimator: Any

    @property
    def allows_blanks(self) -> bool:  # type: ignore[override]
        return allows_blanks(self.estimator)


@dataclass(eq=False)
class OneHot(_Around):
    """The `columns` at these positions are codes for categories. Each becomes a column of 0 and 1 per category,
    for the commonest in the training rows. Any other category is all zeros."""

    columns: Sequence[int] = ()

    def fit(self, X: Floats, y: Floats, sample_weight: Floats | None = None, rows: Rows | None = None) -> Self:
        counted = (np.unique(X[:, column], return_counts=True) for column in self.columns)
        self.categories_ = [np.sort(found[np.argsort(-n, kind="stable")[:MOST_CATEGORIES]]) for found, n in counted]
        self.model_ = fit(clone(self.estimator), self._spread(X), y, sample_weight, self._renamed(rows))
        return self

    def predict(self, X: Floats, rows: Rows | None = None) -> Floats:
        return predict(self.model_, self._spread(X), self._renamed(rows))

    def _spread(self, X: Floats) -> Floats:
        flags = (X[:, [column]] == found for column, found in zip(self.columns, self.categories_, strict=True))
        return np.column_stack([np.delete(X, self.columns, axis=1), *flags])

    def _renamed(self, rows: Rows | None) -> Rows | None:
        if not (rows and rows.features):
            return rows
        names = [name for position, name in enumerate(rows.features) if position not in self.columns]
        for column, found in zip(self.columns, self.categories_, strict=True):
            names += [f"{rows.features[column]}={number}" for number in range(len(found))]
        return replace(rows, features=tuple(names))


@dataclass(eq=False)
class Bounded(_Around):
    """Keeps a regression's forecasts where a metric can score them: for a `domain` of probability, just inside 0 and
    1; otherwise at or above the smallest positive training label."""

    domain: str = "positive"

    def fit(self, X: Floats, y: Floats, sample_weight: Floats | None = None, rows: Rows | None = None) -> Self:
        self.model_ = fit(clone(self.estimator), X, y, sample_weight, rows)
        if self.domain == "probability":
            self.bounds_ = _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY
        else:
            self.bounds_ = float(y[y > 0].min()) if (y > 0).any() else np.nan, np.inf
        return self

    def predict(self, X: Floats, rows: Rows | None = None) -> Floats:
        return np.clip(predict(self.model_, X, rows), *self.bounds_)
