"""Handing a parsed command line to the runner, and printing what the command did."""

import json
import os
import sys
from contextlib import nullcontext
from typing import Any

from tokenmill.cli.streams import printing_to_stderr
from tokenmill.errors import InputError, UsageError
from tokenmill.jobs.runner import Outcome, run_command
from tokenmill.recipe.command_options import options_of_command
from tokenmill.recipe.functions import is_built_in
from tokenmill.recipe.groups import COUNT_TOKENS, GROUPS_OF_COMMAND
from tokenmill.recipe.options import flag_of
from tokenmill.terminal.bars import terminal_progress
from tokenmill.terminal.style import YELLOW, notice
from tokenmill.terminal.summary import print_summary

# What a command that reads a corpus takes besides the declared options.
_JOB_ARGUMENTS = ("inputs", "output", "tokenizer", "tokenizers", "counts", "html", "weights")


def execute(command: str, values: dict[str, Any]) -> None:
    """Run a command with the values that `parse` gave, and print its warnings and its summary."""
    if command == "onmt-build-vocab":
        from tokenmill.opennmt import command as opennmt

        opennmt.run_command(values)
        return
    has_syllabifier = not is_built_in(values.get("syllabifier", "spelling"))
    has_function = has_syllabifier or values.get("clean_with", "none") != "none"
    if has_function and "" not in sys.path:
        # Unlike `python`, an installed program cannot import from the working folder, where the
        # user's function may have more modules. Installed packages still come first.
        sys.path.append("")
    as_json = values.pop("json", False)
    dry_run = values.pop("dry_run", False)
    if command == "show":
        run_command(command, _show_arguments(values) | {"as_json": as_json}, {})
        return
    with printing_to_stderr() if has_function else nullcontext():
        outcome = _run(command, values, dry_run)

    for message in outcome.summary.warnings:
        notice("warning", YELLOW, message, sys.stderr)
    if dry_run:
        _print_preview(outcome.result, as_json)
    else:
        _print_summary(outcome, as_json)


def _run(command: str, values: dict[str, Any], dry_run: bool) -> Outcome:
    if command == "count":
        command = _kind_of_count(values)
    if command == "verify":
        values = values | {"progress": terminal_progress()}
    if command not in GROUPS_OF_COMMAND:
        return run_command(command, values, {})
    arguments = {name: values.pop(name) for name in _JOB_ARGUMENTS if name in values}
    if "output" not in arguments and command not in ("report", COUNT_TOKENS) and not dry_run:
        if command == "count":
            raise UsageError(
                "count needs -o/--output to save word counts", "To count tokens, pass -t TOKENIZER."
            )
        raise UsageError(f"{command} needs -o/--output", f"See `tokenmill {command} --help`.")
    return run_command(command, arguments, values, dry_run)


def _kind_of_count(values: dict[str, Any]) -> str:
    """Choose between counting words and counting tokens, and refuse the other's flags."""
    of_words, of_tokens = options_of_command("count"), options_of_command(COUNT_TOKENS)
    if "tokenizer" not in values:
        if names := values.keys() & of_tokens.keys() - of_words.keys():
            raise UsageError(f"{flag_of(min(names))} is for counting tokens", "Pass -t TOKENIZER.")
        return "count"
    if "output" in values:
        raise UsageError(
            "count with -t writes nothing, so it takes no -o/--output",
            "Use encode to write the tokens, or leave -t out to save word counts.",
        )
    if names := values.keys() & {"counts", *of_words} - of_tokens.keys():
        raise UsageError(f"{flag_of(min(names))} is for counting words", "Leave out that or -t.")
    return COUNT_TOKENS


def _show_arguments(values: dict[str, Any]) -> dict[str, Any]:
    """Take the words after `show` as a text if there is a tokenizer, and else as a folder."""
    words = values.pop("words")
    tokenizer = values.pop("tokenizer", None)
    if tokenizer is None and len(words) == 1:
        return values | {"source": words[0]}
    if tokenizer is None or not words:
        raise UsageError("show takes -t TOKENIZER and a text, or one data set's folder")
    if words == ["-"] and sys.stdin is None:
        raise InputError("standard input is closed", "Pipe the text in, or write it in place of -.")
    text = sys.stdin.buffer.read() if words == ["-"] else os.fsencode(" ".join(words))
    return values | {"source": tokenizer, "text": text}


def _print_preview(preview: dict[str, Any], as_json: bool) -> None:
    from tokenmill.terminal.preview import print_preview

    if as_json:
        print(json.dumps(preview))
    else:
        print_preview(preview, sys.stdout)


def _print_summary(outcome: Outcome, as_json: bool) -> None:
    if as_json:
        print(json.dumps(outcome.summary.to_dict()))
    elif not outcome.settings.quiet:
        print_summary(outcome.summary, sys.stdout, outcome.settings.verbose)
