"""The whole border with the native core: buffers in, arrays out, the GIL released in between.

Every object here may be shared between threads. Long calls end early on Ctrl-C or a StopFlag.
Input beyond a limit, or that a model cannot represent, raises `tokenmill.InputError`.
"""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

_Bytes = NDArray[np.uint8]
_Offsets = NDArray[np.int64]

class _Spans(Protocol):
    @property
    def data(self) -> _Bytes: ...
    @property
    def starts(self) -> _Offsets: ...
    @property
    def ends(self) -> _Offsets: ...

class StopFlag:
    def watch(self) -> None:
        """Make native calls on this thread raise once the flag is set."""
    def set(self) -> None: ...

def check_interrupt() -> None:
    """Raise if the job that this thread works for has been stopped."""

def call_catching(function: Callable[..., Any], /, *args: object) -> Any:
    """Call a library's compiled function, whose stray C++ exception becomes a RuntimeError."""

def allow_vectors(allowed: bool, /) -> bool:
    """For what is made from now on. Returns the setting before."""

def valid_prefixes(texts: _Spans) -> _Offsets:
    """How many leading bytes of each text are well-formed UTF-8."""

def hash_texts(texts: _Spans) -> NDArray[np.uint64]: ...
def join(texts: _Spans) -> _Bytes: ...
def find_byte(data: _Bytes, byte: int) -> _Offsets: ...
def find_lines(data: _Bytes) -> tuple[_Offsets, _Offsets]:
    """The start and end of every line, less its LF or CRLF."""

def read_json_fields(
    records: _Spans, fields: Sequence[str], max_depth: int
) -> tuple[_Bytes, _Bytes, _Bytes, _Offsets, _Offsets]:
    """Each record's state; then, per record and field, the value's kind, buffer, start and end."""

def find_json_values(text: bytes, in_array: bool) -> _Offsets:
    """Flat (start, end) pairs of the whole values at the start of `text`, and of array brackets."""

class DigestSet:
    def __init__(self) -> None: ...
    def add(self, halves: NDArray[np.uint64]) -> _Bytes:
        """Whether each digest, given as two halves, is new. For one thread only."""
    def take_back(self, count: int) -> None:
        """Forget the last `count` new digests of the latest `add`."""

    def __len__(self) -> int: ...
    def drain(self) -> NDArray[np.uint64]:
        """The halves of all digests, the second made odd. The set is left empty."""

def best_fit(lengths: _Offsets, capacity: int) -> _Offsets:
    """The row of each length in turn: the fullest that has room, or else a new one."""

class TokenFinder:
    def __init__(self, spellings: _Spans) -> None: ...
    def find(self, texts: _Spans) -> _Offsets:
        """Flat (text, position in the buffer, spelling) triples: leftmost first, then longest."""

def strip(texts: _Spans, ascii_only: bool) -> tuple[_Offsets, _Offsets]:
    """The texts' starts and ends, less the whitespace there."""

class TokenCounter:
    """Counts what lies between spaces and LFs. For one thread only."""

    def __init__(self) -> None: ...
    def count(self, texts: _Spans, weights: NDArray[np.uint64]) -> None: ...
    def finish(self) -> tuple[_Bytes, _Offsets, NDArray[np.uint64]]:
        """The tokens as they first appeared, each with an LF; their offsets; their counts."""

class Rewriter:
    def __init__(self, joins: _Bytes, rule: Callable[[bytes], bytes]) -> None: ...
    def rewrite(self, texts: _Spans, prefix: int, resumes: bool) -> tuple[_Bytes, _Offsets]:
        """A buffer, and flat (start, end) pairs."""

class Splitter:
    """Takes each text as one word."""

    def __init__(self) -> None: ...
    def split(self, text: bytes) -> list[bytes]: ...
    def next_safe_cut(self, text: bytes, start: int) -> int:
        """The first offset from `start` on where a cut changes no word, or `len(text)`."""

class PatternSplitter(Splitter):
    def __init__(
        self,
        line_aware: bool,
        case_aware: bool,
        marks_are_letters: bool,
        whole_final_space: bool,
        numbers_first: bool,
        max_digits: int,
        superwords: bool,
    ) -> None: ...
    @property
    def vectors(self) -> bool: ...

