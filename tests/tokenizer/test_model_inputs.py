"""Templates, pairs, truncation, padding, counting and decoding, against tokenizers."""

import json
import pickle
import random
import re
from itertools import product

import numpy as np
import pytest
import tokenizers
from tokenizers import processors

import tokenmill
from bpe_styles import STYLES, save_style
from samples import EOT, prose, streamed, write
from tokenmill import InputError, UsageError

PAD = "<|pad|>"
WORDS = ["", "the", " mill", " é", "龘", "😀", "  ", "\n"]


def post_processors(tokenizer):
    end, pad = ((token, tokenizer.token_to_id(token)) for token in (EOT, PAD))
    two = {"id": "two", "ids": [pad[1], end[1]], "tokens": [PAD, EOT]}
    template = processors.TemplateProcessing("two $A", f"$B:1 two:2 $A:0 {EOT}:1", [two, end])
    no_trimming = processors.ByteLevel(trim_offsets=False)
    return {
        "none": None,
        "bert": processors.BertProcessing(end, pad),
        "roberta": processors.RobertaProcessing(end, pad, trim_offsets=False),
        "sequence": processors.Sequence([no_trimming, template]),
    }


def with_post_processor(tokenizer, name):
    tokenizer.save("saved")
    theirs = tokenizers.Tokenizer.from_file("saved/tokenizer.json")
    theirs.post_processor = post_processors(tokenizer)[name]
    return tokenmill.load(write("edited.json", theirs.to_str())), theirs


def some_texts(rng, count=4):
    return ["".join(rng.choices(WORDS, k=rng.randrange(6))) for _ in range(count)]


@pytest.mark.parametrize("name", ["none", "bert", "roberta", "sequence"])
def test_inputs_are_those_of_tokenizers(tokenizer, name):
    ours, theirs = with_post_processor(tokenizer, name)
    pad_id = tokenizer.token_to_id(PAD)
    rng = random.Random(name)
    for _ in range(250):
        texts, pairs = some_texts(rng, 2), rng.choice([None, some_texts(rng, 2)])
        strategies = ["longest_first", "only_first", "only_second"] if pairs else ["longest_first"]
        options = {"add_special_tokens": rng.random() < 0.7}
        theirs.no_truncation()
        theirs.no_padding()
        inputs = list(zip(texts, pairs, strict=True)) if pairs else texts
        if rng.random() < 0.8:
            length, strategy = rng.randint(4, 20), rng.choice(strategies)
            side = rng.choice(["left", "right"])
            options |= {"max_length": length, "truncation": strategy, "truncation_side": side}
            theirs.enable_truncation(length, strategy=strategy, direction=side)
        try:
            expected = theirs.encode_batch(inputs, add_special_tokens=options["add_special_tokens"])
        except Exception:
            with pytest.raises(InputError, match="too long"):
                ours.encode_batch(texts, pairs, **options)
            continue
        batch = ours.encode_batch(texts, pairs, **options)
        assert batch.ids.dtype == ours.dtype
        assert [ids.tolist() for ids in batch] == [each.ids for each in expected], (inputs, options)
        first = (texts[0], pairs and pairs[0])
        assert ours.encode(*first, **options) == expected[0].ids
        assert ours.encode_with_offsets(*first, **options) == (expected[0].ids, expected[0].offsets)

        side, multiple = rng.choice(["left", "right"]), rng.choice([None, 4])
        if options.get("max_length", 0) % 4:
            multiple = None
        length = rng.choice([None, options.get("max_length")])
        theirs.enable_padding(
            direction=side, pad_id=pad_id, length=length, pad_to_multiple_of=multiple
        )
        expected = theirs.encode_batch(inputs, add_special_tokens=options["add_special_tokens"])
        options |= {"padding": "max_length" if length else "longest", "padding_side": side}
        padded = ours.encode_padded(
            texts, pairs, pad_id=pad_id, pad_to_multiple_of=multiple, **options
        )
        keys = {"input_ids": "ids", "attention_mask": "attention_mask"}
        keys |= {"token_type_ids": "type_ids"} if pairs else {}
        assert {key: matrix.tolist() for key, matrix in padded.items()} == {
            key: [getattr(each, field) for each in expected] for key, field in keys.items()
        }
        assert all(matrix.dtype == np.int64 for matrix in padded.values())


