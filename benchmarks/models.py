"""The jobs for models other than byte-level BPE."""

import json
import subprocess

from measure import Contender, check, sha256

TRAINING_BYTES, HELD_OUT_BYTES = 50_000_000, 10_000_000
PUBLISHED = {"BERT": "google-bert/bert-base-uncased", "T5": "google-t5/t5-small"}
OPTIONS = {"unigram": ["--byte-fallback"], "wordpiece": []}


def sample_lines(bench):
    """The corpus's first lines to train on, and the next ones to hold out."""
    paths = bench.scratch / "training.txt", bench.scratch / "held_out.txt"
    if not paths[0].exists():
        sizes = map(str, (TRAINING_BYTES, HELD_OUT_BYTES))
        subprocess.run([*bench.peer, "take_lines", bench.corpus, *paths, *sizes], check=True)
    return paths


def our_training(bench, model):
    options = ["--model", model, "--documents", "line", *OPTIONS[model]]
    return bench.ours("tokenmill", "train", model, *options, corpus=sample_lines(bench)[0])


def train_models(bench):
    training, held_out = sample_lines(bench)
    for model, peer in (("unigram", "SentencePiece 0.2.3"), ("wordpiece", "tokenizers 0.23.3")):
        theirs = bench.scratch / f"their_{model}"
        command = [*bench.reference, f"train_{model}", training, theirs, bench.workers]
        bench.race(f"Train {model} on 50 MB", our_training(bench, model), Contender(peer, command))
        files = [bench.scratch / model / "tokenizer.json", theirs]
        measured = subprocess.check_output([*bench.reference, "bytes_per_token", held_out, *files])
        ours, others = json.loads(measured)
        check(
            ours >= 0.99 * others, f"held-out bytes per token are {ours:.3f} against {others:.3f}"
        )


def encode_models(bench):
    tokenizers = {name: bench.download(model) for name, model in PUBLISHED.items()}
    for model in OPTIONS:
        our_training(bench, model).run(bench.workers)
        tokenizers[f"our {model}"] = bench.scratch / model / "tokenizer.json"
    plain = ["--val-fraction", "0", "--separator", "none", "--special-text", "parse"]
    for name, path in tokenizers.items():
        theirs = bench.scratch / "their_ids"
        bench.race(
            f"Encode with {name}",
            bench.ours("tokenmill", "encode", "ids", "-t", path, *plain),
            Contender("tokenizers 1.0.1", [*bench.peer, "encode_bare", bench.corpus, theirs, path]),
        )
        check(sha256(bench.scratch / "ids/train.bin") == sha256(theirs), "the ids are the same")
