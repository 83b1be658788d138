"""`count -t`: count the tokens that `encode` would write, and write nothing."""

from tokenmill.corpus.filters.base import TokenLimit
from tokenmill.dataset.writer.encode import DocumentEncoder
from tokenmill.dataset.writer.options import WriteOptions
from tokenmill.errors import UsageError
from tokenmill.jobs.chat_encoding import chat_encoding
from tokenmill.jobs.encode import prepare_encoding
from tokenmill.jobs.run import Run
from tokenmill.reports.token_counts import count_corpus_tokens
from tokenmill.storage.folders import PathLike
from tokenmill.tokenizer.tokenizer import Tokenizer, spec_of


def run_count_tokens(run: Run, tokenizer: Tokenizer | PathLike | None) -> None:
    """Count the tokens of the run's input, and put the figures into its summary."""
    if tokenizer is None:  # a recipe's does not stand in, as it does not on the command line
        raise UsageError("counting tokens needs a tokenizer")
    tokenizer, _, separator, rules = prepare_encoding(run, tokenizer, needs_separator=False)
    corpus = run.open_corpus(rules, spec_of(tokenizer).refused_bytes)
    if run.recipe.chat:
        corpus = corpus.encoding_chats(chat_encoding(run, tokenizer))
    options = WriteOptions(run.recipe, tokenizer, separator, corpus.languages)
    encoder = DocumentEncoder(options, val_fraction=0)
    if run.recipe.is_mixture:
        run.warn(
            "all of each source is counted: only encode and build apply weights and max_tokens"
        )
    max_tokens = run.recipe.tokens_to_read
    limit = TokenLimit(max_tokens, encoder.encode_whole) if max_tokens else None
    corpus = corpus.requiring(encoder.needs_whole_documents, limit)
    counts = count_corpus_tokens(corpus, encoder, run.scheduler)

    run.report_reading(corpus, corpus.stats)
    summary = run.summary
    added = (options.start_id is not None) + (options.end_id is not None)
    added_per_document = added * max(len(corpus.languages), 1)
    total = counts.total.to_dict(added_per_document)
    summary.tokens, summary.text_tokens = total["tokens"], total["text_tokens"]
    summary.lengths = total["lengths"]
    summary.bytes_per_token = round(summary.corpus["bytes"] / max(total["tokens"], 1), 4)
    summary.corpus["unknown_tokens"] = counts.unknown_tokens
    for index, source in enumerate(corpus.sources):
        if figures := summary.corpus["sources"].get(source.name):
            figures |= counts.by_source[index].to_dict(added_per_document)
    if len(corpus.languages) > 1:
        summary.languages = {
            name: counts.by_language[index].to_dict(added)
            for index, name in enumerate(corpus.languages)
        }
    summary.separator = separator
    summary.engine = encoder.engine.name
