"""`outsample momentum`."""

from typing import Annotated, Any

import typer

import outsample
from outsample.cli.common import RUN, End, Start, command, numbers, option

Axis = list[str] | None


@command(RUN)
def momentum(
    prices: Annotated[str, typer.Argument(help="A price file, a folder or pattern of them, or yahoo:SYMBOL.")],
    start: Start = None,
    end: End = None,
    period: Annotated[str | None, option(help="The bar to study, such as 1d, 1w or 1mo.", default="1w")] = None,
    lookback: Annotated[
        Axis, option(help="Periods in the trailing return.", default="3,6,9,12", metavar="N,...")
    ] = None,
    horizon: Annotated[Axis, option(help="Periods in the forward return.", default="3,6,9,12", metavar="N,...")] = None,
    train: Annotated[Axis, option(help="Known labels in each fit.", default="3,5,8,13,21", metavar="N,...")] = None,
    step: Annotated[Axis, option(help="Periods between refits.", default="1,2,3,4", metavar="N,...")] = None,
    **shared: Any,
) -> Any:
    """Do past returns forecast future ones?"""
    return outsample.momentum(
        prices,
        start=start,
        end=end,
        period=period,
        lookbacks=numbers("--lookback", lookback),
        horizons=numbers("--horizon", horizon),
        trains=numbers("--train", train),
        steps=numbers("--step", step),
        **shared,
    )
