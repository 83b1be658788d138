# Written by scripts/make_keyword_types.py from the options in recipe/. Do not edit.
"""The keywords of the Python functions, for editors and type checkers. No job imports this."""

# fmt: off

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from tokenmill.recipe.value_types import (
    CleaningFunction,
    Count,
    DaskClient,
    Fraction,
    Integer,
    Paths,
    RecipeSource,
    Size,
    Strings,
    Syllabifier,
    TokenizerLike,
)
from tokenmill.storage.folders import PathLike


class TrainGroup(TypedDict, total=False):
    """Options for the vocabulary."""

    parity: str | None
    """Give each merge to the language that is served worst; the languages are this field's
    values, or the inputs if it is `input`. Default: `None`."""
    vocab_size: Count | Sequence[Count]
    """The maximum number of tokens, special ones included; train also takes a list. Default:
    `32768`."""
    min_count: Count
    """The minimum frequency of what is learned (10 for syllables). Default: `2`."""
    min_word_count: Count
    """Leave out rarer words, to train in less memory. Default: `1`."""
    max_token_bytes: Count
    """The maximum length of a token in bytes; 0 is no limit. Default: `0`."""
    superwords: Count
    """For bpe, let this many of the last merges cross spaces. Default: `0`."""
    superword_sample: Size
    """How much text superwords are learned from. Default: `20000000`."""
    parity_text: Paths | Mapping[str, PathLike]
    """For --parity, the same sentences in each language, to be given equally many tokens. Takes
    one or a sequence. Default: `()`."""
    parity_ratio: Strings | Mapping[str, float]
    """Instead, a language's length for the same content, against the others' (default: 1). Takes
    one or a sequence."""
    parity_after: Count
    """For --parity, learn this many plain merges first. Default: `0`."""
    parity_window: Count
    """For --parity, limit a language's share of this many latest merges. Default: `0`."""
    parity_alpha: Fraction
    """That limit, as a multiple of an equal share. Default: `2.0`."""
    byte_fallback: bool
    """For char-bpe, unigram and char, spell unknown characters with 256 byte tokens. Default:
    `False`."""
    character_coverage: Fraction
    """The fraction of the text that the known characters must cover. Default: `1.0`."""
    specials_at: Literal["auto", "first", "last"]
    """Where the ids of the special tokens go (auto is last for bpe, else first). One of "auto",
    "first", "last". Default: `'auto'`."""
    export: Strings
    """Also write the tokenizer in this format. Any of "tiktoken", "gpt2", "sentencepiece",
    "gguf", "merges-bin", "llama2c", "llmc", "nanochat", "vocab". Default: `()`."""
    copies: Integer
    """Write each export this many times, as backups. Default: `1`."""
    chat_template: PathLike | None
    """A file with a Jinja chat template, to store for transformers. Default: `None`."""
    template: str | None
    """The post-processing template that tokenizers and transformers put around a text, such as
    '$A <|endoftext|>'. Default: `None`."""
    pair_template: str | None
    """The same for a pair of texts, with type ids, such as '[CLS] $A [SEP] $B:1 [SEP]:1'.
    Default: `None`."""


class SyllablesGroup(TypedDict, total=False):
    """Options for the syllable model."""

    syllabifier: Syllabifier
    """What cuts words into syllables: spelling, pyphen:LANGUAGE, or MODULE:FUNCTION. Default:
    `'spelling'`."""
    max_syllables: Count
    """The maximum number of syllables, besides the reserved ids. Default: `32768`."""
    max_onsets: Count
    """The maximum number of onsets, besides the reserved ids. Default: `1500`."""
    max_nuclei: Count
    """The maximum number of nuclei, besides the reserved ids. Default: `500`."""
    max_codas: Count
    """The maximum number of codas, besides the reserved ids. Default: `2000`."""


