"""Moses' normalization of punctuation."""

from tokenmill.opennmt.example import Example
from tokenmill.opennmt.transforms.base import Edit, library


class Normalize(Edit):
    per_corpus = True

    def load(self) -> None:
        corpus = self.corpus
        self._src, self._tgt = (
            library("sacremoses").MosesPunctNormalizer(
                lang=language,
                penn=corpus.penn,
                norm_quote_commas=corpus.norm_quote_commas,
                norm_numbers=corpus.norm_numbers,
                pre_replace_unicode_punct=corpus.pre_replace_unicode_punct,
                post_remove_control_chars=corpus.post_remove_control_chars,
            )
            for language in (corpus.src_lang, corpus.tgt_lang)
        )

    def edit(self, example: Example) -> None:
        example.rewrite(self._src.normalize, self._tgt.normalize)
