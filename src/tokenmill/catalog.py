"""Every model, reader, filter, column, layout and export: its name, and `module:attribute`.

A module is imported when it is first asked for, so that help and small jobs start quickly.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

if TYPE_CHECKING:
    from tokenmill.corpus.filters.base import Filter, FilterContext
    from tokenmill.corpus.readers.base import Reader
    from tokenmill.dataset.layouts.base import Layout
    from tokenmill.dataset.writer.columns import ExtraColumn
    from tokenmill.models.model_type import ModelType
    from tokenmill.tokenizer.engines.base import Engine
    from tokenmill.tokenizer.exports.exporter import Exporter
    from tokenmill.tokenizer.files.format import TokenizerFormat
    from tokenmill.tokenizer.spec import TokenizerSpec

Entry = TypeVar("Entry")


class Catalog(Mapping[str, Entry]):
    """Names, and the objects that they stand for. A relative module is one of `package`."""

    def __init__(self, package: str, places: dict[str, str]) -> None:
        self._package = package
        self.places = places

    def __getitem__(self, name: str) -> Entry:
        entry: Entry = _load(self.places[name], self._package)
        return entry

    def __contains__(self, name: object) -> bool:
        return name in self.places

    def __iter__(self) -> Iterator[str]:
        return iter(self.places)

    def __len__(self) -> int:
        return len(self.places)


class When(NamedTuple):
    """Where a filter is, and when it runs. The test is here so that an idle one is not imported."""

    place: str
    is_wanted: Callable[["FilterContext"], object] = lambda context: True


class FilterCatalog:
    """The filters by name, in order."""

    def __init__(self, package: str, lines: dict[str, When]) -> None:
        self._package = package
        self.lines = lines

    def __iter__(self) -> Iterator[str]:
        return iter(self.lines)

    def make(self, names: Iterable[str], context: "FilterContext") -> "dict[str, Filter]":
        """Make those of these filters that the context calls for."""
        wanted = (name for name in names if self.lines[name].is_wanted(context))
        return {name: _load(self.lines[name].place, self._package)(context) for name in wanted}


def _load(place: str, package: str) -> Any:
    module, _, attribute = place.partition(":")
    return getattr(import_module(module, package), attribute)


# The values of --model.
MODELS: "Catalog[ModelType]" = Catalog(
    "tokenmill.models",
    {
        "bpe": ".bpe:BPE",
        "char-bpe": ".char_bpe:CHAR_BPE",
        "wordpiece": ".wordpiece:WORDPIECE",
        "unigram": ".unigram:UNIGRAM",
        "word": ".wordpiece:WORD",
        "char": ".char_bpe:CHAR",
        "syllable": ".syllables.training:SYLLABLE",
    },
)

# What runs a tokenizer. A model names one.
ENGINES: "Catalog[Callable[[TokenizerSpec], Engine]]" = Catalog(
    "tokenmill.tokenizer.engines",
    {
        "native": ".native:NativeEngine",
        "unsplit": ".unsplit:UnsplitEngine",
        "dropping": ".dropping:DroppingEngine",
        "library": ".library:LibraryEngine",
        "without-oniguruma": ".without_oniguruma:EngineWithoutOniguruma",
        "syllable": ".syllable:SyllableEngine",
    },
)

# What a tokenizer is saved as. A model names one.
TOKENIZER_FORMATS: "Catalog[TokenizerFormat]" = Catalog(
    "tokenmill.tokenizer.files",
    {
        "tokenizer.json": ".hf_writer:TOKENIZER_JSON",
        "syllable": ".syllable_vocab:SYLLABLE_VOCAB",
    },
)

# The values of --input-format. The first that recognizes a file gets it, or else text.
READERS: "Catalog[type[Reader]]" = Catalog(
    "tokenmill.corpus.readers",
    {
        "parquet": ".parquet:ParquetReader",
        "arrow": ".arrow:ArrowReader",
        "csv": ".delimited:CsvReader",
        "tsv": ".delimited:TsvReader",
        "json": ".json_values:JsonReader",
        "jsonl": ".json_lines:JsonLinesReader",
        "tmx": ".tmx:TmxReader",
        "wet": ".wet:WetReader",
        "text": ".text:TextReader",
    },
)

# The filters, in the order that they run, each with the test of a `FilterContext` that calls for
# it. A record is counted under the first reason for which it is dropped.
FILTERS = FilterCatalog(
    "tokenmill.corpus.filters",
    {
        "where": When(".where:Where", lambda c: c.options.where),
        "utf8": When(".validity:ValidUtf8"),
        # Before all that look at the text.
        "chat": When(".conversations:Conversations", lambda c: c.options.chat),
        "min-length": When(".length:MinLength"),
        "sample": When(".sample:Sample", lambda c: c.options.sample < 1),
        "clean": When(".clean:Clean", lambda c: c.options.clean),
        "clean-with": When(".clean_with:CleanWith", lambda c: c.options.clean_with is not None),
        # Cleaning may have left too little.
        "min-cleaned-length": When(
            ".length:MinLength", lambda c: c.options.clean or c.options.clean_with
        ),
        "pairs": When(".pairs:CompletePairs", lambda c: len(c.languages) > 1),
        "max-length": When(".length:MaxLength", lambda c: c.options.max_chars),
        "special-text": When(".validity:SpecialText"),
        "unknown-bytes": When(".validity:UnknownBytes", lambda c: c.unknown_bytes),
        "label": When(".label:Label", lambda c: c.options.label_field),
        "chat-examples": When(".chat_examples:ChatExamples", lambda c: c.chat),
        "on-error": When(".validity:OnError"),  # after all that find bad records
        "origins": When(".origins:Origins", lambda c: c.origins_for),
        "dedup": When(".dedup:Dedup", lambda c: c.options.dedup),
        "near-dedup": When(".near_dedup:NearDedup", lambda c: c.options.near_dedup),
        # After those two, so that duplicates make no phrase common.
        "decontaminate": When(".decontaminate:Decontaminate", lambda c: c.phrases is not None),
        "budgets": When(".budgets:Budgets", lambda c: c.has_budgets),  # after all that drop records
        "audit": When(".audit:Auditing", lambda c: c.is_audited),
    },
)

# Columns besides the ids, each of which is written beside the token files under its name.
COLUMNS: "Catalog[type[ExtraColumn]]" = Catalog(
    "tokenmill.dataset.writer", {"mask": ".loss_mask:LossMask"}
)

# The values of --format.
LAYOUTS: "Catalog[Layout]" = Catalog(
    "tokenmill.dataset.layouts",
    {
        "bin": ".base:BIN",
        "nanogpt": ".nanogpt:NANOGPT",
        "llmc": ".llmc:LLMC",
        "megatron": ".megatron:MEGATRON",
        "datatrove": ".datatrove:DATATROVE",
        "olmo": ".olmo:OLMO",
        "parquet": ".parquet:PARQUET",
        "megatron-bridge": ".megatron_bridge:MEGATRON_BRIDGE",
        "syllable": ".syllable:SYLLABLE",
    },
)

# The values of `export --to`.
EXPORTS: "Catalog[Exporter]" = Catalog(
    "tokenmill.tokenizer.exports",
    {
        "hf": ".text_files:HUGGING_FACE",
        "tiktoken": ".ranks:TIKTOKEN",
        "gpt2": ".text_files:GPT2",
        "sentencepiece": ".sentencepiece:SENTENCEPIECE",
        "gguf": ".gguf:GGUF",
        "merges-bin": ".c_runtimes:MERGES_BIN",
        "llama2c": ".c_runtimes:LLAMA2C",
        "llmc": ".c_runtimes:LLMC",
        "nanochat": ".ranks:NANOCHAT",
        "vocab": ".text_files:VOCAB",
    },
)
