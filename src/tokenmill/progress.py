"""How a job tells how far it has come."""

from typing import Literal

Measure = Literal["bytes", "merges"]


class Progress:
    """Shows nothing; `tokenmill.terminal` has the kinds that do."""

    def start(self, stage: str, total: int | None, measure: Measure) -> None:
        """Begin a stage, and end the one before."""

    def update(self, done: int) -> None:
        """Say how much of the present stage is done."""

    def close(self) -> None:
        """End the last stage."""
