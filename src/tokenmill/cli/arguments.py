"""Each command's arguments as data, from which its parser and its help are both made.

Most come from the options that `tokenmill.recipe` declares. The rest are listed here.
"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from tokenmill.catalog import EXPORTS
from tokenmill.recipe.command_options import LOADING_OPTIONS, options_of_command
from tokenmill.recipe.groups import COUNT_TOKENS, GROUPS, GROUPS_OF_COMMAND
from tokenmill.recipe.options import Option

MAIN_SECTION = "arguments"
_TOKENIZER_HELP = "a tokenizer's file or folder, a data set's folder, or a Hub model's name"
_INPUT_HELP = (
    "files, folders, globs, URLs, or - for standard input: text, JSON, CSV, Parquet or Arrow, "
    "also compressed or archived"
)


class Argument(NamedTuple):
    """A positional argument or a flag."""

    names: tuple[str, ...]  # its flags, or the one name that a positional is stored under
    metavar: str  # what stands for its value; empty for a switch
    help: str
    settings: dict[str, Any]  # the other keywords of argparse's `add_argument`
    section: str = MAIN_SECTION  # the title that help shows it under
    is_everyday: bool = True  # whether --help shows it, and not only --help-all

    @property
    def is_positional(self) -> bool:
        """Whether it is given without a flag."""
        return not self.names[0].startswith("-")

    @property
    def has_negation(self) -> bool:
        """Whether it is a switch that `--no-NAME` turns off."""
        return self.settings.get("action") is argparse.BooleanOptionalAction

    @property
    def negation(self) -> str:
        """The flag that turns it off, if it `has_negation`."""
        return "--no-" + self.names[0].removeprefix("--")


def arguments_of(command: str) -> list[Argument]:
    """Return a command's arguments, in the order of its help."""
    if command in _WITHOUT_CORPUS:
        return _WITHOUT_CORPUS[command]()
    options = options_of_command(command)
    if command == "count":
        options |= {
            name: replace(option, help=f"with -t: {option.help}", everyday=False)
            for name, option in options_of_command(COUNT_TOKENS).items()
            if name not in options
        }
    declared = [_from_option(option, option.is_everyday(command)) for option in options.values()]
    return [*(_mix_arguments() if command == "mix" else _corpus_arguments(command)), *declared]


def _value(names: str, metavar: str, help: str, **settings: Any) -> Argument:
    """Describe an argument that takes a value. Spaces separate its names."""
    return Argument(tuple(names.split()), metavar, help, settings)


def _values(names: str, metavar: str, help: str, **settings: Any) -> Argument:
    """Describe an argument that takes any number of values."""
    return _value(names, metavar, help, nargs="*", action="extend", default=[], **settings)


def _switch(flag: str, help: str) -> Argument:
    return _value(flag, "", help, action="store_true")


def _json_switch() -> Argument:
    return _switch("--json", "print the result as one JSON object")


def _from_option(option: Option, is_everyday: bool = True) -> Argument:
    """Describe a declared option. Its value stays text, which the option itself converts."""
    section = f"options for {GROUPS[option.group]}"
    if option.type is bool:
        # What a recipe can turn on, a flag has to be able to turn off.
        action = "store_true" if option.group == "run" else argparse.BooleanOptionalAction
        return Argument((option.flag,), "", option.help, {"action": action}, section, is_everyday)
    settings: dict[str, Any] = {"action": "append" if option.repeats else "store"}
    if option.metavar.endswith("..."):
        # A shell expands a glob into many words, and the later ones must not become plain inputs.
        settings["nargs"] = "+"
    elif " " in option.metavar:
        settings["nargs"] = len(option.metavar.split())
    help = option.description
    if option.shown_default:
        help += f" (default: {option.shown_default})"
    return Argument((option.flag,), option.metavar or "NAME", help, settings, section, is_everyday)


