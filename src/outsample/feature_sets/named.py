"""The feature sets that a study file can ask for by name. Each maps bars to columns, row for row.

The bars have `time`, `entity`, `price` and `close`, perhaps more, and are in time order within each entity.
"""

from collections.abc import Callable

import polars as pl

from outsample.core.errors import InputError
from outsample.feature_sets.indicators import indicators

_RETURN_SPANS, _VOLATILITY_SPANS = (1, 2, 5, 10, 21), (1, 5, 21)
_LOG_PRICE = pl.col("price").log()


def trailing_volatility(rows: int) -> pl.Expr:
    """The root of the summed squares of an entity's last `rows` log returns. Apply it over each entity."""
    squared = _LOG_PRICE.diff().pow(2)
    # A running sum leaves rounding error behind where the price has not moved at all.
    return pl.when(squared.rolling_max(rows) == 0).then(0.0).otherwise(squared.rolling_sum(rows).abs().sqrt())


def _returns(bars: pl.DataFrame) -> pl.DataFrame:
    return bars.select(**{f"return_{n}": _LOG_PRICE.diff(n).over("entity") for n in _RETURN_SPANS})


def _volatility(bars: pl.DataFrame) -> pl.DataFrame:
    return bars.select(**{f"volatility_{n}": trailing_volatility(n).over("entity") for n in _VOLATILITY_SPANS})


def _calendar(bars: pl.DataFrame) -> pl.DataFrame:
    """Categories, as text, so that no model takes December for twelve Januaries."""
    time = bars["time"]
    if not time.dtype.is_temporal():
        raise InputError("The calendar features need dates, and these times are plain numbers. Leave that set out.")
    parts = {"weekday": "%a", "month": "%b"} | ({} if time.dtype == pl.Date else {"hour": "%Hh"})
    return pl.DataFrame({name: time.dt.to_string(pattern) for name, pattern in parts.items()})


SETS: dict[str, Callable[[pl.DataFrame], pl.DataFrame]] = {
    "returns": _returns,
    "volatility": _volatility,
    "indicators": lambda bars: indicators(bars).drop("time", "entity"),
    "calendar": _calendar,
}
