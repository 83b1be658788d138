import json
import random
from pathlib import Path

import pytest
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

import oracle
import tokenmill
from repeats import quick_and_slow
from samples import ASCII_PARTS, OTHER_PARTS, files_in, merges_of, prose, random_text, write
from sizes import set_sizes, shrink_everything
from stand_in_cluster import StandIn
from tokenmill import InputError, TokenmillWarning, UsageError
from tokenmill.recipe.naming import short_names
from tokenmill.runtime.memory import Memory

pytestmark = pytest.mark.filterwarnings("ignore:the vocabulary has")

SIZES = {"de": 60, "en": 200, "vi": 25}
TEXTS = {name: prose(size, seed) for seed, (name, size) in enumerate(SIZES.items())}
SENTENCES = {name: [" ".join(text.split()) for text in texts[:20]] for name, texts in TEXTS.items()}
RATIOS = {"de": 1.2, "en": 1.0, "vi": 1.4}


def save(texts=TEXTS, sentences=SENTENCES):
    """Write the languages into one shuffled file, and into a file each. Returns the first."""
    records = [{"lang": name, "text": text} for name, each in texts.items() for text in each]
    random.Random(0).shuffle(records)
    for name in texts:
        write(f"by/{name}.jsonl", "\n".join(json.dumps(r) for r in records if r["lang"] == name))
        write(f"dev.{name}", "".join(line + "\n" for line in sentences[name]))
    return write("all.jsonl", "\n".join(map(json.dumps, records)))


def reference(texts, count, sentences=None, ratios=None, characters=False, **options):
    tokenizer = Tokenizer(models.BPE())
    if characters:
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    else:
        tokenizer.pre_tokenizer = oracle.byte_level("qwen3.5")
    trainer = trainers.ParityBpeTrainer(
        num_merges=count, show_progress=False, **{"min_frequency": 2} | options
    )
    trainer.train_from_iterator(
        tokenizer,
        [iter(each) for each in texts.values()],
        sentences and [iter(each) for each in sentences.values()],
        ratios and list(ratios.values()),
    )
    return [tuple(merge) for merge in json.loads(tokenizer.to_str())["model"]["merges"]]


def train(count, inputs="all.jsonl", **options):
    return tokenmill.train(inputs, vocab_size=257 + count, **{"parity": "lang"} | options)


@pytest.mark.parametrize("plain", [0, 150])
@pytest.mark.parametrize(("window", "alpha"), [(0, 2.0), (100, 2.0), (12, 1.1), (7, 0.5)])
@pytest.mark.parametrize("balance", ["text", "ratio"])
@pytest.mark.each_value_once
def test_merges_equal_the_reference(balance, window, alpha, plain):
    save()
    theirs, ours = {"global_merges": plain}, {"parity_after": plain}
    if window:
        theirs |= {"variant": "window", "window_size": window, "alpha": alpha}
        ours |= {"parity_window": window, "parity_alpha": alpha}
    if balance == "text":
        theirs["sentences"], ours["parity_text"] = SENTENCES, ["dev.vi", "dev.de", "dev.en"]
    else:
        theirs["ratios"], ours["parity_ratio"] = RATIOS, "vi=1.4,de=1.2"
    merges = merges_of(train(500, **ours))
    assert merges == reference(TEXTS, 500, **theirs)
    assert len(merges) == 500


