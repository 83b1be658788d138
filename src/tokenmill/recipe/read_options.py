"""The options for reading and filtering, which each source of a recipe may have of its own."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, field
from typing import Any, Literal

from tokenmill.catalog import READERS
from tokenmill.frozen import frozen, frozen_value
from tokenmill.recipe.options import FRACTION, Check, between, count_option, option, size_option

BY_INPUT = "input"  # in place of a field's name: each input or source is a group
CleanerName = Literal["html", "entities", "controls", "nfc", "whitespace"]

DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}

# A source's keys that say how much of it is used, and not how it is read.
SOURCE_SHARES = ("vocab_share", "weight", "max_tokens", "max_passes")


def _is_text_encoding(name: str) -> bool:
    try:
        "".encode(name)
        b"a".decode(name, "ignore")
    except (LookupError, ValueError):
        return False
    return True


def _is_delimiter(name: str) -> bool:
    is_character = len(name) == 1 and name.isascii() and name not in '"\r\n\0'
    return is_character or name in ("auto", "none", *DELIMITERS)


@frozen
class ReadOptions:
    """The options that say how a source's inputs become documents."""

    _: KW_ONLY
    text_field: tuple[str, ...] = option(
        ("text",),
        "read",
        "the field or column that holds the text; several are joined by a blank line",
        "NAME",
        check=Check(lambda names: bool(names) and all(names), "a name"),
        everyday=True,
    )
    documents: Literal["file", "line", "paragraph"] = option(
        "file", "read", "what counts as one document in plain text", everyday=True
    )
    aligned: bool = option(
        False,
        "read",
        "read the text fields, or those inside the one named, as translations of one text",
    )
    parallel: tuple[str, ...] = option(
        (),
        "read",
        "read a pair of line-aligned translation files, instead of other inputs",
        "SRC TGT",
        check=Check(lambda paths: len(paths) % 2 == 0, "pairs of files"),
        accepts="Paths",
    )
    include: tuple[str, ...] = option(
        (),
        "read",
        "read only the files whose name or path matches",
        "GLOB",
        accepts="Paths",
        everyday=True,
    )
    exclude: tuple[str, ...] = option(
        (), "read", "skip the files and folders whose name or path matches", "GLOB", accepts="Paths"
    )
    subset: str | None = option(
        None, "read", "the subset (config) to read, of those in a data set's card", "NAME"
    )
    split: str = option("train", "read", "the split of a data set to read, or all", "NAME")
    input_format: str = option(
        "auto",
        "read",
        "the format of the inputs (auto detects it from name and content)",
        among=lambda: ["auto", *READERS],
    )
    encoding: str | None = option(
        None,
        "read",
        "the character encoding of the text, such as cp1252 (default: UTF-8, UTF-16)",
        "NAME",
        check=Check(_is_text_encoding, "a text encoding that Python knows"),
    )
    columns: tuple[str, ...] = option(
        (),
        "read",
        "name the columns of a table that has no header, joined by commas",
        "NAMES",
        check=Check(lambda names: len(set(names)) == len(names), "names that differ"),
        joined_by_commas=True,
        stored_if_set=True,
    )
    delimiter: str = option(
        "auto",
        "read",
        "what separates a table's cells: a character, tab, or none for a single column",
        "CHAR",
        check=Check(_is_delimiter, f"one ASCII character, or {', '.join(DELIMITERS)} or none"),
        none_unsets=False,
        stored_if_set=True,
    )
    quoting: Literal["auto", "double", "backslash", "none"] = option(
        "auto",
        "read",
        "how a table escapes a quote inside a quoted cell (none: it has no quoted cells)",
        stored_if_set=True,
    )
    skip_lines: int | None = count_option(
        None,
        "read",
        "how many lines stand above a table's header (default: those that are titles)",
        between(0),
        stored_if_set=True,
    )
    records: str | None = option(
        None,
        "read",
        "where the records are inside each JSON value: data, '*' if keyed by id, '.' for columns",
        "PATH",
        check=Check(bool, "a path"),
        stored_if_set=True,
    )
    chat: bool = option(
        False,
        "read",
        "read conversations, and encode them with a loss mask",
        everyday=("encode",),
        stored_if_set=True,
    )
    on_error: Literal["fail", "skip", "replace"] = option(
        "fail", "read", "what to do with a bad record", everyday=True
    )
    special_text: Literal["auto", "text", "parse", "error"] = option(
        "auto",
        "read",
        "how to treat a special token that the input spells out (auto is text, except that the "
        "end token separates documents in plain-text files)",
    )

    where: str | None = option(
        None,
        "choose",
        "filter the records by a condition, such as 'score >= 3'",
        "CONDITION",
        everyday=True,
    )
    min_chars: int = count_option(0, "choose", "skip documents with fewer characters", between(0))
    max_chars: int | None = count_option(None, "choose", "skip documents with more characters")
    sample: float = option(
        1.0, "choose", "keep a random fraction of the documents", "F", check=FRACTION
    )
    seed: int = option(
        0, "choose", "the seed of every random choice", "N", check=between(0), also="mix"
    )
    dedup: bool = option(
        False, "choose", "skip exact duplicates of earlier documents", everyday=True
    )
    near_dedup: bool = option(
        False, "choose", "skip documents that are much like earlier ones", stored_if_set=True
    )
    similarity: float = option(
        0.8,
        "choose",
        "for --near-dedup, the Jaccard similarity of word 5-grams from which a document is skipped",
        "F",
        check=Check(lambda value: 0.5 <= value <= 1, "0.5 to 1"),
        stored_if_set=True,
    )
    decontaminate: tuple[str, ...] = option(
        (),
        "choose",
        "skip documents that share 13 words in a row with this evaluation set",
        "INPUT",
        accepts="Paths",
        stored_if_set=True,
    )
    decontaminate_field: tuple[str, ...] = option(
        ("text",),
        "choose",
        "a field or column that holds the evaluation set's text",
        "NAME",
        check=Check(lambda names: bool(names) and all(names), "a name"),
        stored_if_set=True,
    )
    common_after: int | None = count_option(
        None,
        "choose",
        "for --decontaminate, ignore a phrase once this many of a source's documents have had it "
        "(default: 5 times the square root of the documents so far)",
        between(1, 10**9),
        stored_if_set=True,
    )
    clean: tuple[CleanerName, ...] = option(
        (), "choose", "clean the text with these steps, joined by commas", "STEPS"
    )
    clean_with: str | None = option(
        None,
        "choose",
        "then call your function on each text; it returns the new text, or None to drop it",
        "MODULE:FUNCTION",
        accepts="CleaningFunction | None",
        stored_if_set=True,
    )

    max_documents: int | None = count_option(None, "budget", "use at most this many documents")
    max_bytes: int | None = size_option(
        None, "budget", "use at most this much text, such as 1GB", everyday=True
    )
    budget: int | None = count_option(None, "budget", "stop once the budget field adds up to this")
    budget_field: str = option("token_count", "budget", "the field that the budget adds up", "NAME")

    keep_field: tuple[str, ...] = option(
        (),
        "origins",
        "store this field, such as id or url, with each document's origin",
        "NAME",
        check=Check(all, "a name"),
        stored_if_set=True,
    )

    by: str | None = option(
        None,
        "report",
        "group the figures by this field, or by each input if it is `input`",
        "FIELD",
        everyday=True,
    )
    parity: str | None = option(
        None,
        "train",
        "give each merge to the language that is served worst; the languages are this field's "
        "values, or the inputs if it is `input`",
        "FIELD",
        stored_if_set=True,
    )

    @property
    def required_fields(self) -> tuple[str, ...]:
        """The fields that have to hold text. A conversation may be in any of several."""
        return () if self.chat else self.text_field

    @property
    def label_field(self) -> str | None:
        """The field by which documents are grouped, if it is not by their inputs."""
        name = self.by or self.parity
        return None if name == BY_INPUT else name


@frozen_value
class Source:
    """A named set of inputs with read options of its own."""

    name: str
    inputs: tuple[str, ...]
    options: Mapping[str, Any] = field(default_factory=dict)
    vocab_share: float | None = None  # its fraction of the text that the tokenizer learns from
    weight: float | None = None  # its share of the training tokens
    max_tokens: int | None = None  # the most training tokens that it gives
    max_passes: int | None = None  # in place of the recipe's

    def to_dict(self) -> dict[str, Any]:
        """Return the source as a recipe file has it."""
        values = {"inputs": self.inputs, **self.options}
        for name in SOURCE_SHARES:
            if getattr(self, name) is not None:
                values[name] = getattr(self, name)
        return with_lists(values)


def with_lists(values: Mapping[str, Any]) -> dict[str, Any]:
    """Turn tuples into lists, as JSON and YAML have them."""
    return {
        name: list(value) if isinstance(value, tuple) else value for name, value in values.items()
    }
