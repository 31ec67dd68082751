"""`outsample demo`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import outsample
from outsample.cli.common import OUTPUT, command


@command(OUTPUT)
def demo(
    study: Annotated[str, typer.Argument(help="momentum, direction, volatility or returns.")] = "momentum",
    **shared: Any,
) -> Any:
    """Run a study on bundled data, and save it in runs/demo-STUDY."""
    return outsample.demo(study, **{"out": Path("runs", f"demo-{study}"), **shared})
