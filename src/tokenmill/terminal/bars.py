"""Progress on stderr: a live bar in a terminal, and a line now and then in a log."""

import sys
import time
from datetime import timedelta
from typing import TYPE_CHECKING

from tokenmill.progress import Measure, Progress
from tokenmill.quantities import format_size

if TYPE_CHECKING:
    import rich.progress


def terminal_progress() -> Progress:
    return _Bar() if sys.stderr.isatty() else _Lines()


class _Lines(Progress):
    # A short job stays silent, and does not pay for importing Rich.
    first_after, then_every = 5.0, 30.0

    def start(self, stage: str, total: int | None, measure: Measure) -> None:
        self._stage, self._total, self._measure = stage, total, measure
        self._started = time.monotonic()
        self._next = self._started + self.first_after

    def update(self, done: int) -> None:
        now = time.monotonic()
        if now >= self._next:
            self._next = now + self.then_every
            self._show(done, self._describe(done, now - self._started))

    def _show(self, done: int, description: str) -> None:
        print(f"{self._stage}: {description}", file=sys.stderr, flush=True)

    def _describe(self, done: int, seconds: float) -> str:
        amount = format_size if self._measure == "bytes" else "{:,.0f}".format
        rate = done / max(seconds, 1e-3)
        if not self._total or not done:
            return f"{amount(done)}, {amount(rate)}/s"
        left = timedelta(seconds=round(max(0, self._total - done) / rate))
        return f"{amount(done)} of {amount(self._total)}, {amount(rate)}/s, {left} left"


class _Bar(_Lines):
    first_after, then_every = 0.15, 0.1
    _live: "rich.progress.Progress | None" = None

    def _show(self, done: int, description: str) -> None:
        if self._live is None:
            from rich import console, progress

            self._live = progress.Progress(
                progress.TextColumn("{task.description}", "bold"),
                progress.BarColumn(20),
                progress.TextColumn("{task.fields[detail]}"),
                console=console.Console(stderr=True),
                transient=True,
                redirect_stdout=False,
            )
            self._task = self._live.add_task("", total=None, detail="")
            self._live.start()
        self._live.update(
            self._task,
            description=self._stage,
            total=self._total,
            completed=done,
            detail=description,
        )

    def close(self) -> None:
        if self._live:
            self._live.stop()
