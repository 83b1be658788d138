"""Which files of a folder are its data. The rule is the same on a disk, at a URL and in an archive.

It is close to that of `datasets`: a card's `configs` decide, or else the files' names.
"""

import posixpath
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from tokenmill.catalog import READERS
from tokenmill.corpus.inputs import names
from tokenmill.corpus.inputs.card import CARD, Subset, read_subsets
from tokenmill.corpus.inputs.companions import METADATA, check_delta_log, find_companions
from tokenmill.corpus.inputs.content import suffix_of
from tokenmill.corpus.inputs.splits import (
    EVERY_SPLIT,
    OTHER_SPLIT,
    TRAIN,
    NamedSplits,
    canonical,
    list_choices,
)
from tokenmill.errors import InputError, UsageError
from tokenmill.frozen import frozen_value
from tokenmill.recipe.read_options import ReadOptions
from tokenmill.storage.decoding import to_utf8
from tokenmill.storage.files import InputFile, Membership, printable_path
from tokenmill.storage.globs import fixed_folder, path_glob, path_order

NOT_IN_SUBSET = "not in this subset"
ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.zst", ".tar.xz", ".tar.bz2")
IN_NO_SPLIT = Membership()


class NoSuchSplitError(UsageError):
    """A data set lacks the split that was asked for. `found` are those that it has."""

    found: Collection[str] = ()


@dataclass
class Choice:
    """The files of a folder that are read, in order, and why each other one is not."""

    chosen: dict[str, Membership]
    left_out: dict[str, str] = field(default_factory=dict)

    def below(self, prefix: str) -> "Choice":
        """Return the same choice, with a folder before each path."""
        if not prefix:
            return self
        return Choice(
            {prefix + path: membership for path, membership in self.chosen.items()},
            {prefix + path: reason for path, reason in self.left_out.items()},
        )

    def member(self, path: str, file: InputFile) -> InputFile:
        """Return a chosen file with what the choice has found out about it."""
        # `_replace` takes several times as long, and a folder may have millions of files.
        name, store, size, named, version, _ = file
        return InputFile(name, store, size, named, version, self.chosen[path])


