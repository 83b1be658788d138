"""Damaged conversations and chat templates. A job has to give what `encode_chat` gives."""

import copy
import json
from functools import cache
from pathlib import Path

import chats as samples
import tokenmill
from chats import assistant, call, result, system, user
from damage import TEXTS

_TEMPLATES = [
    samples.TURNS,
    samples.THINKING,
    samples.ROLE_TOKENS,
    samples.LAST_DIFFERS,
    samples.TAGGED,
]
_RECORDS = [
    {
        "messages": [
            system("Be brief."),
            user(TEXTS[0]),
            assistant("Yes."),
            user("é"),
            assistant("No"),
        ]
    },
    {
        "messages": [
            user([{"type": "text", "text": "Why?"}]),
            assistant("So.", reasoning_content="Hm", weight=1),
        ]
    },
    {
        "messages": [
            user("Rain?"),
            assistant("", tool_calls=[call(city="Ur")]),
            result("No"),
            assistant("No"),
        ],
        "tools": samples.TOOLS,
        "chat_template_kwargs": {"thinks": False},
    },
    {"conversations": [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Ho"}]},
    {"prompt": [user("Hi")], "completion": [assistant("Ho")]},
    {"instruction": "Add", "input": "1 2", "output": "3"},
]


@cache
def chat_model():
    special = [*samples.SPECIALS, *samples.NOT_SPECIAL]
    return tokenmill.train(texts=TEXTS, vocab_size=300, bos="<|bos|>", special=special)


def _run_job(record, template):
    Path("chats.jsonl").write_text(json.dumps(record) + "\n")
    Path("chat.jinja").write_bytes(template.encode())
    options = {"chat_template": "chat.jinja", "val_fraction": 0, "workers": 1, "overwrite": True}
    return tokenmill.encode("chats.jsonl", chat_model(), "chats", chat=True, **options)


def chats(choices):
    is_job = choices.below(16) == 1  # which takes far longer
    record = copy.deepcopy(choices.among(_RECORDS if is_job else _RECORDS[:3]))
    template = choices.among(_TEMPLATES)
    if choices.below(2):
        template = choices.damage(template.encode()).decode(errors="replace")
    else:
        key = choices.among(record)
        record[key] = choices.damage_value(record[key])
    dataset = _run_job(record, template) if is_job else None
    if "messages" not in record:
        return
    options = {"tools": record.get("tools"), "chat_template": template}
    ids, mask = chat_model().encode_chat(record["messages"], **options)
    assert len(ids) == len(mask) and set(mask) <= {0, 1}
    if dataset and len(record) == 1 and "\r" not in template:
        assert dataset[0].tolist()[: len(ids)] == ids, "the job gives other ids"
        assert dataset.mask(0).tolist()[: len(ids)] == mask, "the job gives another mask"
