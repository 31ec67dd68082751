"""`outsample run`."""

from typing import Annotated, Any

import typer

import outsample
from outsample.cli.common import OUTPUT, command


@command(OUTPUT)
def run(
    study: Annotated[str, typer.Argument(help="A study file in TOML. Any code that it names is run.")],
    **shared: Any,
) -> Any:
    """Test your own data, features and models, or repeat a saved study."""
    return outsample.run(study, **shared)
