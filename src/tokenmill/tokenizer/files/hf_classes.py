"""The tokenizer classes of transformers 5 that we know.

Such a class takes only the vocabulary and the merges from a model's files. It builds the normalizer
and the pre-tokenizer itself, from its settings, and has defaults for the roles.
"""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from tokenmill.errors import InputError, TokenmillWarning
from tokenmill.frozen import frozen_value
from tokenmill.models.alphabet import BYTE_TOKENS
from tokenmill.recipe.training_options import END_OF_TEXT
from tokenmill.text.normalizers import WORD_MARK
from tokenmill.text.patterns import PATTERNS
from tokenmill.tokenizer.files.hf_components import Component
from tokenmill.tokenizer.files.hf_config import CONFIG_FILE, Settings, role_tokens
from tokenmill.tokenizer.files.hf_document import (
    Document,
    byte_level,
    marks_decoder,
    metaspace,
    replacing,
    split,
)
from tokenmill.tokenizer.files.template import SECOND_TEXT, TEXT, post_processor

Pieces = list[tuple[str, float]]
# Makes a post-processor, given the id of each token.
TemplateMaker = Callable[[Mapping[str, int], Settings], Component | None]
_NFC = {"type": "NFC"}
_SPACE = {"String": " "}
_PLAIN_BPE = {
    "dropout": None,
    "unk_token": None,
    "continuing_subword_prefix": None,
    "end_of_word_suffix": None,
    "fuse_unk": False,
    "byte_fallback": False,
    "ignore_merges": False,
}


@frozen_value
class Parts:
    """What a class puts around a vocabulary."""

    normalizers: list[Component]
    pre_tokenizers: list[Component]
    model: dict[str, Any]  # its fields
    decoder: Component


def _no_extras(settings: Settings) -> list[str]:
    return []


@frozen_value
class TokenizerClass:
    """What one of transformers' classes does with a model's files."""

    model: str  # the type in tokenizer.json
    roles: Mapping[str, str]  # the defaults
    parts: Callable[[Settings, Document], Parts]
    template: TemplateMaker | None = None  # which overrules that of tokenizer.json
    extras: Callable[[Settings], list[str]] = _no_extras  # the default specials without a role
    # The vocabulary that it makes of a SentencePiece model's pieces, if it reads such a file.
    of_pieces: Callable[[Pieces, Settings], Pieces] | None = None
    resets_flags: bool = False  # of the special tokens that the settings name
    mask_takes_space: bool = False  # a mask token that is named without flags gets `lstrip`
    returns_type_ids: bool = False  # which the generic class of a copy has to be told

    @property
    def defaults(self) -> Settings:
        """The roles as settings."""
        return {f"{role}_token": token for role, token in self.roles.items()}


def _role(settings: Settings, role: str) -> str:
    """Return the token of a role that a class cannot do without."""
    token = role_tokens(settings).get(f"{role}_token")
    if token is None or not token.content:
        raise InputError(f"its class needs a {role}_token", f"Name one in {CONFIG_FILE}.")
    return token.content


def _byte_level(
    normalizers: list[Component], splits: list[Component], settings: Settings, document: Document
) -> Parts:
    """Return byte-level BPE, which splits as GPT-2 does unless a Split comes before."""
    use_regex = not any(step["type"] == "Split" for step in splits)
    last = byte_level(bool(settings.get("add_prefix_space")), use_regex)
    return Parts(normalizers, [*splits, last], _PLAIN_BPE, byte_level(True, True))


def _bert(settings: Settings, document: Document) -> Parts:
    is_cased = any(step.get("lowercase") is False for step in document.steps("normalizer"))
    if is_cased and "do_lower_case" not in settings:
        raise InputError(
            f"it keeps capitals, but transformers would not, since no {CONFIG_FILE} says so",
            f'Put {{"do_lower_case": false}} in {CONFIG_FILE}.',
        )
    strips_accents = settings.get("strip_accents")
    normalizer = {
        "type": "BertNormalizer",
        "clean_text": True,
        "handle_chinese_chars": bool(settings.get("tokenize_chinese_chars", True)),
        "strip_accents": None if strips_accents is None else bool(strips_accents),
        "lowercase": bool(settings.get("do_lower_case", True)),
    }
    model = {
        "unk_token": _role(settings, "unk"),
        "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 100,
    }
    decoder = {"type": "WordPiece", "prefix": "##", "cleanup": True}
    return Parts([normalizer], [{"type": "BertPreTokenizer"}], model, decoder)


