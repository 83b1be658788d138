"""The public functions. Each mirrors a command, and takes its options as keywords."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from tokenmill.counts import WordCounts
from tokenmill.dataset.reader import TokenDataset
from tokenmill.errors import TokenmillWarning, UsageError
from tokenmill.jobs.build import run_build
from tokenmill.jobs.count import run_count
from tokenmill.jobs.encode import run_encode
from tokenmill.jobs.export import run_export
from tokenmill.jobs.run import Inputs, Run, Texts
from tokenmill.jobs.show import show_dataset, show_text
from tokenmill.jobs.train import Counts, run_train
from tokenmill.output import PathLike
from tokenmill.terminal.bars import terminal_progress
from tokenmill.terminal.report import print_summary
from tokenmill.token_arrays import TokenArrays
from tokenmill.tokenizer import SpecialText, Tokenizer

__all__ = [
    "TokenArrays",
    "TokenDataset",
    "Tokenizer",
    "WordCounts",
    "build",
    "count",
    "encode",
    "export",
    "load",
    "onmt_build_vocab",
    "show",
    "train",
]


def count(
    inputs: Inputs = None, output: PathLike | None = None, *, texts: Texts = None, **options: object
) -> WordCounts:
    """Count the words of files (`inputs`) or of `texts`, and save them to `output` if given."""
    with _running("count", inputs, texts, options) as run:
        return run_count(run, output)


def train(
    inputs: Inputs = None,
    output: PathLike | None = None,
    *,
    texts: Texts = None,
    counts: Counts | None = None,
    **options: object,
) -> Tokenizer:
    """Train a tokenizer on files, `texts` or `counts`, and save it in `output` if given."""
    with _running("train", inputs, texts, options) as run:
        return run_train(run, output, counts)


def encode(
    inputs: Inputs = None,
    tokenizer: Tokenizer | PathLike | None = None,
    output: PathLike | None = None,
    *,
    texts: Texts = None,
    **options: object,
) -> TokenDataset:
    """Encode files or `texts` into the folder `output`, and return its training split."""
    if output is None:
        raise UsageError("encode needs an output folder")
    with _running("encode", inputs, texts, options) as run:
        return run_encode(run, output, tokenizer)


def build(
    inputs: Inputs = None, output: PathLike | None = None, *, texts: Texts = None, **options: object
) -> TokenDataset:
    """Train, then encode into the folder `output`, and return its training split."""
    if output is None:
        raise UsageError("build needs an output folder")
    with _running("build", inputs, texts, options) as run:
        return run_build(run, output)


load = Tokenizer.load


def export(
    tokenizer: Tokenizer | PathLike,
    to: str,
    output: PathLike,
    *,
    copies: int = 1,
    overwrite: bool = False,
) -> list[str]:
    """Write a tokenizer in another format, and return the notes on using it there."""
    loaded = tokenizer if isinstance(tokenizer, Tokenizer) else load(tokenizer)
    return run_export(loaded, to, output, copies, overwrite).notes


def onmt_build_vocab(
    config: PathLike | None = None, **options: object
) -> dict[str, dict[str, int]]:
    """Build the vocabularies of an OpenNMT-py or Eole config, whose keys `options` beat.

    Returns each file's tokens and counts, under `src_vocab`, `tgt_vocab`, `src_vocab_feat0`, ...
    """
    from tokenmill.opennmt.command import run_function

    return run_function(config, options)


def show(
    source: Tokenizer | TokenDataset | PathLike,
    text: str | bytes | None = None,
    *,
    special_text: SpecialText = "text",
    split: str = "train",
    start: int = 0,
    count: int = 3,
    whole: bool = False,
) -> None:
    """Print a text's tokens under the tokenizer `source`, or the documents of a data set."""
    if text is not None:
        tokenizer = source.tokenizer if isinstance(source, TokenDataset) else source
        show_text(tokenizer, text, special_text, as_json=False)
    elif isinstance(source, Tokenizer):
        raise UsageError("show needs a text for a tokenizer")
    else:
        dataset = source if isinstance(source, TokenDataset) else TokenDataset(source, split)
        show_dataset(dataset, start, count, whole, as_json=False)


@contextmanager
def _running(
    command: str, inputs: Inputs, texts: Texts, options: dict[str, object]
) -> Iterator[Run]:
    with Run(command, inputs, texts, {"quiet": not options.get("verbose")} | options) as run:
        if not run.settings.quiet:
            run.progress = terminal_progress()
        yield run
    for message in run.summary.warnings:
        warnings.warn(message, TokenmillWarning, stacklevel=4)
    if not run.settings.quiet:
        print_summary(run.summary, sys.stdout, run.settings.verbose)
