"""`build`: train a tokenizer on a corpus, then encode that corpus with it."""

from copy import deepcopy
from dataclasses import replace

from tokenmill.corpus.spool import Spool
from tokenmill.dataset.layouts.base import LayoutRequest
from tokenmill.dataset.manifest import MANIFEST_FILE, FileRecord
from tokenmill.dataset.writer.checkpoint import Trained
from tokenmill.dataset.writer.finish import read_tokenizer_files
from tokenmill.dataset.writer.options import (
    WriteOptions,
    check_padding,
    check_start_token,
    choose_separator,
)
from tokenmill.jobs.chat import settle_chat_options
from tokenmill.jobs.dataset import DatasetJob, claim_dataset, encode_and_write, prepare_job
from tokenmill.jobs.keeping_counts import keeping_counts
from tokenmill.jobs.run import Run
from tokenmill.jobs.tracking import track
from tokenmill.jobs.train import training_rules
from tokenmill.models.byte_alphabet import spell
from tokenmill.recipe.command_options import LOADING_OPTIONS
from tokenmill.recipe.schema import Recipe
from tokenmill.storage.folders import LocalFolder, PathLike
from tokenmill.text.rules import TextRules
from tokenmill.tokenizer.files.locate import DATASET_SUBFOLDER
from tokenmill.tokenizer.tokenizer import Tokenizer
from tokenmill.training.count import count_corpus
from tokenmill.training.parity import read_balance
from tokenmill.training.train import final_rules, learn, prepare_training, trained_files

_SPOOL_FOLDER = "spool"


def run_build(run: Run, output: PathLike) -> None:
    """Train and encode into the output folder."""
    settle_chat_options(run)
    rules = training_rules(run)
    separator = _choose_separator(run.recipe, rules)
    token_fields = run.recipe.model_type.model_class.columns
    request = LayoutRequest(run.recipe, run.recipe.vocab_size, token_fields, separator is not None)
    reading_rules = run.style.rules if run.style else final_rules(run.recipe, rules)
    with keeping_counts(run, output), claim_dataset(run, output) as claimed:
        job = prepare_job(run, claimed, reading_rules, request, trained_files(run.recipe))
        spool = Spool(claimed.stage / _SPOOL_FOLDER)
        if _has_lost_training(job, spool):
            job.checkpoint.start_again()
        state = job.checkpoint.state
        if state.trained:
            tokenizer = _load_trained(run, job, state.trained)
        else:
            tokenizer = _train(run, job, rules, spool)
        if state.trained and state.trained.spooled:
            run.scheduler.complete_audit(job.corpus, job.checkpoint.work)
            is_in_reach = run.scheduler.reads_in_process
            job = job._replace(
                corpus=spool.as_corpus(job.corpus, state.trained.spooled, is_in_reach)
            )
        options = WriteOptions(run.recipe, tokenizer, separator, job.corpus.languages)
        encode_and_write(run, job, options)
    tracked = [n for n in run.summary.files if n.startswith((DATASET_SUBFOLDER, MANIFEST_FILE))]
    track(run, tokenizer, job.output.folder, tracked)


def _choose_separator(recipe: Recipe, rules: TextRules) -> str | None:
    """Choose among the tokens that the tokenizer is sure to get, and check the other specials."""
    model_type = recipe.model_type
    check_start_token(recipe, recipe.bos)
    tokens = list(rules.specials)
    if model_type.is_byte_level:
        tokens += spell(bytes(range(256)))
    is_needed = model_type.model_class.needs_separator
    separator = choose_separator(
        recipe, rules.eos, recipe.special_roles.get("sep"), tokens, rules.specials, is_needed
    )
    check_padding(recipe, recipe.pad or separator or (recipe.chat and rules.eos) or None)
    return separator


def _train(run: Run, job: DatasetJob, rules: TextRules, spool: Spool) -> Tokenizer:
    """Count and train, copy the documents if they are costly to read again, and save all that."""
    corpus, output, recipe = job.corpus, job.output, run.recipe
    for leftover in (DATASET_SUBFOLDER, _SPOOL_FOLDER):
        LocalFolder(output.stage).remove(leftover)
    spools = run.scheduler.reads_in_process and not corpus.is_cheap_to_reread
    balance = read_balance(recipe, rules, run.resources, run.summary)
    counted = count_corpus(
        corpus,
        rules,
        recipe,
        run.scheduler,
        output.scratch,
        recipe.train_sample,
        spool if spools else None,
    )
    counted.describe(run.summary)
    training = prepare_training(counted, rules, recipe, run.resources, run.summary, balance)
    del counted  # with the words that --min-word-count leaves out
    folder = output.stage / DATASET_SUBFOLDER
    tokenizer = learn(training, folder, run.style)
    spooled = None if corpus.is_cheap_to_reread else spool.record(corpus.stats)
    job.checkpoint.state.trained = Trained(_tokenizer_files(job), deepcopy(run.summary), spooled)
    job.checkpoint.sync_before_saving(*spool.paths, *folder.iterdir())
    job.checkpoint.save()
    return tokenizer


def _tokenizer_files(job: DatasetJob) -> dict[str, FileRecord]:
    files = read_tokenizer_files(job.output.stage)
    return {name: FileRecord.of_bytes(data) for name, data in files.items()}


def _has_lost_training(job: DatasetJob, spool: Spool) -> bool:
    """Tell whether a file that a stopped run's training has made is gone or damaged."""
    trained = job.checkpoint.state.trained
    if trained is None:
        return False
    has_lost_spool = trained.spooled is not None and not spool.is_intact(trained.spooled)
    return has_lost_spool or _tokenizer_files(job) != trained.files


def _load_trained(run: Run, job: DatasetJob, trained: Trained) -> Tokenizer:
    """Load the tokenizer that a stopped run has trained, and take up that run's summary."""
    recipe, stage = run.recipe, job.output.stage
    # A model's own options may hold what no file can, such as a function.
    own_options = (name for name in LOADING_OPTIONS if name in recipe.model_type.options)
    folder = stage / DATASET_SUBFOLDER
    tokenizer = Tokenizer.load(folder, **{name: getattr(recipe, name) for name in own_options})
    run.summary = replace(deepcopy(trained.summary), resumed="with an earlier run's tokenizer")
    return tokenizer
