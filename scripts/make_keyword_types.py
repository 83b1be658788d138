"""Write src/tokenmill/recipe/keywords.py, the types of the keywords, from the declarations."""

import re
import textwrap
from pathlib import Path

from tokenmill.recipe.command_options import groups_of_command
from tokenmill.recipe.groups import GROUPS, GROUPS_OF_COMMAND
from tokenmill.recipe.signatures import annotation_of, keywords_of, meaning_of

PATH = Path(__file__).resolve().parent.parent / "src/tokenmill/recipe/keywords.py"
LINE_LENGTH = 100
HEAD = '''\
# Written by scripts/make_keyword_types.py from the options in recipe/. Do not edit.
"""The keywords of the Python functions, for editors and type checkers. No job imports this."""

# fmt: off

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from tokenmill.recipe.value_types import (
    CleaningFunction,
    Count,
    DaskClient,
    Fraction,
    Integer,
    Paths,
    RecipeSource,
    Size,
    Strings,
    Syllabifier,
    TokenizerLike,
)
from tokenmill.storage.folders import PathLike
'''


def wrap(text, indent):
    """Return indented lines that leave room for a closing quote or bracket."""
    prefix = " " * indent
    lines = textwrap.wrap(text, LINE_LENGTH - indent - 3, break_on_hyphens=False)
    return "\n".join(prefix + line for line in lines)


def key(option):
    """Return the declaration of one key, with the docstring that editors show for it."""
    annotation = annotation_of(option).replace("'", '"')
    line = f"    {option.name}: {annotation}"
    if len(line) > LINE_LENGTH:
        choices = re.fullmatch(r"Literal\[(.*)\]", annotation)[1]
        line = f"    {option.name}: Literal[\n{wrap(choices, 8)}\n    ]"
    docstring = wrap(f'"""{meaning_of(option)}', 4)
    return f'{line}\n{docstring}"""\n'


def group_class(group):
    """Return the TypedDict of one group's options."""
    head = f"class {group.title()}Group(TypedDict, total=False):\n"
    docstring = f'    """Options for {GROUPS[group]}."""\n\n'
    return head + docstring + "".join(map(key, keywords_of(group)))


def command_class(command):
    """Return the TypedDict of all of a command's options."""
    bases = ", ".join(f"{group.title()}Group" for group in groups_of_command(command))
    head = f"class {command.title().replace('_', '')}Options(\n{wrap(bases, 4)}\n):\n"
    return f'{head}    """The options of `tokenmill.{command}`."""\n'


def generate():
    """Return the text of the module."""
    return "\n\n".join([HEAD, *map(group_class, GROUPS), *map(command_class, GROUPS_OF_COMMAND)])


if __name__ == "__main__":
    PATH.write_text(generate(), "utf-8")
