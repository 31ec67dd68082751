"""Arguments in, a library call, output."""

from importlib import import_module

from outsample.cli.common import app

# Importing a module registers its commands; this is their order in the help.
_MODULES = ("demo", "momentum", "direction", "volatility", "returns", "evaluate", "run", "audit", "inspect", "features", "saved")


def main() -> None:
    for module in _MODULES:
        import_module(f"outsample.cli.{module}")
    app(prog_name="outsample")
