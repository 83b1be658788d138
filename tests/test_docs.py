"""The manual's examples run, page by page, on a small made-up corpus, and its links work."""

import gzip
import json
import re
import shlex
from pathlib import Path

import pytest

import chats
import tokenmill
from containers import parquet
from samples import json_lines, prose, write
from tokenmill.cli.parser import COMMANDS, parse
from tokenmill.recipe.groups import GROUPS
from tokenmill.recipe.options import convert_all, options_of
from tokenmill.recipe.schema import Recipe
from tokenmill.recipe.settings import RunSettings

ROOT = Path(__file__).parent.parent
INDEX = ROOT / "docs" / "README.md"
MANUAL = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *MANUAL]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def examples(page):
    return re.findall(r"(?ms)^```(console|python|yaml)\n(.*?)^```", page.read_text())


def without_code_blocks(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def links(page):
    """Yield the file and the anchor of each link that stays in the repository."""
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", without_code_blocks(page)):
        path, _, anchor = target.partition("#")
        file = page.parent / path if path else page
        yield file.resolve(), anchor


def anchors(page):
    """Return the anchors that GitHub makes of a page's headings."""
    headings = re.findall(r"(?m)^#+ (.*)", without_code_blocks(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.fixture(scope="module")
def chat_model(documents, tmp_path_factory):
    template = write(tmp_path_factory.mktemp("chat") / "chat.jinja", chats.TURNS)
    options = {"bos": "<|bos|>", "special": chats.SPECIALS, "chat_template": template}
    return tokenmill.train(texts=documents, vocab_size=700, **options)


@pytest.fixture
def users_files(documents, tokenizer, chat_model, hub, monkeypatch):
    write("corpus.jsonl", json_lines(documents))
    write("web/part.jsonl.gz", gzip.compress(json_lines(prose(20, seed=1)).encode()))
    write("src/main.py", "def main():\n    return 0\n" * 9)
    pages = [{"text": text * 3, "int_score": 3, "lang": "en"} for text in documents]
    write("pages.parquet", parquet(pages))
    for language, seed in (("en", 3), ("vi", 4)):
        write(f"train.{language}", "".join(" ".join(t.split()) + "\n" for t in prose(99, seed)))
    write("exam.jsonl", json.dumps({"question": documents[0] * 9, "answer": documents[1] * 9}))
    write("books.parquet", parquet([{"text": text} for text in prose(150, seed=5)]))
    for number, text in enumerate(prose(150, seed=6)):
        write(f"repositories/mill/{number}.py", text)
    for week in (1, 2):
        crawled = ({"text": text, "url": "https://example.com"} for text in prose(150, 6 + week))
        write(f"crawl/week{week}/0.jsonl", "".join(json.dumps(page) + "\n" for page in crawled))
    write("swahili.txt", "\n".join(prose(9, seed=2)))
    card = "---\nconfigs:\n- {config_name: CC-MAIN-2014-49, data_files: '*.parquet'}\n---"
    hub.publish("HuggingFaceFW/fineweb-edu", {"README.md": card, "0.parquet": parquet(pages)})
    # Our own tokenizer stands in for the Hub's.
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", "hub")
    write("hub/models--openai-community--gpt2/refs/main", "commit")
    tokenizer.save("hub/models--openai-community--gpt2/snapshots/commit")
    write("chats.jsonl", chats.as_lines(chats.conversations(40)))
    write("hub/models--HuggingFaceTB--SmolLM2-135M-Instruct/refs/main", "commit")
    chat_model.save("hub/models--HuggingFaceTB--SmolLM2-135M-Instruct/snapshots/commit")


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=name_of)
def test_examples_run(page, users_files, cli):
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, name_of(page), "exec"), {})
            continue
        if language == "yaml":
            write(code.split()[1], code)  # its first line is a comment that names it
        for command in re.findall(r"(?m)^\$ tokenmill (.*)", code.replace("\\\n", "")):
            result = cli(*shlex.split(command))
            assert result.returncode == 0, f"{command}\n{result.stderr}"


@pytest.mark.parametrize("example", [e for command in COMMANDS.values() for e in command.examples])
def test_examples_in_the_help_parse(example):
    assert parse(shlex.split(example))[0] == example.split()[0]


def test_commands_that_cannot_run_here_have_valid_options():
    options = options_of(Recipe, GROUPS) | options_of(RunSettings, GROUPS)
    text = "".join(page.read_text() for page in PAGES).replace("\\\n", "")
    blocks = "".join(re.findall(r"(?ms)^```sh\n(.*?)^```", text))
    commands = re.findall(r"(?m)^tokenmill (.*)", blocks)
    assert commands
    for command in commands:
        _, values = parse(shlex.split(command, comments=True))
        convert_all({name: values[name] for name in values.keys() & options}, options)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for file, anchor in links(page):
        assert file.exists()
        if anchor:
            assert anchor in anchors(file), f"{file.name} has no heading for #{anchor}"


def test_the_index_lists_every_page():
    listed = {file for file, _ in links(INDEX)}
    assert [page for page in MANUAL if page != INDEX and page.resolve() not in listed] == []
