import json
import os
from pathlib import Path

import pytest

import tokenmill
from containers import jsonl
from samples import files_in, json_lines, read, write
from tokenmill import UsageError
from tokenmill.recipe.files import preset_names, preset_path, read_recipe

TWO_SOURCES = """
# Two languages.
vocab-size: 0.4k
min_chars: 4
dedup: true
sources:
  big:
    inputs: [big.jsonl]
    where: n != 1
  small:
    inputs: small/*.txt
    documents: line
    min_chars: 1
"""


@pytest.fixture
def project(documents):
    write("project/big.jsonl", jsonl([{"text": t, "n": n} for n, t in enumerate(documents)]))
    write("project/small/a.txt", "ქართული ენა\nენა\nx\nx\n")
    return write("project/recipe.yaml", TWO_SOURCES)


def resolved(cli, *arguments):
    result = cli(*arguments, "--dry-run", "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_each_source_has_its_own_options(project, documents, tokenizer):
    texts, counts = read(None, tokenizer, recipe=project)
    big = [text for n, text in enumerate(documents) if n != 1 and len(text) >= 4]
    assert texts == [*dict.fromkeys(big), "ქართული ენა", "ენა", "x"]
    assert counts["sources"]["small"] == {"documents": 3, "bytes": 41}


def test_a_flag_beats_the_recipe_which_beats_the_preset(cli, project):
    flags = "--preset fineweb-edu --where none --min-chars 2 --no-dedup --clean none --regex a+"
    recipe = resolved(cli, "train", "--recipe", project, *flags.split())["recipe"]
    assert (recipe["budget"], recipe["vocab_size"], recipe["min_chars"]) == (25_000_000, 400, 2)
    assert (recipe["dedup"], recipe["clean"], recipe["where"], "pattern" in recipe) == (
        False,
        [],
        None,
        False,
    )
    assert recipe["sources"]["small"] == {"inputs": ["project/small/*.txt"], "documents": "line"}
    assert "sources" not in resolved(cli, "train", "project/small", "--recipe", project)["recipe"]


def test_budgets_are_for_a_source_or_for_the_whole(tokenizer):
    first, second = write("a.jsonl", json_lines("abcd")), write("b.jsonl", json_lines("bcdef"))
    sources = [{"name": "a", "inputs": first, "max_documents": 2}, {"name": "b", "inputs": second}]
    texts, counts = read(None, tokenizer, recipe={"sources": sources}, max_documents=4, dedup=True)
    assert texts == list("abcd")
    assert [(b.get("source"), b["used"]) for b in counts["budgets"]] == [("a", 2), (None, 4)]


def test_vocab_share_gives_a_small_language_tokens_and_changes_no_document(project):
    plain = tokenmill.build(None, "plain", recipe=project, val_fraction=0)
    write(project, TWO_SOURCES + "    vocab_share: 0.25\n")
    shared = tokenmill.build(None, "shared", recipe=project, val_fraction=0)
    assert len(shared.tokenizer.encode("ქართული")) == 1 < len(plain.tokenizer.encode("ქართული"))
    assert [shared.text(i) for i in range(len(shared))] == [
        plain.text(i) for i in range(len(plain))
    ]
    counts = dict(tokenmill.count(recipe=project).items())
    small = sum(counts[word.encode()] for word in ("ქართული", " ენა", "ენა", "x"))
    assert small / sum(counts.values()) == pytest.approx(0.25, abs=0.001)


def test_the_stored_recipe_repeats_the_run(project):
    tokenmill.train(None, "first", recipe=project, special=["<😀>"], clean=["html"])
    assert json.loads(Path("first/recipe.json").read_text())["clean"] == ["html"]
    tokenmill.train(None, "second", recipe="first/recipe.json")
    assert files_in("first") == files_in("second")


def test_a_recipe_may_name_the_tokenizer_and_be_saved_any_way(tokenizer):
    tokenizer.save("tok")
    write("no/train.txt", "text")
    text = "tokenizer: tok\r\ninputs: .\r\nsubset: no\r\n"
    text += "separator: none\r\nmax_chars: ~\r\nvocab_size: 9\r\n"
    for encoding in ("utf-8-sig", "utf-16"):
        recipe = write("r.yml", text.encode(encoding))
        dataset = tokenmill.encode(output=encoding, recipe=recipe, val_fraction=0)
        assert dataset.ids.tolist() == tokenizer.encode("text")


BOMB = "a: &a [x, x, x, x, x, x, x, x]\n" + "".join(
    f"{new}: &{new} [{', '.join([f'*{old}'] * 8)}]\n"
    for old, new in zip("abcdefghijk", "bcdefghijkl", strict=True)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "dedup: true\nvocab_sise: 9",
            "line 2: there is no key 'vocab_sise'.*Did you mean vocab_size",
        ),
        ("sources:\n  a:\n    inputs: x\n    wher: y", "line 4: .*Did you mean where"),
        ("sources:\n  a:\n    inputs: x\n    pattern: gpt2", "top level"),
        ("vocab_share: 0.5", "belongs to a source"),
        ("workers: 4", "pass `workers`"),
        ("sample: 2", "line 1: sample cannot be 2"),
        ("seed: 1\nseed: 2", "line 2: seed is set twice"),
        ("include: *.py", "line 1: this is not valid YAML.*quotes"),
        ("- a list", "must be a mapping"),
        ("sources:\n  a:\n    sample: 1", "line 2: the source a has no inputs"),
        ("sources:\n  a: {inputs: x, vocab_share: 1}\n  b: {inputs: y}", "add up to 1"),
        ("inputs: x\nsources:\n  a: {inputs: y}", "both inputs and sources"),
        ("dedup: yes", "line 1: dedup cannot be 'yes'.*Write true or false"),
        ("special: [[CLS]]", r'line 1: special has \[CLS\].*quotes .* "\[CLS\]"'),
        ("special:\n- <a>\n- [SEP]", r'quotes .* "\[SEP\]"'),
        ("pad: [PAD]", r'line 1: pad has \[PAD\].*quotes .* "\[PAD\]"'),
        ("version: 2", "Upgrade"),
        ("preset: fineweb", "Did you mean fineweb-edu"),
        ("seed: !!python/object/apply:os.mkdir [ran]", "seed cannot be"),
        (BOMB, "Check its aliases"),
        (f"eos: &a {'x' * 10**4}\nspecial: [{'*a,' * 2000}]", "line 1: repeating this value"),
        (f"eos: &a {'x' * 10**4}\nspecial: [{'{*a : 1},' * 2000}]", "line 1: repeating this value"),
        ("a: " + "[" * 5000, "not valid YAML"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_in_a_recipe_is_placed(text, message):
    with pytest.raises(UsageError, match=message):
        tokenmill.train(recipe=write("r.yaml", text))
    assert os.listdir() == ["r.yaml"]


def test_a_dry_run_shows_the_recipe_files_and_documents_and_writes_nothing(cli, project, documents):
    before = files_in(".")
    shown = cli("build", "--recipe", project, "-o", "out", "--dry-run").stdout
    for expected in ("vocab_size: 400", "project/small/a.txt", documents[0][:10], "Document 3"):
        assert expected in shown
    assert files_in(".") == before
    assert sorted(os.listdir()) == ["project"]


def recipe_with_late_source(options):
    write("first.jsonl", jsonl([{"text": f"page {n}"} for n in range(9)]))
    write("late.jsonl", jsonl([{"content": "some code"}]))
    sources = f"first: {{inputs: first.jsonl}}, late: {{inputs: late.jsonl, {options}}}"
    return write("late.yaml", f"sources: {{{sources}}}")


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_a_late_sources_wrong_field_is_an_error_that_advises_its_recipe_key(cli, flags):
    result = cli("count", "--recipe", recipe_with_late_source(""), "-o", "c.parquet", *flags)
    assert result.returncode == 1
    assert "late.jsonl, line 1: there is no field 'text'" in result.stderr
    assert "for 'late' alone, set `text_field` under that source" in result.stderr


def test_a_dry_run_shows_the_start_of_each_source(cli):
    command = ["count", "--recipe", recipe_with_late_source("text_field: content"), "--dedup"]
    sources = resolved(cli, *command, "--audit", "audit.jsonl")["sources"]
    assert [each["document"] for each in sources.values()] == ["page 0", "some code"]
    shown = cli(*command, "--dry-run").stdout
    assert "Source late begins, read as jsonl: text field 'content'\n  some code" in shown


def test_a_dry_run_warns_of_a_source_without_documents(cli):
    recipe = recipe_with_late_source("text_field: content, min_chars: 99")
    result = cli("count", "--recipe", recipe, "--dry-run")
    assert result.returncode == 0
    assert "the source 'late' gives no document" in result.stderr


def test_presets_are_listed_and_printed_as_recipes(cli):
    assert [line.split()[0] for line in cli("presets").stdout.splitlines()] == preset_names()
    for name in preset_names():
        assert read_recipe(write("copy.yaml", cli("presets", name).stdout)) == read_recipe(
            preset_path(name)
        )
    assert cli("presets", "nothing").returncode == 2


def test_a_recipes_pattern_serves_only_a_file_that_stores_none(documents):
    ours = tokenmill.train(None, "ours", texts=documents, vocab_size=400, pattern="cl100k")
    tokenmill.export(ours, "tiktoken", "a.tiktoken")
    for name, pattern in [("a.tiktoken", "cl100k"), ("ours", "none")]:
        recipe = write("recipe.yaml", f"{{tokenizer: {name}, pattern: {pattern}, separator: none}}")
        options = {"recipe": recipe, "val_fraction": 0, "overwrite": True}
        dataset = tokenmill.encode(texts=documents, output="out", **options)
        assert [ids.tolist() for ids in dataset] == list(map(ours.encode, documents))
