"""One source of a corpus: its files or texts, and the options by which they are read."""

from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from tokenmill.corpus.inputs import FileFinder, shown_input
from tokenmill.corpus.memory import memory_units
from tokenmill.corpus.planner import Planner
from tokenmill.corpus.reader import Request
from tokenmill.corpus.records import SkippedFile, Unit
from tokenmill.corpus.screen import Screen
from tokenmill.corpus.stores import InputFile
from tokenmill.errors import InputError, UsageError
from tokenmill.recipe.schema import Recipe, Source
from tokenmill.text.cuts import Cutter
from tokenmill.text.rules import TextRules


class OpenSource:
    """Making one finds the files, so that a wrong path fails before the work."""

    def __init__(
        self,
        source: Source,
        texts: object,
        recipe: Recipe,
        rules: TextRules,
        unknown_bytes: bytes,
        outputs: Collection[Path],
    ) -> None:
        self.name, self._texts, self._cutter = source.name, texts, Cutter(rules)
        self.options = options = recipe.reading_of(source)
        summed = {limits.budget_field for limits in (recipe, options) if limits.budget}
        self.screen = Screen(options, rules, unknown_bytes, summed)
        self.description = _describe(source.inputs)
        finder = FileFinder(options, outputs)
        found = [item for given in source.inputs for item in finder.find(given)]
        if (options.subset or options.split not in ("train", "all")) and not (
            finder.found_dataset or texts is not None
        ):
            raise UsageError(
                f"{self.description}: --subset and --split choose within a data set's folder",
                "For files, globs and archives, use --include or --exclude.",
            )
        self.files = [item for item in found if isinstance(item, InputFile)]
        self.skipped_files = [item for item in found if isinstance(item, SkippedFile)]
        if not self.files and texts is None:
            raise InputError(
                f"{self.description}: no files to read",
                "Check --include and --exclude; hidden files are read only when named.",
            )
        self.is_remote = any(file.store.remote for file in self.files)
        sizes = [file.size for file in self.files if file.size is not None]
        self.size = sum(sizes) if texts is None and len(sizes) == len(self.files) else None

    def units(self, whole_documents: bool, appetite: Callable[[], float]) -> Iterator[Unit]:
        screen = self.screen
        may_cut = not (whole_documents or screen.judges_whole_documents)
        request = Request(
            self.options, self._cutter, may_cut, screen.fields, screen.condition, appetite
        )
        yield from Planner(request).units(self.files)
        if self._texts is not None:
            yield from memory_units(self._texts, request)


def _describe(inputs: tuple[str, ...]) -> str:
    more = f" and {len(inputs) - 3:,} more" if len(inputs) > 3 else ""
    return ", ".join(map(shown_input, inputs[:3])) + more or "texts"
