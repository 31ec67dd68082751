"""A slow model: it learns the average outcome over many rows ahead, instead of the next one."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from outsample.core.arrays import Floats, floats
from outsample.core.estimator import Estimator, clone, fit, predict
from outsample.core.folds import Rows


@dataclass(eq=False)
class LongHorizon(Estimator):
    """Fits `estimator` to the mean of each entity's next `span` labels, so its forecast has the labels' unit.

    The means are made from training rows alone: the newest rows average the fewer labels that are known.
    """

    estimator: Any
    span: int = 50
    allows_blanks: ClassVar[bool] = True

    def fit(self, X: Floats, y: Floats, rows: Rows) -> Self:
        ahead = pl.col("y").reverse().rolling_mean(self.span, min_samples=1).reverse().over("entity")
        means = floats(pl.DataFrame({"y": y, "entity": rows.entity}).select(ahead).to_series())
        self.model_ = fit(clone(self.estimator), X, np.clip(means, y.min(), y.max()))
        return self

    def predict(self, X: Floats) -> Floats:
        return predict(self.model_, X)
