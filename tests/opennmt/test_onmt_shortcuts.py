"""The native loops equal their slow twins, and each shortcut equals the plain way."""

import random
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import tokenmill
from material import JOINERS, OUTPUT, both, corpus, read_lines
from repeats import examples
from samples import random_text, strings_of, tricky_text
from tokenmill import _native
from tokenmill.arrays.spans import Spans
from tokenmill.opennmt.alignment import origins
from tokenmill.opennmt.options import CorpusOptions, Options
from tokenmill.opennmt.transforms import subwords
from tokenmill.opennmt.transforms.clean import repeats_words
from tokenmill.opennmt.transforms.onmt_tokenize import OnmtTokenize
from tokenmill.opennmt.vocabulary import Vocabulary

pytestmark = pytest.mark.filterwarnings("ignore::tokenmill.TokenmillWarning")

PARTS = [
    *"taTAé1２.,-_'中я%％￭▁@ǅİ｟｠\u0301\u093f\u200d\xa0\t\x01\ufeff\u2028\x85\xad\0",
    *["tano", "SALE", "Kima", "｟x｠", "</s>", "｟_mask_before_｠", "｟newline｠", *[" "] * 12],
]
SWITCHES = """joiner_annotate joiner_new spacer_annotate case_feature case_markup soft_case_regions
    no_substitution with_separators allow_isolated_marks preserve_placeholders segment_case
    preserve_segmented_tokens segment_numbers segment_alphabet_change support_prior_joiners"""


@given(st.lists(st.tuples(tricky_text, st.integers(1, 2**40)), max_size=20))
def test_the_counter_equals_its_twin(weighted):
    expected = Counter()
    for text, weight in weighted:
        for token in re.findall("[^ \n]+", text):
            expected[token] += weight
    texts = Spans.of([text.encode() for text, _ in weighted])
    found = Vocabulary.of(texts, np.array([weight for _, weight in weighted], np.uint64))
    assert found.tokens() == list(expected)
    assert list(found.ranked().items()) == expected.most_common()


def test_the_counter_grows():
    tokens = [str(number % 7919) for number in range(20_000)]
    found = Vocabulary.of(Spans.of([" ".join(tokens).encode()]))
    assert list(found.ranked().items()) == Counter(tokens).most_common()


def test_strip_equals_pythons():
    characters = [chr(code) for code in [*range(0x3100), 0xFEFF, 0x1F600]]
    texts = [text for c in characters for text in (c, f" {c}é {c} ")]
    spans = Spans.of([text.encode() for text in texts])
    assert list(Spans(spans.data, *_native.strip(spans, False))) == [
        t.strip().encode() for t in texts
    ]
    assert list(Spans(spans.data, *_native.strip(spans, True))) == [
        t.encode().strip() for t in texts
    ]


@examples(400)
@given(strings_of(["a", "b", " ", " ", "a ", " ab", "ab ab "], 14))
def test_repeated_words_are_those_of_the_regex(text):
    assert repeats_words(text) == bool(re.search(r"( .*|.* )\1\1", text))


def random_options(rng, models):
    """Any that pyonmttok accepts."""
    import pyonmttok

    while True:
        kwargs = {name: True for name in SWITCHES.split() if rng.random() < 0.15}
        kwargs["mode"] = rng.choice(
            ["aggressive", "aggressive", "conservative", "space", "char", "none"]
        )
        kind = rng.choice(["none", "bpe", "sentencepiece"])
        keys = both(onmttok_kwargs=kwargs, subword_type=kind, subword_model=models.get(kind, ""))
        try:
            pyonmttok.Tokenizer(**kwargs)
        except ValueError:
            continue
        return keys | {"eole": rng.random() < 0.2}


@examples(50)
@given(st.integers())
def test_word_by_word_equals_line_by_line(models, seed):
    rng = random.Random(seed)
    side = OnmtTokenize(Options(**random_options(rng, models)), CorpusOptions()).sides[0]
    assume(side.is_wordwise)
    for _ in range(300):
        words = random_text(rng, PARTS, rng.randint(1, 9)).split(" ")
        if (pieces := side.by_word(words)) is not None:
            assert [token for word in pieces for token in word] == side.tokenize(" ".join(words))
            assert all(any(word) for word, text in zip(pieces, words, strict=True) if text)


@pytest.mark.parametrize("seed", range(24))
def test_a_build_with_shortcuts_equals_one_without(models, small_tasks, monkeypatch, seed):
    rng = random.Random(seed)
    data = {}
    for name in "ab":
        lines = [[random_text(rng, PARTS, rng.randint(1, 12)) for _ in range(150)] for _ in "st"]
        data |= corpus(*lines, name, src_prefix="｟to en｠" * (seed % 2), tgt_prefix="T")
    keys = random_options(rng, models) | {"eole": False}
    tokenizer = "onmt_tokenize"
    if seed % 4 == 3:
        tokenizer, keys = "bpe", both(subword_model=models["bpe"])
    steps = [[tokenizer], ["prefix", tokenizer], [tokenizer, "filtertoolong"]][seed % 3]
    keys |= OUTPUT | {"data": data, "transforms": steps, "src_seq_length": 9, "overwrite": True}
    monkeypatch.setattr(subwords, "_CACHED_WORDS", 50)
    quick = tokenmill.onmt_build_vocab(num_threads=1 + seed % 2, **keys)
    monkeypatch.setattr(subwords.SideTokenizer, "by_word", lambda self, words: None)
    plain = tokenmill.onmt_build_vocab(dump_samples=True, **keys)
    assert {k: list(v.items()) for k, v in quick.items()} == {
        k: list(v.items()) for k, v in plain.items()
    }


@pytest.mark.parametrize("seed", range(12))
def test_learned_codes_equal_pyonmttoks(pairs, seed):
    import pyonmttok

    rng = random.Random(seed)
    parts = [part for part in PARTS if part not in ("</s>", "｟_mask_before_｠")]
    noise = [f"x{random_text(rng, parts, 20)}x" for _ in range(200)]
    lines = noise if seed else [line.replace("</s>", "") + "." for line in pairs[0]]
    mode = ["aggressive", "conservative", "space", "none"][seed % 4]
    kwargs = JOINERS | {"mode": mode, "case_markup": seed % 8 < 2}
    tokenmill.onmt_build_vocab(
        **OUTPUT,
        data=corpus(lines),
        transforms=["onmt_tokenize"],
        share_vocab=True,
        learn_subwords=True,
        src_subword_type="bpe",
        src_subword_model="ours",
        src_onmttok_kwargs=kwargs,
    )
    tokenizer = pyonmttok.Tokenizer(**kwargs | {"joiner_annotate": False})
    learner = pyonmttok.BPELearner(symbols=32000)
    for line in lines * 2:
        learner.ingest(" ".join(tokenizer(line)))
    learner.learn("theirs")
    assert len(read_lines("theirs")) > 100
    assert Path("ours").read_bytes() == Path("theirs").read_bytes()


@pytest.mark.parametrize(
    "kwargs", [JOINERS | {"case_markup": True}, JOINERS | {"joiner_new": True}]
)
def test_aligning_tokens_finds_the_words_that_they_came_from(pairs, models, kwargs):
    import pyonmttok

    tokenizer = pyonmttok.Tokenizer(bpe_model_path=models["bpe"], **kwargs)
    for line in pairs[0]:
        words = [word for word in line.replace("｟two words｠", "%").split(" ") if word != "\u0301"]
        truth = [index for index, word in enumerate(words) for _ in tokenizer(word)]
        assert origins(words, tokenizer(" ".join(words))) == truth
