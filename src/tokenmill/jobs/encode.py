"""`encode`: turn a corpus into a data set, with a tokenizer that exists."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tokenmill.corpus.inputs.find import shown_input
from tokenmill.dataset.layouts.base import LayoutRequest
from tokenmill.dataset.writer.finish import read_tokenizer_files, write_tokenizer_files
from tokenmill.dataset.writer.identity import TokenizerIdentity
from tokenmill.dataset.writer.options import (
    WriteOptions,
    check_padding,
    check_start_token,
    choose_separator,
)
from tokenmill.errors import UsageError
from tokenmill.jobs.chat import settle_chat_options
from tokenmill.jobs.dataset import claim_dataset, encode_and_write, prepare_job
from tokenmill.jobs.run import Run
from tokenmill.storage.folders import PathLike
from tokenmill.text.rules import TextRules
from tokenmill.tokenizer.files import hf_writer, saving
from tokenmill.tokenizer.files.locate import DATASET_SUBFOLDER
from tokenmill.tokenizer.spec import TokenizerSpec
from tokenmill.tokenizer.tokenizer import Tokenizer, spec_of


class Encoding(NamedTuple):
    """What `encode` works with."""

    tokenizer: Tokenizer
    name: str  # of the tokenizer, as the user gave it but without a URL's secrets
    separator: str | None
    rules: TextRules  # by which the corpus is read


def run_encode(run: Run, output: PathLike, tokenizer: Tokenizer | PathLike | None = None) -> None:
    """Encode the run's input into the output folder."""
    with claim_dataset(run, output) as claimed:
        tokenizer, name, separator, rules = prepare_encoding(run, tokenizer)
        spec, recipe = spec_of(tokenizer), run.recipe
        check_padding(recipe, spec.role("pad") or separator or (recipe.chat and rules.eos) or None)
        request = LayoutRequest(recipe, len(tokenizer), spec.model.columns, separator is not None)
        # They join the stage only later, since a stopped `build` may have its own there.
        saved = _saved_files(spec, claimed.stage)
        identity = TokenizerIdentity.of(spec, saved, name)
        job = prepare_job(
            run, claimed, rules, request, saving.files_of(spec), identity, spec.refused_bytes
        )
        write_tokenizer_files(saved, claimed.stage)
        del saved
        options = WriteOptions(run.recipe, tokenizer, separator, job.corpus.languages, name)
        encode_and_write(run, job, options)


def _saved_files(spec: TokenizerSpec, parent: Path) -> dict[str, bytes]:
    """Return the content of the files that saving a tokenizer writes."""
    if spec.original:  # a copy needs no check
        return hf_writer.contents(spec)
    with tempfile.TemporaryDirectory(dir=parent) as scratch:
        saving.write(spec, Path(scratch) / DATASET_SUBFOLDER)
        return read_tokenizer_files(Path(scratch))


def prepare_encoding(
    run: Run, given: Tokenizer | PathLike | None, needs_separator: bool = True
) -> Encoding:
    """Load the tokenizer that is given or that the recipe names, and choose the separator."""
    source = run.resolved.tokenizer if given is None else given
    if source is None:
        raise UsageError("encode needs a tokenizer", "Name one with -t, or use build to train one.")
    settle_chat_options(run)
    tokenizer = run.load_tokenizer(source)
    if run.recipe.chat:
        from tokenmill.jobs.chat_encoding import with_chosen_template

        tokenizer = with_chosen_template(run, tokenizer)
    spec = spec_of(tokenizer)
    rules = spec.rules
    check_start_token(run.recipe, spec.role("bos"))
    separator = choose_separator(
        run.recipe,
        rules.eos,
        spec.role("sep"),
        spec,
        rules.specials,
        needs_separator and spec.model.needs_separator,
    )
    if rules.eos is None and separator in rules.specials:  # then that is what ends a document
        rules = replace(rules, eos=separator)
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else DATASET_SUBFOLDER
    return Encoding(tokenizer, shown_input(name), separator, rules)
