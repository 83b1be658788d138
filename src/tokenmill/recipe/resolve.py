"""Merging the layers of options: flags override the recipe file, which overrides the preset."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from tokenmill.catalog import MODELS
from tokenmill.errors import UsageError
from tokenmill.frozen import frozen_value
from tokenmill.recipe.command_options import LAYER_OPTIONS, LOADING_OPTIONS
from tokenmill.recipe.files import Layer, preset_path, read_recipe
from tokenmill.recipe.functions import from_caller, named_function
from tokenmill.recipe.options import Option, convert_all, flag_of, options_of
from tokenmill.recipe.read_options import Source
from tokenmill.recipe.schema import Recipe
from tokenmill.recipe.settings import RunSettings
from tokenmill.recipe.training_options import DECIDED_BY_LIKE, ROLES

# The options that each choose the validation data, with the values that turn them off.
_NO_VALIDATION = {"val_fraction": 0.0, "val_tokens": None, "val": ()}


@frozen_value
class Resolved:
    """A job's options and inputs, and which layer they came from."""

    recipe: Recipe
    settings: RunSettings
    inputs: tuple[str, ...]  # if the recipe has no named sources
    has_own_input: bool  # passed directly, and not by a recipe or preset
    tokenizer: str | None  # the one that the recipe or preset names
    overrides: dict[str, Any]  # for loading a tokenizer file that does not store them
    recipe_overrides: dict[str, Any]  # the recipe's, which may be meant for a training instead
    flags: dict[str, Any]  # the options that were passed directly
    given: dict[str, Any]  # and with them, those of the recipe file and the preset
    from_preset: frozenset[str]  # the names of the options that only the preset sets


def resolve(
    groups: Sequence[str], keywords: Mapping[str, Any], inputs: Sequence[str], has_texts: bool
) -> Resolved:
    """Check the keywords of a command with these groups, and merge them with recipe and preset.

    Options of other commands are an error as keywords, but may stand in a recipe file.
    """
    recipe_options = options_of(Recipe, groups)
    run_options = options_of(RunSettings, groups)
    if "read" not in groups:  # so the command takes no recipe, and nothing for a tokenizer
        convert_all(keywords, recipe_options | run_options)
    overrides = {}
    if "rules" not in groups:  # so the command loads a tokenizer
        overrides = _only(keywords, LOADING_OPTIONS)
    others = {name: value for name, value in keywords.items() if name not in overrides}
    values = _convert_keywords(others, recipe_options | run_options)
    flags = _only(values, recipe_options)

    file = Layer() if keywords.get("recipe") is None else read_recipe(keywords["recipe"])
    preset_name = keywords.get("preset") or file.preset
    preset = Layer() if preset_name is None else read_recipe(preset_path(preset_name))
    merged = _merge([preset, file, Layer(flags, tuple(inputs))], recipe_options)
    if has_texts:
        merged = replace(merged, inputs=tuple(inputs), sources=())
    given = _with_sweep(merged.options, groups)

    model_type = MODELS[given.get("model", Recipe.model)]
    defaults: dict[str, Any] = {"min_count": model_type.min_count}
    return Resolved(
        recipe=Recipe(**defaults | given, sources=merged.sources),
        settings=RunSettings(**_only(values, run_options)),
        inputs=merged.inputs,
        has_own_input=bool(inputs) or has_texts,
        tokenizer=file.tokenizer or preset.tokenizer,
        overrides=overrides,
        recipe_overrides=_only(file.options, ("pattern", "special")),
        flags=flags,
        given=given,
        from_preset=frozenset(given.keys() - file.options.keys() - flags.keys()),
    )


def _only(values: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name in names}


def _convert_keywords(keywords: Mapping[str, Any], options: dict[str, Option]) -> dict[str, Any]:
    """Convert the options that were passed directly, without `preset` and `recipe`."""
    plain = {name: value for name, value in keywords.items() if name not in LAYER_OPTIONS}
    functions = {}
    if "syllabifier" in plain and "syllabifier" in options:
        functions["syllabifier"] = from_caller(plain.pop("syllabifier"))
    if plain.get("clean_with") not in (None, "none") and "clean_with" in options:
        functions["clean_with"] = named_function(plain.pop("clean_with"))
    if callable(plain.get("clean")):
        raise UsageError("--clean takes the names of steps", "Pass a function as --clean-with.")
    if isinstance(plain.get("wandb_metadata"), Mapping):
        plain["wandb_metadata"] = _as_entries(plain["wandb_metadata"])
    # The layers' own options are known too, so that a misspelling of one gets a suggestion.
    return convert_all(plain, options | LAYER_OPTIONS) | functions


def _as_entries(metadata: Mapping[Any, Any]) -> list[str]:
    """Write a mapping as the values of --wandb-metadata."""
    if not all(isinstance(key, str) and "=" not in key for key in metadata):
        raise UsageError("the keys of --wandb-metadata have to be strings without an equals sign")
    try:
        return [f"{key}={json.dumps(value, allow_nan=False)}" for key, value in metadata.items()]
    except (TypeError, ValueError) as error:
        raise UsageError(f"--wandb-metadata has a value that JSON cannot hold: {error}") from None


def _merge(layers: Sequence[Layer], known: Collection[str]) -> Layer:
    """Merge the known options and the inputs of layers. Each overrides those before it."""
    merged: dict[str, Any] = {}
    inputs: tuple[str, ...] = ()
    sources: tuple[Source, ...] = ()
    for layer in layers:
        options = _only(layer.options, known)
        if "pattern" in options:
            if options.get("regex") is not None:
                raise UsageError("--pattern and --regex both say how to split", "Give only one.")
            merged.pop("regex", None)
        if options.get("like"):  # which replaces what the layers before say of the tokenizer
            merged = _only(merged, merged.keys() - {*DECIDED_BY_LIKE, *ROLES})
        if _chooses_validation(options):  # which replaces the choice of the layers before
            merged |= _NO_VALIDATION
        merged |= options
        sources = tuple(_without(source, options) for source in sources)
        if layer.inputs or layer.sources:
            inputs = layer.inputs
            sources = layer.sources
    return Layer(merged, inputs, sources)


def _chooses_validation(options: Mapping[str, Any]) -> bool:
    """Tell whether a layer chooses the validation data. Two ways at once are an error."""
    chosen = [name for name in _NO_VALIDATION if options.get(name)]
    if len(chosen) > 1:
        flags = " and ".join(map(flag_of, chosen))
        raise UsageError(f"{flags} each choose the validation data", "Give only one.")
    return bool(chosen)


def _without(source: Source, overriding: Mapping[str, Any]) -> Source:
    """Return a source without the options that a later layer overrides.

    Its budgets stay, since those of a layer are for all sources together.
    """
    overridden = overriding.keys() & options_of(Recipe, ["read", "choose"])
    return replace(source, options=_only(source.options, source.options.keys() - overridden))


def _with_sweep(given: dict[str, Any], groups: Sequence[str]) -> dict[str, Any]:
    """Turn several vocabulary sizes into a sweep, which only `train` can make."""
    sizes = given.get("vocab_size")
    if not isinstance(sizes, tuple):
        return given
    if "encode" in groups or "train" not in groups:
        command = "build" if "encode" in groups else "prune"
        raise UsageError(f"{command} takes one --vocab-size", "`tokenmill train` takes several.")
    return given | {"vocab_size": sizes[-1], "sweep": sizes}
