"""SentencePiece's models, and tokenizer.json files in their style, against their own libraries."""

import io
import json
import pickle
import random
from functools import cache
from itertools import pairwise

import pytest
import sentencepiece
import tokenizers
from sentencepiece.sentencepiece_model_pb2 import ModelProto

import tokenmill
from bpe_styles import greek
from repeats import quick_and_slow
from samples import prose, streamed, write
from sizes import set_sizes
from tokenmill.arrays.spans import Spans
from tokenmill.errors import InputError
from tokenmill.text.cuts import Cutter
from tokenmill.tokenizer.engines.base import EncodeRequest
from tokenmill.tokenizer.tokenizer import engine_of, spec_of

SEEDS = range(6)
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
KNOWN = "▁abc>\té猫"
FRAGMENTS = [*KNOWN, *"   aab\n\r犬ü🙂\u3000\u0301\u200bﬁ", "  ", "<s>", "</s>", "<0x41>", "[x]"]
PREPEND = {"type": "Prepend", "prepend": "▁"}
REPLACE = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
SPLIT = {"type": "Split", "pattern": {"String": " "}, "behavior": "MergedWithPrevious"}
METASPACE = {"type": "Metaspace", "replacement": "▁", "split": False}
STYLES = {
    "llama2": ({"type": "Sequence", "normalizers": [PREPEND, REPLACE]}, None),
    "gemma": (REPLACE, SPLIT | {"invert": False}),
    **{name: (None, METASPACE | {"prepend_scheme": name}) for name in ("first", "always", "never")},
}
NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)


def random_pieces(rng):
    """Characters, then tokens made of two earlier ones. Marks may stand anywhere in them."""
    pieces = list(KNOWN)
    for _ in range(rng.choice([5, 30, 100])):
        piece = "".join(rng.choice(pieces[: rng.choice([3, 200])]) for _ in range(2))
        if piece not in pieces:
            pieces.append(piece)
    return pieces


def random_texts(rng, extra=()):
    fragments = [*FRAGMENTS, *extra]
    texts = ["".join(rng.choices(fragments, k=rng.choice([1, 2, 4, 40]))) for _ in range(60)]
    long_word = "".join(rng.choices("▁ ab", k=700))
    return [*texts, "", " ", long_word, *(f"a{c * rng.randrange(300)}b" for c in " a犬")]


def random_file(rng, style):
    pieces = random_pieces(rng)
    known = set(pieces)
    cuts = ((piece[:at], piece[at:]) for piece in pieces for at in range(1, len(piece)))
    merges = [pair for pair in cuts if known.issuperset(pair)]
    if rng.random() < 0.3:
        rng.shuffle(merges)
    has_bytes = rng.random() < 0.7
    byte_tokens = [token for token in BYTES if token != "<0x09>" or rng.random() < 0.5]
    tokens = ["<unk>", "<s>", "</s>", *(byte_tokens if has_bytes else []), *pieces]
    vocab = {token: token_id for token_id, token in enumerate(tokens)}
    ids = dict(vocab)
    added = []
    for content in ["<unk>", "<s>", "</s>", *rng.sample(["[x]", "\n", "▁▁", "c c", "犬▁犬"], 2)]:
        flags = {name: rng.random() < 0.2 for name in ("single_word", "lstrip", "rstrip")}
        flags["normalized"] = rng.random() < 0.4
        if content == "\n" or (flags["normalized"] and style in ("llama2", "gemma")):
            flags |= {"lstrip": False, "rstrip": False}
        entry = {"id": ids.setdefault(content, len(ids)), "content": content}
        added.append(entry | flags | {"special": content.startswith("<")})
    decoders = [{"type": "Replace", "pattern": {"String": "▁"}, "content": " "}]
    decoders += [{"type": "ByteFallback"}] * has_bytes + [{"type": "Fuse"}]
    decoders += [{"type": "Strip", "content": " ", "start": 1, "stop": 0}] * (rng.random() < 0.7)
    model = {"type": "BPE", "vocab": vocab, "merges": merges, "byte_fallback": has_bytes}
    model["unk_token"] = None if has_bytes and rng.random() < 0.5 else "<unk>"
    return {
        "added_tokens": added,
        "normalizer": STYLES[style][0],
        "pre_tokenizer": STYLES[style][1],
        "decoder": {"type": "Sequence", "decoders": decoders},
        "model": model | {"fuse_unk": rng.random() < 0.7},
    }


