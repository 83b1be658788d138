"""Learning merges, for every model that is built from them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tokenmill import _native
from tokenmill.counts.table import CountsTable
from tokenmill.models.model import Merges, Training
from tokenmill.models.parity import learn_parity_pairs
from tokenmill.runtime.limits import usable_cores

# A round has a few dozen merges, so more threads would find little to do in it.
_MAX_THREADS = 16


def learn_merges(
    training: Training,
    alphabet: Sequence[bytes],
    wanted: int,
    forbidden: Sequence[bytes],
    first_inner: int | None = None,
) -> Merges:
    """Learn at most `wanted` merges from the training's words.

    The ids count through the alphabet and then the merges, and earlier ids win ties. The symbols
    from `first_inner` on are used inside words, in place of equal earlier ones.

    No merge spells anything `forbidden`. A learned token with a special's spelling would get its
    id, and text could forge it.
    """
    if not wanted:
        return np.empty((0, 3), np.uint32)
    # A sweep begins with its largest size, whose first merges are those of any smaller one.
    cache = {} if training.merges is None else training.merges
    key = tuple(alphabet)
    if key not in cache:
        training.progress.start("Learning merges", wanted, "merges")
        if training.languages:
            cache[key] = _numbered(learn_parity_pairs(training, alphabet, wanted, forbidden), key)
        else:
            cache[key] = _learn(training, training.counts, alphabet, wanted, forbidden, first_inner)
    return cache[key][:wanted]


def learn_further_merges(
    training: Training,
    words: CountsTable,
    tokens: Sequence[bytes],
    wanted: int,
    forbidden: Sequence[bytes],
    barred: NDArray[np.uint64] | None = None,
) -> Merges:
    """Learn at most `wanted` merges from words that are already segmented into `tokens`.

    The words are written as 32-bit indices into `tokens`. No merge spans a larger number.
    The `barred` pairs never merge. They are sorted, each the left index times 2^32 plus the right.
    """
    return _learn(training, words, tokens, wanted, forbidden, by_token=True, barred=barred)


def _learn(
    training: Training,
    words: CountsTable,
    alphabet: Sequence[bytes],
    wanted: int,
    forbidden: Sequence[bytes],
    first_inner: int | None = None,
    by_token: bool = False,
    barred: NDArray[np.uint64] | None = None,
) -> Merges:
    """Run the core's trainer."""
    pairs = _native.learn_merges(
        words.words,
        words.counts,
        alphabet=alphabet,
        by_character=not training.recipe.model_type.is_byte_level,
        by_token=by_token,
        first_inner=len(alphabet) if first_inner is None else first_inner,
        max_merges=wanted,
        min_count=training.recipe.min_count,
        max_token_bytes=training.recipe.max_token_bytes,
        forbidden=forbidden,
        report=training.progress.update,
        barred=barred,
        # They wait for each other by spinning, so each needs a core.
        threads=min(training.workers.count, usable_cores(), _MAX_THREADS),
    )
    return _numbered(pairs, alphabet)


def _numbered(pairs: NDArray[np.uint32], alphabet: Sequence[bytes]) -> Merges:
    """Give each of the core's flat pairs the next id after the alphabet's."""
    results = len(alphabet) + np.arange(len(pairs) // 2)
    return np.column_stack([pairs.reshape(-1, 2), results]).astype(np.uint32)


def spell_out(alphabet: Sequence[str], merges: Merges, prefix: str = "") -> list[str]:
    """Spell all tokens: the alphabet, then each merge's result.

    `prefix` marks a WordPiece piece inside a word, and is dropped from a merge's right side.
    """
    tokens = list(alphabet)
    for left, right in zip(*merges.T[:2].tolist(), strict=True):
        tokens.append(tokens[left] + tokens[right].removeprefix(prefix))
    return tokens
