"""Choosing among an archive's members, by the rule for the files of a folder."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from tokenmill.corpus.inputs import names
from tokenmill.corpus.inputs.card import CARD
from tokenmill.corpus.inputs.companions import DELTA_LOG, companion_kind
from tokenmill.corpus.inputs.dataset import Choice, Dataset, NoSuchSplitError
from tokenmill.corpus.inputs.file_filter import FILTERED_OUT, HIDDEN, FileFilter
from tokenmill.corpus.inputs.splits import EVERY_SPLIT, TRAIN, canonical, split_of_path
from tokenmill.corpus.records import SkippedFile
from tokenmill.errors import InputError
from tokenmill.recipe.read_options import ReadOptions
from tokenmill.storage.files import InputFile, printable_path
from tokenmill.storage.globs import is_hidden


def _is_hidden(path: str) -> bool:
    return is_hidden(path) or path.startswith("__MACOSX/")


class MemberChooser:
    """The choice of one archive's members."""

    def __init__(self, archive: InputFile, options: ReadOptions, file_filter: FileFilter) -> None:
        self._archive = archive
        self._filter = file_filter
        # --include may match the archive as a whole.
        self._includes_all = file_filter.includes(archive.name, archive.name)
        if archive.membership is not None:  # the folder around it has chosen it
            split = EVERY_SPLIT if archive.membership.split else options.split
            options = replace(options, subset=None, split=split)
        self._options = options

    def name_of(self, path: str) -> str:
        """Return a member's name, as it is printed."""
        return f"{self._archive.name}/{printable_path(path)}"

    def ignored(self, path: str) -> SkippedFile | None:
        """Return a member as skipped if it is hidden, or if --include or --exclude says so."""
        if _is_hidden(path):
            return SkippedFile(self.name_of(path), HIDDEN)
        if self._excludes(path) or not self._includes(path):
            return SkippedFile(self.name_of(path), FILTERED_OUT)
        return None

    def _includes(self, path: str) -> bool:
        return self._includes_all or self._filter.includes(path, f"{self._archive.name}/{path}")

    def _excludes(self, path: str) -> bool:
        return self._filter.excludes(path, f"{self._archive.name}/{path}")

    def depends_on_others(self, path: str) -> bool:
        """Tell whether the other members may give a reason to leave this one out."""
        options = self._options
        if options.subset or canonical(options.split) not in (TRAIN, EVERY_SPLIT):
            return True
        if companion_kind(path) or names.is_folder_settings(path):
            return True
        # Any folder of a saved `DatasetDict` may be a split.
        may_be_split = "split=" in path or path.endswith(".arrow")
        return may_be_split or split_of_path(path) not in (None, TRAIN)

    @staticmethod
    def is_read_to_choose(path: str) -> bool:
        """Tell whether `choose` may ask for a member's bytes."""
        is_card = path.rpartition("/")[2] == CARD and path.count("/") <= 1
        return is_card or bool(DELTA_LOG.search(path))

    def choose(self, sizes: Mapping[str, int], read: Callable[[str], bytes | None]) -> Choice:
        """Choose among all members, of which the ignored ones are neither chosen nor left out."""
        visible = [path for path in sizes if not _is_hidden(path)]
        root = self._root(visible)
        visible = [path for path in visible if not self._excludes(path)]
        files = {path[len(root) :]: sizes[path] for path in visible if self._includes(path)}

        def files_below(folder: str) -> dict[str, int]:
            prefix = f"{folder}/" if folder else ""
            return {path: size for path, size in files.items() if path.startswith(prefix)}

        not_included = {path[len(root) :] for path in visible}.difference(files)
        dataset = Dataset(self._archive.name, files_below, lambda p: read(root + p), not_included)
        return self._choose_split(dataset).below(root)

    def _root(self, paths: list[str]) -> str:
        """Return the folder that was packed, if all members lie in one that chooses nothing."""
        tops = {path[: path.find("/") + 1] for path in paths}
        top = tops.pop() if len(tops) == 1 else ""
        is_subset = top == f"{self._options.subset}/"
        is_split = split_of_path(top, canonical(self._options.split)) or "=" in top
        if is_split and any(split_of_path(path[len(top) :]) for path in paths):
            # As in train_and_test/test.csv, where the outer name is not the split's.
            is_split = canonical(top[:-1]) == split_of_path(top) or "=" in top
        return "" if is_subset or is_split else top

    def _choose_split(self, dataset: Dataset) -> Choice:
        """Choose the split's members. An archive of one other split is like a file of that."""
        options = self._options
        try:
            return dataset.choose(options)
        except NoSuchSplitError as error:
            is_default = options.split == TRAIN
            is_narrowed = len(error.found) == 1 or options.include or options.exclude
            if self._archive.membership is None and not (is_default and is_narrowed):
                raise InputError(error.problem, error.remedy) from None
        choice = dataset.choose(replace(options, split=EVERY_SPLIT))
        if self._archive.membership is None:  # the user has named it, as in --val test.zip
            return choice
        # Another file of the folder around it may hold the split.
        reason = f"not in the split {options.split}; see --split all"
        return Choice({}, choice.left_out | dict.fromkeys(choice.chosen, reason))
