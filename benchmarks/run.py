"""Race tokenmill against the fastest other trainer and encoders, on Linux.

Installs this checkout and the peers into environments of their own under .venvs/, runs them in
turn as whole processes, checks that the results agree, and prints a table for each job.
"""

import argparse
import json
import subprocess
import tempfile
from functools import cached_property
from pathlib import Path

from kinds import build, calls, kinds
from layouts import arrange, megatron, origins
from measure import GPT2, ROOT, Contender, check, environment, race, sha256
from models import encode_models, train_models
from syllables import syllables

PEERS = [
    "gigabpe==0.1.0",
    "gigatoken==0.10.0",
    "fastokens==0.3.5",
    "snaptokens==0.2.6",
    "tokenizers==1.0.1",
    "tiktoken==0.14.0",
]
TRAINED_SIZES = (32_768, 131_072)
PEER_SCRIPT = ROOT / "benchmarks" / "peers.py"


class Bench:
    encoders = ("gigatoken", "fastokens", "tokenizers")

    def __init__(self, corpus, workers, rounds, warm_up, scratch):
        self.warm_up = warm_up
        self.corpus, self.workers, self.rounds, self.scratch = corpus, workers, rounds, scratch
        self.tokenmill = environment("tokenmill", ROOT).with_name("tokenmill")
        self.peer = [environment("peers", *PEERS, "orjson", "numpy"), PEER_SCRIPT]

    @cached_property
    def reference(self):
        packages = ["tokenizers==0.23.3", "datasets==5.2.0", "sentencepiece==0.2.3", "orjson", ROOT]
        return [environment("reference", *packages), PEER_SCRIPT]

    @cached_property
    def converted(self):
        paths = self.scratch / "corpus.parquet", self.scratch / "corpus.jsonl.zst"
        subprocess.run([*self.reference, "convert", self.corpus, *paths], check=True)
        return paths

    def download(self, model):
        code = f"import huggingface_hub as h; print(h.hf_hub_download('{model}', 'tokenizer.json'))"
        return subprocess.check_output([self.peer[0], "-c", code], text=True).strip()

    def ours(self, name, command, output, *options, corpus=None):
        arguments = [command, corpus or self.corpus, "-o", self.scratch / output, *options]
        settings = ["--workers", self.workers, "--overwrite"]
        return Contender(name, [self.tokenmill, *arguments, *settings])

    def race(self, title, *contenders):
        race(title, contenders, self.rounds, self.workers, self.warm_up)

    def train(self):
        text, theirs = self.scratch / "corpus.txt", self.scratch / "gigabpe.json"
        subprocess.run([*self.peer, "join_texts", self.corpus, text], check=True)
        for size in TRAINED_SIZES:
            options = ["--vocab-size", size]
            # Our size includes the end token.
            peer = [*self.peer, "train_gigabpe", text, theirs, self.workers, size - 1]
            self.race(
                f"Train {size:,} tokens",
                self.ours(
                    "tokenmill, gpt2 pattern", "train", f"{size}", *options, "--pattern", "gpt2"
                ),
                self.ours("tokenmill, default pattern", "train", "default", *options),
                Contender("gigabpe 0.1.0", peer),
            )
        # gigabpe reads line by line, so its merges differ. The reference is too slow to race, and
        # the first merges of its largest vocabulary are those of any smaller one.
        reference, largest = self.scratch / "reference.json", str(max(TRAINED_SIZES) - 1)
        command = [*self.reference, "train_reference", self.corpus, reference, largest]
        subprocess.run(command, check=True)
        expected = merges_in(reference)
        for size in TRAINED_SIZES:
            merges = merges_in(self.scratch / str(size) / "tokenizer.json")
            check(
                merges == expected[: size - 257],
                f"our {len(merges):,} merges are those of tokenizers 0.23.3",
            )

    def encode(self):
        gpt2 = self.download(GPT2)
        self.ours("training", "train", "default").run(self.workers)
        peers = {"gigatoken": "0.10.0", "fastokens": "0.3.5", "tokenizers": "1.0.1"}
        self.race(
            "Encode with GPT-2",
            self.ours("tokenmill", "encode", "ids", "-t", GPT2, "--val-fraction", "0"),
            self.ours(
                "tokenmill, its own default tokenizer",
                "encode",
                "own",
                "-t",
                self.scratch / "default",
            ),
            *(
                Contender(
                    f"{name} {version}",
                    [*self.peer, "encode", name, self.corpus, self.scratch / name, gpt2],
                )
                for name, version in peers.items()
            ),
        )
        digests = {sha256(self.scratch / name) for name in ("ids/train.bin", *peers)}
        check(len(digests) == 1, f"all token files have the SHA-256 {' or '.join(digests)}")

    def formats(self):
        inputs = dict(
            zip(["jsonl", "parquet", "zstd"], [self.corpus, *self.converted], strict=True)
        )
        options = ["-t", GPT2, "--val-fraction", "0"]
        runs = (
            self.ours(name, "encode", name, *options, corpus=path) for name, path in inputs.items()
        )
        self.race("Encode from", *runs)
        digests = {sha256(self.scratch / name / "train.bin") for name in inputs}
        check(len(digests) == 1, "every format gives the same token file")

    def preset(self):
        parquet, theirs = self.converted[0], self.scratch / "web.json"
        self.race(
            "The fineweb-edu steps",
            self.ours("tokenmill", "train", "web", "--preset", "fineweb-edu", corpus=parquet),
            Contender(
                "datasets 5.2.0 and tokenizers 0.23.3",
                [*self.reference, "train_on_web_pages", parquet, theirs],
            ),
        )
        merges = merges_in(self.scratch / "web/tokenizer.json")
        check(merges == merges_in(theirs), f"both learn the same {len(merges):,} merges")


def merges_in(path):
    return json.loads(path.read_bytes())["model"]["merges"]


JOBS = {
    job.__name__: job
    for job in (
        Bench.train,
        Bench.encode,
        build,
        kinds,
        calls,
        Bench.formats,
        Bench.preset,
        megatron,
        arrange,
        origins,
        train_models,
        encode_models,
        syllables,
    )
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="uncompressed JSON Lines with a `text` field")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--warm-up", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--only", choices=JOBS, action="append")
    arguments = parser.parse_args()
    if not arguments.corpus.is_file():
        parser.error(f"{arguments.corpus} is not a file")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(
            arguments.corpus, arguments.workers, arguments.rounds, arguments.warm_up, Path(scratch)
        )
        for job in arguments.only or JOBS:
            JOBS[job](bench)


if __name__ == "__main__":
    main()
