"""--like: a new vocabulary for all the rest of another tokenizer's files."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
import xxhash

from tokenmill.errors import InputError, OutputError, UsageError
from tokenmill.frozen import frozen
from tokenmill.models.bpe import ByteBpe
from tokenmill.models.char_bpe import CharBpe
from tokenmill.models.library import LibraryModel
from tokenmill.models.model import Model, Training
from tokenmill.models.unigram import Unigram
from tokenmill.models.unsplit import with_harmless_cuts
from tokenmill.models.wordpiece import INNER_PREFIX, WordPiece
from tokenmill.recipe.options import flag_of
from tokenmill.recipe.schema import Recipe
from tokenmill.recipe.training_options import DECIDED_BY_LIKE, ROLES
from tokenmill.text.added_tokens import AddedToken
from tokenmill.text.normalizers import WORD_MARK
from tokenmill.text.patterns import PATTERNS
from tokenmill.text.rules import TextRules
from tokenmill.text.spacing import MARKED
from tokenmill.tokenizer.files import hf_reader, hf_writer
from tokenmill.tokenizer.files.hf_components import UnsupportedError
from tokenmill.tokenizer.files.hf_config import LISTED_TOKENS, read_config
from tokenmill.tokenizer.files.hf_editing import named_tokens, outline_of, renumber
from tokenmill.tokenizer.files.hf_reader import TOKENIZER_FILE
from tokenmill.tokenizer.files.locate import locate
from tokenmill.tokenizer.files.sentencepiece_to_hf import as_tokenizer_json
from tokenmill.tokenizer.files.template import WITH_TYPE_IDS
from tokenmill.tokenizer.spec import TokenizerSpec
from tokenmill.tokenizer.templates import Templates, read_templates
from tokenmill.tokenizer.tokenizer import Tokenizer, spec_of

_OWN_OPTIONS = "Choose --model, --pattern and --normalize yourself, in place of --like."
# The entries of tokenizer.json that are kept. The others are written anew.
_KEPT_ENTRIES = (
    *("truncation", "padding", "normalizer"),
    *("pre_tokenizer", "post_processor", "decoder"),
)
_LEARNED = ("vocab", "merges")  # of the model's fields
# The keys of tokenizer_config.json that describe the old vocabulary or its files.
_OUTDATED_KEYS = (LISTED_TOKENS, "vocab_size", "name_or_path")
_OUTDATED_ENDINGS = ("_file", "_id", "_token_ids")


@frozen
class Style:
    """All of a tokenizer but its vocabulary, and the recipe that learns a new one for it."""

    original: TokenizerSpec
    entries: dict[str, Any]  # of its tokenizer.json
    config: dict[str, Any]
    recipe: Recipe
    first: tuple[AddedToken, ...]  # the added tokens that come before the learned ones
    last: tuple[AddedToken, ...]

    @classmethod
    def of(cls, source: Any, recipe: Recipe, given: Mapping[str, Any]) -> Self:
        """Take the style of a `Tokenizer`, or of anything that `Tokenizer.load` opens.

        `given` are the options that the user has set.
        """
        _refuse_options(recipe, given)
        tokenizer = source if isinstance(source, Tokenizer) else Tokenizer.load(source)
        spec = _trainable(spec_of(tokenizer), str(recipe.like))
        roles: dict[str, Any] = {role: spec.role(role) for role in ROLES} | {"eos": spec.rules.eos}
        config = {key: value for key, value in spec.config.items() if not _is_outdated(key)}
        for role in ROLES:
            if role in given and given[role] != roles[role]:
                token = None if given[role] == "none" else given[role]
                roles[role] = config[f"{role}_token"] = token
        if _returns_type_ids(spec, source):
            config = WITH_TYPE_IDS | config
        document = outline_of(spec)
        entries = {key: document[key] for key in _KEPT_ENTRIES}
        recipe = replace(recipe, **roles | _model_options(spec))
        first, last = _added_tokens(spec, named_tokens(spec, document), recipe)
        settings = {name: raw for name, raw in document["model"].items() if name not in _LEARNED}
        content = msgspec.json.encode([entries, settings, config, first, last])
        recipe = replace(recipe, like_digest=xxhash.xxh3_128_hexdigest(content))
        return cls(spec, entries, config, recipe, first, last)

    @cached_property
    def rules(self) -> TextRules:
        """The rules that hold whichever vocabulary is learned. Documents are cut by them."""
        rules = replace(self.original.rules, added=self.first + self.last, eos=self.recipe.eos)
        if not rules.spacing.marking:
            return rules
        # No token will span two of the words that it is learned from, but a run of unknown
        # characters would.
        pattern = PATTERNS["sentencepiece" if self.recipe.byte_fallback else "none"]
        return replace(rules, pre_tokenizers=(pattern,))

    @cached_property
    def counting_rules(self) -> TextRules:
        """The rules that give the words to learn from, also for a model that splits no text."""
        if not self.rules.spacing.marking:
            return self.rules
        return replace(self.rules, pre_tokenizers=(PATTERNS["sentencepiece"],), spacing=MARKED)

    @cached_property
    def training_rules(self) -> TextRules:
        """The rules for a trainer, which keeps ids and spellings free only for specials."""
        added = tuple(replace(token, special=True) for token in self.rules.added)
        return replace(self.rules, added=added)

    def train(self, training: Training) -> TokenizerSpec:
        """Learn a vocabulary, and put it into the original's files."""
        last = [token.content for token in self.last]
        training = replace(training, rules=self.training_rules, last_specials=last)
        model = _with_settings_of(self.original.model, training.recipe.model_type.train(training))
        rules = replace(self.original.rules, added=self.rules.added, eos=self.rules.eos)
        if rules.spacing.marking:
            assert isinstance(model, CharBpe)
            model = _with_whitespace_last(model)
            rules = with_harmless_cuts(rules, model)
        meant = TokenizerSpec(rules, model)
        entries = renumber(self.entries, self.original.tokens, meant.ids)
        config = self.config | {"eos_token": rules.eos}
        spec = hf_reader.parse(hf_writer.describe(meant, **entries), config, Path(TOKENIZER_FILE))
        if not hf_writer.runs_alike(spec, meant):
            raise OutputError("the saved tokenizer would give other ids", "Please report this.")
        return spec


