"""The one declaration of every option: its type, default, check and help.

The flags, the keywords, the keys of recipe files and the reference pages all come from here. After
a change, run make_keyword_types.py, make_option_table.py and make_python_reference.py in scripts/.
The order of the fields is that of the keys in stored recipes, so it must not change.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import KW_ONLY, field, fields
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, get_args

from tokenmill.catalog import EXPORTS, LAYOUTS, MODELS, READERS
from tokenmill.frozen import frozen, frozen_value
from tokenmill.recipe.options import (
    ASSIGNMENTS,
    NO_DEFAULT,
    Check,
    Option,
    between,
    option,
    options_of,
)
from tokenmill.recipe.quantities import parse_count, parse_size
from tokenmill.runtime.memory import MIN_BUDGET

if TYPE_CHECKING:
    from tokenmill.models.model_type import ModelType

END_OF_TEXT = "<|endoftext|>"
MAX_VOCAB_SIZE = 2_000_000
DEFAULT_CHAT_DATE = "2025-01-01"  # it decides tokens, so it never changes
BY_INPUT = "input"  # in place of a field's name: each input or source is a group

# A command takes the options of its groups. These are the groups' titles, in the manual's order.
GROUPS = {
    "train": "the vocabulary",
    "syllables": "the syllable model",
    "rules": "the model, pre-tokenizer and special tokens",
    "like": "following another tokenizer",
    "encode": "token files",
    "tokens": "separators and the number of tokens",
    "origins": "the documents' origins",
    "chat": "conversations, with --chat",
    "template": "the template of --chat",
    "build": "training in a build",
    "mix": "the result of a mix",
    "report": "reports",
    "extend": "extending",
    "prune": "pruning",
    "read": "reading the input",
    "choose": "filtering, cleaning and deduplicating",
    "budget": "limiting the input",
    "run": "running",
    "cluster": "running on a cluster",
    "track": "logging to Weights & Biases",
    "load": "a tokenizer file that does not store them",
    "layers": "recipes and presets",
}
TRAINING_GROUPS = ("train", "syllables", "rules", "like")
MODEL_GROUPS = ("syllables",)  # those that only some models have
SOURCE_GROUPS = ("read", "choose", "budget")
ENCODING_GROUPS = ("encode", "tokens", "chat")
COUNT_TOKENS = "count_tokens"  # what `count` is with -t, when it has other options and another job
GROUPS_OF_COMMAND = {
    "build": (
        *TRAINING_GROUPS,
        *ENCODING_GROUPS,
        "origins",
        "build",
        *SOURCE_GROUPS,
        "run",
        "cluster",
        "track",
    ),
    "count": ("rules", "like", *SOURCE_GROUPS, "run", "cluster"),
    COUNT_TOKENS: ("tokens", "chat", "template", *SOURCE_GROUPS, "run", "cluster"),
    "train": (*TRAINING_GROUPS, *SOURCE_GROUPS, "run", "cluster", "track"),
    "encode": (*ENCODING_GROUPS, "origins", "template", *SOURCE_GROUPS, "run", "cluster"),
    "mix": ("mix", "run", "cluster"),
    **{name: (name, *SOURCE_GROUPS, "run") for name in ("report", "extend", "prune")},
}

PatternName = Literal[
    "auto",
    "gpt2",
    "llama3",
    "qwen2",
    "qwen3.5",
    "nanochat",
    "cl100k",
    "o200k",
    "tekken",
    "kimi",
    "deepseek",
    "aya",
    "falcon",
    "bloom",
    "gpt2-digits",
    "sentencepiece",
    "spaces",
    "punctuation",
    "bert",
    "words",
    "syllables",
    "none",
]
NormalizerName = Literal[
    "nfc", "nfkc", "lowercase", "strip-accents", "bert-clean", "bert-chinese", "bert-accents"
]
Role = Literal["pad", "unk", "bos", "eos", "cls", "sep", "mask"]  # in the usual order of their ids
ROLES: tuple[Role, ...] = get_args(Role)
# The options that cannot go with --like, since the other tokenizer decides them.
DECIDED_BY_LIKE = (
    *("model", "normalize", "pattern", "regex", "collapse_spaces", "byte_fallback", "superwords"),
    *("unk", "special_order", "specials_at", "sentinels", "template", "pair_template"),
)
CleanerName = Literal["html", "entities", "controls", "nfc", "whitespace"]

DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}

FRACTION = Check(lambda value: 0 < value <= 1, "more than 0 and at most 1")
WEIGHT = Check(lambda value: 0 < value < float("inf"), "more than 0")
# A source's keys that say how much of it is used, and not how it is read.
SOURCE_SHARES = ("vocab_share", "weight", "max_tokens", "max_passes")


def is_plain_name(name: str) -> bool:
    """Tell whether a name is safe as part of a file's name."""
    return bool(re.fullmatch(r"\w[\w-]{0,59}", name))


