"""`train`: learn a tokenizer from text or from word counts."""

import tempfile
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from tokenmill.corpus.inputs.find import shown_input
from tokenmill.errors import UsageError
from tokenmill.jobs.count import count_input, given_tables
from tokenmill.jobs.keeping_counts import keeping_counts
from tokenmill.jobs.run import Run
from tokenmill.jobs.tracking import check_tracker, track
from tokenmill.recipe.files import RECIPE_FILE, stored_recipe
from tokenmill.recipe.groups import TRAINING_GROUPS
from tokenmill.recipe.naming import short_names
from tokenmill.recipe.read_options import BY_INPUT, Source
from tokenmill.runtime.system import write_text
from tokenmill.storage.atomic import Output
from tokenmill.storage.folders import Folder, PathLike
from tokenmill.storage.output_paths import output_folder
from tokenmill.text.rules import TextRules
from tokenmill.tokenizer.tokenizer import Tokenizer
from tokenmill.training.count import Counted
from tokenmill.training.given_counts import (
    Counts,
    add_tables,
    check_same_words,
    common_rules,
    language_names,
    listed_counts,
    recipe_for_counts,
)
from tokenmill.training.parity import read_balance
from tokenmill.training.train import check_recipe, learn, prepare_training, trained_files

SWEEP_FILE = "sweep.json"


def run_train(run: Run, output: PathLike | None = None, counts: Counts | None = None) -> Tokenizer:
    """Train a tokenizer, and save it if there is an output. A sweep returns its largest."""
    if output is None and run.recipe.sweep:
        raise UsageError("several vocabulary sizes need an output folder")
    # Counts that were given are safe already.
    with keeping_counts(run, output) if counts is None else nullcontext():
        if output is not None:
            return _train_into(run, output_folder(output), counts)
        with tempfile.TemporaryDirectory(dir=run.resources.temp_dir) as scratch:
            tokenizer = _train_into(run, output_folder(scratch), counts)
    run.summary.output = None
    run.summary.files = {}
    return tokenizer


def training_rules(run: Run) -> TextRules:
    """Return the rules to count by, after refusing what cannot be trained."""
    _make_inputs_languages(run)
    rules = run.counting_rules()
    trained_by = run.style.training_rules if run.style else rules
    run.summary.warnings += check_recipe(run.recipe, trained_by)
    check_tracker(run)
    if run.recipe.superwords and not run.scheduler.reads_in_process:
        raise UsageError("--superwords cannot take its sample on a cluster", "Train without one.")
    return rules


def _make_inputs_languages(run: Run) -> None:
    """Make each input a source of its own for `--parity input`."""
    if run.recipe.parity != BY_INPUT or run.recipe.sources:
        return
    inputs = run.resolved.inputs
    names = short_names([shown_input(path) for path in inputs])
    paths: dict[str, tuple[str, ...]] = {}
    for name, path in zip(names, inputs, strict=True):
        paths[name] = (*paths.get(name, ()), path)
    sources = tuple(Source(name, each) for name, each in paths.items())
    run.revise_recipe(replace(run.recipe, sources=sources))


def _train_into(run: Run, folder: Folder, counts: Counts | None) -> Tokenizer:
    sweep = run.recipe.sweep
    names = largest = [RECIPE_FILE, *trained_files(run.recipe)]
    if sweep:
        largest = [f"{sweep[-1]}/{name}" for name in names]
        names = [*(f"{size}/{name}" for size in sweep for name in names), SWEEP_FILE]
    with run.output(folder, names) as claim:
        tokenizer = _train(run, counts, claim)
        groups = run.groups if counts is None else TRAINING_GROUPS
        _write_recipes(run.stored_recipe(groups), sweep, claim.stage)
    track(run, tokenizer, folder, largest)
    return tokenizer


def _train(run: Run, counts: Counts | None, claim: Output) -> Tokenizer:
    if counts is None:
        rules = training_rules(run)
        balance = read_balance(run.recipe, rules, run.resources, run.summary)
        counted = count_input(run, rules, claim.scratch)
    else:
        counted = _load_counts(run, counts)
        rules = training_rules(run)
        balance = read_balance(run.recipe, rules, run.resources, run.summary)
    training = prepare_training(counted, rules, run.recipe, run.resources, run.summary, balance)
    del counted  # with the words that --min-word-count leaves out
    return learn(training, claim.stage, run.style)


def _load_counts(run: Run, counts: Counts) -> Counted:
    """Add up the counts that were given. The recipe takes over their way of making words."""
    if run.recipe.superwords:
        raise UsageError(
            "--superwords learns from text, since counts hold single words", "Name the text."
        )
    counts = listed_counts(counts)
    tables = given_tables(run, counts)
    counted_by = common_rules(tables)
    if not run.style:
        run.revise_recipe(recipe_for_counts(run.recipe, run.resolved.given, counted_by))
    check_same_words(counted_by, run.counting_rules())
    if run.recipe.parity:
        by_name = dict(zip(language_names(counts, run.recipe), tables, strict=True))
        counted = Counted.of_languages(by_name, counted_by)
    else:
        counted = Counted(tables[0] if len(tables) == 1 else add_tables(tables, run.resources))
    counted.describe(run.summary)
    return counted


def _write_recipes(recipe: dict[str, Any], sweep: tuple[int, ...], folder: Path) -> None:
    write_text(folder / (SWEEP_FILE if sweep else RECIPE_FILE), stored_recipe(recipe))
    for size in sweep:
        write_text(folder / str(size) / RECIPE_FILE, stored_recipe(recipe | {"vocab_size": size}))
