"""Gradient-boosted trees through LightGBM's own interface, which needs no scikit-learn."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from outsample.core.arrays import Floats
from outsample.core.errors import require_count, unknown
from outsample.core.estimator import Estimator
from outsample.core.folds import Rows
from outsample.core.metrics import METRICS
from outsample.models.importance import shuffle_importance

_METRIC_OF = {"regression": "mse", "l1": "mae", "binary": "logloss"}


@dataclass(eq=False)
class LightGBM(Estimator):
    """Few, small, slowly learning trees: defaults for signals that are mostly noise.

    `objective` is regression, l1, or binary, which forecasts the probability of the outcome 1 and counts such
    rows `positive_weight` times. With `early_stopping`, the number of trees is the best on the last inner split
    of the training rows, giving up after that many without a gain; the model is then refitted on all of them.
    `importance_rows` caps the scored rows per fold that are used for importance; 0 skips it. The other
    parameters have LightGBM's meanings, and `extra` passes any more.
    """

    objective: str = "regression"
    n_estimators: int = 150
    learning_rate: float = 0.03
    num_leaves: int = 8
    max_depth: int = -1
    min_child_samples: int = 100
    subsample: float = 0.5
    colsample_bytree: float = 0.5
    reg_lambda: float = 10.0
    max_bin: int = 63
    early_stopping: int = 0
    positive_weight: float = 1.0
    importance_rows: int = 2000
    extra: dict[str, Any] | None = None
    random_state: int | None = None
    allows_blanks: ClassVar[bool] = True

    def fit(self, X: Floats, y: Floats, sample_weight: Floats | None = None, rows: Rows | None = None) -> Self:
        if self.objective not in _METRIC_OF:
            raise unknown("LightGBM objective", self.objective, _METRIC_OF)
        require_count("n_estimators", self.n_estimators)
        X, y = np.asarray(X), np.asarray(y)
        if self.objective == "binary" and not np.isin(y, (0, 1)).all():
            raise ValueError("the binary objective needs outcomes of 0 or 1")
        weight = self._weights(y, sample_weight)
        splits = rows.splits(4) if self.early_stopping and rows is not None else []
        rounds = self.n_estimators
        if splits:
            train, held = ((X[part], y[part], None if weight is None else weight[part]) for part in splits[-1])
            rounds = self._train(rounds, train, held).best_iteration or rounds
        self.booster_ = self._train(rounds, (X, y, weight))
        return self

    def predict(self, X: Floats) -> Floats:
        return self.booster_.predict(np.asarray(X), num_threads=1)

    def describe(self, X: Floats, y: Floats, weight: Floats | None, rows: Rows) -> dict[str, Floats]:
        if not self.importance_rows:
            return {}
        loss, seed = METRICS[_METRIC_OF[self.objective]].loss, self.random_state or 0
        rises = shuffle_importance(self.predict, X, y, weight, loss, most_rows=self.importance_rows, seed=seed)
        return {"importance": rises}

    def _weights(self, y: Floats, given: Floats | None) -> Floats | None:
        """Weights average one, so that the penalties mean the same whatever their unit."""
        weight = None if given is None or not np.any(given) else np.asarray(given) / np.mean(given)
        if self.objective != "binary" or self.positive_weight == 1:
            return weight
        return np.where(y == 1, self.positive_weight, 1.0) * (1.0 if weight is None else weight)

    def _train(self, rounds: int, train: tuple[Any, ...], held: tuple[Any, ...] | None = None) -> Any:
        import lightgbm

        names = ("objective", "learning_rate", "num_leaves", "max_depth", "min_child_samples", "colsample_bytree")
        params = {name: getattr(self, name) for name in (*names, "reg_lambda", "max_bin")} | {
            # LightGBM fails on an empty bag.
            "subsample": self.subsample if self.subsample * len(train[1]) >= 2 else 1.0,
            "subsample_freq": 1,
            "seed": (self.random_state or 0) % 2**31,
            "bin_construct_sample_cnt": 20_000,
            "num_threads": 1,
            "deterministic": True,
            "force_col_wise": True,
            "verbosity": -1,
            **(self.extra or {}),
        }
        sets = [lightgbm.Dataset(X, y, weight=weight) for X, y, weight in filter(None, (train, held))]
        stop: list[Any] = [lightgbm.early_stopping(self.early_stopping, verbose=False)] if held else []
        try:
            return lightgbm.train(params, sets[0], rounds, valid_sets=sets[1:], callbacks=stop)
        except lightgbm.basic.LightGBMError as error:
            raise ValueError(str(error)) from error
