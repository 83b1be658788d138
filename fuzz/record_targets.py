"""Damaged JSON layouts, CSV dialects, TMX, WET and archives, read whole and in small tasks."""

import gzip
import io
import json
from dataclasses import replace
from functools import cache
from pathlib import Path
from unittest.mock import patch

from warcio.warcwriter import WARCWriter

import tokenmill
from containers import COMPRESSORS, delimited, jsonl, tarred, zipped
from damage import ROWS, TEXTS
from tokenmill.runtime import sizes

_UNIT = """<tu><tuv xml:lang="en"><seg>a &amp; <hi>b</hi></seg></tuv>
<tuv lang="de"><seg><![CDATA[ö]]></seg></tuv></tu>"""


def _wet():
    writer = WARCWriter(stream := io.BytesIO(), gzip=False)
    for page in map(str.encode, TEXTS[:3]):
        headers = {"WARC-Record-ID": "<urn:page>", "WARC-Date": "2025-01-01T00:00:00Z"}
        record = writer.create_warc_record(
            "urn:page", "conversion", io.BytesIO(page), len(page), warc_headers_dict=headers
        )
        writer.write_record(record)
    return stream.getvalue()


@cache
def sound_files():
    """Return each file's name, its content, and the options that read it."""
    layouts = {
        "data": {"version": 1, "data": ROWS},
        "*": {f"id{row['n']}": row for row in ROWS},
        ".": {"text": TEXTS, "n": list(range(len(TEXTS)))},
        "a.b": {"a": {"b": TEXTS}},
    }
    files = [
        ("a.json", json.dumps(value, indent=indent).encode(), {"records": path})
        for path, value in layouts.items()
        for indent in (None, 1)
    ]
    cells = [{"n": n, "text": f'{text[:30]}; "so", \\ it\tis'} for n, text in enumerate(TEXTS)]
    escaped = delimited(cells, doublequote=False, escapechar="\\")
    memory = f'<?xml version="1.0"?>\n<tmx><header srclang="en"/><body>{_UNIT * 5}</body></tmx>'
    members = {
        "data/train.jsonl": jsonl(ROWS),
        "data/test.jsonl": jsonl(ROWS[:1]),
        "README.md": b"a",
    }
    return [
        *files,
        *(("a.csv", delimited(cells, delimiter), {}) for delimiter in ",;|\t"),
        ("a.csv", escaped, {}),
        ("a.csv", escaped, {"quoting": "backslash"}),
        ("a.csv", b"A title\n\n" + delimited(cells, lineterminator="\n"), {}),
        ("a.csv", b"n, text\n" + b'1, "a, b"\n2, NULL\n' * 9, {}),
        ("a.csv", delimited(cells).decode().encode("utf-16"), {}),
        ("a.tsv", b'1\t"grain\n' * 20, {"columns": "n,text", "quoting": "none"}),
        ("a.tmx", memory.encode(), {"text_field": "de"}),
        ("a.wet", _wet(), {}),
        ("a.zip", zipped(members), {}),
        (
            "a.tar",
            tarred({"inner.zip": zipped(members), "b.jsonl.gz": gzip.compress(jsonl(ROWS))}),
            {},
        ),
    ]


def _words(name, task_bytes, options):
    """Return the words with their counts, or None if the file is refused."""
    with patch.object(sizes, "_DEFAULT", replace(sizes.default_sizes(), task_bytes=task_bytes)):
        try:
            return list(tokenmill.count(name, workers=1, **options).items())
        except tokenmill.TokenmillError:
            return None


def records(choices):
    name, data, options = choices.among(sound_files())
    options = options | {"on_error": choices.among(["fail", "skip", "replace"])}
    pack = choices.among([bytes] * 6 + [*COMPRESSORS.values()])
    if name == "a.json" and choices.below(2):
        data = json.dumps(choices.damage_value(json.loads(data))).encode()
    else:
        data = choices.damage(data)
    Path(name).write_bytes(pack(data))
    assert _words(name, 200, options) == _words(name, 1 << 20, options), "small tasks differ"
