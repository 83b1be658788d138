"""A dry run: what a job would read, with nothing written."""

from contextlib import closing
from typing import Any

from tokenmill.arrays.columns import MASK
from tokenmill.arrays.tokens import TokenArrays
from tokenmill.corpus.batch import EXAMPLE
from tokenmill.corpus.corpus import Corpus, EmptyCorpusError
from tokenmill.corpus.inputs.find import shown_input
from tokenmill.corpus.scheduling.threads import read_batches
from tokenmill.jobs.chat_encoding import chat_encoding
from tokenmill.jobs.encode import prepare_encoding
from tokenmill.jobs.report import group_by_input
from tokenmill.jobs.run import Run
from tokenmill.jobs.train import training_rules
from tokenmill.recipe.groups import TRAINING_GROUPS
from tokenmill.terminal.masks import masked_parts
from tokenmill.text.rules import TextRules
from tokenmill.tokenizer.tokenizer import Tokenizer
from tokenmill.training.adapt import Adaptation

_DOCUMENTS_SHOWN = 3
_BYTES_SHOWN = 400


def run_preview(run: Run, tokenizer: str | None, counts: list[str] | None) -> dict[str, Any]:
    """Return the resolved recipe, the input files, how they are read, and the first documents."""
    if counts:
        recipe = run.stored_recipe([group for group in TRAINING_GROUPS if group in run.groups])
        return {"recipe": recipe, "files": [{"path": path} for path in counts], "documents": []}
    group_by_input(run)
    rules, loaded = _reading_rules(run, tokenizer)
    corpus = run.open_corpus(rules)
    examples = {}
    if loaded and run.recipe.chat:
        corpus = corpus.encoding_chats(chat_encoding(run, loaded))
        examples = {"examples": _first_examples(corpus, loaded)}
    recipe = run.stored_recipe()
    if run.resolved.inputs:
        recipe = {"inputs": list(map(shown_input, run.resolved.inputs)), **recipe}
    documents = _first_documents(corpus)
    stats = corpus.stats  # of what was read for those documents
    run.summary.warnings += stats.warnings()
    sources = {"sources": _start_of_each_source(run, corpus)} if len(corpus.sources) > 1 else {}
    return {
        "recipe": recipe,
        "files": [{"path": file.name, "bytes": file.size} for file in corpus.files],
        "read_as": [way | {"files": None} for way in stats.read_as()],
        "skipped_files": dict(sorted((stats.skipped_files + stats.ignored).items())),
        "documents": documents,
        **examples,
        **sources,
    }


def _start_of_each_source(run: Run, corpus: Corpus) -> dict[str, dict[str, Any]]:
    """Read the first document of each source, so that a fault in a late one shows at once."""
    starts = {}
    for source in corpus.sources:
        if source.size is None:  # a pipe, which may have been read already
            continue
        alone = Corpus([source], corpus.resources)
        try:
            document = _first_documents(alone, 1)[0]
        except EmptyCorpusError as error:
            run.warn(f"the source {source.name!r} gives no document: {error}")
            continue
        ways = [way | {"files": None} for way in alone.stats.read_as()]
        starts[source.name] = {"read_as": ways, "document": document}
    return starts


def _reading_rules(run: Run, tokenizer: str | None) -> tuple[TextRules, Tokenizer | None]:
    """Return the rules that the job would read by, after the checks that it would make.

    With them comes the tokenizer, if the job would encode with one that exists.
    """
    encodes = run.summary.command == "encode"
    if encodes or (run.summary.command == "count" and tokenizer):
        encoding = prepare_encoding(run, tokenizer, needs_separator=encodes)
        return encoding.rules, encoding.tokenizer
    if tokenizer:  # to extend or prune
        return Adaptation(run.load_tokenizer(tokenizer)).rules, None
    if "train" in run.groups:
        return training_rules(run), None
    return run.counting_rules(), None


def _first_examples(corpus: Corpus, tokenizer: Tokenizer) -> list[dict[str, Any]]:
    """Return the first conversations as they would be written, divided where their masks change."""
    shown: list[dict[str, Any]] = []
    with closing(read_batches(corpus)) as batches:
        for batch in batches:
            examples = batch.columns[EXAMPLE].take(slice(_DOCUMENTS_SHOWN - len(shown)))
            masks = TokenArrays(examples.token_columns[MASK], examples.offsets)
            for ids, mask in zip(examples.tokens, masks, strict=True):
                sizes = {"tokens": len(ids), "trained_tokens": int(mask.sum())}
                shown.append(sizes | {"parts": masked_parts(tokenizer, ids, mask)})
            if len(shown) == _DOCUMENTS_SHOWN:
                break
    return shown


def _first_documents(corpus: Corpus, count: int = _DOCUMENTS_SHOWN) -> list[str]:
    """Return the start of each of the first documents, with a line for each language."""
    shown: list[str] = []
    with closing(read_batches(corpus)) as batches:
        for batch in batches:
            # The rest of a document that began in the batch before is not a new one.
            start = 1 if batch.starts_inside else 0
            texts = batch.texts.take(slice(start, count + 1))
            for languages in zip(*texts.languages, strict=True):
                text = b"\n".join(languages)
                ellipsis = "…" if len(text) > _BYTES_SHOWN else ""
                shown.append(text[:_BYTES_SHOWN].decode(errors="ignore") + ellipsis)
            if len(shown) >= count:
                break
    return shown[:count]
