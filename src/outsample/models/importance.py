"""How much a fitted model leans on each feature, measured on rows that it did not train on."""

from collections.abc import Callable

import numpy as np

from outsample.core.arrays import Floats
from outsample.core.metrics import RowLoss


def shuffle_importance(
    predict: Callable[[Floats], Floats],
    X: Floats,
    y: Floats,
    weight: Floats | None,
    loss: RowLoss,
    *,
    most_rows: int = 2000,
    seed: int = 0,
) -> Floats:
    """Per feature, the relative rise in the weighted `loss(y, predict(X))` when that column is shuffled.

    0.01 means that the loss grows by 1%. At most `most_rows` random rows are used, and `predict` always gets
    them in their original order. With several targets, the losses of all are summed.
    """
    generator = np.random.default_rng(seed)
    rows = np.sort(generator.choice(len(X), min(len(X), most_rows), replace=False))
    sample, actual, shuffled = X[rows], y[rows], generator.permutation(len(rows))
    weights = 1.0 if weight is None else weight[rows].T

    def total() -> float:
        return float((loss(actual, predict(sample)).T * weights).sum())

    intact, rises = total(), np.zeros(X.shape[1])
    for feature in range(X.shape[1] if intact > 0 else 0):
        column = sample[:, feature].copy()
        sample[:, feature] = column[shuffled]
        rises[feature] = total() / intact - 1
        sample[:, feature] = column
    return rises
