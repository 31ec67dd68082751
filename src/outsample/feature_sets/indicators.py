"""Scale-free technical indicators from TA-Lib, each known at its own bar's close."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from outsample.core.arrays import Floats, codes, floats, run_starts

Columns = dict[str, Floats]
_SHORT, _USUAL, _LONG = 5, 14, 50
_PERIODS = (_SHORT, _USUAL, _LONG)


def _over(top: Floats, bottom: Floats, flat: float = 0.0) -> Floats:
    """A ratio that is `flat` where nothing moved, and blank where either side is still warming up."""
    moved = ~(np.abs(bottom) < 1e-12)
    return np.divide(top, bottom, out=top * 0 + flat, where=moved)


def _lagged(values: Floats, bars: int) -> Floats:
    return np.concatenate([np.full(bars, np.nan), values])[: len(values)]


def _from_returns(ta: Any, close: Floats) -> Columns:
    logs = np.log(close)
    last = logs - _lagged(logs, 1)
    # Moves are also given in units of the recent typical move, so that a calm year and a wild one compare.
    typical = ta.EMA(np.abs(last), _LONG)
    scaled = _over(last, typical)
    return {
        "return_1": last,
        **{f"scaled_return_lag_{n}": _lagged(scaled, n) for n in range(4)},
        **{f"roc_{n}": ta.ROC(close, n) for n in (2, *_PERIODS)},
        "volatility_ratio": _over(ta.EMA(np.abs(last), _SHORT), typical, flat=1.0),
    }


def _from_closes(ta: Any, close: Floats) -> Columns:
    columns = {f"rsi_{n}": ta.RSI(close, n) for n in (2, *_PERIODS)}
    columns |= {f"ema_ratio_{n}": close / ta.EMA(close, n) - 1 for n in (*_PERIODS, 100)}
    columns |= {f"ppo_{fast}_{slow}": ta.PPO(close, fast, slow, matype=1) for fast, slow in ((3, 10), (12, 26))}
    columns["stoch_rsi_14"] = ta.STOCHRSI(close, _USUAL, _USUAL, 1)[0]
    for n in (_SHORT, 20, _LONG):
        mean, spread = ta.SMA(close, n), ta.STDDEV(close, n)
        columns[f"bollinger_position_{n}"] = _over(close / mean - 1, 2 * spread / mean)
        columns[f"bollinger_width_{n}"] = 4 * spread / mean
    return columns


def _from_cycles(ta: Any, close: Floats) -> Columns:
    in_phase, quadrature = ta.HT_PHASOR(close)
    phase = np.radians(ta.HT_DCPHASE(close))
    return {
        "ht_period": ta.HT_DCPERIOD(close),
        "ht_sine": np.sin(phase),
        "ht_lead_sine": np.sin(phase + np.pi / 4),
        "ht_in_phase": in_phase / close,
        "ht_quadrature": quadrature / close,
        "ht_trend_ratio": close / ta.HT_TRENDLINE(close) - 1,
        "ht_trend_mode": np.where(np.isnan(phase), np.nan, ta.HT_TRENDMODE(close)),
    }


def _from_ranges(ta: Any, high: Floats, low: Floats, close: Floats) -> Columns:
    bar = high, low, close
    columns = {"close_in_range": _over(2 * close - high - low, high - low)}
    for n in _PERIODS:
        columns |= {f"williams_r_{n}": ta.WILLR(*bar, n), f"cci_{n}": ta.CCI(*bar, n)}
    for n in (_SHORT, _USUAL):
        columns[f"stoch_k_{n}"], columns[f"stoch_d_{n}"] = ta.STOCH(*bar, fastk_period=n)
    for n in (_USUAL, _LONG):
        columns |= {f"natr_{n}": ta.NATR(*bar, n), f"adx_{n}": ta.ADX(*bar, n)}
        columns[f"aroon_{n}"] = ta.AROONOSC(high, low, n)
    columns |= {"plus_di_14": ta.PLUS_DI(*bar, _USUAL), "minus_di_14": ta.MINUS_DI(*bar, _USUAL)}
    return columns | {"ultimate": ta.ULTOSC(*bar), "sar_side": np.sign(close - ta.SAR(high, low))}


def _from_bodies(ta: Any, opened: Floats, high: Floats, low: Floats, close: Floats) -> Columns:
    power = ta.BOP(opened, high, low, close)
    return {"balance_of_power": power, "balance_of_power_14": ta.EMA(power, _USUAL)}


def _from_volume(ta: Any, volume: Floats) -> Columns:
    return {"volume_ratio": np.log1p(_over(volume, ta.EMA(volume, _LONG), flat=np.nan))}


def _from_flows(ta: Any, high: Floats, low: Floats, close: Floats, volume: Floats) -> Columns:
    bar = high, low, close, volume
    columns = {f"mfi_{n}": np.where(ta.MAX(volume, n) > 0, ta.MFI(*bar, n), np.nan) for n in (_SHORT, _USUAL)}
    return columns | {"ad_oscillator": _over(ta.ADOSC(*bar), ta.EMA(volume, _LONG), flat=np.nan)}


_FAMILIES: dict[Callable[..., Columns], tuple[str, ...]] = {
    _from_returns: ("close",),
    _from_closes: ("close",),
    _from_cycles: ("close",),
    _from_ranges: ("high", "low", "close"),
    _from_bodies: ("open", "high", "low", "close"),
    _from_volume: ("volume",),
    _from_flows: ("high", "low", "close", "volume"),
}


def _inputs(bars: pl.DataFrame) -> pl.DataFrame:
    """Adjusted prices and volume, rebased to each symbol's first, since TA-Lib takes tiny numbers for zero."""

    def rebased(values: pl.Expr, like: pl.Expr, level: float) -> pl.Expr:
        return values / like.filter(like > 0).first().over("entity") * level

    price, volume = pl.col("price"), pl.col("volume").cast(pl.Float64)
    adjusted = {name: pl.col(name) * (price / pl.col("close")) for name in ("open", "high", "low") if name in bars}
    adjusted["close"] = price
    columns: dict[str, pl.Expr] = {name: pl.when(x > 0).then(rebased(x, price, 100)) for name, x in adjusted.items()}
    if "volume" in bars:
        columns["volume"] = pl.when(volume > 0).then(rebased(volume, volume, 1e6)).when(volume == 0).then(0.0)
    return bars.select(**columns)


