"""`outsample features`."""

from pathlib import Path
from typing import Annotated, Any

import outsample
from outsample.cli.common import JOBS, READING, End, Start, command, option
from outsample.cli.volatility import Market, Trades, Values


def _show(result: Any) -> None:
    from rich.console import Console

    from outsample.reporting.terminal import show_bullets, text

    console, summary = Console(highlight=False), result.summary
    console.print(text(summary["headline"], "bold"))
    show_bullets(console, [notice["text"] for notice in summary["notices"]], "dim")
    console.print(text(f"Table: {summary['out']}" if summary["out"] else "Add --out FILE to save it."), soft_wrap=True)


@command([*JOBS, *READING], show=_show)
def features(
    path: Market,
    out: Annotated[Path | None, option(help="The .csv or .parquet file to write.", metavar="FILE")] = None,
    window: Annotated[
        str | None, option(help="The window, such as 10m or 1w. Without one, price bars give their indicators.")
    ] = None,
    trades: Trades = None,
    values: Values = None,
    start: Start = None,
    end: End = None,
    overwrite: Annotated[bool, option("--overwrite", help="Replace --out even if it holds something else.")] = False,
    **shared: Any,
) -> Any:
    """Write the feature table alone: a row per window, or indicators for each bar."""
    own = {"window": window, "trades": trades, "values": values, "overwrite": overwrite}
    return outsample.features(path, out=out, start=start, end=end, **own, **shared)
