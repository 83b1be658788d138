"""Counting text that guides a training without being learned from, such as parallel text."""

from collections.abc import Sequence
from typing import Any

from tokenmill.corpus.opening import open_corpus
from tokenmill.corpus.scheduling.threads import ThreadScheduler
from tokenmill.counts.table import CountsTable
from tokenmill.errors import InputError
from tokenmill.recipe.options import flag_of
from tokenmill.recipe.read_options import Source
from tokenmill.recipe.schema import Recipe
from tokenmill.runtime.resources import Resources
from tokenmill.runtime.summary import Summary
from tokenmill.text.rules import TextRules
from tokenmill.training.count import count_corpus

# Filters and budgets choose what is learned from, so they do not apply here.
_SHARED_OPTIONS = ("text_field", "documents", "encoding", "special_text", "on_error")


def count_side_text(
    flag: str,
    paths: Sequence[str],
    recipe: Recipe,
    rules: TextRules,
    resources: Resources,
    summary: Summary,
    unknown_bytes: bytes = b"",
    **options: Any,
) -> tuple[CountsTable, int]:
    """Count all the words of some inputs, on this machine. Also returns the number of records."""
    shared = {name: getattr(recipe, name) for name in _SHARED_OPTIONS}
    reading = Recipe(**shared | options)
    sources = [Source("", tuple(paths))]
    try:
        corpus = open_corpus(sources, reading, rules, resources, None, unknown_bytes)
        table = count_corpus(corpus, rules, reading, ThreadScheduler(resources)).table
    except InputError as error:
        applying = ", ".join(flag_of(name) for name in shared if name not in options)
        error.remedy += f" This is the input of {flag}, to which only {applying} apply."
        raise
    summary.warnings += corpus.stats.warnings()
    return table, corpus.stats.read
