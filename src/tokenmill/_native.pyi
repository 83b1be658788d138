"""The whole border with the native core: buffers in, arrays out, the GIL released in between.

Every object here may be shared between threads. Long calls end early on Ctrl-C or a StopFlag.
Input beyond a limit, or that a model cannot represent, raises `tokenmill.InputError`.
"""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, overload

import numpy as np
from numpy.typing import NDArray

_Bytes = NDArray[np.uint8]
_Offsets = NDArray[np.int64]

class _Spans(Protocol):
    """Texts that lie in one buffer, as `tokenmill.arrays.spans.Spans` holds them."""

    @property
    def data(self) -> _Bytes: ...
    @property
    def starts(self) -> _Offsets: ...
    @property
    def ends(self) -> _Offsets: ...

class StopFlag:
    """A signal that stops the native calls of worker threads, which do not hear Ctrl-C."""

    def watch(self) -> None:
        """Make native calls on this thread raise once the flag is set."""
    def set(self) -> None:
        """Stop the native calls on every thread that watches this flag."""

def check_interrupt() -> None:
    """Raise if the job that this thread works for has been stopped."""

def call_catching(function: Callable[..., Any], /, *args: object) -> Any:
    """Call a library's compiled function, whose stray C++ exception becomes a RuntimeError."""

def allow_vectors(allowed: bool, /) -> bool:
    """Allow or forbid vector instructions, for tests, and return the setting before.

    Splitters that exist already keep theirs.
    """

def valid_prefixes(texts: _Spans) -> _Offsets:
    """Count the leading bytes of each text that are well-formed UTF-8."""

def hash_texts(texts: _Spans) -> NDArray[np.uint64]:
    """Hash each text. The result decides validation splits, so it never changes."""

def join(*parts: _Spans) -> _Bytes:
    """Copy the texts of all parts into one buffer, with nothing between them."""

def release_idle_blocks() -> None:
    """Give the buffers that are kept for later batches back to the system."""

def find_byte(data: _Bytes, byte: int) -> _Offsets:
    """Return the offset of every occurrence of a byte."""

def find_lines(data: _Bytes) -> tuple[_Offsets, _Offsets]:
    """Return the start and end of every line, without its LF or CRLF."""

# The delimiter, the number of the quoting, and whether it is spaced and has bare nulls.
_CsvDialect = tuple[int, int, bool, bool]

class CsvShape:
    """What a well-formed row needs besides, to be regular. See native/io/csv_rows.h."""

    def __init__(
        self,
        least_cells: int,
        most_cells: int,
        row_bytes: int,
        header_cells: Sequence[bytes],
        longest_name: int,
    ) -> None: ...

def find_line_end(data: _Bytes) -> int:
    """Return the offset of the first CR or LF, or else the size."""

def find_csv_run(
    data: _Bytes, dialect: _CsvDialect, shape: CsvShape, cell_bytes: int, room: int, large: int
) -> tuple[int, int, int, int, bool]:
    """Measure the regular rows at the start of the data, until their size reaches `room`.

    Returns their bytes, lines, number and size, and whether the next row goes on beyond the data.
    Their size is that of their cells' texts, with `cell_bytes` for each cell. A row of `large`
    size or more is alone in its run.
    """

def read_csv_cells(
    runs: Sequence[_Bytes], first_lines: Sequence[int], dialect: _CsvDialect, columns: Sequence[int]
) -> tuple[_Offsets, _Bytes, _Offsets, _Offsets]:
    """Take some columns out of runs of regular rows.

    Returns each row's first line, a buffer of the cells, and their starts and ends in it. There is
    a cell for each row and column.
    """

def read_json_fields(
    records: _Spans, fields: Sequence[str], max_depth: int
) -> tuple[_Bytes, _Bytes, _Bytes, _Offsets, _Offsets]:
    """Parse JSON records, and pick some fields out of each.

    Returns each record's state, each value's kind, a buffer of the values, and their starts and
    ends in it. There is a value for each record and field.
    """

