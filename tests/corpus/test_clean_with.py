"""A cleaning function of the user's, against cleaning the texts beforehand."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import tokenmill
from samples import files_for_training, json_lines, read, write
from stand_in_cluster import StandIn
from tokenmill import InputError, TokenmillError, UsageError

MODULE = """
open("imported", "w").close()

def tidy(text):
    return text.upper()
"""


def tidy(text):
    return None if len(text) % 5 == 0 else text.replace("e", "ee")


@pytest.mark.parametrize("settings", [{"workers": 1}, {"workers": 3}, {"cluster": "stand-in"}])
def test_build_equals_that_of_cleaned_text(settings, documents, small_tasks, monkeypatch):
    monkeypatch.setattr("tokenmill.runtime.cluster.Cluster", StandIn)
    documents = documents[:60]
    cleaned = list(filter(None, map(tidy, documents)))
    options = {"vocab_size": 400, "shuffle": False, "val_fraction": 0}
    tokenmill.build(write("clean.jsonl", json_lines(cleaned)), "expected", **options)
    source = write("raw.jsonl", json_lines(documents))
    data = tokenmill.build(source, "out", clean_with=lambda text: tidy(text), **options | settings)
    assert files_for_training("out") == files_for_training("expected")
    skipped = data.manifest["counts"]["skipped"]
    assert skipped == {"dropped by --clean-with": len(documents) - len(cleaned)}


@pytest.mark.skipif(sys.platform == "win32", reason="it cannot fork")
def test_it_runs_in_several_processes(tokenizer):
    source = write("a.jsonl", json_lines(["word " * 4000] * 60))
    texts, _ = read(source, tokenizer, clean_with=lambda text: str(os.getpid()), workers=2)
    assert len(set(texts) - {str(os.getpid())}) == 2
    with pytest.raises(TokenmillError, match="a worker died"):
        read(source, tokenizer, clean_with=lambda text: os._exit(1), workers=2)


def test_it_comes_after_the_steps_and_before_lengths_and_repeats(tokenizer):
    source = write("a.jsonl", json_lines(["ab&amp;c", "AB&C", "x   ", "    "]))
    options = {"clean": "entities", "min_chars": 2, "dedup": True}
    texts, counts = read(source, tokenizer, clean_with=lambda t: t.lower().strip(), **options)
    assert texts == ["ab&c"]
    assert sum(counts["skipped"].values()) == 3


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (lambda: 1 / 0, "failed: ZeroDivisionError"),
        (sys.exit, "failed: SystemExit"),
        (lambda: b"bytes", "returned bytes"),
        (lambda: "\ud800", "failed: UnicodeEncodeError"),
    ],
)
def test_a_failure_is_a_bad_record_with_its_line(wrong, message, tokenizer, small_tasks):
    source = write("a.jsonl", json_lines([*["good"] * 200, "bad", "good"]))
    options = {"clean_with": lambda text: wrong() if text == "bad" else text, "workers": 2}
    with pytest.raises(InputError, match=rf"a\.jsonl, line 201: .*{message}"):
        read(source, tokenizer, **options)
    with pytest.warns(tokenmill.TokenmillWarning, match="line 201"):
        texts, counts = read(source, tokenizer, on_error="skip", **options)
    assert (len(texts), counts["skipped"]) == (201, {"--clean-with failed": 1})


def test_each_side_of_a_pair_is_cleaned_and_may_drop_it(tokenizer):
    sides = [write("a.en", "one\ntwo\n"), write("a.de", "eins\nzwei\n")]
    options = {"clean_with": lambda text: None if text == "zwei" else text.upper()}
    tokenmill.encode(None, tokenizer, "out", parallel=sides, val_fraction=0, **options)
    for language, expected in (("en", "ONE"), ("de", "EINS")):
        side = tokenmill.TokenDataset("out", "train", language)
        assert (len(side), side.text(0)) == (1, expected)


def test_only_the_caller_can_have_a_module_imported(cli, monkeypatch, documents):
    monkeypatch.setattr(sys, "path", list(sys.path))
    write("own_cleaning.py", MODULE)
    write("a.jsonl", json_lines(documents[:30]))
    train = ["train", "a.jsonl", "--vocab-size", 300]
    assert cli(*train, "--clean-with", "own_cleaning:tidy", "-o", "out").returncode == 0
    assert json.loads(Path("out/recipe.json").read_text())["clean_with"] == "own_cleaning:tidy"
    del sys.modules["own_cleaning"]
    os.remove("imported")

    own = {"sources": {"a": {"inputs": "a.jsonl", "clean_with": "own_cleaning:tidy"}}}
    with pytest.raises(UsageError, match="only a recipe names"):
        tokenmill.train(recipe=own)
    again = [*train, "--recipe", "out/recipe.json", "-o", "again"]
    assert "name it yourself" in cli(*again).stderr
    assert cli(*again, "--clean-with", "none").returncode == 0
    assert not Path("imported").exists()


@pytest.mark.parametrize(
    "options", [{"clean_with": "html"}, {"clean_with": "os:x"}, {"clean": tidy}]
)
def test_what_is_no_function_is_refused(options):
    with pytest.raises(UsageError, match=r"MODULE:FUNCTION|cannot be found|clean_with"):
        tokenmill.train(texts=["text"], **options)


def test_a_script_is_told_how_to_be_a_module(cli, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    write("own_script.py", "import sys\ntidy = str.upper\nsys.exit()")
    train = ["train", write("a.txt", "text"), "-o", "out", "--clean-with"]
    assert "Write own_script:tidy" in cli(*train, "own_script.py:tidy").stderr
    result = cli(*train, "own_script:tidy")
    assert result.returncode == 2
    assert "exits when it is imported" in result.stderr


def conversations(name, exchanges):
    messages = [
        [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]
        for question, answer in exchanges
    ]
    return write(name, json_lines(messages, "messages"))


@pytest.mark.parametrize("workers", [1, 2])
def test_each_message_is_cleaned_and_may_drop_its_conversation(workers, tokenizer):
    def shout(text):
        return None if text == "spam" else {"a&b": "A&B", "yes": "YES"}[text]

    turn = "{{ m.role }}: {{ m.content }}<|endoftext|>"
    write("chat.jinja", "{% for m in messages %}" + turn + "{% endfor %}")
    options = {"chat": True, "chat_template": "chat.jinja", "val_fraction": 0, "workers": workers}
    tokenmill.encode(conversations("clean.jsonl", [("A&B", "YES")]), tokenizer, "right", **options)
    raw = conversations("raw.jsonl", [("spam", "spam"), ("a&amp;b", "yes"), ("spam", "unknown")])
    options |= {"clean": "entities", "clean_with": shout}
    with pytest.raises(InputError, match=r"raw\.jsonl, line 3: .*KeyError"):
        tokenmill.encode(raw, tokenizer, "out", **options)
    with pytest.warns(tokenmill.TokenmillWarning, match="line 3"):
        data = tokenmill.encode(raw, tokenizer, "out", on_error="skip", **options)
    assert files_for_training("out") == files_for_training("right")
    skipped = data.manifest["counts"]["skipped"]
    assert skipped == {"dropped by --clean-with": 1, "--clean-with failed": 1}


@pytest.mark.parametrize("workers", [1, 2])
def test_what_it_prints_stays_out_of_the_json(workers, program, documents):
    write("a.jsonl", json_lines(documents[:20]))
    lines = ["import os", "print('imported')", "def clean(text):", "    print('by print')"]
    write("noisy.py", "\n".join([*lines, "    os.write(1, b'by number')", "    return text"]))
    job = f"count a.jsonl -o c.parquet --clean-with noisy:clean --json --workers {workers}"
    result = subprocess.run([*program, *job.split()], capture_output=True, text=True, check=True)
    assert json.loads(result.stdout)["command"] == "count"
    counts = [result.stderr.count(each) for each in ("imported", "by print", "by number")]
    assert counts == [1, 20, 20]