class RulesGroup(TypedDict, total=False):
    """Options for the model, pre-tokenizer and special tokens."""

    model: str
    """The model type (bpe is byte-level). One of "bpe", "char-bpe", "wordpiece", "unigram",
    "word", "char", "syllable". Default: `'bpe'`."""
    normalize: Strings
    """Normalize all text with these steps, joined by commas. Any of "nfc", "nfkc", "lowercase",
    "strip-accents", "bert-clean", "bert-chinese", "bert-accents". Default: `()`."""
    pattern: Literal[
        "auto", "gpt2", "llama3", "qwen2", "qwen3.5", "nanochat", "cl100k", "o200k", "tekken",
        "kimi", "deepseek", "aya", "falcon", "bloom", "gpt2-digits", "sentencepiece", "spaces",
        "punctuation", "bert", "words", "syllables", "none"
    ]
    """The pre-tokenizer, which splits text into words (auto is the model's usual one). One of
    "auto", "gpt2", "llama3", "qwen2", "qwen3.5", "nanochat", "cl100k", "o200k", "tekken",
    "kimi", "deepseek", "aya", "falcon", "bloom", "gpt2-digits", "sentencepiece", "spaces",
    "punctuation", "bert", "words", "syllables", "none". Default: `'auto'`."""
    regex: str | None
    """Pre-tokenize with this regex (Oniguruma, as in tokenizers) instead. Default: `None`."""
    collapse_spaces: bool
    """For char-bpe and unigram, make one word mark of each run of whitespace, as T5 does.
    Default: `False`."""
    eos: str | None
    """The end token, or none. Default: `'<|endoftext|>'`."""
    bos: str | None
    """The start token. Default: `None`."""
    unk: str | None
    """The unknown token (default: <unk>, or [UNK], where one is needed)."""
    pad: str | None
    """The padding token. Default: `None`."""
    cls: str | None
    """The classification token. Default: `None`."""
    sep: str | None
    """The token between the texts of a pair. Default: `None`."""
    mask: str | None
    """The mask token. Default: `None`."""
    special_order: Strings
    """The roles whose tokens get the first ids among the specials, joined by commas. Any of
    "pad", "unk", "bos", "eos", "cls", "sep", "mask". Default: `()`."""
    special: Strings
    """Add a special token. Takes one or a sequence. Default: `()`."""
    reserve: Count
    """Add this many spare special tokens. Default: `0`."""
    sentinels: Count
    """End the vocabulary with this many of T5's sentinels, of which <extra_id_0> is the last.
    Default: `0`."""


class LikeGroup(TypedDict, total=False):
    """Options for following another tokenizer."""

    like: TokenizerLike | None
    """Keep all of this tokenizer but its vocabulary. Default: `None`."""


class EncodeGroup(TypedDict, total=False):
    """Options for token files."""

    val_fraction: Fraction
    """The fraction of the documents that is held out for validation. Default: `0.01`."""
    val_tokens: Count | None
    """Instead, hold out this many of the last tokens for validation. Default: `None`."""
    val: Paths
    """Instead, read validation text from these inputs, in pairs if the input is parallel. Takes
    one or a sequence. Default: `()`."""
    format: str
    """The layout of the files (bin is bare little-endian ids). One of "bin", "nanogpt", "llmc",
    "megatron", "datatrove", "olmo", "parquet", "megatron-bridge", "syllable". Default: `'bin'`."""
    name: str | None
    """A prefix for the names of the files. Default: `None`."""
    shard_tokens: Count | None
    """Write numbered shards of this many tokens. Default: `None`."""
    shuffle: bool
    """Shuffle the documents over the whole output. Default: `False`."""
    pack: Count | None
    """Pack the documents into rows of this many tokens, cutting only longer ones. Default:
    `None`."""
    by_source: bool
    """Write each source of the recipe as its own data set. Default: `False`."""
    max_passes: Count
    """How often a source with a weight may be used, to reach --max-tokens. Default: `4`."""


class TokensGroup(TypedDict, total=False):
    """Options for separators and the number of tokens."""

    separator: str | None
    """The token after each document, or none (default: the end token)."""
    add_bos: bool
    """Put the start token before each document. Default: `False`."""
    max_tokens: Count | None
    """Use at most this many tokens. Default: `None`."""


class OriginsGroup(TypedDict, total=False):
    """Options for the documents' origins."""

    keep_field: Strings
    """Store this field, such as id or url, with each document's origin. Takes one or a sequence.
    Default: `()`."""