def _is_text_encoding(name: str) -> bool:
    try:
        "".encode(name)
        b"a".decode(name, "ignore")
    except (LookupError, ValueError):
        return False
    return True


def _is_date(text: str) -> bool:
    try:
        datetime.fromisoformat(text)
    except ValueError:
        return False
    return True


def _is_delimiter(name: str) -> bool:
    is_character = len(name) == 1 and name.isascii() and name not in '"\r\n\0'
    return is_character or name in ("auto", "none", *DELIMITERS)


def _is_ratio(given: str) -> bool:
    name, _, ratio = given.rpartition("=")
    try:
        return bool(name) and 1e-6 <= float(ratio) <= 1e6
    except ValueError:
        return False


def _count(default: Any, group: str, help: str, check: Check | None = None, **more: Any) -> Any:
    """Declare a whole number that may be written as `32k`. By default, it is at least 1."""
    return option(default, group, help, "N", parse=parse_count, check=check or between(1), **more)


def _size(default: Any, group: str, help: str, check: Check | None = None, **more: Any) -> Any:
    """Declare a number of bytes that may be written as `2GB`. By default, it is at least 1."""
    return option(default, group, help, "SIZE", parse=parse_size, check=check or between(1), **more)


def _table_size(default: int, entries: str) -> Any:
    """Declare the size limit of one of the syllable model's tables."""
    help = f"the maximum number of {entries}, besides the reserved ids"
    return _count(default, "syllables", help, between(1, MAX_VOCAB_SIZE))


