"""`report`: measure how well tokenizers serve a corpus."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tokenmill.corpus.groups import Grouping
from tokenmill.corpus.inputs.find import shown_input
from tokenmill.corpus.scheduling.threads import read_batches
from tokenmill.errors import UsageError
from tokenmill.jobs.run import Run
from tokenmill.recipe.naming import short_names, split_name
from tokenmill.recipe.read_options import BY_INPUT, Source
from tokenmill.reports.figures import figures_of
from tokenmill.reports.measuring import Measurement, Subject
from tokenmill.reports.page import is_foreign, render_page
from tokenmill.runtime.system import write_text
from tokenmill.storage.folders import LocalFolder, PathLike
from tokenmill.storage.output_paths import output_file
from tokenmill.text.rules import TextRules
from tokenmill.tokenizer.tokenizer import Tokenizer, engine_of, spec_of

_TokenizerSource = Tokenizer | PathLike
Tokenizers = _TokenizerSource | Iterable[_TokenizerSource] | Mapping[str, _TokenizerSource]
# What a tokenizer's path ends with, and says nothing about which one it is.
_USUAL_ENDING = re.compile(r"([/\\]tokenizer)?(\.(json|model|tiktoken|gguf))?[/\\]*$")


class _Named(NamedTuple):
    """A tokenizer to measure."""

    source: _TokenizerSource
    name: str
    short_name: str


def run_report(run: Run, tokenizers: Tokenizers, html: PathLike | None = None) -> None:
    """Measure the tokenizers on the run's input, and put the figures into its summary."""
    # Without --on, a corpus would be read as one more tokenizer.
    if not run.has_input:
        raise UsageError("report needs a text to measure on", "Name it with --on INPUT.")
    named, baseline = _with_baseline(_named(tokenizers), run.recipe.baseline)
    subjects = _load(run, named)
    if html is None:
        if "excerpt" in run.resolved.flags:
            raise UsageError("--excerpt is shown on the page", "Pass --html FILE too.")
        _measure(run, subjects, baseline)
        return
    path = output_file(html)
    with run.output(LocalFolder(path.parent), [path.name], is_foreign) as claim:
        measurement = _measure(run, subjects, baseline)
        _write_page(run, measurement, claim.stage / path.name)


def _named(tokenizers: Tokenizers) -> dict[str, _TokenizerSource]:
    """Give each tokenizer a name: its key, that of NAME=PATH, its path, or its number."""
    if isinstance(tokenizers, Mapping):
        return {str(name): source for name, source in tokenizers.items()}
    if isinstance(tokenizers, Tokenizer | str | os.PathLike):
        tokenizers = [tokenizers]
    named: dict[str, _TokenizerSource] = {}
    for number, source in enumerate(tokenizers, 1):
        if isinstance(source, Tokenizer):
            named[f"tokenizer {number}"] = source
            continue
        name, path = split_name(os.fspath(source))
        if named.setdefault(name or path, path) != path:
            raise UsageError(f"two tokenizers have the name {name or path!r}", "Rename one.")
    return named


def _path_of(source: _TokenizerSource) -> str | None:
    return None if isinstance(source, Tokenizer) else os.fspath(source)


def _shortened(named: Mapping[str, _TokenizerSource]) -> list[_Named]:
    """Shorten the names that are paths: to their last parts, or else to what tells them apart."""
    paths = [name for name, source in named.items() if name == _path_of(source)]
    last_parts = [os.path.basename(_USUAL_ENDING.sub("", path)) or path for path in paths]
    for candidates in (last_parts, short_names(paths), paths):
        short = {name: name for name in named} | dict(zip(paths, candidates, strict=True))
        if len(set(short.values())) == len(named):
            break
    return [_Named(source, name, short[name]) for name, source in named.items()]


def _with_baseline(
    named: Mapping[str, _TokenizerSource], baseline: str | None
) -> tuple[list[_Named], int | None]:
    """List the tokenizers, and find the baseline's index. One that is not among them goes first."""
    if not named:
        raise UsageError("report needs a tokenizer", "Name one or more, before --on INPUT.")
    listed = _shortened(named)
    if baseline is None:
        return listed, None
    for names in (
        [each.name for each in listed],
        [_path_of(each.source) for each in listed],
        [each.short_name for each in listed],
    ):
        if baseline in names:
            return listed, names.index(baseline)
    first = _named(baseline)
    if repeated := first.keys() & named.keys():
        raise UsageError(f"two tokenizers have the name {min(repeated)!r}", "Rename one.")
    return _shortened({**first, **named}), 0


def _load(run: Run, named: Sequence[_Named]) -> list[Subject]:
    """Load the tokenizers. `--pattern` and `--special` go to the files that store neither.

    Those options are an error only if every file refuses them.
    """
    subjects = []
    refusals = []
    for source, name, short_name in named:
        try:
            tokenizer = run.load_tokenizer(source)
        except UsageError as refusal:
            assert not isinstance(source, Tokenizer)
            refusals.append(refusal)
            tokenizer = Tokenizer.load(source)
        subjects.append(Subject(name, short_name, spec_of(tokenizer), engine_of(tokenizer)))
    files = [each for each in named if not isinstance(each.source, Tokenizer)]
    if refusals and len(refusals) == len(files):
        raise refusals[0]
    return subjects


def group_by_input(run: Run) -> None:
    """Make each input a source of its own for `--by input`, which names no field."""
    if run.recipe.by != BY_INPUT:
        return
    sources = run.recipe.sources
    if not sources:
        sources = tuple(Source(shown_input(path), (path,)) for path in run.resolved.inputs)
    run.revise_recipe(replace(run.recipe, by=None, sources=sources))


def _measure(run: Run, subjects: list[Subject], baseline: int | None) -> Measurement:
    """Read the corpus once, and encode each batch with every tokenizer."""
    group_by_input(run)
    # Without a pattern, documents stay whole: a cut that is safe for one may not be for another.
    first = subjects[0].vocabulary.spec.rules
    corpus = run.open_corpus(TextRules(added=first.added, eos=first.eos))
    measurement = Measurement(subjects, Grouping.of(corpus, "--by"))
    batches = read_batches(corpus, "Measuring")
    for measured in run.resources.workers.map(measurement.measure, batches):
        measurement.add(measured)
    run.report_reading(corpus, corpus.stats)
    run.summary.tokenizers = figures_of(measurement, baseline, run.recipe.cost_against)
    return measurement


def _write_page(run: Run, measurement: Measurement, path: Path) -> None:
    """Write the HTML page, with an excerpt of each group or the one that was asked for."""
    largest_first = sorted(measurement.groups.items(), key=lambda item: -item[1].sizes["bytes"])
    excerpts = {name: group.excerpt for name, group in largest_first}
    if run.recipe.excerpt is not None:
        excerpts = {"": run.recipe.excerpt}
    figures, shows_corpus = run.summary.tokenizers or [], run.recipe.excerpt is None
    page = render_page(measurement, figures, excerpts, run.described_inputs, shows_corpus)
    write_text(path, page)
