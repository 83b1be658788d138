"""The pre-tokenizers of published byte-level models, against tokenizers."""

import json
import pickle
import random
import sys
from functools import cache

import pytest
from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers, trainers

import oracle
import tokenmill
from repeats import quick_and_slow
from samples import ASCII_PARTS, EOT, OTHER_PARTS, prose, random_text, write
from sizes import set_sizes
from tokenmill import InputError
from tokenmill.models.byte_alphabet import spell
from tokenmill.text.patterns import PATTERNS
from tokenmill.tokenizer.files.hf_writer import describe
from tokenmill.tokenizer.tokenizer import engine_of, spec_of

FAMILIES = ["tekken", "kimi", "bloom", "deepseek", "falcon", "aya"]
PARTS = [
    *ASCII_PARTS,
    *OTHER_PARTS,
    *"文々〇〡⺀龥龦\U00016ff0",  # Han of every kind, and the end of DeepSeek's range
    *"ア・゠゛\u3099\u3040\u3097",  # the blocks of kana have symbols, marks and gaps
    *"()|?…。，、।۔،",  # BLOOM's delimiters
    *"мвн¹¾«\xad\u200b\ue000\u0378",  # bytes that Falcon takes for digits; controls
    *["1", "22", "٣٣", "‿", "Ⓐ"],
]
ADDED = [
    AddedToken("<left>", lstrip=True, normalized=False),
    AddedToken("<right>", rstrip=True, normalized=False),
    AddedToken("<late>", normalized=True),
    AddedToken("    ", normalized=True),
]


their_splitter = cache(oracle.byte_level)


def their_words(family, text):
    return [word for word, _ in their_splitter(family).pre_tokenize_str(text)]


def our_words(splitter, text):
    return ["".join(spell(word)) for word in splitter.split(text.encode())]


@pytest.mark.parametrize("family", FAMILIES)
@quick_and_slow("rounds", [30], [120])
def test_words_equal_those_of_tokenizers(family, either_path, rounds):
    rng, splitter = random.Random(1), PATTERNS[family].splitter()
    mixes = [ASCII_PARTS, [*ASCII_PARTS, *"éÉм\u0301\xad،"], PARTS, PARTS]
    texts = [random_text(rng, parts, rng.randint(1, 150)) for parts in mixes * rounds]
    runs = [f"a{part * 1400}{end}" for part in "1٣ \n\0м中" for end in ("", "a", ".")]
    for text in texts + runs:
        assert our_words(splitter, text) == their_words(family, text), repr(text)


@pytest.mark.slow
@pytest.mark.parametrize("family", [*FAMILIES, "gpt2-digits"])
def test_every_code_point_is_split_as_in_tokenizers(family):
    codes = [c for c in range(sys.maxunicode + 1) if not 0xD800 <= c < 0xE000]
    codes = [c for c in codes if c < 0x32400 or 0xE0000 <= c < 0xE0200 or c % 101 == 0]
    splitter = PATTERNS[family].splitter()
    for start in range(0, len(codes), 1000):
        text = "".join(f"a{c}a1234{c}!{c}中{c} " for c in map(chr, codes[start : start + 1000]))
        assert our_words(splitter, text) == their_words(family, text)