def _unigram(unknown_id: int, adds_space: bool, document: Document) -> Parts:
    charsmaps = [step for step in document.steps("normalizer") if step["type"] == "Precompiled"]
    marking = metaspace("always" if adds_space else "never", splits=True)
    model = {"unk_id": unknown_id, "byte_fallback": False}
    return Parts(charsmaps[:1], [{"type": "WhitespaceSplit"}, marking], model, marking)


def _t5(settings: Settings, document: Document) -> Parts:
    return _unigram(2, True, document)


def _xlm_roberta(settings: Settings, document: Document) -> Parts:
    return _unigram(3, bool(settings.get("add_prefix_space", True)), document)


def _llama(settings: Settings, document: Document) -> Parts:
    adds_space = settings.get("add_prefix_space") is not False
    scheme = "always" if settings.get("legacy") else "first"
    model = _PLAIN_BPE | {"fuse_unk": True, "byte_fallback": True}
    if document.vocabulary().keys() >= set(BYTE_TOKENS):  # then nothing is unknown
        del model["unk_token"]
    marking = metaspace(scheme if adds_space else "never", splits=False)
    return Parts([], [marking], model, marks_decoder(adds_space))


def _gemma(settings: Settings, document: Document) -> Parts:
    # The class splits at spaces, of which none are left. Older files leave that step out.
    steps = [step for step in document.steps("pre_tokenizer") if step.get("pattern") == _SPACE]
    model = {"unk_token": _role(settings, "unk"), "fuse_unk": True, "byte_fallback": True}
    marking = replacing("String", " ", WORD_MARK)
    return Parts([marking], steps, _PLAIN_BPE | model, marks_decoder(False))


def _between(
    kind: str, first: str, last: str, ids: Mapping[str, int], settings: Settings
) -> Component:
    """Return BERT's or RoBERTa's post-processor, with the tokens of two roles around a text."""
    start, end = _role(settings, first), _role(settings, last)
    component: Component = {"type": kind, "sep": [end, ids[end]], "cls": [start, ids[start]]}
    if kind == "RobertaProcessing":
        adds_space = bool(settings.get("add_prefix_space"))
        component |= {"trim_offsets": True, "add_prefix_space": adds_space}
    return component


def _no_template(ids: Mapping[str, int], settings: Settings) -> None:
    return None


def _with_end(ids: Mapping[str, int], settings: Settings) -> Component | None:
    end = _role(settings, "eos")
    return post_processor((TEXT, end), ids, ((TEXT, 0), (end, 0), (SECOND_TEXT, 0), (end, 0)))


def _whisper_prompt(ids: Mapping[str, int], settings: Settings) -> Component | None:
    """Return the post-processor for a transcript, with the settings' language and task."""
    names = ["startoftranscript"]
    if language := str(settings.get("language") or "").lower():
        names.append(language)
        if f"<|{language}|>" not in ids:
            warnings.warn(
                f"add_special_tokens will leave out the language {language!r}; "
                f'in {CONFIG_FILE}, name it by its code, such as "en"',
                TokenmillWarning,
                stacklevel=2,
            )
    names += [
        settings.get("task") or "",
        "" if settings.get("predict_timestamps") else "notimestamps",
    ]
    prompt = [f"<|{name}|>" for name in names if f"<|{name}|>" in ids]
    end = _role(settings, "eos")
    pair = (*((part, 0) for part in (*prompt, TEXT)), (SECOND_TEXT, 1), (end, 1))
    return post_processor((*prompt, TEXT, end), ids, pair)


def _sentinels(settings: Settings) -> list[str]:
    """Return the tokens that stand for T5's masked spans."""
    return [f"<extra_id_{number}>" for number in range(min(settings.get("extra_ids", 100), 10**6))]


def _t5_pieces(pieces: Pieces, settings: Settings) -> Pieces:
    return [*pieces, *((token, 0.0) for token in reversed(_sentinels(settings)))]


