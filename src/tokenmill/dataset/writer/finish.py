"""The small files that finish a data set: its manifest, and what its layout wants beside it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import field
from pathlib import Path
from typing import Any, NamedTuple, cast

import msgspec

from tokenmill.arrays.columns import IDS
from tokenmill.corpus.stats import ReadStats
from tokenmill.dataset import hashing, manifest, origins
from tokenmill.dataset.manifest import MANIFEST_FILE, FileRecord, Manifest, OriginPart, Shard, Split
from tokenmill.dataset.stream import TokenStream
from tokenmill.dataset.writer.checkpoint import WrittenShard
from tokenmill.dataset.writer.loss_mask import chat_record
from tokenmill.dataset.writer.options import WriteOptions
from tokenmill.dataset.writer.origins import JoinedOrigins
from tokenmill.dataset.writer.shards import ShardTask
from tokenmill.dataset.writer.splits import SplitKey, Splits
from tokenmill.frozen import frozen
from tokenmill.storage.folders import LocalFolder
from tokenmill.tokenizer.files.locate import DATASET_SUBFOLDER


@frozen
class Provenance:
    """Where a data set's documents came from, as its manifest records it."""

    recipe: dict[str, Any]  # as it is stored
    inputs: Sequence[tuple[str, manifest.Input]]  # each file, after the name of its source
    stats: ReadStats
    val_stats: ReadStats | None = None  # if the validation documents had their own input
    origins: JoinedOrigins | None = None  # what the streams' column of origins points to
    mixture: Mapping[str, manifest.SourceRecord] = field(default_factory=dict)
    encoded_tokens: int | None = None  # if documents may have been left out or repeated since

    def counts(self) -> dict[str, Any]:
        """Return the account of what was read."""
        counts = self.stats.to_dict()
        if self.val_stats:
            counts["val_input"] = self.val_stats.to_dict()
        if self.encoded_tokens is not None:
            counts["encoded_tokens"] = self.encoded_tokens
        return counts

    def of_source(self, name: str, encoded_tokens: int | None) -> "Provenance":
        """Return what is known of one source alone: its files, and the documents that were used."""
        documents = self.stats.documents[name]
        size = self.stats.bytes[name]
        stats = ReadStats(documents, Counter({name: documents}), Counter({name: size}))
        inputs = [(source, file) for source, file in self.inputs if source == name]
        return Provenance(self.recipe, inputs, stats, encoded_tokens=encoded_tokens)


class PlannedDataset(NamedTuple):
    """One data set, divided into shards. There are several with --by-source."""

    prefix: str  # its folder and a slash, or nothing
    splits: Splits
    shards: dict[SplitKey, list[ShardTask]]
    unknown_tokens: int
    encoded_tokens: int | None = None  # if it is a mixture
    origin_files: Mapping[str, FileRecord] = {}  # once they are written

    @property
    def listed_streams(self) -> dict[str, list[TokenStream]]:
        """Each split's documents in the first language, unless they are in no shard."""
        train, val = (
            [self.splits.streams[key]] if self.shards[key] else [] for key in list(self.shards)[:2]
        )
        return {"train": train, "val": val}

    @property
    def tasks(self) -> list[ShardTask]:
        """The shards of all its splits."""
        return [task for tasks in self.shards.values() for task in tasks]


def write_manifest(
    datasets: Sequence[PlannedDataset],
    written: Mapping[str, WrittenShard],
    options: WriteOptions,
    provenance: Provenance,
    stage: Path,
) -> tuple[Manifest, dict[str, FileRecord]]:
    """Write the manifest and the small files. Returns it, and every file of the output.

    With --by-source, each source's folder gets its own, and the one at the top describes all the
    data sets as one. The tokenizer's files have to be in the stage already.
    """
    whole = _describe(datasets, "", written, options, provenance)
    if options.recipe.by_source:
        for dataset in datasets:
            name = dataset.prefix.removesuffix("/")
            write_tokenizer_files(read_tokenizer_files(stage), stage / name)
            of_source = provenance.of_source(name, dataset.encoded_tokens)
            own = _describe([dataset], dataset.prefix, written, options, of_source)
            files = _write_small_files(own, options, stage / name)
            whole.files |= {dataset.prefix + file: record for file, record in files.items()}
            training = (tasks for key, tasks in dataset.shards.items() if key.split == "train")
            whole.datasets[name] = sum(task.stream.tokens for tasks in training for task in tasks)
    return whole, _write_small_files(whole, options, stage)


def read_tokenizer_files(dataset: Path) -> dict[str, bytes]:
    """Return the content of the tokenizer's files in a data set's folder, by name."""
    folder = LocalFolder(dataset / DATASET_SUBFOLDER)
    return {name: folder.read(name) for name in folder.sizes()}


def write_tokenizer_files(files: Mapping[str, bytes], dataset: Path) -> None:
    """Write the tokenizer's files into a data set's folder."""
    folder = dataset / DATASET_SUBFOLDER
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        (folder / name).write_bytes(data)


