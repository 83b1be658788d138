"""Word counts that the user brings in place of text."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

from tokenmill.catalog import MODELS
from tokenmill.corpus.inputs.find import shown_input
from tokenmill.counts.counter import add_chunks
from tokenmill.counts.stored import open_counts
from tokenmill.counts.table import CountsTable, combine_rules
from tokenmill.counts.word_counts import WordCounts, table_of
from tokenmill.errors import InputError, UsageError
from tokenmill.recipe.naming import short_names
from tokenmill.recipe.read_options import BY_INPUT
from tokenmill.recipe.schema import Recipe
from tokenmill.runtime.resources import Resources
from tokenmill.storage.folders import PathLike, downloaded
from tokenmill.storage.output_paths import folder_and_name
from tokenmill.storage.urls import is_url
from tokenmill.text.normalizers import choices_of
from tokenmill.text.rules import TextRules
from tokenmill.text.spacing import MARKED_WORDS

Counts = WordCounts | PathLike | Iterable[WordCounts | PathLike]


def listed_counts(counts: Counts) -> list[WordCounts | PathLike]:
    """Return the files and `WordCounts` that were given, as a list that is not empty."""
    if isinstance(counts, Mapping):
        raise UsageError("counts= takes files or WordCounts", "Use WordCounts.from_dict first.")
    items = [counts] if isinstance(counts, WordCounts | str | os.PathLike) else list(counts)
    if not items:
        raise UsageError("no counts were given")
    return items


def language_names(items: Sequence[WordCounts | PathLike], recipe: Recipe) -> list[str]:
    """Name the language of each count file, for --parity."""
    paths = [shown_input(os.fspath(item)) for item in items if not isinstance(item, WordCounts)]
    if recipe.parity != BY_INPUT or len(set(paths)) < len(items):
        raise UsageError(
            "with counts, the languages of --parity are the files",
            "Save each language's counts in a file of its own, and pass --parity input.",
        )
    return short_names(paths)


def open_tables(counts: Counts) -> list[CountsTable]:
    """Open count files, and unwrap `WordCounts`."""
    items = listed_counts(counts)
    return [table_of(item) if isinstance(item, WordCounts) else _open_file(item) for item in items]


def _open_file(path: PathLike) -> CountsTable:
    if not is_url(path):
        return open_counts(path)
    folder, name = folder_and_name(path)
    if folder.size(name) is None:
        raise InputError(f"{folder / name}: no such file", "Check the address.")
    return open_counts(downloaded(folder, [name]) / name)


def common_rules(tables: Sequence[CountsTable]) -> TextRules:
    """Return the rules of the tables' sum, or refuse if they made words in different ways."""
    return reduce(combine_rules, (table.rules for table in tables))


def add_tables(tables: Sequence[CountsTable], resources: Resources) -> CountsTable:
    """Add tables up within the memory budget."""
    chunks = (chunk for table in tables for chunk in table.chunks())
    return add_chunks(chunks, common_rules(tables), resources)


def recipe_for_counts(recipe: Recipe, given: Mapping[str, Any], counted: TextRules) -> Recipe:
    """Return the recipe with the counts' way of making words, and by default their specials.

    `given` are the options that the user has set.
    """
    inherited: dict[str, Any] = {"eos": counted.eos, "normalize": choices_of(counted.normalizers)}
    inherited["collapse_spaces"] = counted.spacing == MARKED_WORDS
    if not ("pattern" in given or given.get("regex")):
        inherited |= counted.pattern.as_options()
    recipe = replace(recipe, **_without(inherited, given))
    if "special" not in given:
        unknown_tokens = (model_type.unk for model_type in MODELS.values())
        with_role = {counted.eos, *unknown_tokens, *recipe.special_roles.values()}
        with_role.update(recipe.sentinel_tokens)
        others = tuple(special for special in counted.specials if special not in with_role)
        recipe = replace(recipe, special=others)
    return recipe


def check_same_words(counted: TextRules, asked: TextRules) -> None:
    """Refuse counts whose words were not made as the new tokenizer will make them."""
    if asked.word_rules != counted.word_rules:
        problem = f"the counts were split by {counted.word_rules}, not by {asked.word_rules}"
    elif asked.normalizers != counted.normalizers:
        problem = "the counts were normalized by another table"
    else:
        return
    raise UsageError(
        problem,
        "Give `train` the --model, --pattern and --normalize, or the --like, that `count` had, "
        "or count again.",
    )


def _without(options: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name not in names}
