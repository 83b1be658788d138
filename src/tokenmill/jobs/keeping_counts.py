"""Saving the word counts when they do not fit in memory for training, so that no work is lost."""

import itertools
import shlex
from collections.abc import Iterator
from contextlib import contextmanager

from tokenmill.counts.file import write_counts
from tokenmill.counts.table import CountsTable
from tokenmill.counts.word_counts import table_of
from tokenmill.errors import TokenmillError
from tokenmill.jobs.run import Run
from tokenmill.recipe.groups import GROUPS_OF_COMMAND
from tokenmill.storage.folders import Folder, PathLike
from tokenmill.storage.output_paths import output_folder
from tokenmill.training.memory_check import TooManyWordsError


@contextmanager
def keeping_counts(run: Run, output: PathLike | None) -> Iterator[None]:
    """If the words do not fit, save them in the output folder, and say how to go on."""
    try:
        yield
    except TooManyWordsError as error:
        if run.recipe.parity:  # one file would not keep the languages apart
            error.remedy += " To count only once, give --counts a file for each language."
            raise
        if output is None:
            error.remedy += " The counts are in this error's `counts`, for train(counts=...)."
            raise
        try:
            folder = output_folder(output)
            path = _save(run, table_of(error.counts), folder)
            error.remedy += f" {_how_to_go_on(run, path, error.advice, folder)}"
        except (OSError, TokenmillError) as failure:
            error.remedy += f" The counts could not be kept: {failure}"
        raise


def _save(run: Run, table: CountsTable, folder: Folder) -> str:
    """Write the counts under a name that is free, since a file there may hold other counts."""
    later_names = (f"counts-{number}.parquet" for number in itertools.count(2))
    names = itertools.chain(["counts.parquet"], later_names)
    name = next(name for name in names if folder.size(name) is None)
    recipe = run.stored_recipe(GROUPS_OF_COMMAND["count"])
    run.resources.progress.start("Writing counts", None, "words")
    folder.write(name, lambda file: write_counts(table, file, recipe))
    return str(folder / name)


def _how_to_go_on(run: Run, path: str, advice: str, folder: Folder) -> str:
    if run.recipe.superwords:
        return f"The counts are kept in {path}, but superwords need the text: run this again."
    is_build = run.summary.command == "build"
    target = shlex.quote(str(folder / "trained" if is_build else folder))
    command = f"tokenmill train --counts {shlex.quote(path)} {advice} -o {target}"
    then = f", then with `tokenmill encode -t {target}`" if is_build else ""
    return f"The counts are kept: go on with `{command}` and your vocabulary options{then}."
