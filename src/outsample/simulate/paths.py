"""Simulated paths: rows in the Winton layout, minute bars, and the Mackey-Glass series."""

from datetime import datetime

import numpy as np
import polars as pl

from outsample.core.arrays import Floats
from outsample.core.paths import DAILY, INTRADAY, PAST_DAYS, PATH, TARGETS, WEIGHTS
from outsample.simulate.prices import carried_over

_ROWS_PER_DAY, _MINUTE, _DAY = 40, 6e-4, 0.015


def winton_rows(
    rows: int, seed: int = 0, persistence: float = 0.0, interaction: float = 0.0, test: bool = False
) -> pl.DataFrame:
    """Heavy-tailed returns with blanks. Rows of one day (`Feature_7`) share shocks, and each has its own volatility.

    By default no sign can be forecast. `persistence` is the share of each minute's return that carries into the
    next. `interaction` adds that many daily standard deviations to `Ret_PlusOne`, with the sign of
    `Feature_3` x `Feature_6`. A `test` file has no outcomes or weights.
    """
    generator = np.random.default_rng(seed)
    days = max(rows // _ROWS_PER_DAY, min(rows, 30))
    day, volatility = generator.integers(0, days, rows), np.exp(0.4 * generator.normal(size=(rows, 1)))

    def shocks(width: int) -> Floats:
        return volatility * (0.3 * generator.normal(size=(days, width))[day] + generator.laplace(0, 0.7, (rows, width)))

    features, daily = generator.normal(size=(rows, 25)), shocks(4)
    daily[:, 2] += interaction * np.sign(features[:, 2] * features[:, 5])
    minutes = _MINUTE * carried_over(shocks(len(PATH) + len(INTRADAY)), persistence)
    features[generator.random(features.shape) < np.where(np.arange(25) % 9 == 0, 0.6, 0.03)] = np.nan
    minutes[:, : len(PATH)][generator.random((rows, len(PATH))) < 0.04] = np.nan
    weight = 1.5e6 * generator.uniform(0.8, 1.2, (rows, 1)) / np.sqrt(volatility)
    values = np.hstack([features, _DAY * daily[:, :2], minutes, _DAY * daily[:, 2:], weight, 1.25 * weight])
    names = [*(f"Feature_{n}" for n in range(1, 26)), *PAST_DAYS, *PATH, *INTRADAY, *DAILY, *WEIGHTS]
    frame = pl.DataFrame(values, names, orient="row").fill_nan(None).with_row_index("Id", offset=1)
    frame = frame.with_columns(Feature_7=generator.choice(100 * days, days, replace=False)[day])
    return frame.drop(*TARGETS, *WEIGHTS) if test else frame


def minute_bars(days: int, symbols: int = 1, seed: int = 0, persistence: float = 0.0) -> pl.DataFrame:
    """`time`, `symbol` and `close` for 390 minutes a day, from 09:30. Symbols share a fifth of their variance."""
    generator = np.random.default_rng(seed)
    shocks = 0.5 * generator.normal(size=(days, 390)) + generator.normal(size=(symbols, days, 390))
    returns = _MINUTE * carried_over(shocks, persistence).reshape(symbols, -1)
    minutes = (np.arange(days)[:, None] * 1440 + np.arange(390)).ravel().astype("timedelta64[m]")
    return pl.DataFrame(
        {
            "time": np.tile(np.datetime64(datetime(2020, 1, 6, 9, 30)) + minutes, symbols),
            "symbol": np.repeat([f"SIM{number}" for number in range(symbols)], len(minutes)),
            "close": 100 * np.exp(np.cumsum(returns, axis=1)).ravel(),
        }
    )


def mackey_glass(length: int, delay: int = 17) -> Floats:
    """dx/dt = 0.2 x(t - delay) / (1 + x(t - delay)^10) - 0.1 x(t), which is chaotic from a delay of 17.

    Euler steps of a tenth, sampled at whole times once the start has been forgotten.
    """
    values = [1.2] * (10 * delay + 1)
    for _ in range(10 * (length + 200)):
        delayed = values[-1 - 10 * delay]
        values.append(values[-1] + 0.1 * (0.2 * delayed / (1 + delayed**10) - 0.1 * values[-1]))
    return np.array(values[::10][-length:])
