"""What the two libraries of boosted trees share."""

from functools import partial
from typing import Any, ClassVar

import numpy as np

from outsample.core.arrays import Floats
from outsample.core.errors import require_count, unknown
from outsample.core.estimator import Estimator, predict
from outsample.core.folds import Rows
from outsample.core.metrics import METRICS
from outsample.models.importance import shuffle_importance

_METRIC_OF = {"regression": "mse", "l1": "mae", "binary": "logloss"}


class BoostedTrees(Estimator):
    """`objective` is regression (squared error), l1 (absolute error), or binary, which forecasts the probability of
    the outcome 1. `importance_rows` caps the scored rows per fold that are used for importance; 0 skips it. `extra`
    passes more parameters to the library.
    """

    objective: str
    n_estimators: int
    importance_rows: int
    extra: dict[str, Any] | None
    random_state: int | None
    allows_blanks: ClassVar[bool] = True

    def describe(self, X: Floats, y: Floats, weight: Floats | None, rows: Rows) -> dict[str, Floats]:
        if not self.importance_rows:
            return {}
        loss, forecast = METRICS[_METRIC_OF[self.objective]].loss, partial(predict, self)
        rises = shuffle_importance(forecast, X, y, weight, loss, most_rows=self.importance_rows, seed=self._seed)
        return {"importance": rises}

    @property
    def _seed(self) -> int:
        return (self.random_state or 0) % 2**31

    def _checked(self, X: Floats, y: Floats) -> tuple[Floats, Floats]:
        if self.objective not in _METRIC_OF:
            raise unknown(f"{type(self).__name__} objective", self.objective, _METRIC_OF)
        require_count("n_estimators", self.n_estimators)
        if self.objective == "binary" and not np.isin(y, (0, 1)).all():
            raise ValueError("the binary objective needs outcomes of 0 or 1")
        return np.asarray(X), np.asarray(y)