def _xlm_roberta_pieces(pieces: Pieces, settings: Settings) -> Pieces:
    """Number the pieces as fairseq does."""
    first = [(_role(settings, role), 0.0) for role in ("bos", "pad", "eos", "unk")]
    return [*first, *pieces[3:], (_role(settings, "mask"), 0.0)]


def _same_pieces(pieces: Pieces, settings: Settings) -> Pieces:
    return pieces


def _qwen(pattern: str, resets_flags: bool) -> TokenizerClass:
    roles = dict.fromkeys(["eos", "unk", "pad"], END_OF_TEXT)
    parts = partial(_byte_level, [_NFC], [split(PATTERNS[pattern].regex)])
    return TokenizerClass("BPE", roles, parts, resets_flags=resets_flags)


_GPT2 = TokenizerClass(
    "BPE", dict.fromkeys(["bos", "eos", "unk"], END_OF_TEXT), partial(_byte_level, [], [])
)
_ROBERTA_ROLES = {"bos": "<s>", "eos": "</s>", "unk": "<unk>", "sep": "</s>"}
_ROBERTA_ROLES |= {"pad": "<pad>", "cls": "<s>", "mask": "<mask>"}
_ROBERTA_TEMPLATE = partial(_between, "RobertaProcessing", "cls", "sep")
_ROBERTA = replace(_GPT2, roles=_ROBERTA_ROLES, template=_ROBERTA_TEMPLATE)
BERT = TokenizerClass(
    "WordPiece",
    {role: f"[{role.upper()}]" for role in ("unk", "sep", "pad", "cls", "mask")},
    _bert,
    partial(_between, "BertProcessing", "cls", "sep"),
    returns_type_ids=True,
)
LLAMA = TokenizerClass(
    "BPE", {"bos": "<s>", "eos": "</s>", "unk": "<unk>"}, _llama, of_pieces=_same_pieces
)
_COHERE_ROLES = {"bos": "<BOS_TOKEN>", "eos": "<|END_OF_TURN_TOKEN|>", "mask": "<MASK_TOKEN>"}
_COHERE_ROLES |= {role: f"<{role.upper()}>" for role in ("unk", "sep", "pad", "cls")}

_CLASSES = {
    "GPT2": _GPT2,
    "Whisper": replace(_GPT2, template=_whisper_prompt),
    "GPTNeoX": TokenizerClass(
        "BPE", {**_GPT2.roles, "pad": "<|padding|>"}, partial(_byte_level, [_NFC], []), _no_template
    ),
    "Cohere": TokenizerClass(
        "BPE",
        _COHERE_ROLES,
        partial(_byte_level, [_NFC], [{"type": "Digits", "individual_digits": True}]),
    ),
    "Qwen2": _qwen("qwen2", resets_flags=True),
    "Qwen3_5": _qwen("qwen3.5", resets_flags=False),
    **dict.fromkeys(["Roberta", "Bart", "Longformer", "LED", "Mvp"], _ROBERTA),
    **dict.fromkeys(["Bert", "Electra", "MobileBert", "SqueezeBert"], BERT),
    "DistilBert": replace(BERT, returns_type_ids=False),
    "MPNet": TokenizerClass(
        "WordPiece",
        _ROBERTA_ROLES | {"unk": "[UNK]"},
        _bert,
        _ROBERTA_TEMPLATE,
        mask_takes_space=True,
    ),
    "T5": TokenizerClass(
        "Unigram",
        {"eos": "</s>", "unk": "<unk>", "pad": "<pad>"},
        _t5,
        _with_end,
        _sentinels,
        _t5_pieces,
    ),
    "XLMRoberta": TokenizerClass(
        "Unigram",
        _ROBERTA_ROLES,
        _xlm_roberta,
        partial(_between, "RobertaProcessing", "bos", "eos"),
        of_pieces=_xlm_roberta_pieces,
    ),
    "Llama": LLAMA,
    "Gemma": TokenizerClass(
        "BPE",
        {role: f"<{role}>" for role in ("bos", "eos", "unk", "pad", "mask")},
        _gemma,
        of_pieces=_same_pieces,
    ),
}
CLASSES = {f"{name}Tokenizer": known for name, known in _CLASSES.items()}
