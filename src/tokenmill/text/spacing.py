"""What becomes of the spaces between words. Internally, a word mark is a plain space."""

from dataclasses import field
from enum import IntEnum

from tokenmill.frozen import frozen_value


class Prefix(IntEnum):
    """The rule for putting a space before a text: Rewriter::Prefix in native/split/rewriter.h."""

    NEVER = 0
    ALWAYS = 1
    IF_MISSING = 2


class WordSpace(IntEnum):
    """The rule for the space before a word.

    This is FinishingSegmenter::Space in native/encode/piece_segmenters.h.
    """

    KEEP = 0
    DROP = 1
    DROP_IF_ALONE = 2


@frozen_value
class Marking:
    """SentencePiece's way to turn spaces into word marks, in a text that no pre-tokenizer splits.

    The tokenizer.json files that are made of its models each imitate it a little differently.
    """

    prefix: Prefix
    strips_prefix: bool  # whether decoding drops a space at the start
    only_first: bool = False  # the text after an added token gets no prefix
    comes_last: bool = False  # even the added tokens that are `normalized` are cut out before
    # Only a .model file has the rest.
    charsmap: bytes = field(default=b"", repr=False)  # its normalization table
    symbols: tuple[str, ...] = ()  # user-defined pieces, which that table and merges leave alone
    squeezes: bool = False  # several spaces become one, and those at a text's ends are dropped

    def spacing(self) -> "Spacing":
        """Return the spacing that does nothing but this."""
        return Spacing("UNSPLIT", marking=self)


@frozen_value
class Spacing:
    """A tokenizer's way of treating the spaces between words."""

    name: str  # part of fingerprints and count files, so it never changes
    normalizers: tuple[str, ...] = ()  # they run after the tokenizer's own
    prefix: Prefix = Prefix.NEVER
    marking: Marking | None = field(default=None, kw_only=True)  # in place of the two above
    word_space: WordSpace = WordSpace.KEEP
    # Whether each text between added tokens is made to begin with a space, which decoding keeps.
    space_first: bool = False

    @property
    def is_marked(self) -> bool:
        """Whether tokens spell a space as the word mark."""
        return self.prefix is not Prefix.NEVER or self.marking is not None

    @property
    def always_prefixes(self) -> bool:
        """Whether a text gets a space before it even if it begins with one."""
        return self.prefix is Prefix.ALWAYS

    @property
    def drops_spaces(self) -> bool:
        """Whether spaces only separate words, and are in no token."""
        return self.word_space is WordSpace.DROP


PLAIN = Spacing("PLAIN")
# Each space is a word mark, and a text gets one more, so that all can be restored.
MARKED = Spacing("MARKED", ("marks-to-spaces",), Prefix.ALWAYS)
# Metaspace's default, which loses a space at the start.
MARKED_ONCE = Spacing("MARKED_ONCE", ("marks-to-spaces",), Prefix.IF_MISSING)
# T5's: each word gets one mark, whatever whitespace came before it.
MARKED_WORDS = Spacing(
    "MARKED_WORDS", ("plain-spaces",), Prefix.IF_MISSING, WordSpace.DROP_IF_ALONE
)
DROPPED = Spacing("DROPPED", ("plain-spaces",), word_space=WordSpace.DROP)
# ByteLevel's `add_prefix_space`.
SPACE_FIRST = Spacing("SPACE_FIRST", space_first=True)

SPACINGS = {
    each.name: each for each in (PLAIN, MARKED, MARKED_ONCE, MARKED_WORDS, DROPPED, SPACE_FIRST)
}