@cache
def trained(model_type):
    file = io.BytesIO()
    options = {"vocab_size": 300, "minloglevel": 2, "num_threads": 1, "model_type": model_type}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(prose(60)), model_writer=file, hard_vocab_limit=False, **options
    )
    return file.getvalue()


def random_model(rng, model_type):
    proto = ModelProto()
    proto.trainer_spec.model_type = proto.trainer_spec.ModelType.Value(model_type.upper())
    proto.trainer_spec.byte_fallback = rng.random() < 0.5
    normalizer = proto.normalizer_spec
    normalizer.add_dummy_prefix = rng.random() < 0.7
    normalizer.remove_extra_whitespaces = rng.random() < 0.5
    if rng.random() < 0.5:
        nfkc = ModelProto.FromString(trained("bpe")).normalizer_spec
        normalizer.precompiled_charsmap = nfkc.precompiled_charsmap
    types = {"<unk>": UNKNOWN, "<s>": CONTROL, "</s>": CONTROL}
    types |= dict.fromkeys(BYTES if proto.trainer_spec.byte_fallback else [], BYTE)
    types |= dict.fromkeys(rng.sample(["[x]", "\n", "\n\n", "ﬁ", "犬▁犬", "▁ü"], 2), USER_DEFINED)
    for piece, piece_type in types.items():
        proto.pieces.add(piece=piece, type=piece_type)
    pieces = random_pieces(rng)
    for piece, rank in zip(pieces, rng.sample(range(1, 200), len(pieces)), strict=True):
        # Unigram gets many paths whose scores differ only by rounding, and sums that grow fast.
        proto.pieces.add(piece=piece, score=-rank if model_type == "bpe" else -300.1 * len(piece))
    return proto


def load_model(proto):
    data = proto.SerializeToString()
    return tokenmill.load(write("a.model", data)), sentencepiece.SentencePieceProcessor(None, data)


def encode_in_parts(tokenizer, text, parse_specials=False):
    """Encode a text that is cut at all of its safe cuts."""
    data = text.encode()
    cuts = Cutter(spec_of(tokenizer).rules).cuts(data, 0, min(len(data), 100))
    ids = []
    for start, end in pairwise([0, *cuts, len(data)]):
        request = EncodeRequest(Spans.of([data[start:end]]), parse_specials, None, start > 0)
        ids += engine_of(tokenizer).encode(request).ids.tolist()
    return ids


@pytest.mark.parametrize("style", STYLES)
@quick_and_slow("seeds", [SEEDS[:2]], [SEEDS[2:]])
def test_random_files_give_the_ids_and_texts_of_tokenizers(style, seeds):
    for seed in seeds:
        rng = random.Random(f"{style} {seed}")
        file = random_file(rng, style)
        ours = tokenmill.load(write("tokenizer.json", json.dumps(file)))
        theirs = tokenizers.Tokenizer.from_file("tokenizer.json")
        assert engine_of(ours).name == "native"
        texts = random_texts(rng, [token["content"] for token in file["added_tokens"]])
        special_text = rng.choice(["text", "parse"])
        theirs.encode_special_tokens = special_text == "text"
        batch = ours.encode_batch(texts, special_text=special_text)
        for text, ids in zip(texts, batch, strict=True):
            expected = theirs.encode(text).ids
            assert ids.tolist() == expected, (seed, text)
            assert encode_in_parts(ours, text, special_text == "parse") == expected, (seed, text)
            assert ours.decode(ids) == theirs.decode(expected, False), (seed, text)
        for text in texts[::4]:
            ids, offsets = ours.encode_with_offsets(text, special_text=special_text)
            encoding = theirs.encode(text)
            assert (ids, offsets) == (encoding.ids, encoding.offsets), (seed, text)
            assert streamed(ours, ids) == ours.decode(ids), (seed, text)


@pytest.mark.parametrize("model_type", ["bpe", "unigram"])
def test_random_models_give_the_ids_and_texts_of_sentencepiece(model_type):
    for seed in SEEDS:
        rng = random.Random(f"{model_type} {seed}")
        ours, theirs = load_model(random_model(rng, model_type))
        assert engine_of(ours).name == "native"
        assert ours.eos_id == theirs.eos_id()
        for number, text in enumerate(random_texts(rng, ["犬 犬"])):
            ids = theirs.encode(text)
            assert ours.encode(text) == encode_in_parts(ours, text) == ids, (seed, text)
            ids.insert(rng.choice([0, len(ids)]), theirs.bos_id())
            assert ours.decode(ids) == theirs.decode(ids), (seed, text)
            if number % 4 == 0:
                assert streamed(ours, ids) == theirs.decode(ids), (seed, text)
                assert ours.encode_with_offsets(text)[0] == ours.encode(text), (seed, text)


