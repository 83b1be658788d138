"""Printing a job's closing summary, as rows of a label and a value."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TextIO

from tokenmill.recipe.options import flag_of
from tokenmill.recipe.quantities import format_size, plural
from tokenmill.runtime.summary import Probe, Summary
from tokenmill.terminal.style import BOLD, paint, printable

Row = tuple[str, str]  # a label and a value; an empty label continues the row above
_MIN_LABEL_WIDTH = 11
_MAX_FILES_SHOWN = 14
_MAX_SPECIALS_SHOWN = 4
_VALIDATION_METHODS = {
    "hash": "chosen by a hash of each text",
    "tail": "the tail of the corpus, since choosing by hash left a split empty",
    "last": "the end of the corpus",
    "input": "from its own input",
}


def print_summary(summary: Summary, stream: TextIO, verbose: bool = False) -> None:
    """Print the parts of the summary that the job filled in. `verbose` adds the round trips."""
    if verbose and summary.probes:
        for probe in summary.probes:
            _print_round_trip(probe, stream)
    if summary.tokenizers:
        from tokenmill.terminal.figures import print_figures  # only a report pays for its imports

        print_figures(summary.tokenizers, stream, verbose)
    rows = [
        *_reading_rows(summary),
        *_vocabulary_rows(summary),
        *_token_count_rows(summary),
        *_dataset_rows(summary),
        *_trainer_rows(summary),
        *_closing_rows(summary),
    ]
    width = max([_MIN_LABEL_WIDTH, *(len(label) for label, _ in rows)])
    for label, value in rows:
        print(f"{paint(label.ljust(width), BOLD, stream)} {printable(value)}", file=stream)


def _print_round_trip(probe: Probe, stream: TextIO) -> None:
    title = f"Round trip of {probe.name}: {plural(len(probe.ids), 'token')}, decoded exactly"
    print(paint(title, BOLD, stream), file=stream)
    for line in (repr(probe.text), " ".join(probe.tokens), " ".join(map(str, probe.ids))):
        print(f"  {printable(line)}", file=stream)
    print(file=stream)


def _under_one_label(label: str, values: Iterable[str]) -> Iterator[Row]:
    """Yield a row for each value, with the label on the first only."""
    for value in values:
        yield label, value
        label = ""


def by_reason(counts: Mapping[str, int], of_what: str) -> str:
    """Return a total and its reasons, as in "3 of 9 read: empty (2), too long (1)"."""
    reasons = ", ".join(f"{reason} ({count:,})" for reason, count in counts.items())
    return f"{sum(counts.values()):,} {of_what}: {reasons}"


def _reading_rows(summary: Summary) -> Iterator[Row]:
    """Describe what was read, skipped and repaired."""
    corpus = summary.corpus
    if not corpus.get("read"):
        return
    documents = f"{corpus['documents']:,} used, {format_size(corpus['bytes'])}"
    if summary.input_files:
        documents += f" from {plural(summary.input_files, 'file')}"
    yield "Documents", documents
    if len(corpus["sources"]) > 1:
        for name, used in corpus["sources"].items():
            yield "", f"{name}: {used['documents']:,}, {format_size(used['bytes'])}"
    yield from _under_one_label("Read as", map(describe_reading, summary.read_as or ()))
    skipped = [
        by_reason(counts["skipped"], f"of {counts['read']:,} read{where}")
        for counts, where in ((corpus, ""), (corpus.get("val_input"), " for --val"))
        if counts and counts["skipped"]
    ]
    yield from _under_one_label("Skipped", skipped)
    for budget in corpus["budgets"]:
        limit = f"{flag_of(budget['option'])} {budget['limit']:,}"
        if "source" in budget:
            limit += f" of {budget['source']}"
        yield "Stopped", f"by {limit}, at {budget['used']:,}"
    if unreached := corpus.get("unreached"):
        yield "Not reached", _describe_unreached(unreached["files"], unreached["sources"])
    if corpus["estimated"]:
        estimated = plural(corpus["estimated"], "document")
        yield "Estimated", f"{estimated} had no count for --budget, and counted bytes / 4"
    if corpus["skipped_files"]:
        yield "Not read", by_reason(corpus["skipped_files"], "of the files")
    if summary.ignored:
        yield "Ignored", by_reason(summary.ignored, "of the files and folders")
    if corpus["repairs"]:
        yield "Repaired", f"{plural(corpus['repairs'], 'place')}, with U+FFFD"
    events = corpus.get("chat_events", {})
    yield from _under_one_label("Chat", (f"{name}: {count:,}" for name, count in events.items()))
    if corpus["separators"]:
        yield "Separated", f"at {plural(corpus['separators'], 'end token')} in plain text"
    if corpus["special_spellings"]:
        specials = plural(corpus["special_spellings"], "special token")
        if summary.special_text == "parse":
            treatment = "read as ids"
        else:
            treatment = "kept as text (--special-text parse makes them ids)"
        yield "Spellings", f"{specials} in the text, {treatment}"


def describe_reading(way: Mapping[str, Any]) -> str:
    """Say how some files were read, as in "csv (2 files): text field 'text', delimiter ';'"."""
    files = f" ({plural(way['files'], 'file')})" if way["files"] else ""
    return f"{way['format']}{files}: {', '.join(way['details'])}".removesuffix(": ")


def _describe_unreached(files: int, sources: list[str]) -> str:
    """Say what a budget has left out, as in "3 files; no document of code, books"."""
    parts = [plural(files, "file")] if files else []
    if sources:
        parts.append(f"no document of {', '.join(sources)}")
    return "; ".join(parts)


def _vocabulary_rows(summary: Summary) -> Iterator[Row]:
    """Describe the words that were counted, and the vocabulary that was learned or adapted."""
    if summary.words is not None:
        words = f"{summary.words:,} ({summary.distinct_words:,} distinct)"
        yield "Words", f"{words}, split by {summary.pattern}"
    for name, fraction in (summary.vocab_shares or {}).items():
        yield "", f"{name} was scaled to {fraction:.1%} of them"
    if summary.vocab_size is not None:
        specials = _describe_specials(summary.special_tokens or {})
        yield "Vocabulary", ", ".join([plural(summary.vocab_size, "token"), *specials])
    yield from _under_one_label("Parity", _describe_parity(summary))
    if summary.sweep:
        sizes = ", ".join(f"{size:,}" for size in summary.sweep.values())
        yield "Sweep", f"{sizes} tokens"
    for name, table in summary.tables.items():
        yield f"  {name}", f"{table.seen:,} seen, {table.size:,} ids, covering {table.coverage:.2%}"
    if summary.old_tokens and summary.tokens:
        fraction = summary.tokens / summary.old_tokens
        before = f"{summary.old_tokens:,} with the old vocabulary of {summary.old_vocab_size:,}"
        yield "Tokens", f"{summary.tokens:,} for this text, {fraction:.1%} of the {before}"
    if protected := summary.protected:
        yield (
            "Protected",
            f"{plural(protected.tokens, 'token')}, of which {protected.changed:,} changed",
        )
    if summary.changed_ids:
        kinds = (f"{part:.1%} of the {kind}" for kind, part in summary.changed_ids.items())
        advice = "; --protect keeps a text's ids" if any(summary.changed_ids.values()) else ""
        yield "Changed", f"{' and '.join(kinds)} tokens of the probes have new ids{advice}"
    if summary.probes:
        yield "Checked", f"the saved file loads, and gives back {len(summary.probes)} probe texts"


def _describe_parity(summary: Summary) -> Iterator[str]:
    for name, share in (summary.parity or {}).items():
        text = (
            f"{name}: {plural(share.merges, 'merge')}, {share.bytes_per_token:.2f} bytes per token"
        )
        if share.parallel_tokens is not None:
            text += f", {share.parallel_tokens:,} tokens of parallel text"
        yield text


def _describe_specials(ids: Mapping[str, int]) -> list[str]:
    """Return the ids of the first few special tokens, and the number of the others."""
    specials = [f"{token} is {token_id}" for token, token_id in ids.items()]
    if len(specials) <= _MAX_SPECIALS_SHOWN:
        return specials
    return [*specials[:_MAX_SPECIALS_SHOWN], f"{len(specials) - _MAX_SPECIALS_SHOWN} more specials"]


def _token_count_rows(summary: Summary) -> Iterator[Row]:
    """Describe the tokens that were counted, and the lengths of the documents."""
    if summary.text_tokens is None or summary.tokens is None:
        return
    yield "Tokens", f"{summary.tokens:,}, {summary.bytes_per_token:.2f} bytes per token"
    added = summary.tokens - summary.text_tokens
    if added:
        yield "", f"{summary.text_tokens:,} of text, and {added:,} that mark the documents"
    elif summary.tokens:
        yield "", "all of text, with no separator between the documents"
    yield from _unknown_rows(summary)
    sources = summary.corpus["sources"] if len(summary.corpus["sources"]) > 1 else {}
    parts = [*sources.items(), *(summary.languages or {}).items()]
    for name, part in parts:
        yield f"  {name}", f"{part['tokens']:,}, {part['tokens'] / (summary.tokens or 1):.1%}"
    if summary.lengths:
        yield "Lengths", _describe_lengths(summary.lengths)
    for name, part in parts:
        if part["lengths"]:
            yield f"  {name}", _describe_lengths(part["lengths"])


def _describe_lengths(lengths: Mapping[str, float]) -> str:
    return ", ".join(f"{name} {value:,}" for name, value in lengths.items())


def _unknown_rows(summary: Summary) -> Iterator[Row]:
    if unknown := summary.corpus.get("unknown_tokens"):
        encoded = summary.corpus.get("encoded_tokens", summary.tokens)
        yield "  unknown", f"{plural(unknown, 'token')}, {unknown / (encoded or 1):.3%}"


def _dataset_rows(summary: Summary) -> Iterator[Row]:
    """Describe a data set: its tokens, splits and packing."""
    if summary.splits is None:
        return
    rate = f"{summary.bytes_per_token:.2f} bytes per token"
    yield "Tokens", f"{summary.tokens:,} as {summary.dtype}, {rate}"
    yield from _unknown_rows(summary)
    for name, split in summary.splits.items():
        text = f"{plural(split['tokens'], 'token')} in {plural(split['documents'], 'document')}"
        if split["shards"] > 1:
            text += f", {split['shards']:,} shards"
        if name.startswith("val") and summary.validation in _VALIDATION_METHODS:
            text += f": {_VALIDATION_METHODS[summary.validation]}"
        yield f"  {name}", text
    if summary.trained_share is not None and summary.lengths:
        yield (
            "Trained",
            f"{plural(summary.trained_tokens or 0, 'token')}, {summary.trained_share:.1%}",
        )
        yield "Lengths", _describe_lengths(summary.lengths)
    if packing := summary.packing:
        rows = f"{plural(packing['rows'], 'row')} of {packing['length']:,}"
        text = f"{rows}, {packing['fill']:.2%} full"
        written = sum(split["tokens"] for split in summary.splits.values())
        if padding := written - (summary.tokens or 0):
            text += f"; the splits include {plural(padding, 'token')} of padding"
        yield "Packed", text
    if summary.datasets:
        sources = [
            f"{name}: {plural(tokens, 'token')} for training"
            for name, tokens in summary.datasets.items()
        ]
        yield from _under_one_label("Data sets", sources)
    mixture = (summary.mixture or {}).items()
    yield from _under_one_label("Mixture", (_describe_source(*each) for each in mixture))
    if summary.overlap is not None:
        yield "Overlap", f"{plural(summary.overlap, 'validation document')} also in training"


def _describe_source(name: str, source: Mapping[str, Any]) -> str:
    """Say what a source has given, as in "web: 7,000 tokens, 70.0%, 1.5 passes"."""
    passes = f"{source['passes']:.3g} {'pass' if source['passes'] == 1 else 'passes'}"
    text = f"{name}: {plural(source['tokens'], 'token')}, {source['share']:.1%}, {passes}"
    if source["left_out"]:
        text += f", {plural(source['left_out'], 'document')} left out"
    return text


def _trainer_rows(summary: Summary) -> Iterator[Row]:
    """List the settings that a trainer needs to read the data set."""
    lines = []
    for name, value in (summary.trainer or {}).items():
        first, *others = value if isinstance(value, list) else [value]
        indent = " " * len(f"{name}: ")
        lines.append(f"{name}: {first}")
        lines += [indent + other for other in others]
    label = "To train" if summary.layout == "bin" else f"For {summary.layout}"
    return _under_one_label(label, lines)


def _closing_rows(summary: Summary) -> Iterator[Row]:
    """Describe how the job ran, and what it wrote."""
    if summary.resumed:
        yield "Resumed", summary.resumed
    if summary.verified:
        yield "Verified", summary.verified
    if summary.engine:
        yield "Engine", summary.engine
    yield from _under_one_label("Files", _describe_files(summary))
    for note in summary.notes:
        yield "Note", note
    if summary.seconds:
        time = f"{summary.seconds:.1f} s"
        if bytes_read := summary.corpus.get("bytes"):
            time += f", {format_size(bytes_read / summary.seconds)}/s"
        yield "Time", time


def _describe_files(summary: Summary) -> list[str]:
    """Return a path and a size for each of the first files, and one line for the others."""
    # The origins come last, so that they push no token file out of the list.
    names = sorted(summary.files, key=lambda name: os.path.basename(name).startswith("origins."))
    sizes = {
        os.path.join(summary.output or "", name).removeprefix("./"): summary.files[name]
        for name in names
    }
    shown = list(sizes.items())[:_MAX_FILES_SHOWN]
    other_sizes = list(sizes.values())[_MAX_FILES_SHOWN:]
    if other_sizes:
        shown.append((f"and {len(other_sizes):,} more", sum(other_sizes)))
    width = max((len(path) for path, _ in shown), default=0)
    return [f"{path:{width}}  {format_size(size):>8}" for path, size in shown]
