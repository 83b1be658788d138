"""Checking a data set against its manifest, and its files against each other."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
import xxhash

from tokenmill.arrays.spans import Offsets
from tokenmill.arrays.tokens import main_ids
from tokenmill.catalog import LAYOUTS
from tokenmill.dataset import hashing
from tokenmill.dataset.layouts.base import require, require_size
from tokenmill.dataset.manifest import MANIFEST_FILE, REMEDY, Manifest, Shard, has_own_hash
from tokenmill.dataset.origins import open_origins
from tokenmill.dataset.scanning import Scanner
from tokenmill.dataset.stored_tokenizer import stored_tokenizer
from tokenmill.errors import InputError, reading
from tokenmill.runtime.progress import Progress
from tokenmill.runtime.workers import Workers
from tokenmill.storage.folders import Folder

_PROBLEMS_SHOWN = 20


@dataclass
class Verifier:
    """Checks one data set."""

    folder: Folder
    manifest: Manifest
    workers: Workers
    progress: Progress
    loads_tokenizer: bool = True  # and not only checks its files' hashes
    problems: list[str] = field(default_factory=list)

    def check(self) -> None:
        """Raise an error that names the damaged files, if there are any."""
        if problems := self.run():
            shown = problems[:_PROBLEMS_SHOWN]
            if len(problems) > len(shown):
                shown.append(f"and {len(problems) - len(shown):,} more")
            raise InputError("; ".join(shown), REMEDY)

    def run(self) -> list[str]:
        """Return a problem for each damaged file. Contents are only checked if all hashes hold."""
        if self.manifest.version > 1 or self.manifest.hash:
            holds = has_own_hash(self.folder.read(MANIFEST_FILE))
            require(holds, self.folder, MANIFEST_FILE, "does not have the hash that it states")
        self._check_hashes()
        if not self.problems:
            if self.loads_tokenizer:
                self._passes(stored_tokenizer, self.folder, self.manifest)
            for origins in open_origins(self.folder, self.manifest):
                self._passes(origins.verify)
            self._check_shards()
        return self.problems

    def _passes(self, check: Callable[..., object], *arguments: object) -> bool:
        """Run a check, and note its error as a problem."""
        try:
            with reading(self.folder):
                check(*arguments)
        except InputError as error:
            self.problems.append(error.problem)
            return False
        return True

    def _check_hashes(self) -> None:
        files = {
            name: record
            for name, record in self.manifest.files.items()
            if self._passes(require_size, self.folder, name, record.bytes)
        }
        block_starts = {
            name: range(0, record.bytes, hashing.BLOCK_BYTES) for name, record in files.items()
        }

        def digest(block: tuple[str, int]) -> bytes:
            name, start = block
            stop = min(start + hashing.BLOCK_BYTES, files[name].bytes)
            with reading(self.folder / name):
                return xxhash.xxh3_128_digest(self.folder.read(name, start, stop))

        total = sum(record.bytes for record in files.values())
        self.progress.start("Checking hashes", total, "bytes")
        blocks = ((name, start) for name in files for start in block_starts[name])
        digests = self.workers.map(digest, blocks)
        done = 0
        for name, record in files.items():
            if hashing.hash_of_blocks(islice(digests, len(block_starts[name]))) != record.hash:
                self.problems.append(f"{self.folder / name} does not have the manifest's hash")
            done += record.bytes
            self.progress.update(done)

    def _check_shards(self) -> None:
        shards = [shard for split in self.manifest.splits.values() for shard in split.shards]
        self.progress.start("Checking tokens", len(shards), "shards")
        checked = self.workers.map(lambda shard: self._passes(self._check_shard, shard), shards)
        for done, _ in enumerate(checked, 1):
            self.progress.update(done)
        self.problems.sort()

    def _check_shard(self, shard: Shard) -> None:
        scanner = Scanner(self.folder, self.manifest)
        LAYOUTS[self.manifest.layout].verify(scanner.folder, shard, self.manifest.item)
        self._check_offsets(shard, scanner)
        self._check_ids(shard, scanner)
        if self.manifest.has_masks:
            self._check_masks(shard, scanner)

    def _check_masks(self, shard: Shard, scanner: Scanner) -> None:
        """See that each token has a 0 or a 1, and that each conversation has something to train."""
        unread = scanner.borders(shard, with_last=True)
        ends = np.empty(0, np.int64)
        start = trained = trained_at_last_end = 0
        for step in filter(len, scanner.masks(shard)):
            require(step.max() <= 1, self.folder, shard.tokens, "has a mask that is not 0 or 1")
            stop = start + len(step)
            while (not len(ends) or ends[-1] <= stop) and (more := next(unread, None)) is not None:
                ends = np.append(ends, more)
            totals = trained + np.cumsum(step, dtype=np.int64)
            at_ends = np.append(trained_at_last_end, totals[ends[ends <= stop] - start - 1])
            problem = "has a conversation with nothing to train"
            require(np.diff(at_ends).all(), self.folder, shard.tokens, problem)
            ends, start = ends[ends > stop], stop
            trained, trained_at_last_end = int(totals[-1]), int(at_ends[-1])
        problem = "has a mask of another length"
        require(start == shard.token_count, self.folder, shard.tokens, problem)

    def _check_offsets(self, shard: Shard, scanner: Scanner) -> None:
        name = str(shard.offsets)
        first = None
        offsets = np.empty(0, np.int64)
        for step in scanner.offsets(shard):
            offsets = np.append(offsets[-1:], step)
            first = offsets[0] if first is None else first
            goes_on = (offsets[1:] >= offsets[:-1]).all()
            require(goes_on, self.folder, name, "has offsets that go back")
        spans_tokens = (first, offsets[-1]) == (0, shard.token_count)
        require(spans_tokens, self.folder, name, "does not span the shard's tokens")

    def _check_ids(self, shard: Shard, scanner: Scanner) -> None:
        """See that every id is in the vocabulary, and that the separators are in their places."""
        tokenizer = self.manifest.tokenizer
        limits = list(self.manifest.columns.values()) or tokenizer.vocab_size
        unread = self._separator_offsets(shard, scanner)
        waiting = np.empty(0, np.int64)
        start = 0
        for step in filter(len, scanner.ids(shard)):
            stop = start + len(step)
            is_inside = step.min() >= 0 and (step.max(axis=0) < limits).all()
            require(is_inside, self.folder, shard.tokens, "has an id outside the vocabulary")
            while not len(waiting) or waiting[-1] < stop:
                more = next(unread, None)
                if more is None:
                    break
                waiting = np.append(waiting, more)
            is_due = waiting < stop
            are_separators = main_ids(step)[waiting[is_due] - start] == tokenizer.separator_id
            problem = "has a document that lacks its separator"
            require(are_separators.all(), self.folder, str(shard.offsets), problem)
            waiting = waiting[~is_due]
            start = stop

    def _separator_offsets(self, shard: Shard, scanner: Scanner) -> Iterator[Offsets]:
        """Yield where separators have to be. Cuts between shards, splits or rows leave none."""
        manifest = self.manifest
        if manifest.tokenizer.separator_id is None or manifest.packing:
            return
        # The first piece may lack its start, and the last its end, so only inner borders are sure.
        if LAYOUTS[manifest.layout].separator_first:
            yield from scanner.borders(shard, with_last=False)
        else:
            may_be_cut = shard.continues or manifest.validation in ("tail", "last")
            yield from (ends - 1 for ends in scanner.borders(shard, with_last=not may_be_cut))
