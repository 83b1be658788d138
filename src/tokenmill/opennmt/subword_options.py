"""Which model each tokenizer gets: the checks, and the options before and after learning one."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from tokenmill.errors import InputError
from tokenmill.opennmt.config import Config
from tokenmill.opennmt.keys import ignored
from tokenmill.opennmt.lines import find_file
from tokenmill.opennmt.options import SIDES, Options, Subwords
from tokenmill.opennmt.transforms import TRANSFORMS
from tokenmill.opennmt.transforms.onmt_tokenize import DEFAULT_KWARGS
from tokenmill.opennmt.transforms.subwords import SubwordTransform

ONMT = "onmt_tokenize"
_BARE = ("bpe", "sentencepiece")  # transforms that are named after their kind of model
_RESTRICTION = ("subword_vocab", "vocab_threshold")


class NewModel(NamedTuple):
    transform: str  # the one that it is learned for
    kind: str
    path: Path


def _in_use(config: Config) -> list[str]:
    return [name for name in (ONMT, *_BARE) if name in config.transforms]


def _sides(options: Options) -> tuple[str, ...]:
    return SIDES[:1] if options.shares_tokenizer else SIDES


def _is_same(named: str, path: Path) -> bool:
    return os.path.realpath(os.path.expanduser(named)) == os.path.realpath(os.path.expanduser(path))


def plan_model(config: Config, warnings: list[str]) -> tuple[NewModel, Config]:
    """What to learn, and the config with the options that were left open filled in."""
    names = _in_use(config)
    if not names:
        raise InputError(
            "learn_subwords has no tokenizer to learn for",
            "Add onmt_tokenize, bpe or sentencepiece to the transforms.",
        )
    name = names[0]
    if name == ONMT and config.options_for(ONMT).src_subword_type == "none":
        name = names[-1]
    options, filled = config.options_for(name), {}
    kind = options.src_subword_type if name == ONMT else name
    if kind == "none":
        mode = (options.src_onmttok_kwargs or DEFAULT_KWARGS)["mode"]
        kind = "sentencepiece" if mode == "none" else "bpe"
        filled = {
            f"{s}_subword_type": kind for s in _sides(options) if not _has_own_model(options, s)
        }
        options = replace(options, **filled)  # type: ignore[arg-type]
    path = options.src_subword_model or str(config.data_folder / f"{kind}.model")
    for side in _sides(options):
        subwords = options.subwords(side)
        if not subwords.subword_model and (name != ONMT or subwords.subword_type == kind):
            filled[f"{side}_subword_model"] = path
    if filled:
        lines = ", ".join(f"`{key}: {value}`" for key, value in filled.items())
        warnings.append(f"training will only use the learned model if the config has {lines}")
    return NewModel(name, kind, Path(path)), config.changed(name, **filled)


def _has_own_model(options: Options, side: str) -> bool:
    subwords = options.subwords(side)
    differs = subwords.subword_model not in ("", options.src_subword_model)
    return differs or subwords.subword_type != "none"


def without_subwords(config: Config) -> Config:
    """The config that gives the text to learn from."""
    plain: dict[str, Any] = {}
    for side in SIDES:
        kwargs = config.options_for(ONMT).subwords(side).onmttok_kwargs or DEFAULT_KWARGS
        plain[f"{side}_onmttok_kwargs"] = {**kwargs, "joiner_annotate": False, "joiner_new": False}
        plain[f"{side}_subword_type"] = "none"
    corpora = {
        name: replace(corpus, transforms=tuple(t for t in corpus.transforms if t not in _BARE))
        for name, corpus in config.corpora.items()
    }
    options = replace(config.options, split_whitespace=False)
    return replace(config.changed(ONMT, **plain), corpora=corpora, options=options)


def with_model(config: Config, path: Path, stand_in: Path) -> Config:
    """The config with `stand_in` wherever it names `path`, which is not in its place yet."""
    for name in _in_use(config):
        for side in SIDES:
            named = config.options_for(name).subwords(side).subword_model
            if named and _is_same(named, path):
                config = config.changed(name, **{f"{side}_subword_model": str(stand_in)})
    return replace(config, options=replace(config.options, learn_subwords=False))


def check_subwords(config: Config, new: NewModel | None, warnings: list[str]) -> None:
    """Options that are half set would give a vocabulary of whole words, without a sign."""
    names = _in_use(config)
    if not names and config.options.src_subword_model:
        warnings.append(ignored("src_subword_model", "no corpus has a transform that takes it"))
    for name in names:
        options = config.options_for(name)
        for side in _sides(options):
            subwords = options.subwords(side)
            model = subwords.subword_model
            if not model and (name != ONMT or subwords.subword_type != "none"):
                raise InputError(
                    f"{name} has no {side}_subword_model", "Name one, or set learn_subwords."
                )
            takers = [config.options_for(other).subwords(side).subword_model for other in names[1:]]
            if name == ONMT and model and subwords.subword_type == "none" and model not in takers:
                raise InputError(
                    f"{side}_subword_model is set, but {side}_subword_type is none",
                    "Set the type to bpe or sentencepiece, or remove the model.",
                )
            if new and model and not _is_same(model, new.path):  # now, rather than after learning
                find_file(model, f"{side}_subword_model")
        if options.shares_tokenizer:
            warnings += _overruled(name, options)


def _overruled(name: str, options: Options) -> list[str]:
    kind = TRANSFORMS[name]
    assert issubclass(kind, SubwordTransform)
    given, unset = options.subwords("tgt"), Options().subwords("tgt")
    used = kind.shared(options.subwords("src"), given)
    return [
        ignored(f"tgt_{key}", "with share_vocab, the source's tokenizer serves both sides")
        for key, value, default, actual in zip(Subwords._fields, given, unset, used, strict=True)
        if value not in (default, actual, DEFAULT_KWARGS) and key not in _RESTRICTION
    ]
