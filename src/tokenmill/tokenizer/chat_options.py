"""What a tokenizer contributes to rendering conversations: templates, and its named tokens."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from tokenmill.chat.conversation import RESERVED_VARIABLES
from tokenmill.chat.options import DEFAULT_TEMPLATE, ChatOptions
from tokenmill.errors import InputError, UsageError
from tokenmill.recipe.encoding_options import DEFAULT_CHAT_DATE
from tokenmill.storage.decoding import read_utf8
from tokenmill.text.normalizers import WORD_MARK
from tokenmill.tokenizer.spec import TokenizerSpec


def templates_of(spec: TokenizerSpec) -> dict[str, str]:
    """Return a tokenizer's chat templates, by name."""
    stored = spec.config.get("chat_template") or []
    if isinstance(stored, str):
        return {DEFAULT_TEMPLATE: stored}
    try:
        named = stored if isinstance(stored, dict) else {t["name"]: t["template"] for t in stored}
        if all(isinstance(each, str) for pair in named.items() for each in pair):
            return named
    except (KeyError, TypeError):
        pass
    raise InputError(
        "the tokenizer's chat_template is neither a template nor a list of named ones",
        "Name a file with --chat-template.",
    )


def read_chat_template(name: str) -> Any:
    """Read a Jinja file, or the template in a JSON file such as tokenizer_config.json."""
    path = Path(name).expanduser()
    try:
        text = read_utf8(path).decode()
    except UnicodeDecodeError:
        raise InputError(f"{name} is not UTF-8", "Save it as UTF-8.") from None
    try:
        template = json.loads(text)["chat_template"]
    except (ValueError, LookupError, TypeError, RecursionError):
        template = None
    if template and isinstance(template, str | list):  # a list holds templates with their names
        return template
    if path.suffix.lower() == ".json":
        raise InputError(
            f"{name} is not a JSON object with a chat_template",
            "Name the file that has it, such as chat_template.jinja.",
        )
    return text


def with_chat_template(spec: TokenizerSpec, chosen: str) -> TokenizerSpec:
    """Return the same tokenizer, with the template in a file, or with only one of its own."""
    path = Path(chosen).expanduser()
    template = None if path.exists() else templates_of(spec).get(path.name)
    return replace(
        spec, config=spec.config | {"chat_template": template or read_chat_template(chosen)}
    )


def chat_options(
    spec: TokenizerSpec, variables: Mapping[str, Any], date: str | None
) -> ChatOptions:
    """Return the options for rendering with a tokenizer, under the user's own variables."""
    spec.model.require_plain_ids("used for conversations")
    if reserved := variables.keys() & RESERVED_VARIABLES:
        raise UsageError(f"{min(reserved)} cannot be set as a variable of the chat template")
    roles = [key.removesuffix("_token") for key in spec.config if key.endswith("_token")]
    named = {f"{role}_token": spec.role(role) for role in roles}
    named["eos_token"] = named.get("eos_token") or spec.rules.eos
    named = {name: token for name, token in named.items() if token is not None}
    try:
        as_json = json.dumps(named | dict(variables), allow_nan=False).encode()
    except (TypeError, ValueError) as error:
        raise UsageError(f"a variable of the chat template is not plain data: {error}") from None
    eos = variables.get("eos_token")
    other_added = (token.content for token in spec.rules.added if not token.special)
    return ChatOptions(
        tuple(templates_of(spec).items()),
        as_json,
        datetime.fromisoformat(date or DEFAULT_CHAT_DATE),
        spec.rules.specials,
        tuple(token for token in other_added if token.replace(WORD_MARK, "").strip()),
        eos if eos in spec.rules.specials else named.get("eos_token"),
    )


def unset_tokens(options: ChatOptions) -> list[str]:
    """Name the start and end token's variables, if a template reads them and they are not set."""
    sources = "\n".join(source for _, source in options.templates)
    is_set = json.loads(options.variables)
    names = ("bos_token", "eos_token")
    return [name for name in names if name not in is_set and re.search(rf"\b{name}\b", sources)]


def unread_variables(options: ChatOptions, names: Iterable[str]) -> list[str]:
    """Pick out the names that no template has a word for."""
    words = set(re.findall(r"\w+", "\n".join(source for _, source in options.templates)))
    return [name for name in names if name not in words and name != "eos_token"]


def unknown_markers(options: ChatOptions) -> list[str]:
    """List what looks like a special token in the templates, and is no added token."""
    sources = "\n".join(source for _, source in options.templates)
    markers = dict.fromkeys(re.findall(r"<[|｜][\w▁]+[|｜]>", sources))
    return [each for each in markers if each not in options.specials + options.other_added]
