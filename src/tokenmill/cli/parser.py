"""Parsing a command line into the command and the values of the flags that were given."""

import argparse
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from tokenmill import __version__
from tokenmill.cli.arguments import Argument, arguments_of
from tokenmill.cli.help import everyday_help, full_help, main_help, usage
from tokenmill.errors import UsageError, suggest
from tokenmill.jobs.commands import COMMANDS
from tokenmill.recipe.groups import GROUPS_OF_COMMAND
from tokenmill.recipe.options import OTHER_NAMES, flag_of

_HELP_FLAGS = ("-h", "--help", "--help-all")
_INPUT_FLAGS_OF_OTHER_TOOLS = ("--input", "--inputs", "-i")
# What other tools call some of our flags.
_FLAGS_OF_OTHER_TOOLS = {
    "--val-split": "--val-fraction",
    "--min-freq": "--min-count",
    "--min-frequency": "--min-count",
    "--num-workers": "--workers",
    "--num-proc": "--workers",
    "--num-threads": "--workers",
}


class _Parser(argparse.ArgumentParser):
    """A parser that raises a `UsageError` where argparse would print and exit."""

    def error(self, message: str) -> NoReturn:
        raise UsageError(message, f"See `{self.prog} --help`.")


def parse(words: Sequence[str]) -> tuple[str, dict[str, Any]]:
    """Return the command and the values that were given, or print help and exit."""
    command = words[0] if words else "--help"
    if command == "onmt-build-vocab":  # its flags are OpenNMT's
        from tokenmill.opennmt.flags import parse_flags

        # Its one help has every option.
        flags = ["--help" if word == "--help-all" else word for word in words[1:]]
        return command, parse_flags(flags, COMMANDS[command].examples)
    if command in COMMANDS:
        return command, _parse_command(command, list(words[1:]))
    if command == "help" or command in _HELP_FLAGS:
        _print_and_exit(main_help())
    if command == "--version":
        _print_and_exit(f"tokenmill {__version__}")
    if command.startswith("-"):
        raise UsageError(f"a command has to come before {command}", "See `tokenmill --help`.")
    remedy = suggest(command, COMMANDS) or f"The commands are {', '.join(COMMANDS)}."
    raise UsageError(f"there is no command {command!r}", remedy)


def _parse_command(command: str, words: list[str]) -> dict[str, Any]:
    """Parse the words after a command's name. Flags and positionals may come in any order."""
    arguments = arguments_of(command)
    end_of_flags = words.index("--") if "--" in words else len(words)
    if "--help-all" in words[:end_of_flags]:
        _print_and_exit(full_help(command, arguments))
    if any(word in _HELP_FLAGS for word in words[:end_of_flags]):
        _print_and_exit(everyday_help(command, arguments))

    parser = _make_parser(command, arguments)
    lists = [each.names[0] for each in arguments if each.is_positional and "nargs" in each.settings]
    if lists:
        # Everything after `--` is positional, which intermixed parsing loses before Python 3.13.
        namespace, unknown = parser.parse_known_intermixed_args(words[:end_of_flags])
        values = vars(namespace)
        values[lists[0]] = [*values[lists[0]], *words[end_of_flags + 1 :]]
    else:
        namespace, unknown = parser.parse_known_args(words)
        values = vars(namespace)
    if unknown:
        flag = unknown[0].partition("=")[0]
        raise UsageError(f"`{parser.prog}` has no option {flag}", _hint(command, flag))
    return values


def _make_parser(command: str, arguments: Sequence[Argument]) -> _Parser:
    parser = _Parser(
        f"tokenmill {command}",
        usage(command),
        add_help=False,
        # Only a flag that was given may override a recipe or a preset.
        argument_default=argparse.SUPPRESS,
        # A new flag must not break a script that abbreviates an old one.
        allow_abbrev=False,
    )
    for argument in arguments:
        settings = dict(argument.settings)
        if argument.is_positional:
            settings["metavar"] = argument.metavar  # which names it in errors
        parser.add_argument(*argument.names, **settings)
    return parser


def _hint(command: str, unknown_flag: str) -> str:
    """Guess what was meant by a flag that the command does not have."""
    flag = unknown_flag.replace("_", "-")
    if flag in _INPUT_FLAGS_OF_OTHER_TOOLS:
        return f"Use it as: {usage(command)}"
    other_flags = {flag_of(other): flag_of(ours) for other, ours in OTHER_NAMES.items()}
    flag = (other_flags | _FLAGS_OF_OTHER_TOOLS).get(flag, flag)
    own_flags = _flags_of(command)
    if flag in own_flags:
        return f"Did you mean {flag}?"
    see_help = f"See `tokenmill {command} --help-all`."
    takers = [name for name in GROUPS_OF_COMMAND if name in COMMANDS and flag in _flags_of(name)]
    if takers:
        return f"{flag} is for {', '.join(takers)}. {see_help}"
    return suggest(flag, own_flags) or see_help


def _flags_of(command: str) -> list[str]:
    flags = list(_HELP_FLAGS)
    for argument in arguments_of(command):
        if not argument.is_positional:
            flags += argument.names
        if argument.has_negation:
            flags.append(argument.negation)
    return flags


def _print_and_exit(text: str) -> NoReturn:
    print(text, flush=True)
    sys.exit(0)
