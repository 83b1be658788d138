"""Calling the job behind a command, and printing what it did."""

import json
import os
import sys
from collections.abc import Callable
from typing import Any

from tokenmill.dataset.reader import TokenDataset
from tokenmill.errors import UsageError
from tokenmill.jobs.build import run_build
from tokenmill.jobs.count import run_count
from tokenmill.jobs.encode import run_encode
from tokenmill.jobs.export import run_export
from tokenmill.jobs.extend import run_extend
from tokenmill.jobs.preview import run_preview
from tokenmill.jobs.prune import run_prune
from tokenmill.jobs.report import run_report
from tokenmill.jobs.run import Run
from tokenmill.jobs.show import show_dataset, show_text
from tokenmill.jobs.train import run_train
from tokenmill.jobs.verify import run_verify
from tokenmill.recipe.files import preset_names, preset_path
from tokenmill.terminal.bars import terminal_progress
from tokenmill.terminal.report import print_summary
from tokenmill.terminal.style import YELLOW, notice
from tokenmill.tokenizer import Tokenizer

_JOBS: dict[str, Callable[..., object]] = {
    "build": run_build,
    "count": run_count,
    "train": run_train,
    "encode": run_encode,
    "report": run_report,
    "extend": run_extend,
    "prune": run_prune,
}
_ARGUMENTS = ("output", "tokenizer", "tokenizers", "counts", "html")


def execute(command: str, values: dict[str, Any]) -> None:
    inputs, as_json = values.pop("inputs"), values.pop("json", False)
    if command == "presets":
        _presets(inputs)
        return
    if command == "export":
        _export(inputs[0], as_json, **values)
        return
    if command == "verify":
        _verify(inputs[0], as_json)
        return
    if command == "show":
        _show(inputs, as_json, **values)
        return
    if command == "report":
        inputs, values["tokenizers"] = values.pop("on", []), inputs
    arguments = {key: values.pop(key) for key in _ARGUMENTS if key in values}
    dry_run, preview = values.pop("dry_run", False), None
    if not dry_run and "output" not in arguments and command != "report":
        raise UsageError(f"{command} needs -o/--output", f"See `tokenmill {command} --help`.")
    with Run(command, inputs, None, values) as run:
        if not run.settings.quiet:
            run.progress = terminal_progress()
        if dry_run:
            preview = run_preview(run, arguments.get("tokenizer"), arguments.get("counts"))
        else:
            _JOBS[command](run, **arguments)
    for message in run.summary.warnings:
        notice("warning", YELLOW, message, sys.stderr)
    if as_json:
        print(json.dumps(preview or run.summary.to_dict()))
    elif preview:
        from tokenmill.terminal.preview import print_preview

        print_preview(preview, sys.stdout)
    elif not run.settings.quiet:
        print_summary(run.summary, sys.stdout, run.settings.verbose)


def _export(
    source: str,
    as_json: bool,
    to: str,
    output: str,
    copies: int = 1,
    overwrite: bool = False,
    **told: Any,
) -> None:
    summary = run_export(Tokenizer.load(source, **told), to, output, copies, overwrite)
    if as_json:
        print(json.dumps(summary.to_dict()))
    else:
        print_summary(summary, sys.stdout)


def _verify(folder: str, as_json: bool) -> None:
    summary = run_verify(folder, terminal_progress())
    for message in summary.warnings:
        notice("warning", YELLOW, message, sys.stderr)
    if as_json:
        print(json.dumps(summary.to_dict()))
    else:
        print_summary(summary, sys.stdout)


def _presets(names: list[str]) -> None:
    for name in names:
        print(preset_path(name).read_text(), end="")
    for name in [] if names else preset_names():
        purpose = preset_path(name).read_text().partition("\n")[0].removeprefix("# ")
        print(f"{name:14}{purpose}")


def _show(
    inputs: list[str],
    as_json: bool,
    tokenizer: str | None = None,
    special_text: Any = "text",
    split: str = "train",
    language: str | None = None,
    start: int = 0,
    count: int = 3,
    whole: bool = False,
    **told: Any,
) -> None:
    if tokenizer is not None and inputs:
        text = sys.stdin.buffer.read() if inputs == ["-"] else os.fsencode(" ".join(inputs))
        show_text(Tokenizer.load(tokenizer, **told), text, special_text, as_json)
    elif tokenizer is None and len(inputs) == 1:
        show_dataset(TokenDataset(inputs[0], split, language), start, count, whole, as_json)
    else:
        raise UsageError("show takes -t TOKENIZER and a text, or one data set's folder")
