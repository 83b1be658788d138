"""The public functions. Each mirrors a command, and takes its options as keywords."""

import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack, cast

from tokenmill.arrays.tokens import TokenArrays
from tokenmill.counts.word_counts import WordCounts
from tokenmill.dataset.origins import Origin
from tokenmill.dataset.reader import TokenDataset
from tokenmill.errors import TokenmillError, TokenmillWarning, UsageError
from tokenmill.jobs.runner import Outcome, run_command
from tokenmill.recipe.command_options import LOADING_OPTIONS, groups_of_command
from tokenmill.recipe.respelling import as_keywords, respells_errors
from tokenmill.recipe.signatures import describes_options
from tokenmill.recipe.value_types import Inputs, Texts
from tokenmill.runtime.progress import Progress
from tokenmill.storage.folders import PathLike
from tokenmill.terminal.summary import print_summary
from tokenmill.tokenizer.decoding import DecodeStream
from tokenmill.tokenizer.inputs import SpecialText
from tokenmill.tokenizer.tokenizer import Tokenizer
from tokenmill.training.resizing import resize_model

if TYPE_CHECKING:
    from tokenmill.recipe import keywords

__all__ = [
    "DecodeStream",
    "Origin",
    "TokenArrays",
    "TokenDataset",
    "Tokenizer",
    "WordCounts",
    "build",
    "count",
    "count_tokens",
    "encode",
    "export",
    "extend",
    "load",
    "mix",
    "onmt_build_vocab",
    "prune",
    "report",
    "resize_model",
    "show",
    "train",
    "verify",
]

TokenizerSource = Tokenizer | PathLike
CountsSource = WordCounts | PathLike

load = Tokenizer.load


@respells_errors
@describes_options(groups_of_command("count"))
def count(
    inputs: Inputs = None,
    output: PathLike | None = None,
    *,
    texts: Texts = None,
    counts: CountsSource | Iterable[CountsSource] | None = None,
    **options: "Unpack[keywords.CountOptions]",
) -> WordCounts:
    """Count the words of a corpus once, to train on them many times.

    Args:
        inputs: Files, folders, globs or URLs: one, or a list.
        output: The Parquet file to save the counts in. Without one, nothing is saved.
        texts: Documents in memory, instead of `inputs`: an iterable of str or bytes, or a table.
        counts: `WordCounts` or count files to add up, instead of text.

    Returns:
        Each distinct word, with how often it occurs.
    """
    outcome = _run("count", options, inputs=inputs, texts=texts, output=output, counts=counts)
    return cast(WordCounts, outcome.result)


@respells_errors
@describes_options(groups_of_command("count_tokens"))
def count_tokens(
    inputs: Inputs,
    tokenizer: TokenizerSource,
    *,
    texts: Texts = None,
    **options: "Unpack[keywords.CountTokensOptions]",
) -> dict[str, Any]:
    """Count the tokens that `encode` would write for a corpus, and write nothing.

    Args:
        inputs: Files, folders, globs or URLs: one, or a list. None if `texts` or a recipe has them.
        tokenizer: A `Tokenizer`, or anything that `load` opens.
        texts: Documents in memory, instead of `inputs`: an iterable of str or bytes, or a table.

    Returns:
        What `tokenmill count -t TOKENIZER --json` prints. "tokens" includes each document's
        separator, "text_tokens" does not, and "lengths" has the spread of the documents' lengths.
    """
    outcome = _run("count_tokens", options, inputs=inputs, texts=texts, tokenizer=tokenizer)
    return outcome.summary.to_dict()


@respells_errors
@describes_options(groups_of_command("train"))
def train(
    inputs: Inputs = None,
    output: PathLike | None = None,
    *,
    texts: Texts = None,
    counts: CountsSource | Iterable[CountsSource] | None = None,
    **options: "Unpack[keywords.TrainOptions]",
) -> Tokenizer:
    """Train a tokenizer on a corpus, or on word counts.

    Args:
        inputs: Files, folders, globs or URLs: one, or a list.
        output: The folder to save the tokenizer in. Without one, nothing is saved. Several
            vocabulary sizes need one, in which each gets a subfolder.
        texts: Documents in memory, instead of `inputs`: an iterable of str or bytes, or a table.
        counts: `WordCounts` or count files, whose sum is used instead of text.

    Returns:
        The tokenizer. Of several vocabulary sizes, it is the largest.
    """
    outcome = _run("train", options, inputs=inputs, texts=texts, output=output, counts=counts)
    return cast(Tokenizer, outcome.result)


