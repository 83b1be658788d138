"""Recipe files and presets, read into checked values."""

import glob
import json
import os
from collections.abc import Mapping
from dataclasses import field
from pathlib import Path
from typing import Any

from tokenmill.errors import UsageError, reading, suggest
from tokenmill.frozen import frozen_value
from tokenmill.recipe.groups import GROUPS, SOURCE_GROUPS
from tokenmill.recipe.naming import split_name
from tokenmill.recipe.options import FRACTION, WEIGHT, Option, flag_of, options_of, suggest_option
from tokenmill.recipe.read_options import SOURCE_SHARES, Source
from tokenmill.recipe.schema import Recipe
from tokenmill.recipe.settings import RunSettings

RECIPE_FILE = "recipe.json"
FORMAT_VERSION = 1
_PRESETS = Path(__file__).with_name("presets")
_MAX_BYTES = 1 << 24
_ROUNDING_ERROR = 1e-9


def _key(name: str, value_type: Any, **more: Any) -> Option:
    """Declare a key that recipe files have, but that is no flag."""
    return Option(name, value_type, None, "", "", **more)


_TOP_KEYS = options_of(Recipe, GROUPS) | {
    "inputs": _key("inputs", tuple[str, ...]),
    "preset": _key("preset", str | None),
    "tokenizer": _key("tokenizer", str),
    "version": _key("version", int),
}
_SOURCE_KEYS = options_of(Recipe, (*SOURCE_GROUPS, "origins")) | {
    "inputs": _TOP_KEYS["inputs"],
    "vocab_share": _key("vocab_share", float | None, check=FRACTION),
    "weight": _key("weight", float | None, check=WEIGHT),
    "max_tokens": _TOP_KEYS["max_tokens"],
    "max_passes": _TOP_KEYS["max_passes"],
}


@frozen_value
class Layer:
    """What one preset or recipe sets."""

    options: dict[str, Any] = field(default_factory=dict)
    inputs: tuple[str, ...] = ()
    sources: tuple[Source, ...] = ()
    preset: str | None = None
    tokenizer: str | None = None


def preset_names() -> list[str]:
    """Return the names of the built-in recipes, in order."""
    return sorted(path.stem for path in _PRESETS.glob("*.yaml"))


def preset_path(name: str) -> Path:
    """Return the file of a built-in recipe. An unknown name is an error."""
    names = preset_names()
    if name not in names:
        remedy = suggest(str(name), names) or f"The presets are {', '.join(names)}."
        raise UsageError(f"there is no preset {name!r}", remedy)
    return _PRESETS / f"{name}.yaml"


