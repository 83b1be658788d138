"""`count`: count the words of a corpus, or add counts up."""

from collections.abc import Collection

from tokenmill.counts.file import is_foreign, write_counts
from tokenmill.counts.table import CountsTable
from tokenmill.counts.word_counts import WordCounts
from tokenmill.errors import UsageError
from tokenmill.jobs.run import Run
from tokenmill.recipe.groups import SOURCE_GROUPS
from tokenmill.recipe.options import flag_of, options_of
from tokenmill.recipe.schema import Recipe
from tokenmill.storage.folders import Folder, PathLike
from tokenmill.storage.output_paths import folder_and_name
from tokenmill.text.rules import TextRules
from tokenmill.training.count import Counted, count_corpus
from tokenmill.training.given_counts import Counts, add_tables, open_tables


def run_count(run: Run, output: PathLike | None = None, counts: Counts | None = None) -> WordCounts:
    """Count the run's input or add `counts` up, and save the result if there is an output."""
    rules = run.counting_rules()

    def count(shared: Folder | None) -> CountsTable:
        if counts is None:
            return count_input(run, rules, shared).table
        _refuse_options(run, run.groups, "They were made by the options that `count` had then.")
        total = add_tables(given_tables(run, counts), run.resources)
        Counted(total).describe(run.summary)
        return total

    if output is None:
        return WordCounts(count(None))
    folder, name = folder_and_name(output)
    with run.output(folder, [name], is_foreign) as claim:
        table = count(claim.scratch)
        run.resources.progress.start("Writing counts", None, "words")
        with (claim.stage / name).open("wb") as file:
            recipe = run.stored_recipe() if counts is None else None
            write_counts(table, file, recipe, run.resources.workers.count)
    return WordCounts(table)


def count_input(
    run: Run, rules: TextRules, shared: Folder | None, unknown_bytes: bytes = b""
) -> Counted:
    """Count the words of the run's input, and put the figures into its summary."""
    corpus = run.open_corpus(rules, unknown_bytes)
    counted = count_corpus(corpus, rules, run.recipe, run.scheduler, shared)
    counted.describe(run.summary)
    run.report_reading(corpus, corpus.stats)
    return counted


def given_tables(run: Run, counts: Counts) -> list[CountsTable]:
    """Open the counts that a run has in place of text, and refuse the options that need text."""
    if run.resolved.has_own_input:
        raise UsageError(
            f"{run.summary.command} takes text or --counts, not both", "Count the text first."
        )
    _refuse_options(run, SOURCE_GROUPS, "Give it to `tokenmill count`.")
    return open_tables(counts)


def _refuse_options(run: Run, groups: Collection[str], remedy: str) -> None:
    if names := run.resolved.flags.keys() & options_of(Recipe, groups):
        raise UsageError(f"{flag_of(min(names))} has no effect on counts", remedy)
