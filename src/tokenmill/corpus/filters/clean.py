"""--clean: rewrite each text. That changes the corpus, and is no part of the tokenizer."""

import numpy as np

from tokenmill.arrays.spans import Mask, Spans
from tokenmill.arrays.texts import Texts
from tokenmill.corpus.filters.base import Filter
from tokenmill.corpus.filters.conversations import CONVERSATION
from tokenmill.corpus.records import Records


class Clean(Filter):
    """Runs the steps that the option names."""

    is_costly = True

    def apply(self, records: Records) -> None:
        """Replace the texts of the records that are kept."""
        if CONVERSATION in records.columns:  # whose messages have been cleaned one by one
            return
        languages = records.texts.languages
        records.texts = Texts.of(*(self._clean(texts, records.kept) for texts in languages))

    def _clean(self, texts: Spans, kept: Mask) -> Spans:
        # Only now, since its patterns and the HTML parser would slow the start of every job.
        from tokenmill.corpus.filters.clean_steps import clean_texts

        # The others may hold anything, and nothing looks at them again.
        ends = np.where(kept, texts.ends, texts.starts)
        return clean_texts(Spans(texts.data, texts.starts, ends), self.options.clean)
