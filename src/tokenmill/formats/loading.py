"""Choosing the reader for a tokenizer's file."""

import re
from pathlib import Path

from tokenmill.errors import UsageError, reading
from tokenmill.formats import bare_files, hf_reader
from tokenmill.formats.bare_files import MERGES_FILE, VOCAB_FILE, Told
from tokenmill.formats.definition import Definition
from tokenmill.formats.locate import MAIN_FILES

_RANK_LINE = re.compile(rb"(\xef\xbb\xbf)?[A-Za-z0-9+/=]+ \d+\r?\n")


def read_definition(path: Path, told: Told) -> Definition:
    # A config belongs to the files with the usual names only.
    config = hf_reader.read_config(path.parent) if path.name in (*MAIN_FILES, VOCAB_FILE) else {}
    with reading(path), path.open("rb") as file:
        head = file.read(256)
    if path.name in (VOCAB_FILE, MERGES_FILE):
        return bare_files.read_vocab_and_merges(path.parent, told, config)
    if path.suffix.lower() == ".bin":
        return bare_files.read_merges_bin(path, told)
    if path.suffix.lower() == ".tiktoken" or _RANK_LINE.match(head):
        return bare_files.read_ranks(path, told)
    if told != Told():
        raise UsageError(
            f"{path} has its own pattern and specials",
            "--pattern and --special are for rank files, vocab.json and merges .bin files.",
        )
    if path.suffix.lower() in (".model", ".spm"):
        return bare_files.read_sentencepiece(path, config)
    return hf_reader.read(path, config)
