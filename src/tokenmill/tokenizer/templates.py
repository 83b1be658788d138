"""Putting texts into a model's input: the special tokens around them, pairs, and truncation."""

from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np

from tokenmill.arrays.spans import Offsets, offsets_of
from tokenmill.errors import InputError, UsageError
from tokenmill.frozen import frozen_value
from tokenmill.tokenizer.files.hf_components import Component, steps_of
from tokenmill.tokenizer.files.hf_reader import TOKENIZER_FILE
from tokenmill.tokenizer.files.template import TEXT, post_processor
from tokenmill.tokenizer.spec import TokenizerSpec

Side = Literal["left", "right"]
Truncation = Literal[True, "longest_first", "only_first", "only_second"]
_STRATEGIES = ("longest_first", "only_first", "only_second")


class Slot(NamedTuple):
    """A place in a template, for one of the texts or for a special token."""

    text: int | None  # 0, or 1 for the second text of a pair
    token_id: int = 0  # if it is not for a text
    type_id: int = 0


Template = tuple[Slot, ...]


def fill(template: Template, ids: list[int]) -> list[int]:
    """Put the ids of one text into a template."""
    filled: list[int] = []
    for slot in template:
        filled += [slot.token_id] if slot.text is None else ids
    return filled


class Templates(NamedTuple):
    """What a tokenizer makes of one text, and of a pair."""

    single: Template = (Slot(0),)
    pair: Template = (Slot(0), Slot(1, type_id=1))

    def without_specials(self) -> "Templates":
        """Keep only the texts, with their order and their type ids."""
        return Templates(*(tuple(slot for slot in each if slot.text is not None) for each in self))


class _File(msgspec.Struct):
    post_processor: Component | None = None


def read_templates(spec: TokenizerSpec) -> Templates | None:
    """Return a tokenizer's templates, or None if its files leave open what its model expects."""
    if spec.original is None:
        processor = post_processor(spec.template, spec.ids, spec.pair_template)
    elif spec.original[0] == TOKENIZER_FILE:
        processor = msgspec.json.decode(spec.original[1], type=_File).post_processor
    elif spec.config.keys() & {"add_bos_token", "add_eos_token"}:
        bos, eos = (
            spec.config.get(f"add_{each}_token") and spec.role(each) for each in ("bos", "eos")
        )
        processor = post_processor(tuple(filter(None, (bos, TEXT, eos))), spec.ids)
    else:
        return None
    try:
        templates = templates_of(processor)
        for slot in (*templates.single, *templates.pair):
            if slot.text is None and not 0 <= slot.token_id < len(spec.tokens):
                raise ValueError(f"it adds the id {slot.token_id}, which no token has")
        if [slot.text for slot in templates.single if slot.text is not None] != [0]:
            raise ValueError("its template for one text does not have that text once")
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(
            f"the tokenizer's post-processor cannot be used: {error}",
            "Encode each text alone, and add the special tokens yourself.",
        ) from error
    return templates


def templates_of(processor: Component | None) -> Templates:
    """Read a post-processor, or raise ValueError, LookupError or TypeError."""
    # ByteLevel only trims offsets.
    steps = [step for step in steps_of(processor, "processors") if step["type"] != "ByteLevel"]
    if len(steps) > 1:
        raise ValueError("several of its steps add tokens")
    return _read_step(steps[0]) if steps else Templates()


def _read_step(step: Component) -> Templates:
    if step["type"] == "TemplateProcessing":
        specials = step["special_tokens"]
        return Templates(*(_read_template(step[each], specials) for each in ("single", "pair")))
    if step["type"] not in ("BertProcessing", "RobertaProcessing"):
        raise ValueError(f"it is of the type {step['type']}")
    start, end = (Slot(None, step[role][1]) for role in ("cls", "sep"))
    single = (start, Slot(0), end)
    if step["type"] == "RobertaProcessing":
        return Templates(single, (*single, end, Slot(1), end))
    return Templates(single, (*single, Slot(1, type_id=1), end._replace(type_id=1)))


def _read_template(items: list[Component], specials: dict[str, Any]) -> Template:
    slots = []
    for item in items:
        if text := item.get("Sequence"):
            slots.append(Slot(["A", "B"].index(text["id"]), type_id=text["type_id"]))
        else:
            special = item["SpecialToken"]
            slots += [Slot(None, i, special["type_id"]) for i in specials[special["id"]]["ids"]]
    return tuple(slots)


