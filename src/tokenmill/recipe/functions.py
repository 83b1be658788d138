"""A user's function as an option's value. Files record its name, but cannot make us call it."""

import os
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from tokenmill.errors import UsageError

_BUILT_IN = ("spelling", "pyphen")
_imported: set[str] = set()  # the modules in which functions have been looked for


class NamedFunction(str):
    """The name `module:function`, with the function that the caller passed under it."""

    function: Callable[..., Any]


class _WorkingFolderFinder:
    """An import hook that finds top-level modules in the working folder."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if path is not None:  # a submodule, which is found through its package
            return None
        return PathFinder.find_spec(name, [os.getcwd()])


def is_built_in(name: str) -> bool:
    """Tell whether a name, such as `pyphen:de`, is that of a syllabifier of our own."""
    return name.partition(":")[0] in _BUILT_IN


def has_users_modules() -> bool:
    """Tell whether a user's module has been imported for a function that it holds."""
    return bool(_imported)


def from_caller(value: object) -> str:
    """Return a built-in syllabifier's name as it is, and any other value as `named_function`."""
    if isinstance(value, str) and not isinstance(value, NamedFunction) and is_built_in(value):
        return value
    return named_function(value, "spelling, pyphen:LANGUAGE or MODULE:FUNCTION")


def named_function(value: object, forms: str = "MODULE:FUNCTION") -> NamedFunction:
    """Return the name of a function or a `module:function`, with the function attached.

    Only pass the value of a keyword or a flag, and never one from a file: this imports the module
    that it names. `forms` are the ways to write the value, for an error.
    """
    if isinstance(value, NamedFunction):
        return value
    if callable(value):
        owner = value if hasattr(value, "__qualname__") else type(value)
        named = NamedFunction(f"{owner.__module__}:{owner.__qualname__}")
        named.function = value
    else:
        named = NamedFunction(value)
        named.function = _find_function(named, forms)
    return named


def _find_function(name: str, forms: str) -> Callable[..., Any]:
    module_name, _, attributes = name.partition(":")
    found: object = None
    if "/" in module_name or (module_name.endswith(".py") and os.path.isfile(module_name)):
        raise UsageError(
            f"{name} names a file, not a module",
            f"Write {Path(module_name).stem}:{attributes or 'FUNCTION'}, and start in its folder "
            "or put that in PYTHONPATH.",
        )
    if attributes:
        try:
            found = _import(module_name)
            for attribute in attributes.split("."):
                found = getattr(found, attribute)
        except (ImportError, AttributeError, ValueError, TypeError) as error:
            remedy = "Check it, and PYTHONPATH."
            raise UsageError(f"{name} cannot be found: {error}", remedy) from None
    if not callable(found):
        raise UsageError(f"{name} is not a function", f"Write {forms}.")
    return found


def _import(module_name: str) -> ModuleType:
    """Import an installed module, or else one in the working folder.

    The hook lasts for this import only, so that the caller's later imports are not affected.
    """
    _imported.add(module_name)
    finder = _WorkingFolderFinder()
    sys.meta_path.append(finder)
    try:
        return import_module(module_name)
    except SystemExit:  # which would pass for the job's own, even with exit code 0
        raise UsageError(
            f"the module {module_name} exits when it is imported",
            'Put what it runs as a script under if __name__ == "__main__".',
        ) from None
    finally:
        sys.meta_path.remove(finder)
