"""GARCH(1,1), estimated by arch and summed over the steps of the next window."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from outsample.core.arrays import Floats
from outsample.core.estimator import Estimator
from outsample.core.folds import Rows
from outsample.models.baselines import Rescale
from outsample.models.training import by_entity

_MOST_RETURNS = 30_000


@dataclass(eq=False)
class Garch(Estimator):
    """Each row holds its window's returns in order, blank after the last. Forecast rows follow the training rows.

    Entities share the dynamics, which are fitted to their standardised returns end to end, and each keeps its own
    level. The forecast is a variance, or with `power=1` a volatility, rescaled for `metric` on the training rows.
    """

    metric: str = "qlike"
    power: int = 2
    allows_blanks: ClassVar[bool] = True

    def fit(self, X: Floats, y: Floats, rows: Rows) -> Self:
        series = {entity: X[own][np.isfinite(X[own])] for entity, own in by_entity(rows).items()}
        self.variances_ = {entity: float(np.mean(r * r)) for entity, r in series.items() if r.any()}
        self.steps_ = max(1, int(np.median(np.isfinite(X).sum(axis=1))))
        self.latest_: dict[int, float] = {}
        self.dynamics_ = _estimate([series[entity] / np.sqrt(level) for entity, level in self.variances_.items()])
        forecast, self.latest_ = self._run(X, rows)
        self.scale_ = Rescale(self.metric).fit(forecast[:, None], y)
        return self

    def predict(self, X: Floats, rows: Rows) -> Floats:
        forecast = self.scale_.predict(self._run(X, rows)[0][:, None])
        return np.where(forecast > 0, forecast, np.nan)

    def _run(self, X: Floats, rows: Rows) -> tuple[Floats, dict[int, float]]:
        """Each row's forecast, and each entity's variance for the step after its last row."""
        from scipy.signal import lfilter

        omega, alpha, beta = self.dynamics_
        typical = float(np.median([*self.variances_.values()] or np.nan))
        decay = (alpha + beta) ** np.arange(self.steps_)
        forecast, latest = np.empty(len(X)), {}
        for entity, own in by_entity(rows).items():
            level, present = self.variances_.get(entity, typical), np.isfinite(X[own])
            start, news = self.latest_.get(entity, level), omega * level + alpha * np.square(X[own][present])
            path = np.append(start, lfilter([1], [1, -beta], news, zi=[beta * start])[0] if news.size else [])
            following = path[np.cumsum(present.sum(axis=1))]
            forecast[own] = following * decay.sum() + omega * level * np.cumsum(decay)[:-1].sum()
            latest[entity] = float(path[-1])
        return forecast ** (self.power / 2), latest


def _estimate(series: list[Floats]) -> list[float]:
    """Omega, alpha and beta. A large panel is thinned to every nth entity."""
    from arch.univariate import GARCH, ZeroMean

    if not series:
        return [np.nan] * 3
    returns = np.concatenate(series[:: 1 + sum(map(len, series)) // _MOST_RETURNS], dtype=np.float64)
    return ZeroMean(returns, volatility=GARCH(), rescale=False).fit(disp="off", show_warning=False).params.tolist()