@frozen
class ReadOptions:
    """The options that say how a source's inputs become documents."""

    _: KW_ONLY
    text_field: tuple[str, ...] = option(
        ("text",),
        "read",
        "the field or column that holds the text; several are joined by a blank line",
        "NAME",
        check=Check(lambda names: bool(names) and all(names), "a name"),
        everyday=True,
    )
    documents: Literal["file", "line", "paragraph"] = option(
        "file", "read", "what counts as one document in plain text", everyday=True
    )
    aligned: bool = option(
        False,
        "read",
        "read the text fields, or those inside the one named, as translations of one text",
    )
    parallel: tuple[str, ...] = option(
        (),
        "read",
        "read a pair of line-aligned translation files, instead of other inputs",
        "SRC TGT",
        check=Check(lambda paths: len(paths) % 2 == 0, "pairs of files"),
        accepts="Paths",
    )
    include: tuple[str, ...] = option(
        (),
        "read",
        "read only the files whose name or path matches",
        "GLOB",
        accepts="Paths",
        everyday=True,
    )
    exclude: tuple[str, ...] = option(
        (), "read", "skip the files and folders whose name or path matches", "GLOB", accepts="Paths"
    )
    subset: str | None = option(
        None, "read", "the subset (config) to read, of those in a data set's card", "NAME"
    )
    split: str = option("train", "read", "the split of a data set to read, or all", "NAME")
    input_format: str = option(
        "auto",
        "read",
        "the format of the inputs (auto detects it from name and content)",
        among=lambda: ["auto", *READERS],
    )
    encoding: str | None = option(
        None,
        "read",
        "the character encoding of the text, such as cp1252 (default: UTF-8, UTF-16)",
        "NAME",
        check=Check(_is_text_encoding, "a text encoding that Python knows"),
    )
    columns: tuple[str, ...] = option(
        (),
        "read",
        "name the columns of a table that has no header, joined by commas",
        "NAMES",
        check=Check(lambda names: len(set(names)) == len(names), "names that differ"),
        joined_by_commas=True,
        stored_if_set=True,
    )
    delimiter: str = option(
        "auto",
        "read",
        "what separates a table's cells: a character, tab, or none for a single column",
        "CHAR",
        check=Check(_is_delimiter, f"one ASCII character, or {', '.join(DELIMITERS)} or none"),
        none_unsets=False,
        stored_if_set=True,
    )
    quoting: Literal["auto", "double", "backslash", "none"] = option(
        "auto",
        "read",
        "how a table escapes a quote inside a quoted cell (none: it has no quoted cells)",
        stored_if_set=True,
    )
    skip_lines: int | None = _count(
        None,
        "read",
        "how many lines stand above a table's header (default: those that are titles)",
        between(0),
        stored_if_set=True,
    )
    records: str | None = option(
        None,
        "read",
        "where the records are inside each JSON value: data, '*' if keyed by id, '.' for columns",
        "PATH",
        check=Check(bool, "a path"),
        stored_if_set=True,
    )
    chat: bool = option(
        False,
        "read",
        "read conversations, and encode them with a loss mask",
        everyday=("encode",),
        stored_if_set=True,
    )
    on_error: Literal["fail", "skip", "replace"] = option(
        "fail", "read", "what to do with a bad record", everyday=True
    )
    special_text: Literal["auto", "text", "parse", "error"] = option(
        "auto",
        "read",
        "how to treat a special token that the input spells out (auto is text, except that the "
        "end token separates documents in plain-text files)",
    )

    where: str | None = option(
        None,
        "choose",
        "filter the records by a condition, such as 'score >= 3'",
        "CONDITION",
        everyday=True,
    )
    min_chars: int = _count(0, "choose", "skip documents with fewer characters", between(0))
    max_chars: int | None = _count(None, "choose", "skip documents with more characters")
    sample: float = option(
        1.0, "choose", "keep a random fraction of the documents", "F", check=FRACTION
    )
    seed: int = option(
        0, "choose", "the seed of every random choice", "N", check=between(0), also="mix"
    )
    dedup: bool = option(
        False, "choose", "skip exact duplicates of earlier documents", everyday=True
    )
    near_dedup: bool = option(
        False, "choose", "skip documents that are much like earlier ones", stored_if_set=True
    )
    similarity: float = option(
        0.8,
        "choose",
        "for --near-dedup, the Jaccard similarity of word 5-grams from which a document is skipped",
        "F",
        check=Check(lambda value: 0.5 <= value <= 1, "0.5 to 1"),
        stored_if_set=True,
    )
    decontaminate: tuple[str, ...] = option(
        (),
        "choose",
        "skip documents that share 13 words in a row with this evaluation set",
        "INPUT",
        accepts="Paths",
        stored_if_set=True,
    )
    decontaminate_field: tuple[str, ...] = option(
        ("text",),
        "choose",
        "a field or column that holds the evaluation set's text",
        "NAME",
        check=Check(lambda names: bool(names) and all(names), "a name"),
        stored_if_set=True,
    )
    common_after: int | None = _count(
        None,
        "choose",
        "for --decontaminate, ignore a phrase once this many of a source's documents have had it "
        "(default: 5 times the square root of the documents so far)",
        between(1, 10**9),
        stored_if_set=True,
    )
    clean: tuple[CleanerName, ...] = option(
        (), "choose", "clean the text with these steps, joined by commas", "STEPS"
    )
    clean_with: str | None = option(
        None,
        "choose",
        "then call your function on each text; it returns the new text, or None to drop it",
        "MODULE:FUNCTION",
        accepts="CleaningFunction | None",
        stored_if_set=True,
    )

    max_documents: int | None = _count(None, "budget", "use at most this many documents")
    max_bytes: int | None = _size(
        None, "budget", "use at most this much text, such as 1GB", everyday=True
    )
    budget: int | None = _count(None, "budget", "stop once the budget field adds up to this")
    budget_field: str = option("token_count", "budget", "the field that the budget adds up", "NAME")

    keep_field: tuple[str, ...] = option(
        (),
        "origins",
        "store this field, such as id or url, with each document's origin",
        "NAME",
        check=Check(all, "a name"),
        stored_if_set=True,
    )

    by: str | None = option(
        None,
        "report",
        "group the figures by this field, or by each input if it is `input`",
        "FIELD",
        everyday=True,
    )
    parity: str | None = option(
        None,
        "train",
        "give each merge to the language that is served worst; the languages are this field's "
        "values, or the inputs if it is `input`",
        "FIELD",
        stored_if_set=True,
    )

    @property
    def required_fields(self) -> tuple[str, ...]:
        """The fields that have to hold text. A conversation may be in any of several."""
        return () if self.chat else self.text_field

    @property
    def label_field(self) -> str | None:
        """The field by which documents are grouped, if it is not by their inputs."""
        name = self.by or self.parity
        return None if name == BY_INPUT else name


