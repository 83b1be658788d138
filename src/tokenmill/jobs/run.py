"""What every job has: checked options, inputs, workers, progress and a summary."""

import os
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from tokenmill.corpus.corpus import Corpus
from tokenmill.errors import UsageError
from tokenmill.options import convert_all, options_of
from tokenmill.output import PathLike, staged
from tokenmill.progress import Progress
from tokenmill.quantities import plural
from tokenmill.recipe import STAGES_OF_COMMAND, Recipe, RunSettings
from tokenmill.summary import Summary
from tokenmill.text.rules import TextRules
from tokenmill.workers import Workers

Inputs = PathLike | Iterable[PathLike] | None
Texts = Iterable[str | bytes] | None


class Run:
    def __init__(
        self, command: str, inputs: Inputs, texts: Texts, options: Mapping[str, object]
    ) -> None:
        self._started = time.perf_counter()
        self.stages = STAGES_OF_COMMAND[command]
        settings = options_of(RunSettings, self.stages)
        values = convert_all(options, options_of(Recipe, self.stages) | settings)
        # What the user chose, as opposed to the defaults.
        self.given = {name: value for name, value in values.items() if name not in settings}
        if "pattern" in self.given and self.given.get("regex") is not None:
            raise UsageError("--pattern and --regex both say how to split", "Give only one.")
        self.recipe = Recipe(**self.given)
        self.settings = RunSettings(**{name: values[name] for name in values.keys() & settings})
        if isinstance(texts, str | bytes):
            raise UsageError("texts= takes an iterable of texts", "For one, pass texts=[text].")
        self.inputs, self.texts = _paths(inputs), texts
        self.summary = Summary(command)
        self.progress = Progress()
        self.workers = Workers(self.settings.workers)
        self._outputs: list[Path] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.workers.__exit__()
        self.progress.close()
        self.summary.seconds = round(time.perf_counter() - self._started, 3)

    def warn(self, message: str) -> None:
        self.summary.warnings.append(message)

    @contextmanager
    def output(self, folder: Path, names: Sequence[str]) -> Iterator[Path]:
        """Claim the output before the work, and publish it after."""
        self._outputs += [folder / name for name in names]
        with staged(folder, names, self.settings.overwrite) as stage:
            yield stage
            self.summary.output = str(folder)
            self.summary.files = {name: (stage / name).stat().st_size for name in sorted(names)}

    def corpus(self, rules: TextRules, unknown_bytes: bytes = b"") -> Corpus:
        if not self.inputs and self.texts is None:
            raise UsageError("there is no input", "Name files or folders, or - for standard input.")
        corpus = Corpus(self.inputs, self.texts, self.recipe, rules, unknown_bytes, self._outputs)
        if len(self.inputs) > 1:
            paths = Counter(os.path.abspath(file.path) for file in corpus.files)
            if repeated := [path for path, count in paths.items() if count > 1]:
                self.warn(
                    f"{plural(len(repeated), 'file')} named more than once, and read each time; "
                    f"the first is {os.path.relpath(repeated[0])}"
                )
        return corpus

    def report_reading(self, corpus: Corpus) -> None:
        tally, summary = corpus.tally, self.summary
        summary.corpus = tally.to_dict()
        summary.input_files = len(corpus.files)
        summary.special_text = self.recipe.special_text
        if tally.faults:
            action = "skipped" if self.recipe.on_error == "skip" else "repaired or skipped"
            self.warn(f"bad records were {action}, first these: {'; '.join(tally.examples)}")
        if tally.skipped_files:
            count = plural(tally.skipped_files.total(), "file")
            self.warn(f"{count} not read, first these: {', '.join(tally.file_examples)}")


def _paths(inputs: Inputs) -> list[str]:
    if inputs is None:
        return []
    try:
        return [
            os.fsdecode(p) for p in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)
        ]
    except TypeError:
        raise UsageError("inputs are paths", "Text in memory goes in texts=.") from None
