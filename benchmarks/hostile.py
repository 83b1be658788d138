"""What hostile text costs at ten times the size, for every model and pattern.

Run it with a Python that has tokenmill. It prints the worst ratio of each, in CPU time.
"""

import pickle
import random
import sysconfig
import time
import warnings
from pathlib import Path

import tokenmill

SIZE = 100_000  # characters, and ten times that
MODELS = ["bpe", "char-bpe", "wordpiece", "unigram", "word", "char", "syllable"]
PATTERNS = ["gpt2", "llama3", "qwen2", "nanochat", "cl100k", "o200k", "none"]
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


def ratios(options, prose):
    """The tokenizer has met the hostile text, so that it has tokens to go astray among."""
    for name, letters in HOSTILE.items():
        samples = [hostile(letters, size) for size in (300, 2000)] * 12
        stored = pickle.dumps(tokenmill.train(texts=[prose, *samples], **options))

        def encoding(text, stored=stored):
            # One at a time: a virtual machine is slow to hand out memory that it has never used.
            fresh = (pickle.loads(stored) for _ in range(3))
            return min(seconds(lambda one=one: one.encode_batch([text])) for one in fresh)

        def training(text):
            return seconds(lambda: tokenmill.train(texts=[prose, text], workers=1, **options))

        small, large = hostile(letters, SIZE), hostile(letters, 10 * SIZE)
        yield [(cost(large) / cost(small), name) for cost in (encoding, training)]


def main():
    warnings.simplefilter("ignore")
    prose = Path(sysconfig.get_path("stdlib"), "textwrap.py").read_text("utf-8")
    choices = [{"model": model} for model in MODELS] + [{"pattern": name} for name in PATTERNS]
    choices += [{"superwords": 100}, {"regex": r"\w+|\s+(?!\S)|\s+|."}]
    choices += [{"normalize": name} for name in ("nfkc", "strip-accents")]
    print("| Options | Encoding | Training |\n|---|---|---|")
    for options in choices:
        sized = options | ({} if options.get("model") == "syllable" else {"vocab_size": 1500})
        worst = map(max, zip(*ratios(sized, prose), strict=True))
        cells = " | ".join(f"{ratio:.1f}, {name}" for ratio, name in worst)
        print(f"| {' '.join(map(str, *options.items()))} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