@frozen_value
class Source:
    """A named set of inputs with read options of its own."""

    name: str
    inputs: tuple[str, ...]
    options: Mapping[str, Any] = field(default_factory=dict)
    vocab_share: float | None = None  # its fraction of the text that the tokenizer learns from
    weight: float | None = None  # its share of the training tokens
    max_tokens: int | None = None  # the most training tokens that it gives
    max_passes: int | None = None  # in place of the recipe's

    def to_dict(self) -> dict[str, Any]:
        """Return the source as a recipe file has it."""
        values = {"inputs": self.inputs, **self.options}
        for name in SOURCE_SHARES:
            if getattr(self, name) is not None:
                values[name] = getattr(self, name)
        return _plain(values)


@frozen
class Recipe(ReadOptions):
    """Every option that can change the output. It is stored with the output."""

    _: KW_ONLY
    vocab_size: int = _count(
        32768,
        "train",
        "the maximum number of tokens, special ones included; train also takes a list",
        between(1, MAX_VOCAB_SIZE),
        several=True,
        everyday=True,
        also="prune",
        also_with={
            "help": "how many tokens to keep; required",
            "default": NO_DEFAULT,
            "accepts": "Count",
        },
    )
    min_count: int = _count(
        2,
        "train",
        "the minimum frequency of what is learned (10 for syllables)",
        between(0),
        everyday=("extend",),
        also="extend",
        also_with={"help": "the minimum frequency of a new token"},
    )
    min_word_count: int = _count(1, "train", "leave out rarer words, to train in less memory")
    max_token_bytes: int = _count(
        0, "train", "the maximum length of a token in bytes; 0 is no limit", between(0)
    )
    superwords: int = _count(
        0, "train", "for bpe, let this many of the last merges cross spaces", between(0)
    )
    superword_sample: int = _size(20 * 10**6, "train", "how much text superwords are learned from")
    parity_text: tuple[str, ...] = option(
        (),
        "train",
        "for --parity, the same sentences in each language, to be given equally many tokens",
        "[LANG=]FILE...",
        accepts="Paths | Mapping[str, PathLike]",
        stored_if_set=True,
    )
    parity_ratio: tuple[str, ...] = option(
        (),
        "train",
        "instead, a language's length for the same content, against the others' (default: 1)",
        "LANG=F",
        check=Check(lambda ratios: all(map(_is_ratio, ratios)), "ratios such as en=1,hi=2.5"),
        accepts="Strings | Mapping[str, float]",
        joined_by_commas=True,
        stored_if_set=True,
    )
    parity_after: int = _count(
        0,
        "train",
        "for --parity, learn this many plain merges first",
        between(0),
        stored_if_set=True,
    )
    parity_window: int = _count(
        0,
        "train",
        "for --parity, limit a language's share of this many latest merges",
        between(0, 10**6),
        stored_if_set=True,
    )
    parity_alpha: float = option(
        2.0,
        "train",
        "that limit, as a multiple of an equal share",
        "F",
        check=Check(lambda alpha: 0 < alpha <= 10**6, "more than 0"),
        stored_if_set=True,
    )
    byte_fallback: bool = option(
        False,
        "train",
        "for char-bpe, unigram and char, spell unknown characters with 256 byte tokens",
    )
    character_coverage: float = option(
        1.0,
        "train",
        "the fraction of the text that the known characters must cover",
        "F",
        check=FRACTION,
    )
    specials_at: Literal["auto", "first", "last"] = option(
        "auto", "train", "where the ids of the special tokens go (auto is last for bpe, else first)"
    )
    export: tuple[str, ...] = option(
        (),
        "train",
        "also write the tokenizer in this format",
        "FORMAT",
        among=lambda: (name for name in EXPORTS if name != "hf"),
    )
    copies: int = option(
        1, "train", "write each export this many times, as backups", "N", check=between(1, 100)
    )
    chat_template: str | None = option(
        None,
        "train",
        "a file with a Jinja chat template, to store for transformers",
        "FILE",
        accepts="PathLike | None",
        also="template",
        also_with={
            "help": "a file with a Jinja template, or the name of one of the tokenizer's own",
            "stored_if_set": True,
        },
    )
    template: str | None = option(
        None,
        "train",
        "the post-processing template that tokenizers and transformers put around a text, such "
        "as '$A <|endoftext|>'",
        "TEMPLATE",
    )
    pair_template: str | None = option(
        None,
        "train",
        "the same for a pair of texts, with type ids, such as '[CLS] $A [SEP] $B:1 [SEP]:1'",
        "TEMPLATE",
        stored_if_set=True,
    )

    syllabifier: str = option(
        "spelling",
        "syllables",
        "what cuts words into syllables: spelling, pyphen:LANGUAGE, or MODULE:FUNCTION",
        "NAME",
        accepts="Syllabifier",
    )
    max_syllables: int = _table_size(32768, "syllables")
    max_onsets: int = _table_size(1500, "onsets")
    max_nuclei: int = _table_size(500, "nuclei")
    max_codas: int = _table_size(2000, "codas")

    model: str = option(
        "bpe", "rules", "the model type (bpe is byte-level)", among=MODELS.keys, everyday=True
    )
    normalize: tuple[NormalizerName, ...] = option(
        (),
        "rules",
        "normalize all text with these steps, joined by commas",
        "STEPS",
    )
    pattern: PatternName = option(
        "auto",
        "rules",
        "the pre-tokenizer, which splits text into words (auto is the model's usual one)",
        everyday=("count", "train"),
    )
    regex: str | None = option(
        None, "rules", "pre-tokenize with this regex (Oniguruma, as in tokenizers) instead", "REGEX"
    )
    collapse_spaces: bool = option(
        False,
        "rules",
        "for char-bpe and unigram, make one word mark of each run of whitespace, as T5 does",
        stored_if_set=True,
    )
    eos: str | None = option(END_OF_TEXT, "rules", "the end token, or none", "TOKEN")
    bos: str | None = option(None, "rules", "the start token", "TOKEN")
    unk: str | None = option(
        None, "rules", "the unknown token (default: <unk>, or [UNK], where one is needed)", "TOKEN"
    )
    pad: str | None = option(None, "rules", "the padding token", "TOKEN")
    cls: str | None = option(None, "rules", "the classification token", "TOKEN", stored_if_set=True)
    sep: str | None = option(
        None, "rules", "the token between the texts of a pair", "TOKEN", stored_if_set=True
    )
    mask: str | None = option(None, "rules", "the mask token", "TOKEN", stored_if_set=True)
    special_order: tuple[Role, ...] = option(
        (),
        "rules",
        "the roles whose tokens get the first ids among the specials, joined by commas",
        "ROLES",
        stored_if_set=True,
    )
    special: tuple[str, ...] = option((), "rules", "add a special token", "TOKEN", everyday=True)
    reserve: int = _count(0, "rules", "add this many spare special tokens", between(0, 10**5))
    sentinels: int = _count(
        0,
        "rules",
        "end the vocabulary with this many of T5's sentinels, of which <extra_id_0> is the last",
        between(0, 10**5),
        stored_if_set=True,
    )

    like: str | None = option(
        None,
        "like",
        "keep all of this tokenizer but its vocabulary",
        "TOKENIZER",
        accepts="TokenizerLike | None",
        everyday=("train",),
        stored_if_set=True,
    )

    val_fraction: float = option(
        0.01,
        "encode",
        "the fraction of the documents that is held out for validation",
        "F",
        check=Check(lambda value: 0 <= value < 1, "at least 0 and less than 1"),
        everyday=True,
    )
    val_tokens: int | None = _count(
        None, "encode", "instead, hold out this many of the last tokens for validation"
    )
    val: tuple[str, ...] = option(
        (),
        "encode",
        "instead, read validation text from these inputs, in pairs if the input is parallel",
        "INPUT...",
        accepts="Paths",
    )
    separator: str | None = option(
        None,
        "tokens",
        "the token after each document, or none (default: the end token)",
        "TOKEN",
        none_unsets=False,
    )
    add_bos: bool = option(False, "tokens", "put the start token before each document")
    format: str = option(
        "bin",
        "encode",
        "the layout of the files (bin is bare little-endian ids)",
        among=LAYOUTS.keys,
        everyday=True,
        also="mix",
        also_with={"help": "the layout of the files (default: the inputs')", "default": NO_DEFAULT},
    )
    name: str | None = option(
        None,
        "encode",
        "a prefix for the names of the files",
        "PREFIX",
        check=Check(is_plain_name, "letters, digits, - and _"),
        also="mix",
    )
    shard_tokens: int | None = _count(
        None, "encode", "write numbered shards of this many tokens", everyday=True, also="mix"
    )
    shuffle: bool = option(
        False, "encode", "shuffle the documents over the whole output", everyday=True, also="mix"
    )
    pack: int | None = option(
        None,
        "encode",
        "pack the documents into rows of this many tokens, cutting only longer ones",
        "LENGTH",
        parse=parse_count,
        check=between(2, 1 << 22),
        everyday=("encode", "mix"),
        also="mix",
        also_with={
            "help": "pack the documents into rows of this many tokens, or none (default: as in "
            "the inputs)"
        },
    )
    by_source: bool = option(False, "encode", "write each source of the recipe as its own data set")
    max_tokens: int | None = _count(
        None,
        "tokens",
        "use at most this many tokens",
        everyday=("encode", "mix"),
        also="mix",
        also_with={
            "help": "the most training tokens; with weights, small inputs repeat to reach it"
        },
    )
    max_passes: int = _count(
        4,
        "encode",
        "how often a source with a weight may be used, to reach --max-tokens",
        between(1, 10**4),
        also="mix",
        stored_if_set=True,
    )

    train_on: Literal["assistant", "last", "all"] = option(
        "assistant",
        "chat",
        "the tokens to train on: every reply of the assistant, its last, or all",
        stored_if_set=True,
    )
    per_turn: bool = option(
        False,
        "chat",
        "make one example for each reply, with the messages before it",
        stored_if_set=True,
    )
    max_length: int | None = _count(
        None,
        "chat",
        "skip conversations with more tokens (default: the length of --pack)",
        between(2),
        stored_if_set=True,
    )
    truncate: bool = option(
        False, "chat", "cut longer conversations, instead of skipping them", stored_if_set=True
    )
    chat_variable: tuple[str, ...] = option(
        (),
        "chat",
        "set a variable of the template, such as enable_thinking=false",
        "NAME=VALUE",
        check=ASSIGNMENTS,
        accepts="str | Sequence[str] | Mapping[str, Any]",
        stored_if_set=True,
    )
    chat_date: str | None = option(
        None,
        "chat",
        f"the date that the template takes for today (default: {DEFAULT_CHAT_DATE})",
        "DATE",
        check=Check(_is_date, "a date such as 2026-03-01"),
        stored_if_set=True,
    )

    train_sample: float = option(
        1.0,
        "build",
        "train on this fraction of the documents, but encode them all",
        "F",
        check=FRACTION,
    )

    baseline: str | None = option(
        None,
        "report",
        "give each tokenizer's change in tokens from this one",
        "TOKENIZER",
        accepts="PathLike | None",
        everyday=True,
        stored_if_set=True,
    )
    cost_against: str | None = option(
        None,
        "report",
        "the group whose cost is 1 (default: each tokenizer's best-served)",
        "GROUP",
        everyday=True,
        stored_if_set=True,
    )
    excerpt: str | None = option(
        None,
        "report",
        "the text whose tokens the page shows, instead of one from the corpus",
        "TEXT",
    )
    add: int | None = _count(None, "extend", "how many tokens to learn and add", everyday=True)
    protect: tuple[str, ...] = option(
        (),
        "extend",
        "keep the ids of this text, such as English and code, as they are",
        "INPUT...",
        accepts="Paths",
        everyday=True,
        stored_if_set=True,
    )
    protect_tolerance: float = option(
        0.0,
        "extend",
        "still learn what the protected text has at most this many times as often, such as 0.001",
        "F",
        check=Check(lambda value: 0 <= value <= 1, "0 to 1"),
        stored_if_set=True,
    )
    add_special: tuple[str, ...] = option(
        (),
        "extend",
        "add a special token, with or without --add",
        "TOKEN",
        check=Check(
            lambda tokens: all(map(str.strip, tokens)) and len(set(tokens)) == len(tokens),
            "tokens that differ and are not blank",
        ),
        everyday=True,
        stored_if_set=True,
    )

    sources: tuple[Source, ...] = ()
    sweep: tuple[int, ...] = ()  # if several sizes were asked for; vocab_size is the largest
    like_digest: str = ""  # a hash of all that is taken from `like`
    carried_columns: tuple[str, ...] | None = None  # besides the ids, if `mix` copies them

    @property
    def model_type(self) -> "ModelType":
        """The type of model that `model` names."""
        return MODELS[self.model]

    @property
    def pattern_name(self) -> str:
        """The name of the pre-tokenizer pattern, with `auto` replaced by the model's usual one."""
        return self.model_type.pattern if self.pattern == "auto" else self.pattern

    @property
    def special_roles(self) -> dict[str, str]:
        """The special token of each role that has one, in the order of their ids."""
        roles: dict[str, Any] = {r: getattr(self, r) for r in (*self.special_order, *ROLES)}
        roles["unk"] = self.unk or self.model_type.unk
        return {
            role: token for role, token in roles.items() if token is not None and token != "none"
        }

    @property
    def kept_fields(self) -> tuple[str, ...]:
        """The names of all the fields that any source keeps."""
        own = (source.options.get("keep_field", ()) for source in self.sources)
        return tuple(dict.fromkeys(name for names in (self.keep_field, *own) for name in names))

    @property
    def sentinel_tokens(self) -> list[str]:
        """The sentinels, in the order of their ids."""
        return [f"<extra_id_{number}>" for number in reversed(range(self.sentinels))]

    @property
    def has_weights(self) -> bool:
        """Whether any source has a weight."""
        return any(source.weight for source in self.sources)

    @property
    def is_mixture(self) -> bool:
        """Whether the sources are encoded whole, and then sampled."""
        return any(source.weight or source.max_tokens for source in self.sources)

    @property
    def tokens_to_read(self) -> int | None:
        """Where --max-tokens ends the reading. In a mixture it limits the sampling instead."""
        return None if self.is_mixture else self.max_tokens

    @property
    def special_tokens(self) -> list[str]:
        """All the special tokens that the options name, in the order of their ids."""
        reserved = [f"<|reserved_{number}|>" for number in range(self.reserve)]
        named = [*self.special_roles.values(), *self.special, *reserved, *self.sentinel_tokens]
        return list(dict.fromkeys(named))

    def read_options_of(self, source: Source) -> ReadOptions:
        """Return the recipe's read options, overridden by the source's own.

        The recipe's budgets are left out, since they are for all sources together.
        """
        shared = {item.name: getattr(self, item.name) for item in fields(ReadOptions)}
        unlimited: dict[str, Any] = dict.fromkeys(["max_documents", "max_bytes", "budget"])
        return ReadOptions(**shared | unlimited | dict(source.options))

    def to_dict(self, groups: Collection[str]) -> dict[str, Any]:
        """Return the options of these groups and the named sources, as a recipe file has them."""
        groups = [
            group
            for group in groups
            if group not in MODEL_GROUPS or group in self.model_type.option_groups
        ]
        values = {
            name: getattr(self, name)
            for name, each in options_of(Recipe, groups).items()
            if not (each.stored_if_set and getattr(self, name) == each.default)
        }
        if self.sweep and "vocab_size" in values:
            values["vocab_size"] = self.sweep
        for name in values.keys() & {"syllabifier", "clean_with"}:
            values[name] = str(values[name])  # without the function
        if values.get("regex") is not None:
            del values["pattern"]
        elif "pattern" in values:
            values["pattern"] = self.pattern_name
        if "like" in values:
            values |= {role: getattr(self, role) for role in ROLES}  # even those that are unset
            values = {name: values[name] for name in values if name not in DECIDED_BY_LIKE}
        if self.sources and "read" in groups:
            values["sources"] = {source.name: source.to_dict() for source in self.sources}
        return _plain(values)


