"""Features of each window of one symbol's quotes and trades. Each uses that window's rows alone.

Both functions take rows in time order with `window` (any integer id) and `second` (from the window's start),
and give a row per `window`. `rv` stays 64-bit; the rest are computed in 64 bits and kept in 32.
"""

import numpy as np
import polars as pl

from outsample.core.arrays import Floats, Ints

DECAYS = (99, 95, 90, 85, 75, 65, 55, 45)
_STATE_DECAYS = (85, 55)
_TRAILING = (8, 5, 3)
_STATES = ("spread", "depth", "imbalance", "order_flow")
_AGE = np.arange(10)[::-1]
Columns = dict[str, Floats]


def book_features(book: pl.DataFrame, seconds: float = 600) -> pl.DataFrame:
    """From `bid1`, `ask1`, `bid_size1`, `ask_size1`, the same for level 2, and `bid_size_deep`, `ask_size_deep`."""
    from outsample.feature_sets.book_kernel import sum_book

    best = _arrays(book, "bid1", "ask1", "bid_size1", "ask_size1")
    next_best = _arrays(book, "bid2", "ask2", "bid_size2", "ask_size2") if "bid2" in book else [a[:0] for a in best]
    deep = _arrays(book, "bid_size_deep", "ask_size_deep") if "bid_size_deep" in book else [a[:0] for a in best[2:]]
    windows, starts = _windows(book)
    [second] = _arrays(book, "second")
    counts, sums, squares, path = sum_book(starts, second, float(seconds), tuple(best), tuple(next_best), tuple(deep))
    return from_sums(windows, counts, sums, squares, path, two_levels="bid2" in book)


def from_sums(
    windows: Ints, counts: Floats, sums: Floats, squares: Floats, path: Floats, two_levels: bool
) -> pl.DataFrame:
    """The book's features from the arrays that `sum_book` describes."""
    columns = _volatilities("rv", squares[:, 0]) | _shape(counts, sums[:, 0], path)
    if two_levels:
        columns |= _volatilities("rv2", squares[:, 1]) | _volatilities("rv12", squares[:, 2])
    for series, name in enumerate(_STATES, 3):
        columns |= _state(name, counts, sums[:, series], squares[:, series])
    return _frame(windows, columns | {"updates": counts.sum(axis=1), "updates_late_early": _late_over_early(counts)})


def trade_features(trades: pl.DataFrame, seconds: float = 600, *, alone: bool = False) -> pl.DataFrame:
    """From `price`, `size` and, if present, `orders`. With no book they stand `alone`, and give `rv` as well."""
    from outsample.feature_sets.book_kernel import sum_trades

    windows, starts = _windows(trades)
    second, price, size = _arrays(trades, "second", "price", "size")
    counts, sums, squares, path = sum_trades(starts, second, float(seconds), price, size)
    volume, number = sums[:, 1].sum(axis=1), counts.sum(axis=1)
    orders = number
    if "orders" in trades:
        orders = np.add.reduceat(trades["orders"].fill_null(1).to_numpy(), starts[:-1], dtype=np.float64)
    columns = _volatilities("rv", squares[:, 0]) | _shape(counts, sums[:, 0], path) if alone else {}
    columns |= {
        "trade_rv": np.sqrt(squares[:, 0].sum(axis=1)),
        "trade_volume": volume,
        "trade_count": number,
        "trade_order_size": _ratio(volume, orders),
        "trade_volume_late_early": _late_over_early(sums[:, 1]),
        "trade_count_late_early": _late_over_early(counts),
    }
    return _frame(windows, columns)


def window_features(book: pl.DataFrame | None, trades: pl.DataFrame | None, seconds: float = 600) -> pl.DataFrame:
    """Both sets side by side, for the windows that have quotes; with no book, for those that have trades."""
    if book is None:
        assert trades is not None
        return trade_features(trades, seconds, alone=True)
    features = book_features(book, seconds)
    if trades is None:
        return features
    return (
        features.join(trade_features(trades, seconds), on="window", how="left", maintain_order="left")
        .with_columns(pl.col("trade_volume", "trade_count").fill_null(0))
        .with_columns(trade_volume_over_depth=pl.col("trade_volume") / pl.col("depth"))
    )


