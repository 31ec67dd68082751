"""`outsample volatility`."""

from typing import Annotated, Any

import typer

import outsample
from outsample.cli.common import RUN, End, Start, command, option

Market = Annotated[str, typer.Argument(help="Order books, the Optiver folder, price bars or realized variance.")]
Trades = Annotated[str | None, option(help="A file of trades to go with the book.", metavar="FILE")]
Values = Annotated[
    str | None, option(help="What the table holds, if its names do not say: prices, variance or volatility.")
]


@command(RUN)
def volatility(
    path: Market,
    window: Annotated[
        str | None, option(help="The window, such as 10m, 1d or 1w.", default="10m for books, else by bar size")
    ] = None,
    metric: Annotated[
        str | None, option(help="rmspe, qlike, mse or rmse.", default="rmspe for books, else qlike")
    ] = None,
    min_train: Annotated[
        int | None, option(help="Windows before the first forecast.", default="500 intraday, 1000 days, 150 weeks")
    ] = None,
    trades: Trades = None,
    values: Values = None,
    start: Start = None,
    end: End = None,
    **shared: Any,
) -> Any:
    """How much will the price move in the next window?"""
    own = {"window": window, "metric": metric, "min_train": min_train, "trades": trades, "values": values}
    return outsample.volatility(path, start=start, end=end, **own, **shared)
