"""The two halves of making a data set: encoding corpora into streams, and writing streams out."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from tokenmill.corpus.corpus import Corpus
from tokenmill.corpus.scheduling.base import Scheduler
from tokenmill.dataset.manifest import FileRecord, Input, Manifest
from tokenmill.dataset.overlap import (
    BYTES_PER_HASH,
    Overlap,
    find_overlap,
    of_all_languages,
    stream_hashes,
)
from tokenmill.dataset.writer.checkpoint import Checkpoint
from tokenmill.dataset.writer.encode import DocumentEncoder
from tokenmill.dataset.writer.encode_task import encode_corpus
from tokenmill.dataset.writer.encoded_streams import EncodedStreams
from tokenmill.dataset.writer.finish import PlannedDataset, Provenance, write_manifest
from tokenmill.dataset.writer.options import WriteOptions, dataset_prefixes
from tokenmill.dataset.writer.origins import JoinedOrigins, TableFiles, origin_names, write_origins
from tokenmill.dataset.writer.shards import plan_shards, plan_volumes, write_shards
from tokenmill.dataset.writer.splits import build_splits, streams_of
from tokenmill.errors import OutputError
from tokenmill.runtime.workers import CountingExecutor
from tokenmill.storage.atomic import Output
from tokenmill.storage.folders import Folder, LocalFolder, files_beside


class WrittenDataset(NamedTuple):
    """A data set that is complete, and only has to be published."""

    manifest: Manifest
    files: dict[str, FileRecord]
    overlap: Overlap | None  # the validation documents that are in training too
    warnings: list[str]


def encode_corpora(
    corpus: Corpus,
    val_corpus: Corpus | None,
    options: WriteOptions,
    stored_recipe: dict[str, Any],
    scheduler: Scheduler,
    checkpoint: Checkpoint,
) -> tuple[EncodedStreams, Provenance]:
    """Encode the training input and any validation input, in the order of their documents."""
    recipe = options.recipe
    volumes = plan_volumes(options, scheduler.resources.sizes)
    streams = EncodedStreams()
    val_stats = None
    if val_corpus:  # first, since it is short and a mistake in it then shows at once
        encoder = DocumentEncoder(options, val_fraction=1)
        val_streams, val_stats = encode_corpus(
            val_corpus, "val", encoder, scheduler, checkpoint, volumes
        )
        streams.extend(val_streams)
    encoder = DocumentEncoder(options, recipe.val_fraction if options.validation == "hash" else 0)
    train_streams, stats = encode_corpus(
        corpus, "train", encoder, scheduler, checkpoint, volumes, recipe.tokens_to_read
    )
    streams.extend(train_streams)
    checkpoint.save()
    sources = [*corpus.sources, *(val_corpus.sources if val_corpus else ())]
    inputs = [(each.name, Input(file.name, file.size)) for each in sources for file in each.files]
    tables = [TableFiles(table, checkpoint.work) for table in streams.origin_tables]
    origins = JoinedOrigins(tables, options.kept_fields or ())
    return streams, Provenance(stored_recipe, inputs, stats, val_stats, origins)


def write_dataset(
    streams: EncodedStreams,
    options: WriteOptions,
    provenance: Provenance,
    output: Output,
    checkpoint: Checkpoint,
    scheduler: Scheduler,
    work: Folder | None = None,
) -> WrittenDataset:
    """Arrange streams into splits, and write their shards and the manifest.

    The streams' files are in `work`, or else in the checkpoint's work folder. The tokenizer's are
    in the stage.
    """
    resources = scheduler.resources
    work = work or checkpoint.work
    mixes = options.recipe.is_mixture or streams.validation is not None
    if mixes or options.recipe.sources:
        from tokenmill.dataset.writer.mixture import Mixer

        mixing = CountingExecutor(scheduler.executor, resources.progress, "Mixing")
        mixer = Mixer(options, work, mixing, resources)
    if mixes:
        streams = mixer.set_validation_apart(streams)
    overlap = None
    validation = streams.validation or options.validation
    # Only a hash keeps a text's copies together, and a mixture may repeat those in training.
    if validation == "input" or (validation == "last" and mixes and not options.recipe.by_source):
        overlap = _find_overlap(streams, options, scheduler, checkpoint, work)
    unmixed = streams
    warnings: list[str] = []
    if mixes:
        streams, sources, warnings = mixer.mix(unmixed)
    phase = "Shuffling" if options.recipe.shuffle else "Packing"
    executor = CountingExecutor(scheduler.executor, resources.progress, phase)
    datasets = []
    for index, prefix in enumerate(dataset_prefixes(options.recipe)):
        splits = build_splits(streams, index, options, work, executor, resources)
        shards = plan_shards(splits, prefix, output.target, options)
        unknown_tokens = streams.unknown_tokens.get(index, 0)
        encoded_tokens = unmixed.tokens_of(index) if mixes else None
        datasets.append(PlannedDataset(prefix, splits, shards, unknown_tokens, encoded_tokens))
    if mixes:
        encoded = provenance.encoded_tokens or sum(each.encoded_tokens or 0 for each in datasets)
        provenance = replace(provenance, mixture=sources, encoded_tokens=encoded)
    elif options.recipe.sources:
        sources = mixer.account(streams, [dataset.splits for dataset in datasets])
        provenance = replace(provenance, mixture=sources)
    tasks = [task for dataset in datasets for task in dataset.tasks]
    shard_files = [name for task in tasks for name in task.possible_files]
    output.expect(shard_files)
    output.announce(shard_files)
    written = write_shards(tasks, streams.hashes, scheduler, checkpoint)
    if provenance.origins:
        datasets = list(_with_origins(datasets, provenance.origins, options, output))
    manifest, files = write_manifest(datasets, written, options, provenance, output.stage)
    output.expect(files)
    in_target = {name for shard in written.values() for name in shard.files}
    _check_files(files, in_target.union(*(each.origin_files for each in datasets)), output)
    return WrittenDataset(manifest, files, overlap, warnings)


def _with_origins(
    datasets: Sequence[PlannedDataset],
    origins: JoinedOrigins,
    options: WriteOptions,
    output: Output,
) -> Iterator[PlannedDataset]:
    """Write the origins of each data set."""
    for index, dataset in enumerate(datasets):
        names = [dataset.prefix + name for name in origin_names(bool(origins.fields))]
        output.expect(names)
        output.announce(names)
        own = origins.of_source(index) if options.recipe.by_source else origins
        streams = [stream for each in dataset.listed_streams.values() for stream in each]
        files = write_origins(own, streams, output.target, dataset.prefix)
        yield dataset._replace(origin_files=files)


def _check_files(files: dict[str, FileRecord], of_shards: set[str], output: Output) -> None:
    """See that every file is there with its size, and remove any that this run has not made."""
    in_target = files_beside(output.target, output.names)
    in_stage = files_beside(LocalFolder(output.stage), files)
    for name, record in files.items():
        if (in_target if name in of_shards else in_stage).get(name) != record.bytes:
            raise OutputError(
                f"{output.folder / name} was removed or changed while the job ran",
                "Run it again, which makes what is lost.",
            )
    for name in output.names:
        if name in in_target and name not in files:
            output.target.remove(name)


def _find_overlap(
    streams: EncodedStreams,
    options: WriteOptions,
    scheduler: Scheduler,
    checkpoint: Checkpoint,
    work: Folder,
) -> Overlap:
    """Return the validation documents that are in training too.

    The checkpoint keeps them, since the streams' files may have become shards by the next run.
    """
    if checkpoint.state.overlap is None:
        resources = scheduler.resources
        executor = CountingExecutor(scheduler.executor, resources.progress, "Comparing")
        splits = [streams_of(streams, 0, each, options, work) for each in ("val", "train")]
        val, train = (
            of_all_languages([stream_hashes(each, executor) for each in languages])
            for languages in splits
        )
        capacity = resources.memory.table // BYTES_PER_HASH
        checkpoint.state.overlap = find_overlap(
            val, train, splits[0][0].documents, capacity, resources.temp_dir
        )
    return checkpoint.state.overlap