def test_single_digits_are_those_of_unicode_17():
    text = "a \U00011de0\U00011de9\U00011dea!\U00016ff4 \U00016ff6\U00016ff7"
    assert our_words(PATTERNS["gpt2-digits"].splitter(), text) == their_words("gpt2-digits", text)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_safe_cut_changes_no_word(family):
    rng, splitter, cuts = random.Random(2), PATTERNS[family].splitter(), 0
    for _ in range(1500):
        text = random_text(rng, PARTS, 20).encode()
        # Seen through a window that may begin and end inside a character.
        origin = rng.randrange(len(text) // 3)
        window, cut = text[origin : len(text) - rng.randrange(3)], 0
        while (cut := splitter.next_safe_cut(window, cut + 1)) < len(window):
            left, right = text[: origin + cut], text[origin + cut :]
            apart = splitter.split(left) + splitter.split(right)
            assert apart == splitter.split(text), (left, right)
            cuts += 1
    assert cuts > 2000


@cache
def trained(pattern, add_prefix_space):
    """The merges are learned without splitting, so that a wrong word gives wrong ids."""
    rng, tokenizer = random.Random(3), Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = oracle.byte_level("none")
    trainer = trainers.BpeTrainer(
        vocab_size=900,
        special_tokens=[EOT],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([random_text(rng, PARTS, 20) for _ in range(400)], trainer)
    tokenizer.pre_tokenizer = oracle.byte_level(pattern, add_prefix_space)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_tokens(ADDED)
    return tokenizer.to_str()


STYLES = [*((family, False) for family in FAMILIES), ("gpt2", True), ("none", True)]


@pytest.fixture(params=STYLES, ids=lambda style: style[0] + "-with-a-space" * style[1])
def file(request):
    return write("old/tokenizer.json", trained(*request.param))


def documents(count, length):
    rng = random.Random(4)
    common = [EOT, *(token.content for token in ADDED), " ", "\n", "a"]
    return [
        random_text(rng, rng.sample(PARTS, 12) + common, rng.randint(1, length))
        for _ in range(count)
    ]


@pytest.mark.parametrize("special_text", ["text", "parse"])
@pytest.mark.each_value_once
def test_ids_equal_those_of_tokenizers_whole_and_in_parts(file, special_text, monkeypatch):
    ours, theirs = tokenmill.load(file), oracle.encoder(file, special_text == "parse")
    assert engine_of(ours).name == "native"
    texts = [text for text in documents(60, 400) if text.strip()]
    for task_bytes in (64, 1 << 20):
        set_sizes(monkeypatch, task_bytes=task_bytes)
        options = {"special_text": special_text, "val_fraction": 0, "overwrite": True}
        dataset = tokenmill.encode(texts=texts, tokenizer=ours, output="out", **options)
        assert [ids[:-1].tolist() for ids in dataset] == list(map(theirs, texts))


def test_single_texts_encode_and_decode_as_in_tokenizers(file):
    ours, theirs = pickle.loads(pickle.dumps(tokenmill.load(file))), Tokenizer.from_file(str(file))
    theirs.encode_special_tokens = True
    for text in ["", " ", *documents(100, 10)]:
        ids = theirs.encode(text).ids
        assert ours.encode(text) == ids, repr(text)
        assert ours.decode(ids) == theirs.decode(ids)


def test_the_rules_are_written_as_they_are_read(file):
    write("new.json", describe(spec_of(tokenmill.load(file))))
    texts = documents(50, 50)
    assert list(map(oracle.encoder("new.json"), texts)) == list(map(oracle.encoder(file), texts))


@pytest.mark.filterwarnings("ignore:.*limits the gain")
def test_extending_and_pruning_keep_the_pre_tokenizers(file):
    corpus = write("corpus.txt", "\n".join(prose(40)))
    extended, _ = tokenmill.extend(file, corpus, "extended", add=20)
    pruned, _ = tokenmill.prune(file, corpus, "pruned", vocab_size=500)
    assert (len(extended), len(pruned)) == (len(tokenmill.load(file)) + 20, 500)
    for folder, ours in (("extended", extended), ("pruned", pruned)):
        path = f"{folder}/tokenizer.json"
        with open(path, "rb") as new, open(file, "rb") as old:
            assert json.load(new)["pre_tokenizer"] == json.load(old)["pre_tokenizer"]
        texts = prose(5) + documents(20, 50)
        assert list(map(ours.encode, texts)) == list(map(oracle.encoder(path), texts))


@pytest.mark.parametrize(
    ("style", "to", "problem"),
    [
        (("deepseek", False), "tiktoken", "several steps"),
        (("bloom", False), "tiktoken", "drops the text between matches"),
        (("gpt2", True), "tiktoken", "a space before each text"),
        (("gpt2", True), "gpt2", "a space before each text"),
        (("gpt2", True), "gguf", "a space before each text"),
        (("falcon", False), "gpt2", "splits text by falcon"),
    ],
)
def test_a_format_that_would_split_otherwise_is_refused(style, to, problem):
    document = json.loads(trained(*style))
    del document["added_tokens"][1:]
    with pytest.raises(InputError, match=problem):
        tokenmill.export(write("old/tokenizer.json", json.dumps(document)), to, "out")


def test_a_space_before_each_word_is_left_to_the_library():
    file = write("tokenizer.json", trained("llama3", True))
    ours = tokenmill.load(file)
    assert "a space before each word" in engine_of(ours).name
    assert ours.encode("a,b") == oracle.encoder(file)("a,b")
