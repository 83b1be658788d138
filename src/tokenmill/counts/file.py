"""Count files: Parquet with the columns `word` and `count`, and the rules in its metadata."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import numpy as np

from tokenmill.arrays.spans import Spans
from tokenmill.counts.table import CHUNK_WORDS, CountsTable
from tokenmill.errors import InputError, reading
from tokenmill.storage.folders import PathLike
from tokenmill.text.added_tokens import AddedToken
from tokenmill.text.patterns import pattern_for, pre_tokenizers_of
from tokenmill.text.rules import TextRules
from tokenmill.text.spacing import SPACINGS

FORMAT_VERSION = 1
_STAMP_KEY = b"tokenmill"
_COUNT_AGAIN = "Make it again with `tokenmill count`."


class _Stamp(msgspec.Struct):
    """What a count file says about itself, in its Parquet metadata."""

    version: int
    regex: str | None = None
    unicode: str = "16.0"
    normalizers: list[str] = []
    spacing: str = "PLAIN"
    eos: str | None = None
    specials: list[str] = []
    recipe: dict[str, Any] | None = None


def write_counts(
    table: CountsTable, file: BinaryIO, recipe: dict[str, Any] | None = None, threads: int = 1
) -> None:
    """Write a table, the commonest words first, with the recipe that made it if there is one."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    rules = table.rules
    stamp = _Stamp(
        FORMAT_VERSION,
        rules.pattern.regex,
        normalizers=[*rules.normalizers],
        spacing=rules.spacing.name,
        eos=rules.eos,
        specials=[*rules.specials],
        recipe=recipe,
    )
    schema = pa.schema(
        {"word": pa.large_binary(), "count": pa.uint64()},
        {_STAMP_KEY: msgspec.json.encode(stamp)},
    )
    with pq.ParquetWriter(
        file, schema, compression="zstd", use_dictionary=["count"], write_page_checksum=True
    ) as writer:
        for group in _row_groups(table, threads):
            # Arrow's own conversions of NumPy arrays import pandas, which is large and slow.
            buffers = [None, pa.py_buffer(group.counts)]
            counts = pa.Array.from_buffers(pa.uint64(), len(group), buffers)
            columns = [group.words.to_arrow(), counts]
            writer.write_table(pa.Table.from_arrays(columns, schema=schema))


def _row_groups(table: CountsTable, threads: int) -> Iterator[CountsTable]:
    """Cut the ranked rows where a table in memory would be cut, however its chunks arrive."""
    unfinished: list[CountsTable] = []
    for chunk in table.ranked_chunks(threads):
        *groups, last = CountsTable.concatenate([*unfinished, chunk], table.rules).chunks()
        yield from groups
        unfinished = [last]
    yield from unfinished


@contextmanager
def _count_file(path: PathLike) -> Iterator[tuple[Any, TextRules]]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with reading(path), Path(path).expanduser().open("rb") as file:
        try:
            parquet = pq.ParquetFile(
                file, page_checksum_verification=True, buffer_size=1 << 20, pre_buffer=False
            )
            yield parquet, _read_stamp(path, parquet.schema_arrow.metadata or {})
        except (pa.ArrowException, OSError, KeyError, msgspec.DecodeError) as error:
            raise InputError(
                f"{path} is cut off, damaged or not a count file ({error})", _COUNT_AGAIN
            ) from error
    pa.default_memory_pool().release_unused()


def read_rules(path: PathLike) -> TextRules:
    """Read the rules by which a count file's words were made."""
    with _count_file(path) as (_, rules):
        return rules


def read_chunks(path: PathLike) -> Iterator[CountsTable]:
    """Read a count file a bounded number of rows at a time."""
    with _count_file(path) as (parquet, rules):
        for group in range(parquet.num_row_groups):
            columns = ["word", "count"]
            for batch in parquet.iter_batches(CHUNK_WORDS, [group], columns, use_threads=False):
                words, counts = batch["word"], batch["count"].cast("uint64")
                if words.null_count or counts.null_count:
                    raise InputError(f"{path} has null words or counts", _COUNT_AGAIN)
                values = np.frombuffer(
                    counts.buffers()[1], np.uint64, len(counts), 8 * counts.offset
                )
                yield CountsTable(Spans.from_arrow(words), values, rules)


def is_foreign(path: Path) -> bool:
    """Tell whether the file at `path` is something other than a count file."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        return path.stat().st_size > 0 and _STAMP_KEY not in (pq.read_schema(path).metadata or {})
    except (pa.ArrowException, OSError):
        return True


def _read_stamp(path: PathLike, metadata: Mapping[bytes, bytes]) -> TextRules:
    if _STAMP_KEY not in metadata:
        raise InputError(f"{path} is not a count file", "Make one with `tokenmill count`.")
    stamp = msgspec.json.decode(metadata[_STAMP_KEY], type=_Stamp)
    if stamp.version > FORMAT_VERSION:
        raise InputError(f"{path} has format version {stamp.version}", "Upgrade tokenmill.")
    added = tuple(map(AddedToken, stamp.specials))
    steps = pre_tokenizers_of(pattern_for(stamp.regex))
    return TextRules(steps, tuple(stamp.normalizers), SPACINGS[stamp.spacing], added, stamp.eos)
