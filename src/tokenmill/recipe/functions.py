"""A user's function as an option's value. Files record its name, but cannot make us call it."""

import sys
from collections.abc import Callable
from functools import reduce
from importlib import import_module
from typing import Any

from tokenmill.errors import UsageError

_BUILT_IN = ("spelling", "pyphen")


class NamedFunction(str):
    """The name `module:function`, with the function that the caller passed under it."""

    function: Callable[..., Any]


def is_built_in(name: str) -> bool:
    return name.partition(":")[0] in _BUILT_IN


def from_caller(value: object) -> str:
    """For a keyword or a flag only: this imports the module that `value` names."""
    if isinstance(value, NamedFunction) or (isinstance(value, str) and is_built_in(value)):
        return value
    if callable(value):
        owner = value if hasattr(value, "__qualname__") else type(value)
        named = NamedFunction(f"{owner.__module__}:{owner.__qualname__}")
        named.function = value
    else:
        named = NamedFunction(value)
        named.function = _find(named)
    return named


def _find(name: str) -> Callable[..., Any]:
    module, _, path = name.partition(":")
    if "" not in sys.path:
        sys.path.append("")  # the working folder, after the installed packages
    try:
        found: Any = reduce(getattr, path.split("."), import_module(module)) if path else None
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise UsageError(f"{name} cannot be found: {error}", "Check it, and PYTHONPATH.") from None
    if not callable(found):
        raise UsageError(
            f"{name} is no function", "Write spelling, pyphen:LANGUAGE or MODULE:FUNCTION."
        )
    function: Callable[..., Any] = found
    return function
