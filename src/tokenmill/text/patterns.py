"""The named pre-tokenizers: each one's regex, and the settings by which the core imitates it."""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any, get_args

import numpy as np

from tokenmill import _native
from tokenmill.errors import UsageError
from tokenmill.frozen import frozen_value
from tokenmill.recipe.training_options import PatternName
from tokenmill.text.characters import class_table
from tokenmill.text.regex import regex_splitter


@frozen_value
class Scanner:
    """The settings of the core's scanner for GPT-style patterns. See native/split/pattern.h."""

    line_aware: bool = False
    case_aware: bool = False
    contractions: bool = True
    slash_tails: bool = False
    marks_are_letters: bool = False
    whole_final_space: bool = False
    numbers_first: bool = False
    max_digits: int = 0
    superwords: bool = False
    han_runs: bool = False

    def splitter(self) -> _native.PatternSplitter:
        """Build the scanner."""
        settings = asdict(self)
        han = class_table({"han": 1}) if settings.pop("han_runs") else np.zeros(0, np.uint8)
        return _native.PatternSplitter(**settings, han=han)


@frozen_value
class Pattern:
    """A pre-tokenizer, which splits text into words. With no regex, each text is one word."""

    name: str
    regex: str | None
    scanner: Scanner | None = None
    # In place of a scanner: the class of each named set of characters, for the class splitter.
    classes: tuple[tuple[str, int], ...] | None = None
    # Whether a word takes the space after it, not before. Then there is one class, of letters.
    space_trails: bool = False
    # Whether any model can use it. If not, only the model types that list it can.
    is_general: bool = True
    # In place of a scanner: builds a splitter that is written for this pattern alone.
    own_splitter: Callable[[], _native.Splitter] | None = None

    @property
    def needs_oniguruma(self) -> bool:
        """Whether the core has nothing but the regex to go by."""
        is_compiled = self.scanner or self.own_splitter or self.classes is not None
        return self.regex is not None and not is_compiled

    @property
    def has_regex(self) -> bool:
        """Whether `regex` splits as this pattern does, and is not just its name in a comment."""
        return self.name == "regex" or not (self.regex or "").startswith("(?#")

    def splitter(self) -> _native.Splitter:
        """Build the fastest of the core's splitters that can run this pattern."""
        if self.classes is not None:
            table = class_table(dict(self.classes))
            if self.space_trails:
                return _native.TrailingSplitter(table)
            return _native.ClassSplitter(table)
        if self.scanner:
            return self.scanner.splitter()
        if self.own_splitter:
            return self.own_splitter()
        if self.regex is None:
            return _native.Splitter()
        return regex_splitter(self.regex)

    def as_options(self) -> dict[str, Any]:
        """Return the recipe options that choose this pattern."""
        is_option = self.name in get_args(PatternName)
        return {"pattern": self.name} if is_option else {"regex": self.regex}

    def __str__(self) -> str:
        return f"regex {self.regex}" if self.name == "regex" else self.name


_ALONE = 255  # the class whose characters form no runs

# Parts of the regexes. A regex is part of fingerprints, so its exact text must never change.
_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_SHORT_CONTRACTION = r"'(?i:[sdmt]|ll|ve|re)"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_SYMBOLS = r" ?[^\s\p{L}\p{N}]+"
_SPACES = r"\s+(?!\S)|\s+"
_LINES = rf"\s*[\r\n]+|{_SPACES}"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_UPPER_NOT_HAN = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]"
_LOWER_NOT_HAN = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]"
_GPT2_WORDS = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+"


def _scanned(name: str, alternatives: list[str], scanner: Scanner) -> Pattern:
    """Make a pattern that the scanner runs, from the alternatives of its regex."""
    return Pattern(name, "|".join(alternatives), scanner)


def _superwords(digits: int) -> Pattern:
    """Make the superword pattern for the line-aware patterns that group so many digits."""
    alternatives = [r"(?:[^\S\r\n]?[^\s\p{N}]+)+[\r\n]*", rf"\p{{N}}{{1,{digits}}}", _LINES]
    scanner = Scanner(line_aware=True, max_digits=digits, superwords=True)
    return _scanned(f"superwords-{digits}", alternatives, scanner)


def _deepseek_splitter() -> _native.Splitter:
    return _native.DeepSeekSplitter(class_table({"controls": 1}))


def _falcon_splitter() -> _native.Splitter:
    return _native.FalconSplitter(class_table({"bert-punctuation": 1}))


def _aya_splitter() -> _native.Splitter:
    classes = class_table({"regex-word": 1, "regex-digits": 2})
    return _native.ThousandsSplitter(classes, PATTERNS["o200k"].splitter())


