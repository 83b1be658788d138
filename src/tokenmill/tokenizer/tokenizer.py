"""A tokenizer: text to ids and back."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tokenmill.arrays.tokens import TokenArrays, main_ids
from tokenmill.errors import UsageError
from tokenmill.recipe.respelling import respells_errors
from tokenmill.storage.atomic import staged
from tokenmill.storage.folders import PathLike
from tokenmill.storage.output_paths import local_folder
from tokenmill.tokenizer.decoding import Decoder, DecodeStream
from tokenmill.tokenizer.engines.base import Engine, engine_for
from tokenmill.tokenizer.files import saving
from tokenmill.tokenizer.files.objects import TokenizersTokenizer, TransformersTokenizer
from tokenmill.tokenizer.files.opening import opened_spec
from tokenmill.tokenizer.inputs import InputEncoder, SpecialText
from tokenmill.tokenizer.padding import Padding, PaddingStrategy
from tokenmill.tokenizer.spec import TokenizerSpec
from tokenmill.tokenizer.templates import (
    Side,
    Truncation,
    choose_side,
    fill,
)

if TYPE_CHECKING:
    from tokenmill.tokenizer.conversation_encoder import ConversationEncoder
    from tokenmill.tokenizer.highlighting import Highlighted
    from tokenmill.tokenizer.vocabulary import Vocabulary


class Tokenizer:
    """A tokenizer, which turns text into ids and back.

    `tokenmill.train` and `tokenmill.load` make one. It is immutable, picklable and safe to share
    between threads. `len(tokenizer)` is its `vocab_size`, and two are equal if their fingerprints
    are.
    """

    def __init__(self, spec: TokenizerSpec) -> None:
        self._spec = spec
        self._rules = spec.rules
        self._engine = engine_for(spec)
        self._inputs = InputEncoder(self._engine)
        self._decoder = Decoder(self._engine)

    @classmethod
    @respells_errors
    def load(
        cls,
        source: PathLike | TransformersTokenizer | TokenizersTokenizer,
        *,
        pattern: str | None = None,
        special: str | Sequence[str] = (),
        syllabifier: str | Callable[[str], Iterable[str]] | None = None,
        drop_unknown_bytes: bool = False,
    ) -> Self:
        """Load a tokenizer.

        Args:
            source: A tokenizer's file or folder, a data set's folder, the name of a model on
                the Hugging Face Hub, or a tokenizer of transformers or tokenizers.
            pattern: The name of the pre-tokenizer pattern, for a file that stores none: tiktoken's
                ranks, vocab.json with merges.txt, or the merges .bin. Ranks need one, unless
                they are a published file; for the others, the default is "gpt2".
            special: The special tokens of such a file.
            syllabifier: A name or function to use instead of the one that a syllable vocabulary
                names. It is required if that one is a function.
            drop_unknown_bytes: Whether to leave out a byte for which the vocabulary has no token,
                as tokenizers does. Otherwise a text that has one is an error.

        Raises:
            InputError: The files cannot be read, or are not a tokenizer that can be run.
            UsageError: A keyword is missing, or does not apply to this kind of file.
        """
        with opened_spec(source, pattern, special, syllabifier, drop_unknown_bytes) as spec:
            return cls(spec)

    @respells_errors
    def save(self, folder: PathLike, *, overwrite: bool = False) -> None:
        """Write tokenizer.json (for syllables, vocab.json) and tokenizer_config.json.

        Args:
            folder: The local folder to write them in. It is made if it does not exist.
            overwrite: Whether to replace earlier files.
        """
        with staged(local_folder(folder), saving.files_of(self._spec), overwrite) as stage:
            saving.write(self._spec, stage)

    def __len__(self) -> int:
        return len(self._spec.tokens)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tokenizer) and self.fingerprint == other.fingerprint

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self._spec,)

    def __repr__(self) -> str:
        return f"<Tokenizer: {self._spec.model.kind}, {len(self):,} tokens>"

    def _repr_html_(self) -> str | None:
        """Show a sample text's tokens in a notebook."""
        from tokenmill.tokenizer.highlighting import SPECIMEN, Highlighted

        try:
            vocabulary = self._vocabulary
        except UsageError:  # its tokens cannot be highlighted
            return None
        text = SPECIMEN.encode().translate(None, self._spec.model.unknown_bytes)
        return Highlighted(vocabulary, self.encode(text), repr(self)[1:-1]).html()

    @cached_property
    def _vocabulary(self) -> "Vocabulary":
        from tokenmill.tokenizer.vocabulary import Vocabulary

        return Vocabulary(self._spec)

    @property
    def vocab_size(self) -> int:
        """The highest id plus one, specials included: the rows that an embedding needs."""
        return len(self)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of its ids in arrays and files: uint16 if the highest id fits, else uint32."""
        return self._spec.dtype

    @property
    def columns(self) -> dict[str, int]:
        """The name of each column and its number of values, if each token is a row of ids.

        It is empty for a tokenizer whose tokens are single ids.
        """
        model = self._spec.model
        return dict(zip(model.columns, model.sizes, strict=False))

    @property
    def fingerprint(self) -> str:
        """A SHA-256 hash of everything that decides the ids."""
        return self._spec.fingerprint

    @property
    def special_tokens(self) -> dict[str, int]:
        """Each special token, with its id."""
        return {special: self._spec.added_ids[special] for special in self._rules.specials}

    @property
    def eos_token(self) -> str | None:
        """The end token, or None if there is none."""
        return self._rules.eos

    @property
    def eos_id(self) -> int | None:
        """The id of the end token, or None if there is none."""
        return None if self._rules.eos is None else self._spec.id_of(self._rules.eos)

    @property
    def bos_token(self) -> str | None:
        """The start token, or None if there is none."""
        return self._spec.role("bos")

    @property
    def bos_id(self) -> int | None:
        """The id of the start token, or None if there is none."""
        return self.token_to_id(self.bos_token or "")

    @property
    def pad_token(self) -> str | None:
        """The padding token, or None if there is none."""
        return self._spec.role("pad")

    @property
    def pad_id(self) -> int | None:
        """The id of the padding token, or None if there is none."""
        return self.token_to_id(self.pad_token or "")

    @property
    def unk_token(self) -> str | None:
        """The unknown token, or None if there is none."""
        return None if self.unk_id is None else self._spec.tokens[self.unk_id]

    @property
    def unk_id(self) -> int | None:
        """The id of the unknown token, or None if there is none."""
        if named := self._spec.role("unk"):
            return self._spec.id_of(named)
        model = self._spec.model
        return model.unknown_id if model.columns else self._vocabulary.unknown_id

    def get_vocab(self) -> dict[str, int]:
        """Return a new dict of every token and its id, added tokens included."""
        return dict(self._spec.ids)

    def token_to_id(self, token: str) -> int | None:
        """Return a token's id, or None if it is not in the vocabulary.

        Tokens are spelled as in tokenizer.json, with `Ġ` or `▁` for a space.
        """
        return self._spec.id_of(token)

    def id_to_token(self, token_id: int) -> str | None:
        """Return an id's token, spelled as in tokenizer.json, or None if no token has it."""
        if not 0 <= token_id < len(self):
            return None
        return self._spec.tokens[token_id] or None  # an unused id has an empty spelling

    def tokens(self, text: str | bytes, *, special_text: SpecialText = "text") -> list[str]:
        """Encode a text as `encode` does, and return its tokens as `id_to_token` spells them."""
        ids = np.array(self.encode(text, special_text=special_text), int)
        return [self._spec.tokens[i] for i in main_ids(ids).tolist()]

    def highlight(self, text: str | bytes, *, special_text: SpecialText = "text") -> "Highlighted":
        """Encode a text as `encode` does, and return what a notebook shows as coloured tokens."""
        from tokenmill.tokenizer.highlighting import Highlighted

        return Highlighted(self._vocabulary, self.encode(text, special_text=special_text))

    def encode(
        self,
        text: str | bytes,
        pair: str | bytes | None = None,
        *,
        special_text: SpecialText = "text",
        add_special_tokens: bool = False,
        max_length: int | None = None,
        truncation: Truncation | None = None,
        truncation_side: Side | None = None,
    ) -> list[Any]:
        """Encode one text, or a pair of texts. By default, no start or end token is added.

        Args:
            text: A string without lone surrogates, or bytes. Only byte-level BPE gives any bytes
                back unchanged.
            pair: A second text for the same input, such as the passage that goes with a question.
            special_text: How to treat a special token that the text spells out. With "text" it is
                ordinary text, with "parse" it becomes its id, and "error" raises an `InputError`.
            add_special_tokens: Whether to add the tokens of the tokenizer's template, such as
                BERT's `[CLS]` and `[SEP]`. A tokenizer without a template adds none.
            max_length: The most ids to return, those of the template included. Longer texts are
                cut.
            truncation: Which text of a pair is cut for `max_length`: "longest_first" (the default,
                for which True stands too), "only_first" or "only_second".
            truncation_side: Whether a text loses its end ("right") or its start ("left"). The
                default is that of tokenizer_config.json, or else "right".

        Returns:
            The ids. If the tokenizer has `columns`, each is a row of ids.
        """
        is_whole = max_length is None and truncation is None and truncation_side is None
        if is_whole and pair is None and special_text == "text":
            if not add_special_tokens:
                return self._engine.encode_one(text)
            if not self._spec.model.columns:
                own = self._engine.encode_one(text)
                return fill(self._inputs.template(False, add_special_tokens), own)
        ids: list[Any] = self.encode_batch(
            [text],
            None if pair is None else [pair],
            special_text=special_text,
            add_special_tokens=add_special_tokens,
            max_length=max_length,
            truncation=truncation,
            truncation_side=truncation_side,
        ).ids.tolist()
        return ids

    def encode_with_offsets(
        self,
        text: str,
        pair: str | None = None,
        *,
        special_text: SpecialText = "text",
        add_special_tokens: bool = False,
        max_length: int | None = None,
        truncation: Truncation | None = None,
        truncation_side: Side | None = None,
    ) -> tuple[list[int], list[tuple[int, int]]]:
        """Encode a string as `encode` does, and tell where in it each token is.

        Returns:
            The ids, and a `(start, end)` for each, so that `text[start:end]` is what the token was
            made from, before any normalizing. A space in a token is part of its span. The tokens
            of `pair` have spans in `pair`, and those of the template have `(0, 0)`.

        Raises:
            UsageError: The tokenizer has `columns`, or a library runs it that gives no offsets.
        """
        framing = self._inputs.framing(
            pair is not None, add_special_tokens, max_length, truncation, truncation_side
        )
        return self._inputs.encode_with_offsets(text, pair, framing, special_text)

    def encode_batch(
        self,
        texts: Iterable[str | bytes],
        pairs: Iterable[str | bytes] | None = None,
        *,
        special_text: SpecialText = "text",
        add_special_tokens: bool = False,
        max_length: int | None = None,
        truncation: Truncation | None = None,
        truncation_side: Side | None = None,
        workers: int | None = None,
    ) -> TokenArrays:
        """Encode many texts, on several threads if they are large enough.

        It has the keywords of `encode`.

        Args:
            texts: Strings or bytes.
            pairs: A second text for each of them.
            workers: The number of threads. By default, there is one for each usable core.

        Returns:
            A sequence with one array of ids for each text.
        """
        framing = self._inputs.framing(
            pairs is not None, add_special_tokens, max_length, truncation, truncation_side
        )
        if pairs is None and max_length is None and not add_special_tokens:
            return self._inputs.encode_whole(texts, special_text, workers)
        return self._inputs.encode_framed(texts, pairs, framing, special_text, workers)[0]

    def encode_padded(
        self,
        texts: Iterable[str | bytes],
        pairs: Iterable[str | bytes] | None = None,
        *,
        special_text: SpecialText = "text",
        add_special_tokens: bool = False,
        max_length: int | None = None,
        truncation: Truncation | None = None,
        truncation_side: Side | None = None,
        padding: PaddingStrategy = "longest",
        padding_side: Side | None = None,
        pad_to_multiple_of: int | None = None,
        pad_id: int | None = None,
        workers: int | None = None,
    ) -> dict[str, NDArray[np.int64]]:
        """Encode many texts as `encode_batch` does, and pad them to one length for a model.

        Args:
            padding: The length: that of the "longest" input (for which True stands too), or
                "max_length".
            padding_side: Whether padding comes after a text ("right") or before it ("left"), as
                generating needs it. The default is that of tokenizer_config.json, or else "right".
            pad_to_multiple_of: A number to whose next multiple the length is raised.
            pad_id: The id to pad with. It is required if the tokenizer has no padding token.

        Returns:
            int64 matrices with a row for each text: "input_ids", and "attention_mask", which is 0
            for padding and 1 elsewhere. With `pairs`, there is also "token_type_ids".

        Raises:
            UsageError: There is no id to pad with, or the tokenizer has `columns`.
        """
        self._spec.model.require_plain_ids("asked for a padded batch")
        pad_id = self.pad_id if pad_id is None else pad_id
        if pad_id is None:
            raise UsageError(
                "the tokenizer has no padding token", "Pass pad_id=, such as its eos_id."
            )
        if not isinstance(pad_id, int | np.integer):
            raise UsageError(f"pad_id cannot be {pad_id!r}", "Pass a token's id.")
        side = choose_side(padding_side, "padding_side", self._spec.config)
        padder = Padding(pad_id, padding, max_length, pad_to_multiple_of, side)
        framing = self._inputs.framing(
            pairs is not None, add_special_tokens, max_length, truncation, truncation_side
        )
        inputs, arrangement = self._inputs.encode_framed(
            texts, pairs, framing, special_text, workers
        )
        return padder.apply(inputs, None if pairs is None else arrangement.type_ids)

    def count_tokens(
        self,
        text: str | bytes,
        *,
        special_text: SpecialText = "text",
        add_special_tokens: bool = False,
    ) -> int:
        """Return the number of ids that `encode` would give, without making a list of them."""
        added = len(self._inputs.template(False, True)) - 1 if add_special_tokens else 0
        return len(self._inputs.encode_whole([text], special_text, 1).ids) + added

    def count_tokens_batch(
        self,
        texts: Iterable[str | bytes],
        *,
        special_text: SpecialText = "text",
        add_special_tokens: bool = False,
        workers: int | None = None,
    ) -> NDArray[np.int64]:
        """Return the `count_tokens` of each text, using threads as `encode_batch` does.

        It holds only some megabytes of the texts at a time, so they may come from a generator.
        """
        added = len(self._inputs.template(False, True)) - 1 if add_special_tokens else 0
        return self._inputs.count_tokens(texts, special_text, workers) + added

    @respells_errors
    def render_chat(
        self,
        messages: Sequence[Mapping[str, Any]] | Mapping[str, Any],
        *,
        tools: Sequence[Mapping[str, Any]] | None = None,
        documents: Sequence[Mapping[str, Any]] | None = None,
        add_generation_prompt: bool = False,
        chat_template: str | None = None,
        chat_date: str | None = None,
        **variables: Any,
    ) -> str:
        """Return a conversation's text, as `apply_chat_template` in transformers gives it.

        Args:
            messages: A list of messages, or a whole record in any shape that `chat=True` reads.
            tools: The JSON schemas of the functions that the assistant may call.
            documents: The documents that the assistant may use, if the template prints any.
            add_generation_prompt: Whether to end with the header of the assistant's next turn.
            chat_template: A template's source, or the name of one of the tokenizer's own.
            chat_date: The date that the template takes for today, such as "2026-03-01".
            **variables: Further variables of the template, such as `enable_thinking`.
        """
        from tokenmill.tokenizer.conversation_encoder import conversation_from

        conversation = conversation_from(messages, tools, documents, variables)
        return self._conversation_encoder.render(
            conversation, chat_template, chat_date, add_generation_prompt
        )

    @respells_errors
    def encode_chat(
        self,
        messages: Sequence[Mapping[str, Any]] | Mapping[str, Any],
        *,
        tools: Sequence[Mapping[str, Any]] | None = None,
        documents: Sequence[Mapping[str, Any]] | None = None,
        train_on: Literal["assistant", "last", "all"] = "assistant",
        special_text: SpecialText = "text",
        chat_template: str | None = None,
        chat_date: str | None = None,
        **variables: Any,
    ) -> tuple[list[int], list[int]]:
        """Encode a conversation as `tokenmill.encode` does with `chat=True`.

        The other arguments are those of `render_chat`.

        Args:
            train_on: The tokens to train: every reply of the assistant, its last, or all.
            special_text: How to treat a control token that a message spells out, as in `encode`.

        Returns:
            The ids, and the loss mask: for each id, 1 if it is trained, and else 0.

        Raises:
            InputError: The template refuses the conversation, or its mask would be a guess.
        """
        from tokenmill.tokenizer.conversation_encoder import conversation_from

        conversation = conversation_from(messages, tools, documents, variables)
        return self._conversation_encoder.encode(
            conversation, chat_template, chat_date, train_on, special_text
        )

    @cached_property
    def _conversation_encoder(self) -> "ConversationEncoder":
        from tokenmill.tokenizer.conversation_encoder import ConversationEncoder

        return ConversationEncoder(self._engine)

    def decode(
        self, ids: ArrayLike, *, skip_special_tokens: bool = False, errors: str = "replace"
    ) -> str:
        """Return the text of some ids.

        Args:
            ids: A list or an array, as `encode` gives it.
            skip_special_tokens: Whether to leave out the `special_tokens`.
            errors: What to do with bytes that are not UTF-8, such as a character that is cut, as
                for `bytes.decode`. By default, they become U+FFFD.

        Raises:
            InputError: An id is not in the vocabulary.
        """
        return self.decode_bytes(ids, skip_special_tokens=skip_special_tokens).decode(errors=errors)

    def decode_bytes(self, ids: ArrayLike, *, skip_special_tokens: bool = False) -> bytes:
        """Return the bytes of some ids, as `decode` does. They need not be valid UTF-8."""
        return self._decoder.decode(self._decoder.checked(ids, skip_special_tokens))

    def decode_batch(
        self,
        sequences: Iterable[ArrayLike],
        *,
        skip_special_tokens: bool = False,
        errors: str = "replace",
    ) -> list[str]:
        """Decode each of many sequences of ids: lists, the rows of a matrix, or `TokenArrays`."""
        texts = []
        for ids in sequences:
            if np.isscalar(ids):
                raise UsageError("decode_batch takes many sequences of ids", "For one, use decode.")
            texts.append(self.decode(ids, skip_special_tokens=skip_special_tokens, errors=errors))
        return texts

    def decode_stream(
        self, ids: ArrayLike | None = None, *, skip_special_tokens: bool = False
    ) -> DecodeStream:
        """Start to decode ids one at a time, without cutting a character or losing a space.

        Args:
            ids: The prompt that the stream continues. Its text is not returned.
            skip_special_tokens: Whether to leave out the `special_tokens`.
        """
        return DecodeStream(self._decoder, [] if ids is None else ids, skip_special_tokens)


def spec_of(tokenizer: Tokenizer) -> TokenizerSpec:
    """Unwrap the spec, which is what the code inside tokenmill works on."""
    return tokenizer._spec


def engine_of(tokenizer: Tokenizer) -> Engine:
    """Unwrap the engine, which encodes without the public methods' conversions."""
    return tokenizer._engine