def test_a_trained_tokenizer_has_its_roles_and_template_before_and_after_saving(documents):
    roles = {"bos": "<s>", "eos": "</s>", "pad": "<pad>", "unk": "<?>"}
    options = {"model": "unigram", "vocab_size": 200, "template": "<s> $A </s>"}
    trained = tokenmill.train(texts=documents[:40], **options, **roles)
    trained.save("saved")
    theirs = tokenizers.Tokenizer.from_file("saved/tokenizer.json")
    for ours in (trained, pickle.loads(pickle.dumps(trained)), tokenmill.load("saved")):
        assert ours.get_vocab() == theirs.get_vocab()
        for role, token in roles.items():
            assert getattr(ours, f"{role}_token") == token
            assert getattr(ours, f"{role}_id") == theirs.token_to_id(token)
        assert ours.encode("a", "b", add_special_tokens=True) == theirs.encode("a", "b").ids
        assert ours.count_tokens("a b", add_special_tokens=True) == len(theirs.encode("a b"))
    trained.get_vocab().clear()
    assert trained.token_to_id("<s>") is not None


def test_a_tokenizer_without_roles(tokenizer):
    assert tokenizer.bos_id is tokenizer.pad_id is tokenizer.unk_id is tokenizer.unk_token is None
    assert tokenizer.encode_padded([], pad_id=0)["input_ids"].shape == (0, 0)
    assert tokenizer.encode_padded(["", ""], pad_id=0)["attention_mask"].shape == (2, 0)


def test_the_config_chooses_the_sides(tokenizer):
    tokenizer.save("saved")
    config = {"padding_side": "left", "truncation_side": "left", "pad_token": PAD}
    write("saved/tokenizer_config.json", json.dumps(config))
    ours = tokenmill.load("saved")
    batch = ours.encode_padded(["龘", "a"], max_length=2)["input_ids"]
    assert batch.tolist() == [ours.encode("龘")[1:], [ours.pad_id, *ours.encode("a")]]


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"truncation": True}, "needs max_length"),
        ({"truncation": False, "max_length": 9}, "truncation cannot be False"),
        ({"truncation": "only_second", "max_length": 9}, "needs a pair"),
        ({"max_length": 0}, "max_length cannot be 0"),
        ({"max_length": 2.5}, "max_length cannot be 2.5"),
        ({"max_length": 1, "add_special_tokens": True}, "no room for the special tokens"),
        ({"truncation_side": "start"}, "truncation_side cannot be"),
        ({"padding": False}, "padding cannot be False"),
        ({"padding": "max_length"}, "needs max_length"),
        ({"max_length": 10, "pad_to_multiple_of": 8}, "no multiple of 8"),
        ({"pad_id": None}, "no padding token"),
        ({"pad_id": PAD}, "pad_id cannot be"),
        ({"pairs": ["a", "b"]}, "1 texts, but 2 pairs"),
        ({"pairs": "a"}, "many texts"),
    ],
)
def test_keywords_that_make_no_sense_are_refused(tokenizer, options, problem):
    ours, _ = with_post_processor(tokenizer, "bert")
    with pytest.raises(UsageError, match=re.escape(problem)):
        ours.encode_padded(["a"], **{"pad_id": 0} | options)


def test_a_template_with_an_id_that_no_token_has_is_refused_only_when_it_is_used():
    folder = save_style("roberta", lambda file: file["post_processor"].update(cls=["<s>", 10**6]))
    ours = tokenmill.load(f"{folder}/tokenizer.json")
    assert ours.decode(ours.encode("a", max_length=9)) == "a"
    with pytest.raises(InputError, match="adds the id 1000000"):
        ours.encode("a", add_special_tokens=True)


