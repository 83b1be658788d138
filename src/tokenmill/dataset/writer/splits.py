"""From encoded streams to each split's final order: shuffled, cut for validation, and packed."""

from collections.abc import Sequence
from typing import NamedTuple

from tokenmill.arrays.columns import MASK
from tokenmill.dataset.manifest import Validation
from tokenmill.dataset.stream import TokenStream
from tokenmill.dataset.writer.encoded_streams import EncodedStreams, StreamKey
from tokenmill.dataset.writer.loss_mask import MaskTally
from tokenmill.dataset.writer.options import WriteOptions
from tokenmill.dataset.writer.shuffle import shuffle
from tokenmill.errors import InputError
from tokenmill.recipe.schema import Recipe
from tokenmill.runtime.heap import release_free_memory
from tokenmill.runtime.resources import Resources
from tokenmill.runtime.workers import Executor
from tokenmill.storage.folders import Folder

SPLITS = ("train", "val")

# A stream for each language, with the same documents in each.
Languages = Sequence[TokenStream]


class SplitKey(NamedTuple):
    """Tells a data set's splits apart."""

    split: str
    language: str  # empty unless the data is aligned

    @property
    def name(self) -> str:
        """Its name in the manifest and in the files' names, such as train or train.en."""
        return f"{self.split}.{self.language}" if self.language else self.split


class Splits(NamedTuple):
    """One data set's documents in their final order."""

    streams: dict[SplitKey, TokenStream]
    validation: Validation  # how it was chosen in the end
    tokens: int  # without padding
    training_tokens: int  # those of them that are not for validation
    # Where a training document that was cut ends, if padding follows that looks like its separator.
    cut_end: int | None = None
    masks: MaskTally | None = None  # if the documents are conversations


def split_keys(languages: Sequence[str]) -> list[SplitKey]:
    """Return a data set's splits, in the order of its manifest."""
    return [SplitKey(split, language) for language in languages or [""] for split in SPLITS]


def streams_of(
    encoded: EncodedStreams, dataset: int, split: str, options: WriteOptions, work: Folder
) -> Languages:
    """Open one split as it was encoded."""
    empty = TokenStream(work, options.schema)
    keys = (StreamKey(dataset, split, index) for index in range(len(options.languages) or 1))
    return [empty.with_segments(encoded.segments_of(key)) for key in keys]


def build_splits(
    encoded: EncodedStreams,
    dataset: int,
    options: WriteOptions,
    work: Folder,
    executor: Executor,
    resources: Resources,
) -> Splits:
    """Shuffle one data set's streams, set its validation documents apart, and pack both splits."""
    recipe = options.recipe
    shuffled_folder = f"{dataset}.shuffled"

    def shuffled(streams: Languages, split: str) -> Languages:
        if not recipe.shuffle:
            return streams
        # A document's key depends on its number alone, so the languages stay aligned.
        return [
            shuffle(stream, f"{shuffled_folder}/{split}.{index}", recipe.seed, executor, resources)
            for index, stream in enumerate(streams)
        ]

    validation = encoded.validation or options.validation
    may_cut = encoded.validation is None
    train = streams_of(encoded, dataset, "train", options, work)
    val = streams_of(encoded, dataset, "val", options, work)
    if may_cut and validation == "hash" and not (train[0].documents and val[0].documents):
        validation = "tail"  # since the hash has left a split empty
        train = train if train[0].documents else val
    train = shuffled(train, "train")
    if may_cut and validation in ("tail", "last"):
        train, val = _cut_off_validation(train, recipe, validation)
    elif validation == "hash":
        val = shuffled(val, "val")
    is_cut = train[0].continues
    # A document that is cut does not go on in a later shard of its own split.
    train = [stream.with_segments(stream.segments, continues=False) for stream in train]

    in_order = (stream for pair in zip(train, val, strict=True) for stream in pair)
    streams = dict(zip(split_keys(options.languages), in_order, strict=True))
    tokens = sum(stream.tokens for stream in streams.values())
    training_tokens = sum(stream.tokens for stream in train)
    masks = MaskTally.of(streams.values()) if MASK in options.schema.token_columns else None
    cut_end = None
    if recipe.pack:
        from tokenmill.dataset.writer.packing import Packer

        packer = Packer.of(options, recipe.pack)
        for key, stream in streams.items():
            name = f"{dataset}.{key.name}.packed"
            streams[key], last_end = packer.pack(stream, name, executor, resources)
            lacks_separator = is_cut and key.split == "train" and options.end_id is not None
            if lacks_separator and options.pad_id == options.end_id and last_end % recipe.pack:
                cut_end = last_end
        if recipe.shuffle:
            work.remove(shuffled_folder)
    release_free_memory()  # a layout's library may have an allocator of its own
    return Splits(streams, validation, tokens, training_tokens, cut_end, masks)


def _cut_off_validation(
    streams: Languages, recipe: Recipe, validation: Validation
) -> tuple[Languages, Languages]:
    """Return the streams without their end, and that end.

    Several languages can only be cut between documents, or they would be cut in different places.
    Nor is a conversation ever cut.
    """
    first = streams[0]
    between_documents = len(streams) > 1 or MASK in first.schema.token_columns
    if wanted := recipe.val_tokens:
        if wanted >= first.tokens:
            raise InputError(
                f"--val-tokens {wanted:,} leaves nothing for training: there are {first.tokens:,}",
                "Ask for fewer.",
            )
        kept = first.tokens - wanted
        head, tail = first.split(kept, whole=True)
        # A document stays whole, unless that makes the validation split over twice as large.
        if between_documents or wanted <= tail.tokens <= 2 * wanted:
            kept = head.documents
            between_documents = True
    else:
        total = first.documents if between_documents else first.tokens
        wanted = int(total * recipe.val_fraction)
        if validation == "tail":
            wanted = max(wanted, 1)
        kept = max(1, total - wanted)
    pairs = [
        each.split_documents(kept) if between_documents else each.split(kept) for each in streams
    ]
    return [head for head, _ in pairs], [tail for _, tail in pairs]
