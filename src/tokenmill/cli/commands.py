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
from tokenmill.jobs.run import Run
from tokenmill.jobs.show import show_dataset, show_text
from tokenmill.jobs.train import run_train
from tokenmill.terminal.bars import terminal_progress
from tokenmill.terminal.report import print_summary
from tokenmill.terminal.style import YELLOW, notice

_JOBS: dict[str, Callable[..., object]] = {
    "build": run_build,
    "count": run_count,
    "train": run_train,
    "encode": run_encode,
}


def execute(command: str, values: dict[str, Any]) -> None:
    inputs, as_json = values.pop("inputs"), values.pop("json", False)
    if command == "show":
        _show(inputs, as_json, **values)
        return
    arguments = {key: values.pop(key) for key in ("output", "tokenizer", "counts") if key in values}
    with Run(command, inputs, None, values) as run:
        if not run.settings.quiet:
            run.progress = terminal_progress()
        _JOBS[command](run, **arguments)
    for message in run.summary.warnings:
        notice("warning", YELLOW, message, sys.stderr)
    if as_json:
        print(json.dumps(run.summary.to_dict()))
    elif not run.settings.quiet:
        print_summary(run.summary, sys.stdout)


def _show(
    inputs: list[str],
    as_json: bool,
    tokenizer: str | None = None,
    special_text: Any = "text",
    split: str = "train",
    start: int = 0,
    count: int = 3,
    whole: bool = False,
) -> None:
    if tokenizer is not None and inputs:
        text = sys.stdin.buffer.read() if inputs == ["-"] else os.fsencode(" ".join(inputs))
        show_text(tokenizer, text, special_text, as_json)
    elif tokenizer is None and len(inputs) == 1:
        show_dataset(TokenDataset(inputs[0], split), start, count, whole, as_json)
    else:
        raise UsageError("show takes -t TOKENIZER and a text, or one data set's folder")
