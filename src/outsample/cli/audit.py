"""`outsample audit`."""

from typing import Annotated, Any

import typer

import outsample
from outsample.cli.common import READING, SEED, option
from outsample.cli.common import command as register


def _show(result: Any) -> None:
    from rich.console import Console

    from outsample.reporting.terminal import show_bullets, text

    console = Console(highlight=False)
    style = "bold red" if result.leaks else "bold yellow" if result.summary["random"] else "bold green"
    console.print(text(result.summary["headline"], style))
    show_bullets(console, result.sentences())


@register([*SEED, *READING], show=_show, status=lambda result: 1 if result.leaks else 0)
def audit(
    data: Annotated[str, typer.Argument(help="The CSV, Parquet or Feather file that your code reads.")],
    command: Annotated[str, option(help='Reads {data} and writes a table to {out}: "python mine.py {data} {out}".')],
    target: Annotated[
        list[str] | None, option(help="A label, such as a forward return, in the data or in the code's output.")
    ] = None,
    horizon: Annotated[
        int | None, option(help="How many rows later each --target is known.", default="as the data shows, or 1")
    ] = None,
    timeout: Annotated[float, option(help="Seconds allowed for each run of the command.")] = 300,
    jobs: Annotated[int | None, option(help="Runs of the command at a time.", default="a core each, up to 4")] = None,
    **shared: Any,
) -> Any:
    """Find look-ahead in your own code. Exits with 1 if there is any."""
    return outsample.audit(
        data, command=command, targets=target or (), horizon=horizon, timeout=timeout, jobs=jobs, **shared
    )
