"""Adding tokens to a BPE vocabulary, by training on from where its own merges end."""

import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import replace
from enum import IntEnum
from itertools import pairwise

import numpy as np

from tokenmill.arrays.spans import Mask, Spans
from tokenmill.arrays.tokens import Ids
from tokenmill.counts.table import CountsTable
from tokenmill.models.alphabet import character_counts, spelling_of
from tokenmill.models.char_bpe import CharBpe
from tokenmill.models.merge_tree import (
    Bpe,
    fallback_tokens,
    own_segments,
    pair_keys,
    segmented_chunks,
    token_uses,
)
from tokenmill.models.merges import learn_further_merges, spell_out
from tokenmill.models.model import Training
from tokenmill.models.protecting import Protection
from tokenmill.models.pruning import keeping, most_useful
from tokenmill.runtime.heap import release_free_memory
from tokenmill.text.normalizers import WORD_MARK

_MAX_CHARACTER_BYTES = 4


class _Kind(IntEnum):
    """The kind of character at one end of a token."""

    SPACE = 0
    LETTER = 1
    DIGIT = 2
    SYMBOL = 3
    FALLBACK = 4  # either end of a byte token or of the unknown token


def extend(model: Bpe, training: Training, wanted: int, protection: Protection) -> Bpe:
    """Add at most `wanted` tokens after the old ones. Their merges follow the old merges."""
    if not isinstance(model, CharBpe):
        return _with_merges(model, training, wanted, protection)
    old_size = len(model.tokens)
    characters = _missing_characters(model, training, protection)[:wanted]
    model = replace(model, tokens=model.tokens + characters)
    if not model.fallback.to_bytes:
        # The characters come first, since their text is lost without them.
        return _with_merges(model, training, wanted - len(characters), protection)
    # A rare character may save less than a merge, so both compete for the new ids.
    grown = _with_merges(model, training, wanted, protection)
    uses = token_uses(grown, training.rules, training.counts)
    is_old = np.arange(len(grown.tokens)) < old_size
    return keeping(grown, most_useful(grown, training.rules, uses, is_old, old_size + wanted))


def _missing_characters(model: CharBpe, training: Training, protection: Protection) -> list[str]:
    """Spell the characters that reach --min-count and have no token, the commonest first."""
    known = set(model.tokens)
    missing = []
    for character, count in character_counts(training.counts).items():
        # Its own token would only give such a character an id that the model has never seen.
        saves_nothing = model.fallback.to_bytes and character.isascii()
        if saves_nothing or character in protection.characters:
            continue
        spelling = spelling_of(character, training.rules)
        if count >= training.recipe.min_count and spelling not in known:
            missing.append(spelling)
    return missing


def _with_merges(model: Bpe, training: Training, wanted: int, protection: Protection) -> Bpe:
    """Segment the words by the model, and learn at most `wanted` merges of the resulting tokens."""
    tokens = model.tokens
    training.progress.start("Learning merges", wanted, "merges")
    used_ids, forbidden = _survey(model, training)
    alphabet_ids = _in_training_order(tokens, used_ids)
    alphabet = [tokens[token_id] for token_id in alphabet_ids]
    runs = CountsTable.concatenate(_mergeable_runs(model, training, alphabet_ids), training.rules)
    release_free_memory()  # the trainer's tables are too large to reuse it
    learned = learn_further_merges(
        training,
        runs,
        [token.encode() for token in alphabet],
        wanted,
        forbidden,
        protection.barred(alphabet_ids, len(tokens)),
    )
    new_tokens = spell_out(alphabet, learned)[len(alphabet) :]
    new_ids = range(len(tokens), len(tokens) + len(learned))
    final_ids = np.array([*alphabet_ids, *new_ids], np.uint32)
    merges = np.concatenate([model.merges, final_ids[learned]])
    return replace(model, tokens=tokens + new_tokens, merges=merges)


def _in_training_order(tokens: list[str], ids: list[int]) -> list[int]:
    """Sort ids so that ties between merges break as they would have in the first training.

    Single characters come first, by code point, and then the longer tokens by id.
    """

    def rank(token_id: int) -> tuple[int, int]:
        token = tokens[token_id]
        return (0, ord(token)) if len(token) == 1 else (1, token_id)

    return sorted(ids, key=rank)


