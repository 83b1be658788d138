"""Time one library's calls on fresh texts: `calls.py NAME CORPUS TOKENIZER WORKERS`."""

import gc
import hashlib
import json
import os
import sys
import time
from itertools import islice

SENTENCES, DOCUMENTS, BATCH = 100_000, 4_000, 1_000


def tokenmill(path, workers):
    import tokenmill

    tokenizer = tokenmill.load(path)
    return tokenizer.encode, lambda texts: tokenizer.encode_batch(texts, workers=workers)


def tokenizers(path, workers):
    from tokenizers import Tokenizer

    compiled = Tokenizer.from_file(path).compile()
    return lambda text: compiled.encode(text).ids, compiled.encode_batch


def tiktoken(path, workers):
    import tiktoken
    from tiktoken_ext.openai_public import r50k_pat_str

    visible = [*range(33, 127), *range(161, 173), *range(174, 256)]
    hidden = (byte for byte in range(256) if byte not in visible)
    latin = {256 + index: byte for index, byte in enumerate(hidden)}
    with open(path, "rb") as file:
        vocab = json.load(file)["model"]["vocab"]
    ranks = {token.translate(latin).encode("latin-1"): i for token, i in vocab.items() if i < 50256}
    encoding = tiktoken.Encoding(
        "gpt2", pat_str=r50k_pat_str, mergeable_ranks=ranks, special_tokens={}
    )

    def batch(texts):
        # Its threads cost more than they gain on short texts.
        if len(texts[0]) < 200 and len(texts[-1]) < 200:
            return list(map(encoding.encode_ordinary, texts))
        return encoding.encode_ordinary_batch(texts, num_threads=workers)

    return encoding.encode_ordinary, batch


def main(name, corpus, path, workers):
    os.environ["RAYON_NUM_THREADS"] = workers
    with open(corpus, "rb") as file:
        texts = [json.loads(line)["text"] for line in islice(file, 3 * DOCUMENTS)]
    lines = [
        line for text in texts[DOCUMENTS:] for line in text.split("\n") if 30 < len(line) < 200
    ]
    one, many = globals()[name](path, int(workers))
    seconds = {}
    gc.disable()

    def timed(title, call, items):
        started = time.perf_counter()
        for item in items:
            call(item)
        seconds[title] = time.perf_counter() - started

    def in_batches(items):
        return [items[start : start + BATCH] for start in range(0, len(items), BATCH)]

    timed(f"{SENTENCES:,} lines, one a call", one, lines[:SENTENCES])
    timed(f"{SENTENCES:,} lines, {BATCH:,} a call", many, in_batches(lines[-SENTENCES:]))
    timed(f"{DOCUMENTS:,} documents, {BATCH:,} a call", many, in_batches(texts[:DOCUMENTS]))
    ids = hashlib.sha256(json.dumps([list(one(line)) for line in lines[:5000]]).encode())
    print(json.dumps({"seconds": seconds, "ids": ids.hexdigest()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
