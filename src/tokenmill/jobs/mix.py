"""`mix`: make a data set of finished ones, without encoding again."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tokenmill.catalog import COLUMNS, LAYOUTS
from tokenmill.corpus.corpus import Corpus
from tokenmill.corpus.inputs.find import shown_input
from tokenmill.corpus.stats import ReadStats
from tokenmill.dataset.layouts.base import LayoutRequest
from tokenmill.dataset.likeness import Trait, check_alike
from tokenmill.dataset.manifest import MANIFEST_FILE, Input, Manifest, Validation
from tokenmill.dataset.stored_tokenizer import stored_tokenizer
from tokenmill.dataset.verification import Verifier
from tokenmill.dataset.writer.checkpoint import Checkpoint
from tokenmill.dataset.writer.finish import Provenance, write_tokenizer_files
from tokenmill.dataset.writer.identity import Identity
from tokenmill.dataset.writer.options import WriteOptions, check_padding, check_request
from tokenmill.dataset.writer.origins import JoinedOrigins, join_origins
from tokenmill.dataset.writer.output import EarlierDataset, expect_dataset
from tokenmill.dataset.writer.pipeline import write_dataset
from tokenmill.dataset.writer.reopen import InputDataset, reopen
from tokenmill.errors import InputError, UsageError, reading
from tokenmill.jobs.dataset import claim_dataset, report_dataset
from tokenmill.jobs.run import Run
from tokenmill.recipe.options import WEIGHT, Option, options_of
from tokenmill.recipe.quantities import plural
from tokenmill.recipe.read_options import Source
from tokenmill.recipe.schema import Recipe
from tokenmill.storage.folders import LocalFolder, PathLike, folder_at
from tokenmill.tokenizer.chat_options import templates_of
from tokenmill.tokenizer.files.locate import DATASET_SUBFOLDER
from tokenmill.tokenizer.tokenizer import spec_of

_WEIGHT = Option("weights", float, None, "", "", check=WEIGHT)


def run_mix(run: Run, output: PathLike, weights: str | Sequence[float] | None = None) -> None:
    """Mix the data sets that are the run's inputs into the output folder."""
    paths = run.resolved.inputs
    if not paths:
        raise UsageError("there is no input", "Name the folders of one or more data sets.")
    sources = _sources(paths, weights)
    with claim_dataset(run, output) as claimed:
        inputs = [InputDataset.open(each.name, folder_at(each.inputs[0])) for each in sources]
        _check_alike(inputs)
        run.revise_recipe(_with_defaults(run, inputs, sources))
        options = _write_options(run.recipe, inputs)
        if run.recipe.chat:
            _check_conversations(run, inputs)
        origins, origin_columns = join_origins([each[:3] for each in inputs])
        options = replace(options, kept_fields=origins.fields)
        tokenizer_files = _tokenizer_files(inputs[0])
        earlier = EarlierDataset(claimed.folder)
        expect_dataset(claimed, earlier, run.recipe, options.languages, list(tokenizer_files))
        run.scheduler.check_workers(Corpus([], run.resources), claimed.scratch)
        versions = [(each.name, each.manifest.hash, each.versions) for each in inputs]
        checkpoint = Checkpoint(
            Identity.of_mix(run.shown_recipe(), versions), run.scheduler, claimed
        )
        checkpoint.forget_lost_work(options.schema)
        if done := len(checkpoint.state.written):
            run.summary.resumed = f"after {plural(done, 'shard')} of an earlier run"

        # The output gets new hashes, which must not vouch for damage that an input has.
        workers, progress = run.resources.workers, run.resources.progress
        for each in inputs:
            Verifier(each.folder, each.manifest, workers, progress, loads_tokenizer=False).check()
        write_tokenizer_files(tokenizer_files, claimed.stage)
        scheduler = run.scheduler
        streams, work, warnings = reopen(
            inputs,
            origin_columns,
            options,
            checkpoint.work,
            scheduler.executor,
            scheduler.resources,
        )
        streams.validation = _validation(inputs)
        provenance = _provenance(run, inputs, origins, streams.validation)
        written = write_dataset(streams, options, provenance, claimed, checkpoint, scheduler, work)
        for each in inputs:
            each.check_unchanged()
        run.summary.warnings += warnings
        report_dataset(run, written, options, claimed)
        run.summary.input_files = None  # since no text was read


def _sources(paths: Sequence[str], weights: object) -> tuple[Source, ...]:
    """Make a source of each data set, under the name that it was given."""
    names = [shown_input(path).rstrip("/") or path for path in paths]
    folders = [
        os.path.realpath(folder.path) if isinstance(folder, LocalFolder) else str(folder)
        for folder in map(folder_at, paths)
    ]
    for index, folder in enumerate(folders):
        if folder in folders[:index]:
            raise UsageError(
                f"{names[index]} is named twice",
                "To repeat a data set, pass --weights and --max-tokens.",
            )
    values: Sequence[float | None] = [None] * len(paths) if weights is None else _weights(weights)
    if len(values) != len(paths):
        raise UsageError(
            f"--weights has {plural(len(values), 'number')} for {plural(len(paths), 'data set')}",
            "Give one for each, in their order. Of a --by-source folder, name each subfolder.",
        )
    return tuple(
        Source(name, (path,), weight=weight)
        for name, path, weight in zip(names, paths, values, strict=True)
    )


def _weights(given: Any) -> list[float]:
    if isinstance(given, str):
        given = given.split(",")
    elif isinstance(given, dict | set) or not hasattr(given, "__iter__"):
        raise UsageError(f"--weights cannot be {given!r}", "List a number for each data set.")
    return [_WEIGHT.convert(each) for each in given]