def _mergeable_runs(
    model: Bpe, training: Training, alphabet_ids: list[int]
) -> Iterator[CountsTable]:
    """Cut segmented words into the runs of two or more tokens within which merges are allowed.

    Each run has its word's count, and is written as 32-bit indices into `alphabet_ids`.
    """
    index_of_id = np.zeros(len(model.tokens), "<u4")
    index_of_id[alphabet_ids] = np.arange(len(alphabet_ids))
    may_join = _joining_rule(model)
    for words, counts in segmented_chunks(model, training.rules, training.counts):
        bounds = np.union1d(words.offsets, np.flatnonzero(~may_join(words.ids)) + 1)
        runs = Spans.between(index_of_id[words.ids].view(np.uint8), bounds * index_of_id.itemsize)
        has_pair = np.diff(bounds) > 1
        word_of_run = np.searchsorted(words.offsets, bounds[:-1][has_pair], "right") - 1
        yield CountsTable(runs.take(has_pair), counts[word_of_run], training.rules)


def _survey(model: Bpe, training: Training) -> tuple[list[int], list[bytes]]:
    """Return the ids that occur in the text, and what no new merge may spell.

    That is the specials, and the old tokens that never form. The trainer compares each pair with
    all of them, so those that cannot occur are left out.
    """
    own = own_segments(model, training.rules)
    own_pairs = pair_keys(own.ids)
    is_used = np.zeros(len(model.tokens), bool)
    pair_occurs = np.zeros(len(own_pairs), bool)
    for words, _ in segmented_chunks(model, training.rules, training.counts):
        is_used[words.ids] = True
        pairs = np.sort(pair_keys(words.ids))
        pair_occurs |= pairs.searchsorted(own_pairs) < pairs.searchsorted(own_pairs, "right")
    forbidden = []
    for token, (start, end) in zip(model.tokens, pairwise(own.offsets.tolist()), strict=True):
        if end - start > 1 and pair_occurs[start : end - 1].all():
            forbidden.append(token.encode())
    return np.flatnonzero(is_used).tolist(), forbidden


def _kind(character: str) -> _Kind:
    if character in (" ", WORD_MARK, ""):
        return _Kind.SPACE
    if "0" <= character <= "9":
        return _Kind.DIGIT
    return _Kind.LETTER if unicodedata.category(character)[0] in "LM" else _Kind.SYMBOL


def _joining_rule(model: Bpe) -> Callable[[Ids], Mask]:
    """Return a function that tells whether each token may merge with the next.

    SentencePiece keeps letters, digits and symbols apart while it trains, but its files do not
    say so. The old merges show which kinds of characters it let meet.
    """
    if not isinstance(model, CharBpe):
        return lambda ids: np.ones(max(len(ids) - 1, 0), bool)
    first_kinds = np.array([_kind(token[:1]) for token in model.tokens], np.uint8)
    last_kinds = np.array([_kind(token[-1:]) for token in model.tokens], np.uint8)
    fallbacks = fallback_tokens(model)
    is_fallback = np.array([token in fallbacks for token in model.tokens])
    first_kinds[is_fallback] = _Kind.FALLBACK
    last_kinds[is_fallback] = _Kind.FALLBACK

    may_meet = np.zeros((len(_Kind), len(_Kind)), bool)  # by the left kind, then the right one
    may_meet[last_kinds[model.merges[:, 0]], first_kinds[model.merges[:, 1]]] = True
    may_meet[_Kind.SPACE, _Kind.LETTER] = True
    may_meet[_Kind.LETTER, _Kind.LETTER] = True
    may_meet[_Kind.FALLBACK, :] = False
    may_meet[:, _Kind.FALLBACK] = False
    return lambda ids: may_meet[last_kinds[ids[:-1]], first_kinds[ids[1:]]]


def fraction_cut_at_marks(counts: CountsTable) -> float:
    """Return the fraction of the words that begin with a combining mark, cut from its letter."""
    return sum(map(_times_cut_at_marks, counts.chunks())) / counts.total


def _times_cut_at_marks(counts: CountsTable) -> int:
    words = counts.words
    # Only the distinct beginnings are decoded: each word's first bytes, padded with zeros.
    offsets = words.starts[:, None] + np.arange(_MAX_CHARACTER_BYTES)
    heads = words.data.take(offsets, mode="clip")
    heads[offsets >= words.ends[:, None]] = 0
    distinct_heads, head_of_word = np.unique(heads.view("S4").ravel(), return_inverse=True)
    is_mark = np.array([_begins_with_mark(head) for head in distinct_heads.tolist()])
    return int(counts.counts[is_mark[head_of_word]].sum())


def _begins_with_mark(data: bytes) -> bool:
    text = data.decode(errors="replace")
    return bool(text) and unicodedata.category(text[0])[0] == "M"
