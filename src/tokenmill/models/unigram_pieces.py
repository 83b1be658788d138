"""Learning Unigram's pieces: start with many, and prune those that matter least.

The result must not depend on the CPU or the number of workers, so logarithms are rounded and the
workers' sums are whole numbers.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from tokenmill import _native
from tokenmill.arrays.spans import Mask, Offsets
from tokenmill.counts.table import CountsTable
from tokenmill.models.alphabet import character_counts
from tokenmill.models.model import Training
from tokenmill.text.characters import TABLE_SIZE, class_table

Floats = NDArray[np.float64]

_SEEDS_PER_TOKEN = 16
_KEPT_PER_ROUND = 0.75
_EM_STEPS = 2
# In nats. Pruning by likelihood alone needs about 2% more tokens for the same text.
_COST_OF_A_TOKEN = 5
# Scores are multiples of this, so that readers with 32-bit floats add them up exactly as we do.
_SCORE_STEP = 1 / 256
_MAX_CHARACTER_BYTES = 4
_MAX_PIECE_BYTES = 16 * _MAX_CHARACTER_BYTES  # by Piece::kMaxCharacters


def learn_pieces(training: Training, alphabet: list[str], size: int) -> dict[str, float]:
    """Learn at most `size` pieces over an alphabet. Returns each one's text and score."""
    threads = training.workers.count
    return _Pruner(training, _count_segments(training.counts, alphabet, threads), size).run()


def segment_chunks(counts: CountsTable) -> Iterator[CountsTable]:
    """Count the segments of each chunk of a table, for an estimate of the training's memory."""
    for chunk in counts.chunks():
        yield _count_segments(chunk, list(character_counts(chunk)), threads=1)


def _count_segments(counts: CountsTable, alphabet: list[str], threads: int) -> CountsTable:
    """Cut the words into segments, and count those that are not an unknown character.

    No piece spans two segments, and there are far fewer distinct segments than words.
    """
    known = [ord(character) for character in alphabet]
    # Letters are kept apart from other characters. An unknown character has kind 0.
    kind_of_code = np.zeros(TABLE_SIZE, np.uint8)
    kind_of_code[known] = 1 + class_table({"letters": 1})[known]
    counter = _native.WordCounter()
    _native.count_segments(counts.words, counts.counts, kind_of_code, counter, threads)
    return CountsTable.from_counter(counter, counts.rules, threads)


class _Pruner:
    """The candidate pieces of one training, which get fewer in each round."""

    def __init__(self, training: Training, segments: CountsTable, size: int) -> None:
        self._training = training
        self._size = size
        # The same text repeated teaches nothing new.
        counts = segments.counts // np.gcd.reduce(segments.counts)
        self._codes, offsets = _native.decode_words(segments.words)
        self._lattice = _native.UnigramLattice(
            self._codes, offsets, counts, _SEEDS_PER_TOKEN * training.room, training.workers.count
        )
        # Expected counts are added up as whole numbers, scaled as far as 64 bits allow.
        characters = int((counts * np.diff(offsets).astype(np.uint64)).sum())
        self._scale = 2.0 ** (61 - characters.bit_length())
        # For each piece: where it occurs in `_codes`, its length, and its expected count.
        self._starts, self._lengths, occurrences = self._lattice.pieces().reshape(-1, 3).T
        self._expected: Floats = (occurrences * self._lengths).astype(float)

    def run(self) -> dict[str, float]:
        """Estimate and prune in turn until the pieces fit. Returns each one's text and score."""
        self._keep(self._allowed())
        progress = self._training.progress
        excess = max(len(self._lengths) / self._size, 1)
        total_rounds = int(np.ceil(np.log(excess) / -np.log(_KEPT_PER_ROUND)))
        progress.start("Pruning pieces", total_rounds, "rounds")
        rounds = 0
        while True:
            for _ in range(_EM_STEPS):
                self._estimate()
            if len(self._lengths) <= self._size:
                break
            self._prune(max(self._size, int(len(self._lengths) * _KEPT_PER_ROUND)))
            rounds += 1
            progress.update(rounds)
        scores = np.round(self._scores() / _SCORE_STEP) * _SCORE_STEP
        return dict(zip(self._texts(np.arange(len(scores))), scores.tolist(), strict=True))

    def _texts(self, pieces: Offsets) -> list[str]:
        """Return the texts of the pieces with these indices."""
        spans = zip(self._starts[pieces].tolist(), self._lengths[pieces].tolist(), strict=True)
        return [
            self._codes[start : start + length].tobytes().decode("utf-32-le")
            for start, length in spans
        ]

    def _allowed(self) -> Mask:
        """Mark the pieces that are within --max-token-bytes, and not spelled like a special.

        Single characters are always allowed.
        """
        specials = set(self._training.rules.specials)
        max_bytes = self._training.recipe.max_token_bytes or _MAX_PIECE_BYTES
        # Only the few pieces that could fail are decoded.
        may_be_special = np.isin(self._lengths, [len(special) for special in specials])
        first_codes = [ord(special[0]) for special in specials]
        may_be_special &= np.isin(self._codes[self._starts], first_codes)
        may_be_too_long = _MAX_CHARACTER_BYTES * self._lengths > max_bytes
        suspects = np.flatnonzero((may_be_special | may_be_too_long) & (self._lengths > 1))
        allowed = np.ones(len(self._lengths), bool)
        allowed[suspects] = [
            text not in specials and len(text.encode()) <= max_bytes
            for text in self._texts(suspects)
        ]
        return allowed

    def _keep(self, mask: Mask) -> None:
        """Drop all pieces but the marked ones."""
        self._lattice.keep(mask.astype(np.uint8))
        self._starts = self._starts[mask]
        self._lengths = self._lengths[mask]
        self._expected = self._expected[mask]

    def _probabilities(self) -> Floats:
        """Turn the expected counts into probabilities.

        Taking a half off each count favours few pieces, as SentencePiece's digamma does.
        """
        weights = np.maximum(self._expected - 0.5, self._expected**2 / (2 + 2 * self._expected))
        floor = np.where(self._lengths == 1, 1e-10, 1e-16)
        probabilities: Floats = np.maximum(weights / weights.sum(), floor)
        return probabilities

    def _scores(self) -> Floats:
        """Return the log probabilities, rounded since their last bits depend on the CPU."""
        scores: Floats = np.round(np.log(self._probabilities()) * 2**20) / 2**20
        return scores

    def _estimate(self) -> None:
        """Update each piece's expected count, by one step of expectation-maximization."""
        # The same factor for each character cancels out, and keeps long words from underflowing.
        boosted = np.ldexp(self._probabilities(), 13 * self._lengths.astype(np.int32))
        self._expected = self._lattice.expect(boosted, self._scale) / self._scale

    def _prune(self, size: int) -> None:
        """Keep the `size` pieces of most worth: what would be lost if others had to spell them."""
        scores = self._scores() - _COST_OF_A_TOKEN
        gain_per_use = scores - self._lattice.alternatives(scores)
        worth = np.full(len(scores), np.inf)  # a single character always stays
        is_longer = self._lengths > 1
        worth[is_longer] = self._expected[is_longer] * gain_per_use[is_longer]
        border = np.partition(worth, -size)[-size]
        keep = worth > border
        ties = np.flatnonzero(worth == border)
        keep[ties[: size - np.count_nonzero(keep)]] = True
        self._keep(keep)
