"""Vocabularies without merges, in which a token's rank decides: tiktoken's file and tekken.json."""

import base64
import warnings
from collections.abc import Mapping
from pathlib import Path

import msgspec
import numpy as np

from tokenmill import _native
from tokenmill.arrays.spans import Spans
from tokenmill.errors import InputError, TokenmillWarning, UsageError
from tokenmill.models.bpe import ByteBpe
from tokenmill.models.byte_alphabet import spell
from tokenmill.models.model import Merges
from tokenmill.recipe.training_options import END_OF_TEXT, MAX_VOCAB_SIZE
from tokenmill.storage.decoding import read_utf8
from tokenmill.text.added_tokens import AddedToken
from tokenmill.text.patterns import PATTERNS, Pattern, pattern_for, pre_tokenizers_of
from tokenmill.text.rules import TextRules
from tokenmill.tokenizer.files.bare_files import COPY_AGAIN, LoadOverrides
from tokenmill.tokenizer.files.hf_config import FolderConfig, Settings
from tokenmill.tokenizer.files.hf_reader import with_end_token
from tokenmill.tokenizer.files.hf_vocab import by_id
from tokenmill.tokenizer.files.rank_makers import KIMI, Maker, maker_of
from tokenmill.tokenizer.spec import TokenizerSpec

# A file with as many ranks as one of OpenAI's gets its end token.
_END_OF_TEXT_IDS = {50256: 50256, 100256: 100257, 199998: 199999}
# The special tokens of the versions of tekken.json that do not list them.
_TEKKEN_SPECIALS = (
    *("<unk>", "<s>", "</s>", "[INST]", "[/INST]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]"),
    *("[TOOL_RESULTS]", "[/TOOL_RESULTS]", "[TOOL_CALLS]", "[IMG]", "<pad>", "[IMG_BREAK]"),
    *("[IMG_END]", "[PREFIX]", "[MIDDLE]", "[SUFFIX]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]"),
    "[TOOL_CONTENT]",
)
_TEKKEN_ROLES = {"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"}
_TEKKEN_ROLES |= {"pad_token": "<pad>"}


def read_ranks(
    path: Path, overrides: LoadOverrides, config: FolderConfig | None = None
) -> TokenizerSpec:
    """Read tiktoken's file, in which each line has a token in base64, and its rank."""
    config = config or FolderConfig()
    data = read_utf8(path)
    is_kimis = "tokenization_kimi" in str(config.settings.get("auto_map"))
    maker = KIMI if is_kimis else maker_of(data)
    pattern = _choose_pattern(path, overrides.pattern, maker)
    ranks = _parse_ranks(data)
    first_id = max(ranks.values(), default=-1) + 1
    listed = {i: token.content for i, token in config.listed.items() if i >= first_id}
    ranks.pop(b"", None)  # an empty token is never used
    specials = maker.specials(first_id) if maker else {}
    if not maker and not overrides.specials and len(ranks) == first_id in _END_OF_TEXT_IDS:
        specials = {_END_OF_TEXT_IDS[first_id]: END_OF_TEXT}
    specials = _with_users_specials(specials | listed, overrides.specials, ranks, first_id)
    settings = {**maker.roles, **config.settings} if maker else config.settings
    return _make_spec(ranks, specials, pattern, settings, maker.normalizers if maker else ())


def _choose_pattern(path: Path, given: Pattern | None, maker: Maker | None) -> Pattern:
    if maker is None:
        if given is None:
            raise UsageError(f"{path} stores no split pattern", "Name it, as in --pattern cl100k.")
        return given
    if given not in (None, PATTERNS[maker.pattern]):
        warnings.warn(
            f"{path} is {maker.name}, whose pattern is {maker.pattern}; {given} is used as asked",
            TokenmillWarning,
            stacklevel=2,
        )
    return given or PATTERNS[maker.pattern]


def _with_users_specials(
    known: dict[int, str], given: tuple[str, ...], ranks: Mapping[bytes, int], first_id: int
) -> dict[int, str]:
    """Give ids to the specials that the user names."""
    id_of = {name: token_id for token_id, name in known.items()}
    if id_of.keys() >= set(given):
        return known
    rank_of = {spell(token): rank for token, rank in ranks.items()}
    ranked = {rank_of[name]: name for name in given if name in rank_of}
    others = [name for name in dict.fromkeys(given) if name not in rank_of]
    own = dict(enumerate(others, first_id))
    # Later models of a family keep the ranks, and put other specials after them.
    if all(id_of.get(name, token_id) == token_id for token_id, name in own.items()):
        return ranked | own
    new = [name for name in others if name not in id_of]
    return known | ranked | dict(enumerate(new, max(first_id, max(known) + 1)))


