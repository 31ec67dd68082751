"""Log returns over whole periods, backward for features and forward for labels."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from outsample.core.arrays import codes, floats


def with_returns(
    bars: pl.DataFrame, lookbacks: Iterable[int] = (), horizons: Iterable[int] = (), price: str = "price"
) -> pl.DataFrame:
    """Adds `trailing_<n>`, known at the row's time, and `forward_<n>` with `known_<n>`, when it became known.

    The bars are in time order within each entity. If they have a `period` column, returns span that many
    periods exactly and are blank across a missing one; otherwise they span that many rows.
    """
    entity = codes(bars["entity"])
    position = bars["period"] if "period" in bars.columns else bars.select(pl.int_range(pl.len()).over("entity"))
    period = position.to_numpy().ravel()
    period = period - period.min()
    key = entity * (period.max() + 1) + period
    order = np.argsort(key, kind="stable")
    log_price = np.log(floats(bars[price]))

    def row_at(offset: int) -> pl.Series:
        found = order[np.minimum(np.searchsorted(key[order], key + offset), len(key) - 1)]
        exists = (entity[found] == entity) & (period[found] == period + offset)
        return pl.Series(found).set(pl.Series(~exists), None)

    logs = pl.Series(log_price, nan_to_null=True)
    columns = {f"trailing_{n}": logs - logs.gather(row_at(-n)) for n in lookbacks}
    for n in horizons:
        later = row_at(n)
        columns |= {f"forward_{n}": logs.gather(later) - logs, f"known_{n}": bars["time"].gather(later)}
    return bars.with_columns(**columns)
