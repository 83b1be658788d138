"""The Python functions name their options for `help`, `inspect` and type checkers."""

import inspect
import os
import pydoc
import re
import subprocess
import sys
import typing
from pathlib import Path

import pytest

import tokenmill
from samples import files_in, write
from tokenmill.catalog import EXPORTS
from tokenmill.recipe import keywords
from tokenmill.recipe.command_options import options_of_command, options_of_group
from tokenmill.recipe.groups import GROUPS_OF_COMMAND

FUNCTIONS = [
    *((getattr(tokenmill, name), options_of_command(name)) for name in GROUPS_OF_COMMAND),
    (tokenmill.WordCounts.from_dict, options_of_group("rules")),
]

PROGRAM = """\
from pathlib import Path
from typing import Any, assert_type

import numpy as np
import tokenmill


class Client:
    def scheduler_info(self, n_workers: int = 5) -> dict[str, Any]: return {}


class Frame:
    def __arrow_c_stream__(self, requested_schema: object = None) -> object: return None


def cut(word: str) -> list[str]: return [word]


tokenizer = tokenmill.train("a.txt", vocab_size="32k", memory="2GB", special="<s>", eos=None)
assert_type(tokenizer, tokenmill.Tokenizer)
tokenmill.train([Path("a"), Path("b")], Path("out"), vocab_size=[8000, "16k"], special=["<s>"])
tokenmill.train(texts=["a"], vocab_size=range(300, 900, 300), normalize="nfc,lowercase")
tokenmill.train(Frame(), vocab_size=np.int64(300), seed=np.int32(1), sample=np.float32(0.5))
tokenmill.train(counts=["a.parquet", tokenmill.count("a")], model="plug-in", export={"gguf"})
tokenmill.train("a", model="syllable", syllabifier=cut, chat_template=Path("chat.jinja"))
tokenmill.build("a", "out", preset="fineweb-edu", recipe=Path("r.yaml"), format="plug-in")
tokenmill.build(None, "out", recipe={"inputs": ["a"]}, max_tokens=1e9, temp_dir=Path("tmp"))
tokenmill.build(None, "out", parallel=[("a.en", Path("a.vi"))], val=("b.en", "b.vi"))
tokenmill.encode("a", tokenizer, "out", cluster=Client(), val_fraction=0, shuffle=True)
tokenmill.encode("a", "ranks", "out", cluster="tcp://host:8786", pattern="cl100k", where=None)
tokenmill.report({"ours": tokenizer}, "a", by="lang", on_error="skip", syllabifier=cut)
tokenmill.extend(tokenizer, "a", add="4k", min_count=5, text_field=["title", "text"])
tokenmill.prune(tokenizer, "a", vocab_size="8k", max_bytes=10**9, quiet=False)
tokenmill.WordCounts.from_dict({"a": 1}, pattern="gpt2", normalize=["nfc"])

tokenmill.train("a", vocabsize=300)  # call-arg
tokenmill.train("a", shuffle=True)  # call-arg
tokenmill.train("a", vocab_size=None)  # arg-type
tokenmill.train("a", on_error="ignore")  # arg-type
tokenmill.train("a", syllabifier=3)  # arg-type
tokenmill.build("a", "out", dedup="yes")  # arg-type
tokenmill.encode("a", tokenizer, "out", vocab_size=300)  # call-arg
tokenmill.count("a", cluster=8786)  # arg-type
tokenmill.report(tokenizer, "a", cluster="tcp://host:8786")  # call-arg
tokenmill.extend(tokenizer, "a", add=[1])  # arg-type
tokenmill.prune(tokenizer, "a", vocab_size=[300, 400])  # arg-type
tokenmill.WordCounts.from_dict({"a": 1}, workers=2)  # call-arg
tokenmill.trian("a")  # attr-defined
"""


@pytest.mark.parametrize(("function", "options"), FUNCTIONS)
def test_the_signature_and_help_name_every_option(function, options):
    parameters = inspect.signature(function).parameters
    shown = pydoc.render_doc(function, renderer=pydoc.plaintext)
    assert "options" not in parameters
    for name, option in options.items():
        assert parameters[name].default == (True if name == "quiet" else option.default)
        assert re.search(rf"(?m)^ +{name}: \S", shown)
    assert typing.get_type_hints(function)


@pytest.mark.parametrize("command", GROUPS_OF_COMMAND)
def test_the_typed_keys_are_the_commands_options(command):
    typed = getattr(keywords, f"{command.title().replace('_', '')}Options")
    assert typed.__optional_keys__ == options_of_command(command).keys()
    assert not typed.__required_keys__


def test_the_docstring_of_export_names_every_format():
    assert all(f'"{name}"' in tokenmill.export.__doc__ for name in EXPORTS)


def test_the_defaults_that_are_shown_are_those_that_apply(documents):
    parameters = inspect.signature(tokenmill.build).parameters
    defaults = {name: parameters[name].default for name in options_of_command("build")}
    tokenmill.build(None, "plain", texts=documents, vocab_size=300)
    tokenmill.build(None, "spelled", texts=documents, **defaults | {"vocab_size": 300})
    assert files_in("plain") == files_in("spelled")


def test_only_an_option_that_is_passed_overrides_the_recipe():
    options = {"texts": ["a", "a"], "recipe": {"dedup": True}}
    assert tokenmill.count(**options).total == 1
    assert tokenmill.count(**options, dedup=False).total == 2


def test_an_unknown_keyword_gets_a_suggestion():
    with pytest.raises(tokenmill.UsageError, match="Did you mean vocab_size"):
        tokenmill.train(texts=["a"], vocabsize=300)


def test_mypy_accepts_right_keywords_and_refuses_wrong_ones():
    pytest.importorskip("mypy")
    write("program.py", PROGRAM)
    environment = os.environ | {"MYPYPATH": str(Path(tokenmill.__file__).parents[1])}
    if "site-packages" in environment["MYPYPATH"]:  # which mypy finds itself, and refuses here
        del environment["MYPYPATH"]
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "program.py"]
    output = subprocess.run(command, env=environment, capture_output=True, text=True).stdout
    found = re.findall(r"(?m)^program.py:(\d+): error: .*\[([a-z-]+)\]$", output)
    lines = enumerate(PROGRAM.splitlines(), 1)
    expected = [(str(number), line.partition("  # ")[2]) for number, line in lines if "#" in line]
    assert found == expected, output
