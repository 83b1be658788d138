"""Every model family, against tokenizers."""

import json
import math
import random
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers

import oracle
import tokenmill
from samples import (
    ASCII_PARTS,
    EOT,
    OTHER_PARTS,
    files_in,
    merges_of,
    prose,
    random_text,
    strings_of,
    write,
)
from tokenmill import TokenmillWarning, UsageError, _native
from tokenmill.arrays.spans import Spans
from tokenmill.text.normalizers import normalize, normalizers_of, rewriter
from tokenmill.tokenizer.tokenizer import engine_of

PARTS = [
    *ASCII_PARTS,
    *OTHER_PARTS,
    "▁",
    "##",
    "İΣ",
    "ﬁ",
    "㍿",
    "\u1100\u1161",
    "ｶﾞ",
    "\ufffd",
    "eta",
    "oin",
]
RECIPES = {
    "char-bpe": {"model": "char-bpe"},
    "char-bpe with bytes": {"model": "char-bpe", "byte_fallback": True, "pattern": "punctuation"},
    "char-bpe by qwen": {"model": "char-bpe", "pattern": "qwen3.5", "specials_at": "last"},
    "unigram": {"model": "unigram", "normalize": "nfkc,lowercase"},
    "unigram with bytes": {"model": "unigram", "byte_fallback": True},
    "wordpiece": {"model": "wordpiece", "normalize": "strip-accents,lowercase"},
    "wordpiece by spaces": {"model": "wordpiece", "pattern": "spaces"},
    "word": {"model": "word"},
    "char": {"model": "char"},
    "char with bytes": {"model": "char", "byte_fallback": True},
    "bpe": {"normalize": "nfc,lowercase", "specials_at": "first", "pad": "<pad>", "reserve": 2},
}


def tricky(count, parts=PARTS, seed=0):
    rng = random.Random(seed)
    return [random_text(rng, parts, rng.randint(1, 40)) for _ in range(count)]


@pytest.fixture(scope="module", params=RECIPES)
def trained(request, documents):
    options = RECIPES[request.param]
    return tokenmill.train(
        texts=documents + tricky(30, PARTS[::2]), vocab_size=800, **options
    ), options


def test_ids_equal_those_of_tokenizers(trained):
    ours, _ = trained
    assert engine_of(ours).name == "native"
    assert len(ours) == 800 or trained[1]["model"] == "char"
    texts = prose(30, seed=1) + tricky(500, [*PARTS, EOT], seed=1)
    for special_text in ("text", "parse"):
        theirs = oracle.encoder(ours, special_text == "parse")
        for text in texts:
            ids = ours.encode(text, special_text=special_text)
            assert special_text == "parse" or ours.eos_id not in ids
            # There, tokenizers lets a word that spells a special become that special.
            if not (
                trained[1].get("pattern") == "spaces" and special_text == "text" and EOT in text
            ):
                assert ids == theirs(text), repr(text)


def test_both_decoders_give_the_normalized_text(trained, documents):
    ours, options = trained
    ours.save("saved")
    theirs = Tokenizer.from_file("saved/tokenizer.json")
    texts = [*documents[:50], f"  {documents[0]}  "]
    if options.get("byte_fallback"):
        texts += tricky(200, [part for part in PARTS if part != "▁"], seed=2)
    steps = normalizers_of(options["normalize"].split(",")) if "normalize" in options else ()
    for text in texts:
        ids, expected = ours.encode(text), normalize(steps, text.encode()).decode()
        assert ours.decode(ids) == theirs.decode(ids, skip_special_tokens=False)
        if options.get("model") not in ("word", "wordpiece"):
            assert ours.decode(ids) == expected
        elif options["model"] == "wordpiece":
            assert re.sub(r"\s|#", "", ours.decode(ids)) == re.sub(r"\s|#", "", expected)


@pytest.mark.parametrize("workers", [1, 2, 5])
@pytest.mark.each_value_once
def test_runs_repeat_and_a_cut_document_equals_a_whole_one(
    trained, workers, documents, small_tasks
):
    whole, options = trained
    text = "".join(documents[:40] + tricky(100))
    again = tokenmill.train(
        texts=documents + tricky(30, PARTS[::2]), vocab_size=800, workers=workers, **options
    )
    assert again == whole
    dataset = tokenmill.encode(
        write("a.txt", text), whole, "out", val_fraction=0, input_format="text"
    )
    assert dataset.ids.tolist() == [*whole.encode(text), whole.eos_id]


@pytest.mark.parametrize("model", ["char-bpe", "unigram", "wordpiece", "char"])
def test_rare_characters_give_way_to_the_size_and_are_reported(model):
    text = " ".join(map(chr, range(0x4E00, 0x4E00 + 3000))) * 2
    with pytest.warns(TokenmillWarning) as caught:
        dataset = tokenmill.build(
            texts=[text], output="out", model=model, vocab_size=1000, val_fraction=0
        )
    messages = [str(each.message) for each in caught if each.category is TokenmillWarning]
    assert re.search(r"of 3,00\d characters.*become unknown", messages[0])
    if model == "wordpiece":
        assert "For more characters, raise" in messages.pop()
    assert len(messages) == 1
    assert len(dataset.tokenizer) <= 1000
    assert dataset.manifest["counts"]["unknown_tokens"] > 4000


