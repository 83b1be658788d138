"""What the benchmarks without a peer share. They run in a Python that has tokenmill."""

import argparse
import json
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import cached_property
from pathlib import Path

from measure import GPT2, Contender, race

GROWTH = 10


def apart(function, *arguments):
    """A child's peak memory starts at its parent's, so this process has to stay small."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def generate(name, *arguments):
    import corpora

    getattr(corpora, name)(*arguments)


def held_out_size(tokenizer, held_out):
    """Its bytes and its tokens."""
    import tokenmill

    loaded = tokenmill.load(tokenizer)
    texts = [json.loads(line)["text"].encode() for line in held_out.read_bytes().splitlines()]
    return sum(map(len, texts)), sum(len(loaded.encode(text)) for text in texts)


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


def parse_arguments(jobs, description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("corpus", type=Path, help="uncompressed JSON Lines with a `text` field")
    parser.add_argument("held_out", type=Path, help="other documents of the same kind")
    parser.add_argument("--large", type=Path, help="where to keep the grown corpus between runs")
    parser.add_argument("--tokenizer", default=GPT2, help="for the serial share")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=jobs, action="append")
    return parser.parse_args()


def main(bench_class, jobs, description):
    arguments = parse_arguments(jobs, description)
    with tempfile.TemporaryDirectory() as scratch:
        bench = bench_class(arguments, Path(scratch))
        for job in arguments.only or jobs:
            getattr(bench, job)()
