"""Writing a term's translation into the source, where the target uses it."""

import re
from importlib import import_module
from itertools import accumulate
from typing import Any

from tokenmill.errors import InputError, UsageError
from tokenmill.opennmt.example import Example
from tokenmill.opennmt.lines import read_pairs
from tokenmill.opennmt.transforms.base import Edit
from tokenmill.opennmt.transforms.phrases import Phrases

_SPACE_BEFORE_PUNCTUATION = re.compile(r" (?=[^\w\s｟–-])")
_GLUE = "∥"  # for a space inside one lemma


class Terminology(Edit):
    """As in training, every source comes back the way spaCy splits it, with a term or without."""

    def load(self) -> None:
        options = self.options
        self._src = _pipeline(options.src_spacy_language_model, "src_spacy_language_model")
        self._tgt = _pipeline(options.tgt_spacy_language_model, "tgt_spacy_language_model")
        terms = [
            (
                " ".join(_lemmas(self._src(term))).strip(),
                _lemmatized(self._tgt(translation)).strip(),
            )
            for term, translation in read_pairs(options.termbase_path, "termbase_path")
        ]
        self._terms = Phrases(
            (term, translation)
            for term, translation in terms
            if term.lower() not in self._src.Defaults.stop_words
            and translation not in self._tgt.Defaults.stop_words
        )
        self.changes_nothing = options.term_corpus_ratio <= 0

    def edit(self, example: Example) -> None:
        options = self.options
        source, *appended = " ".join(example.src).split(options.term_source_delimiter)
        document = self._src(source.strip())
        words = [token.text for token in document]
        found = self._find(document, _lemmatized(self._tgt(" ".join(example.tgt or []))))
        for first, last, translation in reversed(found):
            term = [options.src_term_stoken, *words[first : last + 1], options.tgt_term_stoken]
            words[first : last + 1] = [*term, translation, options.tgt_term_etoken]
        if found and appended:
            words += [options.term_source_delimiter, appended[0].strip()]
        example.set_source(_SPACE_BEFORE_PUNCTUATION.sub("", " ".join(words)).split(" "))

    def _find(self, document: Any, target: str) -> list[tuple[int, int, str]]:
        """The first and last token of each term, and its translation."""
        lemmas = [lemma.lower() for lemma in _lemmas(document)]
        offsets = accumulate((len(lemma) + 1 for lemma in lemmas), initial=0)
        token_at = {offset: index for index, offset in enumerate(offsets)}
        found = [
            (token_at[start], token_at[end + 1] - 1, translation)
            for start, end, translation in self._terms.find(" ".join(lemmas))
            if start in token_at and end + 1 in token_at and translation in target
        ]
        return found[: int(len(lemmas) * self.options.term_example_ratio)]


def _lemmas(document: Any) -> list[str]:
    return [token.lemma_.replace(" ", _GLUE) for token in document]


def _lemmatized(document: Any) -> str:
    return " ".join(token.lemma_ for token in document).lower()


def _pipeline(model: str, option: str) -> Any:
    if not model:
        raise InputError(f"terminology needs {option}", "Name a spaCy model, or its folder.")
    try:
        pipeline = import_module("spacy").load(model, disable=["parser", "ner"])
    except ImportError:
        raise UsageError("terminology needs spaCy", "Run: pip install spacy") from None
    except (OSError, ValueError) as error:
        raise InputError(
            f"{option}: spaCy cannot load {model} ({error})",
            f"Nothing is downloaded unasked. Run: python -m spacy download {model}",
        ) from None
    # Contractions stay whole, as they do in training.
    rules = pipeline.tokenizer.rules
    pipeline.tokenizer.rules = {text: rules[text] for text in rules if not re.search("['’‘]", text)}
    return pipeline
