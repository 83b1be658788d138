"""Mixing sources by their weights, for both `encode` and `mix`, and the account of each source.

The sources lie one after the other in the encoded streams. Their validation documents are set apart
first. Only then are the others sampled, repeated and interleaved.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from tokenmill.dataset.manifest import SourceRecord, Validation
from tokenmill.dataset.writer.encoded_streams import EncodedStreams, StreamKey
from tokenmill.dataset.writer.interleave import Draw, interleave, joined
from tokenmill.dataset.writer.options import WriteOptions
from tokenmill.dataset.writer.sample import KeyedDocuments, find_crossing, split_documents
from tokenmill.dataset.writer.shuffle import shuffle
from tokenmill.dataset.writer.splits import SPLITS, Languages, Splits, streams_of
from tokenmill.dataset.writer.weights import plan_draws, shares_of
from tokenmill.errors import InputError
from tokenmill.frozen import frozen
from tokenmill.runtime.resources import Resources
from tokenmill.runtime.workers import Executor
from tokenmill.storage.folders import Folder

_FOLDER = "mixed"
# A source's keys are made from numbers of its own, far above those of shuffling and packing.
_FIRST_NUMBER = 1 << 63
_NUMBERS_PER_SOURCE = 1 << 44


class Mixture(NamedTuple):
    """Streams that only have to be shuffled and packed, and the account of their sources."""

    streams: EncodedStreams
    sources: dict[str, SourceRecord]
    warnings: list[str]


@frozen
class Mixer:
    """Works on the sources of a recipe."""

    options: WriteOptions
    work: Folder
    executor: Executor
    resources: Resources

    def set_validation_apart(self, encoded: EncodedStreams) -> EncodedStreams:
        """Return streams with their final validation split, to which each source contributes."""
        if encoded.validation:
            return encoded
        recipe, validation = self.options.recipe, self.options.validation
        train, val = (self._sources_of(encoded, split) for split in SPLITS)
        lacking = [index for index, streams in enumerate(val) if not streams[0].documents]
        if validation == "hash" and lacking and (recipe.by_source or len(lacking) == len(val)):
            validation = "tail"  # since the hash has left a data set without any
        if validation in ("tail", "last"):
            shares = shares_of(recipe.sources, [streams[0].tokens for streams in train])
            for index in lacking:
                share = Fraction(1) if recipe.by_source else shares[index]
                train[index], val[index] = self._cut_off(train[index], index, share, validation)
        return self._streams(train, val, validation, encoded)

    def mix(self, encoded: EncodedStreams) -> Mixture:
        """Sample, repeat and interleave the sources, whose validation has been set apart."""
        recipe = self.options.recipe
        assert encoded.validation
        train, val = (
            [
                KeyedDocuments(streams, recipe.seed, _FIRST_NUMBER + index * _NUMBERS_PER_SOURCE)
                for index, streams in enumerate(self._sources_of(encoded, split))
            ]
            for split in SPLITS
        )
        plan = plan_draws(recipe, train)
        interleaves = recipe.has_weights and len(train) > 1 and not recipe.by_source
        if interleaves and not recipe.shuffle:
            mixed = [self._interleaved(plan.draws, "train")]
        else:
            mixed = [self._drawn(draw, str(index)) for index, draw in enumerate(plan.draws)]
        held_out = [documents.streams for documents in val]
        if interleaves and sum(bool(documents.tokens) for documents in val) > 1:
            held_out = [self._interleaved([Draw(documents) for documents in val], "val")]
        total = sum(draw.tokens for draw in plan.draws)
        records = {
            source.name: SourceRecord.of(
                draw.tokens,
                total,
                draw.documents.tokens,
                float(share) if recipe.has_weights else None,
                _left_out(draw),
            )
            for source, draw, share in zip(recipe.sources, plan.draws, plan.shares, strict=True)
        }
        streams = self._streams(mixed, held_out, encoded.validation, encoded)
        return Mixture(streams, records, plan.warnings)

    def account(
        self, encoded: EncodedStreams, datasets: Sequence[Splits]
    ) -> dict[str, SourceRecord]:
        """Describe sources that were not mixed, given the splits that were made of them."""
        recipe = self.options.recipe
        if recipe.by_source or len(recipe.sources) == 1:
            tokens = [splits.training_tokens for splits in datasets]
        else:
            tokens = self._training_tokens(encoded, datasets[0].training_tokens)
        return {
            source.name: SourceRecord.of(count, sum(tokens), count)
            for source, count in zip(recipe.sources, tokens, strict=True)
        }

    def _training_tokens(self, encoded: EncodedStreams, kept: int) -> list[int]:
        """Count each source's part of the first `kept` tokens. Validation may have had the rest."""
        recipe = self.options.recipe
        sources = self._sources_of(encoded, "train")
        if not any(streams[0].documents for streams in sources):  # the hash chose them all
            sources = self._sources_of(encoded, "val")
        sizes = [sum(stream.tokens for stream in streams) for streams in sources]
        if kept == sum(sizes) or not recipe.shuffle:
            return list(np.diff(np.cumsum([0, *sizes]).clip(max=kept)).tolist())
        # These are the keys that the shuffle has sorted the documents by.
        crossing = find_crossing(KeyedDocuments(joined(sources), recipe.seed, 0), kept)
        tokens = []
        number = 0
        for streams in sources:
            count = 0
            for _, lengths, keys in KeyedDocuments(streams, recipe.seed, number).blocks():
                is_before = crossing.is_before(keys)
                count += int(lengths[is_before].sum())
                if not (is_before | crossing.is_after(keys)).all():
                    count += kept - crossing.tokens_before  # of the document that is cut
            tokens.append(count)
            number += streams[0].documents
        return tokens

    def _sources_of(self, encoded: EncodedStreams, split: str) -> list[Languages]:
        """Open one split of each source. The input of --val counts as the first one's."""
        recipe = self.options.recipe
        indices = range(len(recipe.sources))
        if recipe.by_source:
            return [streams_of(encoded, each, split, self.options, self.work) for each in indices]
        rest = streams_of(encoded, 0, split, self.options, self.work)
        sources: list[Languages] = []
        for index in indices:
            streams, rest = split_documents(rest, encoded.documents_of(index, split))
            sources.append(streams)
        assert not rest[0].documents, "every document has to be of a source"
        return sources

    def _streams(
        self,
        train: Sequence[Languages],
        val: Sequence[Languages],
        validation: Validation,
        encoded: EncodedStreams,
    ) -> EncodedStreams:
        """Undo `_sources_of`. No file of the result may become a shard, as some are read twice."""
        streams = EncodedStreams(unknown_tokens=encoded.unknown_tokens, validation=validation)
        for split, sources in zip(SPLITS, (train, val), strict=True):
            for index, languages in enumerate(sources):
                dataset = index if self.options.recipe.by_source else 0
                streams.count_documents(index, split, languages[0].documents)
                for language, stream in enumerate(languages):
                    key = StreamKey(dataset, split, language)
                    streams.segments += [(key, segment) for segment in stream.segments]
        return streams

    def _cut_off(
        self, streams: Languages, index: int, share: Fraction, validation: Validation
    ) -> tuple[Languages, Languages]:
        """Return a source without its last documents, and those. One stays for training."""
        recipe = self.options.recipe
        if recipe.shuffle:
            name = f"{_FOLDER}/{index}.shuffled"
            streams = [
                shuffle(stream, f"{name}.{language}", recipe.seed, self.executor, self.resources)
                for language, stream in enumerate(streams)
            ]
        first = streams[0]
        if recipe.val_tokens:
            wanted = math.ceil(recipe.val_tokens * share)
            if wanted >= first.tokens > 0:
                raise InputError(
                    f"--val-tokens {recipe.val_tokens:,} leaves nothing of "
                    f"{recipe.sources[index].name} for training: its part is {wanted:,}, and it "
                    f"has {first.tokens:,}",
                    "Ask for fewer.",
                )
            kept = first.split(max(0, first.tokens - wanted), whole=True)[0].documents
        else:
            wanted = int(first.documents * recipe.val_fraction)
            kept = first.documents - max(wanted, 1 if validation == "tail" else 0)
        return split_documents(streams, max(1, kept))

    def _drawn(self, draw: Draw, name: str) -> Languages:
        """Return one source's documents. Only those of its sample are copied."""
        streams = draw.documents.streams
        parts = [[stream.with_segments([]) for stream in streams], *[streams] * draw.passes]
        if draw.sample:
            parts.append(self._interleaved([draw._replace(passes=0)], name))
        return joined(parts)

    def _interleaved(self, draws: Sequence[Draw], name: str) -> Languages:
        return interleave(draws, f"{_FOLDER}/{name}", self.executor, self.resources)


def _left_out(draw: Draw) -> int:
    """Count the documents that are not used even once."""
    if draw.passes:
        return 0
    used = sum(int(np.count_nonzero(is_used)) for _, is_used in draw.blocks())
    return draw.documents.streams[0].documents - used
