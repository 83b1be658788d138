"""Line-aligned files, and the names of the languages of translation data."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from tokenmill.arrays.spans import Spans
from tokenmill.arrays.texts import Texts
from tokenmill.corpus.inputs.content import Content, suffix_of
from tokenmill.corpus.readers.lines import LineReader, lone_cr_warning, without_cr
from tokenmill.corpus.records import Location, Locations, Pace, ReadTask, Records
from tokenmill.errors import InputError
from tokenmill.storage.files import InputFile

_FIT_FOR_FILE_NAME = re.compile(r"[\w-]{1,20}", re.ASCII)
UNNAMED_PAIR = ("src", "tgt")


def language_names(names: Sequence[str]) -> tuple[str, ...]:
    """Return the names if they differ and can be part of a file's name, or else generic ones."""
    are_distinct = len(set(names)) == len(names)
    if are_distinct and all(map(_FIT_FOR_FILE_NAME.fullmatch, names)):
        return tuple(names)
    if len(names) == 2:
        return UNNAMED_PAIR
    return tuple(str(number) for number in range(len(names)))


def languages_of_files(pairs: Sequence[Sequence[InputFile]]) -> tuple[str, ...]:
    """Name the languages by the extensions, as in train.en and train.vi, if all pairs agree."""
    extensions = {tuple(suffix_of(file.name)[1:] for file in pair) for pair in pairs}
    return language_names(extensions.pop() if len(extensions) == 1 else ("", ""))


def parallel_tasks(
    pair: Sequence[InputFile], encoding: str | None, task_bytes: int, pace: Pace | None
) -> Iterator[ReadTask]:
    """Plan the read tasks of two files that are read in step. They must have as many lines."""
    name = " and ".join(file.name for file in pair)
    with (
        Content(pair[0], encoding, pace=pace) as source,
        Content(pair[1], encoding, pace=pace) as target,
    ):
        sources = LineReader(source, task_bytes // 2)
        targets = LineReader(target, task_bytes // 2)
        warnings = (lone_cr_warning(each.name, each.text.head) for each in (source, target))
        warning = next(filter(None, warnings), None)
        while count := min(sources.ready(), targets.ready()):
            is_first = sources.taken == 0
            read = partial(_read_pairs, name, sources.take(count), targets.take(count), warning)
            warning = None
            yield ReadTask(read, source.progress() + target.progress(), is_first)
        source_lines = sources.count_all()
        target_lines = targets.count_all()
    if source_lines != target_lines:
        raise InputError(
            f"{source.name} has {source_lines:,} lines, but {target.name} has {target_lines:,}",
            "Parallel files need the same number of lines; only LF ends a line.",
        )


def _read_pairs(name: str, sources: Spans, targets: Spans, warning: str | None) -> list[Records]:
    texts = Texts.of(without_cr(sources), without_cr(targets))
    records = Records(
        texts, lambda index, _: Location(name, index + 1), length=len(texts), warning=warning
    )
    records.locate_all = partial(Locations.counting, name, len(texts))
    return [records]
