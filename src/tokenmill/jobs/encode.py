"""Encoding a corpus into a data set."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from tokenmill.corpus.batch import Batch
from tokenmill.corpus.corpus import Corpus, TokenLimit
from tokenmill.dataset import hashing, manifest
from tokenmill.dataset.manifest import MANIFEST_FILE
from tokenmill.dataset.parts import PartEncoder
from tokenmill.dataset.reader import TokenDataset
from tokenmill.dataset.writer import SplitWriter, shards_of
from tokenmill.errors import InputError, UsageError, suggest
from tokenmill.formats import hf_writer
from tokenmill.formats.locate import DATASET_SUBFOLDER
from tokenmill.jobs.run import Run
from tokenmill.output import PathLike, output_path
from tokenmill.text.rules import TextRules
from tokenmill.tokenizer import Tokenizer

ENCODING = "Encoding"
# A manifest is input too, so it cannot name just any file to be replaced.
_OWN_NAME = re.compile(rf"(train|val)(\.[\w-]+)?\.(bin|offsets)|{DATASET_SUBFOLDER}/\w[\w.]*")


def run_encode(
    run: Run, output: PathLike, tokenizer: Tokenizer | PathLike | None = None
) -> TokenDataset:
    tokenizer, separator, rules = prepare_encoding(run, tokenizer)
    unknown_bytes = tokenizer._definition.model.unknown_bytes
    files = hf_writer.files_of(tokenizer._definition)
    with dataset_output(run, output, rules, files, unknown_bytes) as (stage, corpus):
        hf_writer.write(tokenizer._definition, stage / DATASET_SUBFOLDER)
        encoder, limit = encoder_for(run, tokenizer, separator)
        batches = corpus.batches(run.workers, run.progress, ENCODING, limit)
        write_dataset(run, corpus, batches, encoder, stage)
    return TokenDataset(output)


def prepare_encoding(
    run: Run, source: Tokenizer | PathLike | None
) -> tuple[Tokenizer, str | None, TextRules]:
    """The tokenizer, the separator, and the rules by which the corpus is read."""
    source = run.resolved.tokenizer if source is None else source
    if source is None:
        raise UsageError("encode needs a tokenizer", "Name one with -t, or use build to train one.")
    tokenizer = (
        source if isinstance(source, Tokenizer) else Tokenizer.load(source, **run.resolved.told)
    )
    check_start_token(run, tokenizer._definition.role("bos"))
    rules = tokenizer._rules
    separator = choose_separator(run, rules.eos, tokenizer._definition.ids, rules.specials)
    if rules.eos is None and separator in rules.specials:  # then that is what ends a document
        rules = replace(rules, eos=separator)
    return tokenizer, separator, rules


def check_start_token(run: Run, bos: str | None) -> None:
    if run.recipe.add_bos and bos is None:
        raise UsageError("--add-bos needs a tokenizer with a start token", "Train one with --bos.")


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


def encoder_for(
    run: Run, tokenizer: Tokenizer, separator: str | None
) -> tuple[PartEncoder, TokenLimit | None]:
    separator_id = None if separator is None else tokenizer.token_to_id(separator)
    bos = tokenizer._definition.role("bos") if run.recipe.add_bos else None
    run.summary.engine = tokenizer._engine.name
    encoder = PartEncoder(
        tokenizer, tokenizer.token_to_id(bos or ""), separator_id, run.recipe.val_fraction
    )
    most = run.recipe.max_tokens
    return encoder, TokenLimit(most, tokenizer.dtype.itemsize, encoder.id_bytes) if most else None


@contextmanager
def dataset_output(
    run: Run,
    output: PathLike,
    rules: TextRules,
    tokenizer_files: Sequence[str],
    unknown_bytes: bytes = b"",
) -> Iterator[tuple[Path, Corpus]]:
    """The folder to write in, and the corpus, whose languages decide the files' names."""
    folder = output_path(output)
    earlier = _earlier_files(folder)
    corpus = run.corpus(rules, unknown_bytes, [folder / name for name in earlier])
    shards = [shard for name in corpus.languages or [""] for shard in shards_of(name).values()]
    names = [name for shard in shards for name in (shard.tokens, shard.offsets)]
    names += [f"{DATASET_SUBFOLDER}/{name}" for name in tokenizer_files]
    names = [*(n for n in dict.fromkeys(earlier + names) if n != MANIFEST_FILE), MANIFEST_FILE]
    with run.output(folder, names, _is_foreign) as stage:
        yield stage, corpus


def _earlier_files(folder: Path) -> list[str]:
    try:
        listed = manifest.read_manifest(folder).files
    except InputError:
        return []
    return [*filter(_OWN_NAME.fullmatch, listed), MANIFEST_FILE]


def _is_foreign(path: Path) -> bool:
    if path.name == MANIFEST_FILE:
        return manifest.is_foreign(path)
    # nanoGPT's own scripts write a train.bin too, but neither of these.
    signs = (path.with_name(MANIFEST_FILE), path.with_suffix(".offsets"))
    return path.suffix == ".bin" and not any(sign.exists() for sign in signs)


def write_dataset(
    run: Run, corpus: Corpus, batches: Iterable[Batch], encoder: PartEncoder, stage: Path
) -> None:
    """The tokenizer's files are in `stage` already."""
    tokenizer, separator_id = encoder.tokenizer, encoder.separator
    unknown, unknown_id = 0, tokenizer._definition.model.unknown_id
    splits: dict[str, manifest.Split] = {}
    files: dict[str, manifest.FileRecord] = {}
    with ExitStack() as stack:
        writers = [
            stack.enter_context(SplitWriter(stage, tokenizer.dtype, encoder.val_fraction, language))
            for language in corpus.languages or [""]
        ]
        for parts in run.workers.map(encoder, batches):
            for writer, part in zip(writers, parts, strict=True):
                writer.write(part)
                unknown += 0 if unknown_id is None else part.count(unknown_id)
        for writer in writers:
            validation, own_splits, own_files = writer.finish()
            splits, files = splits | own_splits, files | own_files
    for name in sorted(
        f"{DATASET_SUBFOLDER}/{p.name}" for p in (stage / DATASET_SUBFOLDER).iterdir()
    ):
        digest = hashing.BlockHash()
        digest.update((stage / name).read_bytes())
        files[name] = manifest.FileRecord(digest.size, digest.hexdigest())
    separator = None if separator_id is None else tokenizer.id_to_token(separator_id)
    written = manifest.Manifest(
        format=manifest.FORMAT_NAME,
        version=manifest.FORMAT_VERSION,
        recipe=run.stored_recipe(),
        tokenizer=manifest.TokenizerRecord(
            tokenizer.fingerprint, len(tokenizer), separator, separator_id, encoder.start
        ),
        dtype="uint16" if tokenizer.dtype.itemsize == 2 else "uint32",
        counts=corpus.tally.to_dict()
        | {"tokens": sum(s.tokens for s in splits.values()), "unknown_tokens": unknown},
        validation=validation,
        languages=list(corpus.languages),
        splits=splits,
        hash_algorithm=hashing.ALGORITHM,
        files=files,
        inputs=[manifest.Input(file.name, file.size) for file in corpus.files],
    )
    written.write(stage)
    run.report_reading(corpus)
    written.describe(run.summary)
