"""`show`: print a text's tokens, or a data set's documents."""

import json
import sys
from contextlib import redirect_stdout
from typing import Any

from tokenmill.dataset.reader import TokenDataset
from tokenmill.errors import UsageError
from tokenmill.recipe.options import Option, between
from tokenmill.recipe.quantities import parse_count
from tokenmill.storage.folders import PathLike
from tokenmill.terminal import origins, tokens
from tokenmill.text.utf8 import to_utf8
from tokenmill.tokenizer.inputs import SpecialText
from tokenmill.tokenizer.tokenizer import Tokenizer

_AT = Option("at", int, None, "", "", parse=parse_count, check=between(0), none_unsets=False)


def run_show(
    source: Tokenizer | TokenDataset | PathLike,
    text: str | bytes | None = None,
    special_text: SpecialText = "text",
    split: str = "train",
    language: str | None = None,
    start: int = 0,
    at: int | str | None = None,
    count: int | None = None,
    whole: bool = False,
    as_json: bool = False,
    **load_options: Any,
) -> None:
    """Print the tokens of `text` under the tokenizer `source`, or else a data set's documents.

    `load_options` are for `Tokenizer.load`.
    """
    if at is not None and (text is not None or start):
        raise UsageError("--at chooses a data set's document", "Leave out --start, and any text.")
    if text is not None:
        with redirect_stdout(sys.stderr):  # since a user's syllabifier may print
            tokenizer = _tokenizer_of(source, load_options)
            ids = tokenizer.encode(text, special_text=special_text)
        _show_text(tokenizer, text, ids, as_json)
    elif isinstance(source, Tokenizer):
        raise UsageError("show needs a text for a tokenizer")
    else:
        languages = _open_languages(source, split, language)
        token = None if at is None else _AT.convert(at)
        if token is not None:
            start = _document_at(languages[0], token)
        if count is None:
            count = 3 if token is None else 1
        _show_documents(languages, start, count, token, whole, as_json)


def _document_at(dataset: TokenDataset, token: int) -> int:
    if token >= len(dataset.ids):
        raise UsageError(
            f"there is no token {token:,}",
            f"The {dataset.split} split has {len(dataset.ids):,}, numbered from 0.",
        )
    return dataset.document_at(token)


def _tokenizer_of(
    source: Tokenizer | TokenDataset | PathLike, load_options: dict[str, Any]
) -> Tokenizer:
    if isinstance(source, Tokenizer):
        return source
    if isinstance(source, TokenDataset):
        return source.tokenizer
    return Tokenizer.load(source, **load_options)


def _show_text(tokenizer: Tokenizer, text: str | bytes, ids: Any, as_json: bool) -> None:
    if as_json:
        print(json.dumps(tokens.describe_text(tokenizer, ids)))
    else:
        tokens.print_text(tokenizer, ids, len(to_utf8(text)), sys.stdout)


def _open_languages(
    source: TokenDataset | PathLike, split: str, language: str | None
) -> list[TokenDataset]:
    """Open a split once for each language to show: all of them, unless one has been chosen."""
    first = source if isinstance(source, TokenDataset) else TokenDataset(source, split, language)
    if len(first.parts) > 1:
        raise UsageError("show takes one data set's folder", "Show each of them apart.")
    # A split's name may include the language, as `train.en` does.
    if first is source or language or split != first.split:
        return [first]
    others = [TokenDataset(first.path, split, name) for name in first.languages[1:]]
    return [first, *others]


def _show_documents(
    languages: list[TokenDataset],
    start: int,
    count: int,
    token: int | None,
    whole: bool,
    as_json: bool,
) -> None:
    """Print `count` documents from number `start`. JSON has only the first language."""
    dataset = languages[0]
    if count < 0 or not 0 <= start < max(len(dataset), 1):
        raise UsageError(
            f"cannot show {count} documents from number {start}",
            f"The {dataset.split} split has {len(dataset):,}, numbered from 0.",
        )
    indices = range(len(dataset))[start : start + count]
    if as_json:
        described = tokens.describe_dataset(dataset, indices)
        for entry in described["shown"]:
            entry["origin"] = origins.describe_origin(dataset, entry["index"])
        if token is not None:
            described["at"] = origins.describe_token(dataset, token)
        print(json.dumps(described))
    else:
        tokens.print_dataset(languages, indices, whole, sys.stdout)
        if token is not None:
            origins.print_token(dataset, token, sys.stdout)
