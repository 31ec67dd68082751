"""Forecasts with no skill that would beat a baseline only because it must learn its level, or lacks a row.

The `leader` is the best of the given forecasts, and frames of outcomes are in time order.
"""

from collections.abc import Iterable, Mapping

import numpy as np
import polars as pl

from outsample.core.arrays import Floats, Mask, codes, floats
from outsample.studies.baselines import last_known


def at_the_leaders_level(
    leader: Floats, bases: Mapping[str, Floats | float], frame: pl.DataFrame, ordered: bool
) -> dict[str, Floats]:
    """If the leader is all but a fixed multiple of one of the `bases`, that multiple under the base's name.

    Learning a level over T times costs about log T variances. A leader whose multiple varies by less than a few
    times that could win merely by starting at the right level, as 50% does for a coin.
    """
    times, actual = frame["time"].n_unique(), floats(frame["actual"])
    with np.errstate(all="ignore"):
        spreads = {name: _variance(leader / base) / _variance(actual / base) for name, base in bases.items()}
        near = [name for name, spread in spreads.items() if times * spread < 4 * np.log(times)]
        if not near:
            return {}
        name = min(near, key=spreads.__getitem__)
        level = bases[name] * _running_mean(leader / bases[name], frame["time"], ordered)
    return {name: np.where(np.isfinite(level), level, leader)}


def _variance(values: Floats) -> np.floating:
    values = values[np.isfinite(values)]
    return values.var() if values.size else np.float64(np.nan)


def _running_mean(values: Floats, time: pl.Series, ordered: bool) -> Floats:
    """The mean of the values by each row's time; exactly the constant if they are all equal."""
    step, present = codes(time) * ordered, np.isfinite(values)
    first = values[present.argmax()]
    sums, sizes = (np.cumsum(np.bincount(step, part)) for part in (np.where(present, values - first, 0), present))
    return first + (sums / np.maximum(sizes, 1))[step]


def is_level(last: Floats, frame: pl.DataFrame) -> bool:
    """Whether the `last` known outcome says more about the next than a constant does, as for prices."""
    actual = floats(frame["actual"])
    return bool(_variance(actual - last) < _variance(actual))


def after_gaps(leader: Floats, last: Floats, frame: pl.DataFrame) -> Mask | None:
    """The rows that follow a gap in the outcomes, if the leader has plainly seen what the table lacks there.

    A weekend is a gap too, but across it the leader strays no further than usual from the `last` known outcome.
    """
    if not is_level(last, frame):
        return None
    time = pl.col("time").to_physical().cast(pl.Float64)
    stamps = frame.select("time", "entity", stamp=pl.when(pl.col("actual").fill_nan(None).is_not_null()).then(time))
    ages = frame.select("entity", step=time, age=time - last_known(stamps, "stamp", frame["known_at"]))
    # Half a step of slack, since months differ in length.
    older = pl.col("age") > (pl.col("age").quantile(0.05) + pl.col("step").diff().median() / 2).over("entity")
    stale = ages.select(older.fill_null(False)).to_series().to_numpy()
    strays = np.square(leader - last)
    gaps, usual = (strays[rows & ~np.isnan(strays)] for rows in (stale, ~stale))
    return stale if gaps.size and usual.size and gaps.mean() > 2 * usual.mean() else None


def freshest(last: pl.Series, actual: pl.Series, features: Iterable[pl.Series]) -> pl.Series:
    """The `last` known outcome, from a feature if one is plainly that same level: it has no gaps for missing rows."""
    moved = actual != last
    for feature in features:
        if feature.dtype.is_numeric() and 4 * ((feature == last) & moved).sum() > last.count():
            level = feature.cast(pl.Float64).fill_nan(None).fill_null(last)
            if (level - actual).abs().filter(moved).sum() < (last - actual).abs().sum():
                return level
    return last