def read_json_strings(json: _Bytes) -> tuple[_Bytes, _Offsets, bytes]:
    """Take the strings out of some JSON.

    Returns their unescaped bytes, their offsets in those, and the JSON's shape: all else but
    whitespace, with one quote in place of each string. A bad string leaves the shape empty.
    """

def encode_texts(texts: tuple[object, ...]) -> tuple[_Bytes, _Offsets] | None:
    """Copy strings and bytes into one buffer of UTF-8, and return that and the offsets.

    Return None if one is of another type, or has a surrogate.
    """

def decode_texts(texts: _Spans) -> list[str]:
    """Decode each text as UTF-8, or raise UnicodeDecodeError."""

def find_json_values(text: bytes, in_array: bool) -> _Offsets:
    """Find the whole values at the start of `text`, as flat (start, end) pairs.

    The brackets of an enclosing array count as values.
    """

class DigestSet:
    """A set of 128-bit digests, for deduplication. For one thread only."""

    def __init__(self, value_bits: int = 0) -> None:
        """So many of the lowest bits of a digest's second half are a value, and not compared."""
    def add(self, halves: NDArray[np.uint64]) -> NDArray[np.uint64]:
        """Add digests, each given as two halves.

        Returns for each the second half of the one that was there, made odd, or else 0.
        """
    def take_back(self, count: int) -> None:
        """Forget the last `count` new digests of the latest `add`."""

    def __len__(self) -> int: ...
    def drain(self) -> NDArray[np.uint64]:
        """Empty the set, and return the halves of all digests, the second made odd."""

def drop_controls(texts: _Spans) -> tuple[_Bytes, _Offsets]:
    """Run the step `controls` of --clean. Returns a buffer, and the offsets of the texts in it."""

def tidy_whitespace(texts: _Spans) -> tuple[_Bytes, _Offsets]:
    """Run the step `whitespace` of --clean, with a result of the same form."""

def excerpts_at(texts: _Spans, byte: int, width: int) -> tuple[_Bytes, _Offsets]:
    """Keep only the `width` bytes from each `byte` on, with a result of the same form."""

class Folding:
    """What each character is to a word, and what it becomes, when documents are compared."""

    def __init__(self, entries: NDArray[np.uint32], replacements: _Spans) -> None:
        """An entry is a role, plus 256 times the number of any replacement, counted from 1."""

def minhash(folding: Folding, texts: _Spans) -> tuple[_Bytes, _Bytes]:
    """Return a signature of 128 bytes for each text, and whether it has the words for one."""

def band_digests(signatures: _Bytes, width: int) -> NDArray[np.uint64]:
    """Return a digest of two halves for each band of `width` bytes of each signature."""

class PhraseCollector:
    """Makes the table of an evaluation set's phrases. For one thread only."""

    def __init__(self, folding: Folding, length: int, min_length: int) -> None:
        """A phrase has `length` words. A shorter text is one phrase, if it has `min_length`."""
    def add(self, texts: _Spans, lines: bool, go_on: bool) -> None:
        """Add texts. Phrases run on across `lines`, and into the first if they `go_on`."""
    @property
    def words(self) -> int: ...
    def finish(self) -> tuple[NDArray[np.uint64], NDArray[np.uint64], NDArray[np.uint32], _Bytes]:
        """Return the anchors, hashes and owners, and whether a phrase has a part of each text."""

def find_phrases(
    folding: Folding, texts: _Spans, anchors: NDArray[np.uint64], hashes: NDArray[np.uint64]
) -> _Offsets:
    """Return each text's distinct phrases in order, as its index times 2^32 plus their slots."""

def best_fit(lengths: _Offsets, capacity: int) -> _Offsets:
    """Pack each length in turn into the fullest row that has room, or else a new one.

    Returns the row of each length.
    """

class TokenFinder:
    """A search for several spellings at once: leftmost first, then longest."""

    def __init__(self, spellings: _Spans) -> None: ...
    def find(self, texts: _Spans) -> _Offsets:
        """Return flat (text, offset in the buffer, spelling) triples, one for each match."""