def test_coverage_leaves_rare_characters_to_the_byte_tokens(documents):
    options = {
        "model": "char-bpe",
        "byte_fallback": True,
        "character_coverage": 0.99,
        "vocab_size": 500,
    }
    with pytest.warns(TokenmillWarning, match="spelled as bytes"):
        ours = tokenmill.train(texts=[*documents, "€"], **options)
    assert ours.tokens("€") == ["▁", "<0xE2>", "<0x82>", "<0xAC>"]


def test_char_bpe_learns_the_merges_of_tokenizers(documents):
    theirs = Tokenizer(models.BPE())
    theirs.normalizer, theirs.pre_tokenizer = normalizers.Prepend(" "), pre_tokenizers.Metaspace()
    theirs.train_from_iterator(
        documents, trainers.BpeTrainer(vocab_size=898, min_frequency=2, show_progress=False)
    )
    expected = list(map(tuple, json.loads(theirs.to_str())["model"]["merges"]))
    assert merges_of(tokenmill.train(texts=documents, model="char-bpe", vocab_size=900)) == expected


@pytest.mark.parametrize("model", ["wordpiece", "unigram"])
def test_compression_is_that_of_tokenizers_or_better(model, documents):
    if model == "wordpiece":
        theirs, trainer = Tokenizer(models.WordPiece()), trainers.WordPieceTrainer
        theirs.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    else:
        theirs, trainer = Tokenizer(models.Unigram()), trainers.UnigramTrainer
        theirs.pre_tokenizer = pre_tokenizers.Metaspace()
    texts = [" ".join(text.split()) for text in documents]
    theirs.train_from_iterator(texts, trainer(vocab_size=600, show_progress=False))
    ours = tokenmill.train(texts=texts, model=model, vocab_size=602)
    assert len(ours.encode_batch(texts).ids) < 1.02 * sum(
        len(e.ids) for e in theirs.encode_batch(texts)
    )


def test_unigram_learns_the_same_from_scaled_counts(documents):
    counts = tokenmill.count(
        texts=documents, output="a.parquet", model="unigram", normalize="lowercase"
    )
    from_text = tokenmill.train(
        texts=documents, model="unigram", vocab_size=500, normalize="lowercase"
    )
    for table in ("a.parquet", counts.scaled(1000)):
        assert tokenmill.train(counts=table, model="unigram", vocab_size=500) == from_text
    with pytest.raises(UsageError, match="`model`"):
        tokenmill.train(counts=counts)


@pytest.mark.filterwarnings("ignore:the vocabulary has")
@pytest.mark.parametrize("model", ["char-bpe", "unigram", "wordpiece", "word"])
def test_limits_and_specials_hold_for_every_model(model, documents):
    ours = tokenmill.train(
        texts=documents + ["hello"] * 99, model=model, max_token_bytes=5, special="hello"
    )
    learned = [ours.decode_bytes([i]) for i in range(len(ours.special_tokens), len(ours))]
    assert max(map(len, learned)) == 5
    assert ours.special_tokens["hello"] not in ours.encode("hello")


@given(strings_of("ab", 7).filter(bool), strings_of("ab", 7).filter(bool))
def test_the_lattice_expects_what_listing_every_segmentation_gives(first, second):
    text = first + second
    codes = np.array([*map(ord, text)], np.uint32)
    lattice = _native.UnigramLattice(
        codes, np.array([0, len(first), len(text)]), np.array([2, 3], np.uint64), 99, 2
    )
    pieces = [text[at : at + size] for at, size, _ in lattice.pieces().reshape(-1, 3)]
    chances = {piece: 1 / (2 + i) for i, piece in enumerate(pieces)}

    def ways(word):
        return (
            [[p, *rest] for p in pieces if word.startswith(p) for rest in ways(word[len(p) :])]
            if word
            else [[]]
        )

    expected = dict.fromkeys(pieces, 0)
    for word, count in ((first, 2), (second, 3)):
        weights = [math.prod(map(chances.get, way)) for way in ways(word)]
        for way, weight in zip(ways(word), weights, strict=True):
            for piece in way:
                expected[piece] += count * weight / sum(weights)
    assert {first, second} <= set(pieces)
    assert lattice.expect(np.array([*chances.values()]), 1e12) / 1e12 == pytest.approx(
        [*expected.values()], abs=1e-9
    )
    best = [
        max((sum(map(chances.get, w)) for w in ways(p) if len(w) > 1), default=-math.inf)
        for p in pieces
    ]
    assert lattice.alternatives(np.array([*chances.values()])) == pytest.approx(best)


THEIR_NORMALIZERS = {
    ("nfc",): normalizers.NFC(),
    ("nfkc", "lowercase"): normalizers.Sequence([normalizers.NFKC(), normalizers.Lowercase()]),
    ("nfd", "drop-marks"): normalizers.Sequence([normalizers.NFD(), normalizers.StripAccents()]),
    (
        "bert-clean",
        "bert-ideographs",
        "nfd",
        "bert-marks",
        "lowercase",
    ): normalizers.BertNormalizer(),
}