_CASED = Scanner(line_aware=True, case_aware=True, marks_are_letters=True, max_digits=3)
_NAMED = [
    _scanned("gpt2", [_GPT2_WORDS, r" ?\p{N}+", _SYMBOLS, _SPACES], Scanner()),
    _scanned(
        "llama3",
        [_CONTRACTION, _LEAD + r"\p{L}+", r"\p{N}{1,3}", _SYMBOLS + r"[\r\n]*", _LINES],
        Scanner(line_aware=True, max_digits=3),
    ),
    _scanned(
        "qwen2",
        [_CONTRACTION, _LEAD + r"\p{L}+", r"\p{N}", _SYMBOLS + r"[\r\n]*", _LINES],
        Scanner(line_aware=True, max_digits=1),
    ),
    _scanned(
        "qwen3.5",
        [_CONTRACTION, _LEAD + r"[\p{L}\p{M}]+", r"\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*", _LINES],
        Scanner(line_aware=True, marks_are_letters=True, max_digits=1),
    ),
    _scanned(
        "nanochat",
        [
            _SHORT_CONTRACTION,
            _LEAD + r"+\p{L}+|\p{N}{1,2}",
            _SYMBOLS + r"+[\r\n]*|\s*[\r\n]",
            _SPACES,
        ],
        Scanner(line_aware=True, max_digits=2),
    ),
    # tiktoken writes {1,3}+, which Oniguruma reads as a repeated group.
    _scanned(
        "cl100k",
        [
            _SHORT_CONTRACTION,
            _LEAD + r"+\p{L}++|\p{N}{1,3}",
            _SYMBOLS + r"+[\r\n]*+",
            r"\s++$|\s*[\r\n]|\s+(?!\S)|\s",
        ],
        Scanner(line_aware=True, whole_final_space=True, max_digits=3),
    ),
    _scanned(
        "o200k",
        [
            f"{_LEAD}{_UPPER}*{_LOWER}+{_CONTRACTION}?",
            f"{_LEAD}{_UPPER}+{_LOWER}*{_CONTRACTION}?",
            r"\p{N}{1,3}",
            _SYMBOLS + r"[\r\n/]*",
            _LINES,
        ],
        replace(_CASED, slash_tails=True),
    ),
    _scanned(
        "tekken",
        [
            f"{_LEAD}{_UPPER}*{_LOWER}+",
            f"{_LEAD}{_UPPER}+{_LOWER}*",
            r"\p{N}",
            _SYMBOLS + r"[\r\n/]*",
            _LINES,
        ],
        replace(_CASED, contractions=False, slash_tails=True, max_digits=1),
    ),
    _scanned(
        "kimi",
        [
            r"[\p{Han}]+",
            f"{_LEAD}{_UPPER_NOT_HAN}*{_LOWER_NOT_HAN}+{_CONTRACTION}?",
            f"{_LEAD}{_UPPER_NOT_HAN}+{_LOWER_NOT_HAN}*{_CONTRACTION}?",
            r"\p{N}{1,3}",
            _SYMBOLS + r"[\r\n]*",
            _LINES,
        ],
        replace(_CASED, han_runs=True),
    ),
    Pattern("bloom", r" ?[^(\s|[.,!?…。，、।۔،])]+", own_splitter=_native.BloomSplitter),
    # These stand for the sequences below, which no one regex can say.
    Pattern("deepseek", "(?#DeepSeek)", is_general=False, own_splitter=_deepseek_splitter),
    Pattern("falcon", "(?#Falcon)", is_general=False, own_splitter=_falcon_splitter),
    Pattern("aya", "(?#Aya)", is_general=False, own_splitter=_aya_splitter),
    # SmolLM and StarCoder cut out each digit, then split as GPT-2 does.
    _scanned(
        "gpt2-digits",
        [_GPT2_WORDS, r"\p{N}", _SYMBOLS, r"\s+(?=\p{N})", _SPACES],
        Scanner(numbers_first=True, max_digits=1),
    ),
    # The words that SentencePiece's trainer takes for Llama 2 and its kin, which split no text.
    _scanned(
        "sentencepiece",
        [r" ?[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+", r"\s+(?=\p{N})", _SPACES],
        Scanner(contractions=False, marks_are_letters=True, numbers_first=True, max_digits=1),
    ),
    # What --superwords makes of the patterns above.
    _scanned(
        "superwords-gpt2",
        [r"(?: ?[^\s\p{N}]+)+| ?\p{N}+", _SPACES],
        Scanner(superwords=True),
    ),
    *map(_superwords, (1, 2, 3)),
    Pattern("none", None),
    Pattern("spaces", " ?[^ ]+| ", classes=()),
    Pattern(
        "punctuation",
        r" ?[\p{L}\p{M}\p{N}]+| ?[^ \p{L}\p{M}\p{N}]+| ",
        classes=(("letters", 1), ("numbers", 1)),
    ),
    Pattern(
        "syllables",
        r"(?:[\p{L}\p{M}]+|\r\n|[^ ]) ?| +",
        classes=(("letters", 1),),
        space_trails=True,
        is_general=False,
    ),
    # These two are built into tokenizers, and have only its name for them in place of a regex.
    Pattern(
        "bert", "(?#BertPreTokenizer)", classes=(("bert-punctuation", _ALONE),), is_general=False
    ),
    Pattern("words", "(?#Whitespace)", classes=(("word", 1),), is_general=False),
]
PATTERNS = {pattern.name: pattern for pattern in _NAMED}

