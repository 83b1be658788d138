"""What a job did, as plain data: printed for people, or as one JSON object."""

from dataclasses import asdict, dataclass, field
from typing import Any

from tokenmill.frozen import frozen_value


@frozen_value
class Probe:
    """A text that came back from a round trip as it went in."""

    name: str
    text: str
    tokens: list[str]
    ids: list[int]


@frozen_value
class TableSize:
    """One vocabulary of the syllable model."""

    seen: int
    size: int  # reserved ids included
    coverage: float  # the fraction of occurrences that have an entry


@frozen_value
class LanguageShare:
    """What parity-aware BPE has given one language."""

    merges: int  # that it chose
    bytes_per_token: float  # of its training text
    parallel_tokens: int | None  # of its parallel text


@frozen_value
class ProtectedText:
    """What extending has done to the text of --protect."""

    tokens: int  # of the old tokenizer
    changed: int  # how many of those a new token has replaced


@dataclass(eq=False, repr=False)
class Summary:
    """What a job did. It fills in the fields that it has something to say about."""

    command: str
    seconds: float = 0.0
    # Reading; the keys are those of `ReadStats.to_dict`.
    corpus: dict[str, Any] = field(default_factory=dict)
    input_files: int | None = None
    read_as: list[dict[str, Any]] | None = None  # the keys are those of `ReadStats.read_as`
    ignored: dict[str, int] | None = None  # hidden and excluded files and folders, by reason
    special_text: str | None = None
    # Counting and training.
    words: int | None = None
    distinct_words: int | None = None
    pattern: str | None = None
    vocab_shares: dict[str, float] | None = None
    parity: dict[str, LanguageShare] | None = None
    vocab_size: int | None = None
    sweep: dict[int, int] | None = None  # each size that was asked for, and the size it has
    special_tokens: dict[str, int] | None = None
    tables: dict[str, TableSize] = field(default_factory=dict)
    probes: list[Probe] | None = None
    # Encoding.
    tokens: int | None = None
    bytes_per_token: float | None = None
    trained_tokens: int | None = None  # of conversations: those whose mask is 1
    trained_share: float | None = None
    dtype: str | None = None
    engine: str | None = None
    separator: str | None = None
    validation: str | None = None
    splits: dict[str, dict[str, int]] | None = None
    layout: str | None = None
    packing: dict[str, Any] | None = None
    datasets: dict[str, int] | None = None  # each source's training tokens
    mixture: dict[str, dict[str, Any]] | None = None  # the keys are those of `SourceRecord`
    overlap: int | None = None  # validation documents that occur in training
    trainer: dict[str, Any] | None = None  # its settings
    resumed: str | None = None
    verified: str | None = None
    # Counting tokens; the keys are those of `TokenTally.to_dict`.
    text_tokens: int | None = None  # `tokens` without the separators and start tokens
    lengths: dict[str, float] | None = None
    languages: dict[str, dict[str, Any]] | None = None
    # Adapting: before the change. `vocab_size` and `tokens` are those after it.
    old_vocab_size: int | None = None
    old_tokens: int | None = None
    protected: ProtectedText | None = None
    changed_ids: dict[str, float] | None = None  # the fraction of each kind of probe's old tokens
    # Reporting; the keys are those of `reports.figures`.
    tokenizers: list[dict[str, Any]] | None = None
    # Writing.
    output: str | None = None
    files: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        """Return what --json prints: the fields that are filled in, with the corpus's inlined."""
        values = {name: value for name, value in asdict(self).items() if value is not None}
        if not self.tables:
            del values["tables"]
        return {"command": values.pop("command"), **values.pop("corpus"), **values}