def _plain(values: Mapping[str, Any]) -> dict[str, Any]:
    """Turn tuples into lists, as JSON and YAML have them."""
    return {
        name: list(value) if isinstance(value, tuple) else value for name, value in values.items()
    }


@frozen
class RunSettings:
    """The options that cannot change the output. They are never stored."""

    _: KW_ONLY
    workers: int | None = option(
        None,
        "run",
        "the number of threads (default: usable cores)",
        "N",
        check=between(1, 4096),
        everyday=True,
    )
    memory: int | None = _size(
        None,
        "run",
        "the memory limit (default: half of what there is)",
        Check(lambda size: size >= MIN_BUDGET, "at least 200MB"),
        everyday=("count", "train"),
    )
    temp_dir: str | None = option(
        None,
        "run",
        "the folder for what does not fit in memory (default: TMPDIR)",
        "DIR",
        accepts="PathLike | None",
    )
    audit: str | None = option(
        None,
        "choose",
        "list each skipped record in this file of JSON Lines, with its reason and what it matched",
        "FILE",
        accepts="PathLike | None",
    )
    cluster: str | None = option(
        None,
        "cluster",
        "run on the Dask scheduler at this address",
        "ADDRESS",
        accepts="str | DaskClient | None",
    )
    overwrite: bool = option(
        False, "run", "replace earlier output, once the new is complete", everyday=True
    )
    quiet: bool = option(False, "run", "show no progress and no summary")
    verbose: bool = option(
        False, "run", "also show a new tokenizer's round trips, or all of a report's tables"
    )

    wandb: str | None = option(
        None, "track", "log the run and the tokenizer to this project", "PROJECT"
    )
    wandb_entity: str | None = option(None, "track", "the team or user", "NAME")
    wandb_artifact: str = option("tokenizer", "track", "the artifact's name", "NAME")
    wandb_description: str | None = option(None, "track", "the artifact's description", "TEXT")
    wandb_alias: tuple[str, ...] = option((), "track", "an alias of the artifact", "NAME")
    wandb_metadata: tuple[str, ...] = option(
        (),
        "track",
        "an entry of the artifact's metadata; the value may be JSON",
        "KEY=VALUE",
        check=Check(lambda entries: all(each.find("=") > 0 for each in entries), "KEY=VALUE"),
        accepts="Strings | Mapping[str, Any]",
    )