# Pre-tokenizers that the core runs only within a sequence.
DIGITS = Pattern("digits", r"\p{N}")
DIGIT_RUNS = Pattern("digit-runs", "(?#Digits)")
PUNCTUATION_RUNS = Pattern("punctuation-runs", "(?#Punctuation)")
# Those that come after this one see each byte as a character of the byte alphabet.
BYTE_ALPHABET = Pattern("byte-alphabet", "(?#ByteLevel)")


def _deepseek_splits(line_ends: str) -> tuple[Pattern, ...]:
    """Return DeepSeek's pre-tokenizers, with one of the spellings of CR and LF."""
    words = [
        r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+""",
        rf"[^{line_ends}\p{{L}}\p{{P}}\p{{S}}]?[\p{{L}}\p{{M}}]+",
        rf" ?[\p{{P}}\p{{S}}]+[{line_ends}]*",
        rf"\s*[{line_ends}]+",
        _SPACES,
    ]
    regexes = (r"\p{N}{1,3}", "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+", "|".join(words))
    return tuple(Pattern("regex", regex) for regex in regexes)


# The sequences of pre-tokenizers that the core runs in one pass, and the pattern that does so.
_SEQUENCES: dict[tuple[Pattern, ...], Pattern] = {
    (): PATTERNS["none"],
    (DIGITS, PATTERNS["gpt2"]): PATTERNS["gpt2-digits"],
    _deepseek_splits("\r\n"): PATTERNS["deepseek"],
    _deepseek_splits(r"\r\n"): PATTERNS["deepseek"],
    (
        PUNCTUATION_RUNS,
        PATTERNS["gpt2"],
        BYTE_ALPHABET,
        DIGIT_RUNS,
        Pattern("regex", "[0-9][0-9][0-9]"),
    ): PATTERNS["falcon"],
    (Pattern("regex", r"\d{1,3}(?=(?:\d{3})*\b)"), PATTERNS["o200k"]): PATTERNS["aya"],
}


def combined_pattern(pre_tokenizers: tuple[Pattern, ...]) -> Pattern | None:
    """Return the one pattern that splits as these do in turn, or None if there is none."""
    if len(pre_tokenizers) == 1 and pre_tokenizers[0] not in (DIGIT_RUNS, PUNCTUATION_RUNS):
        return pre_tokenizers[0]
    return _SEQUENCES.get(pre_tokenizers)


def pre_tokenizers_of(pattern: Pattern) -> tuple[Pattern, ...]:
    """Return the sequence of pre-tokenizers that a pattern stands for."""
    for pre_tokenizers, combined in _SEQUENCES.items():
        if combined == pattern:
            return pre_tokenizers
    return (pattern,)


def pattern_for(regex: str | None) -> Pattern:
    """Return the named pattern that has this regex, or else one that the regex library runs."""
    for pattern in PATTERNS.values():
        if pattern.regex == regex:
            return pattern
    return Pattern("regex", regex)


def across_words(pattern: Pattern) -> Pattern:
    """Return the superword pattern that treats digits and whitespace as `pattern` does.

    It joins all other words. A cut that is safe for it is safe for `pattern` too.
    """
    if pattern.scanner is None or pattern.scanner.han_runs or pattern.scanner.numbers_first:
        raise UsageError(
            f"--superwords cannot build on the pattern {pattern}",
            "Use gpt2, llama3, qwen2, qwen3.5, nanochat, cl100k, o200k or tekken.",
        )
    return PATTERNS[f"superwords-{pattern.scanner.max_digits or 'gpt2'}"]