class ChatGroup(TypedDict, total=False):
    """Options for conversations, with --chat."""

    train_on: Literal["assistant", "last", "all"]
    """The tokens to train on: every reply of the assistant, its last, or all. One of
    "assistant", "last", "all". Default: `'assistant'`."""
    per_turn: bool
    """Make one example for each reply, with the messages before it. Default: `False`."""
    max_length: Count | None
    """Skip conversations with more tokens (default: the length of --pack)."""
    truncate: bool
    """Cut longer conversations, instead of skipping them. Default: `False`."""
    chat_variable: str | Sequence[str] | Mapping[str, Any]
    """Set a variable of the template, such as enable_thinking=false. Takes one or a sequence.
    Default: `()`."""
    chat_date: str | None
    """The date that the template takes for today (default: 2025-01-01)."""


class TemplateGroup(TypedDict, total=False):
    """Options for the template of --chat."""

    chat_template: PathLike | None
    """A file with a Jinja template, or the name of one of the tokenizer's own. Default: `None`."""


class BuildGroup(TypedDict, total=False):
    """Options for training in a build."""

    train_sample: Fraction
    """Train on this fraction of the documents, but encode them all. Default: `1.0`."""


class MixGroup(TypedDict, total=False):
    """Options for the result of a mix."""

    seed: Integer
    """The seed of every random choice. Default: `0`."""
    format: str
    """The layout of the files (default: the inputs'). One of "bin", "nanogpt", "llmc",
    "megatron", "datatrove", "olmo", "parquet", "megatron-bridge", "syllable"."""
    name: str | None
    """A prefix for the names of the files. Default: `None`."""
    shard_tokens: Count | None
    """Write numbered shards of this many tokens. Default: `None`."""
    shuffle: bool
    """Shuffle the documents over the whole output. Default: `False`."""
    pack: Count | None
    """Pack the documents into rows of this many tokens, or none (default: as in the inputs)."""
    max_tokens: Count | None
    """The most training tokens; with weights, small inputs repeat to reach it. Default: `None`."""
    max_passes: Count
    """How often a source with a weight may be used, to reach --max-tokens. Default: `4`."""


class ReportGroup(TypedDict, total=False):
    """Options for reports."""

    by: str | None
    """Group the figures by this field, or by each input if it is `input`. Default: `None`."""
    baseline: PathLike | None
    """Give each tokenizer's change in tokens from this one. Default: `None`."""
    cost_against: str | None
    """The group whose cost is 1 (default: each tokenizer's best-served)."""
    excerpt: str | None
    """The text whose tokens the page shows, instead of one from the corpus. Default: `None`."""


class ExtendGroup(TypedDict, total=False):
    """Options for extending."""

    min_count: Count
    """The minimum frequency of a new token. Default: `2`."""
    add: Count | None
    """How many tokens to learn and add. Default: `None`."""
    protect: Paths
    """Keep the ids of this text, such as English and code, as they are. Takes one or a sequence.
    Default: `()`."""
    protect_tolerance: Fraction
    """Still learn what the protected text has at most this many times as often, such as 0.001.
    Default: `0.0`."""
    add_special: Strings
    """Add a special token, with or without --add. Takes one or a sequence. Default: `()`."""


class PruneGroup(TypedDict, total=False):
    """Options for pruning."""

    vocab_size: Count
    """How many tokens to keep; required."""


