"""Finding and opening files on other systems, and the copies that some formats need."""

import glob
import gzip
import ntpath
import os
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from containers import parquet, tarred, zipped
from samples import read, write
from tokenmill.corpus.inputs import find
from tokenmill.corpus.inputs.find import FileFinder
from tokenmill.recipe.read_options import ReadOptions
from tokenmill.storage import globs, scratch
from tokenmill.storage.files import InputFile

CARD = "---\nconfigs:\n- config_name: default\n  data_files: en/part/*.jsonl\n---\n"


def chosen(given, outputs=(), **options):
    found = FileFinder(ReadOptions(**options), outputs).find(given)
    return [file.name for file in found if isinstance(file, InputFile)]


@pytest.fixture
def windows(monkeypatch):
    """Join and match paths as Windows does, over this system's files."""

    def here(function):
        return lambda path, **options: function(str(path).replace("\\", "/"), **options)

    def windows_glob(pattern, recursive):
        return [path.replace("/", "\\") for path in here(glob.glob)(pattern, recursive=recursive)]

    on_disk = {name: here(getattr(os.path, name)) for name in ("isdir", "exists", "islink")}
    system = SimpleNamespace(**vars(os))
    system.sep, system.path = "\\", SimpleNamespace(**vars(ntpath) | on_disk)
    system.stat, system.listdir = here(os.stat), here(os.listdir)
    monkeypatch.setattr(find, "os", system)
    monkeypatch.setattr(globs, "os", system)
    monkeypatch.setattr(find, "glob", SimpleNamespace(glob=windows_glob))


def test_on_windows_folders_name_splits(windows):
    for split in ("train", "test"):
        write(f"my/set/{split}/a.jsonl", "")
    assert chosen("my\\set") == ["my/set/train/a.jsonl"]
    assert chosen("my\\set", split="test") == ["my/set/test/a.jsonl"]


def test_on_windows_a_cards_patterns_match(windows):
    write("set/README.md", CARD)
    for language in ("en", "vi"):
        write(f"set/{language}/part/a.jsonl", "")
    assert chosen("set") == ["set/en/part/a.jsonl"]


def test_on_windows_globs_and_filters_choose_as_elsewhere(windows):
    for path in ("set/a/x.txt", "set/a/old/y.txt", "set/a0/z.txt"):
        write(path, "")
    expected = ["set/a/x.txt", "set/a0/z.txt"]
    assert chosen("set\\**\\*.txt", exclude=("old",)) == expected
    assert chosen("set", exclude=("a\\old",)) == expected


def test_without_inode_numbers_only_true_repeats_are_skipped(monkeypatch):
    for path in ("set/a/x.txt", "set/b/y.txt", "set/out/z.txt"):
        write(path, "")
    Path("set/b/loop").symlink_to("..")

    def stat(path):
        status = os.stat(path)
        fields = {name: getattr(status, name) for name in dir(status) if name.startswith("st_")}
        return SimpleNamespace(**fields | {"st_ino": 0})

    monkeypatch.setattr(find, "os", SimpleNamespace(**vars(os) | {"stat": stat}))
    assert chosen("set", [Path("set/out").absolute()]) == ["set/a/x.txt", "set/b/y.txt"]


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("a.parquet.gz", gzip.compress),
        ("a.tar", lambda data: tarred({"a.parquet": data})),
        ("a.zip.gz", lambda data: gzip.compress(zipped({"a.parquet": data}))),
    ],
)
def test_a_copy_is_in_the_temp_dir_and_has_no_name(name, pack, documents, tokenizer, monkeypatch):
    write(name, pack(parquet([{"text": text} for text in documents])))
    temp_dir, folders, original = Path("temp").absolute(), [], scratch.Scratch.write
    temp_dir.mkdir()
    make_file = tempfile.TemporaryFile

    def write_and_look(*arguments):
        original(*arguments)
        assert not os.listdir(temp_dir)

    monkeypatch.setattr(scratch, "_COPY_BYTES", 1000)
    monkeypatch.setattr(scratch.Scratch, "write", write_and_look)
    monkeypatch.setattr(
        tempfile, "TemporaryFile", lambda dir: folders.append(dir) or make_file(dir=dir)
    )
    assert read(name, tokenizer, temp_dir=temp_dir)[0] == documents
    assert set(folders) == {temp_dir}