def _refuse_options(recipe: Recipe, given: Mapping[str, Any]) -> None:
    for name in DECIDED_BY_LIKE:
        is_switch = not getattr(Recipe, name)  # then turning it off asks for nothing
        if name in given and (given[name] or not is_switch):
            raise UsageError(
                f"{flag_of(name)} cannot go with --like, which takes that from {recipe.like}",
                "Leave one of them out.",
            )


def _trainable(spec: TokenizerSpec, name: str) -> TokenizerSpec:
    """Return the tokenizer as a tokenizer.json, or refuse it if no trainer makes its kind."""
    try:
        spec = as_tokenizer_json(spec)
    except UnsupportedError as error:
        raise InputError(
            f"--like cannot follow the SentencePiece model {name}: {error}",
            f"Name the model's folder, or its {TOKENIZER_FILE}.",
        ) from None
    model = spec.model
    if isinstance(model, LibraryModel):
        reason = model.reason
    elif not isinstance(model, ByteBpe | CharBpe | Unigram | WordPiece):
        reason = f"it is a {model.kind} model"
    elif isinstance(model, WordPiece) and model.prefix not in (INNER_PREFIX, None):
        reason = f"its pieces inside a word do not begin with {INNER_PREFIX}"
    else:
        return spec
    raise InputError(f"--like cannot follow {name}: {reason}", _OWN_OPTIONS)


