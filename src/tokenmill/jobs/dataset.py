"""What `encode` and `build` have in common: claiming a data set's folder, and filling it."""

from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tokenmill.corpus.corpus import Corpus
from tokenmill.corpus.opening import open_corpus
from tokenmill.dataset.layouts.base import Finished, LayoutRequest
from tokenmill.dataset.manifest import MANIFEST_FILE
from tokenmill.dataset.strays import describe_strays, stray_files
from tokenmill.dataset.writer.checkpoint import Checkpoint
from tokenmill.dataset.writer.identity import Identity, TokenizerIdentity
from tokenmill.dataset.writer.options import WriteOptions, check_request
from tokenmill.dataset.writer.output import EarlierDataset, expect_dataset
from tokenmill.dataset.writer.pipeline import WrittenDataset, encode_corpora, write_dataset
from tokenmill.errors import UsageError
from tokenmill.jobs.run import Run
from tokenmill.recipe.quantities import plural
from tokenmill.recipe.read_options import Source
from tokenmill.recipe.schema import Recipe
from tokenmill.runtime.summary import Summary
from tokenmill.storage.atomic import Output
from tokenmill.storage.folders import Folder, PathLike
from tokenmill.storage.output_paths import output_folder
from tokenmill.text.rules import TextRules
from tokenmill.tokenizer.tokenizer import engine_of

# The options that would leave out a part of --val's input, and so are not applied to it.
_NOT_FOR_VALIDATION = (
    "max_documents",
    "max_bytes",
    "budget",
    "sample",
    "where",
    "exclude",
    "subset",
    "split",
    "decontaminate",
)


class DatasetJob(NamedTuple):
    """The input and the output of a job that writes a data set."""

    corpus: Corpus
    val_corpus: Corpus | None
    output: Output
    checkpoint: Checkpoint


def claim_dataset(run: Run, path: PathLike) -> AbstractContextManager[Output]:
    """Own a data set's folder, and on success publish it. Do this before reading from it."""
    return run.claim(output_folder(path), MANIFEST_FILE)


def prepare_job(
    run: Run,
    output: Output,
    rules: TextRules,
    request: LayoutRequest,
    tokenizer_files: Sequence[str],
    tokenizer: TokenizerIdentity | None = None,
    unknown_bytes: bytes = b"",
) -> DatasetJob:
    """Find the input, name the output's files, and take up its checkpoint.

    All that can be refused is refused here, before the work. There is no `tokenizer` yet if the
    job trains it.
    """
    earlier = EarlierDataset(output.folder)
    corpus = run.open_corpus(rules, unknown_bytes, earlier.paths).with_origins("train")
    val_corpus = _open_val_corpus(run, corpus, rules, unknown_bytes, earlier.paths)
    recipe = run.recipe
    check_request(request._replace(languages=corpus.languages))
    if recipe.aligned and not corpus.languages:
        run.warn(
            "the input is read as one language; for line-aligned files, use --parallel SRC TGT"
        )
    expect_dataset(output, earlier, recipe, corpus.languages, tokenizer_files)
    corpora = [corpus, val_corpus] if val_corpus else [corpus]
    identity = Identity.of(run.shown_recipe(), corpora, tokenizer, run.resources.sizes)
    for each in corpora:
        run.scheduler.check_workers(each, output.scratch)
    return DatasetJob(corpus, val_corpus, output, Checkpoint(identity, run.scheduler, output))


def _open_val_corpus(
    run: Run, training: Corpus, rules: TextRules, unknown_bytes: bytes, outputs: Collection[Path]
) -> Corpus | None:
    """Find the input of --val. It is read as the training input is, but all of it."""
    paths = run.recipe.val
    if not paths:
        return None
    defaults = {name: getattr(Recipe, name) for name in _NOT_FOR_VALIDATION}
    recipe = replace(run.recipe, parallel=(), **defaults)
    source = Source("", paths)
    if training.sources[0].options.parallel:
        if len(paths) % 2:
            raise UsageError("with --parallel, --val takes pairs of files", "Write --val SRC TGT.")
        recipe = replace(recipe, parallel=paths)
        source = Source("", ())
    corpus = open_corpus([source], recipe, rules, run.resources, None, unknown_bytes, outputs)
    own, wanted = corpus.languages, training.languages
    is_reordered = own != wanted and set(own) == set(wanted)
    if len(own) != len(wanted) or is_reordered:
        raise UsageError(
            f"--val has the languages ({', '.join(own)}), not ({', '.join(wanted)})",
            "Give it the same ones, in the same order.",
        )
    return run.audited(corpus, is_validation=True).with_origins("val")


def encode_and_write(run: Run, job: DatasetJob, options: WriteOptions) -> None:
    """Encode the input, write the data set, and put its figures into the run's summary.

    The tokenizer's files have to be in the stage already.
    """
    if run.recipe.chat:
        from tokenmill.jobs.chat_encoding import chat_encoding

        chat = chat_encoding(run, options.tokenizer)
        val_corpus = job.val_corpus and job.val_corpus.encoding_chats(chat)
        job = job._replace(corpus=job.corpus.encoding_chats(chat), val_corpus=val_corpus)
    checkpoint = job.checkpoint
    options = replace(options, kept_fields=options.recipe.kept_fields)
    checkpoint.forget_lost_work(options.schema)
    if done := sum(progress.documents for progress in checkpoint.state.encoding.values()):
        run.summary.resumed = f"after {plural(done, 'document')} of an earlier run"
    streams, provenance = encode_corpora(
        job.corpus, job.val_corpus, options, run.stored_recipe(), run.scheduler, checkpoint
    )
    written = write_dataset(streams, options, provenance, job.output, checkpoint, run.scheduler)
    run.report_reading(job.corpus, provenance.stats)
    if provenance.val_stats:
        run.summary.warnings += provenance.val_stats.warnings()
    run.summary.engine = engine_of(options.tokenizer).name
    report_dataset(run, written, options, job.output)


def report_dataset(
    run: Run, written: WrittenDataset, options: WriteOptions, output: Output
) -> None:
    """Put a data set's figures into the run's summary, and warn of what is amiss with it."""
    folder = output.folder
    replaced = set(output.names)
    if strays := [name for name in stray_files(folder, written.manifest) if name not in replaced]:
        run.warn(describe_strays(folder, strays))
    if written.overlap and written.overlap.count:
        run.warn(written.overlap.warning())
    run.summary.warnings += written.warnings
    _describe(written, options, folder, run.summary)


def _describe(
    written: WrittenDataset, options: WriteOptions, folder: Folder, summary: Summary
) -> None:
    tokenizer = options.tokenizer
    written.manifest.describe(summary)
    summary.files = {name: record.bytes for name, record in written.files.items()}
    summary.overlap = None if written.overlap is None else written.overlap.count
    settings = {"vocab_size": len(tokenizer), "end id": options.separator_id}
    settings |= options.layout.settings(Finished(written.manifest, tokenizer, folder))
    summary.trainer = {name: value for name, value in settings.items() if value is not None}
