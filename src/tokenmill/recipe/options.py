"""Options as data: one declaration gives the flag, the keyword, the check and the help."""

import json
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import field, fields, replace
from datetime import date
from functools import cache
from typing import Any, Literal, NamedTuple, TypeVar, get_args, get_origin

from tokenmill.errors import UsageError, suggest
from tokenmill.frozen import frozen_value
from tokenmill.recipe.quantities import parse_count, parse_size

Value = TypeVar("Value")

_MAX_INT64 = 2**63 - 1
NO_DEFAULT: Any = ...  # of an option that has to be given, directly or by a recipe
# What other tools call our options, where the closest spelling is another option's.
OTHER_NAMES = {
    "special_tokens": "special",
    "new_special_tokens": "special",
    "additional_special_tokens": "special",
    "extra_ids": "sentinels",
    "share": "weight",
    **{f"{role}_token": role for role in ("pad", "unk", "bos", "eos", "cls", "sep", "mask")},
}


class Check(NamedTuple):
    """A test that an option's value has to pass."""

    passes: Callable[[Any], bool]
    expected: str  # what the test asks for, in words


ASSIGNMENTS = Check(
    lambda items: all(re.match(r"\w+=", item) for item in items), "a name, =, and a value"
)


def assignments(items: Iterable[str]) -> dict[str, Any]:
    """Read NAME=VALUE items. A value is JSON, or Python's True, False or None, or else text."""
    constants = {"True": True, "False": False, "None": None}
    values = {}
    for item in items:
        name, _, text = item.partition("=")
        try:
            values[name] = json.loads(text, parse_constant=str)
        except (ValueError, RecursionError):
            values[name] = constants.get(text, text)
    return values


@frozen_value
class Option:
    """One option: its name, type, default, check and help."""

    name: str
    type: Any  # of the converted value
    default: Any
    group: str
    help: str
    metavar: str = ""  # what stands for its value in help
    parse: Callable[[str], Any] | None = None  # reads a value that is given as text
    check: tuple[Callable[[Any], bool], str] | None = None  # a `Check`, or a pair like one
    none_unsets: bool = True  # whether "none" takes back what a preset has set
    also: str = ""  # a second group that has it
    also_with: Mapping[str, Any] | None = None  # what is different about it in that group
    accepts: str = ""  # the type of its keyword, if that does not follow from its own
    everyday: bool | tuple[str, ...] = False  # whether --help shows it, or for which commands
    several: bool = False  # whether it also takes a list, which becomes a sorted tuple
    joined_by_commas: bool = False  # whether one text may hold several of its values
    # Whether stored recipes leave out its default, so that they stay as they were without it.
    stored_if_set: bool = False
    among: Callable[[], Iterable[str]] | None = None  # its choices, if its type does not list them

    @property
    def flag(self) -> str:
        """Its name on the command line."""
        return flag_of(self.name)

    @property
    def negated_flag(self) -> str:
        """The flag that turns it off, if it is a switch."""
        return flag_of(f"no_{self.name}")

    @property
    def repeats(self) -> bool:
        """Whether it may be given several times, and so holds a tuple."""
        return get_origin(self.type) is tuple

    @property
    def choices(self) -> tuple[str, ...]:
        """The values that it may have, or none if it is not limited to a list."""
        if self.among:
            return tuple(self.among())
        item_type = get_args(self.type)[0] if self.repeats else self.type
        return get_args(item_type) if get_origin(item_type) is Literal else ()

    @property
    def shown_default(self) -> str:
        """Its default as help spells it, or an empty string if it is off or required."""
        if self.default is None or self.default is False or self.default is NO_DEFAULT:
            return ""
        return ", ".join(self.default) if self.repeats else str(self.default)

    @property
    def description(self) -> str:
        """Its help, with its choices and whether it repeats."""
        text = self.help
        if len(self.choices) > 1:
            text += f": {', '.join(self.choices)}"
        if self.repeats:
            text += "; repeats"
        return text

    def is_everyday(self, command: str) -> bool:
        """Tell whether the command's `--help` shows it. `--help-all` shows every option."""
        if isinstance(self.everyday, bool):
            return self.everyday
        return command in self.everyday

    def convert(self, value: object) -> Any:
        """Check a value from Python or the command line, and return it in the option's type."""
        if self.several:
            if isinstance(value, str):
                return self._convert_several(self._split_numbers(value))
            if isinstance(value, list | tuple | range) and value:
                return self._convert_several(value)
        return self._convert_one(value)

    def _split_numbers(self, text: str) -> list[str]:
        """Split a text at its commas, unless they could be separators of thousands."""
        if re.fullmatch(r"\d{1,3}(,\d{3})+", text):
            raise UsageError(
                f"{self.flag} {text!r} could be one number or several",
                "For one, leave out the commas. For several, write them as in 0.5k,0.8k.",
            )
        return text.split(",")

    def _convert_several(self, values: Iterable[object]) -> Any:
        """Return the distinct values as a sorted tuple, or the value itself if there is one."""
        stripped = (item.strip() if isinstance(item, str) else item for item in values)
        distinct = sorted(set(map(self._convert_one, stripped)))
        return tuple(distinct) if len(distinct) > 1 else distinct[0]

    def _convert_one(self, value: object) -> Any:
        import msgspec  # not at the top, so that help is quick

        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        elif isinstance(value, date):  # as YAML reads one
            value = value.isoformat()
        if self.repeats:
            value = self._as_list(value)
        if value == "none" and self.none_unsets and self._is_off_by_default:
            return self.default
        self._check_choices(value if isinstance(value, list | tuple) else [value])
        try:
            if self.parse and isinstance(value, str):
                value = self.parse(value)
            elif self.type is float and isinstance(value, str):
                value = float(value)
            elif hasattr(value, "item"):  # a NumPy number
                value = value.item()
            converted = msgspec.convert(value, self.type, strict=False)
            msgspec.json.encode(converted)  # text from a shell need not be Unicode
            if self.check and converted is not None:
                passes, expected = self.check
                if not passes(converted):
                    raise ValueError(f"expected {expected}")
        except ValueError as error:
            reason = str(error).replace("`", "").replace("Expected", "expected")
            remedy = "Write true or false." if self.type is bool else ""
            raise UsageError(f"{self.flag} cannot be {value!r}: {reason}", remedy) from None
        return converted

    @property
    def _is_off_by_default(self) -> bool:
        is_zero_quantity = self.parse is not None and self.default == 0
        return self.default is None or is_zero_quantity

    def _as_list(self, value: object) -> object:
        """Make a flat list of a repeating option's values. Choices may be joined by commas."""
        if value is None:
            return []
        if isinstance(value, str):
            value = [value]
        elif isinstance(value, Mapping) and self.check is ASSIGNMENTS:
            value = [f"{name}={json.dumps(each, default=str)}" for name, each in value.items()]
        elif isinstance(value, set | frozenset):  # whose order changes from run to run
            value = sorted(value, key=str)
        elif isinstance(value, Mapping) and "=" in self.metavar:
            value = [f"{name}={item}" for name, item in value.items()]
        if not isinstance(value, list | tuple):
            return value  # for the conversion to refuse
        flat: list[object] = []
        for item in value:
            # Pairs of paths come as lists inside the list.
            flat += item if isinstance(item, list | tuple) else [item]
        flat = [os.fspath(item) if isinstance(item, os.PathLike) else item for item in flat]
        if not (self.choices or self.joined_by_commas):
            return flat
        names = [name.strip() for item in flat for name in str(item).split(",")]
        if names == ["none"]:
            return []
        return [name for name in names if name not in ("", "none")] if self.choices else names

    def _check_choices(self, values: Iterable[object]) -> None:
        choices = self.choices
        if not choices:
            return
        for value in values:
            if value not in choices:
                remedy = f"{suggest(str(value), choices)} Choose from {', '.join(choices)}."
                raise UsageError(f"{self.flag} cannot be {value!r}", remedy.strip())


