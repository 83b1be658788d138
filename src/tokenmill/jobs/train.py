"""Training a tokenizer, from text or from word counts."""

import tempfile
from pathlib import Path
from typing import Any

from tokenmill.counts import WordCounts
from tokenmill.errors import InputError
from tokenmill.formats import saving
from tokenmill.formats.definition import Definition
from tokenmill.formats.hf_reader import utf8_of
from tokenmill.formats.template import parse_template
from tokenmill.jobs.count import Counts, count_corpus, load_counts
from tokenmill.jobs.export import export_trained, exported_names
from tokenmill.jobs.probes import check_round_trips
from tokenmill.jobs.run import Run
from tokenmill.jobs.tracking import check_tracker, track
from tokenmill.models import trainers
from tokenmill.models.model import Training
from tokenmill.output import PathLike, output_folder
from tokenmill.recipe.files import RECIPE_FILE, stored_recipe
from tokenmill.recipe.schema import TRAINING_STAGES, Recipe
from tokenmill.text.rules import TextRules
from tokenmill.tokenizer import Tokenizer


def run_train(run: Run, output: PathLike | None, counts: Counts | None = None) -> Tokenizer:
    if output is None:
        with tempfile.TemporaryDirectory(dir=run.temp_dir) as scratch:
            tokenizer = run_train(run, scratch, counts)
        run.summary.output, run.summary.files = None, {}
        return tokenizer
    folder, names = (
        output_folder(output),
        [RECIPE_FILE, *exported_names(run.recipe), *saving.files_of_model(run.recipe.model)],
    )
    with run.output(folder, names) as stage:
        tokenizer = _train(run, counts, stage)
        stages = run.stages if counts is None else TRAINING_STAGES
        (stage / RECIPE_FILE).write_text(stored_recipe(run.stored_recipe(stages)))
    track(run, tokenizer, folder, names)
    return tokenizer


def _train(run: Run, counts: Counts | None, folder: Path) -> Tokenizer:
    if counts is None:
        rules = training_rules(run)
        return learn(run, count_corpus(run, rules), rules, folder)
    return learn(run, load_counts(run, counts), training_rules(run), folder)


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
