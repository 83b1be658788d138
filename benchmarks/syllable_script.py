"""The method of the script that the syllable preset replaces, as a peer.

Two passes over chunks of a text file, token by token in Python, in a pool of processes. It has our
syllabifier, a memo for words and another for their parts, and none of that script's faults, so that
the files can be compared.

    syllable_script.py TEXT OUTPUT WORKERS
"""

import gc
import json
import string
import sys
import tempfile
import unicodedata
from collections import Counter
from dataclasses import dataclass
from functools import cache, partial
from multiprocessing import Pool
from pathlib import Path

import numpy as np
import regex

from tokenmill.models.syllables import letters
from tokenmill.models.syllables.spelling import syllabify

CHUNK_BYTES, MIN_COUNT, VAL_FRACTION = 2 << 20, 10, 0.02
CAPS = 32768, 1500, 500, 2000
PART_IDS = ["<pad>", "", "<unk>"]
RESERVED = ["<pad>", "<unk>"], [*PART_IDS, "<num>", "<punct>", "<special>"], PART_IDS, PART_IDS
KINDS = None, "num", "punct", "char"
WORD = regex.compile(r"(?:([\p{L}\p{M}]+)|([^ ]))( ?)")
parts = cache(letters.parts)


@dataclass(slots=True)
class Token:
    text: str
    token_type: int
    position: int
    is_capitalized: bool
    has_space_after: bool
    is_word_end: bool


@cache
def syllables_of(word):
    """Each one lower-cased, with whether it began with a capital."""
    lower = [letter.lower() for letter in word]
    capital = [c != low for c, low in zip(word, lower, strict=True) for _ in low]
    found, start = [], 0
    for piece in syllabify("".join(lower)):
        found.append((piece, capital[start]))
        start += len(piece)
    return found


@cache
def type_of(character):
    category = unicodedata.category(character)[0]
    return 1 if category == "N" else 2 if category == "P" or character in string.punctuation else 3


def tokenize(text):
    tokens = []
    for word, character, space in WORD.findall(text.replace("\r\n", "\n").replace("\r", "\n")):
        if character:
            tokens.append(Token(character, type_of(character), 0, False, bool(space), True))
            continue
        pieces = syllables_of(word)
        for i, (piece, capital) in enumerate(pieces):
            last = i == len(pieces) - 1
            position = 0 if len(pieces) == 1 else 1 if i == 0 else 3 if last else 2
            tokens.append(Token(piece, 0, position, capital, last and bool(space), last))
    return tokens


def key_of(token):
    return f"<{KINDS[token.token_type]}_{token.text}>" if token.token_type else token.text


def chunks_of(path):
    with path.open("rb") as file:
        start, size = 0, path.stat().st_size
        while start < size:
            file.seek(start + CHUNK_BYTES)
            file.readline()
            end = min(file.tell() + (file.read(1) == b" "), size)  # that space is the newline's
            yield path, start, end
            start = end


def read_tokens(chunk):
    path, start, end = chunk
    with path.open("rb") as file:
        file.seek(start)
        return tokenize(file.read(end - start).decode())


def count(chunk):
    keys, onsets, nuclei, codas = counts = [Counter() for _ in CAPS]
    for token in read_tokens(chunk):
        keys[key_of(token)] += 1
        if token.token_type == 0:
            onset, nucleus, coda = parts(token.text)
            onsets[onset] += 1
            nuclei[nucleus] += 1
            codas[coda] += 1
    return counts


def choose(counts, cap, reserved, kept):
    ranked = sorted((-n, key) for key, n in counts.items() if n >= MIN_COUNT)
    chosen = kept + [key for _, key in ranked if key not in reserved and key not in kept]
    return {key: i for i, key in enumerate(reserved + sorted(chosen[:cap]))}


def encode(tables, folder, chunk):
    keys, onsets, nuclei, codas = tables
    rows = []
    for token in read_tokens(chunk):
        if token.token_type == 0:
            onset, nucleus, coda = parts(token.text)
            ids = onsets.get(onset, 2), nuclei.get(nucleus, 2), codas.get(coda, 2)
        else:
            ids = 2 + token.token_type, 1, 1
        flags = token.is_capitalized, token.token_type, token.has_space_after, token.is_word_end
        rows.append((keys.get(key_of(token), 1), *ids, token.position, *flags))
    path = Path(folder, f"{chunk[1]}.npy")
    np.save(path, np.array(rows, "<i4"))
    return path, len(rows)


def main(text, output, workers):
    gc.disable()  # it would walk a million tokens again and again
    chunks, totals = list(chunks_of(text)), [Counter() for _ in CAPS]
    output.mkdir(exist_ok=True)
    with Pool(workers) as pool, tempfile.TemporaryDirectory(dir=output) as temporary:
        for counts in pool.imap_unordered(count, chunks):
            for total, part in zip(totals, counts, strict=True):
                total.update(part)
        kept = [key_of(token) for token in tokenize(string.digits + string.punctuation + "\n")]
        tables = list(map(choose, totals, CAPS, RESERVED, [kept, [], [], []]))
        encoded = list(pool.imap(partial(encode, tables, temporary), chunks))
        total = sum(rows for _, rows in encoded)
        left = total - int(total * VAL_FRACTION)
        with (
            (output / "train_tokens.dat").open("wb") as train,
            (output / "val_tokens.dat").open("wb") as val,
        ):
            for path, _ in encoded:
                rows = np.load(path)
                rows[:left].tofile(train)
                rows[left:].tofile(val)
                left = max(0, left - len(rows))
    (output / "vocab.json").write_text(json.dumps(tables, indent=2))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
