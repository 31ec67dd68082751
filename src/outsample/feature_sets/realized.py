"""Realized measures from bars, and what a window's history, calendar and market add. All look backward only.

Frames are in time order within each `entity`. Measures are volatilities, in the unit of `rv`, except `quarticity`.
"""

from datetime import timedelta
from math import log, pi

import polars as pl

SPANS = (5, 22, 66)
MEMORIES = (50, 70, 85, 94)
_VARIANCE = pl.col("rv") ** 2
_WEEKS_A_YEAR = 52


def with_changes(bars: pl.DataFrame) -> pl.DataFrame:
    """Adds each bar's log `change` of price: from its own open, if it `opens` a session."""
    own = (pl.col("close") / pl.col("open")).log() if "open" in bars else None
    change = pl.when(~pl.col("opens")).then(pl.col("price").log().diff()).otherwise(own)
    return bars.with_columns(change=pl.when(change.is_finite()).then(change))


def bar_measures(bars: pl.DataFrame) -> pl.DataFrame:
    """A row per `entity` and `window`, from bars that have a `change`. Range-based estimators need highs and lows."""
    change = pl.col("change")
    terms = {
        "rv": change**2,
        "rv_up": change.clip(lower_bound=0) ** 2,
        "rv_down": change.clip(upper_bound=0) ** 2,
        "bipower": pl.when(~pl.col("opens"), pl.col("window").diff() == 0).then(
            pi / 2 * (change * change.shift()).abs()
        ),
    }
    if {"open", "high", "low"} <= set(bars.columns):
        sound = (pl.col("low") > 0) & (pl.col("open") > 0) & (pl.col("close") > 0) & (pl.col("high") >= pl.col("low"))
        high, low, close = (pl.when(sound).then((pl.col(n) / pl.col("open")).log()) for n in ("high", "low", "close"))
        terms |= {
            "parkinson": (high - low) ** 2 / (4 * log(2)),
            "garman_klass": (high - low) ** 2 / 2 - (2 * log(2) - 1) * close**2,
            "rogers_satchell": high * (high - close) + low * (low - close),
        }
    others = {
        "rv_late": (change.tail((pl.len() + 2) // 3) ** 2).sum().sqrt(),
        "quarticity": change.count() / 3 * (change**4).sum(),
        "return": change.sum(),
        "range": (pl.col("price").max() / pl.col("price").min()).log(),
        "bars": change.count(),
    }
    if "volume" in bars:
        others["volume"] = pl.col("volume").sum()
    windows = bars.with_columns(**terms).group_by("entity", "window", maintain_order=True)
    return windows.agg(pl.col(*terms).sum().clip(lower_bound=0).sqrt(), **others)


def with_history(windows: pl.DataFrame) -> pl.DataFrame:
    """Adds earlier values of `rv`, and roots of trailing and exponentially weighted means of its square."""
    columns = {f"rv_lag{n}": pl.col("rv").shift(n) for n in (1, 2)}
    columns |= {f"rv_mean{n}": _VARIANCE.rolling_mean(n, min_samples=1).clip(lower_bound=0).sqrt() for n in SPANS}
    columns |= {f"rv_ewma{m}": _VARIANCE.ewm_mean(alpha=1 - m / 100).sqrt() for m in MEMORIES}
    if "rv_down" in windows:
        columns["rv_down_ewma"] = (pl.col("rv_down") ** 2).ewm_mean(alpha=0.3).forward_fill().sqrt()
    if "return" in windows:
        columns["return_ewma"] = pl.col("return").ewm_mean(alpha=0.3).forward_fill()
    for name in {"volume", "trade_volume", "updates"}.intersection(windows.columns):
        columns[f"{name}_surge"] = (pl.col(name) / pl.col(name).cast(pl.Float64).ewm_mean(alpha=0.06)).fill_nan(None)
    return windows.with_columns(columns[name].over("entity").alias(name) for name in sorted(columns))


def with_calendar(windows: pl.DataFrame, length: timedelta) -> pl.DataFrame:
    """Adds what the date or time of day says about the next window. Needs `with_history` first.

    `usual_next` is how the next window's volatility compared with the recent level at this time of day (or on
    this weekday) before. `bars_next_year_ago` counts the bars in next week's twin a year ago: it foresees
    most short weeks without reading the future.
    """
    time = pl.col("time")
    columns = {}
    if length < timedelta(days=1):
        # In UTC, so that a file gives the same result in any zone.
        columns["time_of_day"] = time.dt.epoch("s") % 86_400 / 3600
    elif length == timedelta(days=1):
        columns["weekday"] = time.dt.weekday()
    else:
        columns["week_of_year"] = time.dt.week()
        if length == timedelta(weeks=1) and "bars" in windows:
            columns["bars_next_year_ago"] = pl.col("bars").shift(_WEEKS_A_YEAR - 1).over("entity")
    windows = windows.with_columns(**columns)
    if length > timedelta(days=1):
        return windows
    slot, level = next(iter(columns)), pl.col("rv_ewma85")
    outcome = pl.when(level > 0).then((pl.col("rv").shift(-1).over("entity") / level).clip(0.1, 10).log())
    earlier = pl.col("usual_next").shift().ewm_mean(alpha=0.05).over("entity", slot)
    return windows.with_columns(usual_next=outcome).with_columns(usual_next=earlier.exp())


def with_market(windows: pl.DataFrame) -> pl.DataFrame:
    """Adds averages over the entities at each `time`, which show market-wide shocks and lulls."""
    rv = pl.when(pl.col("rv") > 0).then("rv")
    ratios = {"shock": "rv_ewma94", "trend": "rv_last3" if "rv_last3" in windows else "rv_late"}
    values = {"rv": rv} | {name: pl.col(other) / rv for name, other in ratios.items() if other in windows}
    if "shock" in values:
        values["shock"] = 1 / values["shock"]
    shared = ("spread", "depth", "updates", "trade_count", "trade_volume_over_depth", "volume_surge", "usual_next")
    values |= {name: pl.col(name) for name in shared if name in windows}
    logs = {name: pl.when(value > 0).then(value.cast(pl.Float64).log()) for name, value in values.items()}
    means = {f"market_{name}": value.mean().over("time").exp() for name, value in logs.items()}
    return windows.with_columns(**means, market_dispersion=logs["rv"].std().over("time"))
