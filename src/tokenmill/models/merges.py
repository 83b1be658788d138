"""Learning merges, for every model that is built from them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tokenmill import _native
from tokenmill.models.model import Training


def learn_merges(
    training: Training,
    alphabet: Sequence[bytes],
    wanted: int,
    forbidden: Sequence[bytes],
    first_inner: int | None = None,
) -> NDArray[np.uint32]:
    """A row of left, right and result for each merge. Earlier symbols of the alphabet win ties.

    A learned token with a special's spelling would get its id, and text could forge it: those
    spellings are `forbidden`.
    """
    training.progress.start("Learning merges", wanted, "merges")
    pairs = _native.learn_merges(
        training.counts._words,
        training.counts._counts,
        alphabet=alphabet,
        by_character=training.recipe.model != "bpe",
        first_inner=len(alphabet) if first_inner is None else first_inner,
        max_merges=wanted,
        min_count=training.recipe.min_count,
        max_token_bytes=training.recipe.max_token_bytes,
        forbidden=forbidden,
        report=training.progress.update,
    ).reshape(-1, 2)
    return np.column_stack([pairs, len(alphabet) + np.arange(len(pairs))]).astype(np.uint32)


def spell_out(alphabet: Sequence[str], merges: NDArray[np.uint32], prefix: str = "") -> list[str]:
    """The alphabet, then each merge's result. `prefix` marks a piece inside a word."""
    tokens = list(alphabet)
    for left, right, _ in merges.tolist():
        tokens.append(tokens[left] + tokens[right].removeprefix(prefix))
    return tokens
