"""Reading a corpus without a tokenizer or any output."""

from tokenmill.corpus.opening import open_corpus
from tokenmill.corpus.scheduling.threads import read_batches
from tokenmill.recipe.read_options import Source
from tokenmill.recipe.schema import Recipe
from tokenmill.runtime.memory import Memory
from tokenmill.runtime.progress import Progress
from tokenmill.runtime.resources import Resources
from tokenmill.runtime.workers import Workers
from tokenmill.text.rules import TextRules


def documents(source, **options):
    """The sorted documents and the account of them, without the cost of a whole job."""
    recipe = Recipe(**options)
    resources = Resources(Workers(1), Memory.of(None), None, Progress())
    try:
        corpus = open_corpus([Source("", (source,))], recipe, TextRules.of(recipe), resources)
        batches = list(read_batches(corpus))
    finally:
        resources.workers.stop()
    texts = [text.decode() for batch in batches for text in batch.texts.languages[0]]
    return sorted(texts), corpus.stats
