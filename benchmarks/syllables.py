"""The job for the syllable preset."""

import json

from measure import ROOT, Contender, check, environment, sha256

SCRIPT = ROOT / "benchmarks" / "syllable_script.py"


def syllables(bench):
    text, theirs = bench.scratch / "english.txt", bench.scratch / "their_rows"
    with bench.corpus.open("rb") as lines, text.open("wb") as file:
        english = (d for d in map(json.loads, lines) if d.get("lang", "en") == "en")
        file.writelines(document["text"].encode() + b"\n" for document in english)
    python = environment("tokenmill", "regex")
    bench.race(
        "Build syllable rows",
        bench.ours("tokenmill", "build", "rows", "--preset", "syllable", corpus=text),
        Contender("token by token in Python", [python, SCRIPT, text, theirs, bench.workers]),
    )
    names = "train_tokens.dat", "val_tokens.dat"
    same = all(sha256(bench.scratch / "rows" / name) == sha256(theirs / name) for name in names)
    check(same, "both write the same rows")