@pytest.mark.parametrize("steps", THEIR_NORMALIZERS, ids=lambda steps: steps[0])
def test_normalizers_equal_those_of_tokenizers(steps):
    codes = [*range(0xD800), *range(0xE000, 0x20100), *range(0x2A000, 0x30000, 7)]
    texts = ["".join(map(chr, codes)), *tricky(300)]
    data, bounds = rewriter(steps).rewrite(Spans.of([*map(str.encode, texts)]), 0, False)
    for ours, text in zip(Spans(data, bounds[::2], bounds[1::2]), texts, strict=True):
        assert (
            ours
            == normalize(steps, text.encode())
            == THEIR_NORMALIZERS[steps].normalize_str(text).encode()
        )


def test_roles_a_chat_template_and_a_start_token(documents):
    from transformers import AutoTokenizer

    options = {
        "pad": "<p>",
        "bos": "<s>",
        "eos": "</s>",
        "reserve": 1,
        "model": "unigram",
        "add_bos": True,
    }
    template = write("chat.jinja", "{% for m in messages %}<s>{{ m.content }}</s>{% endfor %}")
    dataset = tokenmill.build(
        texts=documents,
        output="out",
        vocab_size=400,
        chat_template=template,
        template="<s> $A",
        val_fraction=0,
        **options,
    )
    assert list(dataset.tokenizer.special_tokens) == [
        "<p>",
        "<unk>",
        "<s>",
        "</s>",
        "<|reserved_0|>",
    ]
    assert dataset[0].tolist() == [2, *dataset.tokenizer.encode(documents[0]), 3]
    assert dataset.text(0) == documents[0]
    assert dataset.tokenizer.decode(dataset.ids[: dataset.offsets[2]]) == "".join(
        f"<s>{d}</s>" for d in documents[:2]
    )
    tokenmill.load("out").save("copy")
    assert files_in("copy") == files_in("out/tokenizer")
    theirs = AutoTokenizer.from_pretrained("copy")
    assert (theirs.pad_token_id, theirs.unk_token_id, theirs.bos_token_id) == (0, 1, 2)
    assert theirs.apply_chat_template([{"content": "hi"}], tokenize=False) == "<s>hi</s>"
    assert theirs.encode(documents[0]) == dataset[0][:-1].tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"byte_fallback": True}, "no byte_fallback"),
        ({"model": "wordpiece", "pattern": "gpt2"}, "cannot use the pre-tokenizer"),
        ({"pattern": "bert"}, "cannot use the pre-tokenizer"),
        ({"model": "char", "vocab_size": 2}, "at least 3"),
        ({"model": "unigram", "special": "x"}, "could also be"),
        ({"add_bos": True}, "start token"),
    ],
)
def test_options_that_do_not_fit_the_model(options, message):
    with pytest.raises(UsageError, match=message):
        tokenmill.build(texts=[None], output="out", **options)


@pytest.mark.parametrize(
    ("name", "engine"),
    [
        ("google-bert/bert-base-uncased", "native"),
        ("google-bert/bert-base-cased", "native"),
        ("google-t5/t5-small", "native"),
        ("FacebookAI/xlm-roberta-base", "native"),
        ("google/flan-t5-small", "tokenizers, since"),
    ],
)
def test_published_tokenizers_give_their_own_ids(name, engine, hub_model):
    path = hub_model(name)
    ours, theirs = tokenmill.load(path), oracle.encoder(path)
    assert engine_of(ours).name.startswith(engine)
    texts = [*prose(30), *tricky(700), "".join(map(chr, range(1, 0x3100))), "x" * 101]
    texts += [" ".join(c * n for n in range(1, 70)) for c in "-=*_.0"]  # many paths of equal score
    for text, ids in zip(texts, ours.encode_batch(texts), strict=True):
        assert ids.tolist() == theirs(text), repr(text[:200])


def test_a_llama_style_file_runs_on_the_core_and_is_not_truncated(documents, cli):
    tokenmill.train(
        texts=documents,
        output="tok",
        model="char-bpe",
        byte_fallback=True,
        vocab_size=600,
        template=f"{EOT} $A",
    )
    document = json.loads(Path("tok/tokenizer.json").read_text())
    spaces = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
    document["normalizer"]["normalizers"] = [{"type": "Prepend", "prepend": "▁"}, spaces]
    truncation = {"direction": "Right", "max_length": 4, "strategy": "LongestFirst", "stride": 0}
    write(
        "tok/tokenizer.json",
        json.dumps(document | {"pre_tokenizer": None, "truncation": truncation}),
    )
    result = cli(
        "encode", write("a.txt", documents[0]), "-t", "tok", "-o", "out", "--val-fraction", 0
    )
    assert "native" in result.stdout
    dataset = tokenmill.TokenDataset("out")
    assert dataset.text(0) == documents[0]
    assert dataset.ids.tolist().count(dataset.tokenizer.eos_id) == 1
