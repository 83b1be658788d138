"""SentencePiece's compiled normalization table, applied as tokenizers applies it."""

import base64

import numpy as np

from tokenmill.text.regex import regex_splitter

_WHOLE_GRAPHEME_BYTES = 5


class Charsmap:
    """A double-array trie whose values are offsets of zero-ended strings."""

    def __init__(self, encoded: str) -> None:
        data = base64.b64decode(encoded)
        size = int.from_bytes(data[:4], "little")
        self._units: list[int] = np.frombuffer(data, "<u4", size // 4, 4).tolist()
        self._strings = data[4 + size :]
        self._graphemes = regex_splitter(r"\X")

    def _shortest_match(self, key: bytes) -> str | None:
        def offset(unit: int) -> int:
            return unit >> 10 << ((unit & 0x200) >> 6)

        node = offset(self._units[0])
        for byte in key:
            node ^= byte
            if not byte or node >= len(self._units) or self._units[node] & 0x800000FF != byte:
                return None
            unit = self._units[node]
            node ^= offset(unit)
            if unit & 0x100:
                start = self._units[node] & 0x7FFFFFFF
                return self._strings[start : self._strings.index(0, start)].decode()
        return None

    def __call__(self, text: str) -> str:
        pieces = []
        for grapheme in self._graphemes.split(text.encode(errors="surrogateescape")):
            whole = (
                self._shortest_match(grapheme) if len(grapheme) <= _WHOLE_GRAPHEME_BYTES else None
            )
            for character in grapheme.decode(errors="surrogateescape") if whole is None else "":
                mapped = self._shortest_match(character.encode(errors="surrogateescape"))
                pieces.append(character if mapped is None else mapped)
            pieces.append(whole or "")
        return "".join(pieces)
