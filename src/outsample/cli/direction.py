"""`outsample direction`."""

from typing import Annotated, Any

import typer

import outsample
from outsample.cli.common import RUN, End, Start, command, option

_WEIGHT_HELP = "How much a rise counts in training. Above 1 favours recall, and distorts the probabilities."


@command(RUN)
def direction(
    bars: Annotated[str, typer.Argument(help="A file of price bars, a folder or pattern of them, or yahoo:SYMBOL.")],
    horizon: Annotated[int | None, option(help="Bars ahead to forecast.", default=1)] = None,
    cost_bps: Annotated[float | None, option(help="Cost of each buy or sale, in basis points.", default=5)] = None,
    short: Annotated[bool, option("--short", help="Let the trading check sell short, instead of going flat.")] = False,
    positive_weight: Annotated[float | None, option(help=_WEIGHT_HELP, default=1)] = None,
    min_train: Annotated[int | None, option(help="Bars to learn from before the first forecast.", default=500)] = None,
    start: Start = None,
    end: End = None,
    **shared: Any,
) -> Any:
    """Will the next bar rise, and is that worth trading?"""
    own = {"horizon": horizon, "cost_bps": cost_bps, "short": short, "positive_weight": positive_weight}
    return outsample.direction(bars, min_train=min_train, start=start, end=end, **own, **shared)
