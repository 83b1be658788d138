"""In Python, errors and warnings spell options as keywords. The command line keeps its flags."""

import ast
import pickle
import re
from pathlib import Path

import pytest

import tokenmill
from samples import write
from tokenmill import InputError, OutputError, TokenmillWarning, UsageError, WordCounts
from tokenmill.recipe.command_options import options_of_command
from tokenmill.recipe.groups import GROUPS_OF_COMMAND
from tokenmill.recipe.respelling import as_keywords

OPTIONS = {
    name: option
    for command in GROUPS_OF_COMMAND
    for name, option in options_of_command(command).items()
    if option.group != "load"
}


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("prune needs --vocab-size", "prune needs vocab_size"),
        ("Change --where, or pass --where none.", "Change `where`, or pass where=None."),
        ("Pass --separator none, or a token.", 'Pass separator="none", or a token.'),
        ("pass --on-error replace or skip.", 'pass on_error="replace" or on_error="skip".'),
        ("--model word, wordpiece, a name", 'model="word", model="wordpiece", a name'),
        ("--pattern qwen3.5.", 'pattern="qwen3.5".'),
        (
            "Pass --aligned --text-field translation.",
            'Pass aligned=True, text_field="translation".',
        ),
        ("--bos '<s>' --eos '--seed'", "bos='<s>', eos='--seed'"),
        ("Pass --no-dedup.", "Pass dedup=False."),
        ("--dedup cannot be 'x'", "dedup cannot be 'x'"),
        ("--model bpe has no --byte-fallback", 'model="bpe" has no byte_fallback'),
        ("--val-tokens 1,000 leaves nothing", "val_tokens=1000 leaves nothing"),
        ("pass --memory 250MB, or --add 4k.", 'pass memory="250MB", or add="4k".'),
        ("use --parallel SRC TGT", "use parallel=(SRC, TGT)"),
        ("Give --temp-dir another.", "Give temp_dir another."),
        ("Name one with -t, or -o DIR.", "Name one with `tokenizer`, or output=DIR."),
        ("the preset's --where 'a --seed' isn't", "the preset's where='a --seed' isn't"),
    ],
)
def test_flags_become_keywords(message, expected):
    assert as_keywords(message) == expected
    assert as_keywords(expected) == expected


@pytest.mark.parametrize(
    "message",
    [
        "go on with `tokenmill train --counts a.parquet -o out`",
        "there is no field '--seed', nor \"it's --dedup\"",
        "there is no field 'text'; the table has id, --seed, --dedup",
        "a--seed b/--seed --seed.txt",
        "notes --seed 1.txt, line 3: it is empty",
        "the first is corpus/old --dedup notes",
        "pass --seq-length 8 and --dataset=NAME",
    ],
)
def test_other_text_stays(message):
    assert as_keywords(message) == message


def messages_in_the_source():
    """Yield the strings of the modules that raise errors, with X for each value put in."""
    root = Path(tokenmill.__file__).parent
    for path in sorted(root.rglob("*.py")):
        if re.match(
            r"cli|opennmt|terminal|jobs/commands|recipe/resp", path.relative_to(root).as_posix()
        ):
            continue
        nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
        skipped = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            if isinstance(node, ast.JoinedStr):
                skipped.update(node.values)
                yield "".join(p.value if isinstance(p, ast.Constant) else "X" for p in node.values)
            elif isinstance(node, ast.Constant) and node not in skipped:
                yield str(node.value)


def test_every_message_loses_its_flags_and_suggests_valid_values():
    flags = {option.flag for option in OPTIONS.values()}
    for message in messages_in_the_source():
        if "--" not in message or message.startswith("tokenmill "):
            continue
        spelled = re.sub(r"`[^`]* [^`]*`", "", as_keywords(message).replace("`, ", "`,"))
        assert not flags & set(re.findall(r"--[a-z-]+", spelled)), message
        for name, literal in re.findall(r"""(\w+)=("[^"]*"|'[^']*'|True|None|\d+)""", spelled):
            if name in OPTIONS:
                OPTIONS[name].convert(ast.literal_eval(literal))


def test_the_remedy_works_and_the_command_keeps_its_flag(cli):
    name = write("notes --seed 1/old --dedup.jsonl", '{"text": "a"}\n{"text": 3\n')
    with pytest.raises(InputError) as caught:
        tokenmill.count("notes --seed 1")
    assert str(caught.value).startswith(f"{name}, line 2")
    assert 'on_error="skip"' in caught.value.remedy
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    with pytest.warns(TokenmillWarning):
        assert tokenmill.count(name, on_error="skip").total == 1
    assert "--on-error skip" in cli("count", name, "-o", "a.parquet").stderr


def test_a_name_that_is_a_flag_stays():
    with pytest.raises(InputError, match=r"^--dedup: no such file"):
        tokenmill.count("--dedup")


def test_the_classes_spell_keywords_except_within_a_command(tokenizer, cli):
    tokenmill.export(tokenizer, "tiktoken", "a.tiktoken")
    with pytest.raises(UsageError, match='pattern="cl100k"'):
        tokenmill.load("a.tiktoken")
    with pytest.raises(UsageError, match=r"Give that keyword to tokenmill\.load"):
        tokenmill.show("a.tiktoken", "text")
    assert "--pattern cl100k" in cli("show", "-t", "a.tiktoken", "text").stderr
    tokenizer.save("saved")
    with pytest.raises(OutputError, match="overwrite=True"):
        tokenizer.save("saved")
    with pytest.raises(UsageError, match=r"^pattern cannot be"):
        WordCounts.from_dict({}, pattern="gtp2")


def test_a_warning_has_keywords_and_points_at_the_caller():
    with pytest.warns(TokenmillWarning, match="lower min_count") as caught:
        tokenmill.train(texts=["a few words"])
    assert caught[0].filename == __file__


def test_skip_reasons_keep_their_spelling(tokenizer):
    summary = tokenmill.report(tokenizer, texts=["a", "long enough"], min_chars=3)
    assert summary["skipped"] == {"under --min-chars": 1}