class ReadGroup(TypedDict, total=False):
    """Options for reading the input."""

    text_field: Strings
    """The field or column that holds the text; several are joined by a blank line. Takes one or
    a sequence. Default: `('text',)`."""
    documents: Literal["file", "line", "paragraph"]
    """What counts as one document in plain text. One of "file", "line", "paragraph". Default:
    `'file'`."""
    aligned: bool
    """Read the text fields, or those inside the one named, as translations of one text. Default:
    `False`."""
    parallel: Paths
    """Read a pair of line-aligned translation files, instead of other inputs. Takes one or a
    sequence. Default: `()`."""
    include: Paths
    """Read only the files whose name or path matches. Takes one or a sequence. Default: `()`."""
    exclude: Paths
    """Skip the files and folders whose name or path matches. Takes one or a sequence. Default:
    `()`."""
    subset: str | None
    """The subset (config) to read, of those in a data set's card. Default: `None`."""
    split: str
    """The split of a data set to read, or all. Default: `'train'`."""
    input_format: str
    """The format of the inputs (auto detects it from name and content). One of "auto",
    "parquet", "arrow", "csv", "tsv", "json", "jsonl", "tmx", "wet", "text". Default: `'auto'`."""
    encoding: str | None
    """The character encoding of the text, such as cp1252 (default: UTF-8, UTF-16)."""
    columns: Strings
    """Name the columns of a table that has no header, joined by commas. Takes one or a sequence.
    Default: `()`."""
    delimiter: str
    """What separates a table's cells: a character, tab, or none for a single column. Default:
    `'auto'`."""
    quoting: Literal["auto", "double", "backslash", "none"]
    """How a table escapes a quote inside a quoted cell (none: it has no quoted cells). One of
    "auto", "double", "backslash", "none". Default: `'auto'`."""
    skip_lines: Count | None
    """How many lines stand above a table's header (default: those that are titles)."""
    records: str | None
    """Where the records are inside each JSON value: data, '*' if keyed by id, '.' for columns.
    Default: `None`."""
    chat: bool
    """Read conversations, and encode them with a loss mask. Default: `False`."""
    on_error: Literal["fail", "skip", "replace"]
    """What to do with a bad record. One of "fail", "skip", "replace". Default: `'fail'`."""
    special_text: Literal["auto", "text", "parse", "error"]
    """How to treat a special token that the input spells out (auto is text, except that the end
    token separates documents in plain-text files). One of "auto", "text", "parse", "error".
    Default: `'auto'`."""


class ChooseGroup(TypedDict, total=False):
    """Options for filtering, cleaning and deduplicating."""

    where: str | None
    """Filter the records by a condition, such as 'score >= 3'. Default: `None`."""
    min_chars: Count
    """Skip documents with fewer characters. Default: `0`."""
    max_chars: Count | None
    """Skip documents with more characters. Default: `None`."""
    sample: Fraction
    """Keep a random fraction of the documents. Default: `1.0`."""
    seed: Integer
    """The seed of every random choice. Default: `0`."""
    dedup: bool
    """Skip exact duplicates of earlier documents. Default: `False`."""
    near_dedup: bool
    """Skip documents that are much like earlier ones. Default: `False`."""
    similarity: Fraction
    """For --near-dedup, the Jaccard similarity of word 5-grams from which a document is skipped.
    Default: `0.8`."""
    decontaminate: Paths
    """Skip documents that share 13 words in a row with this evaluation set. Takes one or a
    sequence. Default: `()`."""
    decontaminate_field: Strings
    """A field or column that holds the evaluation set's text. Takes one or a sequence. Default:
    `('text',)`."""
    common_after: Count | None
    """For --decontaminate, ignore a phrase once this many of a source's documents have had it
    (default: 5 times the square root of the documents so far)."""
    clean: Strings
    """Clean the text with these steps, joined by commas. Any of "html", "entities", "controls",
    "nfc", "whitespace". Default: `()`."""
    clean_with: CleaningFunction | None
    """Then call your function on each text; it returns the new text, or None to drop it.
    Default: `None`."""
    audit: PathLike | None
    """List each skipped record in this file of JSON Lines, with its reason and what it matched.
    Default: `None`."""


class BudgetGroup(TypedDict, total=False):
    """Options for limiting the input."""

    max_documents: Count | None
    """Use at most this many documents. Default: `None`."""
    max_bytes: Size | None
    """Use at most this much text, such as 1GB. Default: `None`."""
    budget: Count | None
    """Stop once the budget field adds up to this. Default: `None`."""
    budget_field: str
    """The field that the budget adds up. Default: `'token_count'`."""


class RunGroup(TypedDict, total=False):
    """Options for running."""

    workers: Integer | None
    """The number of threads (default: usable cores)."""
    memory: Size | None
    """The memory limit (default: half of what there is)."""
    temp_dir: PathLike | None
    """The folder for what does not fit in memory (default: TMPDIR)."""
    overwrite: bool
    """Replace earlier output, once the new is complete. Default: `False`."""
    quiet: bool
    """Show no progress and no summary, unless `verbose` is passed alone. Default: `True`."""
    verbose: bool
    """Also show a new tokenizer's round trips, or all of a report's tables. Default: `False`."""