def _arrays(rows: pl.DataFrame, *names: str) -> list[Floats]:
    # Numba compiles anew for each mix of writable and read-only arrays.
    arrays = [rows[name].to_numpy() for name in names]
    for array in arrays:
        array.flags.writeable = False
    return arrays


def _windows(rows: pl.DataFrame) -> tuple[Ints, Ints]:
    """The windows' ids, and where each one's rows start, followed by the end."""
    window = rows["window"].to_numpy()
    starts = np.concatenate([[0], np.flatnonzero(window[1:] != window[:-1]) + 1, [len(window)]])
    return window[starts[:-1]].astype(np.int64), starts


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return np.divide(top, bottom, out=np.full(top.shape, np.nan), where=bottom > 0)


def _late_over_early(tenths: Floats) -> Floats:
    return _ratio(tenths[:, 5:].sum(axis=1), tenths[:, :5].sum(axis=1))


def _decay_weights(decays: tuple[int, ...]) -> tuple[list[str], Floats]:
    """Names, and a row of weights for each: heaviest at the window's end, or at its start."""
    weights = {f"end{d}": (d / 100) ** _AGE for d in decays} | {f"start{d}": (d / 100) ** _AGE[::-1] for d in decays}
    return list(weights), np.array([row / row.sum() for row in weights.values()])


def _volatilities(name: str, squares: Floats) -> Columns:
    """A change belongs to the tenth in which it ends, so the tenths' variances add up to the window's."""
    tenths = np.sqrt(squares).T
    names, weights = _decay_weights(DECAYS)
    return {
        name: np.sqrt(squares.sum(axis=1)),
        **{f"{name}_last{n}": np.sqrt(squares[:, -n:].sum(axis=1)) for n in _TRAILING},
        **{f"{name}_tenth{n}": values for n, values in enumerate(tenths, 1)},
        **{f"{name}_{decay}": values for decay, values in zip(names, weights @ tenths, strict=True)},
    }


def _deviation(rows: Floats, total: Floats, squares: Floats) -> Floats:
    return np.sqrt(np.maximum(squares / rows - np.square(total / rows), 0))


def _shape(counts: Floats, changes: Floats, path: Floats) -> Columns:
    high, low, total, squares, bipower, fourth, rises, falls = path.T
    rows = counts.sum(axis=1)
    return {
        "return": changes.sum(axis=1),
        "range": np.log(high / low),
        "deviation": _deviation(rows, total, squares),
        "bipower": np.sqrt(np.pi / 2 * bipower),
        "quarticity": (rows - 1) / 3 * fourth,
        "rv_up": np.sqrt(rises),
        "rv_down": np.sqrt(falls),
    }


def _state(name: str, counts: Floats, sums: Floats, squares: Floats) -> Columns:
    """Means are over updates. Signed series compare their size late and early, whatever their sign."""
    rows, total = counts.sum(axis=1), sums.sum(axis=1)
    names, weights = _decay_weights(_STATE_DECAYS)
    decayed = (weights @ sums.T) / (weights @ counts.T)
    return {
        name: total / rows,
        f"{name}_deviation": _deviation(rows, total, squares.sum(axis=1)),
        **{f"{name}_{decay}": values for decay, values in zip(names, decayed, strict=True)},
        f"{name}_late_early": _ratio(_late_over_early(np.abs(sums)), _late_over_early(counts)),
    }


def _frame(windows: Ints, columns: Columns) -> pl.DataFrame:
    narrow = {name: values if name == "rv" else values.astype(np.float32) for name, values in columns.items()}
    series = [pl.Series(name, values, nan_to_null=bool(np.isnan(values).any())) for name, values in narrow.items()]
    return pl.DataFrame([pl.Series("window", windows), *series])
