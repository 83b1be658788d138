"""What a format has to provide to be read."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar

from tokenmill.corpus.content import Content
from tokenmill.corpus.inputs import InputFile
from tokenmill.corpus.records import Unit
from tokenmill.recipe import Reading
from tokenmill.text.cuts import Cutter

# Large enough to make Python's share of the work small, small enough to stay in the CPU's cache.
UNIT_BYTES = 1 << 21


class Reader(ABC):
    """Plans a file into units. `may_cut` says whether a unit may end inside a document."""

    suffixes: ClassVar[tuple[str, ...]] = ()

    def __init__(self, options: Reading, cutter: Cutter, may_cut: bool) -> None:
        self.options, self.cutter, self.may_cut = options, cutter, may_cut
        self.unit_bytes = UNIT_BYTES
        self.probe_bytes = min(UNIT_BYTES, 1 << 15)

    def recognizes(self, head: bytes, suffix: str) -> bool:
        """Whether a file whose suffix no format claims is of this one, by its first bytes."""
        return False

    @abstractmethod
    def units(self, file: InputFile, content: Content) -> Iterator[Unit]: ...
