"""Seeded corpora that are hard on memory."""

import gzip
import json

import numpy as np

TYPOS_PER_BYTE = 0.01


def distinct_words(count):
    """Words of a space and 13 letters. The last six spell a number that no other word has."""
    rng = np.random.default_rng(0)
    words = rng.integers(ord("a"), ord("z") + 1, (count, 14), np.uint8)
    words[:, 0], numbers = ord(" "), rng.permutation(count)
    for place in range(6):
        words[:, -1 - place] = ord("a") + numbers // 26**place % 26
    return words.view("S14").ravel()


def write_distinct_words(path, count):
    distinct_words(count).tofile(path)


def write_texts(corpus, path):
    with corpus.open("rb") as lines, path.open("w", encoding="utf-8") as output:
        output.writelines(json.loads(line)["text"] + "\n" for line in lines)


def write_numbers(path, count):
    """A line for each number from 1 on: very many documents, all short and all distinct."""
    with path.open("w") as output:
        for first in range(1, count + 1, 10**6):
            print(*range(first, min(first + 10**6, count + 1)), sep="\n", file=output)


def write_gzipped_numbers(path, count):
    with gzip.open(path, "wt", compresslevel=1) as output:
        output.writelines(f"{number}\n" for number in range(1, count + 1))


def write_repeated_rows(path, rows):
    """Parquet that is a few hundred bytes on disk, since its dictionary has one text of 10 kB."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    texts = pa.DictionaryArray.from_arrays(
        np.zeros(rows, np.int32), ["some boilerplate text, " * 450]
    )
    pq.write_table(pa.table({"text": texts}), path, store_schema=False)


def write_one_record(path, start, end, size):
    """A record of `size` bytes between two strings, compressed with zstd."""
    import pyarrow as pa

    with pa.CompressedOutputStream(str(path), "zstd") as output:
        output.write(start.encode())
        for _ in range(size // 10**6):
            output.write(b"abc " * 250_000)
        output.write(end.encode())


def write_lines_of(path, corpus, size):
    """About `size` bytes of the corpus's own lines, over again if it is shorter."""
    with path.open("wb") as output:
        while output.tell() < size:
            with corpus.open("rb") as lines:
                for line in lines:
                    if output.tell() >= size:
                        break
                    output.write(line)


def write_grown(corpus, path, times):
    """The corpus, then copies with fresh typing mistakes, so that new words never stop coming."""
    rng = np.random.default_rng(0)
    with path.open("w", encoding="utf-8") as output:
        for copy in range(times):
            with corpus.open("rb") as lines:
                for record in map(json.loads, lines):
                    text = _with_typos(record["text"], rng) if copy else record["text"]
                    print(json.dumps(record | {"text": text}, ensure_ascii=False), file=output)


def _with_typos(text, rng):
    data = np.frombuffer(bytearray(text.encode()), np.uint8)
    places = rng.integers(0, max(len(data), 1), rng.binomial(len(data), TYPOS_PER_BYTE))
    places = places[(data[places] >= ord("a")) & (data[places] <= ord("z"))]
    data[places] = rng.integers(ord("a"), ord("z") + 1, len(places))
    return data.tobytes().decode()


def write_folder(corpus, folder, suffix, file_bytes):
    """The corpus as published ones come: files of .jsonl.gz, .jsonl.zst or .parquet."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    folder.mkdir(parents=True)
    with corpus.open("rb") as source:
        for number, lines in enumerate(iter(lambda: source.readlines(file_bytes), [])):
            path = folder / f"{number:05}{suffix}"
            if suffix == ".parquet":
                table = pa.Table.from_pylist([json.loads(line) for line in lines])
                pq.write_table(table, path, row_group_size=1000)
            elif suffix == ".jsonl.gz":
                path.write_bytes(gzip.compress(b"".join(lines), compresslevel=3))
            else:
                path.write_bytes(pa.compress(b"".join(lines), "zstd", asbytes=True))
