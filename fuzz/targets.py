"""Damaged files for each of our parsers. Only a TokenmillError may come of them.

A target's input is a list of choices: a sound file, and what to do to it. Most random bytes would
not get past a format's first check.
"""

import gzip
import io
import json
import shutil
import tarfile
import warnings
import zipfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import chat_targets
import model_targets
import record_targets
import tokenmill
from damage import ROWS, TEXTS, Choices, fresh_copy
from tokenmill.corpus.filters.clean_steps import clean
from tokenmill.dataset.manifest import FileRecord, read_manifest
from tokenmill.storage.folders import LocalFolder


@cache
def _tokenizer():
    return tokenmill.train(texts=TEXTS, vocab_size=290)


@cache
def _inputs():
    lines = "".join(json.dumps(row) + "\n" for row in ROWS).encode()
    table, files = pa.Table.from_pylist(ROWS), {}
    files["a.jsonl"], files["a.json"] = lines, json.dumps(ROWS, indent=1).encode()
    files["a.csv"] = ("n,text\r\n" + "".join(f'1,"{text}"\r\n' for text in TEXTS)).encode()
    files["a.tsv"] = b"n\ttext\n" + b"1\tgrain\n" * 9
    files["a.txt"], files["wide.txt"] = "\n\n".join(TEXTS).encode(), TEXTS[0].encode("utf-16")
    files["a.jsonl.gz"], files["a.jsonl.zst"] = gzip.compress(lines), pa.compress(lines, "zstd")
    streams = {name: io.BytesIO() for name in ("a.parquet", "a.arrow", "a.zip", "a.tar")}
    pq.write_table(table, streams["a.parquet"], row_group_size=4, compression="none")
    with pa.ipc.new_stream(streams["a.arrow"], table.schema) as writer:
        writer.write(table)
    with zipfile.ZipFile(streams["a.zip"], "w") as archive:
        archive.writestr("a.jsonl", lines)
    with tarfile.open(fileobj=streams["a.tar"], mode="w:gz") as archive:
        (member := tarfile.TarInfo("a.jsonl")).size = len(lines)
        archive.addfile(member, io.BytesIO(lines))
    return files | {name: stream.getvalue() for name, stream in streams.items()}


def inputs(choices):
    name, data = choices.among(_inputs().items())
    options = {
        "on_error": choices.among(["fail", "skip", "replace"]),
        "documents": choices.among(["file", "line", "paragraph"]),
        "where": choices.among([None, None, "n > 2", "a.b = 'x'"]),
    }
    Path(name).write_bytes(choices.damage(bytes(data)))
    tokenmill.count(name, workers=1, **options)


@cache
def _tokenizers():
    shutil.rmtree("made", ignore_errors=True)
    for model in ["bpe", "char-bpe", "wordpiece", "unigram", "word", "char"]:
        extra = {"byte_fallback": True} if model in ("char-bpe", "unigram") else {}
        tokenmill.train(None, f"made/{model}", texts=TEXTS, model=model, vocab_size=320, **extra)
    tokenmill.train(None, "made/syllable", texts=TEXTS, model="syllable")
    plain = tokenmill.train(texts=TEXTS, vocab_size=290, pattern="gpt2")
    tokenmill.export(plain, "gpt2", "made/gpt2")
    tokenmill.export(plain, "tiktoken", "made/ranks/a.tiktoken")
    bare = tokenmill.train(texts=TEXTS, vocab_size=290, preset="merges-bin")
    tokenmill.export(bare, "merges-bin", "made/merges/a.bin")
    tokenmill.export("made/unigram", "sentencepiece", "made/spm/tokenizer.model")
    return sorted(Path("made").iterdir())


def tokenizers(choices):
    folder = fresh_copy(choices.among(_tokenizers()))
    files = sorted(path for path in folder.iterdir() if path.suffix != ".yaml")
    choices.damage_file(choices.among([files[0], *files, *folder.glob("vocab.json")]))
    tokenizer = tokenmill.load(folder if files[1:] else files[0])
    for special_text in ("text", "parse"):
        tokenizer.decode(tokenizer.encode(TEXTS[0] + "<|endoftext|>☃", special_text=special_text))


