"""Finding the phrases of a dictionary in a line."""

from collections.abc import Iterable, Iterator

from tokenmill.opennmt.transforms.base import library


class Phrases:
    def __init__(self, entries: Iterable[tuple[str, str]]) -> None:
        self._automaton = library("ahocorasick").Automaton()
        for phrase, translation in entries:
            self._automaton.add_word(phrase, (len(phrase), translation))
        self._automaton.make_automaton()

    def find(self, text: str) -> Iterator[tuple[int, int, str]]:
        """The start, end and translation of each longest match that starts a word."""
        for last, (length, translation) in (
            self._automaton.iter_long(text) if self._automaton else ()
        ):
            start = last + 1 - length
            if not start or text[start - 1].isspace():
                yield start, last + 1, translation