@respells_errors
@describes_options(groups_of_command("encode"))
def encode(
    inputs: Inputs = None,
    tokenizer: TokenizerSource | None = None,
    output: PathLike | None = None,
    *,
    texts: Texts = None,
    **options: "Unpack[keywords.EncodeOptions]",
) -> TokenDataset:
    """Encode a corpus into token files. Repeating a call that was interrupted resumes it.

    Args:
        inputs: Files, folders, globs or URLs: one, or a list.
        tokenizer: A `Tokenizer`, or anything that `load` opens. Required, unless the recipe
            names one.
        output: The folder or URL to write the data set to. Required.
        texts: Documents in memory, instead of `inputs`: an iterable of str or bytes, or a table.

    Returns:
        The training split of the data set.
    """
    if output is None:
        raise UsageError("encode needs an output folder")
    _run("encode", options, inputs=inputs, texts=texts, output=output, tokenizer=tokenizer)
    return TokenDataset(output)


@respells_errors
@describes_options(groups_of_command("build"))
def build(
    inputs: Inputs = None,
    output: PathLike | None = None,
    *,
    texts: Texts = None,
    **options: "Unpack[keywords.BuildOptions]",
) -> TokenDataset:
    """Train a tokenizer on a corpus, then encode that corpus into token files.

    Args:
        inputs: Files, folders, globs or URLs: one, or a list.
        output: The folder or URL to write the data set and its tokenizer to. Required.
        texts: Documents in memory, instead of `inputs`: an iterable of str or bytes, or a table.

    Returns:
        The training split of the data set, whose `tokenizer` is the new one.
    """
    if output is None:
        raise UsageError("build needs an output folder")
    _run("build", options, inputs=inputs, texts=texts, output=output)
    return TokenDataset(output)


@respells_errors
@describes_options(groups_of_command("mix"))
def mix(
    inputs: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    weights: Sequence[float] | str | None = None,
    **options: "Unpack[keywords.MixOptions]",
) -> TokenDataset:
    """Join, weight or convert finished data sets, without encoding again.

    Args:
        inputs: The folders or URLs of data sets that have one tokenizer: one, or a list.
        output: The folder or URL to write the new data set to.
        weights: Each input's share of the training tokens. Without them, the inputs are joined
            as they are.

    Returns:
        The training split of the new data set.
    """
    _run("mix", options, inputs=inputs, output=output, weights=weights)
    return TokenDataset(output)


@respells_errors
@describes_options(groups_of_command("report"))
def report(
    tokenizers: TokenizerSource | Iterable[TokenizerSource] | Mapping[str, TokenizerSource],
    inputs: Inputs = None,
    *,
    texts: Texts = None,
    html: PathLike | None = None,
    **options: "Unpack[keywords.ReportOptions]",
) -> dict[str, Any]:
    """Measure how well tokenizers serve a corpus, and each language or source in it.

    Args:
        tokenizers: A `Tokenizer` or anything that `load` opens, a list of those, or a dict that
            gives each a name.
        inputs: Files, folders, globs or URLs: one, or a list.
        texts: Documents in memory, instead of `inputs`: an iterable of str or bytes, or a table.
        html: A file to also write the report to, as an HTML page.

    Returns:
        What `tokenmill report --json` prints. The figures are under the key "tokenizers".
    """
    outcome = _run("report", options, inputs=inputs, texts=texts, tokenizers=tokenizers, html=html)
    return outcome.summary.to_dict()


@respells_errors
@describes_options(groups_of_command("extend"))
def extend(
    tokenizer: TokenizerSource,
    inputs: Inputs = None,
    output: PathLike | None = None,
    *,
    texts: Texts = None,
    **options: "Unpack[keywords.ExtendOptions]",
) -> tuple[Tokenizer, dict[int, list[int]]]:
    """Teach a BPE tokenizer `add` more tokens from a corpus, and keep every old id.

    `add_special` adds special tokens to any tokenizer, and needs no corpus.

    Args:
        tokenizer: A `Tokenizer`, or anything that `load` opens.
        inputs: Files, folders, globs or URLs: one, or a list.
        output: The folder to save the new tokenizer in. Without one, nothing is saved.
        texts: Documents in memory, instead of `inputs`: an iterable of str or bytes, or a table.

    Returns:
        The new tokenizer, and a dict from each new id to the old ids that spell its text.
    """
    outcome = _run(
        "extend", options, inputs=inputs, texts=texts, tokenizer=tokenizer, output=output
    )
    return cast(tuple[Tokenizer, dict[int, list[int]]], outcome.result)


@respells_errors
@describes_options(groups_of_command("prune"))
def prune(
    tokenizer: TokenizerSource,
    inputs: Inputs = None,
    output: PathLike | None = None,
    *,
    texts: Texts = None,
    **options: "Unpack[keywords.PruneOptions]",
) -> tuple[Tokenizer, dict[int, int]]:
    """Shrink a BPE tokenizer to the `vocab_size` tokens that a corpus needs most.

    Args:
        tokenizer: A `Tokenizer`, or anything that `load` opens.
        inputs: Files, folders, globs or URLs: one, or a list.
        output: The folder to save the new tokenizer in. Without one, nothing is saved.
        texts: Documents in memory, instead of `inputs`: an iterable of str or bytes, or a table.

    Returns:
        The new tokenizer, and a dict from the old id of each token that was kept to its new id.
    """
    outcome = _run("prune", options, inputs=inputs, texts=texts, tokenizer=tokenizer, output=output)
    return cast(tuple[Tokenizer, dict[int, int]], outcome.result)


