"""What decides a data set's bytes besides its documents, and the checks before the work."""

from collections.abc import Collection, Container
from functools import cached_property

from tokenmill.arrays.columns import IDS
from tokenmill.catalog import COLUMNS, LAYOUTS
from tokenmill.dataset.layouts.base import Layout, LayoutRequest
from tokenmill.dataset.manifest import Validation, item_type
from tokenmill.dataset.stream import KEYS, OFFSETS, ORIGINS, Schema
from tokenmill.dataset.writer.columns import ExtraColumn
from tokenmill.dataset.writer.origin_tables import column_type
from tokenmill.errors import UsageError, suggest
from tokenmill.frozen import frozen
from tokenmill.recipe.encoding_options import is_plain_name
from tokenmill.recipe.schema import Recipe
from tokenmill.tokenizer.files.locate import DATASET_SUBFOLDER
from tokenmill.tokenizer.tokenizer import Tokenizer, spec_of


@frozen
class WriteOptions:
    """A final recipe with its tokenizer, and all that follows from the two."""

    recipe: Recipe
    tokenizer: Tokenizer
    separator: str | None
    languages: tuple[str, ...] = ()  # of aligned data
    tokenizer_name: str = DATASET_SUBFOLDER  # as the user gave it, which some layouts store
    kept_fields: tuple[str, ...] | None = None  # with the origins; None if those are not recorded

    @property
    def layout(self) -> Layout:
        """The layout of the token files."""
        return LAYOUTS[self.recipe.format]

    @property
    def separator_id(self) -> int | None:
        """The id that keeps documents apart, whether it comes before or after each."""
        return None if self.separator is None else self.tokenizer.token_to_id(self.separator)

    @property
    def start_id(self) -> int | None:
        """The id before each document."""
        if self.layout.separator_first:
            return self.separator_id
        return self._id_of_role("bos") if self.recipe.add_bos else None

    @property
    def end_id(self) -> int | None:
        """The id after each document."""
        return None if self.layout.separator_first else self.separator_id

    @property
    def pad_id(self) -> int | None:
        """The id that fills packed rows, if the layout fills them."""
        if not (self.recipe.pack and self.layout.pads):
            return None
        own = self._id_of_role("pad")
        if own is None and self.recipe.chat:
            return self.tokenizer.eos_id
        return self.separator_id if own is None else own

    def _id_of_role(self, role: str) -> int | None:
        token = spec_of(self.tokenizer).role(role)
        return None if token is None else self.tokenizer.token_to_id(token)

    @property
    def validation(self) -> Validation:
        """How the validation documents are chosen."""
        recipe = self.recipe
        if recipe.val:
            return "input"
        if recipe.val_tokens or (recipe.val_fraction and self.layout.validates_on_tail):
            return "last"
        return "hash" if recipe.val_fraction else "none"

    @cached_property
    def extra_columns(self) -> dict[str, ExtraColumn]:
        """The columns besides the ids."""
        spec = spec_of(self.tokenizer)
        return {name: COLUMNS[name](self.recipe, spec) for name in extra_column_names(self.recipe)}

    @cached_property
    def schema(self) -> Schema:
        """The columns of the streams, in the types that the token files have."""
        sizes = self.tokenizer.columns
        id_type = self.layout.id_type(max([len(self.tokenizer), *sizes.values()]))
        extra = self.extra_columns.items()
        origins = {} if self.kept_fields is None else {ORIGINS: column_type(bool(self.kept_fields))}
        return Schema(
            {IDS: item_type(id_type, len(sizes))}
            | {name: column.dtype for name, column in extra if column.per == "token"},
            {name: column.dtype for name, column in extra if column.per == "document"} | origins,
        )


def extra_column_names(recipe: Recipe) -> list[str]:
    """Name the columns besides the ids that a recipe calls for."""
    if recipe.carried_columns is not None:
        return list(recipe.carried_columns)
    names = [name for name, column in COLUMNS.items() if column.is_wanted(recipe)]
    layout_suffixes = (suffix.removeprefix(".") for suffix in LAYOUTS[recipe.format].suffixes)
    if taken := {IDS, OFFSETS, KEYS, ORIGINS, *layout_suffixes}.intersection(names):
        raise TypeError(f"a column cannot be called {min(taken)}, as other files of a stream are")
    return names


def choose_separator(
    recipe: Recipe,
    eos: str | None,
    sep: str | None,
    tokens: Container[str],
    specials: Collection[str],
    is_needed: bool,
) -> str | None:
    """Return the token that keeps documents apart: that of --separator, or else the end token.

    Where one is needed, BERT's `sep` stands in for a missing end token. `tokens` are those that
    the tokenizer is sure to have.
    """
    wanted = recipe.separator
    if wanted == "none" or recipe.chat:  # whose template has all the tokens that it needs
        return None
    if specials:
        listed = ", ".join(list(specials)[:8])
        remedy = f"Pass --separator with one of its specials ({listed}), or --separator none."
    else:
        remedy = "Pass --separator none, or a token that it has."
    if wanted is None:
        if eos is not None or not is_needed:
            return eos
        if sep is None:
            raise UsageError("the tokenizer names no end token to put after each document", remedy)
        return sep
    if wanted not in tokens:
        raise UsageError(
            f"the tokenizer has no token {wanted!r}", suggest(wanted, specials) or remedy
        )
    return wanted


def check_start_token(recipe: Recipe, bos: str | None) -> None:
    """Refuse --add-bos for a tokenizer without a start token."""
    if recipe.add_bos and bos is None:
        raise UsageError("--add-bos needs a tokenizer with a start token", "Train one with --bos.")


def check_padding(recipe: Recipe, token: str | None) -> None:
    """Refuse --pack if there is no token to fill rows with."""
    if recipe.pack and LAYOUTS[recipe.format].pads and token is None:
        raise UsageError("--pack needs a padding token or a separator to fill the rows with")


def check_request(request: LayoutRequest) -> None:
    """Refuse options that the layout, or each other, rule out."""
    recipe = request.recipe
    LAYOUTS[recipe.format].check(request)
    if recipe.pack and len(request.languages) > 1:
        raise UsageError("--pack would take the languages out of line", "Leave it out.")
    if recipe.by_source:
        _check_by_source(recipe)


def _check_by_source(recipe: Recipe) -> None:
    if not recipe.sources:
        raise UsageError("--by-source needs named sources", "List them in a --recipe file.")
    if recipe.val:
        raise UsageError(
            "--val belongs to none of the sources of --by-source", "Encode it on its own."
        )
    taken = {DATASET_SUBFOLDER}
    for source in recipe.sources:
        if not is_plain_name(source.name) or source.name.lower() in taken:
            raise UsageError(
                f"--by-source cannot name a folder {source.name!r}",
                "Give each source a name of its own, of letters, digits, - and _.",
            )
        taken.add(source.name.lower())


def dataset_prefixes(recipe: Recipe) -> list[str]:
    """Return what the names of each data set's files begin with: a folder, with --by-source."""
    return [f"{source.name}/" for source in recipe.sources] if recipe.by_source else [""]
