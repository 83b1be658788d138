"""One pair on its way through the transforms."""

from collections.abc import Callable
from dataclasses import dataclass

from tokenmill.opennmt.features import Features, origins


@dataclass(slots=True)
class Example:
    """Two spaces in a row leave an empty token, which filters count as they do in training."""

    line: int
    src: list[str]
    tgt: list[str] | None = None
    features: list[Features] | None = None  # those of each source token

    @property
    def sides(self) -> list[list[str]]:
        return [self.src] if self.tgt is None else [self.src, self.tgt]

    def set_source(self, tokens: list[str]) -> None:
        """Replace the source by tokens that were made from it."""
        if self.features and tokens != self.src:
            self.features = [self.features[index] for index in origins(self.src, tokens)]
        self.src = tokens

    def rewrite(self, source: Callable[[str], str], target: Callable[[str], str]) -> None:
        """Change each side as a line of text."""
        self.set_source(source(" ".join(self.src)).split(" "))
        if self.tgt is not None:
            self.tgt = target(" ".join(self.tgt)).split(" ")


class BadExample(Exception):
    """Raised with a line's number, a side, a problem and a remedy. The pipeline knows the file."""
