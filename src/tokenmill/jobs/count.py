"""Counting words."""

from collections.abc import Iterable, Sequence

from tokenmill import _native
from tokenmill.corpus.batch import Batch
from tokenmill.counts import WordCounts, is_foreign
from tokenmill.errors import InputError
from tokenmill.jobs.run import Run
from tokenmill.output import PathLike, output_file
from tokenmill.recipe.schema import Source
from tokenmill.text.rules import TextRules

COUNTING = "Counting words"


def run_count(run: Run, output: PathLike | None) -> WordCounts:
    rules = TextRules.of(run.recipe)
    if output is None:
        return count_corpus(run, rules)
    path = output_file(output)
    with run.output(path.parent, [path.name], is_foreign) as stage:
        counts = count_corpus(run, rules)
        counts._write(stage / path.name, run.stored_recipe())
    return counts


def count_corpus(run: Run, rules: TextRules) -> WordCounts:
    corpus = run.corpus(rules)
    counts = count_batches(run, corpus.batches(run.workers, run.progress, COUNTING), rules)
    run.report_reading(corpus)
    return counts


def count_batches(run: Run, batches: Iterable[Batch], rules: TextRules) -> WordCounts:
    # Each source with a share is counted apart, and all the others together.
    sharing = {i: s for i, s in enumerate(run.recipe.sources) if s.vocab_share is not None}
    apart, together = {index: _native.WordCounter() for index in sharing}, _native.WordCounter()

    def count(batch: Batch) -> None:
        pieces = rules.pieces(batch.texts, batch.parse_specials, batch.resumes)
        apart.get(batch.source, together).count(rules.splitter, pieces.texts)

    for _ in run.workers.map(count, batches):
        pass
    counts = WordCounts._from_counter(together, rules)
    if sharing:
        tables = [WordCounts._from_counter(counter, rules) for counter in apart.values()]
        counts = _mix(run, list(sharing.values()), tables, counts)
    return report_counts(run, counts)


def _mix(
    run: Run, sources: Sequence[Source], tables: Sequence[WordCounts], rest: WordCounts
) -> WordCounts:
    """Scale each source to its share of all words. The rest keep their counts."""
    shares = [source.vocab_share or 0.0 for source in sources]
    for source, table in zip(sources, tables, strict=True):
        if not table.total:
            raise InputError(
                f"the source {source.name} has a vocab_share, but gave no words",
                "Check its filters; a budget for the whole may be met before its turn.",
            )
    if rest.total:
        whole = rest.total / (1 - sum(shares))
    else:
        whole = sum(table.total for table in tables) / sum(shares)
    scaled = [t.scaled(share * whole / t.total) for share, t in zip(shares, tables, strict=True)]
    mixed = WordCounts._sum([rest, *scaled])
    run.summary.vocab_shares = {
        source.name: round(table.total / max(mixed.total, 1), 4)
        for source, table in zip(sources, scaled, strict=True)
    }
    return mixed


def report_counts(run: Run, counts: WordCounts) -> WordCounts:
    run.summary.words, run.summary.distinct_words = counts.total, len(counts)
    run.summary.pattern = counts._rules.word_rules
    return counts