@cache
def _stored():
    for layout in ["bin", "llmc", "megatron", "datatrove", "olmo", "parquet"]:
        options = {"format": layout, "val_fraction": 0.3, "shard_tokens": 300}
        options |= {"pack": 64} if layout in ("bin", "parquet") else {}
        tokenmill.encode(None, _tokenizer(), f"stored/{layout}", texts=TEXTS, **options)
    Path("rows.jsonl").write_bytes(_inputs()["a.jsonl"])
    for name, options in {"origins": {}, "packed origins": {"pack": 64}}.items():
        tokenmill.encode("rows.jsonl", _tokenizer(), f"stored/{name}", keep_field=["n"], **options)
    tokenmill.build(None, "stored/syllable", texts=TEXTS, preset="syllable")
    tokenmill.count(None, "stored/counts/words.parquet", texts=TEXTS)
    return sorted(Path("stored").iterdir())


def stored(choices):
    folder = fresh_copy(choices.among(_stored()))
    if (counts := folder / "words.parquet").exists():
        choices.damage_file(counts)
        tokenmill.train(counts=counts, vocab_size=270)
        return
    manifest = read_manifest(LocalFolder(folder))
    names = [name for name in manifest.files if not name.startswith("tokenizer")]
    name = choices.among([*names, *["manifest.json"] * len(names)])
    choices.damage_file(folder / name)
    if name in names:  # or its hash would be all that is looked at
        manifest.files[name] = FileRecord.of_bytes((folder / name).read_bytes())
        (folder / "manifest.json").write_bytes(manifest.to_bytes())
    with suppress(tokenmill.TokenmillError):
        tokenmill.verify(folder)
    dataset = tokenmill.TokenDataset(folder)
    for index in range(min(len(dataset), 20)):
        dataset.text(index)
        dataset.origin(index)
    if folder.joinpath("origins.fields").exists():
        tokenmill.mix([folder], "mixed", overwrite=True, workers=1)


_RECIPE = """\
vocab_size: 270
special: [<a>, "<b>"]
template: $A <|endoftext|>
sources:
  web: {inputs: [rows.jsonl], where: "n in (1, 2) or not a.b >= 'x'", max_bytes: 1kB}
  rest: &rest {inputs: rows.jsonl, clean: [html, entities], vocab_share: 0.5}
"""
_PAGE = b"<!-- a --><p class='b>'>x &amp; &#x41; y</p><script>1<2</script><pre> z\n</pre><br/>"
_CONDITION = b"""n >= 1.5e0 and (text != "x" or `a`.b in ('x', 2)) and not n is null"""


def languages(choices):
    """Recipes, conditions and markup."""
    Path("rows.jsonl").write_bytes(_inputs()["a.jsonl"])
    kind = choices.below(3)
    if kind == 0:
        # `texts` replace the sources, so that no changed path is ever opened.
        Path("recipe.yaml").write_bytes(choices.damage(_RECIPE.encode()))
        tokenmill.train(texts=TEXTS, recipe="recipe.yaml", workers=1)
    elif kind == 1:
        where = choices.damage(_CONDITION).decode(errors="replace")
        tokenmill.count("rows.jsonl", where=where, workers=1)
    else:
        page = choices.damage(_PAGE).decode(errors="replace").encode()
        clean(page, ("html", "entities", "controls", "nfc", "whitespace")).decode()


# Each with what makes its sound files.
TARGETS = {
    "inputs": (inputs, _inputs),
    "records": (record_targets.records, record_targets.sound_files),
    "models": (model_targets.models, model_targets.sound_folders),
    "chats": (chat_targets.chats, chat_targets.chat_model),
    "tokenizers": (tokenizers, _tokenizers),
    "stored": (stored, _stored),
    "languages": (languages, _inputs),
}


def attempt(name, data):
    """In the working folder, which has to stay the same for each target."""
    target, prepare = TARGETS[name]
    with warnings.catch_warnings(action="ignore"):
        prepare()
        with suppress(tokenmill.TokenmillError):
            target(Choices(data))
