"""Every stock template in TRL's package, against transformers and TRL's tagged twins."""

import re
from collections import Counter
from datetime import date
from importlib import metadata

import pytest

import chats
import tokenmill
from chats import TOOLS, assistant, call, result, system, user

# Each text is a word that no template has, so the words that are trained tell whose text is.
CASES = {
    "plain": [user("Qu1 é"), assistant("Ra1 ü"), user("Qu2"), assistant("Ra2")],
    "system": [system("Qs0"), user(" Qu1\n"), assistant("Ra1 "), user("Qu2"), assistant("Ra2\n")],
    "reasoning": [
        *(user("Qu1"), assistant("Ra1", reasoning_content="Rt1")),
        *(user("Qu2"), assistant("Ra2", reasoning_content="Rt2")),
    ],
    "tools": [
        *(user("Qu1"), assistant("", tool_calls=[call(city="Rc1", scale=1e-07)]), result("Qr1")),
        *(assistant("Ra2"), user("Qu3"), assistant("Ra3")),
    ],
}
MARKER = re.compile(r"<[^\s<>'\"{}+]{1,40}>|\[/?[A-Z_]{2,}\]")
WORD = re.compile(r"\b[QR][a-z]\d\b")
# The twins differ among themselves on whether the frame of a thought is the model's to write.
THOUGHT_FRAME = re.compile(r"\s|</?think>")


def stock_templates():
    try:
        folder = metadata.distribution("trl").locate_file("trl/chat_templates")
    except metadata.PackageNotFoundError:
        pytest.skip("TRL is not installed")
    sources = {path.stem: path.read_text() for path in sorted(folder.glob("*.jinja"))}
    return {
        name: (source, sources.get(f"{name}_training"))
        for name, source in sources.items()
        if not name.endswith("_training")
    }


def with_parts(messages):
    return [each | {"content": [{"type": "text", "text": each["content"]}]} for each in messages]


def with_json_arguments(messages):
    as_json = call() | {
        "function": {"name": "weather", "arguments": '{"city": "Rc1", "scale": 1e-07}'}
    }
    return [each | {"tool_calls": [as_json]} if "tool_calls" in each else each for each in messages]


def reference_of(reference, template, messages, tools):
    """Return transformers' text, ids and mask, for the first form of messages that is printed."""
    for form in (messages, with_parts(messages), with_json_arguments(messages)):
        options = {"tools": tools, "chat_template": template}
        try:
            text = reference.apply_chat_template(form, tokenize=False, **options)
        except Exception:
            continue
        if "Qu1" in text and "Ra2" in text and "{'city'" not in text:
            found = reference.apply_chat_template(
                form, return_assistant_tokens_mask=True, **options
            )
            return text, found["input_ids"], found["assistant_masks"]
    return None


def check(ours, reference, template, twin, name):
    """Return whether a conversation works under a template, after checking all about it."""
    messages, tools = CASES[name], TOOLS if name == "tools" else None
    options = {"tools": tools, "chat_template": template, "chat_date": date.today().isoformat()}
    expected = reference_of(reference, template, messages, tools)
    try:
        ids, mask = ours.encode_chat(messages, **options)
    except tokenmill.InputError as error:
        assert re.search("template says|does not print|no telling", error.problem)
        assert name == "tools" or not expected, error
        return False
    with_more_keys = [message | {"other": 1} for message in messages]  # which no frame takes
    assert ours.encode_chat(with_more_keys, **options) == (ids, mask)
    text, expected_ids, tagged_mask = expected
    assert ours.render_chat(messages, **options) == text
    is_stop_appended = len(ids) == len(expected_ids) + 1 and mask[-1] == 1
    assert ids[: len(ids) - is_stop_appended] == expected_ids
    if any(tagged_mask):
        assert mask == tagged_mask
        return True

    shown = chats.bracketed(ours, ids, mask)
    turns = re.findall("(?s)«(.*?)»", shown)
    assert WORD.findall("|".join(turns)) == [w for w in WORD.findall(text) if w[0] == "R"], shown
    assert len(turns) == sum(message["role"] == "assistant" for message in messages), shown
    for turn in turns:
        assert re.search(f"({MARKER.pattern})\\s*$", turn), f"no stop: {shown}"
    # The generation prompt is a header, and so is not trained.
    prompted = (
        ours.render_chat(messages[:1], add_generation_prompt=True, **options)
        if name == "plain"
        else ""
    )
    header = THOUGHT_FRAME.sub("", prompted.partition("Qu1 é")[2]).partition("<|channel>")[0]
    assert header in THOUGHT_FRAME.sub("", shown.partition("«")[0]), shown
    tagged = twin and reference_of(reference, twin, messages, tools)
    if tagged and tagged[1] == ids:
        differing = [i for i, one, other in zip(ids, mask, tagged[2], strict=True) if one != other]
        assert not THOUGHT_FRAME.sub("", ours.decode(differing)), shown
        return "as the twin" if not differing else "but for a thought's frame"
    return True


@pytest.fixture(params=["small", "qwen"])
def any_vocabulary(request, vocabulary):
    if request.param == "small":
        return vocabulary
    import pyarrow as pa

    path = request.getfixturevalue("reference_data") / "tokenizers/qwen.json.zst"
    with pa.input_stream(path) as stream:
        return stream.read().decode()


def check_all(templates, vocabulary):
    """Return how often each outcome came, for each conversation."""
    markers = {marker for source, _ in templates.values() for marker in MARKER.findall(source)}
    markers |= set(chats.SPECIALS)
    reference = chats.save_model("model", vocabulary, None, sorted(markers), [])
    ours = tokenmill.load("model")
    outcomes = {name: Counter() for name in CASES}
    for title, (template, twin) in templates.items():
        for name in CASES:
            try:
                outcomes[name][check(ours, reference, template, twin, name)] += 1
            except Exception as error:
                error.add_note(f"The template is {title}, and the conversation {name!r}.")
                raise
    print(outcomes)
    return outcomes


def test_no_mask_is_wrong_in_every_fifth_template(vocabulary):
    outcomes = check_all(dict(list(stock_templates().items())[::5]), vocabulary)
    assert outcomes["plain"].total() - outcomes["plain"][False] >= 20
    assert outcomes["tools"].total() - outcomes["tools"][False] >= 14
    assert outcomes["plain"]["as the twin"] >= 12


@pytest.mark.slow
def test_no_mask_is_wrong_and_a_hundred_templates_work(any_vocabulary):
    outcomes = check_all(stock_templates(), any_vocabulary)
    assert outcomes["plain"].total() - outcomes["plain"][False] >= 100
    assert outcomes["tools"].total() - outcomes["tools"][False] >= 70
    assert outcomes["plain"]["as the twin"] >= 60
