"""Random changes that make a model robust."""

import math
import unicodedata
from functools import lru_cache
from itertools import accumulate
from random import Random

from tokenmill.opennmt.example import Example
from tokenmill.opennmt.transforms.base import RandomEdit
from tokenmill.text.characters import normal_form

MASK = "<mask>"


class Uppercase(RandomEdit):
    def edit(self, example: Example, random: Random) -> None:
        if random.random() < self.options.upper_corpus_ratio:
            example.src = list(map(_capitals, example.src))
            example.tgt = example.tgt and list(map(_capitals, example.tgt))


@lru_cache(1 << 16)
def _capitals(token: str) -> str:
    letters = normal_form("NFD", token.upper())
    return "".join(letter for letter in letters if unicodedata.category(letter) != "Mn")


class TokenDrop(RandomEdit):
    def edit(self, example: Example, random: Random) -> None:
        for tokens in example.sides:
            chosen = _positions(len(tokens), self.options.tokendrop_temperature, random)
            for position in sorted(chosen, reverse=True):
                del tokens[position]
                if example.features and tokens is example.src:
                    del example.features[position]


class TokenMask(RandomEdit):
    def edit(self, example: Example, random: Random) -> None:
        for position in _positions(len(example.src), self.options.tokenmask_temperature, random):
            example.src[position] = MASK


def _positions(length: int, temperature: float, random: Random) -> list[int]:
    """Any n of them but all, where the chance of n goes with exp(-n * temperature)."""
    if not length:
        return []
    [count] = random.choices(range(length), cum_weights=_weights(length, temperature))
    return random.sample(range(length), count)


@lru_cache(256)
def _weights(length: int, temperature: float) -> list[float]:
    likeliest = 0 if temperature >= 0 else length - 1  # measured from there, none overflows
    return list(accumulate(math.exp((likeliest - n) * temperature) for n in range(length)))