def _parse_ranks(data: bytes) -> dict[bytes, int]:
    ranks = {}
    for number, line in enumerate(data.splitlines(), 1):
        if not line.strip():
            continue
        try:
            token, rank = line.split()
            # Whisper writes its empty token as padding alone.
            ranks[b"" if token == b"=" else base64.b64decode(token, validate=True)] = int(rank)
        except ValueError:
            raise InputError(f"line {number} is not base64 and a rank", COPY_AGAIN) from None
    return ranks


class _TekkenConfig(msgspec.Struct):
    pattern: str
    default_vocab_size: int
    default_num_special_tokens: int


class _TekkenToken(msgspec.Struct, gc=False):
    rank: int
    token_bytes: bytes  # in base64


class _TekkenSpecial(msgspec.Struct):
    rank: int
    token_str: str


class _Tekken(msgspec.Struct):
    config: _TekkenConfig
    vocab: list[_TekkenToken]
    special_tokens: list[_TekkenSpecial] | None = None


def read_tekken(path: Path, settings: Settings) -> TokenizerSpec:
    """Read Mistral's tekken.json. The specials have the first ids, and the ranks follow."""
    try:
        file = msgspec.json.decode(read_utf8(path), type=_Tekken)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"it is cut off or damaged ({error})", COPY_AGAIN) from error
    size, first_id = file.config.default_vocab_size, file.config.default_num_special_tokens
    named = dict(enumerate(_TEKKEN_SPECIALS))
    if file.special_tokens is not None:
        named = {token.rank: token.token_str for token in file.special_tokens}
    ranks = {token.token_bytes: token.rank + first_id for token in file.vocab[: size - first_id]}
    if not len(named) <= first_id <= size <= MAX_VOCAB_SIZE or len(ranks) != size - first_id:
        raise InputError("it has other numbers of tokens than its config says", COPY_AGAIN)
    specials = {i: named.get(i, f"<SPECIAL_{i}>") for i in range(first_id)}
    return _make_spec(ranks, specials, pattern_for(file.config.pattern), _TEKKEN_ROLES | settings)


def _make_spec(
    ranks: dict[bytes, int],
    specials: dict[int, str],
    pattern: Pattern,
    settings: Settings,
    normalizers: tuple[str, ...] = (),
) -> TokenizerSpec:
    """Make the tokenizer that gives tiktoken's ids."""
    vocab = {spell(token): rank for token, rank in ranks.items()}
    for token_id, name in specials.items():
        if vocab.setdefault(name, token_id) != token_id:
            raise InputError(f"{name!r} would have the ids {vocab[name]} and {token_id}")
    try:
        tokens = by_id(vocab)
    except ValueError as error:
        raise InputError(f"it is damaged: {error}", COPY_AGAIN) from error
    model = ByteBpe(tokens, merges_of_ranks(ranks), whole_words=True)
    added = tuple(map(AddedToken, specials.values()))
    rules = TextRules(pre_tokenizers_of(pattern), normalizers, added=added)
    return with_end_token(TokenizerSpec(rules, model, config=settings))


def merges_of_ranks(ranks: dict[bytes, int]) -> Merges:
    """Return the merges that do what ranks do.

    Wherever a token forms inside a word, its bytes have merged just as they do alone. So only the
    pair that is joined last there ever makes it. tiktoken takes a whole word that is a token, so
    one that no merge reaches needs no merge.
    """
    ranked = sorted(ranks, key=ranks.__getitem__)
    tokens = Spans.of(ranked)
    index = _native.TokenIndex(tokens)
    joints = tokens.starts + index.last_joints()
    lefts = index.find(Spans(tokens.data, tokens.starts, joints))
    rights = index.find(Spans(tokens.data, joints, tokens.ends))
    merges = np.column_stack([lefts, rights, np.arange(len(tokens))])
    ids = np.fromiter(map(ranks.__getitem__, ranked), np.uint32, len(ranked))
    return ids.take(merges[(merges < len(tokens)).all(axis=1)])
