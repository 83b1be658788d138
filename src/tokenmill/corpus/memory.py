"""Documents from a Python iterable, which is consumed once, on the caller's thread."""

from collections.abc import Iterable, Iterator
from functools import partial

from tokenmill.corpus import reader
from tokenmill.corpus.records import Fault, Place, Records, Unit
from tokenmill.spans import Spans

_OVERHEAD_BYTES = 32  # of a Python object, so that many tiny texts fill a unit too


def memory_units(texts: Iterable[object]) -> Iterator[Unit]:
    group: list[bytes] = []
    faults: dict[int, Fault] = {}
    size, first = 0, True
    for text in texts:
        if isinstance(text, str):
            # A lone surrogate is then reported as invalid UTF-8, under the same policy.
            text = text.encode(errors="surrogatepass")
        elif not isinstance(text, bytes | bytearray):
            reason = "null text" if text is None else "not text"
            faults[len(group)] = Fault(reason, f"this is {type(text).__name__}, not str or bytes")
            text = b""
        group.append(bytes(text))
        size += len(text) + _OVERHEAD_BYTES
        if size >= reader.UNIT_BYTES:
            yield Unit(partial(_read, group, faults), size, first)
            group, faults, size, first = [], {}, 0, False
    yield Unit(partial(_read, group, faults), size, first)


def _read(texts: list[bytes], faults: dict[int, Fault]) -> list[Records]:
    return [Records(Spans.of(texts), lambda i, _: Place("texts", i, "index"), faults, len(texts))]
