"""Training a tokenizer, from text or from word counts."""

import os
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from tokenmill.counts import WordCounts
from tokenmill.errors import InputError, UsageError
from tokenmill.formats import hugging_face
from tokenmill.formats.definition import Definition
from tokenmill.formats.template import parse_template
from tokenmill.jobs.count import count_corpus, report_counts
from tokenmill.jobs.probes import check_round_trips
from tokenmill.jobs.run import Run
from tokenmill.models import bpe
from tokenmill.options import flag_of, options_of
from tokenmill.output import PathLike, output_path
from tokenmill.recipe.files import RECIPE_FILE, stored_recipe
from tokenmill.recipe.schema import SOURCE_STAGES, Recipe
from tokenmill.text.rules import TextRules
from tokenmill.tokenizer import Tokenizer

Counts = WordCounts | PathLike | Iterable[WordCounts | PathLike]


def run_train(run: Run, output: PathLike | None, counts: Counts | None = None) -> Tokenizer:
    if output is None:
        with tempfile.TemporaryDirectory() as folder:
            return _train(run, counts, Path(folder))
    with run.output(output_path(output), [RECIPE_FILE, *hugging_face.FILES]) as stage:
        tokenizer = _train(run, counts, stage)
        stages = run.stages if counts is None else ("train", "rules")
        (stage / RECIPE_FILE).write_text(stored_recipe(run.stored_recipe(stages)))
    return tokenizer


def _train(run: Run, counts: Counts | None, folder: Path) -> Tokenizer:
    if counts is None:
        rules = training_rules(run)
        return learn(run, count_corpus(run, rules), rules, folder)
    if run.resolved.has_own_input:
        raise UsageError("train takes text or --counts, not both", "Count the text first.")
    for name in run.resolved.flags.keys() & options_of(Recipe, SOURCE_STAGES):
        raise UsageError(
            f"{flag_of(name)} has no effect on counts", "Give it to `tokenmill count`."
        )
    total = report_counts(run, _load(counts))
    _inherit_rules(run, total._rules)
    return learn(run, total, training_rules(run), folder)


def _load(counts: Counts) -> WordCounts:
    if isinstance(counts, Mapping):
        raise UsageError("counts= takes files or WordCounts", "Use WordCounts.from_dict first.")
    items = [counts] if isinstance(counts, WordCounts | str | os.PathLike) else list(counts)
    tables = (item if isinstance(item, WordCounts) else WordCounts.load(item) for item in items)
    return next(tables) if len(items) == 1 else WordCounts._sum(tables)


def _inherit_rules(run: Run, counted: TextRules) -> None:
    """The counts' pattern holds, and so do their specials unless the user names others."""
    given, asked = run.resolved.given, TextRules.of(run.recipe).pattern
    if ("pattern" in given or given.get("regex")) and asked != counted.pattern:
        raise UsageError(
            f"the counts were split by {counted.pattern}, not by {asked}",
            "Leave the pattern out, or count again with it.",
        )
    further = tuple(special for special in counted.specials if special != counted.eos)
    inherited = {"eos": counted.eos, "special": further, **counted.pattern.as_options()}
    run.recipe = replace(
        run.recipe, **inherited | {k: given[k] for k in ("eos", "special") if k in given}
    )


def training_rules(run: Run) -> TextRules:
    """Also refuses what cannot be trained, before any text is read."""
    rules = TextRules.of(run.recipe)
    run.summary.warnings += bpe.check(run.recipe, rules)
    parse_template(run.recipe.template, rules.specials)
    return rules


def learn(run: Run, counts: WordCounts, rules: TextRules, folder: Path) -> Tokenizer:
    """Train, save in `folder`, and return what loads from there once it has passed its checks."""
    recipe = run.recipe
    if not len(counts):
        raise InputError("there are no words to learn from", "Check the input and --train-sample.")
    model = bpe.train(counts, recipe, rules, run.progress)
    trained = Definition(rules, model, parse_template(recipe.template, rules.specials))
    tokenizer = Tokenizer(hugging_face.write(trained, folder))
    run.summary.probes = check_round_trips(tokenizer)
    if len(tokenizer) < recipe.vocab_size:
        run.warn(
            f"the vocabulary has {len(tokenizer):,} tokens, not the {recipe.vocab_size:,} asked "
            "for: no pair is left to merge. Add text"
            + (", or lower --min-count" if recipe.min_count > 1 else "")
        )
    run.summary.vocab_size, run.summary.special_tokens = len(tokenizer), tokenizer.special_tokens
    return tokenizer
