"""Every option, under OpenNMT's name and with its default.

An option's group names what reads it: the build, a transform, or several transforms. The group
"ours" has the options that OpenNMT lacks.
"""

# `option` returns a dataclass field

import os
from collections.abc import Mapping
from dataclasses import fields
from typing import Any, Literal, NamedTuple

from tokenmill.errors import UsageError
from tokenmill.frozen import frozen_value
from tokenmill.opennmt.features import SEPARATOR, Features
from tokenmill.recipe.options import Option, between, option
from tokenmill.recipe.quantities import parse_count

SubwordType = Literal["none", "sentencepiece", "bpe"]
SIDES = ("src", "tgt")
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_FRACTION = (lambda value: 0 <= value <= 1), "0 to 1"
_FINITE = (lambda value: abs(value) < 1e9), "a finite number"


class Setting(Option):
    """An option as OpenNMT spells it, and as YAML may give it."""

    @property
    def flag(self) -> str:
        """The option's name in messages: a key of the config, without dashes."""
        return self.name

    def convert(self, value: object) -> Any:
        """Return the value in this option's type. A boolean may be spelled as in YAML 1.1."""
        if self.type is Any:  # a mapping, or one in a string: it has its own parser
            return value
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        elif self.type is bool and isinstance(value, str):
            value = _BOOLEANS.get(value.lower(), value)
        if isinstance(value, str) and "\0" in value:
            raise UsageError(f"{self.name} cannot hold a NUL character")
        return super().convert(value)


def _settings_of(options_type: Any) -> dict[str, Setting]:
    """Return the settings that a dataclass declares, by name."""
    return {
        item.name: Setting(item.name, item.type, item.default, none_unsets=False, **item.metadata)
        for item in fields(options_type)
    }


def _path(group: str, help: str) -> str:
    return option("", group, help, "PATH")


def _number(default: Any, group: str, help: str, **more: Any) -> Any:
    return option(default, group, help, "N", parse=parse_count, **more)


def _fraction(default: float, group: str, help: str) -> float:
    return option(default, group, help, "F", check=_FRACTION)


def _token(default: str, group: str, help: str) -> str:
    return option(default, group, help, "TEXT", check=(bool, "some text"))


def _tag(default: str, help: str) -> str:
    """Declare an inline tag, in which # stands for the tag's number."""
    check = (lambda tag: tag.count("#") == 1), "one # for the number"
    return option(default, "inlinetags", help, "TEXT", check=check)


class SubwordOptions(NamedTuple):
    """One side's options for a subword transform, without their `src_` or `tgt_`."""

    subword_type: str
    subword_model: str
    subword_nbest: int
    subword_alpha: float
    subword_vocab: str
    vocab_threshold: int
    onmttok_kwargs: Mapping[str, Any] | None

    @property
    def restriction(self) -> tuple[str, int] | None:
        """The file of allowed subwords and the least count that they need, if both are set."""
        if self.subword_vocab and self.vocab_threshold > 0:
            return self.subword_vocab, self.vocab_threshold
        return None