def _by_name(*options: Option) -> dict[str, Option]:
    return {each.name: each for each in options}


# These name further layers of options. `recipe.files` checks them.
LAYER_OPTIONS = _by_name(
    Option(
        "preset",
        Any,
        None,
        "layers",
        "start from a built-in recipe",
        "NAME",
        accepts="str | None",
        everyday=True,
    ),
    Option(
        "recipe",
        Any,
        None,
        "layers",
        "read options and sources from a YAML file",
        "FILE",
        accepts="RecipeSource | None",
        everyday=True,
    ),
)

# For commands that load a tokenizer, whose file may not store these. `Tokenizer.load` checks them.
LOADING_OPTIONS = _by_name(
    Option(
        "pattern",
        str | None,
        None,
        "load",
        "its pre-tokenizer pattern (default: gpt2; unpublished tiktoken ranks need one)",
        "NAME",
    ),
    Option("special", tuple[str, ...], (), "load", "a special token that it has", "TOKEN"),
    Option(
        "syllabifier",
        str | None,
        None,
        "load",
        "a syllable vocabulary's syllabifier",
        "NAME",
        accepts="Syllabifier | None",
    ),
    Option(
        "drop_unknown_bytes",
        bool,
        False,
        "load",
        "leave out bytes for which it has no token, as tokenizers does",
        "",
    ),
)


def options_of_group(group: str) -> dict[str, Option]:
    """Return the options that help shows under one title, wherever they are declared."""
    if group == "layers":
        return LAYER_OPTIONS
    if group == "load":
        return LOADING_OPTIONS
    return options_of(Recipe, [group]) | options_of(RunSettings, [group])


def groups_of_command(command: str) -> list[str]:
    """Return the groups of all the options that a command takes, in the order of its help."""
    groups = GROUPS_OF_COMMAND[command]
    if "read" not in groups:  # its inputs are data sets, which bring their recipes and tokenizer
        return list(groups)
    # A command that has no options for a new tokenizer loads one.
    if "rules" in groups:
        return [*groups, "layers"]
    return [*groups, "load", "layers"]


def options_of_command(command: str) -> dict[str, Option]:
    """Return every flag or keyword of a command that reads a corpus, in the order of its help."""
    options: dict[str, Option] = {}
    for group in groups_of_command(command):
        options |= options_of_group(group)
    return options
