"""Training a tokenizer, from text or from word counts."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from tokenmill.counts import WordCounts
from tokenmill.errors import InputError, UsageError
from tokenmill.formats import hugging_face
from tokenmill.formats.definition import Definition
from tokenmill.jobs.count import count_corpus, report_counts
from tokenmill.jobs.run import Run
from tokenmill.models import bpe
from tokenmill.options import flag_of, options_of
from tokenmill.output import PathLike
from tokenmill.recipe import Recipe
from tokenmill.text.rules import TextRules
from tokenmill.tokenizer import Tokenizer

Counts = WordCounts | PathLike | Iterable[WordCounts | PathLike] | None


def run_train(run: Run, output: PathLike | None, counts: Counts = None) -> Tokenizer:
    if output is None:
        return _train(run, counts)
    with run.output(Path(output), hugging_face.FILES) as stage:
        tokenizer = _train(run, counts)
        tokenizer._write(stage)
    return tokenizer


def _train(run: Run, counts: Counts) -> Tokenizer:
    if counts is None:
        rules = training_rules(run.recipe)
        return learn(run, count_corpus(run, rules), rules)
    if run.inputs or run.texts is not None:
        raise UsageError("train takes text or --counts, not both", "Count the text first.")
    for name in run.given.keys() & options_of(Recipe, ["read"]):
        raise UsageError(
            f"{flag_of(name)} has no effect on counts", "Give it to `tokenmill count`."
        )
    total = report_counts(run, _load(counts))
    if not len(total):
        raise InputError("the counts hold no words", "Count some text first.")
    return learn(run, total, _rules_for(run, total))


def _load(counts: WordCounts | PathLike | Iterable[WordCounts | PathLike]) -> WordCounts:
    items = [counts] if isinstance(counts, WordCounts | str | os.PathLike) else list(counts)
    tables = (item if isinstance(item, WordCounts) else WordCounts.load(item) for item in items)
    return next(tables) if len(items) == 1 else WordCounts._sum(tables)


def _rules_for(run: Run, counts: WordCounts) -> TextRules:
    """The counts' own rules, with the specials that the user names in place of theirs."""
    counted = counts._rules
    further = tuple(special for special in counted.specials if special != counted.eos)
    rules = training_rules(replace(Recipe(eos=counted.eos, special=further), **run.given))
    if run.given.keys() & {"pattern", "regex"} and rules.pattern != counted.pattern:
        raise UsageError(
            f"the counts were split by {counted.pattern}, not by {rules.pattern}",
            "Leave the pattern out, or count again with it.",
        )
    return replace(rules, pattern=counted.pattern)


def training_rules(recipe: Recipe) -> TextRules:
    rules = TextRules.of(recipe)
    bpe.check(recipe, rules)
    return rules


def learn(run: Run, counts: WordCounts, rules: TextRules) -> Tokenizer:
    recipe = run.recipe
    tokenizer = Tokenizer(Definition(rules, bpe.train(counts, recipe, rules, run.progress)))
    if len(tokenizer) < recipe.vocab_size:
        run.warn(
            f"the vocabulary has {len(tokenizer):,} tokens, not the {recipe.vocab_size:,} asked "
            "for: no pair is left to merge. Add text"
            + (", or lower --min-count" if recipe.min_count > 1 else "")
        )
    run.summary.vocab_size, run.summary.special_tokens = len(tokenizer), tokenizer.special_tokens
    return tokenizer
