"""`outsample inspect`."""

from typing import Annotated, Any

import typer

import outsample
from outsample.cli.common import READING, command


def _show(result: Any) -> None:
    from rich.console import Console
    from rich.table import Table

    from outsample.reporting.terminal import show_bullets, text

    console = Console(highlight=False)
    console.print(text(result.summary["source"], "bold"))
    facts = Table.grid(padding=(0, 2))
    for heading, value in result.facts().items():
        facts.add_row(text(heading, "dim"), text(value))
    console.print(facts)
    show_bullets(console, [notice["text"] for notice in result.summary["notices"]])


@command(READING, show=_show)
def inspect(
    file: Annotated[str, typer.Argument(help="A price file, a folder or pattern of them, or yahoo:SYMBOL.")],
    **shared: Any,
) -> Any:
    """What is read from a price file, and how."""
    return outsample.inspect(file, **shared)
