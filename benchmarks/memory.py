"""Time and peak memory under a budget, on corpora that are made to strain it.

Run it with a Python that has tokenmill. It needs about twenty times the corpus in free disk space.
"""

import argparse
import json
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import cached_property
from pathlib import Path

from measure import Contender, check, race, sha256

DISTINCT_WORDS, GROWTH = 20_000_000, 10
MODELS = ["bpe", "char-bpe", "wordpiece", "word", "char", "unigram", "syllable"]


def apart(function, *arguments):
    """A child's peak memory starts at its parent's, so this process has to stay small."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def generate(name, *arguments):
    import corpora

    getattr(corpora, name)(*arguments)


def holds_each_word_once(path):
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    from corpora import distinct_words

    table = pq.read_table(path)
    words = table["word"].cast(pa.binary(14)).combine_chunks()
    found = np.frombuffer(words.buffers()[1], "S14", len(words))
    once = (table["count"].to_numpy() == 1).all()
    return bool(once) and np.array_equal(found, np.sort(distinct_words(DISTINCT_WORDS)))


def held_out_size(tokenizer, held_out):
    """Its bytes and its tokens."""
    import tokenmill

    loaded = tokenmill.load(tokenizer)
    texts = [json.loads(line)["text"].encode() for line in held_out.read_bytes().splitlines()]
    return sum(map(len, texts)), sum(len(loaded.encode(text)) for text in texts)


def estimated_mib(counts, model, least):
    from tokenmill.counting.stored import open_counts
    from tokenmill.counts import Extent, WordCounts
    from tokenmill.models.needs import memory_for_training, segment_chunks
    from tokenmill.recipe.schema import Recipe

    words = open_counts(counts)
    segments = WordCounts._sum(segment_chunks(words)) if model == "unigram" else words
    extents = (table._at_least(least)._extent for table in (words, segments))
    return memory_for_training(Recipe(model=model), *extents, Extent()) / 2**20


class Bench:
    def __init__(self, arguments, scratch):
        self.corpus, self.held_out, self.scratch = arguments.corpus, arguments.held_out, scratch
        self._arguments = arguments

    def ours(self, name, *arguments, output):
        settings = ["--workers", self._arguments.workers, "--overwrite"]
        command = [sys.executable, "-m", "tokenmill", *arguments, *settings]
        return Contender(name, [*command, "-o", self.scratch / output])

    def run(self, *arguments, output):
        """Once, for its output or its peak."""
        contender = self.ours(arguments[0], *arguments, output=output)
        contender.run(self._arguments.workers)
        return contender.peak_mib

    def race(self, title, *contenders):
        race(title, contenders, self._arguments.rounds, self._arguments.workers, warm_up=False)

    @cached_property
    def large(self):
        path = self._arguments.large or self.scratch / "large.jsonl"
        if not path.exists():
            apart(generate, "write_grown", self.corpus, path, GROWTH)
        return path

    def distinct(self):
        text, budgets = self.scratch / "distinct.txt", ["512MB", "200MB", "20GB"]
        apart(generate, "write_distinct_words", text, DISTINCT_WORDS)
        runs = (self.ours(f"--memory {b}", "count", text, "--memory", b, output=b) for b in budgets)
        files = [self.scratch / budget for budget in budgets]
        adding = ["count", "--counts", *files[:2], "--memory", budgets[0]]
        self.race(
            f"Count {DISTINCT_WORDS:,} distinct words",
            *runs,
            self.ours(f"add two such files, --memory {budgets[0]}", *adding, output="sum"),
        )
        check(len(set(map(sha256, files))) == 1, "every budget gives the same file")
        check(apart(holds_each_word_once, files[0]), "it holds each word once, and no other")

    def growth(self):
        corpora = {"the corpus": self.corpus, f"{GROWTH} times as much": self.large}
        self.run("train", self.corpus, output="tokenizer")
        for title, (command, *options) in {
            "build --shuffle": ["build", "--shuffle"],
            "encode": ["encode", "-t", self.scratch / "tokenizer"],
        }.items():
            runs = (self.ours(n, command, c, *options, output=n) for n, c in corpora.items())
            self.race(title, *runs)

    def dedup(self):
        text, budgets = self.scratch / "lines.txt", ["20GB", "400MB"]
        apart(generate, "write_texts", self.corpus, text)
        options = ["count", text, "--documents", "line", "--dedup"]
        runs = (self.ours(f"--memory {b}", *options, "--memory", b, output=b) for b in budgets)
        self.race("Count distinct lines", *runs)
        check(len({sha256(self.scratch / b) for b in budgets}) == 1, "both give the same file")

    def rare(self):
        print("\n| Corpus | --min-word-count | Held-out bytes per token | Peak MiB |")
        print("|---|--:|--:|--:|")
        for name, corpus in {"as it is": self.corpus, f"{GROWTH} times": self.large}.items():
            self.run("count", corpus, output="counts")
            for least in (1, 2):
                options = ["--counts", self.scratch / "counts", "--min-word-count", least]
                peak = self.run("train", *options, output="rare")
                size, tokens = apart(held_out_size, self.scratch / "rare", self.held_out)
                print(f"| {name} | {least} | {size / tokens:.4f} | {peak:.0f} |", flush=True)

    def estimates(self):
        print("\n| Model | --min-word-count | Estimated MiB | Peak MiB |\n|---|--:|--:|--:|")
        for model in MODELS:
            self.run("count", self.corpus, "--model", model, output="counts")
            for least in (1, 3):
                counts = self.scratch / "counts"
                options = ["--counts", counts, "--model", model, "--min-word-count", least]
                peak = self.run("train", *options, output=model)
                estimate = apart(estimated_mib, counts, model, least)
                print(f"| {model} | {least} | {estimate:.0f} | {peak:.0f} |", flush=True)


def main(bench_class, jobs, description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("corpus", type=Path, help="uncompressed JSON Lines with a `text` field")
    parser.add_argument("held_out", type=Path, help="other documents of the same kind")
    parser.add_argument("--large", type=Path, help="where to keep the grown corpus between runs")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=jobs, action="append")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = bench_class(arguments, Path(scratch))
        for job in arguments.only or jobs:
            getattr(bench, job)()


if __name__ == "__main__":
    main(Bench, ["distinct", "growth", "dedup", "rare", "estimates"], __doc__)
