"""The rules by which text becomes words. Counting and encoding follow the same ones."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from tokenmill import _native
from tokenmill.arrays.spans import Mask, Offsets, Spans
from tokenmill.catalog import MODELS
from tokenmill.errors import UsageError
from tokenmill.frozen import frozen_value
from tokenmill.recipe.schema import Recipe
from tokenmill.text.added_tokens import AddedToken, Finder, apply_flags, outside_of
from tokenmill.text.normalizers import (
    NORMAL_FORMS,
    has_charsmap,
    is_in_forms,
    normalize,
    normalizers_of,
    rewriter,
)
from tokenmill.text.patterns import (
    PATTERNS,
    Pattern,
    combined_pattern,
    pattern_for,
    pre_tokenizers_of,
)
from tokenmill.text.regex import has_oniguruma
from tokenmill.text.spacing import DROPPED, MARKED, MARKED_WORDS, PLAIN, Marking, Prefix, Spacing

NO_TOKEN = -1
_TOKEN_START_CHARACTERS = 2


@frozen_value
class PreparedText:
    """The normalized text between the added tokens of some documents, ready to be pre-tokenized."""

    texts: Spans
    # For each text, the index of the added token after it, or NO_TOKEN if it ends a document.
    follows: Offsets
    as_text: Spans | None = None  # where no added token is matched, while the buffer is the same


@frozen_value
class TextRules:
    """A tokenizer's way from text to words.

    Added tokens are cut out, the rest is normalized, and the pre-tokenizers split that into words.
    """

    pre_tokenizers: tuple[Pattern, ...] = ()  # each splits the words of the one before
    normalizers: tuple[str, ...] = ()  # their names
    spacing: Spacing = PLAIN
    added: tuple[AddedToken, ...] = ()
    eos: str | None = None

    @classmethod
    def of(cls, recipe: Recipe) -> Self:
        """Make the rules of the tokenizer that a recipe is to train."""
        specials = recipe.special_tokens
        if "" in specials:
            raise UsageError(
                "a special token cannot be empty", "For no end token, pass --eos none."
            )
        pattern = (
            PATTERNS[recipe.pattern_name] if recipe.regex is None else pattern_for(recipe.regex)
        )
        pattern.splitter()  # a regex that does not compile fails here, before the work
        _check_pattern(recipe, pattern)
        normalizers = normalizers_of(recipe.normalize)
        if recipe.collapse_spaces:
            normalizers += ("marks-to-spaces",)
        return cls(
            pre_tokenizers=pre_tokenizers_of(pattern),
            normalizers=normalizers,
            spacing=_spacing_of(recipe, pattern),
            added=tuple(map(AddedToken, specials)),
            eos=recipe.special_roles.get("eos"),
        )

    def __reduce__(self) -> tuple[object, ...]:
        # The cached properties hold native objects, which cannot be pickled.
        fields = (self.pre_tokenizers, self.normalizers, self.spacing, self.added, self.eos)
        return TextRules, fields

    @cached_property
    def pattern(self) -> Pattern:
        """The pattern by which the core runs all the pre-tokenizers in one pass."""
        pattern = combined_pattern(self.pre_tokenizers)
        assert pattern is not None, "a file with other pre-tokenizers is left to its library"
        return pattern

    @property
    def lacks_oniguruma(self) -> bool:
        """Whether these rules need the regex library, and this machine does not have it.

        Then tokenizers encodes, and takes whole documents. No fingerprint depends on this.
        """
        is_needed = self.pattern.needs_oniguruma or has_charsmap(self.normalizers)
        return is_needed and not has_oniguruma()

    @cached_property
    def splitter(self) -> _native.Splitter:
        """The core's splitter for `pattern`."""
        return self.pattern.splitter()

    @cached_property
    def all_normalizers(self) -> tuple[str, ...]:
        """The names of all normalizers that run: the tokenizer's own, then its spacing's."""
        return self.normalizers + self.spacing.normalizers

    @cached_property
    def specials(self) -> tuple[str, ...]:
        """The spellings of the special tokens."""
        return tuple(token.content for token in self.added if token.special)

    @cached_property
    def only_splits(self) -> bool:
        """Whether a text goes to the pre-tokenizer as it is, unless specials are parsed."""
        is_rewritten = self.all_normalizers or self.spacing.space_first or self.spacing.marking
        return not is_rewritten and len(self.specials) == len(self.added)

    def leaves_alone(self, text: object) -> bool:
        """Tell whether this string surely goes to the pre-tokenizer as it is, as in `only_splits`.

        For one short text, that is far quicker to see than to `prepare` it.
        """
        if not isinstance(text, str) or self._token_starts is None:
            return False
        if self._token_starts.search(text):
            return False
        return text.isascii() or is_in_forms(self.normalizers, text)

    @cached_property
    def _token_starts(self) -> re.Pattern[str] | None:
        """A regex of how ordinary added tokens begin, or None if any text may be rewritten."""
        if self.spacing != PLAIN or not set(self.normalizers).issubset(NORMAL_FORMS):
            return None
        starts = {
            spelling[:_TOKEN_START_CHARACTERS]
            for token, normal in zip(self.added, self.normal_spellings, strict=True)
            for spelling in (token.content, normal.decode())
            if spelling and not token.special
        }
        return re.compile("|".join(map(re.escape, sorted(starts))) or r"\A(?!)")

    @property
    def word_rules(self) -> str:
        """A description of all that decides the words, for comparing and for messages."""
        parts = [str(self.pattern)]
        if self.spacing != PLAIN:
            parts.append(f"spaces {self.spacing.name.lower()}")
        # A charsmap's name has its whole table after the colon.
        parts += [name.partition(":")[0] for name in self.normalizers]
        return ", ".join(parts)

    def prepare(
        self,
        documents: Spans,
        parse_specials: bool,
        starts_inside: bool = False,
        as_text: Spans | None = None,
    ) -> PreparedText:
        """Cut the added tokens out of some documents, and normalize the rest.

        With `starts_inside`, the first document continues an earlier one, and gets no space before.
        `as_text` are stretches of the documents in which a token's spelling is ordinary text.
        """
        *_, text = self.steps(documents, parse_specials, starts_inside, as_text)
        return text

    def steps(
        self,
        documents: Spans,
        parse_specials: bool,
        starts_inside: bool = False,
        as_text: Spans | None = None,
    ) -> Iterator[PreparedText]:
        """Yield the documents as they are, and then after each step of `prepare`.

        A step either cuts added tokens out, or writes each text anew into another buffer.
        """
        yield (text := PreparedText(documents, np.full(len(documents), NO_TOKEN), as_text))
        if self.only_splits and not parse_specials:
            return
        yield (text := self._cut_out(text, self._raw_finder, parse_specials))
        if self.spacing.marking:
            yield from self._unsplit_steps(
                text, self.spacing.marking, parse_specials, starts_inside
            )
            return
        yield (text := replace(text, texts=self._normalize(text.texts, starts_inside)))
        yield (text := self._cut_out(text, self._normalized_finder, parse_specials))
        if self.spacing.space_first:
            texts = _rewrite(self._copier, text.texts, Prefix.IF_MISSING, starts_inside)
            yield PreparedText(texts, text.follows)

    @cached_property
    def _copier(self) -> _native.Rewriter:
        return rewriter(())

    def normalize(self, text: bytes) -> bytes:
        """Normalize a stretch from inside a text, as `prepare` would."""
        if self.spacing.marking:
            return self._mark(Spans.of([text]), Prefix.NEVER, np.zeros(1, bool))[0]
        return normalize(self.all_normalizers, text)

    def _unsplit_steps(
        self, text: PreparedText, marking: Marking, parse_specials: bool, starts_inside: bool
    ) -> Iterator[PreparedText]:
        """Mark the words, and cut out the tokens that are matched in normalized text."""
        if marking.comes_last:
            yield (text := self._cut_out(text, self._normalized_finder, parse_specials))
        begins = np.ones(len(text.texts), bool)
        begins[:1] = not starts_inside
        if marking.only_first:
            begins[1:] = text.follows[:-1] == NO_TOKEN
        yield (text := PreparedText(self._mark(text.texts, marking.prefix, begins), text.follows))
        if not marking.comes_last:
            yield self._cut_out(text, self._normalized_finder, parse_specials)

    @cached_property
    def _marker(self) -> _native.WordMarker:
        marking = self.spacing.marking
        assert marking is not None
        symbols = Spans.of([symbol.encode() for symbol in marking.symbols])
        return _native.WordMarker(marking.charsmap, symbols, marking.squeezes)

    def _mark(self, texts: Spans, prefix: Prefix, begins: Mask) -> Spans:
        data, bounds = self._marker.mark(texts, prefix, begins.view(np.uint8))
        return Spans(data, bounds[::2].copy(), bounds[1::2].copy())

    @cached_property
    def _rewriter(self) -> _native.Rewriter:
        return rewriter(self.all_normalizers)

    def _normalize(self, texts: Spans, starts_inside: bool) -> Spans:
        """Run the normalizers, and put a space before each text if the spacing calls for one."""
        if not self.all_normalizers:
            return texts
        return _rewrite(self._rewriter, texts, self.spacing.prefix, starts_inside)

    @cached_property
    def _raw_finder(self) -> Finder:
        """A finder of the tokens that are matched before normalizing.

        The others get empty spellings, so that a match's index is one into `added`.
        """
        return Finder([b"" if token.normalized else token.content.encode() for token in self.added])

    @cached_property
    def _normalized_finder(self) -> Finder:
        """A finder of the tokens that are matched after normalizing, with the same indices."""
        return Finder(self.normal_spellings)

    @cached_property
    def normal_spellings(self) -> list[bytes]:
        """What each added token matches in normalized text: nothing, if it is cut out before."""
        spellings = [token.content.encode() if token.normalized else b"" for token in self.added]
        marking = self.spacing.marking
        if marking and not marking.comes_last:
            begins = np.ones(len(spellings), bool)
            return list(self._mark(Spans.of(spellings), marking.prefix, begins))
        return [normalize(self.normalizers, spelling) for spelling in spellings]

    def _cut_out(self, text: PreparedText, finder: Finder, parse_specials: bool) -> PreparedText:
        """Split the texts at the added tokens that a finder matches, and note those tokens."""
        if not parse_specials and len(self.specials) == len(self.added):
            return text
        finds = finder.find(text.texts)
        if text.as_text and text.as_text.data is text.texts.data:
            finds = outside_of(finds, text.as_text)
        if not finds:
            return text
        finds = apply_flags(finds, text.texts, self.added, parse_specials)
        between, _ = text.texts.remove(finds.owners, finds.starts, finds.ends)
        follows = np.insert(text.follows, finds.owners, finds.spellings)
        return PreparedText(between, follows, text.as_text)


