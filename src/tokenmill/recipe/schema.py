"""The recipe: every option that can change the output.

An option is declared once, with its type, default, check and help, as a field of `Recipe`, of one
of its bases, or of `RunSettings`. The flags, the keywords, the keys of recipe files and the
reference pages all come from there. After a change, run make_keyword_types.py,
make_option_table.py and make_python_reference.py in scripts/. The order of the fields, from the
last base to `Recipe` itself, is that of the keys in stored recipes, so it must not change.
"""

from collections.abc import Collection
from dataclasses import KW_ONLY, fields
from typing import Any

from tokenmill.frozen import frozen
from tokenmill.recipe.encoding_options import EncodingOptions
from tokenmill.recipe.groups import MODEL_GROUPS
from tokenmill.recipe.options import FRACTION, Check, count_option, option, options_of
from tokenmill.recipe.read_options import ReadOptions, Source, with_lists
from tokenmill.recipe.training_options import DECIDED_BY_LIKE, ROLES, TrainingOptions


@frozen
class Recipe(EncodingOptions, TrainingOptions, ReadOptions):
    """Every option that can change the output. It is stored with the output."""

    _: KW_ONLY
    train_sample: float = option(
        1.0,
        "build",
        "train on this fraction of the documents, but encode them all",
        "F",
        check=FRACTION,
    )

    baseline: str | None = option(
        None,
        "report",
        "give each tokenizer's change in tokens from this one",
        "TOKENIZER",
        accepts="PathLike | None",
        everyday=True,
        stored_if_set=True,
    )
    cost_against: str | None = option(
        None,
        "report",
        "the group whose cost is 1 (default: each tokenizer's best-served)",
        "GROUP",
        everyday=True,
        stored_if_set=True,
    )
    excerpt: str | None = option(
        None,
        "report",
        "the text whose tokens the page shows, instead of one from the corpus",
        "TEXT",
    )
    add: int | None = count_option(
        None, "extend", "how many tokens to learn and add", everyday=True
    )
    protect: tuple[str, ...] = option(
        (),
        "extend",
        "keep the ids of this text, such as English and code, as they are",
        "INPUT...",
        accepts="Paths",
        everyday=True,
        stored_if_set=True,
    )
    protect_tolerance: float = option(
        0.0,
        "extend",
        "still learn what the protected text has at most this many times as often, such as 0.001",
        "F",
        check=Check(lambda value: 0 <= value <= 1, "0 to 1"),
        stored_if_set=True,
    )
    add_special: tuple[str, ...] = option(
        (),
        "extend",
        "add a special token, with or without --add",
        "TOKEN",
        check=Check(
            lambda tokens: all(map(str.strip, tokens)) and len(set(tokens)) == len(tokens),
            "tokens that differ and are not blank",
        ),
        everyday=True,
        stored_if_set=True,
    )

    sources: tuple[Source, ...] = ()
    sweep: tuple[int, ...] = ()  # if several sizes were asked for; vocab_size is the largest
    like_digest: str = ""  # a hash of all that is taken from `like`
    carried_columns: tuple[str, ...] | None = None  # besides the ids, if `mix` copies them

    @property
    def kept_fields(self) -> tuple[str, ...]:
        """The names of all the fields that any source keeps."""
        own = (source.options.get("keep_field", ()) for source in self.sources)
        return tuple(dict.fromkeys(name for names in (self.keep_field, *own) for name in names))

    @property
    def has_weights(self) -> bool:
        """Whether any source has a weight."""
        return any(source.weight for source in self.sources)

    @property
    def is_mixture(self) -> bool:
        """Whether the sources are encoded whole, and then sampled."""
        return any(source.weight or source.max_tokens for source in self.sources)

    @property
    def tokens_to_read(self) -> int | None:
        """Where --max-tokens ends the reading. In a mixture it limits the sampling instead."""
        return None if self.is_mixture else self.max_tokens

    def read_options_of(self, source: Source) -> ReadOptions:
        """Return the recipe's read options, overridden by the source's own.

        The recipe's budgets are left out, since they are for all sources together.
        """
        shared = {item.name: getattr(self, item.name) for item in fields(ReadOptions)}
        unlimited: dict[str, Any] = dict.fromkeys(["max_documents", "max_bytes", "budget"])
        return ReadOptions(**shared | unlimited | dict(source.options))

    def to_dict(self, groups: Collection[str]) -> dict[str, Any]:
        """Return the options of these groups and the named sources, as a recipe file has them."""
        groups = [
            group
            for group in groups
            if group not in MODEL_GROUPS or group in self.model_type.option_groups
        ]
        values = {
            name: getattr(self, name)
            for name, each in options_of(Recipe, groups).items()
            if not (each.stored_if_set and getattr(self, name) == each.default)
        }
        if self.sweep and "vocab_size" in values:
            values["vocab_size"] = self.sweep
        for name in values.keys() & {"syllabifier", "clean_with"}:
            values[name] = str(values[name])  # without the function
        if values.get("regex") is not None:
            del values["pattern"]
        elif "pattern" in values:
            values["pattern"] = self.pattern_name
        if "like" in values:
            values |= {role: getattr(self, role) for role in ROLES}  # even those that are unset
            values = {name: values[name] for name in values if name not in DECIDED_BY_LIKE}
        if self.sources and "read" in groups:
            values["sources"] = {source.name: source.to_dict() for source in self.sources}
        return with_lists(values)
