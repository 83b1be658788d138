"""What the reader of an input format has to provide, and what it is told."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from tokenmill.corpus.inputs.content import Content
from tokenmill.corpus.records import ReadTask
from tokenmill.recipe.read_options import ReadOptions
from tokenmill.text.cuts import Cutter

if TYPE_CHECKING:
    from tokenmill.corpus.filters.conditions import Condition


@dataclass(eq=False, repr=False)
class ReadRequest:
    """What a job wants of its readers."""

    options: ReadOptions
    cutter: Cutter
    task_bytes: int  # about how much input a read task should have
    may_cut: bool  # whether a read task may end inside a document
    other_fields: tuple[str, ...]  # those that the filters need, besides the text
    condition: "Condition | None"  # a reader may skip what cannot meet it
    bytes_wanted: Callable[[], float]  # about how many more stored bytes are worth fetching
    temp_dir: Path | None = None  # for a copy of a stream, if its format has to seek

    @property
    def fields(self) -> list[str]:
        """All fields to read, each of them once, with the text fields first."""
        return list(dict.fromkeys(self.options.text_field + self.other_fields))


class Reader(ABC):
    """Recognizes the files of one format, and divides each into read tasks."""

    # What the files of a binary format may begin with. A text format has none.
    magic: ClassVar[tuple[bytes, ...]] = ()
    suffixes: ClassVar[tuple[str, ...]] = ()
    has_fields: ClassVar[bool] = True  # among which --text-field chooses

    def __init__(self, request: ReadRequest) -> None:
        self.request = request
        self.options = request.options
        self.cutter = request.cutter
        self.task_bytes = request.task_bytes

    def recognizes(self, head: bytes, suffix: str) -> bool:
        """Tell whether a file is in this format. A text format's `head` is decoded to UTF-8."""
        return suffix in self.suffixes

    @abstractmethod
    def tasks(self, content: Content) -> Iterator[ReadTask]:
        """Yield a file's read tasks in order. They may run after `content` is closed.

        What the reader decides about the file, such as its delimiter, goes in `content.details`.
        """
