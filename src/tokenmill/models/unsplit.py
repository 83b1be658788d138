"""Words for the models that split no text, such as Llama 2's. The word cache needs some."""

from dataclasses import field, replace

import numpy as np

from tokenmill import _native
from tokenmill.frozen import frozen_value
from tokenmill.models.alphabet import token_texts
from tokenmill.models.char_bpe import CharBpe
from tokenmill.text.patterns import Pattern
from tokenmill.text.rules import TextRules


@frozen_value
class _Cuts:
    """The table of a `PairSplitter`, in a form that can be compared and pickled."""

    table: bytes = field(repr=False)

    def __call__(self) -> _native.Splitter:
        return _native.PairSplitter(self.table)


def with_harmless_cuts(rules: TextRules, model: CharBpe) -> TextRules:
    """Let the rules cut between any two characters that no token can hold side by side.

    No merge reaches across such a cut, so the words get the ids that the whole text would.
    """
    texts = token_texts(model.tokens, rules, model.fallback.to_bytes)
    is_joined = np.zeros(len(texts), bool)
    is_joined[model.merges[:, 2]] = True
    is_joined |= model.symbols(rules).lengths > 0
    joined = texts.take(is_joined & (texts.lengths > 0)).compact()
    has_next = np.ones(len(joined.data), bool)
    has_next[joined.ends - 1] = False
    firsts = np.flatnonzero(has_next)

    cuts = np.ones((256, 256), bool)  # by the second byte, then the first
    cuts[joined.data[firsts + 1], joined.data[firsts]] = False
    cuts[0x80:0xC0] = False  # inside a character
    if model.fallback.fuse and not model.fallback.to_bytes:
        # Unknown characters in a row are one token, so one side has to be known for certain.
        is_known = np.zeros(256, bool)
        is_known[texts.data[texts.starts[texts.lengths == 1]]] = True
        cuts &= is_known[:, None] | is_known
    pattern = Pattern("none", None, own_splitter=_Cuts(cuts.tobytes()))
    return replace(rules, pre_tokenizers=(pattern,))