def test_a_cached_word_is_searched_again_where_rounding_may_decide():
    """Paths differ by small amounts of many sizes, and a long text's sum takes all sizes too."""
    words_with_several_paths = 0
    for seed in SEEDS:
        rng = random.Random(seed)
        proto = random_model(rng, "unigram")
        for piece in proto.pieces:
            piece.score = -7.3 * len(piece.piece) + rng.random() * 10 ** -rng.uniform(1, 4)
        ours, theirs = load_model(proto)
        normal = [piece.piece for piece in proto.pieces if piece.type == piece.NORMAL]
        words = ["".join(rng.choices(normal, k=2)).replace("▁", "") for _ in range(30)]
        text = " ".join(rng.choices([*words, "ᚠ"], k=6000))
        assert ours.encode(text) == theirs.encode(text), seed
        paths = {tuple(word.split()) for word in " ".join(ours.tokens(text)).split("▁")}
        words_with_several_paths += len(paths) - len(set(map("".join, paths)))
    assert words_with_several_paths > len(SEEDS)


@pytest.mark.parametrize("model_type", ["bpe", "unigram"])
def test_a_models_tokens_are_where_sentencepiece_has_them(model_type):
    """Its spans also take in what normalizing drops, and leave the first word's mark empty."""
    pytest.importorskip("sentencepiece", "0.2.3")  # earlier ones give offsets in another way
    ours, theirs = load_model(ModelProto.FromString(trained(model_type)))
    for text in ["  ﬁne  ａnd\u3000½ of 犬猫 it ", *prose(20, seed=3)]:
        ids, offsets = ours.encode_with_offsets(text)
        expected = theirs.encode(text, return_type="offset_mapping")
        assert ids == expected["ids"]
        for (start, end), (their_start, their_end) in zip(
            offsets, expected["offsets"], strict=True
        ):
            if text[their_start:their_end].strip():
                assert text[start:end].strip().endswith(text[their_start:their_end].strip())
                assert end == their_end
    with pytest.raises(tokenmill.UsageError, match="does not say which special tokens"):
        ours.encode("a", add_special_tokens=True)


@pytest.mark.parametrize("model_type", ["bpe", "unigram"])
def test_a_trained_model_gives_a_data_set_of_its_own_ids(model_type, monkeypatch):
    ours, theirs = load_model(ModelProto.FromString(trained(model_type)))
    text = "  ".join(prose(60, seed=1))
    set_sizes(monkeypatch, task_bytes=512)
    dataset = tokenmill.encode(write("a.txt", text), "a.model", "out", val_fraction=0)
    assert dataset.ids.tolist() == [*theirs.encode(text), theirs.eos_id()]
    assert pickle.loads(pickle.dumps(ours)).encode(text) == theirs.encode(text)


def with_runs_of_marks(lengths):
    """Llama's and Mistral's runs all have the same score."""
    proto = ModelProto.FromString(trained("bpe"))
    proto.normalizer_spec.CopyFrom(type(proto.normalizer_spec)(remove_extra_whitespaces=False))
    for length in lengths:
        proto.pieces.add(piece="▁" * length, score=-1e9)
    return proto


def test_runs_of_marks_with_one_score_merge_from_the_left():
    rng = random.Random(0)
    mistrals = [2, 4, 8, 5, 16, 6, 12, 13, 10, 14, 3, 9, 7, 11]
    texts = [f"the{' ' * size}{end}" for size in range(70) for end in ("", "the")]
    for lengths in [mistrals, *(rng.sample(range(2, 9), 4) for _ in range(10))]:
        ours, theirs = load_model(with_runs_of_marks(lengths))
        assert [ids.tolist() for ids in ours.encode_batch(texts)] == theirs.encode(texts)
        assert engine_of(ours).name == "native" or lengths != mistrals


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (lambda proto: setattr(proto.pieces[9], "score", proto.pieces[8].score), "same score"),
        (lambda proto: setattr(proto.pieces[9], "type", UNUSED), "unused pieces"),
        (lambda proto: proto.pieces.add(piece="eᚠ", score=1), "are no pieces"),
        (lambda proto: setattr(proto.trainer_spec, "treat_whitespace_as_suffix", True), "marks"),
        (lambda proto: setattr(proto.trainer_spec, "unk_surface", "?"), "decodes"),
    ],
)
def test_an_unusual_model_is_left_to_sentencepiece(edit, reason):
    proto = ModelProto.FromString(trained("bpe"))
    edit(proto)
    ours, theirs = load_model(proto)
    assert reason in engine_of(ours).name
    assert ours.encode("the mill eᚠ") == theirs.encode("the mill eᚠ")


