"""Counting words."""

from collections.abc import Iterable
from pathlib import Path

from tokenmill import _native
from tokenmill.corpus.batch import Batch
from tokenmill.counts import WordCounts
from tokenmill.jobs.run import Run
from tokenmill.output import PathLike
from tokenmill.text.rules import TextRules

COUNTING = "Counting words"


def run_count(run: Run, output: PathLike | None) -> WordCounts:
    rules = TextRules.of(run.recipe)
    if output is None:
        return count_corpus(run, rules)
    path = Path(output)
    with run.output(path.parent, [path.name]) as stage:
        counts = count_corpus(run, rules)
        counts._write(stage / path.name)
    return counts


def count_corpus(run: Run, rules: TextRules) -> WordCounts:
    corpus = run.corpus(rules)
    counts = count_batches(run, corpus.batches(run.workers, run.progress, COUNTING), rules)
    run.report_reading(corpus)
    return counts


def count_batches(run: Run, batches: Iterable[Batch], rules: TextRules) -> WordCounts:
    counter, parse_specials = _native.WordCounter(), run.recipe.special_text == "parse"

    def count(batch: Batch) -> None:
        counter.count(rules.splitter, rules.pieces(batch.documents, parse_specials).texts)

    for _ in run.workers.map(count, batches):
        pass
    return report_counts(run, WordCounts._from_counter(counter, rules))


def report_counts(run: Run, counts: WordCounts) -> WordCounts:
    run.summary.words, run.summary.distinct_words = counts.total, len(counts)
    run.summary.pattern = str(counts._rules.pattern)
    return counts