def _rewrite(
    rewriter: _native.Rewriter, texts: Spans, prefix: Prefix, starts_inside: bool
) -> Spans:
    """Copy texts through a rewriter."""
    data, bounds = rewriter.rewrite(texts, prefix, starts_inside)
    return Spans(data, bounds[::2].copy(), bounds[1::2].copy())


def _spacing_of(recipe: Recipe, pattern: Pattern) -> Spacing:
    """Return the model's own spacing, unless the options call for another."""
    spacing = recipe.model_type.spacing
    if recipe.collapse_spaces:
        if spacing != MARKED or pattern.name != "spaces":
            raise UsageError(
                f"--collapse-spaces cannot go with --model {recipe.model} split by {pattern}",
                "It is for --model char-bpe or unigram, with --pattern spaces.",
            )
        return MARKED_WORDS
    # tokenizers drops the spaces wherever it splits by this pattern.
    return DROPPED if pattern.name == "words" else spacing


def _check_pattern(recipe: Recipe, pattern: Pattern) -> None:
    """Refuse a pattern that the recipe's model cannot work with."""
    allowed = recipe.model_type.patterns
    if allowed is None:
        if pattern.is_general or pattern.name in recipe.model_type.more_patterns:
            return
        models = [
            name
            for name, other in MODELS.items()
            if pattern.name in (other.patterns or other.more_patterns)
        ]
        remedy = f"--pattern {pattern} works only with --model {' or '.join(models)}."
    else:
        if pattern.name in allowed:
            return
        remedy = f"--model {recipe.model} works only with --pattern {' or '.join(allowed)}."
    raise UsageError(f"--model {recipe.model} cannot use the pre-tokenizer {pattern}", remedy)