@frozen_value
class Options:
    """The options that apply to all corpora."""

    save_config: str = _path("build", "write the options to this file as YAML, and stop")
    data: Any = option(None, "build", "the corpora, as YAML", "YAML")
    save_data: str = _path("build", "its folder gets sample/, and a learned model that has no path")
    src_vocab: str = _path("build", "where to write the source's or the shared vocabulary")
    tgt_vocab: str = _path("build", "where to write the target's vocabulary")
    share_vocab: bool = option(False, "build", "count both sides into src_vocab")
    overwrite: bool = option(False, "build", "replace earlier output, once the new is complete")
    n_sample: int = _number(5000, "build", "the lines to read of each corpus; -1 is all")
    num_threads: int = _number(1, "build", "workers; any number gives the same files")
    transforms: tuple[str, ...] = option((), "build", "the transforms of corpora that list none")
    skip_empty_level: Literal["silent", "warning", "error"] = option(
        "warning", "build", "how to report a pair with an empty side"
    )
    dump_samples: bool = option(False, "build", "also write the counted lines")
    learn_subwords: bool = option(False, "build", "learn a subword model first")
    learn_subwords_size: int = _number(
        32000, "build", "the learned model's merges or pieces", check=between(1, 2**31 - 1)
    )
    n_src_feats: int = _number(0, "build", "the features of a source word", check=between(0, 1000))
    src_feats_defaults: str = option("", "build", "the features of lines that have none", "TEXT")
    seed: int = _number(-1, "build", "the seed of the random transforms")

    # No name here may make an abbreviation of one of OpenNMT's flags ambiguous.
    split_whitespace: bool = option(
        False, "ours", "split counted tokens at any whitespace, so that training can read the file"
    )
    sp_character_coverage: float = option(
        0.98,
        "ours",
        "the fraction of the text's characters that a learned SentencePiece model covers",
        "F",
        check=((lambda value: 0.98 <= value <= 1), "0.98 to 1"),
    )
    fasttext_model: str = _path("ours", "the fastText model for a corpus's langid")
    eole: bool = option(False, "ours", "read the config as Eole's, if its keys do not show it")
    quiet: bool = option(False, "ours", "show no progress and no summary")

    src_subword_model: str = _path("subwords", "the source's or the shared model")
    tgt_subword_model: str = _path("subwords", "the target's model")
    src_subword_nbest: int = _number(1, "subwords", "sample among so many; -1 is all")
    tgt_subword_nbest: int = _number(1, "subwords", "the same for the target")
    src_subword_alpha: float = _fraction(
        0.0, "subwords", "the sampling's smoothing, or BPE's dropout"
    )
    tgt_subword_alpha: float = _fraction(0.0, "subwords", "the same for the target")
    src_subword_vocab: str = _path("subwords", "use only the subwords in this vocabulary")
    tgt_subword_vocab: str = _path("subwords", "the same for the target")
    src_vocab_threshold: int = _number(0, "subwords", "the least count there; 0 turns it off")
    tgt_vocab_threshold: int = _number(0, "subwords", "the same for the target")

    src_subword_type: SubwordType = option("none", "onmt_tokenize", "the model type")
    tgt_subword_type: SubwordType = option("none", "onmt_tokenize", "the same for the target")
    src_onmttok_kwargs: Any = option(None, "onmt_tokenize", "pyonmttok's options", "DICT")
    tgt_onmttok_kwargs: Any = option(None, "onmt_tokenize", "the same for the target", "DICT")
    gpt2_pretok: bool = option(False, "onmt_tokenize", "spell bytes as GPT-2 does first")

    src_seq_length: int | None = _number(
        None, "lengths", "the most tokens (default: 192), or for filtertooshort the fewest (48)"
    )
    tgt_seq_length: int | None = _number(None, "lengths", "the same for the target, plus two")
    response_patterns: tuple[str, ...] = option(
        ("Response : ｟newline｠",),
        "insert_mask_before_placeholder",
        "what ends a prompt",
        "TEXT",
        check=(all, "some text"),
    )
    upper_corpus_ratio: float = option(0.01, "uppercase", "the fraction of pairs to change", "F")
    tokendrop_temperature: float = option(1.0, "tokendrop", "more drops fewer", "F", check=_FINITE)
    tokenmask_temperature: float = option(1.0, "tokenmask", "more masks fewer", "F", check=_FINITE)

    tm_path: str = _path("fuzzymatch", "the translation memory")
    tm_delimiter: str = _token("\t", "fuzzymatch", "what stands between an entry's sides")
    fuzzy_threshold: int = _number(70, "fuzzymatch", "the least score", check=between(0, 100))
    fuzzy_corpus_ratio: float = option(0.1, "fuzzymatch", "0 turns it off", "F")
    fuzzy_token: str = _token("｟fuzzy｠", "fuzzymatch", "what goes before the match")
    fuzzymatch_min_length: int = _number(4, "fuzzymatch", "the fewest characters")
    fuzzymatch_max_length: int = _number(70, "fuzzymatch", "the most characters")

    tags_dictionary_path: str = _path("inlinetags", "phrases and their translations")
    tags_corpus_ratio: float = option(0.1, "inlinetags", "0 turns it off", "F")
    max_tags: int = _number(12, "inlinetags", "the most in a line", check=between(1, 10_000))
    paired_stag: str = _tag("｟ph_#_beg｠", "the opening tag")
    paired_etag: str = _tag("｟ph_#_end｠", "the closing tag")
    isolated_tag: str = _tag("｟ph_#_std｠", "the tag that stands alone")
    src_delimiter: str = _token("｟fuzzy｠", "inlinetags", "nothing after this is tagged")

    termbase_path: str = _path("terminology", "terms and their translations")
    src_spacy_language_model: str = option("", "terminology", "an installed model, or a folder")
    tgt_spacy_language_model: str = option("", "terminology", "the same for the target")
    term_corpus_ratio: float = option(0.3, "terminology", "0 turns it off", "F")
    term_example_ratio: float = option(
        0.2, "terminology", "the most terms per token", "F", check=_FINITE
    )
    src_term_stoken: str = _token("｟src_term_start｠", "terminology", "what goes before a term")
    tgt_term_stoken: str = _token("｟tgt_term_start｠", "terminology", "and before its translation")
    tgt_term_etoken: str = _token("｟tgt_term_end｠", "terminology", "and after that")
    term_source_delimiter: str = _token(
        "｟fuzzy｠", "terminology", "no terms are sought after this"
    )

    # These have no flags, and are set under Eole's transforms_configs.
    mapped_tokens: tuple[str, ...] = option(
        (),
        "eole onmt_tokenize",
        "",
        check=((lambda flat: all(flat) and len(flat) % 2 == 0), "pairs of tokens"),
    )
    path: str = _path("eole huggingface_tokenize", "")
    huggingface_model: str = option("", "eole huggingface_tokenize", "")

    def subwords(self, side: str) -> SubwordOptions:
        """Return the subword options of the side "src" or "tgt"."""
        return SubwordOptions(*(getattr(self, f"{side}_{name}") for name in SubwordOptions._fields))

    @property
    def shares_tokenizer(self) -> bool:
        """Whether the source's tokenizer serves the target too."""
        same_restriction = self.subwords("src").restriction == self.subwords("tgt").restriction
        return self.share_vocab and same_restriction

    @property
    def default_features(self) -> Features:
        """The values in `src_feats_defaults`."""
        return tuple(self.src_feats_defaults.split(SEPARATOR)) if self.src_feats_defaults else ()


