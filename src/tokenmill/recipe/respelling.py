"""Spelling the options in errors and warnings as keywords, for callers in Python.

Every message is written once, with flags. A public function respells it on the way out, so that
`--on-error skip` becomes `on_error="skip"`. Quoted text, commands in backticks and the names of
files and fields are left as they are.
"""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

from tokenmill.errors import TokenmillError
from tokenmill.recipe.command_options import options_of_group
from tokenmill.recipe.groups import GROUPS
from tokenmill.recipe.options import Option

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

# The flags that stand for a function's arguments, and not for declared options.
_ARGUMENTS = {
    "-o": "output",
    "--output": "output",
    "-t": "tokenizer",
    "--tokenizer": "tokenizer",
    "--counts": "counts",
    "--html": "html",
    "--on": "inputs",
    "--to": "to",
    "--weights": "weights",
}
# The values that messages suggest for options that take any text. Any other word after such a
# flag is part of the sentence.
_SUGGESTED_VALUES = {
    "by": "input",
    "clean_with": "MODULE:FUNCTION",
    "encoding": r"(?:utf|cp|iso|latin)[\w-]*",
    "preset": "merges-bin",
    "split": "all",
    "syllabifier": "MODULE:FUNCTION",
    "text_field": "translation",
}
_MAX_ITEMS_SEARCHED = 10_000  # a longer collection is data, and not a list of names

_FLAG = r"(?<![^\s(])(?:--[a-z][a-z-]*|-[ot])(?![\w/=-]|\.\w)"
_END_OF_WORD = r"(?![\w/-]|\.\w)"
_QUOTED = r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(?!\w)"""
_VERBATIM = [
    _QUOTED,
    r"`[^`]*`",
    # A path, which may have spaces, and so runs to the end of its clause.
    r"(?<=\w/).*?(?=[:,;] |$)",
    # The name of a file that a message begins with.
    r"^[^:,;']*\.\w+(?=: |, \w+ \d)",
    # The fields that a record has instead, which are listed without quotes.
    r"there is no field .*",
]

_is_command_line = ContextVar("is_command_line", default=False)


@contextmanager
def keeping_flags() -> Iterator[None]:
    """Leave messages as they are, even those of the public classes that a command's job uses."""
    token = _is_command_line.set(True)
    try:
        yield
    finally:
        _is_command_line.reset(token)


def respells_errors(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Make a public function's errors spell options as keywords."""

    @wraps(function)
    def wrapper(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        try:
            return function(*args, **kwargs)
        except TokenmillError as error:
            given = [args, kwargs]
            error.problem = as_keywords(error.problem, given)
            error.remedy = as_keywords(error.remedy, given)
            error.args = tuple(
                as_keywords(item, given) if isinstance(item, str) else item for item in error.args
            )
            raise

    return wrapper


def as_keywords(message: str, given: object = ()) -> str:
    """Return a message with its flags spelled as keywords.

    `given` holds the caller's arguments. Where the message repeats one, it is not changed.
    """
    if _is_command_line.get() or not re.search(_FLAG, message):
        return message
    own_texts = sorted(set(_texts_with_flags(given)), key=len, reverse=True)
    verbatim = [rf"(?<![\w-]){re.escape(text)}(?![\w-])" for text in own_texts] + _VERBATIM
    scanner = re.compile("|".join([*verbatim, f"(?P<flag>{_FLAG})"]))

    parts: list[str] = []
    copied = 0  # how much of the message `parts` covers
    position = 0
    while found := scanner.search(message, position):
        position = found.end()
        option = _options_by_flag().get(found["flag"])
        if option is None:  # verbatim text, or another program's flag
            continue
        between = message[copied : found.start()]
        # Flags in a row become a list of arguments.
        parts.append(", " if parts and between == " " else between)
        spelled, length = _spell(option, message[: found.start()], message[position:])
        parts.append(spelled)
        position += length
        copied = position
    return "".join(parts) + message[copied:]


def _texts_with_flags(value: object) -> Iterator[str]:
    """Yield the strings and paths in a caller's arguments that have what looks like a flag."""
    if isinstance(value, str | os.PathLike):
        text = os.fsdecode(value)
        if re.search(_FLAG, text):
            yield text
    elif isinstance(value, dict):
        # Documents are only ever quoted in messages.
        yield from _texts_with_flags([item for key, item in value.items() if key != "texts"])
    elif isinstance(value, list | tuple | set) and len(value) <= _MAX_ITEMS_SEARCHED:
        for item in value:
            yield from _texts_with_flags(item)


@cache
def _options_by_flag() -> Mapping[str, Option]:
    """Return what each flag stands for. `--no-NAME` is an option whose default is True."""
    options = {flag: Option(name, Any, None, "", "") for flag, name in _ARGUMENTS.items()}
    for group in GROUPS:
        if group == "load":  # other groups declare these too, with their choices
            continue
        for option in options_of_group(group).values():
            options[option.flag] = option
            if option.type is bool:
                options[option.negated_flag] = Option(option.name, bool, True, "", "")
    return options


def _spell(option: Option, before: str, after: str) -> tuple[str, int]:
    """Spell one flag, and the values that follow it. Also return how much of `after` they take."""
    is_refused = after.startswith(" cannot be ")
    if option.type is bool:
        if not (is_refused or before.endswith((" no ", "another "))):
            return f"{option.name}={not option.default}", 0
    elif value := _read_value(option, after, " "):
        literal, length = value
        spelled = f"{option.name}={literal}"
        # Each alternative gets the keyword too, so that any one of them can be copied.
        while separator := re.match(r", or |, | or ", after[length:]):
            other = _read_value(option, after[length:], separator[0], is_alternative=True)
            if other is None:
                break
            spelled += f"{separator[0]}{option.name}={other[0]}"
            length += other[1]
        return spelled, length
    # Backticks tell a name such as `where` from the words around it.
    is_clear = is_refused or "_" in option.name
    return option.name if is_clear else f"`{option.name}`", 0


def _read_value(
    option: Option, text: str, prefix: str, is_alternative: bool = False
) -> tuple[str, int] | None:
    """Read a value that follows `prefix`. Return it as Python, and the length of what was read."""

    def read(pattern: str) -> re.Match[str] | None:
        return re.match(f"{re.escape(prefix)}({pattern}){_END_OF_WORD}", text)

    words = _SUGGESTED_VALUES.get(option.name) or "|".join(map(re.escape, option.choices))
    if words and (found := read(words)):
        return f'"{found[1]}"', found.end()
    if is_alternative:
        return None
    if found := read("none"):
        return "None" if option.none_unsets else '"none"', found.end()
    if found := read(r"\d{1,3}(?:,\d{3})+|\d+(?:\.\d+)?"):
        return found[1].replace(",", ""), found.end()
    if found := read(r"\d+(?:\.\d+)?[A-Za-z]+"):  # a count or a size, with its suffix
        return f'"{found[1]}"', found.end()
    if found := read("SRC TGT"):
        return "(SRC, TGT)", found.end()
    if found := read(f"{_QUOTED}|[A-Z]{{3,}}"):  # a string, or a placeholder such as FILE
        return found[1], found.end()
    return None
