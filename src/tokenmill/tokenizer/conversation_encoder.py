"""Rendering and encoding one conversation at a time, in the caller's own process."""

import json
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, get_args

from tokenmill.arrays.columns import MASK
from tokenmill.chat.conversation import Conversation, conversation_of
from tokenmill.chat.examples import Renderer
from tokenmill.chat.options import TrainOn
from tokenmill.chat.rendered import Rendered
from tokenmill.errors import InputError, UsageError
from tokenmill.recipe.options import options_of
from tokenmill.recipe.schema import Recipe
from tokenmill.tokenizer.chat_options import chat_options, templates_of
from tokenmill.tokenizer.engines.base import Engine
from tokenmill.tokenizer.loss_masks import MaskEncoder

Messages = Sequence[Mapping[str, Any]] | Mapping[str, Any]


class ConversationEncoder:
    """Renders and encodes single conversations. It is safe to share between threads."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        # A renderer has state. No lock guards one, since a forked child might find that held.
        self._of_thread = threading.local()

    @property
    def _tools_for(self) -> Callable[..., tuple[Renderer, MaskEncoder]]:
        if not hasattr(self._of_thread, "tools_for"):
            self._of_thread.tools_for = lru_cache(8)(self._make_tools)
        tools_for: Callable[..., tuple[Renderer, MaskEncoder]] = self._of_thread.tools_for
        return tools_for

    def _make_tools(
        self, template: str | None, date: str | None, train_on: TrainOn, parses: bool
    ) -> tuple[Renderer, MaskEncoder]:
        spec = self._engine.spec
        if template is not None:
            source = templates_of(spec).get(template, template)
            spec = replace(spec, config=spec.config | {"chat_template": source})
        options = chat_options(spec, {}, date)._replace(train_on=train_on, parses_spellings=parses)
        return Renderer(options), MaskEncoder(self._engine, options)

    def render(
        self, conversation: Conversation, template: str | None, date: object, prompts: bool
    ) -> str:
        """Return a conversation's text. With `prompts`, the generation prompt follows."""
        if conversation.is_plain:
            raise UsageError("a plain prompt and completion take no chat template")
        renderer, _ = self._tools_for(template, _date(date), "assistant", False)
        return renderer.text(conversation, prompts)

    def encode(
        self,
        conversation: Conversation,
        template: str | None,
        date: object,
        train_on: TrainOn,
        special_text: str,
    ) -> tuple[list[int], list[int]]:
        """Return a conversation's ids and its loss mask."""
        if train_on not in get_args(TrainOn):
            raise UsageError(f"train_on cannot be {train_on!r}", "Choose assistant, last or all.")
        if special_text not in ("text", "parse", "error"):
            raise UsageError(
                f"special_text cannot be {special_text!r}", "Choose text, parse or error."
            )
        parses = special_text == "parse"
        renderer, encoder = self._tools_for(template, _date(date), train_on, parses)
        (example,) = renderer.examples(conversation)
        if special_text == "error" and example.spelled:
            spelling = example.text[slice(*example.spelled[0])].decode()
            raise InputError(
                f"the conversation spells the control token {spelling}",
                "Pass --special-text text or parse.",
            )
        rendered = Rendered()
        rendered.add(example, 0)
        documents, *_, refusals = encoder.encode(rendered)
        if refusals:
            raise InputError(refusals[0].problem)
        return documents.ids.tolist(), documents.token_columns[MASK].tolist()


def _date(date: object) -> str | None:
    converted: str | None = options_of(Recipe, ["chat"])["chat_date"].convert(date)
    return converted


def conversation_from(
    messages: Messages, tools: object, documents: object, variables: Mapping[str, Any]
) -> Conversation:
    """Check a caller's messages or record, of which the template only gets a copy as plain data."""
    given = {"tools": tools, "documents": documents}
    record = dict(messages) if isinstance(messages, Mapping) else {"messages": messages}
    record |= {name: value for name, value in given.items() if value is not None}
    try:
        plain = json.dumps([record, variables], allow_nan=False, ensure_ascii=False)
        record, variables = json.loads(plain.encode())
    except UnicodeEncodeError:
        raise InputError("the conversation has half of a surrogate pair") from None
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"the conversation is not plain data: {error}") from None
    conversation = conversation_of({key: v for key, v in record.items() if v is not None})
    conversation.variables = variables | conversation.variables
    return conversation
