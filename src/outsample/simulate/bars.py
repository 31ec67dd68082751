"""Simulated half-hour bars with ranges and volume."""

from datetime import UTC, datetime

import numpy as np
import polars as pl

from outsample.simulate.prices import random_walk


def random_bars(bars: int, symbols: int = 1, seed: int = 0, persistence: float = 0.0) -> pl.DataFrame:
    """A long table of `time`, `symbol`, `open`, `high`, `low`, `close` and `volume` around a `random_walk`."""
    walk, generator = random_walk(bars, symbols, seed, persistence), np.random.default_rng([seed, 1])
    close = 100 * (pl.col("close") / 100) ** 0.3
    opened = close.shift(1).over("symbol").fill_null(100)
    above, below = (pl.Series(reach) for reach in 1 + generator.exponential(0.001, (2, len(walk))))
    return walk.select(
        time=datetime(2020, 1, 1, tzinfo=UTC) + pl.duration(minutes=30 * (pl.int_range(pl.len()) // symbols)),
        symbol="symbol",
        open=opened,
        high=pl.max_horizontal(opened, close) * above,
        low=pl.min_horizontal(opened, close) / below,
        close=close,
        volume=pl.Series(generator.lognormal(8, 0.5, len(walk))),
    )
