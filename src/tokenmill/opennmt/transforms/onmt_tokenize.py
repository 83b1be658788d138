"""The OpenNMT tokenizer, pyonmttok."""

import re
import unicodedata
from collections.abc import Callable
from typing import Any

from tokenmill.errors import InputError
from tokenmill.opennmt.features import SEPARATOR
from tokenmill.opennmt.lines import find_file
from tokenmill.opennmt.options import Subwords
from tokenmill.opennmt.transforms.base import library
from tokenmill.opennmt.transforms.subwords import NEWLINE, Segmenter, SubwordTransform

DEFAULT_KWARGS = {"mode": "none"}
# With any of these, a word's tokens depend on its neighbours or on its place in the line.
_NEEDS_WHOLE_LINES = (
    "spacer_annotate",
    "soft_case_regions",
    "with_separators",
    "support_prior_joiners",
)
# An open placeholder takes in the next word, a NUL ends the line, and features have to agree.
_REACHES_OUT = re.compile(f"｟[^｠]*$|[\0 ￨]|{NEWLINE}")


class OnmtTokenize(SubwordTransform):
    @staticmethod
    def shared(source: Subwords, target: Subwords) -> Subwords:
        return source

    def segmenter(self, subwords: Subwords, side: str) -> Segmenter:
        options, kwargs = self.options, _kwargs(subwords, side)
        pyonmttok = library("pyonmttok")
        try:
            tokenizer = pyonmttok.Tokenizer(**kwargs)
        except (ValueError, RuntimeError, TypeError) as error:
            raise InputError(
                f"onmt_tokenize: {''.join(str(error).splitlines()[:1])}",
                f"Check {side}_onmttok_kwargs, {side}_subword_type and {side}_subword_model.",
            ) from None
        if kwargs["mode"] == "space":
            tokenizer = _checking_features(tokenizer)
        segment: Callable[[str], list[str]] = tokenizer
        preserves = (options.tgt_onmttok_kwargs or {}).get("preserve_placeholders")
        if options.gpt2_pretok:
            segment = _on_bytes(tokenizer, keeps_placeholders=options.eole)
        elif options.src_subword_type == "sentencepiece" and (options.eole or not preserves):
            segment = lambda text: tokenizer(text.replace(NEWLINE, "\n"))  # noqa: E731
        if options.mapped_tokens:
            segment = _mapped_back(segment, options.mapped_tokens)
        by_line = (
            kwargs["mode"] == "none"
            or any(map(kwargs.get, _NEEDS_WHOLE_LINES))
            or options.gpt2_pretok
            or options.mapped_tokens
        )
        samples = kwargs.get("bpe_dropout", 0) > 0 or kwargs.get("sp_nbest_size", 0) not in (0, 1)
        return Segmenter(segment, None if by_line else _is_irregular, samples)

    def set_seed(self, seed: int) -> None:
        library("pyonmttok").set_random_seed(seed)


def _is_irregular(word: str) -> object:
    """A mark joins the space before it, and controls and separators may leave no token."""
    return unicodedata.category(word[0])[0] in "MCZ" or _REACHES_OUT.search(word)


def _kwargs(subwords: Subwords, side: str) -> dict[str, Any]:
    kwargs: dict[str, Any] = {}
    model, alpha = subwords.subword_model, subwords.subword_alpha
    if subwords.subword_type != "none":
        find_file(model, f"{side}_subword_model")
    if subwords.subword_type == "bpe":
        kwargs = {"bpe_model_path": model, "bpe_dropout": alpha}
    elif subwords.subword_type == "sentencepiece":
        kwargs = {
            "sp_model_path": model,
            "sp_nbest_size": subwords.subword_nbest,
            "sp_alpha": alpha,
        }
    if subwords.restriction:
        find_file(subwords.subword_vocab, f"{side}_subword_vocab")
        kwargs["vocabulary_path"], kwargs["vocabulary_threshold"] = subwords.restriction
    return kwargs | dict(subwords.onmttok_kwargs or DEFAULT_KWARGS)


def _checking_features(tokenizer: Any) -> Callable[[str], list[str]]:
    """In space mode, pyonmttok corrupts memory if a word has more features than the first."""
    splitter = library("pyonmttok").Tokenizer("space")

    def segment(text: str) -> list[str]:
        if SEPARATOR in text:
            words = splitter.tokenize(text, as_token_objects=True)
            if any(len(word.features) > len(words[0].features) for word in words):
                raise ValueError(f"{SEPARATOR} gives a word more features than the first has")
        tokens: list[str] = tokenizer(text)
        return tokens

    return segment


def _on_bytes(tokenizer: Any, keeps_placeholders: bool) -> Callable[[str], list[str]]:
    from tokenmill.models.byte_alphabet import spell

    brackets = {spell(c.encode()): c for c in "｟｠"} if keeps_placeholders else {}

    def segment(text: str) -> list[str]:
        text = spell(text.replace(NEWLINE, "\n").encode())
        for spelled, bracket in brackets.items():
            text = text.replace(spelled, bracket)
        # Two line ends stay two tokens, as in training.
        return [part for token in tokenizer(text) for part in (token if token == "ĊĊ" else [token])]

    return segment


def _mapped_back(
    segment: Callable[[str], list[str]], flat_pairs: tuple[str, ...]
) -> Callable[[str], list[str]]:
    """Lines are cut at each mapped token, so only its stand-in can come out of the tokenizer."""
    originals = dict(zip(flat_pairs[1::2], flat_pairs[::2], strict=True))
    return lambda text: [originals.get(token, token) for token in segment(text)]
