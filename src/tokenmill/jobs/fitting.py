"""Choosing the words to train on, and what to do if they do not fit in memory."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import NoReturn

import numpy as np

from tokenmill.counts import Extent, WordCounts
from tokenmill.errors import InputError, TokenmillError
from tokenmill.jobs.run import Run
from tokenmill.models.needs import memory_for_training
from tokenmill.output import PathLike, output_folder
from tokenmill.quantities import format_size, plural
from tokenmill.recipe.schema import STAGES_OF_COMMAND


class TooManyWordsError(InputError):
    """The words do not fit the budget. They are in `counts`, so that the work is not lost."""

    counts: WordCounts
    advice = ""  # the option with which they would fit


def words_that_fit(run: Run, counts: WordCounts, phrases: Extent) -> WordCounts:
    """Those that --min-word-count leaves, in memory. The budget never changes which they are."""
    if not len(counts):
        raise InputError("there are no words to learn from", "Check the input and --train-sample.")
    least, kept = run.recipe.min_word_count, counts._extent
    if least > 1:
        tails = _tails(counts).items()
        if not (tail := next((extent for n, extent in tails if n >= least), None)):
            raise InputError(f"no word occurs {least:,} times", "Lower --min-word-count.")
        kept = tail
        run.summary.notes.append(
            f"--min-word-count {least} left out {plural(len(counts) - kept.words, 'word')}, "
            f"{_share_left_out(counts, kept)} of the text"
        )
    if memory_for_training(run.recipe, kept, phrases) > run.memory.total:
        _refuse(run, counts, kept, phrases)
    return counts._in_memory() if least == 1 else counts._at_least(least)


def _tails(counts: WordCounts) -> dict[int, Extent]:
    """For each count that occurs, from the lowest up, the words of that count or more."""
    exactly: dict[int, tuple[int, int]] = {}
    for chunk in counts._chunks():
        values, which, words = np.unique(chunk._counts, return_inverse=True, return_counts=True)
        sizes = np.bincount(which, chunk._words.lengths)
        for n, more, size in zip(values.tolist(), words.tolist(), sizes.tolist(), strict=True):
            before = exactly.get(n, (0, 0))
            exactly[n] = before[0] + more, before[1] + int(size)
    tails, tail = {}, Extent()
    for n, (number, size) in sorted(exactly.items(), reverse=True):
        tails[n] = tail = Extent.sum([tail, Extent(number, size, n * number, n * size)])
    return dict(reversed(tails.items()))


def _share_left_out(counts: WordCounts, kept: Extent) -> str:
    share = max(0, 1 - kept.text_bytes / counts._extent.text_bytes)
    return "under 0.01%" if 0 < share < 1e-4 else f"{share:.2%}"


def _refuse(run: Run, counts: WordCounts, asked: Extent, phrases: Extent) -> NoReturn:
    need = memory_for_training(run.recipe, asked, phrases)
    advice = enough = f"--memory {-(-need // 10**7) * 10}MB"
    smaller = "--superword-sample" if phrases.words else "--vocab-size"
    remedy = f"No --min-word-count would fit: pass {enough}, or a smaller {smaller}."
    below = 0
    for n, tail in _tails(counts).items():
        if memory_for_training(run.recipe, tail, phrases) <= run.memory.total:
            advice = f"--min-word-count {below + 1}"
            remedy = (
                f"{advice} would fit, and leaves out {_share_left_out(counts, tail)} of the text; "
                f"or pass {enough}."
            )
            break
        below = n
    error = TooManyWordsError(
        f"training on {asked.words:,} distinct words needs about {format_size(need)} of memory, "
        f"and the budget is {format_size(run.memory.total)}",
        remedy,
    )
    error.counts, error.advice = counts, advice
    raise error


@contextmanager
def keeping_counts(run: Run, output: PathLike | None) -> Iterator[None]:
    """If the words do not fit, save them in the output folder, and say how to go on."""
    try:
        yield
    except TooManyWordsError as error:
        if output is None:
            error.remedy += " The counts are in this error's `counts`, for train(counts=...)."
        else:
            try:
                error.remedy += " " + _way_on(run, _keep(run, error.counts, output), error, output)
            except (OSError, TokenmillError) as failure:
                error.remedy += f" The counts could not be kept: {failure}"
        raise


def _keep(run: Run, counts: WordCounts, output: PathLike) -> str:
    """Never in place of another file, which may hold other counts."""
    folder, recipe = output_folder(output), run.stored_recipe(STAGES_OF_COMMAND["count"])
    names = ("counts.parquet" if n == 1 else f"counts-{n}.parquet" for n in count(1))
    name = next(name for name in names if folder.size(name) is None)
    run.progress.start("Writing counts", None, "words")
    folder.write(name, lambda file: counts._write(file, recipe))
    return str(folder / name)


def _way_on(run: Run, kept: str, error: TooManyWordsError, output: PathLike) -> str:
    if run.recipe.superwords:
        return f"The counts are kept in {kept}, but superwords need the text: run this again."
    builds, folder = run.summary.command == "build", output_folder(output)
    target = str(folder / "trained" if builds else folder)
    command = (
        f"tokenmill train --counts {shlex.quote(kept)} {error.advice} -o {shlex.quote(target)}"
    )
    then = f", then `tokenmill encode` with -t {shlex.quote(target)}" if builds else ""
    return f"The counts are kept: go on with `{command}` and your vocabulary options{then}."