def strip(texts: _Spans, ascii_only: bool) -> tuple[_Offsets, _Offsets]:
    """Return the texts' starts and ends, without the whitespace there."""

class TokenCounter:
    """A counter of the tokens that lie between spaces and LFs. For one thread only."""

    def __init__(self) -> None: ...
    def count(self, texts: _Spans, weights: NDArray[np.uint64]) -> None:
        """Add each text's weight to the count of each of its tokens."""
    def finish(self) -> tuple[_Bytes, _Offsets, NDArray[np.uint64]]:
        """Empty the counter, and return its tokens, their offsets and their counts.

        The tokens are in the order of their first appearance, each followed by an LF.
        """

class WordMarker:
    """SentencePiece's normalizer, which also turns word marks into spaces.

    `charsmap` may be empty, and leaves `symbols` as they are. `squeezes` makes one space of
    several, and drops those at a text's ends.
    """

    def __init__(self, charsmap: bytes, symbols: _Spans, squeezes: bool) -> None: ...
    def mark(self, texts: _Spans, prefix: int, begins: _Bytes) -> tuple[_Bytes, _Offsets]:
        """Normalize texts, and return a buffer and flat (start, end) pairs.

        A text that `begins` gets the `Prefix`. Any other goes on from a text before it.
        """

class Rewriter:
    """A normalizer that calls `rule` once for each distinct character with its accents.

    `joins` tells for each code point whether it belongs with the one before.
    """

    def __init__(self, joins: _Bytes, rule: Callable[[bytes], bytes]) -> None: ...
    def rewrite(self, texts: _Spans, prefix: int, resumes: bool) -> tuple[_Bytes, _Offsets]:
        """Normalize texts, and return a buffer and flat (start, end) pairs.

        `prefix` is a `Prefix`. The first text gets no space if it `resumes` an earlier one.
        """

class Splitter:
    """A pre-tokenizer. This base class takes each text as one word."""

    def __init__(self) -> None: ...
    def split(self, text: bytes) -> list[bytes]:
        """Split one text into words."""
    def next_safe_cut(self, text: bytes, start: int) -> int:
        """Find the first offset from `start` on where a cut changes no word, or `len(text)`."""

class PatternSplitter(Splitter):
    """The scanner for GPT-style patterns. native/split/pattern.h explains its settings."""

    def __init__(
        self,
        line_aware: bool,
        case_aware: bool,
        contractions: bool,
        slash_tails: bool,
        marks_are_letters: bool,
        whole_final_space: bool,
        numbers_first: bool,
        max_digits: int,
        superwords: bool,
        han: _Bytes,
    ) -> None: ...
    @property
    def vectors(self) -> bool:
        """Whether it uses vector instructions."""

class BloomSplitter(Splitter):
    """BLOOM's pattern."""

class DeepSeekSplitter(Splitter):
    """DeepSeek's three splits. `controls` marks the code points of the categories C."""

    def __init__(self, controls: _Bytes) -> None: ...

class FalconSplitter(Splitter):
    """Falcon's four splits. `punctuation` marks the code points that the first cuts out."""

    def __init__(self, punctuation: _Bytes) -> None: ...

class ThousandsSplitter(Splitter):
    """Groups digits from the right where they end a word, and has `rest` split all else.

    `classes` is 2 for a digit, and 1 for any other word character.
    """

    def __init__(self, classes: _Bytes, rest: Splitter) -> None: ...

class ClassSplitter(Splitter):
    """A pre-tokenizer whose words are an optional space and a run of one class of characters."""

    def __init__(self, classes: _Bytes) -> None: ...

class PairSplitter(Splitter):
    """A splitter whose words end between the bytes a and b if `cuts[a + 256 * b]` is not zero."""

    def __init__(self, cuts: bytes) -> None: ...

class TrailingSplitter(Splitter):
    """The pre-tokenizer for syllables, whose words keep the space after them."""

    def __init__(self, letters: _Bytes) -> None: ...