@frozen_value
class CorpusOptions:
    """The options of one corpus: an entry of the `data:` block."""

    path_src: str = _path("files", "")
    path_tgt: str = _path("files", "")
    path_txt: str = _path("files", "")
    path_align: str = _path("files", "")
    path_sco: str = _path("files", "")
    transforms: tuple[str, ...] = option((), "files", "")

    src_prefix: str = option("", "prefix", "")
    tgt_prefix: str = option("", "prefix", "")
    src_suffix: str = option("", "suffix", "")
    tgt_suffix: str = option("", "suffix", "")

    src_lang: str = option("", "normalize", "")
    tgt_lang: str = option("", "normalize", "")
    penn: bool = option(True, "normalize", "")
    norm_quote_commas: bool = option(True, "normalize", "")
    norm_numbers: bool = option(True, "normalize", "")
    pre_replace_unicode_punct: bool = option(False, "normalize", "")
    post_remove_control_chars: bool = option(False, "normalize", "")

    src_eq_tgt: bool = option(True, "clean", "")
    same_char: bool = option(True, "clean", "")
    same_word: bool = option(True, "clean", "")
    scripts_ok: tuple[str, ...] = option(("Latin", "Common"), "clean", "")
    scripts_nok: tuple[str, ...] = option((), "clean", "")
    src_tgt_ratio: float = option(2.0, "clean", "", check=((lambda r: r > 0), "more than 0"))
    avg_tok_min: float = option(3.0, "clean", "")
    avg_tok_max: float = option(20.0, "clean", "")
    langid: tuple[str, ...] = option((), "clean", "")


SETTINGS = _settings_of(Options)
CORPUS_SETTINGS = _settings_of(CorpusOptions)
# The settings that are flags, and keys at the top level of a config.
FLAGS = {
    name: setting for name, setting in SETTINGS.items() if not setting.group.startswith("eole")
}
