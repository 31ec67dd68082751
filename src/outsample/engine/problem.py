"""The arrays that one set of features and targets gives an estimator, and the work done on them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from outsample.core.arrays import Floats, Ints, complete
from outsample.core.errors import InputError
from outsample.core.estimator import clone, fit, predict
from outsample.core.folds import Folds, Rows
from outsample.engine.state import NotStorable, from_bytes, to_bytes


@dataclass(frozen=True)
class Labels:
    """`y` and `weight` have a column per target for a joint candidate (one weight column if shared)."""

    y: Floats
    weight: Floats | None
    rows: Rows

    def take(self, index: Ints) -> tuple[Floats, Floats | None]:
        return self.y[index], None if self.weight is None else self.weight[index]


@dataclass(frozen=True)
class FoldResult:
    forecast: Floats
    details: dict[str, Floats]
    model: bytes | None = None


def _rows_of(X: Floats, index: Ints) -> Floats:
    """A read-only view where the rows are adjacent, which spares copying the training set for every fit."""
    if index.size and index[-1] - index[0] + 1 == index.size:
        return X[index[0] : index[-1] + 1]
    return X[index]


def fit_fold(
    name: str, estimator: Any, seed: int, X: Floats, labels: Labels, folds: Folds, fold: int, keep: bool
) -> FoldResult:
    """Fit a fresh copy on the fold's training rows and forecast its test rows. `keep` returns the model."""
    train, test = folds.train(fold), folds.test(fold)
    try:
        model = fit(clone(estimator, seed), _rows_of(X, train), *labels.take(train), labels.rows[train])
        result = forecast_with(model, X, labels, test)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # A user's estimator may raise anything.
        raise InputError(
            f"Model {name!r} failed on fold {fold + 1} of {len(folds)} ({len(train):,} training rows, "
            f"{X.shape[1]} features): {type(error).__name__}: {error}\n"
            "Check its parameters, or give it more training rows."
        ) from error
    try:
        return FoldResult(result.forecast, result.details, to_bytes(model)) if keep else result
    except NotStorable:
        return result


def forecast_with(model: Any, X: Floats, labels: Labels, test: Ints) -> FoldResult:
    """Forecast with a fitted model or its bytes. Its `describe`, if it has one, supplies the details."""
    if isinstance(model, bytes):
        model = from_bytes(model)
    shape = (len(test), *labels.y.shape[1:])
    if not test.size:
        return FoldResult(np.empty(shape), {})
    rows, features = labels.rows[test], _rows_of(X, test)
    forecast = predict(model, features, rows).reshape(shape)
    known = np.flatnonzero(complete(labels.y[test]))
    if not (known.size and hasattr(model, "describe")):
        return FoldResult(forecast, {})
    return FoldResult(forecast, model.describe(features[known], *labels.take(test[known]), rows[known]))