def read_recipe(recipe: str | os.PathLike[str] | Mapping[str, Any]) -> Layer:
    """Read and check a recipe: a YAML file, or a mapping with the same keys."""
    if isinstance(recipe, Mapping):
        return _Reader("the recipe", None).layer(recipe)
    from tokenmill.recipe.yaml_text import parse_yaml

    with reading(recipe), open(recipe, "rb") as file:
        data = file.read(_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES:
        raise UsageError(f"{recipe} is too large to be a recipe", "The limit is 16 MiB.")
    return _Reader(os.fspath(recipe), Path(recipe).parent).layer(parse_yaml(data, str(recipe)))


def stored_recipe(values: Mapping[str, Any]) -> str:
    """Return the text of recipe.json. JSON is YAML too, so `--recipe` reads it back."""
    return json.dumps({"version": FORMAT_VERSION, **values}, indent=2) + "\n"


@frozen_value
class _Reader:
    """Checks the parsed content of one recipe."""

    name: str  # of the recipe, for messages
    folder: Path | None  # that holds its file, if it has one

    def layer(self, document: object) -> Layer:
        """Check a whole recipe, and return what it sets."""
        entries = self._mapping(document, "a recipe")
        sources = self._sources(entries.pop("sources", None))
        values = self._convert(entries, _TOP_KEYS, ["sources"])
        version = values.pop("version", FORMAT_VERSION)
        if version > FORMAT_VERSION:
            raise UsageError(f"{self.name} has format version {version}", "Upgrade tokenmill.")
        inputs = values.pop("inputs", ())
        if inputs and sources:
            raise UsageError(
                f"{self.name} has both inputs and sources", "Make the inputs a source."
            )
        preset = values.pop("preset", None)
        tokenizer = values.pop("tokenizer", None)
        if tokenizer:
            tokenizer = self._path(tokenizer)
        return Layer(values, inputs, sources, preset, tokenizer)

    def _sources(self, listed: object) -> tuple[Source, ...]:
        """Read a mapping from names to sources, or a list of sources that each have a `name`."""
        if isinstance(listed, list):
            named = []
            for number, item in enumerate(listed, 1):
                entries = self._mapping(item, "a source")
                named.append((entries.pop("name", f"source {number}"), entries))
        else:
            named = list(self._mapping(listed or {}, "sources").items())
        sources = tuple(self._source(name, entries) for name, entries in named)
        if len({source.name for source in sources}) < len(sources):
            raise UsageError(f"{self.name} has two sources of one name", "Rename one.")
        self._check_vocab_shares(sources)
        self._check_weights(sources)
        return sources

    def _check_weights(self, sources: tuple[Source, ...]) -> None:
        total = sum(source.weight or 0 for source in sources)
        without = [source.name for source in sources if source.weight is None]
        if without and total > 1 - _ROUNDING_ERROR:
            raise UsageError(
                f"{self.name}: the weights add up to {total:g}, which leaves nothing for "
                f"{', '.join(without)}",
                "Give every source a weight, or make them fractions that add up to less than 1.",
            )

    def _check_vocab_shares(self, sources: tuple[Source, ...]) -> None:
        fractions = [source.vocab_share for source in sources if source.vocab_share is not None]
        all_have_one = len(fractions) == len(sources)
        limit = 1 + _ROUNDING_ERROR if all_have_one else 1 - _ROUNDING_ERROR
        if sum(fractions) > limit:
            raise UsageError(
                f"{self.name}: the values of vocab_share add up to {sum(fractions):g}",
                "They may add up to 1 at most, and must leave some for any source without one.",
            )

    def _source(self, name: object, entries: object) -> Source:
        values = self._convert(self._mapping(entries, f"the source {name}"), _SOURCE_KEYS, [])
        inputs = values.pop("inputs", ())
        if not inputs and not values.get("parallel"):
            raise UsageError(f"{self._location(name)}: the source {name} has no inputs")
        shares = {key: values.pop(key, None) for key in SOURCE_SHARES}
        return Source(str(name), inputs, values, **shares)

    def _mapping(self, value: object, what: str) -> dict[Any, Any]:
        if not isinstance(value, Mapping):
            raise UsageError(f"{self.name}: {what} must be a mapping of `key: value` lines")
        return dict(value)

    def _convert(
        self, entries: Mapping[Any, Any], known: Mapping[str, Option], others: list[str]
    ) -> dict[str, Any]:
        """Convert each entry by its key's option. `others` are further keys, to suggest."""
        values = {}
        for key, value in entries.items():
            name = str(key).replace("-", "_")
            if name not in known:
                raise UsageError(
                    f"{self._location(key)}: there is no key {str(key)!r} here",
                    _hint(name, [*known, *others]),
                )
            try:
                if self.folder is not None:
                    _refuse_bare_brackets(known[name], value)
                values[name] = known[name].convert(value)
                if name in ("inputs", "parallel", "protect", "val", "decontaminate"):
                    values[name] = tuple(map(self._path, values[name]))
                elif name == "parity_text":
                    values[name] = tuple(map(self._named_path, values[name]))
                elif name in ("chat_template", "like") and values[name]:
                    values[name] = self._path(values[name])
            except UsageError as error:
                problem = error.problem.replace(flag_of(name), name, 1)
                raise UsageError(f"{self._location(key)}: {problem}", error.remedy) from None
        return values

    def _location(self, key: object) -> str:
        """Return the recipe's name, with the key's line if it was read from YAML."""
        line = getattr(key, "line", None)
        return f"{self.name}, line {line}" if line else self.name

    def _named_path(self, given: str) -> str:
        name, path = split_name(given)
        return self._path(path) if name is None else f"{name}={self._path(path)}"

    def _path(self, given: str) -> str:
        """Look for a relative path beside the recipe first, then in the working folder."""
        if self.folder is None or "://" in given:
            return given
        beside = os.path.normpath(self.folder / given)
        return beside if os.path.exists(beside) or glob.glob(beside, recursive=True) else given


def _refuse_bare_brackets(option: Option, value: object) -> None:
    """Refuse a token such as [CLS] that has no quotes, and so is a list to YAML."""
    if option.metavar != "TOKEN":
        return
    for item in value if option.repeats and isinstance(value, list) else [value]:
        if isinstance(item, list) and len(item) == 1:
            raise UsageError(
                f"{option.flag} has [{item[0]}], which is a list in YAML",
                f'Put quotes around a token in brackets: "[{item[0]}]".',
            )


def _hint(name: str, known: list[str]) -> str:
    """Say where an unknown key belongs, or what may have been meant."""
    if name == "output" or name in options_of(RunSettings, GROUPS):
        return f"A recipe holds what can change the output; pass {flag_of(name)} to the command."
    if name in _TOP_KEYS:
        return "It applies to all sources, so put it at the top level."
    if name in _SOURCE_KEYS:
        return "It belongs to a source, under `sources`."
    return suggest_option(name, known) or "The keys are the options' names, with underscores."
