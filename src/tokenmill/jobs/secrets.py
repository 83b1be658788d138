"""Taking logins and signatures out of the URLs in a recipe, before it is stored or shown."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tokenmill.corpus.inputs.find import shown_input
from tokenmill.recipe.naming import split_name
from tokenmill.recipe.schema import Recipe

_OPTIONS_WITH_INPUTS = ("parallel", "val", "protect", "decontaminate")


def without_secrets(recipe: Recipe) -> Recipe:
    """Return the recipe with each of its inputs as it may be shown."""
    sources = [
        replace(each, inputs=_shown(each.inputs), options=_shown_options(each.options))
        for each in recipe.sources
    ]
    recipe = replace(recipe, like=recipe.like and shown_input(recipe.like))
    parity_text = tuple(map(_shown_with_name, recipe.parity_text))
    recipe = replace(recipe, parity_text=parity_text)
    paths = {name: getattr(recipe, name) for name in _OPTIONS_WITH_INPUTS}
    return replace(recipe, sources=tuple(sources), **_shown_options(paths))


def _shown_with_name(given: str) -> str:
    name, path = split_name(given)
    return shown_input(path) if name is None else f"{name}={shown_input(path)}"


def _shown(inputs: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(shown_input, inputs))


def _shown_options(options: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: _shown(value) if name in _OPTIONS_WITH_INPUTS else value
        for name, value in options.items()
    }