@frozen_value
class Dataset:
    """A folder, repository or archive that may be laid out in subsets and splits."""

    name: str
    # Gives the path and size of each file below one of its folders, "" for the top.
    list_files: Callable[[str], Mapping[str, int]]
    # Gives a small file's bytes, or None if it is not there.
    read: Callable[[str], bytes | None]
    # The files that are not listed because of --include. They still tell how it was saved.
    not_included: Collection[str] = ()
    lists_quickly: bool = True  # if not, the files outside the subset's folders are never found

    def choose(self, options: ReadOptions) -> Choice:
        """Choose the files of the subset and split that the options ask for."""
        subset = self._find_subset(options.subset)
        if subset and subset.data_files:
            choice = self._by_globs(subset, options)
        else:
            choice = self._by_names(subset.folder if subset else options.subset or "", options)
        if self.lists_quickly and (subset or options.subset):
            _count_the_rest(self.list_files(""), choice)
        if subset and subset.field and not options.records:
            for path, membership in choice.chosen.items():
                choice.chosen[path] = membership._replace(records=subset.field)
        self._warn_of_twins(choice)
        return choice

    @cached_property
    def _card(self) -> str:
        return to_utf8(self.read(CARD) or b"").decode(errors="replace")

    def _find_subset(self, name: str | None) -> Subset | None:
        """Return the card's subset of this name, or its default. None if the card declares none."""
        subsets = {subset.config_name: subset for subset in read_subsets(self._card, self.name)}
        if not subsets:
            return None
        if name is not None:
            if name not in subsets:
                remedy = list_choices("--subset", name, subsets)
                raise UsageError(f"{self.name} has no subset {name!r}", remedy)
            return subsets[name]
        for subset in subsets.values():
            if subset.default or subset.config_name == "default" or len(subsets) == 1:
                return subset
        raise UsageError(f"{self.name} has several subsets", list_choices("--subset", "", subsets))

    def _by_globs(self, subset: Subset, options: ReadOptions) -> Choice:
        """Choose the files that the card names for the split, each of them once."""
        globs = subset.globs_by_split()
        splits = [split for split in globs if options.split in (split, EVERY_SPLIT)]
        if not splits:
            splits = [split for split in globs if canonical(split) == canonical(options.split)]
        if not splits:
            raise self._no_such_split(options.split, globs)
        choice = Choice({})
        listed: dict[str, int] = {}
        for split in splits:
            for glob in globs[split]:
                files = self.list_files(fixed_folder(glob))
                listed |= files
                matches = _data_files_matching(glob, files)
                if not matches and not (options.include or options.exclude):
                    raise InputError(
                        f"{self.name}: its card names {glob}, but no such file is there",
                        "Fetch it, or name the files with a glob.",
                    )
                choice.chosen |= dict.fromkeys(matches, Membership(split))
        if self.lists_quickly:
            listed |= self.list_files("")
        others = [path for path in listed if path not in choice.chosen]
        for split_globs in globs.values():
            for glob in split_globs:
                choice.left_out |= dict.fromkeys(_data_files_matching(glob, others), OTHER_SPLIT)
        _count_the_rest(others, choice)
        return choice

    def _by_names(self, folder: str, options: ReadOptions) -> Choice:
        """Choose among the files below a folder by what their names say."""
        files = self.list_files(folder)
        if options.subset and not files:
            raise UsageError(f"{self.name} has no subset {options.subset!r}", "Check --subset.")
        prefix = posixpath.join(folder, "")
        sizes = {path.removeprefix(prefix): files[path] for path in sorted(files, key=path_order)}
        all_paths = {*sizes, *(p[len(prefix) :] for p in self.not_included if p.startswith(prefix))}

        left_out = dict.fromkeys(filter(names.is_folder_settings, sizes), METADATA)
        if options.input_format != "text":
            check_delta_log(self.name, all_paths, lambda path: self.read(prefix + path))
            for path in left_out:
                del sizes[path]
            left_out |= find_companions(sizes)
            if CARD in files and self._card.startswith("---"):
                left_out[CARD] = METADATA
        data = [path for path in sizes if path not in left_out]
        choice = self._in_split(data, all_paths, options.split)
        return Choice(choice.chosen, left_out | choice.left_out).below(prefix)

    def _in_split(self, paths: Sequence[str], all_paths: Collection[str], split: str) -> Choice:
        """Choose the data files of a split."""
        if split == EVERY_SPLIT:
            return Choice(dict.fromkeys(paths, IN_NO_SPLIT))
        wanted = canonical(split)
        splits = NamedSplits(paths, all_paths, wanted)
        left_out = splits.left_out()
        chosen = [path for path in paths if path not in left_out]
        if wanted in splits.found:
            membership = Membership(wanted) if splits.decide else IN_NO_SPLIT
            return Choice(dict.fromkeys(chosen, membership), left_out)
        if wanted != TRAIN:  # which may yet be inside an archive
            unnamed = (path for path in paths if path not in splits.of_file)
            chosen = [path for path in unnamed if path.lower().endswith(ARCHIVE_SUFFIXES)]
            for path in chosen:
                del left_out[path]
        if not chosen and (left_out or wanted != TRAIN):
            raise self._no_such_split(split, sorted(splits.found))
        return Choice(dict.fromkeys(chosen, IN_NO_SPLIT), left_out)

    def _no_such_split(self, split: str, found: Collection[str]) -> NoSuchSplitError:
        remedy = list_choices("--split", split, [*found, EVERY_SPLIT])
        error = NoSuchSplitError(f"{self.name} has no split {split!r}", remedy)
        error.found = list(found)
        return error

    def _warn_of_twins(self, choice: Choice) -> None:
        """Give a warning to the first file that seems to come again in another format."""
        if len({path.rpartition(".")[2] for path in choice.chosen}) == 1:
            return
        record_files = list(filter(names.record_file_test(), choice.chosen))
        if len({path.rpartition(".")[2] for path in record_files}) == 1:
            return
        first_of_name: dict[tuple[str, ...], str] = {}
        for path in record_files:
            *folders, name = path.split("/")
            stem = name[: name.lower().rindex(suffix_of(name))]
            # Each format may have a folder of its own, as in csv/train.csv.
            key = (*(folder for folder in folders if folder not in READERS), stem)
            twin = first_of_name.setdefault(key, path)
            if twin != path:
                warning = (
                    f"{self.name}: {printable_path(twin)} and {printable_path(path)} are both "
                    "read, but seem to hold the same records; choose one with "
                    f"--include '*{name.removeprefix(stem)}'"
                )
                choice.chosen[twin] = choice.chosen[twin]._replace(warning=warning)
                return


def _data_files_matching(glob: str, paths: Collection[str]) -> list[str]:
    matches = filter(path_glob(glob).fullmatch, paths)
    return sorted((path for path in matches if not names.is_metadata(path)), key=path_order)


def _count_the_rest(paths: Collection[str], choice: Choice) -> None:
    """Give a reason to each of the files that a subset has passed over."""
    for path in paths:
        if path not in choice.chosen and path not in choice.left_out:
            choice.left_out[path] = METADATA if names.is_metadata(path) else NOT_IN_SUBSET