def _describe(
    datasets: Sequence[PlannedDataset],
    prefix: str,
    written: Mapping[str, WrittenShard],
    options: WriteOptions,
    provenance: Provenance,
) -> Manifest:
    """Make the manifest of some data sets, for the folder that `prefix` names."""
    tokenizer = options.tokenizer
    tasks = [task for dataset in datasets for task in dataset.tasks]
    tokens = sum(dataset.splits.tokens for dataset in datasets)
    unknown_tokens = sum(dataset.unknown_tokens for dataset in datasets)
    splits = {
        key.name: _split([task.shard for each in datasets for task in each.shards[key]], prefix)
        for key in datasets[0].shards
    }
    if cut_ends := _cut_ends(datasets):
        splits[next(iter(splits))].cut_ends = cut_ends
    files = {
        name.removeprefix(prefix): record
        for task in tasks
        for name, record in written[task.stem].files.items()
    }
    for dataset in datasets:
        files |= {name.removeprefix(prefix): each for name, each in dataset.origin_files.items()}
    packing = None
    if length := options.recipe.pack:
        rows = sum(written[task.stem].rows or task.stream.tokens // length for task in tasks)
        fill = round(tokens / max(rows * length, 1), 6)
        packing = manifest.Packing(length, options.pad_id, rows, fill)
    has_tail = any(dataset.splits.validation == "tail" for dataset in datasets)
    extra_columns = {
        name: manifest.ColumnRecord(column.per, cast(Any, column.dtype.name))
        for name, column in options.extra_columns.items()
    }
    masks = [dataset.splits.masks for dataset in datasets if dataset.splits.masks]
    return Manifest(
        format=manifest.FORMAT_NAME,
        version=manifest.FORMAT_VERSION,
        recipe=provenance.recipe,
        tokenizer=manifest.TokenizerRecord(
            tokenizer.fingerprint,
            len(tokenizer),
            options.separator,
            options.separator_id,
            options.start_id,
        ),
        dtype=cast(manifest.IdType, options.schema.token_columns[IDS].base.name),
        counts=provenance.counts() | {"tokens": tokens, "unknown_tokens": unknown_tokens},
        validation="tail" if has_tail else datasets[0].splits.validation,
        languages=list(options.languages),
        splits=splits,
        hash_algorithm=hashing.ALGORITHM,
        files=files,
        inputs=[file for _, file in provenance.inputs],
        layout=options.recipe.format,
        columns=tokenizer.columns,
        packing=packing,
        extra_columns=extra_columns or msgspec.UNSET,
        origins=_origin_record(datasets, prefix, options),
        mixture=dict(provenance.mixture) or msgspec.UNSET,
        chat=chat_record(masks) if masks else msgspec.UNSET,
    )


def _origin_record(
    datasets: Sequence[PlannedDataset], prefix: str, options: WriteOptions
) -> manifest.OriginRecord | msgspec.UnsetType:
    if options.kept_fields is None:
        return msgspec.UNSET
    parts = []
    for dataset in datasets:
        folder = dataset.prefix.removeprefix(prefix).removesuffix("/") or None
        streams = dataset.listed_streams.items()
        documents = {split: sum(each.documents for each in found) for split, found in streams}
        parts.append(OriginPart(folder, documents))
    return manifest.OriginRecord(origins.FORMAT_VERSION, list(options.kept_fields), parts)


def _cut_ends(datasets: Sequence[PlannedDataset]) -> list[int]:
    """Return each data set's `cut_end`, as an offset in the training split of them all."""
    ends = []
    tokens_before = 0
    for dataset in datasets:
        if dataset.splits.cut_end is not None:
            ends.append(tokens_before + dataset.splits.cut_end)
        tokens_before += next(iter(dataset.splits.streams.values())).tokens
    return ends


def _split(shards: Sequence[Shard], prefix: str) -> Split:
    inside_folder = [
        msgspec.structs.replace(
            shard,
            tokens=shard.tokens.removeprefix(prefix),
            offsets=str(shard.offsets).removeprefix(prefix),
        )
        for shard in shards
    ]
    documents = sum(shard.pieces - shard.continues for shard in shards)
    return Split(documents, sum(shard.token_count for shard in shards), inside_folder)


def _write_small_files(
    described: Manifest, options: WriteOptions, folder: Path
) -> dict[str, FileRecord]:
    """Write the layout's extra files, list them and the tokenizer's, and write the manifest.

    Returns all the files of the folder, the manifest among them.
    """
    extras = {}
    if not described.datasets:  # a trainer opens each source's folder, and not the one above them
        extras = options.layout.extra_files(described, options.tokenizer)
    for name, data in extras.items():
        (folder / name).write_bytes(data)
        described.files[name] = FileRecord.of_bytes(data)
    for name in LocalFolder(folder / DATASET_SUBFOLDER).sizes():
        digest = hashing.BlockHash()
        with (folder / DATASET_SUBFOLDER / name).open("rb") as file:
            digest.catch_up(file, 0)
        described.files[f"{DATASET_SUBFOLDER}/{name}"] = FileRecord.of(digest)
    data = described.to_bytes()
    (folder / MANIFEST_FILE).write_bytes(data)
    return described.files | {MANIFEST_FILE: FileRecord.of_bytes(data)}