@pytest.mark.filterwarnings("ignore:.* balanced nothing")
@quick_and_slow("seed", range(10), range(10, 25))
def test_merges_equal_the_reference_until_every_language_runs_out(seed):
    rng = random.Random(seed)
    parts = rng.choice([ASCII_PARTS + OTHER_PARTS, [*"aab "]])
    # A word that is far commoner than the rest makes the trainer count again for a lower floor.
    texts = {
        name: [f"x{random_text(rng, parts, rng.randint(5, 400))}", " ab" * rng.choice([1, 30_000])]
        for name in "abcde"[: rng.randint(2, 5)]
    }
    printable = [part for part in parts if part.isprintable()]
    sentences = {name: [f"x{random_text(rng, printable, 60)}"] for name in texts}
    save(texts, sentences)
    count = rng.choice([30, 900, 70_000])  # the last needs ids of more than 16 bits
    plain, min_count = rng.choice([0, 9, 900]), rng.randint(1, 3)
    theirs = {"global_merges": plain, "min_frequency": min_count}
    ours = {"parity_after": plain, "min_count": min_count}
    if seed % 2:
        theirs["sentences"], ours["parity_text"] = sentences, [f"dev.{name}" for name in texts]
    else:
        theirs["ratios"] = ours["parity_ratio"] = {name: rng.uniform(1, 3) for name in texts}
    assert merges_of(train(count, **ours)) == reference(texts, count, **theirs)


def test_a_window_outlasts_the_languages_that_run_out():
    texts = {"a": ["tiny tiny"], "b": TEXTS["vi"], "c": TEXTS["en"]}
    save(texts, texts)
    ratios = dict.fromkeys(texts, 1.0)
    ours = train(1500, parity_ratio=ratios, parity_window=10)
    assert merges_of(ours) == reference(texts, 1500, None, ratios, variant="window", window_size=10)
    # The reference never returns if the language that lasts longest is its first.
    save({"a": TEXTS["en"], "b": ["tiny tiny"], "c": ["wee wee"]}, texts)
    assert len(merges_of(train(900, parity_ratio=ratios, parity_window=10))) == 900


def test_character_merges_equal_the_reference():
    save(SENTENCES)
    ours = merges_of(train(200, model="char-bpe", parity_ratio=RATIOS))
    assert ours == reference(SENTENCES, len(ours), ratios=RATIOS, characters=True)


def test_every_way_to_name_the_languages_gives_the_same_tokenizer():
    save()
    options = {"parity_text": {name: Path(f"dev.{name}") for name in TEXTS}}
    expected = train(300, **options).fingerprint
    options["parity"] = "input"
    files = [f"by/{name}.jsonl" for name in ("vi", "de", "en")]
    assert train(300, files, output="files", **options).fingerprint == expected
    assert tokenmill.train(recipe="files/recipe.json").fingerprint == expected

    sources = {name: {"inputs": f"{name}.jsonl"} for name in TEXTS}
    beside = {name: f"../dev.{name}" for name in TEXTS}
    write("by/recipe.yaml", json.dumps({"sources": sources, "parity_text": beside}))
    assert train(300, None, recipe="by/recipe.yaml", parity="input").fingerprint == expected

    for name in TEXTS:
        tokenmill.count(f"by/{name}.jsonl", f"{name}.parquet")
    counts = [f"{name}.parquet" for name in TEXTS]
    assert train(300, None, counts=counts, **options).fingerprint == expected


def test_each_side_of_translations_is_a_language(monkeypatch):
    save()
    write("other.en", "\n".join(SENTENCES["en"][::-1]))
    write("other.vi", "\n".join(SENTENCES["vi"]))
    options = {"parity": "input", "parity_ratio": RATIOS}
    options["parallel"] = [("dev.en", "dev.de"), ("other.en", "other.vi")]
    expected = reference(SENTENCES | {"en": SENTENCES["en"] * 2}, 200, ratios=RATIOS)
    assert merges_of(train(200, None, **options)) == expected
    shrink_everything(monkeypatch)
    monkeypatch.setattr("tokenmill.runtime.cluster.Cluster", StandIn)
    assert merges_of(train(200, None, cluster="x", output="there", **options)) == expected


def test_the_bytes_are_the_same_however_the_work_is_divided(monkeypatch):
    job = {"inputs": save(SENTENCES), "vocab_size": 400, "parity": "lang", "parity_ratio": RATIOS}
    job |= {"min_word_count": 2, "dedup": True, "shuffle": True}
    tokenmill.build(output="whole", workers=1, **job)
    set_sizes(monkeypatch, task_bytes=2000, partition_bytes=8000)
    monkeypatch.setattr(Memory, "table", 50_000)
    tokenmill.build(output="spilled", workers=3, **job)
    monkeypatch.setattr("tokenmill.runtime.cluster.Cluster", StandIn)
    tokenmill.build(output="cluster", cluster="x", **job)
    assert files_in("whole") == files_in("spilled") == files_in("cluster")


