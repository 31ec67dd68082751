"""Simulated prices."""

from datetime import date, timedelta

import numpy as np
import polars as pl

from outsample.core.arrays import Floats


def carried_over(shocks: Floats, persistence: float) -> Floats:
    """A first-order autoregression along the last axis, in place."""
    steps = np.moveaxis(shocks, -1, 0)
    for step in range(1, len(steps) if persistence else 0):
        steps[step] += persistence * steps[step - 1]
    return shocks


def random_walk(
    bars: int, symbols: int = 1, seed: int = 0, persistence: float = 0.0, days_apart: int = 1
) -> pl.DataFrame:
    """A long table of `date`, `symbol` and `close`, from a Friday on. Symbols share half their variance.

    `persistence` is the share of each log return that carries over into the next: planted momentum.
    """
    generator = np.random.default_rng(seed)
    shocks = generator.normal(size=(bars, 1)) + generator.normal(size=(bars, symbols))
    returns = carried_over(0.007 * np.sqrt(days_apart) * shocks.T, persistence).T
    first = date(1900, 1, 5) if bars * days_apart > 9000 else date(2000, 1, 7)
    dates = pl.date_range(first, first + timedelta((bars - 1) * days_apart), f"{days_apart}d", eager=True)
    names = pl.Series([f"SIM{number}" for number in range(symbols)])
    return pl.DataFrame(
        {
            "date": dates.gather(np.repeat(np.arange(bars), symbols)),
            "symbol": names.gather(np.tile(np.arange(symbols), bars)),
            "close": 100 * np.exp(np.cumsum(returns, axis=0)).ravel(),
        }
    )
