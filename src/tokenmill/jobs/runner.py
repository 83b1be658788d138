"""Running a command's job, for both the command line and the Python functions."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from tokenmill.jobs.commands import JOBS
from tokenmill.recipe.groups import GROUPS_OF_COMMAND
from tokenmill.recipe.settings import RunSettings
from tokenmill.runtime.summary import Summary
from tokenmill.storage.urls import is_url


class Outcome(NamedTuple):
    """What a command has done, for its caller to print or return."""

    result: Any  # what the job made, such as a tokenizer
    summary: Summary
    settings: RunSettings  # of which `quiet` and `verbose` say how to print the summary


def run_command(
    command: str,
    arguments: Mapping[str, Any],
    options: Mapping[str, Any],
    dry_run: bool = False,
) -> Outcome:
    """Import a command's job and run it.

    `arguments` go to the job's function as they are. `options` are those that `tokenmill.recipe`
    declares, and only those that the user gave, since they override a recipe's and a preset's.
    With `dry_run`, a command that reads a corpus only returns a preview of what it would read.
    """
    if not dry_run:
        _restore(arguments.get("output"))
    if command in GROUPS_OF_COMMAND:
        return _run_on_corpus(command, dict(arguments), options, dry_run)
    summary = JOBS[command](**arguments)
    if summary is None:  # the job's work was to print something
        return Outcome(None, Summary(command), RunSettings(quiet=True))
    return Outcome(None, summary, RunSettings(**options))


def _restore(output: object) -> None:
    """Put back what a killed run was replacing there, before any recipe or tokenizer is read."""
    if isinstance(output, str | os.PathLike) and not is_url(output):
        from tokenmill.storage.atomic import restore

        restore(Path(output).expanduser())


def _run_on_corpus(
    command: str, arguments: dict[str, Any], options: Mapping[str, Any], dry_run: bool
) -> Outcome:
    """Run a job that takes a `Run`, which holds its inputs, its recipe and its workers."""
    from tokenmill.jobs.run import Run

    inputs = arguments.pop("inputs")
    texts = arguments.pop("texts", None)
    with Run(command, inputs, texts, options) as run:
        if dry_run:
            from tokenmill.jobs.preview import run_preview

            result = run_preview(run, arguments.get("tokenizer"), arguments.get("counts"))
        elif run.settings.audit is not None:
            from tokenmill.jobs.auditing import auditing

            has_counts = arguments.get("counts") is not None
            with auditing(run, run.settings.audit, arguments.get("output"), has_counts):
                result = JOBS[command](run, **arguments)
        else:
            result = JOBS[command](run, **arguments)
    return Outcome(result, run.summary, run.settings)
