"""The declared options as keywords of the Python functions: their types, defaults and help.

The functions take `**options`, since an option that was passed overrides a recipe even if it has
its default value. `describes_options` spells that out for `help` and `inspect.signature`, and the
generated `recipe.keywords` does so for editors and type checkers.
"""

import inspect
import textwrap
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from typing import Any, TypeVar, get_args

from tokenmill.recipe.command_options import options_of_group
from tokenmill.recipe.groups import GROUPS
from tokenmill.recipe.options import NO_DEFAULT, Option
from tokenmill.recipe.quantities import parse_count, parse_size

Function = TypeVar("Function", bound=Callable[..., Any])

_DOCSTRING_WIDTH = 92
_QUIET_HELP = "show no progress and no summary, unless `verbose` is passed alone"


def keywords_of(group: str) -> list[Option]:
    """Return a group's options as the Python functions have them."""
    options = dict(options_of_group(group))
    if "quiet" in options:  # unlike a command, a function is quiet by default
        options["quiet"] = replace(options["quiet"], default=True, help=_QUIET_HELP)
    return list(options.values())


def annotation_of(option: Option) -> str:
    """Return the type of what a keyword accepts, in the names of `recipe.value_types`."""
    if option.accepts:
        return option.accepts
    if option.repeats:
        return "Strings"
    if option.choices and not option.among:  # those of a catalog may grow, so they stay `str`
        return f"Literal[{', '.join(map(repr, option.choices))}]"
    stored_types = get_args(option.type) or (option.type,)
    if option.parse is parse_count:
        annotation = "Count"
    elif option.parse is parse_size:
        annotation = "Size"
    else:
        annotation = {bool: "bool", str: "str", int: "Integer", float: "Fraction"}[stored_types[0]]
    if option.several:
        annotation += f" | Sequence[{annotation}]"
    if type(None) in stored_types:
        annotation += " | None"
    return annotation


def meaning_of(option: Option) -> str:
    """Return an option's help as sentences, with its choices and its default."""
    sentences = [f"{option.help[0].upper()}{option.help[1:]}."]
    if option.choices:
        choices = ", ".join(f'"{choice}"' for choice in option.choices)
        sentences.append(f"{'Any' if option.repeats else 'One'} of {choices}.")
    elif option.repeats:
        sentences.append("Takes one or a sequence.")
    if option.default is not NO_DEFAULT and "(default" not in option.help:
        sentences.append(f"Default: `{option.default!r}`.")
    return " ".join(sentences)


def describes_options(groups: Iterable[str]) -> Callable[[Function], Function]:
    """Return a decorator that names these groups' options in a signature and a docstring.

    They take the place of `**options`. What the function does is unchanged.
    """

    def describe(function: Any) -> Any:
        signature = inspect.signature(function)
        parameters = [each for each in signature.parameters.values() if each.name != "options"]
        sections = [inspect.cleandoc(function.__doc__ or "")]
        for group in groups:
            parameters += _parameters(group)
            sections.append(_docstring_section(group))
        function.__signature__ = signature.replace(parameters=parameters)
        function.__doc__ = "\n\n".join(sections)
        del function.__annotations__["options"]  # its type is imported only by type checkers
        return function

    return describe


@cache
def _parameters(group: str) -> list[inspect.Parameter]:
    return [
        inspect.Parameter(
            option.name,
            inspect.Parameter.KEYWORD_ONLY,
            default=option.default,
            annotation=annotation_of(option),
        )
        for option in keywords_of(group)
    ]


@cache
def _docstring_section(group: str) -> str:
    lines = [f"Options for {GROUPS[group]}:"]
    for option in keywords_of(group):
        lines += textwrap.wrap(
            f"{option.name}: {meaning_of(option)}",
            _DOCSTRING_WIDTH,
            initial_indent=" " * 4,
            subsequent_indent=" " * 8,
            break_on_hyphens=False,
        )
    return "\n".join(lines)
