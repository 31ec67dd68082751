"""Arguments in, a library call, output."""

import sys
from importlib import import_module

from outsample.cli.common import app

# Importing a module registers its commands; this is their order in the help.
_MODULES = (
    "demo",
    "momentum",
    "direction",
    "volatility",
    "returns",
    "evaluate",
    "run",
    "audit",
    "inspect",
    "features",
    "saved",
)


def main() -> None:
    # A terminal or pipe that is not UTF-8 may lack a letter of the user's names.
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    for module in _MODULES:
        import_module(f"outsample.cli.{module}")
    app(prog_name="outsample")
