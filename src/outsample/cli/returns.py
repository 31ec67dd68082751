"""`outsample returns`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import outsample
from outsample.cli.common import RUN, command, numbers, option

Axis = list[str] | None


@command(RUN)
def returns(
    train: Annotated[str, typer.Argument(help="A training file in the Winton layout, or minute bars.")],
    test: Annotated[Path | None, option(help="A test file to write submission.csv for.", metavar="FILE")] = None,
    group: Annotated[str | None, option(help="The column whose rows share a fold.", default="Feature_7")] = None,
    folds: Annotated[int | None, option(help="Folds of whole groups.", default=5)] = None,
    preset: Annotated[
        str | None, option(help="XGBoost's settings: weak-signal or published.", default="weak-signal")
    ] = None,
    size: Annotated[Axis, option(help="Reservoir sizes to sweep.", default="30,65,130,260", metavar="N,...")] = None,
    radius: Annotated[
        Axis, option(help="Spectral radii to sweep.", default="0.5,0.9,1.25,1.6", metavar="X,...")
    ] = None,
    leak: Annotated[Axis, option(help="Leak rates to sweep.", default="0.1,0.3,0.6,1", metavar="X,...")] = None,
    large: Annotated[float | None, option(help="The quantile above which a move is large.", default=0.9)] = None,
    **shared: Any,
) -> Any:
    """Can the next hour's and the next days' returns be forecast better than by zero?"""
    return outsample.returns(
        train,
        test=test and test.expanduser().absolute(),
        group=group,
        folds=folds,
        preset=preset,
        sizes=numbers("--size", size),
        radii=numbers("--radius", radius, float),
        leaks=numbers("--leak", leak, float),
        large=large,
        **shared,
    )
