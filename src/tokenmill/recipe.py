"""Every option of a job: those that can change its output, and those that cannot."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal

from tokenmill.options import between, option, options_of
from tokenmill.quantities import parse_count

END_OF_TEXT = "<|endoftext|>"
MAX_VOCAB_SIZE = 2_000_000

# A command takes the options of its stages. Help shows them in this order, under these titles.
STAGES = {
    "train": "vocabulary",
    "rules": "words and special tokens",
    "encode": "token files",
    "read": "reading",
    "run": "running",
}
STAGES_OF_COMMAND = {
    "build": tuple(STAGES),
    "count": ("rules", "read", "run"),
    "train": ("train", "rules", "read", "run"),
    "encode": ("encode", "read", "run"),
}

PatternName = Literal["gpt2", "llama3", "qwen2", "qwen3.5", "nanochat", "cl100k", "o200k", "none"]


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How inputs become documents."""

    text_field: str = option("text", "read", "the field of a record that holds its text", "NAME")
    documents: Literal["file", "line", "paragraph"] = option(
        "file", "read", "what one document is in plain text"
    )
    include: tuple[str, ...] = option(
        (), "read", "read only the files whose name or path matches", "GLOB"
    )
    exclude: tuple[str, ...] = option(
        (), "read", "leave out the files and folders that match", "GLOB"
    )
    input_format: Literal["auto", "text", "jsonl"] = option(
        "auto", "read", "the inputs' format, if not told by name and content"
    )
    on_error: Literal["fail", "skip", "replace"] = option(
        "fail",
        "read",
        "what to do at a bad record",
    )
    special_text: Literal["auto", "text", "parse", "error"] = option(
        "auto",
        "read",
        "what a special token's spelling in the input is (auto is text, except that the end "
        "token separates documents in plain-text files)",
    )


@dataclass(frozen=True, kw_only=True)
class Recipe(Reading):
    """Every option that can change the output. It is stored with the output."""

    vocab_size: int = option(
        32768,
        "train",
        "the most tokens, bytes and specials included",
        "N",
        parse=parse_count,
        check=between(1, MAX_VOCAB_SIZE),
    )
    model: Literal["bpe"] = option("bpe", "train", "the kind of tokenizer; bpe is byte-level")
    min_count: int = option(
        2,
        "train",
        "merge no pair that is rarer than this",
        "N",
        parse=parse_count,
        check=between(0),
    )
    max_token_bytes: int = option(
        0, "train", "the longest token in bytes, or 0 for no limit", "N", check=between(0)
    )

    pattern: PatternName = option("qwen3.5", "rules", "how text is split into words")
    regex: str | None = option(
        None, "rules", "split with this regex (Oniguruma, as in tokenizers) instead", "REGEX"
    )
    eos: str | None = option(END_OF_TEXT, "rules", "the end token, or none", "TOKEN")
    special: tuple[str, ...] = option((), "rules", "a further special token", "TOKEN")

    val_fraction: float = option(
        0.01,
        "encode",
        "the share of documents kept for validation",
        "F",
        check=(lambda share: 0 <= share < 1, "at least 0 and less than 1"),
    )
    separator: str | None = option(
        None, "encode", "the token after each document, or none (default: the end token)", "TOKEN"
    )
    format: Literal["bin"] = option(
        "bin", "encode", "the files' layout; bin is bare little-endian ids"
    )

    def to_dict(self, stages: Collection[str]) -> dict[str, Any]:
        """The options of these stages, as plain data."""
        values = {name: getattr(self, name) for name in options_of(Recipe, stages)}
        if values.get("regex") is not None:
            del values["pattern"]
        return {name: list(v) if isinstance(v, tuple) else v for name, v in values.items()}


@dataclass(frozen=True, kw_only=True)
class RunSettings:
    """What cannot change the output. Never stored."""

    workers: int | None = option(
        None, "run", "how many threads work (default: usable cores)", "N", check=between(1, 4096)
    )
    overwrite: bool = option(False, "run", "replace earlier output, once the new is complete")
    quiet: bool = option(False, "run", "show no progress and no summary")
