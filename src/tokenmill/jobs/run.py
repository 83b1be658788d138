"""What every job has: checked options, inputs, resources, a scheduler and a summary.

Only the modules of `jobs` see a `Run`. They hand its parts to the packages below as plain values.
"""

import os
import tempfile
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from tokenmill.corpus.corpus import Corpus
from tokenmill.corpus.opening import open_corpus
from tokenmill.corpus.readers.in_memory import is_table
from tokenmill.corpus.scheduling.base import Scheduler
from tokenmill.corpus.scheduling.threads import ThreadScheduler
from tokenmill.corpus.stats import ReadStats
from tokenmill.errors import OutputError, UsageError
from tokenmill.jobs.input_checks import (
    field_that_preset_misses,
    format_that_text_field_implies,
    refuse_idle_options,
    repeated_files,
)
from tokenmill.jobs.secrets import without_secrets
from tokenmill.recipe.functions import NamedFunction
from tokenmill.recipe.groups import COUNT_TOKENS, GROUPS_OF_COMMAND
from tokenmill.recipe.quantities import plural
from tokenmill.recipe.read_options import Source
from tokenmill.recipe.resolve import Resolved, resolve
from tokenmill.recipe.schema import Recipe
from tokenmill.recipe.settings import RunSettings
from tokenmill.runtime.limits import usable_cores
from tokenmill.runtime.memory import Memory
from tokenmill.runtime.progress import Progress
from tokenmill.runtime.resources import Resources
from tokenmill.runtime.summary import Summary
from tokenmill.runtime.workers import Workers
from tokenmill.storage.atomic import IsForeign, Output, claim_on_disk
from tokenmill.storage.folders import Folder, LocalFolder, PathLike
from tokenmill.terminal.bars import terminal_progress
from tokenmill.text.rules import TextRules
from tokenmill.tokenizer.tokenizer import Tokenizer

if TYPE_CHECKING:
    from tokenmill.jobs.auditing import AuditFile
    from tokenmill.training.like import Style

Inputs = PathLike | Iterable[PathLike] | None
# Or an Arrow table, a data frame or a `datasets` data set.
Texts = Iterable[str | bytes] | Any | None