@respells_errors
def export(
    tokenizer: TokenizerSource,
    to: str,
    output: PathLike,
    *,
    copies: int = 1,
    overwrite: bool = False,
) -> list[str]:
    """Write a tokenizer in another runtime's format, if that keeps its ids.

    Args:
        tokenizer: A `Tokenizer`, or anything that `load` opens without further arguments.
        to: The format: "hf", "tiktoken", "gpt2", "sentencepiece", "gguf", "merges-bin",
            "llama2c", "llmc", "nanochat" or "vocab".
        output: A file, or a folder for the formats that are one.
        copies: How many times to write the file, as NAME, NAME_backup1 and so on.
        overwrite: Whether to replace earlier output.

    Returns:
        Notes on using the export in that runtime.
    """
    if not isinstance(tokenizer, Tokenizer):
        tokenizer = _load_without_options(tokenizer)
    outcome = _run(
        "export", {}, tokenizer=tokenizer, to=to, output=output, copies=copies, overwrite=overwrite
    )
    return outcome.summary.notes


@respells_errors
def verify(folder: PathLike) -> None:
    """Check that a data set is finished and undamaged.

    A `TokenmillWarning` tells of validation documents that also occur in training.

    Args:
        folder: The folder or URL that `build` or `encode` wrote.

    Raises:
        InputError: It is unfinished, or it has damaged files, which the message names.
    """
    _run("verify", {}, path=folder, progress=Progress())


def onmt_build_vocab(
    config: PathLike | None = None, **options: object
) -> dict[str, dict[str, int]]:
    """Build the vocabularies of an OpenNMT-py or Eole config.

    Args:
        config: The YAML file.
        options: Keys of the config under OpenNMT's names, which override the file's.

    Returns:
        Each vocabulary's tokens and counts, under "src_vocab", "tgt_vocab", "src_vocab_feat0" and
        so on.
    """
    from tokenmill.opennmt.command import run_function

    return run_function(config, options)


@respells_errors
def show(
    source: Tokenizer | TokenDataset | PathLike,
    text: str | bytes | None = None,
    *,
    special_text: SpecialText = "text",
    split: str = "train",
    language: str | None = None,
    start: int = 0,
    at: int | str | None = None,
    count: int | None = None,
    whole: bool = False,
) -> None:
    """Print the tokens of a text, or the documents of a data set.

    Args:
        source: With `text`, a tokenizer or a data set whose tokenizer is meant. Without it, a
            data set. Either may be an object or a path.
        text: The text to encode.
        special_text: How to treat a special token that `text` spells out, as in
            `Tokenizer.encode`.
        split: The split to show, if `source` is a path.
        language: The one language of aligned data to show, if `source` is a path. By default,
            all are shown.
        start: The number of the first document to show, counted from 0.
        at: Instead of `start`, a token's offset in the split. Its document is shown first, and
            then the text around it.
        count: How many documents to show. By default that is 3, and with `at` 1.
        whole: Whether to show long documents to their end.
    """
    if text is not None and not isinstance(source, Tokenizer | TokenDataset):
        source = _load_without_options(source)
    _run(
        "show",
        {},
        source=source,
        text=text,
        special_text=special_text,
        split=split,
        language=language,
        start=start,
        at=at,
        count=count,
        whole=whole,
    )


def _load_without_options(source: PathLike) -> Tokenizer:
    """Load a tokenizer for a function that does not have the keywords that a remedy may name."""
    try:
        return load(source)
    except TokenmillError as error:
        if any(f"{name}=" in error.remedy for name in LOADING_OPTIONS):
            error.remedy += " Give that keyword to tokenmill.load, and pass its result here."
        raise


def _run(command: str, options: Mapping[str, object], **arguments: object) -> Outcome:
    """Run a command, issue its warnings, and print its summary unless it is quiet."""
    # Unlike a command, a function is quiet by default.
    options = {"quiet": not options.get("verbose"), **options}
    outcome = run_command(command, arguments, options)
    for message in outcome.summary.warnings:
        # Between here and the caller are the public function and its wrapper.
        warnings.warn(as_keywords(message, [arguments, options]), TokenmillWarning, stacklevel=4)
    if sys.stdout and not outcome.settings.quiet:
        print_summary(outcome.summary, sys.stdout, outcome.settings.verbose)
    return outcome