class ClusterGroup(TypedDict, total=False):
    """Options for running on a cluster."""

    cluster: str | DaskClient | None
    """Run on the Dask scheduler at this address. Default: `None`."""


class TrackGroup(TypedDict, total=False):
    """Options for logging to Weights & Biases."""

    wandb: str | None
    """Log the run and the tokenizer to this project. Default: `None`."""
    wandb_entity: str | None
    """The team or user. Default: `None`."""
    wandb_artifact: str
    """The artifact's name. Default: `'tokenizer'`."""
    wandb_description: str | None
    """The artifact's description. Default: `None`."""
    wandb_alias: Strings
    """An alias of the artifact. Takes one or a sequence. Default: `()`."""
    wandb_metadata: Strings | Mapping[str, Any]
    """An entry of the artifact's metadata; the value may be JSON. Takes one or a sequence.
    Default: `()`."""


class LoadGroup(TypedDict, total=False):
    """Options for a tokenizer file that does not store them."""

    pattern: str | None
    """Its pre-tokenizer pattern (default: gpt2; unpublished tiktoken ranks need one)."""
    special: Strings
    """A special token that it has. Takes one or a sequence. Default: `()`."""
    syllabifier: Syllabifier | None
    """A syllable vocabulary's syllabifier. Default: `None`."""
    drop_unknown_bytes: bool
    """Leave out bytes for which it has no token, as tokenizers does. Default: `False`."""


class LayersGroup(TypedDict, total=False):
    """Options for recipes and presets."""

    preset: str | None
    """Start from a built-in recipe. Default: `None`."""
    recipe: RecipeSource | None
    """Read options and sources from a YAML file. Default: `None`."""


class BuildOptions(
    TrainGroup, SyllablesGroup, RulesGroup, LikeGroup, EncodeGroup, TokensGroup, ChatGroup,
    OriginsGroup, BuildGroup, ReadGroup, ChooseGroup, BudgetGroup, RunGroup, ClusterGroup,
    TrackGroup, LayersGroup
):
    """The options of `tokenmill.build`."""


class CountOptions(
    RulesGroup, LikeGroup, ReadGroup, ChooseGroup, BudgetGroup, RunGroup, ClusterGroup,
    LayersGroup
):
    """The options of `tokenmill.count`."""


class CountTokensOptions(
    TokensGroup, ChatGroup, TemplateGroup, ReadGroup, ChooseGroup, BudgetGroup, RunGroup,
    ClusterGroup, LoadGroup, LayersGroup
):
    """The options of `tokenmill.count_tokens`."""


class TrainOptions(
    TrainGroup, SyllablesGroup, RulesGroup, LikeGroup, ReadGroup, ChooseGroup, BudgetGroup,
    RunGroup, ClusterGroup, TrackGroup, LayersGroup
):
    """The options of `tokenmill.train`."""


class EncodeOptions(
    EncodeGroup, TokensGroup, ChatGroup, OriginsGroup, TemplateGroup, ReadGroup, ChooseGroup,
    BudgetGroup, RunGroup, ClusterGroup, LoadGroup, LayersGroup
):
    """The options of `tokenmill.encode`."""


class MixOptions(
    MixGroup, RunGroup, ClusterGroup
):
    """The options of `tokenmill.mix`."""


class ReportOptions(
    ReportGroup, ReadGroup, ChooseGroup, BudgetGroup, RunGroup, LoadGroup, LayersGroup
):
    """The options of `tokenmill.report`."""


class ExtendOptions(
    ExtendGroup, ReadGroup, ChooseGroup, BudgetGroup, RunGroup, LoadGroup, LayersGroup
):
    """The options of `tokenmill.extend`."""


class PruneOptions(
    PruneGroup, ReadGroup, ChooseGroup, BudgetGroup, RunGroup, LoadGroup, LayersGroup
):
    """The options of `tokenmill.prune`."""
