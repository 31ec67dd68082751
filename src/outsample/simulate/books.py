"""Seeded order books: stochastic volatility, a market factor, and quotes on a grid of ticks."""

from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl

from outsample.core.arrays import Floats
from outsample.simulate.prices import carried_over

SECONDS = 600
_TICK = 0.01
_SESSION = 39  # Windows from 09:30 to 16:00.


def _persistent(generator: np.random.Generator, steps: int, memory: float, spread: float) -> Floats:
    values = generator.normal(0, spread, steps)
    values[1:] *= np.sqrt(1 - memory**2)
    return carried_over(values, memory)


def simulate_stock(stock: int, windows: int, seed: int = 0, updates: int = 390) -> pl.DataFrame:
    """Consecutive ten-minute windows of about `updates` rows, on whole seconds.

    Columns are `window`, `second`, two levels of quotes, and `trade_price`, `trade_size` and `order_count`
    where a trade came with the update. Stocks with the same seed share their market's shocks and volatility.
    """
    market, own = np.random.default_rng([seed, 0]), np.random.default_rng([seed, stock + 1])
    minutes, seconds = windows * 10, windows * SECONDS
    mood = _persistent(market, minutes, 0.995, 0.4) + _persistent(own, minutes, 0.93, 0.3)
    mood += 0.5 * np.exp(-(np.arange(minutes) % (_SESSION * 10)) / 40)
    shocks = 0.5 * market.standard_normal(seconds) + 0.87 * own.standard_normal(seconds)
    level = np.exp(mood).repeat(60)
    value = own.uniform(30, 150) * np.exp(np.cumsum(own.uniform(4e-5, 9e-5) * level * shocks))
    at = np.flatnonzero(own.random(seconds) < updates / SECONDS * level**0.2 / 1.03)
    rows, level = len(at), level[at]
    spread = 1 + own.poisson(0.7 * level)
    bid = np.maximum(np.round(value[at] / _TICK - spread / 2), 3)
    ticks = {"bid_price1": bid, "ask_price1": bid + spread, "bid_price2": bid - 1, "ask_price2": bid + spread + 1}
    sizes = {name.replace("price", "size"): np.ceil(own.exponential(200 / np.sqrt(level))) for name in ticks}
    orders = 1 + own.poisson(1.5, rows)
    trades = {
        "trade_price": (bid + spread * own.integers(0, 2, rows)) * _TICK,
        "trade_size": orders * own.integers(1, 100, rows),
        "order_count": orders,
    }
    traded = pl.Series(own.random(rows) < 0.2 * np.sqrt(level))
    quotes = {name: values * _TICK for name, values in ticks.items()} | sizes
    frame = pl.DataFrame({"window": at // SECONDS, "second": at % SECONDS, **quotes, **trades})
    return frame.with_columns(pl.when(traded).then(pl.col(*trades)))


def simulate_books(stocks: int = 4, days: int = 5, seed: int = 0, updates: int = 200) -> pl.DataFrame:
    """Timestamped books with a `symbol`, from 09:30 to 16:00 on consecutive days."""
    window = pl.col("window")
    elapsed = pl.duration(days=window // _SESSION, seconds=window % _SESSION * SECONDS + pl.col("second"))
    return pl.concat(
        simulate_stock(stock, days * _SESSION, seed, updates).select(
            (datetime(2024, 1, 1, 9, 30) + elapsed).alias("time"),
            pl.lit(f"SIM{stock}").alias("symbol"),
            pl.exclude("window", "second"),
        )
        for stock in range(stocks)
    )


def write_optiver(
    folder: str | Path, stocks: int = 4, windows: int = 200, test_windows: int = 0, seed: int = 0, updates: int = 390
) -> Path:
    """A folder laid out like the competition's. Each window's target is the volatility of the next, unseen one."""
    folder, total = Path(folder), windows + test_windows
    ids = pl.Series(np.random.default_rng(seed).permutation(total) + 1)
    wap = (pl.col("bid_price1") * pl.col("ask_size1") + pl.col("ask_price1") * pl.col("bid_size1")) / (
        pl.col("bid_size1") + pl.col("ask_size1")
    )
    targets = []
    for stock in range(stocks):
        rows = simulate_stock(stock, 2 * total, seed, updates)
        rows = rows.with_columns(time_id=ids.gather(rows["window"] // 2), seen=pl.col("window") % 2 == 0)
        unseen = rows.filter(~pl.col("seen")).group_by("time_id").agg(target=wap.log().diff().pow(2).sum().sqrt())
        targets.append(unseen.select(pl.lit(stock).alias("stock_id"), "time_id", "target").sort("time_id"))
        seen = rows.filter("seen").sort("time_id", maintain_order=True)
        _write_stock(folder, "train", stock, seen.filter(pl.col("time_id") <= windows))
        if test_windows:
            _write_stock(folder, "test", stock, seen.filter(pl.col("time_id") > windows))
    listed = pl.concat(targets)
    listed.filter(pl.col("time_id") <= windows).write_csv(folder / "train.csv")
    if test_windows:
        test = listed.filter(pl.col("time_id") > windows).drop("target")
        test.with_columns(row_id=pl.format("{}-{}", "stock_id", "time_id")).write_csv(folder / "test.csv")
    return folder


def _write_stock(folder: Path, split: str, stock: int, rows: pl.DataFrame) -> None:
    keys = pl.col("time_id").cast(pl.Int16), pl.col("second").cast(pl.Int16).alias("seconds_in_bucket")
    book = rows.select(*keys, pl.col(r"^.*_price\d$").cast(pl.Float32), pl.col(r"^.*_size\d$").cast(pl.Int32))
    trades = rows.drop_nulls("trade_price").select(
        *keys,
        price=pl.col("trade_price").cast(pl.Float32),
        size=pl.col("trade_size").cast(pl.Int32),
        order_count=pl.col("order_count").cast(pl.Int16),
    )
    for kind, frame in (("book", book), ("trade", trades)):
        path = folder / f"{kind}_{split}.parquet/stock_id={stock}/part.parquet"
        frame.write_parquet(path, compression="snappy", mkdir=True)
