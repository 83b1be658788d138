"""What hostile text costs at ten times the size, for every model, pattern and family.

Run it with a Python that has tokenmill and its export extra: `hostile.py [SIZE [WORD...]]`. It
prints the worst ratio of each setting whose name has one of the words, in CPU time. The families'
tokenizers are trained here, and put into the styles of the published ones.
"""

import io
import json
import pickle
import random
import sys
import sysconfig
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import sentencepiece

import tokenmill

SIZE = 100_000  # characters, and ten times that
MODELS = ["bpe", "char-bpe", "wordpiece", "unigram", "word", "char", "syllable"]
PATTERNS = ["gpt2", "llama3", "qwen2", "nanochat", "cl100k", "o200k", "none"]
PATTERNS += ["tekken", "kimi", "deepseek", "bloom", "falcon", "aya"]
VOCAB_SIZE = 1500
HOSTILE = {
    "one letter": "a",
    "DNA": "ACGT",
    "spaces": " ",
    "line ends and spaces": "\n ",
    "digits": "0123456789",
    "combining marks": "\u0301\u0323\u0308",
    "no spaces": "etaoinshrdluETA",
    "Chinese": "的一是不了人我在有他",
}


def hostile(letters, size):
    return "x" + "".join(random.Random(0).choices(letters, k=size)) + "x"


def seconds(work):
    started = time.process_time()
    work()
    return time.process_time() - started


def trained(texts, **options):
    sized = {} if options.get("model") == "syllable" else {"vocab_size": VOCAB_SIZE}
    return tokenmill.train(texts=texts, workers=1, **sized, **options)


def converted(texts, fields, model_fields, **options):
    """Train a BPE, and list every pair that makes a token, as converters of other formats do."""
    with tempfile.TemporaryDirectory() as folder:
        trained(texts, **options).save(folder)
        path = Path(folder, "tokenizer.json")
        file = json.loads(path.read_bytes()) | fields
        vocab, made = file["model"]["vocab"], dict.fromkeys(map("".join, file["model"]["merges"]))
        cuts = ((token[:at], token[at:]) for token in made for at in range(1, len(token)))
        merges = [pair for pair in cuts if pair[0] in vocab and pair[1] in vocab]
        file["model"] |= model_fields | {"merges": merges}
        path.write_text(json.dumps(file))
        return tokenmill.load(path)


def unsplit(texts, normalizer, pre_tokenizer=None):
    fields = {"normalizer": normalizer, "pre_tokenizer": pre_tokenizer}
    return converted(texts, fields, {}, model="char-bpe", byte_fallback=True)


def from_sentencepiece(texts, **options):
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(line for text in set(texts) for line in text.splitlines()),
        model_writer=(file := io.BytesIO()),
        vocab_size=VOCAB_SIZE,
        hard_vocab_limit=False,
        max_sentence_length=10_000,
        minloglevel=2,
        num_threads=1,
        **options,
    )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a.model").write_bytes(file.getvalue())
        return tokenmill.load(Path(folder, "a.model"))


MARK = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
MARK_FIRST = {"type": "Sequence", "normalizers": [{"type": "Prepend", "prepend": "▁"}, MARK]}
METASPACE = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": False}
RANKED = partial(converted, fields={}, model_fields={"ignore_merges": True})
# DeepSeek, BLOOM and Falcon differ from our own BPE in their patterns alone.
FAMILIES = {
    "Llama 3": partial(RANKED, pattern="llama3"),
    "Tekken": partial(RANKED, pattern="tekken"),
    "Qwen": partial(trained, pattern="qwen2", normalize="nfc"),
    "Llama 2": partial(unsplit, normalizer=MARK_FIRST),
    "Mistral": partial(unsplit, normalizer=None, pre_tokenizer=METASPACE),
    "Gemma": partial(unsplit, normalizer=MARK),
    "SentencePiece BPE": partial(
        from_sentencepiece,
        model_type="bpe",
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        allow_whitespace_only_pieces=True,
    ),
    "SentencePiece Unigram": partial(from_sentencepiece, model_type="unigram"),
}


def ratios(make, prose, size, with_training):
    """The tokenizer has met the hostile text, so that it has tokens to go astray among."""
    for name, letters in HOSTILE.items():
        samples = [hostile(letters, length) for length in (300, 2000)] * 12
        stored = pickle.dumps(make([prose, *samples]))

        def encoding(text, stored=stored):
            # One at a time: a virtual machine is slow to hand out memory that it has never used.
            fresh = (pickle.loads(stored) for _ in range(3))
            return min(seconds(lambda one=one: one.encode_batch([text])) for one in fresh)

        def training(text):
            return seconds(lambda: make([prose, text]))

        small, large = hostile(letters, size), hostile(letters, 10 * size)
        costs = [encoding, training] if with_training else [encoding]
        yield [(cost(large) / cost(small), name) for cost in costs]


def main(size=SIZE, *words):
    warnings.simplefilter("ignore")
    prose = Path(sysconfig.get_path("stdlib"), "textwrap.py").read_text("utf-8")
    choices = [{"model": model} for model in MODELS] + [{"pattern": name} for name in PATTERNS]
    choices += [{"superwords": 100}, {"regex": r"\w+|\s+(?!\S)|\s+|."}]
    choices += [{"normalize": name} for name in ("nfkc", "strip-accents")]
    own = {" ".join(map(str, *each.items())): partial(trained, **each) for each in choices}
    print("| Setting | Encoding | Training |\n|---|---|---|")
    for title, make in (own | FAMILIES).items():
        if words and not any(word in title for word in words):
            continue
        worst = map(max, zip(*ratios(make, prose, int(size), title in own), strict=True))
        cells = " | ".join(f"{ratio:.1f}, {name}" for ratio, name in worst)
        print(f"| {title} | {cells} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
