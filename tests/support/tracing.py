"""Inputs in many formats, and following an origin back into them without tokenmill's readers."""

import csv
import gzip
import io
import json
import tarfile
import zipfile
from functools import cache
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from samples import EOT, write


def write_inputs(documents):
    """Write `records/`, whose records have an id, and `plain/`, which has text files."""
    rows = [{"id": i, "text": f"{i} {text[:150]}"} for i, text in enumerate(documents)]
    lines = [json.dumps(row) + "\n" * (1 + (row["id"] % 7 == 0)) for row in rows]
    write("records/a.jsonl", "".join(lines[:130] + lines[5:9]))
    write("records/b.jsonl.gz", gzip.compress("".join(lines[130:150]).encode()))
    write("records/c.json", json.dumps(rows[150:180]))
    write("records/d.json", json.dumps(rows[180:200], indent=1))
    pq.write_table(pa.Table.from_pylist(rows[200:250]), "records/e.parquet", row_group_size=6)
    writer = csv.DictWriter(table := io.StringIO(), rows[0])
    writer.writeheader()
    writer.writerows(rows[250:270])
    write("records/f.csv", table.getvalue())
    for first in range(270, 282, 2):
        write(f"records/g/{first}.jsonl", "".join(lines[first : first + 2]))
    with zipfile.ZipFile("records/h.zip", "w") as archive:
        for first in range(282, 288, 2):
            archive.writestr(f"in/{first}.jsonl", "".join(lines[first : first + 2]))
    with tarfile.open("records/i.tar", "w") as archive:
        member = tarfile.TarInfo("all.jsonl")
        member.size = len(data := "".join(lines[288:]).encode())
        archive.addfile(member, io.BytesIO(data))

    texts = [f"{i} {text}".strip() for i, text in enumerate(documents)]
    one_line = EOT.join(" ".join(text.split()) for text in texts[60:80])
    write("plain/a.txt", f"{EOT}".join(["\n\n".join(texts[:30]), *texts[30:60], one_line]))
    write("plain/b.txt", " ".join(" ".join(texts[80:110]).split()) + f"{EOT}end\n")
    for number in range(110, 120):
        write(f"plain/c/{number}.txt", texts[number][:200].strip())


def _content(name):
    path = Path(name)
    archive = next((each for each in path.parents if each.is_file()), None)
    if archive is None:
        data = path.read_bytes()
        return gzip.decompress(data) if name.endswith(".gz") else data
    member = path.relative_to(archive).as_posix()
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive) as opened:
            return opened.read(member)
    with tarfile.open(archive) as opened:
        return opened.extractfile(member).read()


@cache
def _table(data):
    return pq.read_table(pa.BufferReader(data)).to_pylist()


def record_at(origin, documents="file"):
    """Return the record that an origin names, as a dict."""
    data = _content(origin.file)
    if origin.unit == "row":
        return _table(data)[origin.number - 1]
    assert origin.unit == "line"
    lines = data.decode().split("\n")
    rest = "\n".join(lines[origin.number - 1 :])
    if origin.file.endswith(".csv"):
        number, text = next(csv.reader(io.StringIO(rest, newline="")))
        return {"id": number, "text": text}
    if origin.file.endswith(".txt"):
        return {"text": _plain_document(data.decode(), origin, documents)}
    value, _ = json.JSONDecoder().raw_decode(rest.lstrip(" "))
    return value[origin.item] if isinstance(value, list) else value


def _plain_document(text, origin, documents):
    found = []
    line = 1
    for whole in [text] if documents == "file" else text.split("\n"):
        for part in whole.split(EOT):
            if line == origin.number:
                found.append(part if documents == "file" else part.removesuffix("\r"))
            line += part.count("\n")
        line += 1
    return found[origin.item]


def check_origins(dataset, documents="file", is_cut=False):
    """See that every document decodes to its record's text, or to a part of it if it `is_cut`."""
    for index in range(len(dataset)):
        origin = dataset.origin(index)
        record, text = record_at(origin, documents), dataset.text(index)
        assert text.strip("\ufffd") in record["text"] if is_cut else text == record["text"], origin
        assert origin.fields == {name: record[name] for name in origin.fields}, origin
