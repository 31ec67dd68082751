"""Metrics as losses per row. Headline scores, slices and tests all start from the same losses."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from outsample.core.arrays import Floats, Mask
from outsample.core.errors import InputError, unknown

RowLoss = Callable[[Floats, Floats], Floats]


@dataclass(frozen=True)
class Metric:
    """The score is the sum of weight x `loss(actual, forecast)` over a denominator; lower is better.

    The denominator is the sum of the weights, or the row count if `over_rows`. `root` takes the square
    root last. `domain` says which values make sense. `quantile` is set when the best constant
    forecast is that quantile of the outcomes rather than their mean.
    """

    name: str
    label: str
    loss: RowLoss
    root: bool = False
    over_rows: bool = False
    domain: Literal["real", "nonzero", "positive", "probability"] = "real"
    quantile: float | None = None

    def finish(self, loss_sum: Any, denominator: Any) -> Any:
        """The score for a sum of weighted losses, elementwise; NaN where the denominator is zero."""
        with np.errstate(divide="ignore", invalid="ignore"):
            mean = np.divide(loss_sum, denominator)
            return np.sqrt(mean) if self.root else mean

    def skill(self, loss_sum: Any, baseline_loss_sum: Any) -> Any:
        """1 - score / baseline's score, from their sums of losses over the same rows."""
        return 1 - self.finish(loss_sum, baseline_loss_sum)

    def score(self, actual: Floats, forecast: Floats, weight: Floats | None = None) -> float:
        losses = self.loss(actual, forecast)
        if weight is None:
            return float(self.finish(losses.sum(), losses.size))
        return float(self.finish((losses * weight).sum(), losses.size if self.over_rows else weight.sum()))

    def defined(self, actual: Floats) -> Mask:
        """Which outcomes the metric can score."""
        if self.domain == "positive":
            return actual > 0
        return actual != 0 if self.domain == "nonzero" else np.ones(len(actual), dtype=bool)


def _squared(actual: Floats, forecast: Floats) -> Floats:
    return np.square(actual - forecast)


def _absolute(actual: Floats, forecast: Floats) -> Floats:
    return np.abs(actual - forecast)


def _squared_percentage(actual: Floats, forecast: Floats) -> Floats:
    return np.square(1 - forecast / actual)


def _qlike(actual: Floats, forecast: Floats) -> Floats:
    ratio = actual / forecast
    return ratio - np.log(ratio) - 1


def _log_loss(actual: Floats, forecast: Floats) -> Floats:
    given_to_outcome = np.where(actual == 1, forecast, 1 - forecast)
    return -np.log(np.maximum(given_to_outcome, np.finfo(np.float64).eps))


def pinball(quantile: float) -> Metric:
    """The loss that the true `quantile` of the outcome minimises."""
    if not 0 < quantile < 1:
        raise InputError(f"The quantile is {quantile}. Give a number between 0 and 1, such as 0.9.")

    def loss(actual: Floats, forecast: Floats) -> Floats:
        return (actual - forecast) * (quantile - (actual < forecast))

    return Metric(
        "pinball" if quantile == 0.5 else f"pinball:{quantile:g}",
        f"pinball loss ({quantile:g})",
        loss,
        quantile=quantile,
    )


METRICS = {
    metric.name: metric
    for metric in (
        Metric("rmse", "RMSE", _squared, root=True),
        Metric("mse", "MSE", _squared),
        Metric("r2", "MSE (skill is out-of-sample R²)", _squared),
        Metric("mae", "MAE", _absolute, quantile=0.5),
        Metric("wmae", "weighted MAE", _absolute, over_rows=True, quantile=0.5),
        Metric("rmspe", "RMSPE", _squared_percentage, root=True, domain="nonzero"),
        Metric("qlike", "QLIKE", _qlike, domain="positive"),
        Metric("logloss", "log loss", _log_loss, domain="probability"),
        Metric("brier", "Brier score", _squared, domain="probability"),
        pinball(0.5),
    )
}


def _own_metric(function: RowLoss) -> Metric:
    name = getattr(function, "__name__", "loss").strip("<>")

    def loss(actual: Floats, forecast: Floats) -> Floats:
        try:
            losses = np.asarray(function(actual, forecast), dtype=np.float64)
        except Exception as error:  # A user's function may raise anything.
            raise InputError(
                f"The loss function failed ({type(error).__name__}: {error}). It takes two arrays, actual and forecast."
            ) from error
        if losses.shape != actual.shape:
            raise InputError(f"The loss function returned shape {losses.shape}. It must give one loss per row.")
        return losses

    return Metric(f"custom:{name}", f"mean {name}", loss)


def get_metric(metric: str | Metric | RowLoss) -> Metric:
    """A metric by name (`pinball:0.9` sets the quantile), or the mean of a function's loss per row."""
    if isinstance(metric, Metric):
        return metric
    if callable(metric):
        return _own_metric(metric)
    name, _, quantile = str(metric).lower().partition(":")
    if name == "custom":
        raise InputError(
            f"The loss {quantile!r} was a Python function, which is not stored. Give it again, or --metric."
        )
    name = "".join(filter(str.isalnum, name)).replace("weighted", "w")
    if name == "pinball" and quantile.replace(".", "", 1).isdigit():
        return pinball(float(quantile))
    if name not in METRICS or quantile:
        raise unknown("metric", metric, METRICS)
    return METRICS[name]
