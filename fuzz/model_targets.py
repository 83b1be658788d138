"""Damaged SentencePiece models, GGUF, rank files and model folders.

A SentencePiece model that both we and its library accept has to give the same ids.
"""

import base64
import io
import json
import shutil
from functools import cache
from pathlib import Path

import sentencepiece
from sentencepiece.sentencepiece_model_pb2 import ModelProto

import tokenmill
from damage import TEXTS, fresh_copy
from tokenmill.text.patterns import PATTERNS

_PROBE = TEXTS[0] + "  ﬁ☃ <a> 12345▁\t"
_ADDED = {"content": "<a>", "special": True, "lstrip": True, "normalized": False}


def _write(name, content):
    path = Path("models", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())


def _trained_by_sentencepiece(**options):
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(TEXTS),
        model_writer=(file := io.BytesIO()),
        vocab_size=330,
        hard_vocab_limit=False,
        user_defined_symbols=["<a>"],
        minloglevel=2,
        num_threads=1,
        **options,
    )
    return file.getvalue()


@cache
def sound_folders():
    shutil.rmtree("models", ignore_errors=True)
    bpe = _trained_by_sentencepiece(
        model_type="bpe", byte_fallback=True, normalization_rule_name="identity"
    )
    unigram = _trained_by_sentencepiece(model_type="unigram")
    _write("proto-bpe/a.model", bpe)
    _write("proto-unigram/a.model", unigram)
    plain = tokenmill.train(texts=TEXTS, vocab_size=290, pattern="gpt2")
    marked = tokenmill.train(texts=TEXTS, vocab_size=330, model="char-bpe", byte_fallback=True)
    tokenmill.export(plain, "gguf", "models/gguf/a.gguf")
    tokenmill.export(marked, "gguf", "models/gguf-marked/a.gguf")
    tokenmill.export(plain, "tiktoken", "models/ranks/a.tiktoken")
    tokens = [base64.b64encode(plain.decode_bytes([i])).decode() for i in range(280)]
    sizes = {"default_vocab_size": 300, "default_num_special_tokens": 20}
    vocab = [{"rank": rank, "token_bytes": token} for rank, token in enumerate(tokens)]
    _write(
        "tekken/tekken.json",
        {"config": sizes | {"pattern": PATTERNS["tekken"].regex}, "vocab": vocab},
    )

    _write("Llama/tokenizer.model", bpe)
    _write("T5/spiece.model", unigram)
    _write(
        "Bert/vocab.txt",
        "\n".join(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "m", "##ill"]).encode(),
    )
    tokenmill.export(plain, "gpt2", "models/GPT2")
    plain.save("models/Qwen2")
    for name in ("Llama", "T5", "Bert", "GPT2", "Qwen2"):
        config = {"tokenizer_class": f"{name}Tokenizer", "add_prefix_space": True}
        config |= {"add_bos_token": False, "do_lower_case": True, "extra_ids": 2, "legacy": False}
        config |= {
            "extra_special_tokens": ["<b>"],
            "chat_template": [{"name": "default", "template": "a"}],
        }
        _write(f"{name}/tokenizer_config.json", config)
        _write(f"{name}/special_tokens_map.json", {"pad_token": _ADDED})
        _write(f"{name}/config.json", {"model_type": name.lower(), "eos_token_id": [1, 2]})
        _write(f"{name}/generation_config.json", {"eos_token_id": 1})
    return sorted(Path("models").iterdir())


def _edit_proto(choices, path):
    """Change fields, since most changes to bytes leave no message at all."""
    proto = ModelProto.FromString(path.read_bytes())
    for _ in range(1 + choices.below(3)):
        piece, normalizer = choices.among(proto.pieces), proto.normalizer_spec
        owner, field, values = choices.among(
            [
                (piece, "piece", ["", " ", "▁", "▁▁", "a▁", "<0x41>", "<a>", "ill", "\0", "ﬁ"]),
                (piece, "score", [0, 1, -1e30, float("inf"), float("nan"), proto.pieces[-1].score]),
                (piece, "type", range(1, 7)),
                (proto.trainer_spec, "model_type", range(1, 5)),
                (proto.trainer_spec, "byte_fallback", [False, True]),
                (proto.trainer_spec, "treat_whitespace_as_suffix", [True]),
                (normalizer, "add_dummy_prefix", [False]),
                (normalizer, "remove_extra_whitespaces", [False]),
                (normalizer, "escape_whitespaces", [False]),
            ]
        )
        setattr(owner, field, choices.among(values))
    path.write_bytes(proto.SerializeToString())


def models(choices):
    folder = fresh_copy(choices.among(sound_folders()))
    files = sorted(path for path in folder.iterdir() if path.suffix != ".yaml")
    path = choices.among(files)
    if path.suffix == ".model" and choices.below(2):
        _edit_proto(choices, path)
    else:
        choices.damage_file(path)
    is_alone = len(files) == 1
    options = {"pattern": "gpt2"} if path.suffix == ".tiktoken" else {}
    tokenizer = tokenmill.load(path if is_alone else folder, **options)
    ids = tokenizer.encode(_PROBE)
    tokenizer.decode(ids)
    tokenizer.encode_with_offsets(_PROBE, special_text="parse", add_special_tokens=True)
    if path.name == "a.model":
        try:
            expected = sentencepiece.SentencePieceProcessor(str(path)).encode(_PROBE)
        except (RuntimeError, OSError, ValueError):
            return
        assert ids == expected, "SentencePiece gives other ids"