def test_counting(tokenizer, documents, monkeypatch):
    monkeypatch.setattr("tokenmill.tokenizer.inputs._BYTES_COUNTED_AT_ONCE", 3000)
    texts = ["", EOT, *documents]
    for special_text in ("text", "parse"):
        expected = [len(tokenizer.encode(text, special_text=special_text)) for text in texts]
        assert (
            tokenizer.count_tokens_batch(iter(texts), special_text=special_text).tolist()
            == expected
        )
        assert tokenizer.count_tokens(EOT, special_text=special_text) == expected[1]
    assert tokenizer.count_tokens_batch([]).tolist() == []
    with pytest.raises(UsageError, match="use count_tokens"):
        tokenizer.count_tokens_batch("a")


@pytest.mark.parametrize("style", STYLES)
def test_skipping_specials_as_tokenizers_does(style):
    path = f"{save_style(style)}/tokenizer.json"
    ours, theirs = tokenmill.load(path), tokenizers.Tokenizer.from_file(path)
    texts = [f"{EOT}the mill{EOT} and{EOT}<tool call>é{EOT}", EOT, ""]
    batch = ours.encode_batch(texts, special_text="parse")
    expected = theirs.decode_batch([ids.tolist() for ids in batch], skip_special_tokens=True)
    assert ours.decode_batch(batch, skip_special_tokens=True) == expected
    with pytest.raises(UsageError, match="use decode"):
        ours.decode_batch([1, 2])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"model": "unigram", "byte_fallback": True},
        {"model": "wordpiece"},
        {"model": "word", "vocab_size": 150},
    ],
    ids=str,
)
def test_a_stream_of_any_ids_adds_up_to_their_text(options):
    ours = tokenmill.train(texts=prose(40), **{"vocab_size": 400} | options)
    rng = random.Random(0)
    common = ours.encode(f"{EOT}   龘😀 é", special_text="parse")
    for number, skips in product(range(60), [False, True]):
        ids = rng.choices(common if number % 2 else range(len(ours)), k=12)
        text = ours.decode(ids, skip_special_tokens=skips)
        assert streamed(ours, ids, skip_special_tokens=skips) == text
        cut = rng.randrange(13)
        before = ours.decode_stream(skip_special_tokens=skips).step(ids[:cut])
        assert before + streamed(ours, ids[cut:], ids[:cut], skip_special_tokens=skips) == text


def test_a_stream_gives_a_character_as_soon_as_it_is_whole(tokenizer):
    stream = tokenizer.decode_stream()
    first, second, third = tokenizer.encode("龘")
    assert [stream.step(first), stream.step([second])] == ["", ""]
    with pytest.raises(InputError, match="not an id"):
        stream.step(len(tokenizer))
    assert [stream.step(third), stream.step(first), stream.flush()] == ["龘", "", "\ufffd"]


def test_rows_of_syllables(documents):
    ours = tokenmill.train(texts=documents[:20], model="syllable")
    rows = ours.encode(f"The mill{EOT} turns blick", special_text="parse")
    assert ours.count_tokens("The mill") == len(ours.encode("The mill"))
    assert ours.encode("The mill", "turns", max_length=99, add_special_tokens=True) == [
        *ours.encode("The mill"),
        *ours.encode("turns"),
    ]
    assert ours.encode("The mill", max_length=1) == rows[:1]
    assert streamed(ours, rows) == ours.decode_batch([rows])[0] == ours.decode(rows)
    assert ours.decode(rows, skip_special_tokens=True) == ours.decode(rows).replace(EOT, "")
    with pytest.raises(UsageError, match="syllable tokenizer cannot"):
        ours.encode_padded(["a"], pad_id=0)
