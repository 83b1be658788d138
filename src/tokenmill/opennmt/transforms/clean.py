"""Dropping pairs that look like noise."""

import re
from functools import lru_cache
from importlib import import_module
from typing import Any

from tokenmill.errors import InputError, UsageError
from tokenmill.opennmt.example import Example
from tokenmill.opennmt.transforms.base import Filter, library

_SAME_CHARACTER = re.compile(r"([^0-9])\1\1\1")


class Clean(Filter):
    per_corpus = True

    def load(self) -> None:
        wanted, unwanted = self.corpus.scripts_ok, self.corpus.scripts_nok
        self._forbidden = [
            _characters(scripts, negation)
            for scripts, negation in ((wanted, "^"), (unwanted, ""))
            if scripts
        ]
        self._identifier = _identifier(self.options.fasttext_model) if self.corpus.langid else None

    def keeps(self, example: Example) -> bool:
        texts = [" ".join(tokens) for tokens in example.sides]
        if example.tgt is not None:
            ratio, limit = (
                (len(example.src) + 1) / (len(example.tgt) + 1),
                self.corpus.src_tgt_ratio,
            )
            if not 1 / limit <= ratio <= limit or (self.corpus.src_eq_tgt and texts[0] == texts[1]):
                return False
        return all(map(self._is_clean, texts, map(len, example.sides)))

    def _is_clean(self, text: str, tokens: int) -> bool:
        corpus = self.corpus
        return (
            bool(text)
            and corpus.avg_tok_min <= len(text) / tokens <= corpus.avg_tok_max
            and not (corpus.same_char and _SAME_CHARACTER.search(text))
            and not any(characters.search(text) for characters in self._forbidden)
            and not (corpus.same_word and repeats_words(text))
            and (
                self._identifier is None or self._language(self._identifier, text) in corpus.langid
            )
        )

    @staticmethod
    def _language(identifier: Any, text: str) -> str:
        # Given a single text, some releases of fastText fail with NumPy 2.
        [labels], _ = identifier.predict([text.replace("\n", " ")], k=1)
        return "".join(labels).removeprefix("__label__")


def repeats_words(text: str) -> bool:
    """Whether a stretch that starts or ends with a space comes three times running."""
    words = text.split(" ")
    if len(set(words)) == len(words):  # the first two times would hold a whole word twice
        return False
    return _repeats_from_space(text) or _repeats_from_space(text[::-1])


def _repeats_from_space(text: str) -> bool:
    """As the regex `( .*)\\1\\1` tells, but trying only where the stretch's first word recurs."""
    start = text.find(" ")
    while (end := text.find(" ", start + 1)) >= 0:
        word, second = text[start : end + 1], start
        last = start + (len(text) - start) // 3
        while (second := text.find(word, second + 1, last + len(word))) >= 0:
            third = 2 * second - start
            is_likely = text.startswith(word[:-1], third) and text[second - 1] == text[third - 1]
            if is_likely and text.startswith(text[start:second] * 2, second):
                return True
        start = end
    return False


def _characters(scripts: tuple[str, ...], negation: str) -> Any:
    regex = library("regex")
    for script in scripts:
        try:
            regex.compile(rf"\p{{{script}}}" if re.fullmatch(r"[\w =:-]+", script) else "(")
        except regex.error:
            raise InputError(
                f"clean: {script!r} is no Unicode script", "Name one such as Latin, Han or Common."
            ) from None
    return regex.compile("[" + negation + "".join(rf"\p{{{script}}}" for script in scripts) + "]")


@lru_cache(1)
def _identifier(path: str) -> Any:
    if not path:
        raise InputError(
            "langid needs a model, and none is downloaded unasked",
            "Fetch lid.176.ftz from fastText's site, and name it in fasttext_model.",
        )
    try:
        return import_module("fasttext").load_model(path)
    except ImportError:
        raise UsageError("langid needs fastText", "Run: pip install fasttext-wheel") from None
    except (ValueError, MemoryError) as error:
        raise InputError(f"fasttext_model: {error}", "Check the model's path.") from None