def _model_options(spec: TokenizerSpec) -> dict[str, Any]:
    """Return the options that train a model of the same type."""
    model = spec.model
    options: dict[str, Any] = {"model": model.kind, "specials_at": "first"}
    if isinstance(model, WordPiece) and model.prefix is None:
        options["model"] = "word"
    if isinstance(model, CharBpe | Unigram):
        options["byte_fallback"] = model.fallback.to_bytes
    if model.unknown_id is not None:
        options["unk"] = spec.tokens[model.unknown_id]
    return options


def _with_settings_of(old: Model, new: Model) -> Model:
    """Give a trained model the settings of the old one that do not bear on training."""
    if isinstance(old, ByteBpe) and isinstance(new, ByteBpe):
        return replace(new, whole_words=old.whole_words)
    if isinstance(old, CharBpe) and isinstance(new, CharBpe):
        return replace(new, fallback=replace(new.fallback, fuse=old.fallback.fuse))
    if isinstance(old, WordPiece) and isinstance(new, WordPiece):
        return replace(new, max_characters=old.max_characters)
    return new


def _with_whitespace_last(model: CharBpe) -> CharBpe:
    """Move the merges of whitespace to the end, with their ids, as Llama 2 has them.

    In a text that is not split, a run of spaces would otherwise take the next word's mark.
    """
    results = model.merges[:, 2]
    order = np.argsort([_is_blank(model.tokens[i]) for i in results.tolist()], kind="stable")
    new_ids = np.arange(len(model.tokens), dtype=np.uint32)
    new_ids[results[order]] = results
    tokens = [model.tokens[i] for i in np.argsort(new_ids).tolist()]
    return replace(model, tokens=tokens, merges=new_ids[model.merges[order]])


def _is_blank(token: str) -> bool:
    return token.replace(WORD_MARK, " ").isspace()


def _added_tokens(
    spec: TokenizerSpec, named: set[str], recipe: Recipe
) -> tuple[tuple[AddedToken, ...], tuple[AddedToken, ...]]:
    """Return the added tokens that go before the learned ones, and those that go after.

    Each of the original's goes to the end of the vocabulary that it was nearer to, so that ids
    which models take for granted stay, such as those of T5's first three. New ones come last.
    `named` are the tokens that the original's files refer to, which have to stay too.
    """
    tokens = {token.content: token for token in spec.rules.added if not _is_learnable(token)}
    for name in [*sorted(named - tokens.keys()), *recipe.special_tokens]:
        tokens[name] = replace(tokens.get(name, AddedToken(name)), special=True)
    if "" in tokens:
        raise UsageError("a special token cannot be empty", "For no end token, pass --eos none.")
    ids = {token: token_id for token_id, token in enumerate(spec.tokens) if token in tokens}
    own = sorted(ids, key=ids.__getitem__)
    learned = len(spec.tokens) - len(own)
    first = [name for index, name in enumerate(own) if ids[name] - index < learned / 2]
    last = [*own[len(first) :], *(name for name in tokens if name not in ids)]
    return tuple(map(tokens.__getitem__, first)), tuple(map(tokens.__getitem__, last))


def _is_learnable(token: AddedToken) -> bool:
    """Tell whether an added token is mere vocabulary: a character, or a run of whitespace."""
    return not token.special and (_is_blank(token.content) or len(token.content) == 1)


def _is_outdated(key: str) -> bool:
    return key in _OUTDATED_KEYS or key.endswith(_OUTDATED_ENDINGS)


def _returns_type_ids(spec: TokenizerSpec, source: Any) -> bool:
    """Tell whether the original's class in transformers returns `token_type_ids`.

    Other classes' templates have type ids too, but their models refuse them.
    """
    if hasattr(source, "model_input_names"):
        return "token_type_ids" in source.model_input_names
    if not isinstance(spec.model, WordPiece):
        return False
    name = spec.config.get("tokenizer_class")
    if isinstance(source, str | os.PathLike):
        with suppress(InputError):
            name = read_config(locate(source).parent).class_name
    pair = (read_templates(spec) or Templates()).pair
    has_types = any(slot.type_id for slot in pair if slot.text is None)
    return has_types and not str(name).startswith("DistilBert")
