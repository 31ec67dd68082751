"""The chance of an unusually large outcome, where "unusually" is learned from the training rows too."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from outsample.core.arrays import Floats
from outsample.core.estimator import Estimator, allows_blanks, clone, fit, predict
from outsample.core.folds import Rows
from outsample.models.baselines import Quantile

# No history is long enough to justify certainty, and log loss would punish it without limit.
_NEVER_SURE = 1e-3


@dataclass(eq=False)
class Exceeds(Estimator):
    """Fits `estimator` to whether the outcome is above `cut_`, its `quantile` among the training rows."""

    estimator: Any
    quantile: float = 0.9

    @property
    def allows_blanks(self) -> bool:  # type: ignore[override]
        return allows_blanks(self.estimator)

    def fit(self, X: Floats, y: Floats, rows: Rows | None = None) -> Self:
        self.cut_ = float(Quantile(self.quantile).fit(X, y).level_)
        self.estimator_ = fit(clone(self.estimator), X, (np.asarray(y) > self.cut_).astype(np.float64), None, rows)
        return self

    def predict(self, X: Floats, rows: Rows | None = None) -> Floats:
        return np.clip(predict(self.estimator_, X, rows), _NEVER_SURE, 1 - _NEVER_SURE)
