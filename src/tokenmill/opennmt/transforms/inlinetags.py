"""Numbered tags around phrases that both sides have, as markup in a document would be."""

import string
from random import Random

from tokenmill.opennmt.example import Example
from tokenmill.opennmt.lines import read_pairs
from tokenmill.opennmt.transforms.base import RandomEdit
from tokenmill.opennmt.transforms.phrases import Phrases

_PAIRED_SHARE = 0.75
_Mark = tuple[int, int, str, str]  # a phrase's start and end, and the tags before and after it


class InlineTags(RandomEdit):
    def load(self) -> None:
        pairs = read_pairs(self.options.tags_dictionary_path, "tags_dictionary_path")
        self._phrases = Phrases((a.strip(), b.strip()) for a, b in pairs if b.strip())
        self.changes_nothing = self.options.tags_corpus_ratio <= 0

    def edit(self, example: Example, random: Random) -> None:
        options = self.options
        source, target = " ".join(example.src), " ".join(example.tgt or [])
        # Low numbers are the likeliest to come first.
        most = options.max_tags
        paired, isolated = random.choices(range(1, most + 1), range(most, 0, -1), k=2)
        source_marks: list[_Mark] = []
        target_marks: list[_Mark] = []
        for start, end, translation in self._phrases.find(
            source.partition(options.src_delimiter)[0]
        ):
            found = _find_words(target, translation, target_marks[-1][1] if target_marks else 0)
            is_whole = _ends_word(source, end) or source.startswith(options.src_delimiter, end)
            if found < 0 or not is_whole or len(source_marks) == most:
                continue
            if random.random() < _PAIRED_SHARE:
                tags = (
                    _numbered(options.paired_stag, paired),
                    _numbered(options.paired_etag, paired),
                )
                paired += 1
            else:
                tags = _numbered(options.isolated_tag, isolated), ""
                isolated += 1
            source_marks.append((start, end, *tags))
            target_marks.append((found, found + len(translation), *tags))
        if source_marks:
            example.set_source(_tagged(source, source_marks))
            example.tgt = _tagged(target, target_marks)


def _numbered(tag: str, number: int) -> str:
    return tag.replace("#", str(number))


def _ends_word(text: str, end: int) -> bool:
    return end == len(text) or text[end].isspace() or text[end] in string.punctuation


def _find_words(text: str, phrase: str, start: int) -> int:
    while (start := text.find(phrase, start)) >= 0:
        if (not start or text[start - 1].isspace()) and _ends_word(text, start + len(phrase)):
            break
        start += 1
    return start


def _tagged(text: str, marks: list[_Mark]) -> list[str]:
    for start, end, before, after in reversed(marks):
        text = f"{text[:start]}{before} {text[start:end]}{after and ' '}{after}{text[end:]}"
    return text.split(" ")
