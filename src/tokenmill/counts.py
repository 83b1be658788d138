"""How often each word occurs: all that a trainer needs to know about a corpus."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from tokenmill import _native
from tokenmill.errors import InputError, UsageError, reading
from tokenmill.options import convert_all, options_of
from tokenmill.output import PathLike, output_file, staged
from tokenmill.recipe.schema import Recipe
from tokenmill.spans import Spans
from tokenmill.text.added_tokens import AddedToken
from tokenmill.text.patterns import pattern_for
from tokenmill.text.rules import TextRules, to_utf8
from tokenmill.text.spacing import Spacing
from tokenmill.workers import interruptible

FORMAT_VERSION = 1
_ROWS_PER_GROUP = 1 << 19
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


@dataclass(frozen=True, eq=False, repr=False)
class WordCounts:
    """Words with 64-bit counts, and the rules by which they were split. `a + b` adds two."""

    _words: Spans  # in no particular order
    _counts: NDArray[np.uint64]
    _rules: TextRules

    def __post_init__(self) -> None:
        # Then no pair's count can overflow.
        if (self._counts * self._words.lengths.astype(float)).sum() >= 2.0**63:
            raise InputError(
                "the counts stand for more than 2^63 bytes of text", "Scale them down."
            )

    @classmethod
    def from_dict(cls, counts: Mapping[str, int] | Mapping[bytes, int], **options: object) -> Self:
        """Take counts made elsewhere. The options say how they were split, as for `count`."""
        rules = TextRules.of(Recipe(**convert_all(options, options_of(Recipe, ["rules"]))))
        if not all(isinstance(n, int | np.integer) and 0 <= n < 2**63 for n in counts.values()):
            raise InputError("a count must be a whole number from 0 to 2^63 - 1")
        words = Spans.of([to_utf8(word, "a word") for word in counts])
        return cls._sum([cls(words, np.array(list(counts.values()), np.uint64), rules)])

    @classmethod
    def _from_counter(cls, counter: _native.WordCounter, rules: TextRules) -> Self:
        data, offsets, counts = counter.finish()
        words = Spans.between(data, offsets)
        spaced = data[words.starts] == ord(" ")
        if rules.spacing is Spacing.DROPPED and spaced.any():
            return cls._sum([cls(Spans(data, words.starts + spaced, words.ends), counts, rules)])
        return cls(words, counts, rules)

    @classmethod
    def _sum(cls, tables: Iterable["WordCounts"]) -> Self:
        counter, rules, total = _native.WordCounter(), None, 0
        for table in tables:
            rules = _combine(rules or table._rules, table._rules)
            if (total := total + table.total) >= 2**63:
                raise InputError("the counts add up to more than 2^63", "Scale them down.")
            counter.add(table._words, table._counts)
        if rules is None:
            raise UsageError("no counts were given")
        data, offsets, counts = counter.finish()
        return cls(Spans.between(data, offsets), counts, rules)

    def __len__(self) -> int:
        return len(self._counts)

    def __add__(self, other: "WordCounts") -> "WordCounts":
        return self._sum([self, other]) if isinstance(other, WordCounts) else NotImplemented

    def __radd__(self, zero: int) -> "WordCounts":
        """So that `sum` works."""
        return self if zero == 0 else NotImplemented

    def __repr__(self) -> str:
        return f"<WordCounts: {len(self):,} distinct of {self.total:,}, {self._rules.pattern}>"

    @property
    def total(self) -> int:
        """The number of words, repeats included."""
        return int(self._counts.sum())

    def items(self) -> Iterator[tuple[bytes, int]]:
        """Each word and its count, the commonest first, ties in byte order."""
        pairs = zip(self._words, self._counts.tolist(), strict=True)
        return iter(sorted(pairs, key=lambda pair: (-pair[1], pair[0])))

    def scaled(self, factor: float) -> "WordCounts":
        """The counts times `factor`, rounded. Words that round to 0 are dropped."""
        if not 0 < factor * max(self.total, 1) < 2**63:
            raise UsageError(f"counts cannot be scaled by {factor}")
        exact = self._counts * np.uint64(factor) if factor == int(factor) else None
        counts = np.rint(self._counts * factor).astype(np.uint64) if exact is None else exact
        return WordCounts(self._words.select(counts > 0), counts[counts > 0], self._rules)

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write Parquet with the columns `word` (bytes) and `count`, in the order of `items`."""
        path = output_file(path)
        with staged(path.parent, [path.name], overwrite, is_foreign) as stage:
            self._write(stage / path.name)

    def _write(self, path: Path, recipe: dict[str, Any] | None = None) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        rules = self._rules
        stamp = _Stamp(
            FORMAT_VERSION,
            rules.pattern.regex,
            normalizers=[*rules.normalizers],
            spacing=rules.spacing.name,
            eos=rules.eos,
            specials=[*rules.specials],
            recipe=recipe,
        )
        table = pa.table({"word": self._words.to_arrow(), "count": self._counts})
        table = interruptible(
            partial(table.sort_by, [("count", "descending"), ("word", "ascending")])
        )
        table = table.replace_schema_metadata({_STAMP_KEY: msgspec.json.encode(stamp)})
        with (
            path.open("wb") as file,
            pq.ParquetWriter(
                file,
                table.schema,
                compression="zstd",
                use_dictionary=["count"],
                write_page_checksum=True,
            ) as writer,
        ):
            for start in range(0, len(table), _ROWS_PER_GROUP):
                writer.write_table(table.slice(start, _ROWS_PER_GROUP))

    @classmethod
    def load(cls, path: PathLike) -> Self:
        import pyarrow as pa
        import pyarrow.parquet as pq

        with reading(path), Path(path).expanduser().open("rb") as file:
            try:
                parquet = pq.ParquetFile(file, page_checksum_verification=True)
                rules = _read_stamp(path, parquet.schema_arrow.metadata or {})
                table = parquet.read(["word", "count"]).combine_chunks()
                words, counts = table["word"].combine_chunks(), table["count"].cast(pa.uint64())
            except (pa.ArrowException, OSError, KeyError, msgspec.DecodeError) as error:
                raise InputError(
                    f"{path} is cut off, damaged or not a count file ({error})", _COUNT_AGAIN
                ) from error
        if words.null_count or counts.null_count:
            raise InputError(f"{path} has null words or counts", _COUNT_AGAIN)
        return cls(Spans.from_arrow(words), counts.to_numpy(), rules)


def is_foreign(path: Path) -> bool:
    """Whether the file at `path` is something other than a count file."""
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
    return TextRules(
        pattern_for(stamp.regex), tuple(stamp.normalizers), Spacing[stamp.spacing], added, stamp.eos
    )


def _combine(first: TextRules, second: TextRules) -> TextRules:
    if first.word_rules != second.word_rules:
        raise InputError(
            f"counts made by {first.word_rules} cannot be added to those by {second.word_rules}",
            "Count all the text with one --pattern, --model and --normalize.",
        )
    return replace(first, added=tuple(dict.fromkeys(first.added + second.added)))
