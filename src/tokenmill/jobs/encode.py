"""Encoding a corpus into a data set."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from tokenmill.corpus.batch import Batch
from tokenmill.corpus.corpus import Corpus
from tokenmill.dataset import hashing, manifest
from tokenmill.dataset.parts import PartEncoder
from tokenmill.dataset.reader import TokenDataset
from tokenmill.dataset.writer import SHARDS, SplitWriter
from tokenmill.errors import OutputError, UsageError, suggest
from tokenmill.formats import hugging_face
from tokenmill.formats.locate import DATASET_SUBFOLDER
from tokenmill.jobs.run import Run
from tokenmill.output import PathLike
from tokenmill.tokenizer import Tokenizer

ENCODING = "Encoding"
_TOKENIZER_FILES = [f"{DATASET_SUBFOLDER}/{name}" for name in hugging_face.FILES]
_TOKEN_FILES = [name for shard in SHARDS.values() for name in (shard.tokens, shard.offsets)]


def run_encode(run: Run, tokenizer: Tokenizer | PathLike, output: PathLike) -> TokenDataset:
    if not isinstance(tokenizer, Tokenizer):
        tokenizer = Tokenizer.load(tokenizer)
    definition = tokenizer._definition
    separator = choose_separator(
        run, tokenizer.eos_token, definition.ids, tokenizer._rules.specials
    )
    rules = tokenizer._rules
    if rules.eos is None and separator in rules.specials:  # then that is what ends a document
        rules = replace(rules, eos=separator)
    with dataset_output(run, output) as stage:
        corpus = run.corpus(rules, definition.model.unknown_bytes)
        batches = corpus.batches(run.workers, run.progress, ENCODING)
        write_dataset(run, corpus, batches, tokenizer, separator, stage)
    return TokenDataset(output)


def choose_separator(
    run: Run, eos: str | None, tokens: Collection[str], specials: Collection[str]
) -> str | None:
    wanted = run.recipe.separator
    offer = f"--separator with one of its specials ({', '.join(list(specials)[:8])}), or none"
    remedy = f"Pass {offer if specials else '--separator none, or a token that it has'}."
    if wanted is None and eos is None:
        raise UsageError("the tokenizer names no end token to put after each document", remedy)
    if wanted not in (None, "none") and wanted not in tokens:
        raise UsageError(
            f"the tokenizer has no token {wanted!r}", suggest(str(wanted), specials) or remedy
        )
    return eos if wanted is None else None if wanted == "none" else wanted


@contextmanager
def dataset_output(run: Run, output: PathLike) -> Iterator[Path]:
    path = Path(output, manifest.MANIFEST_FILE)
    if manifest.is_foreign(path):
        raise OutputError(
            f"{path} is not a file of tokenmill's", "Move it, or choose another output."
        )
    with run.output(Path(output), [*_TOKENIZER_FILES, *_TOKEN_FILES, path.name]) as stage:
        yield stage


def write_dataset(
    run: Run,
    corpus: Corpus,
    batches: Iterable[Batch],
    tokenizer: Tokenizer,
    separator: str | None,
    stage: Path,
) -> None:
    recipe = run.recipe
    separator_id = None if separator is None else tokenizer.token_to_id(separator)
    encoder = PartEncoder(
        tokenizer, recipe.special_text == "parse", separator_id, recipe.val_fraction
    )
    tokenizer._write(stage / DATASET_SUBFOLDER)
    with SplitWriter(stage, tokenizer.dtype, recipe.val_fraction) as writer:
        for part in run.workers.map(encoder, batches):
            writer.write(part)
        validation, splits, files = writer.finish()
    for name in _TOKENIZER_FILES:
        digest = hashing.BlockHash()
        digest.update((stage / name).read_bytes())
        files[name] = manifest.FileRecord(digest.size, digest.hexdigest())
    written = manifest.Manifest(
        format=manifest.FORMAT_NAME,
        version=manifest.FORMAT_VERSION,
        recipe=recipe.to_dict(run.stages),
        tokenizer=manifest.TokenizerRecord(
            tokenizer.fingerprint, len(tokenizer), separator, separator_id
        ),
        dtype="uint16" if tokenizer.dtype.itemsize == 2 else "uint32",
        counts=corpus.tally.to_dict() | {"tokens": sum(s.tokens for s in splits.values())},
        validation=validation,
        splits=splits,
        hash_algorithm=hashing.ALGORITHM,
        files=files,
        inputs=[manifest.Input(file.name, file.size) for file in corpus.files],
    )
    written.write(stage)
    run.report_reading(corpus)
    written.describe(run.summary)