def test_a_damaged_model_gives_the_ids_of_sentencepiece_or_is_refused():
    rng = random.Random(0)
    texts = random_texts(rng)[:10]
    refused = 0
    for _ in range(40):
        data = bytearray(trained("bpe"))
        data[rng.randrange(rng.choice([5000, len(data)]))] = rng.randrange(256)
        try:
            ours = tokenmill.load(write("a.model", bytes(data)))
        except InputError:
            refused += 1
            continue
        theirs = sentencepiece.SentencePieceProcessor("a.model")
        assert [ids.tolist() for ids in ours.encode_batch(texts)] == theirs.encode(texts)
    assert refused


def test_a_text_is_cut_wherever_no_token_joins_it():
    proto = ModelProto()
    proto.trainer_spec.model_type = proto.trainer_spec.BPE
    proto.normalizer_spec.name = "identity"
    proto.pieces.add(piece="<unk>", type=UNKNOWN)
    for rank, piece in enumerate(["ab", "▁a", "▁▁", ">▁", *"▁ab>"]):
        proto.pieces.add(piece=piece, score=-rank)
    splitter = spec_of(load_model(proto)[0]).rules.splitter
    words = splitter.split("abab  ab> a犬ᚠb".encode())
    assert [word.decode() for word in words] == ["ab", "ab", "  ab", "> a", "犬ᚠ", "b"]


@pytest.mark.parametrize("style", ["llama2", "gemma"])
def test_a_file_is_exported_to_sentencepiece_with_its_ids_or_refused(style):
    exported = 0
    for seed in SEEDS:
        rng = random.Random(f"{style} {seed}")
        file = random_file(rng, style)
        file["added_tokens"] = file["added_tokens"][:3]
        file["model"]["fuse_unk"] = True
        original = tokenmill.load(write("tokenizer.json", json.dumps(file)))
        try:
            tokenmill.export(original, "sentencepiece", f"{seed}.model")
        except InputError:
            assert file["model"]["byte_fallback"] and "<0x09>" not in file["model"]["vocab"]
            continue
        exported += 1
        texts = random_texts(rng)
        theirs = sentencepiece.SentencePieceProcessor(f"{seed}.model").encode(texts)
        assert theirs == [ids.tolist() for ids in original.encode_batch(texts)]
    assert exported


@pytest.mark.parametrize("has_prefix", [True, False])
def test_a_model_is_exported_to_tokenizers_with_its_ids(has_prefix):
    rng = random.Random(0)
    proto = with_runs_of_marks([2, 3, 4])
    proto.normalizer_spec.add_dummy_prefix = has_prefix
    for symbol in [] if has_prefix else ["\n\n", "[x]", "犬▁犬"]:
        proto.pieces.add(piece=symbol, type=USER_DEFINED)
    ours, original = load_model(proto)
    tokenmill.export(ours, "hf", "hf")
    theirs = tokenizers.Tokenizer.from_file("hf/tokenizer.json")
    theirs.encode_special_tokens = True
    for text in [*prose(5, seed=2), *random_texts(rng, ["犬 犬"])]:
        assert theirs.encode(text).ids == original.encode(text), text


def test_exports_that_would_change_ids_are_refused():
    with pytest.raises(InputError, match="normalizes"):
        tokenmill.export(write("a.model", trained("bpe")), "hf", "hf")
    with pytest.raises(InputError, match="Unigram"):
        tokenmill.export(write("a.model", trained("unigram")), "hf", "hf")
    file = write("tokenizer.json", json.dumps(random_file(random.Random(0), "first")))
    with pytest.raises(InputError, match="begins with a space"):
        tokenmill.export(file, "sentencepiece", "b.model")


def test_a_model_is_extended_and_pruned():
    _, original = load_model(with_runs_of_marks([2]))
    text = "the mill " * 3
    extended, _ = tokenmill.extend("a.model", texts=greek(30), add=40)
    assert len(extended) == len(original) + 40
    assert extended.encode(text) == original.encode(text)
    pruned, _ = tokenmill.prune("a.model", texts=[text], vocab_size=len(original) - 20)
    assert pruned.tokens(text) == original.id_to_piece(original.encode(text))
