"""Each command's options: those that its groups declare, and those that no recipe stores."""

from typing import Any

from tokenmill.recipe.groups import GROUPS_OF_COMMAND
from tokenmill.recipe.options import Option, options_of
from tokenmill.recipe.schema import Recipe
from tokenmill.recipe.settings import RunSettings


def _by_name(*options: Option) -> dict[str, Option]:
    return {each.name: each for each in options}


# These name further layers of options. `recipe.files` checks them.
LAYER_OPTIONS = _by_name(
    Option(
        "preset",
        Any,
        None,
        "layers",
        "start from a built-in recipe",
        "NAME",
        accepts="str | None",
        everyday=True,
    ),
    Option(
        "recipe",
        Any,
        None,
        "layers",
        "read options and sources from a YAML file",
        "FILE",
        accepts="RecipeSource | None",
        everyday=True,
    ),
)

# For commands that load a tokenizer, whose file may not store these. `Tokenizer.load` checks them.
LOADING_OPTIONS = _by_name(
    Option(
        "pattern",
        str | None,
        None,
        "load",
        "its pre-tokenizer pattern (default: gpt2; unpublished tiktoken ranks need one)",
        "NAME",
    ),
    Option("special", tuple[str, ...], (), "load", "a special token that it has", "TOKEN"),
    Option(
        "syllabifier",
        str | None,
        None,
        "load",
        "a syllable vocabulary's syllabifier",
        "NAME",
        accepts="Syllabifier | None",
    ),
    Option(
        "drop_unknown_bytes",
        bool,
        False,
        "load",
        "leave out bytes for which it has no token, as tokenizers does",
        "",
    ),
)


def options_of_group(group: str) -> dict[str, Option]:
    """Return the options that help shows under one title, wherever they are declared."""
    if group == "layers":
        return LAYER_OPTIONS
    if group == "load":
        return LOADING_OPTIONS
    return options_of(Recipe, [group]) | options_of(RunSettings, [group])


def groups_of_command(command: str) -> list[str]:
    """Return the groups of all the options that a command takes, in the order of its help."""
    groups = GROUPS_OF_COMMAND[command]
    if "read" not in groups:  # its inputs are data sets, which bring their recipes and tokenizer
        return list(groups)
    # A command that has no options for a new tokenizer loads one.
    if "rules" in groups:
        return [*groups, "layers"]
    return [*groups, "load", "layers"]


def options_of_command(command: str) -> dict[str, Option]:
    """Return every flag or keyword of a command that reads a corpus, in the order of its help."""
    options: dict[str, Option] = {}
    for group in groups_of_command(command):
        options |= options_of_group(group)
    return options