def _adds_bos(manifest: Manifest) -> bool:
    return manifest.tokenizer.start_id is not None and not LAYOUTS[manifest.layout].separator_first


def _check_alike(inputs: Sequence[InputDataset]) -> None:
    """Refuse data sets whose documents could not have been encoded together."""
    traits = {
        "start tokens": Trait(lambda each: each.tokenizer.start_id if _adds_bos(each) else None),
        "columns": Trait(lambda each: ", ".join(sorted(each.extra_columns or ())) or None),
    }
    check_alike([each[:3] for each in inputs], traits)
    first = inputs[0]
    for column in first.manifest.extra_columns or ():
        if column not in COLUMNS:
            raise InputError(
                f"{first.name} has a column {column!r} that is not known", "Upgrade tokenmill."
            )


def _with_defaults(run: Run, inputs: Sequence[InputDataset], sources: Sequence[Source]) -> Recipe:
    """Take from the inputs whatever no option says."""
    manifests = [each.manifest for each in inputs]
    flags = run.resolved.flags
    kept: dict[str, Any] = {}
    for name, values in (
        ("format", {each.layout for each in manifests}),
        ("pack", {each.packing.length if each.packing else None for each in manifests}),
    ):
        if name not in flags and len(values) > 1:
            listed = " and ".join(sorted(str(each or "none") for each in values))
            raise UsageError(f"the data sets differ in --{name}: {listed}", f"Pass --{name}.")
        kept[name] = flags.get(name, values.pop())
    if all(each.layout == kept["format"] for each in manifests):
        for name in ("name", "shard_tokens"):
            found = [each.recipe.get(name) for each in manifests]
            if name not in flags and found.count(found[0]) == len(found):
                kept[name] = options_of(Recipe, run.groups)[name].convert(found[0])
    return replace(
        run.recipe,
        **kept,
        sources=tuple(sources),
        chat=manifests[0].has_masks,
        add_bos=_adds_bos(manifests[0]),
        carried_columns=tuple(manifests[0].extra_columns or ()),
    )


def _write_options(recipe: Recipe, inputs: Sequence[InputDataset]) -> WriteOptions:
    """Load the tokenizer, and refuse what the layout cannot hold."""
    _, folder, manifest, _ = inputs[0]
    tokenizer = stored_tokenizer(folder, manifest)
    spec, separator = spec_of(tokenizer), manifest.tokenizer.separator
    languages = tuple(manifest.languages)
    request = LayoutRequest(recipe, len(tokenizer), spec.model.columns, separator is not None)
    check_request(request._replace(languages=languages))
    with reading(folder):
        name = LAYOUTS[manifest.layout].tokenizer_name(folder, manifest)
    options = WriteOptions(recipe, tokenizer, separator, languages, name)
    check_padding(recipe, None if options.pad_id is None else tokenizer.id_to_token(options.pad_id))
    return options


def _check_conversations(run: Run, inputs: Sequence[InputDataset]) -> None:
    """Refuse rows that would split a conversation, and warn of templates that differ."""
    length = run.recipe.pack
    for each in inputs:
        longest = each.manifest.chat.lengths.get("max", 0) if each.manifest.chat else 0
        if length and longest > length:
            raise UsageError(
                f"{each.name} has a conversation of {longest:,} tokens, and --pack {length} never "
                "splits one",
                f"Pass --pack {longest}, or encode it again with --max-length {length}.",
            )
    first = inputs[0]
    for other in inputs[1:]:
        if _tokenizer_files(first) != _tokenizer_files(other):
            pair = (stored_tokenizer(each.folder, each.manifest) for each in (first, other))
            ours, theirs = (templates_of(spec_of(tokenizer)) for tokenizer in pair)
            if ours != theirs:
                run.warn(
                    f"{other.name} was made with another chat template than {first.name}, whose "
                    "template the new data set has"
                )


def _tokenizer_files(dataset: InputDataset) -> dict[str, bytes]:
    prefix = f"{DATASET_SUBFOLDER}/"
    names = [name for name in dataset.manifest.files if name.startswith(prefix)]
    with reading(dataset.folder):
        return {name.removeprefix(prefix): dataset.folder.read(name) for name in names}


def _validation(inputs: Sequence[InputDataset]) -> Validation:
    """Name how the validation documents were chosen. Only one hash for all rules out overlap."""
    ways = [(each.manifest.validation, each.manifest.recipe.get("val_fraction")) for each in inputs]
    if all(validation == "none" for validation, _ in ways):
        return "none"
    return "hash" if all(way == ("hash", ways[0][1]) for way in ways) else "input"


def _provenance(
    run: Run, inputs: Sequence[InputDataset], origins: JoinedOrigins, validation: Validation
) -> Provenance:
    """Account for the inputs' documents, and for the text that they were once encoded from."""
    documents: Counter[str] = Counter()
    text_bytes: Counter[str] = Counter()
    encoded_tokens = 0
    files = []
    for name, folder, manifest, _ in inputs:
        counts = manifest.counts
        documents[name] = sum(split.documents for split in list(manifest.splits.values())[:2])
        text_bytes[name] = counts.get("bytes", 0) + counts.get("val_input", {}).get("bytes", 0)
        encoded_tokens += counts.get("encoded_tokens", counts.get("tokens", 0))
        files.append((name, Input(f"{name}/{MANIFEST_FILE}", folder.size(MANIFEST_FILE))))
    recipe = run.stored_recipe()
    recipe["sources"] = {each.name: each.to_dict() for each in run.shown_recipe().sources}
    if validation == "hash":
        recipe["val_fraction"] = inputs[0].manifest.recipe.get("val_fraction")
    stats = ReadStats(documents.total(), documents, text_bytes)
    return Provenance(recipe, files, stats, origins=origins, encoded_tokens=encoded_tokens)
