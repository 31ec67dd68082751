"""Tells the user's own code from installed libraries."""

import os
import sys
from pathlib import Path
from types import ModuleType


def is_installed(file: str) -> bool:
    return "-packages" in file or file.startswith((str(Path(os.__file__).parent), str(Path(__file__).parents[1])))


def users_modules() -> dict[Path, ModuleType]:
    """The loaded modules that the user wrote, by file."""
    files = ((getattr(module, "__dict__", {}).get("__file__"), module) for module in list(sys.modules.values()))
    return {Path(f): module for f, module in files if isinstance(f, str) and f.endswith(".py") and not is_installed(f)}