def choose_side(given: str | None, name: str, config: dict[str, Any]) -> Side:
    """Return the `padding_side` or `truncation_side` that is given, or the config's, or "right"."""
    if given not in (None, "left", "right"):
        raise UsageError(f"{name} cannot be {given!r}", 'Use "left" or "right".')
    return "left" if (given or config.get(name)) == "left" else "right"


def check_length(value: object, name: str) -> None:
    """Refuse a number of tokens that is given, and is no positive whole number."""
    is_count = isinstance(value, int | np.integer) and not isinstance(value, bool) and value > 0
    if value is not None and not is_count:
        raise UsageError(f"{name} cannot be {value!r}", "Pass a whole number from 1 up.")


class Arrangement(NamedTuple):
    """Where each token of some inputs comes from.

    Its pool is the tokens of all first texts, of all second texts, and the template's specials.
    """

    picks: Offsets  # for each token, its index in the pool
    offsets: Offsets  # where each input begins and ends among the tokens
    type_ids: Offsets


@frozen_value
class Framing:
    """A template, and how texts are cut to fit into it."""

    template: Template
    max_length: int | None
    strategy: Truncation | None
    side: Side

    def __post_init__(self) -> None:
        check_length(self.max_length, "max_length")
        if self.strategy is not True and self.strategy not in (None, *_STRATEGIES):
            remedy = f"Use {', '.join(_STRATEGIES)}. Without max_length, nothing is cut."
            raise UsageError(f"truncation cannot be {self.strategy!r}", remedy)
        if self.max_length is None:
            if self.strategy:
                raise UsageError("truncation needs max_length", "Pass the model's longest input.")
        elif self.max_length < len(self.special_ids):
            raise UsageError(
                f"max_length={self.max_length} leaves no room for the special tokens",
                f"Pass at least {len(self.special_ids)}.",
            )

    @property
    def special_ids(self) -> list[int]:
        """The ids that the template adds, in order."""
        return [slot.token_id for slot in self.template if slot.text is None]

    def arrange(self, lengths: Offsets) -> Arrangement:
        """Lay out inputs. `lengths` has a row for the first texts, and one for any second texts."""
        places = [slot.text for slot in self.template if slot.text is not None]
        if sorted(places) != list(range(len(lengths))):
            raise UsageError("the tokenizer's template takes no pairs", "Encode each text alone.")
        if self.strategy == "only_second" and len(lengths) == 1:
            raise UsageError('truncation="only_second" needs a pair of texts')
        kept = self._kept(lengths)
        starts = offsets_of(lengths.ravel())[:-1].reshape(lengths.shape)
        if self.side == "left":
            starts = starts + lengths - kept
        shape = (lengths.shape[1], len(self.template))
        origins, sizes = np.empty(shape, np.int64), np.ones(shape, np.int64)
        next_special = lengths.sum()
        for column, slot in enumerate(self.template):
            if slot.text is None:
                origins[:, column] = next_special
                next_special += 1
            else:
                origins[:, column], sizes[:, column] = starts[slot.text], kept[slot.text]
        bounds = offsets_of(sizes.ravel())
        picks = np.arange(bounds[-1]) + np.repeat(origins.ravel() - bounds[:-1], sizes.ravel())
        type_ids = np.tile(np.array([slot.type_id for slot in self.template], np.int64), shape[0])
        return Arrangement(picks, offsets_of(sizes.sum(axis=1)), np.repeat(type_ids, sizes.ravel()))

    def _kept(self, lengths: Offsets) -> Offsets:
        """Return how many tokens of each text fit, by the rules of tokenizers."""
        if self.max_length is None:
            return lengths
        room = min(int(self.max_length) - len(self.special_ids), int(lengths.sum()))
        if len(lengths) == 1 or self.max_length == len(self.special_ids):
            return np.minimum(lengths, room)
        if self.strategy in ("only_first", "only_second"):
            cut = int(self.strategy == "only_second")
            left = room - lengths[1 - cut]
            if (failed := np.flatnonzero((left < 1) & (lengths[cut] > left))).size:
                raise InputError(
                    f"pair {failed[0]} is too long: the text that is not to be cut has "
                    f"{lengths[1 - cut, failed[0]]:,} tokens, and both have to fit in {room:,}",
                    'Raise max_length, or pass truncation="longest_first".',
                )
            kept = lengths.copy()
            kept[cut] = np.minimum(lengths[cut], left)
            return kept
        # The longer text is cut first. If both are cut, it keeps the odd token.
        shorter = np.minimum(lengths.min(axis=0), room // 2)
        longer = np.minimum(lengths.max(axis=0), room - shorter)
        return np.where(lengths[0] > lengths[1], [longer, shorter], [shorter, longer])
