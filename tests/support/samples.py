"""Generated text, and helpers that several test files share."""

import ast
import json
import random
import re
import tempfile
from functools import lru_cache
from pathlib import Path

from hypothesis import strategies as st

import tokenmill
from tokenmill.text.patterns import PATTERNS

EOT = "<|endoftext|>"
SCANNED = [name for name, pattern in PATTERNS.items() if pattern.scanner]
TRAINABLE = [*(name for name in SCANNED if "-" not in name), "none"]

# Every kind of character that some pattern treats in its own way.
ASCII_PARTS = [
    *"aabzAZsStdm019  ..,/-_!\t\n\n\r\v\f\x00\x1c\x7f@[`{:'''",
    *["'s", "'S", "'re", "'rE", "'ve", "'ll", "'LL", "'l", "\r\n", "   ", "12345", "word", "HTTPd"],
]
OTHER_PARTS = [*"éÉǅʰ中あ한\u0301\u093f²½٣Ⅷ\x85\xa0\u2028\u3000\u200c’€😀ſ\U00020000K", "'ſ", "कि"]


def strings_of(parts, max_size=60):
    """Hypothesis shrinks these well, but mostly draws short ones."""
    return st.lists(st.sampled_from(parts), max_size=max_size).map("".join)


def random_text(rng, parts, count):
    """Some parts only, so that rare neighbours meet."""
    return "".join(rng.choices(rng.sample(parts, rng.randint(2, min(len(parts), 25))), k=count))


tricky_text = strings_of(ASCII_PARTS + OTHER_PARTS)


def prose(count, seed=0):
    """Documents with a natural spread of word frequencies, in several scripts."""
    return list(_prose(count, seed))


@lru_cache(64)
def _prose(count, seed):
    rng = random.Random(seed)
    alphabets = ["etaoinshrdlu"] * 6 + [
        "приветмо",
        "किसानखेत",
        "猫犬中文字",
        "0123456789",
        "(){}=;#",
    ]
    words = ["".join(rng.choices(rng.choice(alphabets), k=rng.randint(1, 9))) for _ in range(1500)]
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    gaps = [" "] * 20 + [", ", ". ", "'s ", "\n", ".\n\n", "\n    ", "\r\n"]
    return [
        "".join(
            word + rng.choice(gaps) for word in rng.choices(words, weights, k=rng.randint(1, 80))
        )
        for _ in range(count)
    ]


def write(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return str(name)


def json_lines(texts, field="text"):
    return "".join(json.dumps({"id": i, field: text}) + "\n" for i, text in enumerate(texts))


def files_in(folder):
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def files_for_training(folder):
    """A data set's files, without those that tell where its text came from."""
    files = files_in(folder).items()
    return {name: data for name, data in files if not name.startswith(("manifest.", "origins."))}


def read(inputs, tokenizer, **options):
    """The documents that tokenmill finds in the inputs, and its account of them."""
    with tempfile.TemporaryDirectory() as folder:
        dataset = tokenmill.encode(inputs, tokenizer, folder, val_fraction=0, **options)
        texts = [tokenizer.decode(ids[:-1]) for ids in dataset]
        return texts, dataset.manifest["counts"]


def advice(inputs, tokenizer, **options):
    """The options that an error about the inputs spells out, as keywords."""
    try:
        read(inputs, tokenizer, **options)
    except tokenmill.InputError as error:
        spelled = re.findall(r"""(\w+)=("[^"]*"|'[^']*'|\d+)""", error.remedy)
        return {name: ast.literal_eval(value) for name, value in spelled}
    raise AssertionError("there was no error")


def streamed(tokenizer, ids, prompt=None, **options):
    """Decode ids one at a time."""
    stream = tokenizer.decode_stream(prompt, **options)
    return "".join(map(stream.step, ids)) + stream.flush()


def merges_of(tokenizer):
    with tempfile.TemporaryDirectory() as folder:
        tokenizer.save(folder)
        merges = json.loads(Path(folder, "tokenizer.json").read_bytes())["model"]["merges"]
    return [tuple(merge) for merge in merges]
