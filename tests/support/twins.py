"""Slow, obvious twins of the native routines."""

from collections import Counter
from itertools import pairwise

import regex

from tokenmill.models.byte_alphabet import BYTES_IN_ORDER
from tokenmill.text.patterns import PATTERNS


def split(pattern, text):
    expression = PATTERNS[pattern].regex
    if expression is None:
        return [text] if text else []
    return regex.findall(expression.replace("$", r"\Z"), text, regex.VERSION1 * (pattern == "kimi"))


def count(pattern, texts):
    return Counter(word.encode() for text in texts for word in split(pattern, text))


def learn_merges(counts, max_merges, min_count=1, max_token_bytes=0, forbidden=()):
    """Count every pair again for each merge."""
    order = {bytes([byte]): rank for rank, byte in enumerate(BYTES_IN_ORDER)}
    words = [([bytes([byte]) for byte in word], n) for word, n in counts.items()]
    merges = []
    while len(merges) < max_merges:
        pairs = Counter()
        for tokens, n in words:
            for pair in pairwise(tokens):
                if not max_token_bytes or len(b"".join(pair)) <= max_token_bytes:
                    pairs[pair] += n
        allowed = (pair for pair in pairs if b"".join(pair) not in forbidden)
        best = min(allowed, key=lambda p: (-pairs[p], order[p[0]], order[p[1]]), default=None)
        if best is None or pairs[best] < min_count:
            break
        merges.append(best)
        order[b"".join(best)] = len(order)
        for tokens, _ in words:
            for i in range(len(tokens)):
                if tuple(tokens[i : i + 2]) == best:
                    tokens[i : i + 2] = [b"".join(best)]
    return merges


def segment(word, merges):
    """Merge one occurrence at a time: the lowest rank, then the leftmost."""
    ranks = {pair: rank for rank, pair in enumerate(merges)}
    tokens = list(word)
    while found := [(ranks[pair], i) for i, pair in enumerate(pairwise(tokens)) if pair in ranks]:
        _, i = min(found)
        tokens[i : i + 2] = [tokens[i] + tokens[i + 1]]
    return tokens


def find_tokens(spellings, text):
    longest_first = b"|".join(map(regex.escape, sorted(spellings, key=len, reverse=True)))
    return [(m.start(), spellings.index(m[0])) for m in regex.finditer(longest_first, text)]


def valid_prefix(data):
    try:
        data.decode()
    except UnicodeDecodeError as error:
        return error.start
    return len(data)


def hash_text(data):
    mask = 2**64 - 1

    def mix(low, high):
        product = (low ^ 0x9E37FFB97F4AC015) * (high ^ 0xD6E8FEB86659FD93)
        return (product ^ product >> 64) & mask

    def halves(at):
        return (int.from_bytes(data[i : i + 8], "little") for i in (at, at + 8))

    state, whole = len(data), len(data) // 16 * 16
    for at in range(0, whole, 16):
        low, high = halves(at)
        state = ((state << 23 | state >> 41) + mix(low ^ state, high)) & mask
    return mix((state + mix(*halves(whole))) & mask, len(data))
