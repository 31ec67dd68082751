"""`outsample predict` and `outsample report`: the commands that start from a saved run."""

from pathlib import Path
from typing import Annotated, Any

import typer

import outsample
from outsample.cli.common import JOBS, READING, command, option, skip_sklearn

Run = Annotated[Path, typer.Argument(help="A run folder, as written with --out.")]


def _show(result: Any) -> None:
    from outsample.reporting.terminal import show_prediction

    show_prediction(result.summary, result.forecasts)


@command([*JOBS, *READING], show=_show)
def predict(
    run: Run,
    data: Annotated[str, typer.Argument(help="The run's data, extended to today.")],
    model: Annotated[str | None, option(help="A model of the run.", default="its best")] = None,
    log: Annotated[
        Path | None, option(help="Append to this CSV, for `evaluate` to score later.", metavar="FILE")
    ] = None,
    trades: Annotated[
        str | None, option(help="The trades that go with a new book.", default="the run's file", metavar="FILE")
    ] = None,
    allow_code: Annotated[bool, option("--allow-code", help="Run the code that the run's study file names.")] = False,
    **shared: Any,
) -> Any:
    """Forecast from the newest data with a saved run."""
    from outsample.runs.load import load_summary

    if load_summary(run)["study"] != "custom":
        skip_sklearn()
    return outsample.predict(run, data, model=model, log=log, trades=trades, allow_code=allow_code, **shared)


@command()
def report(run: Run) -> Any:
    """Redraw a saved run's report."""
    return outsample.report(run)
