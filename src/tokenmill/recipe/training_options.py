"""The options for a new tokenizer: its model, its rules and its special tokens."""

from dataclasses import KW_ONLY
from typing import TYPE_CHECKING, Any, Literal, get_args

from tokenmill.catalog import EXPORTS, MODELS
from tokenmill.frozen import frozen
from tokenmill.recipe.options import (
    FRACTION,
    NO_DEFAULT,
    Check,
    between,
    count_option,
    option,
    size_option,
)

if TYPE_CHECKING:
    from tokenmill.models.model_type import ModelType


END_OF_TEXT = "<|endoftext|>"
MAX_VOCAB_SIZE = 2_000_000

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


def _is_ratio(given: str) -> bool:
    name, _, ratio = given.rpartition("=")
    try:
        return bool(name) and 1e-6 <= float(ratio) <= 1e6
    except ValueError:
        return False


def _table_size(default: int, entries: str) -> Any:
    """Declare the size limit of one of the syllable model's tables."""
    help = f"the maximum number of {entries}, besides the reserved ids"
    return count_option(default, "syllables", help, between(1, MAX_VOCAB_SIZE))


@frozen
class TrainingOptions:
    """The options that say what tokenizer is learned."""

    _: KW_ONLY
    vocab_size: int = count_option(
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
    min_count: int = count_option(
        2,
        "train",
        "the minimum frequency of what is learned (10 for syllables)",
        between(0),
        everyday=("extend",),
        also="extend",
        also_with={"help": "the minimum frequency of a new token"},
    )
    min_word_count: int = count_option(1, "train", "leave out rarer words, to train in less memory")
    max_token_bytes: int = count_option(
        0, "train", "the maximum length of a token in bytes; 0 is no limit", between(0)
    )
    superwords: int = count_option(
        0, "train", "for bpe, let this many of the last merges cross spaces", between(0)
    )
    superword_sample: int = size_option(
        20 * 10**6, "train", "how much text superwords are learned from"
    )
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
    parity_after: int = count_option(
        0,
        "train",
        "for --parity, learn this many plain merges first",
        between(0),
        stored_if_set=True,
    )
    parity_window: int = count_option(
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
    reserve: int = count_option(0, "rules", "add this many spare special tokens", between(0, 10**5))
    sentinels: int = count_option(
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
    def sentinel_tokens(self) -> list[str]:
        """The sentinels, in the order of their ids."""
        return [f"<extra_id_{number}>" for number in reversed(range(self.sentinels))]

    @property
    def special_tokens(self) -> list[str]:
        """All the special tokens that the options name, in the order of their ids."""
        reserved = [f"<|reserved_{number}|>" for number in range(self.reserve)]
        named = [*self.special_roles.values(), *self.special, *reserved, *self.sentinel_tokens]
        return list(dict.fromkeys(named))
