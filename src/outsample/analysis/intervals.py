"""Conformal intervals from errors already known at each origin."""

from dataclasses import replace

import numpy as np
import polars as pl

from outsample.analysis.scored import Scored
from outsample.core.arrays import Floats, Ints, codes, floats, run_starts
from outsample.core.forecasts import PREFIX, Forecasts, TargetForecasts, bound_column
from outsample.core.metrics import Metric

NOMINAL = 90
_MISS = 1 - NOMINAL / 100
_MIN_ERRORS, _MOST_ERRORS = 20, 5000
# How hard the quantile is pushed when coverage so far has drifted from nominal.
_FEEDBACK = 3.0


def _in_ratios(metric: Metric) -> bool:
    return metric.domain in ("nonzero", "positive")


def _errors(target: TargetForecasts, model: str, metric: Metric) -> Floats:
    """Absolute errors; of the logarithm for targets scored in ratios, so that bounds keep their sign."""
    actual, forecast = floats(target.frame["actual"]), floats(target.frame[PREFIX + model])
    with np.errstate(divide="ignore", invalid="ignore"):
        errors = np.abs(np.log(actual / forecast) if _in_ratios(metric) else actual - forecast)
    return np.where(np.isfinite(errors), errors, np.nan)


def _quantile(errors: Floats, miss: float = _MISS) -> float:
    errors = errors[:: 1 + len(errors) // _MOST_ERRORS]
    if len(errors) < _MIN_ERRORS:
        return np.nan
    rank = min(int(np.ceil((len(errors) + 1) * (1 - miss))), len(errors)) - 1
    return np.partition(errors, rank)[rank]


def _recent_size(target: TargetForecasts, errors: Floats, known_step: Ints, step: Ints) -> Floats:
    """Per row, the typical size of its entity's errors known by then, mostly the recent ones."""
    entity = codes(target.frame["entity"]) * (step[-1] + 2)
    rows = np.flatnonzero(~np.isnan(errors))
    rows = rows[np.argsort((entity + known_step)[rows], kind="stable")]
    error = pl.col("error")
    size = 0.8 * error.ewm_mean(half_life=max(10, 2 * target.horizon)) + 0.2 * error.cum_sum() / error.cum_count()
    sizes = pl.DataFrame({"error": errors[rows], "entity": entity[rows]}).select(size.over("entity"))
    latest = np.searchsorted((entity + known_step)[rows], entity + step, side="right") - 1
    own = np.append(entity[rows], -1)[latest] == entity
    sizes_by_row = np.append(sizes.to_series().to_numpy(), np.nan)[latest]
    return np.where(own & (sizes_by_row > 0), sizes_by_row, np.nan)


def _walking_widths(target: TargetForecasts, errors: Floats) -> Floats:
    frame = target.frame
    known_at = frame.select(time=pl.col("known_at").fill_null(pl.col("time").max()))
    both = codes(pl.concat([frame.select("time"), known_at], how="vertical_relaxed")["time"])
    starts = run_starts(both[: frame.height])
    step, known_step = (np.searchsorted(both[starts], half) for half in np.split(both, 2))
    known_step[frame["known_at"].is_null().to_numpy()] = len(starts)
    size = _recent_size(target, errors, known_step, step)
    relative = errors / size
    rows = np.flatnonzero(~np.isnan(relative))
    rows = rows[np.argsort(known_step[rows], kind="stable")]
    known_in_order, relative_in_order = known_step[rows], relative[rows]
    multiple, edges = np.full(frame.height, np.nan), np.append(starts, frame.height)
    origin = counted = judged = missed = 0
    first = int(known_in_order[0]) if rows.size else len(starts)
    while (at := first + origin) < len(starts):
        known = np.searchsorted(known_in_order, at, side="right")
        used = multiple[rows[counted:known]]
        judged += int(np.count_nonzero(~np.isnan(used)))
        missed += int(np.count_nonzero(relative_in_order[counted:known] > used))
        counted = int(known)
        drift = (missed - _MISS * judged) / (judged + 50)
        origin += 1 + origin // 30
        miss = min(max(_MISS - _FEEDBACK * drift, _MISS / 10), 2.5 * _MISS)
        multiple[edges[at] : edges[min(first + origin, len(starts))]] = _quantile(relative_in_order[:known], miss)
    return multiple * size


def _grouped_widths(target: TargetForecasts, errors: Floats) -> Floats:
    """With no order, half the time ids are calibrated on the other half; rows without an outcome on all."""
    known = ~np.isnan(errors)
    odd = codes(target.frame["time"]) % 2 == 1
    crossed = np.where(odd, _quantile(errors[known & ~odd]), _quantile(errors[known & odd]))
    return np.where(known, crossed, _quantile(errors[known]))


def bounds(
    target: TargetForecasts,
    model: str,
    metric: Metric,
    walking: bool,
    calibration: TargetForecasts | None = None,
) -> tuple[Floats, Floats]:
    """Each row's interval; NaN until enough errors are known. `calibration` lends the errors of another run.

    A yes-or-no outcome can always be either, so its interval is 0 to 1.
    """
    forecast = floats(target.frame[PREFIX + model])
    if metric.domain == "probability":
        return forecast * 0, forecast * 0 + 1
    errors = _errors(calibration or target, model, metric)
    if calibration:
        width = np.full(len(forecast), _quantile(errors[~np.isnan(errors)]))
    else:
        width = _walking_widths(target, errors) if walking else _grouped_widths(target, errors)
    if not _in_ratios(metric):
        return forecast - width, forecast + width
    factor = np.exp(np.minimum(width, 50))
    return np.minimum(forecast / factor, forecast * factor), np.maximum(forecast / factor, forecast * factor)


def with_intervals(forecasts: Forecasts, focus: Scored) -> Forecasts:
    """The forecasts with conformal bounds for the model that the report explains."""
    if focus.metric.domain == "probability":
        return forecasts

    def bounded(target: TargetForecasts) -> TargetForecasts:
        lower, upper = bounds(target, focus.best, focus.metric, forecasts.scheme == "walk-forward")
        columns = [
            pl.Series(bound_column("lower", NOMINAL, focus.best), lower, nan_to_null=True),
            pl.Series(bound_column("upper", NOMINAL, focus.best), upper, nan_to_null=True),
        ]
        return target.with_frame(target.frame.with_columns(columns))

    return replace(forecasts, targets=[bounded(t) if t.name == focus.target else t for t in forecasts.targets])
