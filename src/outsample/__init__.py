"""Does this forecast really beat doing nothing, and where does it fail?"""

from importlib import import_module
from typing import Any

# Names load on first use, so that `outsample --help` imports no numerical library.
_HOMES = {
    "InputError": "core.errors",
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'outsample' has no attribute {name!r}")
    return getattr(import_module(f"outsample.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