class Run:
    """One call of a command. As a context manager, it stops the workers at the end."""

    def __init__(
        self, command: str, inputs: Inputs, texts: Texts, options: Mapping[str, object]
    ) -> None:
        self._started = time.perf_counter()
        if is_table(inputs) and texts is None:
            inputs, texts = None, inputs
        if isinstance(texts, str | bytes | Mapping) and not is_table(texts):
            raise UsageError("texts= takes an iterable of texts", "For one, pass texts=[text].")
        self.groups = GROUPS_OF_COMMAND[command]
        self.texts = texts
        # A Dask client is an object of the caller's, which no option's check knows.
        client = None if isinstance(options.get("cluster"), str) else options.get("cluster")
        if client:
            options = {**options, "cluster": None}
        like = options.get("like")
        if not isinstance(like, str | os.PathLike | None):
            options = {**options, "like": "a tokenizer in memory"}
        self.resolved = resolve(self.groups, options, _paths(inputs), texts is not None)
        self.style = _style(like, self.resolved)
        self.settings = self.resolved.settings
        self.summary = Summary("count" if command == COUNT_TOKENS else command)
        self.resources = _resources(self.settings)
        self.scheduler = _scheduler(client or self.settings.cluster, self.resources)
        self.described_inputs = "word counts"  # until a corpus has been read
        self.audit_file: AuditFile | None = None  # if the job has --audit
        self._recipe = self.style.recipe if self.style else self.resolved.recipe
        self._is_recipe_final = False
        self._outputs: list[Path] = []
        self.at_end = ExitStack()  # what a job has to close once the workers have stopped
        self._cleaner = ExitStack()
        if isinstance(self._recipe.clean_with, NamedFunction):
            from tokenmill.corpus.filters.clean_with import started

            cleaner = self._cleaner.enter_context(started(self._recipe.clean_with, self.scheduler))
            self._recipe = replace(self._recipe, clean_with=cleaner)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleaner.close()  # first, since the workers may be waiting for its processes
        self.resources.workers.stop()
        self.scheduler.close()
        self.at_end.close()
        self.resources.progress.close()
        self.summary.seconds = round(time.perf_counter() - self._started, 3)

    @property
    def recipe(self) -> Recipe:
        """Every option that can change the output."""
        return self._recipe

    def counting_rules(self) -> TextRules:
        """Return the rules by which text becomes the words that a new tokenizer is learned from."""
        return self.style.counting_rules if self.style else TextRules.of(self.recipe)

    def revise_recipe(self, recipe: Recipe) -> None:
        """Fit the recipe to the input. That ends once a corpus is open, or the recipe is stored."""
        assert not self._is_recipe_final, "the recipe has to be final before the work"
        self._recipe = recipe

    def shown_recipe(self) -> Recipe:
        """Return the final recipe, without any secrets in its URLs."""
        self._is_recipe_final = True
        return without_secrets(self.recipe)

    def stored_recipe(self, groups: Sequence[str] | None = None) -> dict[str, Any]:
        """Return the `shown_recipe` as plain data, as it is stored with the output."""
        return self.shown_recipe().to_dict(groups or self.groups)

    @property
    def has_input(self) -> bool:
        """Whether any text is named, directly or by a recipe."""
        named = self.resolved.inputs or self.recipe.sources or self.recipe.parallel
        return bool(named) or self.texts is not None

    def warn(self, message: str) -> None:
        """Add a warning to the summary."""
        self.summary.warnings.append(message)

    def load_tokenizer(self, source: Tokenizer | PathLike) -> Tokenizer:
        """Open the job's tokenizer. A recipe's pattern and specials serve a file that has none."""
        if isinstance(source, Tokenizer):
            return source
        overrides = self.resolved.overrides
        if self.resolved.recipe_overrides:
            with suppress(UsageError):
                return Tokenizer.load(source, **self.resolved.recipe_overrides | overrides)
        return Tokenizer.load(source, **overrides)

    def own(self, folder: Folder, marker: str, overwrite: bool) -> AbstractContextManager[Output]:
        """Own some output while a block runs, and then publish the files that it expects."""
        progress = self.resources.progress
        if isinstance(folder, LocalFolder):
            return claim_on_disk(folder.path, marker, overwrite, progress)
        from tokenmill.storage.url_output import claim_at_url

        temp_dir = self.resources.temp_dir or Path(tempfile.gettempdir())
        return claim_at_url(folder, marker, overwrite, progress, temp_dir)

    @contextmanager
    def claim(self, folder: Folder, marker: str) -> Iterator[Output]:
        """Own the job's output. The summary tells of it, and any audit is published with it."""
        audit = self.audit_file
        if audit:
            audit.check_apart(folder, [marker])
        with self.own(folder, marker, self.settings.overwrite) as output:
            yield output
            if audit:
                audit.check_apart(folder, output.names)
                audit.stage()  # while a failure still leaves a checkpoint
                output.before_marker = audit.publish
            paths = {name: output.stage / name for name in output.names}
            sizes = {name: path.stat().st_size for name, path in paths.items() if path.exists()}
            self.summary.output = str(folder)
            self.summary.files = dict(sorted((self.summary.files | sizes).items()))

    def keep_out_of_input(self, folder: Folder, names: Iterable[str]) -> None:
        """Note files that the job writes, so that it does not read earlier ones of those names."""
        if isinstance(folder, LocalFolder):
            self._outputs += [folder.path / name for name in names]

    @contextmanager
    def output(
        self, folder: Folder, names: Sequence[str], is_foreign: IsForeign | None = None
    ) -> Iterator[Output]:
        """Claim an output whose files are known beforehand. The last is its marker."""
        self.keep_out_of_input(folder, names)
        with self.claim(folder, names[-1]) as output:
            output.protect(is_foreign)
            output.expect(names)
            yield output

    def open_corpus(
        self, rules: TextRules, unknown_bytes: bytes = b"", outputs: Collection[Path] = ()
    ) -> Corpus:
        """Find the input files. `outputs` are earlier ones, besides those claimed already."""
        if not self.has_input:
            raise UsageError("there is no input", "Name files or folders, or - for standard input.")
        sources = self.recipe.sources or [Source("", self.resolved.inputs)]
        excluded = [*self._outputs, *outputs]

        def opened() -> Corpus:
            return open_corpus(
                sources, self.recipe, rules, self.resources, self.texts, unknown_bytes, excluded
            )

        corpus = opened()
        if input_format := format_that_text_field_implies(corpus, self.resolved):
            self.revise_recipe(replace(self.recipe, input_format=input_format))
            corpus = opened()
        if field := field_that_preset_misses(corpus, self.resolved):
            self.warn(
                f"the preset's --where {self.recipe.where!r} was left out: "
                f"the input has no field {field!r}"
            )
            self.revise_recipe(replace(self.recipe, where=None))
            corpus = opened()
        self._is_recipe_final = True
        if len(self.resolved.inputs) > 1 and (repeated := repeated_files(corpus)):
            self.warn(
                f"{plural(len(repeated), 'file')} named more than once, and read each time; "
                f"the first is {repeated[0]}"
            )
        refuse_idle_options(corpus, self.resolved)
        return self.audited(corpus)

    def audited(self, corpus: Corpus, is_validation: bool = False) -> Corpus:
        """Return the same corpus, with an audit if one is asked for."""
        return self.audit_file.attach(corpus, is_validation) if self.audit_file else corpus

    def report_reading(self, corpus: Corpus, stats: ReadStats) -> None:
        """Put the account of a pass over the corpus into the summary."""
        self.described_inputs = corpus.description
        self.summary.corpus = stats.to_dict()
        self.summary.input_files = len(corpus.files) - stats.unreached_files
        self.summary.read_as = stats.read_as()
        self.summary.ignored = dict(sorted(stats.ignored.items())) or None
        self.summary.special_text = self.recipe.special_text
        self.summary.warnings += stats.warnings()