class RegexSplitter(Splitter):
    """A pre-tokenizer whose words are a regex's matches and the gaps between them."""

    def __init__(self, owner: object, addresses: Sequence[int]) -> None:
        """Take the addresses of `Oniguruma` in native/split/regex_splitter.h.

        `owner` is kept alive as long as the splitter is.
        """

class WordCounter:
    """A table of word counts, to which many threads can add at once."""

    def __init__(self) -> None: ...
    def count(self, splitter: Splitter, texts: _Spans) -> None:
        """Split texts into words, and count those."""
    def add(self, words: _Spans, counts: NDArray[np.uint64]) -> None:
        """Add counts for words that are already split."""
    @property
    def memory(self) -> int:
        """The bytes that the table takes."""
    def finish(self, threads: int) -> tuple[_Bytes, _Offsets, NDArray[np.uint64]]:
        """Empty the counter, and return the words' bytes, offsets and counts.

        All other calls must have returned.
        """

def rank_words(words: _Spans, counts: NDArray[np.uint64], threads: int = 1) -> _Offsets:
    """Return the indices of the words from the commonest down, ties in byte order."""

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
    barred: NDArray[np.uint64] | None = None,
    threads: int = 1,
) -> NDArray[np.uint32]:
    """Learn BPE merges, as flat (left, right) pairs. Merge i makes token `len(alphabet) + i`.

    `MergeOptions` in native/train/bpe_trainer.h explains the arguments.
    """

def learn_parity_merges(
    words: Sequence[_Spans],
    counts: Sequence[NDArray[np.uint64]],
    ratios: Sequence[float],
    plain_merges: int,
    window: int,
    alpha: float,
    alphabet: Sequence[bytes],
    spellings: Sequence[bytes],
    by_character: bool,
    max_merges: int,
    min_count: int,
    max_token_bytes: int,
    forbidden: Sequence[bytes],
    report: Callable[[int], object],
) -> tuple[NDArray[np.uint32], NDArray[np.int64], NDArray[np.int64]]:
    """Learn parity-aware merges. Returns the pairs, each language's turns and each table's tokens.

    native/train/parity_trainer.h explains the arguments.
    """

def count_characters(words: _Spans, counts: NDArray[np.uint64], totals: NDArray[np.uint64]) -> None:
    """Add each code point's count to `totals`. Entry 0x110000 is for bytes that are not UTF-8."""

def decode_words(words: _Spans) -> tuple[NDArray[np.uint32], _Offsets]:
    """Return the code points of all the words, and the words' offsets among them."""

def count_segments(
    words: _Spans, counts: NDArray[np.uint64], kinds: _Bytes, counter: WordCounter, threads: int
) -> None:
    """Add the words' segments to a counter. native/train/unigram_segments.h explains them."""

