"""A corpus: its files or texts, read by the workers and handed on in order."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence

from tokenmill.corpus.batch import Batch
from tokenmill.corpus.inputs import FileFinder, InputFile
from tokenmill.corpus.memory import memory_units
from tokenmill.corpus.planner import Planner
from tokenmill.corpus.records import Records, SkippedFile, Unit
from tokenmill.corpus.screen import Screen
from tokenmill.corpus.tally import Tally
from tokenmill.errors import InputError
from tokenmill.progress import Progress
from tokenmill.quantities import plural
from tokenmill.recipe import Reading
from tokenmill.text.cuts import Cutter
from tokenmill.text.rules import TextRules
from tokenmill.workers import Workers


class Corpus:
    """Making one finds the files, so that a wrong path fails before the work."""

    def __init__(
        self,
        inputs: Sequence[str],
        texts: Iterable[str | bytes] | None,
        options: Reading,
        rules: TextRules,
        unknown_bytes: bytes = b"",
        outputs: Collection[os.PathLike[str]] = (),
    ) -> None:
        finder = FileFinder(options, outputs)
        found = [item for given in inputs for item in finder.find(given)]
        self.files = [item for item in found if isinstance(item, InputFile)]
        self._skipped_files = [item for item in found if isinstance(item, SkippedFile)]
        if not self.files and texts is None:
            raise InputError(
                f"{_list(inputs)}: no files to read",
                "Check --include and --exclude; hidden files are read only when named.",
            )
        self._inputs, self._texts, self._options = inputs, texts, options
        self._cutter = Cutter(rules)
        self._screen = Screen(options, rules, unknown_bytes)
        self.tally = Tally()  # of the latest reading

    @property
    def size(self) -> int | None:
        """The bytes stored, or None if some input can be read only once and its size is unknown."""
        sizes = [file.size for file in self.files if file.size is not None]
        return sum(sizes) if self._texts is None and len(sizes) == len(self.files) else None

    def batches(self, workers: Workers, progress: Progress, stage: str) -> Iterator[Batch]:
        self.tally = tally = Tally()
        for file in self._skipped_files:
            tally.add_file(file)
        progress.start(stage, self.size, "bytes")
        done = lines_before = 0
        for unit, items in workers.map(self._read, self._units()):
            lines_before = 0 if unit.first else lines_before
            for item in items:
                if isinstance(item, SkippedFile):
                    tally.add_file(item)
                    continue
                # A unit of several files has counted their lines itself.
                lines_before = item.shift(0 if unit.first else lines_before)
                yield from self._admit(item)
            done += unit.input_bytes
            progress.update(done)
        if not tally.documents:
            raise self._nothing_read()

    def _units(self) -> Iterator[Unit]:
        planner = Planner(self._options, self._cutter, not self._screen.judges_whole_documents)
        yield from planner.units(self.files)
        if self._texts is not None:
            yield from memory_units(self._texts)

    def _read(self, unit: Unit) -> tuple[Unit, list[Records | SkippedFile]]:
        items = list(unit.read())
        for item in items:
            if isinstance(item, Records):
                self._screen.apply(item)
        return unit, items

    def _admit(self, records: Records) -> Iterator[Batch]:
        if records.faults and self._options.on_error == "fail":
            index, fault = min(records.faults.items())
            raise InputError(f"{records.locate(index, fault.offset)}: {fault.detail}", fault.remedy)
        self.tally.add_records(records)
        if records.kept.any():
            batch = Batch(records.texts.select(records.kept), records.resumes, records.continues)
            yield from batch.divide(self._cutter)

    def _nothing_read(self) -> InputError:
        skipped = [f"{plural(n, 'record')} ({why})" for why, n in self.tally.skipped.items()]
        skipped += [f"{plural(n, 'file')} ({why})" for why, n in self.tally.skipped_files.items()]
        return InputError(
            f"{_list(self._inputs) or 'texts'}: the corpus is empty"
            + (f" after skipping {', '.join(skipped)}" if skipped else ""),
            "".join(f"{example}. " for example in self.tally.examples[:1])
            + "Check the inputs and the options that choose among them.",
        )


def _list(inputs: Sequence[str]) -> str:
    names = [InputFile(given, None).name for given in inputs[:3]]
    return ", ".join(names) + (f" and {len(inputs) - 3:,} more" if len(inputs) > 3 else "")