def indicators(bars: pl.DataFrame) -> pl.DataFrame:
    """`time`, `entity` and the indicators that the bars' columns allow, as 32-bit numbers, row for row.

    The bars are in time order within each entity. An indicator is blank while it warms up. It is also blank on a
    bar that lacks one of its inputs, and then carries on as if that bar had not been there.
    """
    import talib

    inputs = {column.name: floats(column) for column in _inputs(bars)}
    entity = codes(bars["entity"])
    order = np.argsort(entity, kind="stable")
    result: Columns = {}
    for family, needs in _FAMILIES.items():
        if not inputs.keys() >= set(needs):
            continue
        whole = order[np.logical_and.reduce([np.isfinite(inputs[name]) for name in needs])[order]]
        for rows in np.split(whole, run_starts(entity[whole]))[1:]:
            for name, values in family(talib, *(inputs[name][rows] for name in needs)).items():
                if name not in result:
                    result[name] = np.full(len(bars), np.nan, dtype=np.float32)
                result[name][rows] = values
    traded = "volume" in inputs and (inputs["volume"] > 0).any()
    kept = (name for name in result if traded or not name.startswith(("volume", "mfi", "ad_")))
    return bars.select("time", "entity").hstack([pl.Series(name, result[name], nan_to_null=True) for name in kept])