class UnigramLattice:
    """Every occurrence of every candidate piece in some words, for training Unigram."""

    def __init__(
        self,
        characters: NDArray[np.uint32],
        offsets: _Offsets,
        counts: NDArray[np.uint64],
        max_seeds: int,
        threads: int,
    ) -> None: ...
    def pieces(self) -> _Offsets:
        """Return flat (offset of one occurrence, length, count) triples, one for each piece."""
    def expect(self, probabilities: NDArray[np.float64], scale: float) -> _Offsets:
        """Return each piece's expected count in the words, times `scale`."""
    def alternatives(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return for each piece the best score of spelling it with other pieces."""
    def keep(self, mask: _Bytes) -> None:
        """Drop all pieces but the marked ones. For one thread only."""

class TokenIndex:
    """Tokens by their bytes. Empty ones are left out, and of equal ones the last counts."""

    def __init__(self, tokens: _Spans) -> None: ...
    def find(self, texts: _Spans) -> NDArray[np.uint32]:
        """Return each text's index among the tokens, or 2**32 - 1."""
    def last_joints(self) -> NDArray[np.uint32]:
        """Merge each token's bytes as tiktoken does, with indices for ranks, down to two parts.

        Returns the size of the first part, or 0 if merging stops short of that.
        """

class Segmenter:
    """The part of a model that turns one word into ids."""

class LongestMatchSegmenter(Segmenter):
    """WordPiece's segmenter. It takes each id's text at the start of a word, and inside one."""

    def __init__(self, first: _Spans, inner: _Spans, unknown: int, max_characters: int) -> None: ...

class BestPathSegmenter(Segmenter):
    """Unigram's segmenter. Byte b of a character without a piece gives `len(pieces) + b`."""

    def __init__(self, pieces: _Spans, scores: NDArray[np.float64]) -> None: ...

class FloatBestPathSegmenter(Segmenter):
    """`BestPathSegmenter` with SentencePiece's rounding, which needs a whole text as one word."""

    def __init__(self, pieces: _Spans, scores: NDArray[np.float32]) -> None: ...

class SymbolSegmenter(Segmenter):
    """A wrapper that gives each symbol its index as id, and `inner` the stretches between them."""

    def __init__(self, inner: Segmenter, symbols: _Spans) -> None: ...

class FinishingSegmenter(Segmenter):
    """A wrapper that deals with the space before a word, and with characters without a token.

    `space` is a `WordSpace`. Id `first_part + i` becomes the 32-bit ids in `parts[i]`. Unless it is
    negative, the id `fused` comes only once in a row.
    """

    def __init__(
        self, inner: Segmenter, space: int, first_part: int, parts: _Spans, fused: int
    ) -> None: ...

class BpeSegmenter(Segmenter):
    """The segmenter that applies merges to a word's bytes: lowest rank first, then leftmost."""

    def __init__(self, tokens: _Spans, merges: NDArray[np.uint32], whole_words: bool) -> None:
        """Take each id's bytes, and the merges as flat (left, right, result) triples."""

class WordEncoder16:
    """An encoder into 16-bit ids, with a cache of the words that it has segmented."""

    def __init__(self, splitter: Splitter, segmenter: Segmenter) -> None: ...
    def encode(self, texts: _Spans, follows: _Offsets) -> tuple[NDArray[Any], _Offsets]:
        """Encode texts, and return the ids and where each text's end.

        Each text's last id is its entry in `follows`, unless that is -1.
        """
    @overload
    def encode_one(self, text: bytes) -> list[int]: ...
    @overload
    def encode_one(self, text: object) -> list[int] | None:
        """Encode one text. Return None for anything but bytes or a str without surrogates."""

class WordEncoder32(WordEncoder16):
    """The same encoder, into 32-bit ids."""

class BatchEncoder:
    """An encoder for a model in Python, which it asks about many words at a time."""

    def __init__(self, splitter: Splitter) -> None: ...
    def encode(
        self,
        texts: _Spans,
        follows: _Offsets,
        model: Callable[[_Bytes, _Offsets], tuple[NDArray[np.uint32], _Offsets]],
    ) -> tuple[NDArray[Any], _Offsets]:
        """Encode texts as `WordEncoder16.encode` does.

        `model` is given the words that the cache lacks, and returns their ids and offsets.
        """

class SyllableAnalyser:
    """Syllable tokens' codes for words. native/encode/syllable_analyser.h explains them."""

    def __init__(self, lower: NDArray[np.uint32]) -> None: ...
    def analyse(
        self, words: _Spans, cut: Callable[[bytes, bytes], str], max_bytes: int
    ) -> tuple[NDArray[np.uint32], _Offsets]:
        """Return the words' codes and offsets. `cut` gives the keys of the words that are new."""
    def code_of(self, key: bytes) -> int:
        """Return the code of a key as a whole word, with no flags."""
    def keys_from(self, first: int) -> list[str]:
        """Return the keys from the one with this number on."""

def syllable_rows(
    codes: NDArray[np.uint32],
    of_key: NDArray[np.uint32],
    of_flags: NDArray[np.uint32],
    rows: NDArray[Any],
) -> None:
    """Fill unsigned `rows` with `of_key[code // 16] + of_flags[code % 16]`, nine for a code."""