def _corpus_arguments(command: str) -> list[Argument]:
    """Return what a command that reads a corpus takes besides the declared options."""
    if command == "report":
        arguments = [
            _values("tokenizers", "TOKENIZER...", f"{_TOKENIZER_HELP}; NAME=TOKENIZER names it"),
            _values("--on", "INPUT...", _INPUT_HELP, dest="inputs"),
            _value("--html", "FILE", "also write the report as an HTML page"),
        ]
    else:
        output_help = "where to write"
        if "encode" in GROUPS_OF_COMMAND[command]:
            output_help += "; repeat the command to resume there"
        arguments = [
            _values("inputs", "INPUT...", _INPUT_HELP),
            _value("-o --output", "FILE" if command == "count" else "DIR", output_help),
        ]
    if command in ("extend", "prune"):
        arguments.insert(0, _value("tokenizer", "TOKENIZER", _TOKENIZER_HELP))
    elif command == "encode":
        arguments.append(_value("-t --tokenizer", "TOKENIZER", _TOKENIZER_HELP))
    elif command in ("count", "train"):
        help = "use the sum of these count files instead of text"
        arguments.append(_value("--counts", "FILE...", help, nargs="+", action="extend"))
    if command == "count":
        help = "count this tokenizer's tokens instead of words, and write nothing"
        arguments.append(_value("-t --tokenizer", "TOKENIZER", help))
    dry_run = _switch("--dry-run", "only print the recipe, files and first documents")
    return [*arguments, dry_run, _json_switch()]


def _mix_arguments() -> list[Argument]:
    return [
        _values("inputs", "DIR...", "the folders or URLs of data sets that have one tokenizer"),
        _value("-o --output", "DIR", "where to write; repeat the command to resume there"),
        _value(
            "--weights",
            "W,W,...",
            "each one's share of the training tokens (default: join them as they are)",
        ),
        _json_switch(),
    ]


def _export_arguments() -> list[Argument]:
    return [
        _value("tokenizer", "TOKENIZER", _TOKENIZER_HELP),
        _value("--to", "FORMAT", f"the format: {', '.join(EXPORTS)}", required=True),
        _value(
            "-o --output", "PATH", "a file, or a folder for the formats that are one", required=True
        ),
        _value("--copies", "N", "write it this many times, as NAME, NAME_backup1, ..."),
        _switch("--overwrite", "replace earlier output"),
        _json_switch(),
        *map(_from_option, LOADING_OPTIONS.values()),
    ]


def _show_arguments() -> list[Argument]:
    return [
        _values(
            "words",
            "TEXT | DIR",
            "with -t, a text, or - for standard input; otherwise a data set's folder",
        ),
        _value("-t --tokenizer", "TOKENIZER", _TOKENIZER_HELP),
        _value(
            "--special-text",
            "NAME",
            "how to treat a special token that TEXT spells out: text, parse, error (default: text)",
            choices=["auto", "text", "parse", "error"],
        ),
        _value(
            "--language",
            "NAME",
            "one language of aligned data (default: all; with --json, the first)",
        ),
        _value("--split", "NAME", "the data set's split (default: train)"),
        _value("--start", "N", "the first document to show (default: 0)", type=int),
        _value("--at", "TOKEN", "instead, begin with the document at this offset in the split"),
        _value("--count", "N", "how many documents to show (default: 3; with --at, 1)", type=int),
        _switch("--whole", "show long documents to their end"),
        _json_switch(),
        *map(_from_option, LOADING_OPTIONS.values()),
    ]


def _verify_arguments() -> list[Argument]:
    return [_value("path", "DIR", "a data set's folder or URL"), _json_switch()]


def _presets_arguments() -> list[Argument]:
    return [_values("names", "NAME", "a preset to print")]


_WITHOUT_CORPUS: dict[str, Callable[[], list[Argument]]] = {
    "export": _export_arguments,
    "presets": _presets_arguments,
    "show": _show_arguments,
    "verify": _verify_arguments,
}