def _style(given: object, resolved: Resolved) -> "Style | None":
    """Load the tokenizer of --like, which the caller has `given` or a recipe names."""
    if resolved.recipe.like is None:
        return None
    from tokenmill.training.like import Style

    source = resolved.recipe.like if given is None else given
    return Style.of(source, resolved.recipe, resolved.given)


def _resources(settings: RunSettings) -> Resources:
    temp_dir = None
    if settings.temp_dir is not None:
        temp_dir = Path(settings.temp_dir).expanduser().absolute()
        if not temp_dir.is_dir():
            raise OutputError(
                f"{settings.temp_dir} is not a folder", "Create it, or give --temp-dir another."
            )
    memory = Memory.of(settings.memory)
    workers = Workers(min(settings.workers or usable_cores(), memory.max_workers))
    progress = Progress() if settings.quiet else terminal_progress()
    return Resources(workers, memory, temp_dir, progress)


def _scheduler(cluster: object, resources: Resources) -> Scheduler:
    """Choose between threads and a cluster. All other code sees only a `Scheduler`."""
    if cluster is None:
        return ThreadScheduler(resources)
    from tokenmill.corpus.scheduling.cluster import ClusterScheduler
    from tokenmill.runtime.cluster import Cluster

    return ClusterScheduler(Cluster(cluster), resources)


def _paths(inputs: Inputs) -> list[str]:
    if inputs is None:
        return []
    listed = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    try:
        return [os.fsdecode(path) for path in listed]
    except TypeError:
        raise UsageError("inputs are paths", "Text in memory goes in texts=.") from None
