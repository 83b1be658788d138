"""Made-up parallel text with its models, and helpers to write configs and read vocabularies."""

import random
from collections import Counter
from pathlib import Path

import yaml

from samples import write

JOINERS = {"mode": "aggressive", "joiner_annotate": True}
OUTPUT = {"save_data": "out/run", "src_vocab": "out/src", "tgt_vocab": "out/tgt"}
_ODD_WORDS = [
    *["｟tag｠", "x｟tag｠y", "｟two words｠", "e\u0301te\u0301", "\u0301", "</s>", "a</s>b"],
    *["किसान", "猫犬", "привет", "«oui»", "“so”", "l'eau", "1,000.5", "(12%)", "WiFi", "A", "…"],
]


def sentences(count, seed):
    """Lines with a natural spread of words, capitals, punctuation and a few oddities."""
    rng = random.Random(seed)
    syllables = [c + v for c in "tnsrlkm" for v in ("a", "e", "i", "o", "é", "an")]
    words = ["".join(rng.choices(syllables, k=rng.randint(1, 4))) for _ in range(600)]
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    shapes = [str] * 12 + [str.title, str.title, str.upper, "{},".format, "{}.".format]
    shapes.append(lambda _: rng.choice(_ODD_WORDS))
    drawn = (rng.choices(words, weights, k=rng.randint(1, 14)) for _ in range(count))
    return [" ".join(rng.choice(shapes)(word) for word in line) for line in drawn]


def write_lines(path, lines):
    write(path, "".join(f"{line}\n" for line in lines))


def read_lines(path):
    return Path(path).read_bytes().decode().split("\n")[:-1]


def corpus(sources, targets=None, name="a", **settings):
    """Write the files, and return a `data:` block for them."""
    entry = {"path_src": f"{name}.src"}
    write_lines(entry["path_src"], sources)
    if targets is not None:
        entry["path_tgt"] = f"{name}.tgt"
        write_lines(entry["path_tgt"], targets)
    return {name: entry | settings}


def write_config(path="config.yaml", /, **keys):
    write(path, yaml.safe_dump(OUTPUT | {"n_sample": -1} | keys, sort_keys=False))
    return path


def both(**keys):
    return {f"{side}_{key}": value for side in ("src", "tgt") for key, value in keys.items()}


def vocabulary(path):
    entries = (line.rpartition("\t") for line in read_lines(path))
    return [(token, int(count)) for token, _, count in entries]


def counted(lines):
    """The slow twin of the whole count."""
    return Counter(token for line in lines for token in line.split(" ") if token).most_common()


def samples(name="a"):
    return [read_lines(f"out/sample/{name}.sample.{side}") for side in ("src", "tgt")]


def learn_models(folder, lines):
    """BPE codes and a SentencePiece model, by the libraries' own learners."""
    import pyonmttok

    learners = {
        "codes": pyonmttok.BPELearner(pyonmttok.Tokenizer("aggressive"), symbols=150),
        "sp.model": pyonmttok.SentencePieceLearner(vocab_size=150, character_coverage=0.999),
    }
    for name, learner in learners.items():
        for line in lines:
            learner.ingest(line)
        learner.learn(str(folder / name))
    return {"bpe": str(folder / "codes"), "sentencepiece": str(folder / "sp.model")}
