"""Training a tokenizer, from text or from word counts."""

import os
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from tokenmill.counts import WordCounts
from tokenmill.errors import InputError, UsageError
from tokenmill.formats import saving
from tokenmill.formats.definition import Definition
from tokenmill.formats.hf_reader import utf8_of
from tokenmill.formats.template import parse_template
from tokenmill.jobs.count import count_corpus, report_counts
from tokenmill.jobs.export import export_trained, exported_names
from tokenmill.jobs.probes import check_round_trips
from tokenmill.jobs.run import Run
from tokenmill.jobs.tracking import check_tracker, track
from tokenmill.models import trainers
from tokenmill.models.model import Training
from tokenmill.options import flag_of, options_of
from tokenmill.output import PathLike, output_path
from tokenmill.recipe.files import RECIPE_FILE, stored_recipe
from tokenmill.recipe.schema import FAMILIES, SOURCE_STAGES, TRAINING_STAGES, Recipe
from tokenmill.text.normalizers import choices_of
from tokenmill.text.rules import TextRules
from tokenmill.tokenizer import Tokenizer

Counts = WordCounts | PathLike | Iterable[WordCounts | PathLike]


def run_train(run: Run, output: PathLike | None, counts: Counts | None = None) -> Tokenizer:
    if output is None:
        with tempfile.TemporaryDirectory() as scratch:
            tokenizer = run_train(run, scratch, counts)
        run.summary.output, run.summary.files = None, {}
        return tokenizer
    folder, names = (
        output_path(output),
        [RECIPE_FILE, *exported_names(run.recipe), *saving.files_of_model(run.recipe.model)],
    )
    with run.output(folder, names) as stage:
        tokenizer = _train(run, counts, stage)
        stages = run.stages if counts is None else TRAINING_STAGES
        (stage / RECIPE_FILE).write_text(stored_recipe(run.stored_recipe(stages)))
    track(run, tokenizer, [folder / name for name in names])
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
    """The counts' way of making words holds, and their specials unless the user names others."""
    given = run.resolved.given
    inherited: dict[str, Any] = {"eos": counted.eos, "normalize": choices_of(counted.normalizers)}
    if not ("pattern" in given or given.get("regex")):
        inherited |= counted.pattern.as_options()
    recipe = replace(run.recipe, **{k: v for k, v in inherited.items() if k not in given})
    if "special" not in given:
        own = {
            counted.eos,
            *(family.unk for family in FAMILIES.values()),
            *recipe.special_roles.values(),
        }
        recipe = replace(recipe, special=tuple(s for s in counted.specials if s not in own))
    if (asked := TextRules.of(recipe).word_rules) != counted.word_rules:
        raise UsageError(
            f"the counts were split by {counted.word_rules}, not by {asked}",
            "Give `train` the --model, --pattern and --normalize that `count` had, or count again.",
        )
    run.recipe = recipe


def training_rules(run: Run) -> TextRules:
    """Also refuses what cannot be trained, before any text is read."""
    rules = TextRules.of(run.recipe)
    run.summary.warnings += trainers.check(run.recipe, rules)
    parse_template(run.recipe.template, rules.specials)
    _config(run.recipe)
    check_tracker(run)
    return rules


def _config(recipe: Recipe) -> dict[str, Any]:
    config = {f"{role}_token": token for role, token in recipe.special_roles.items()}
    if recipe.chat_template is not None:
        try:
            config["chat_template"] = utf8_of(Path(recipe.chat_template).expanduser()).decode()
        except UnicodeDecodeError:
            raise InputError(f"{recipe.chat_template} is not UTF-8", "Save it as UTF-8.") from None
    return config


def learn(run: Run, counts: WordCounts, rules: TextRules, folder: Path) -> Tokenizer:
    """Train, save in `folder`, and return what loads from there once it has passed its checks."""
    recipe = run.recipe
    if not len(counts):
        raise InputError("there are no words to learn from", "Check the input and --train-sample.")
    training = Training(counts, recipe, rules, run.progress, run.workers, run.summary)
    template = parse_template(recipe.template, rules.specials)
    trained = Definition(
        rules, trainers.TRAINERS[recipe.model](training), template, _config(recipe)
    )
    tokenizer = Tokenizer(saving.write(trained, folder))
    run.summary.probes = check_round_trips(tokenizer)
    run.summary.notes += export_trained(tokenizer, recipe, folder)
    if len(tokenizer) < recipe.vocab_size and recipe.model not in ("char", "syllable"):
        run.warn(
            f"the vocabulary has {len(tokenizer):,} tokens, not the {recipe.vocab_size:,} asked "
            "for: the text has no more to learn. Add text"
            + (", or lower --min-count" if recipe.min_count > 1 else "")
        )
    run.summary.vocab_size, run.summary.special_tokens = len(tokenizer), tokenizer.special_tokens
    return tokenizer
