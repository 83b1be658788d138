"""Tokenizers that their owner's library runs, because the core cannot be shown to do the same."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import msgspec

from tokenmill.errors import InputError, UsageError, damaged
from tokenmill.frozen import frozen
from tokenmill.models.model import Model
from tokenmill.runtime.extras import optional_module

UNKNOWN_TEXT = " \u2047 ".encode()  # what SentencePiece decodes its unknown piece as


@frozen
class LibraryModel(Model):
    """A tokenizer's file, which its own library runs on whole texts."""

    engine = "library"

    data: bytes  # the file
    reason: str  # why the core does not run it

    def __reduce__(self) -> tuple[object, ...]:
        # The library's objects are left out, and are loaded again when they are needed.
        return type(self), (self.data, self.reason)

    @abstractmethod
    def encode(self, texts: list[str], parse_specials: bool) -> list[Sequence[int]]:
        """Encode each text, with no tokens added around it."""

    def encode_with_offsets(
        self, text: str, parse_specials: bool
    ) -> tuple[list[int], list[tuple[int, int]]]:
        """Encode one text, and return each token's start and end in characters too."""
        raise UsageError(
            f"there are no offsets: {self.kind} runs the tokenizer, since {self.reason}"
        )

    @abstractmethod
    def decode(self, ids: list[int]) -> str:
        """Decode the ids of one text."""

    def identity(self) -> list[bytes]:
        """Return the whole file, for the fingerprint."""
        return [self.data]


@contextmanager
def _as_input_error(describe: Callable[[BaseException], str]) -> Iterator[None]:
    """Turn whatever tokenizers raises into an InputError.

    It raises nothing more exact than Exception, and its panics are not even that.
    """
    try:
        yield
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        raise InputError(describe(error)) from error


class _Vocabulary(msgspec.Struct):
    vocab: dict[str, int] | list[tuple[str, msgspec.Raw]]


class _AddedToken(msgspec.Struct):
    content: str


class _Spellings(msgspec.Struct):
    """The parts of tokenizer.json that spell its tokens."""

    model: _Vocabulary
    added_tokens: list[_AddedToken] = []


class TokenizersModel(LibraryModel):
    """A tokenizer.json that tokenizers runs. Only this class knows both its 0.23 and its 1.0."""

    kind = "tokenizers"

    def _open(self, parse_specials: bool) -> Any:
        """Load the file, with padding and truncation off."""
        import tokenizers

        def describe(error: BaseException) -> str:
            return f"tokenizers cannot load it ({error}), and nor can the core: {self.reason}"

        with _as_input_error(describe):
            loaded: Any = tokenizers.Tokenizer.from_str(self.data.decode())
            if hasattr(loaded, "compile"):  # 1.0
                loaded.padding = loaded.truncation = None
                return loaded.compile()
        loaded.post_processor = None  # it would trim offsets
        loaded.no_padding()
        loaded.no_truncation()
        loaded.encode_special_tokens = not parse_specials
        return loaded

    @cached_property
    def _plain(self) -> Any:
        """The library's tokenizer that takes special tokens for ordinary text."""
        return self._open(parse_specials=False)

    @cached_property
    def _parsing(self) -> Any:
        """The library's tokenizer that gives special tokens their ids."""
        return self._open(parse_specials=True)

    @cached_property
    def tokens(self) -> list[str]:  # type: ignore[override]
        """The spelling of each id."""
        # The spellings come from the file. The `get_vocab` of tokenizers 1.0 lists some ids under
        # a second spelling too, in an order that changes from run to run.
        library = self._plain
        file = msgspec.json.decode(self.data, type=_Spellings)
        vocab = file.model.vocab
        if isinstance(vocab, list):  # Unigram's pieces, with their scores
            vocab = {piece: token_id for token_id, (piece, _) in enumerate(vocab)}
        by_id = {token_id: token for token, token_id in vocab.items()}
        for added in file.added_tokens:
            # tokenizers ignores the id that the file gives to an added token.
            token_id = library.token_to_id(added.content) if added.content else None
            if token_id is not None:
                by_id[token_id] = added.content
        return [by_id.get(token_id, "") for token_id in range(max(by_id, default=-1) + 1)]

    def encode(self, texts: list[str], parse_specials: bool) -> list[Sequence[int]]:
        """Encode the texts as one batch."""
        loaded = self._parsing if parse_specials else self._plain
        with _as_input_error(lambda error: f"tokenizers cannot encode a text: {error}"):
            if hasattr(loaded, "encode_batch_fast"):  # 0.23
                encodings = loaded.encode_batch_fast(texts, add_special_tokens=False)
            else:
                encodings = loaded.encode_batch(
                    texts, add_special_tokens=False, encode_special_tokens=not parse_specials
                )
        return [encoding.ids for encoding in encodings]

    def encode_with_offsets(
        self, text: str, parse_specials: bool
    ) -> tuple[list[int], list[tuple[int, int]]]:
        """Encode one text with offsets, which only 0.23 has."""
        loaded = self._parsing if parse_specials else self._plain
        if not hasattr(loaded, "encode_batch_fast"):
            raise UsageError(
                f"tokenizers runs this tokenizer, since {self.reason}, and its 1.0 has no offsets",
                "Install its 0.23: pip install 'tokenizers<1'.",
            )
        with _as_input_error(lambda error: f"tokenizers cannot encode a text: {error}"):
            encoding = loaded.encode(text, add_special_tokens=False)
        return encoding.ids, encoding.offsets

    def decode(self, ids: list[int]) -> str:
        """Decode ids, special tokens included."""
        loaded = self._plain
        with _as_input_error(lambda error: f"tokenizers cannot decode the ids: {error}"):
            return str(loaded.decode(ids, skip_special_tokens=False))


class SentencePieceModel(LibraryModel):
    """A .model file that SentencePiece runs."""

    kind = "sentencepiece"

    @cached_property
    def processor(self) -> Any:
        """The library's processor, with the file loaded."""
        library = optional_module("sentencepiece", "export")
        if not self.data:  # which the library takes for a model that is to be loaded later
            raise InputError("it is empty", "Copy or download the file again.")
        try:
            return library.SentencePieceProcessor(model_proto=self.data)
        except (RuntimeError, ValueError, OSError) as error:
            raise InputError(f"it is damaged, or no SentencePiece model ({error})") from error

    @cached_property
    def tokens(self) -> list[str]:  # type: ignore[override]
        """The piece of each id."""
        try:
            return list(self.processor.id_to_piece(list(range(len(self.processor)))))
        except UnicodeError as error:
            raise InputError(f"it is damaged: a piece is not UTF-8 ({error})") from error

    @property
    def unknown_id(self) -> int:
        """The id of the unknown piece."""
        return int(self.processor.unk_id())

    def encode(self, texts: list[str], parse_specials: bool) -> list[Sequence[int]]:
        """Encode the texts on the calling thread. Special tokens cannot be parsed."""
        if parse_specials:
            raise UsageError("SentencePiece cannot parse special tokens in text")
        return list(self.processor.encode(texts, num_threads=1))

    def decode(self, ids: list[int]) -> str:
        """Decode ids, or report that the file is damaged."""
        # The library does not check the text that it puts for an unknown piece.
        with damaged("the tokenizer", "SentencePiece"):
            return str(self.processor.decode(ids))