def test_a_sweep_equals_separate_runs():
    tokenmill.train(save(), "sweep", vocab_size=[357, 500], parity="lang", parity_ratio=RATIOS)
    assert tokenmill.load("sweep/357").fingerprint == train(100, parity_ratio=RATIOS).fingerprint


def test_the_summary_has_true_counts_and_the_languages_come_out_even(cli):
    command = ["train", save(), "--vocab-size", 657, "--parity", "lang", "--parity-after", 50]
    command += ["--parity-text", "dev.de", "dev.en", "vi=dev.vi"]
    shares = json.loads(cli(*command, "-o", "fair", "--json").stdout)["parity"]
    encode = oracle.encoder("fair/tokenizer.json")
    for name, share in shares.items():
        assert share["parallel_tokens"] == sum(len(encode(line)) for line in SENTENCES[name])
        rate = len("".join(TEXTS[name]).encode()) / sum(len(encode(text)) for text in TEXTS[name])
        assert share["bytes_per_token"] == round(rate, 4)
    assert sum(share["merges"] for share in shares.values()) == 350
    tokens = [share["parallel_tokens"] for share in shares.values()]
    assert max(tokens) < 1.01 * min(tokens)
    assert f"vi: {shares['vi']['merges']} merges" in cli(*command, "-o", "again").stdout


def test_warns_if_every_merge_is_a_plain_one():
    save()
    train(20, parity_ratio="vi=1.4", parity_after=19)
    with pytest.warns(TokenmillWarning, match="balanced nothing"):
        train(20, parity_ratio="vi=1.4", parity_after=20)


def test_warns_if_nothing_sets_the_balance():
    with pytest.warns(TokenmillWarning, match="same compression"):
        merges = merges_of(train(50, save()))
    assert merges == reference(TEXTS, 50, ratios=dict.fromkeys(TEXTS, 1.0))


@pytest.mark.parametrize(
    ("kind", "message", "options"),
    [
        (UsageError, "needs `parity`", {"parity": None, "parity_after": 5}),
        (UsageError, "both set the balance", {"parity_text": "dev.en"}),
        (UsageError, "needs a window", {"parity_alpha": 3}),
        (UsageError, "'de' twice", {"parity_ratio": "de=1,de=2"}),
        *((UsageError, "such as en=1", {"parity_ratio": r}) for r in ("2", "de=0", "de=nan")),
        (UsageError, "has no `parity`", {"model": "unigram"}),
        (InputError, "'dee', but no document", {"parity_ratio": "dee=2"}),
        (InputError, "only 'de'", {"where": "lang = 'de'"}),
        (InputError, "no field 'language'", {"parity": "language"}),
        (InputError, "'vi' has no", {"parity_ratio": (), "parity_text": ["dev.de", "dev.en"]}),
        (InputError, "has 1 line", {"parity_ratio": (), "parity_text": ["dev.de", "dev.xx"]}),
        (InputError, "'vi' has no words", {"min_word_count": 200}),
    ],
)
def test_refusals(kind, message, options):
    write("dev.xx", "one line")
    with pytest.raises(kind, match=message):
        train(50, save(), output="out", **{"parity_ratio": "de=2"} | options)
    assert not files_in("out")


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        ("a/train.en a/train.de", "en de"),
        ("d/en/x.jsonl.gz d/de/x.jsonl.gz", "en de"),
        ("m/llama3.json m/qwen2.5.json", "llama3 qwen2.5"),
        ("out/ out/big", "out out/big"),
        ("a a/", "a a/"),
        ("a/b.txt", "a/b.txt"),
    ],
)
def test_short_names(paths, names):
    assert short_names(paths.split()) == names.split()