def option(default: Value, group: str, help: str, metavar: str = "", **more: Any) -> Value:
    """Declare a dataclass field as an option of the commands that have this group.

    `more` holds any other fields of `Option`.
    """
    return field(
        default=default, metadata={"group": group, "help": help, "metavar": metavar, **more}
    )


def options_of(owner: Any, groups: Collection[str]) -> dict[str, Option]:
    """Return the options that a dataclass declares for any of these groups, in its order."""
    options = {}
    for each in _declared(owner):
        if each.group in groups:
            options[each.name] = each
        elif each.also in groups:
            options[each.name] = replace(each, group=each.also, **(each.also_with or {}))
    return options


@cache
def _declared(owner: Any) -> list[Option]:
    declared = (item for item in fields(owner) if item.metadata)
    return [Option(item.name, item.type, item.default, **item.metadata) for item in declared]


def convert_all(values: Mapping[str, object], options: Mapping[str, Option]) -> dict[str, Any]:
    """Convert each value by the option of its name. An unknown name is an error."""
    unknown = [name for name in values if name not in options]
    if unknown:
        remedy = suggest_option(str(unknown[0]), options)
        remedy = remedy or f"The options here are {', '.join(options)}."
        raise UsageError(f"there is no option {unknown[0]!r} here", remedy)
    return {name: options[name].convert(value) for name, value in values.items()}


def suggest_option(wrong: str, known: Collection[str]) -> str:
    """Return a question that offers the option that was probably meant, or an empty string."""
    meant = OTHER_NAMES.get(wrong, wrong)
    return suggest(meant if meant in known else wrong, known)


def flag_of(name: str) -> str:
    """Return the flag for an option's name: `--vocab-size` for `vocab_size`."""
    return "--" + name.replace("_", "-")


def between(lowest: int, highest: int = _MAX_INT64) -> Check:
    """Return the check that a number is in a range, both ends included."""
    shown_highest = "2^63 - 1" if highest == _MAX_INT64 else f"{highest:,}"
    return Check(lambda value: lowest <= value <= highest, f"{lowest:,} to {shown_highest}")


def count_option(
    default: Any, group: str, help: str, check: Check | None = None, **more: Any
) -> Any:
    """Declare a whole number that may be written as `32k`. By default, it is at least 1."""
    return option(default, group, help, "N", parse=parse_count, check=check or between(1), **more)


def size_option(
    default: Any, group: str, help: str, check: Check | None = None, **more: Any
) -> Any:
    """Declare a number of bytes that may be written as `2GB`. By default, it is at least 1."""
    return option(default, group, help, "SIZE", parse=parse_size, check=check or between(1), **more)


FRACTION = Check(lambda value: 0 < value <= 1, "more than 0 and at most 1")
WEIGHT = Check(lambda value: 0 < value < float("inf"), "more than 0")