class ClassSplitter(Splitter):
    def __init__(self, classes: _Bytes) -> None: ...

class TrailingSplitter(Splitter):
    def __init__(self, letters: _Bytes) -> None: ...

class RegexSplitter(Splitter):
    def __init__(self, owner: object, addresses: Sequence[int]) -> None:
        """Takes the addresses of `Oniguruma` in regex_splitter.h, and keeps `owner` alive."""

class WordCounter:
    def __init__(self) -> None: ...
    def count(self, splitter: Splitter, texts: _Spans) -> None: ...
    def add(self, words: _Spans, counts: NDArray[np.uint64]) -> None: ...
    @property
    def memory(self) -> int: ...
    def finish(self, threads: int) -> tuple[_Bytes, _Offsets, NDArray[np.uint64]]:
        """The words' bytes, offsets and counts, once all other calls have returned."""

def rank_words(words: _Spans, counts: NDArray[np.uint64]) -> _Offsets:
    """The indices of the words from the commonest down, ties in byte order."""

def learn_merges(
    words: _Spans,
    counts: NDArray[np.uint64],
    alphabet: Sequence[bytes],
    by_character: bool,
    by_token: bool,
    first_inner: int,
    max_merges: int,
    min_count: int,
    max_token_bytes: int,
    forbidden: Sequence[bytes],
    report: Callable[[int], object],
    spellings: Sequence[bytes] = (),
) -> NDArray[np.uint32]:
    """Flat (left, right) pairs, in which merge i is token `len(alphabet) + i`."""

class UnigramLattice:
    def __init__(
        self,
        characters: NDArray[np.uint32],
        offsets: _Offsets,
        counts: NDArray[np.uint64],
        max_seeds: int,
    ) -> None: ...
    def pieces(self) -> _Offsets:
        """Flat (position, length, count) triples."""
    def expect(
        self, probabilities: NDArray[np.float64], first: int, last: int, scale: float
    ) -> _Offsets: ...
    def alternatives(self, scores: NDArray[np.float64]) -> NDArray[np.float64]: ...
    def keep(self, mask: _Bytes) -> None:
        """For one thread only."""

class Segmenter: ...

class LongestMatchSegmenter(Segmenter):
    def __init__(self, first: _Spans, inner: _Spans, unknown: int, max_characters: int) -> None: ...

class BestPathSegmenter(Segmenter):
    def __init__(self, pieces: _Spans, scores: NDArray[np.float64]) -> None: ...

class FinishingSegmenter(Segmenter):
    def __init__(
        self, inner: Segmenter, space: int, first_part: int, parts: _Spans, fused: int
    ) -> None: ...

class BpeSegmenter(Segmenter):
    def __init__(self, tokens: _Spans, merges: NDArray[np.uint32], whole_words: bool) -> None:
        """`merges` holds flat (left, right, result) triples."""

class WordEncoder16:
    def __init__(self, splitter: Splitter, segmenter: Segmenter) -> None: ...
    def encode(self, texts: _Spans, follows: _Offsets) -> tuple[NDArray[Any], _Offsets]:
        """The ids, and where each text's end. Its id in `follows` is last, unless that is -1."""
    def encode_one(self, text: bytes) -> list[int]: ...

class WordEncoder32(WordEncoder16): ...

class BatchEncoder:
    def __init__(self, splitter: Splitter) -> None: ...
    def encode(
        self,
        texts: _Spans,
        follows: _Offsets,
        model: Callable[[_Bytes, _Offsets], tuple[NDArray[np.uint32], _Offsets]],
    ) -> tuple[NDArray[Any], _Offsets]:
        """`model` gives the ids, below 2^31, and offsets of the words that the cache lacks."""

def syllable_rows(
    codes: NDArray[np.uint32], of_key: NDArray[Any], of_flags: NDArray[Any]
) -> NDArray[Any]:
    """`of_key[code // 16] + of_flags[code % 16]` for each code. All rows of nine lie flat."""
