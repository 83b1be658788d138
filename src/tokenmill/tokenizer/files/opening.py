"""From whatever a caller names as a tokenizer to its spec."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from tokenmill.errors import InputError
from tokenmill.recipe.functions import from_caller
from tokenmill.recipe.options import options_of
from tokenmill.recipe.schema import Recipe
from tokenmill.storage.folders import PathLike
from tokenmill.text.patterns import PATTERNS
from tokenmill.tokenizer.files.bare_files import LoadOverrides
from tokenmill.tokenizer.files.loading import read_spec
from tokenmill.tokenizer.files.locate import is_model_folder, locate
from tokenmill.tokenizer.files.objects import TokenizersTokenizer, TransformersTokenizer, saved
from tokenmill.tokenizer.spec import TokenizerSpec


@contextmanager
def opened_spec(
    source: PathLike | TransformersTokenizer | TokenizersTokenizer,
    pattern: str | None,
    special: str | Sequence[str],
    syllabifier: str | Callable[[str], Iterable[str]] | None,
    drop_unknown_bytes: bool,
) -> Iterator[TokenizerSpec]:
    """Read a spec with the arguments of `Tokenizer.load`. An error in the block names its file."""
    with ExitStack() as stack:
        if not isinstance(source, str | os.PathLike):
            source = stack.enter_context(saved(source))
        options = options_of(Recipe, ["rules"])
        named_pattern = None
        if pattern not in (None, "auto"):
            named_pattern = PATTERNS[options["pattern"].convert(pattern)]
        path = locate(source)
        overrides = LoadOverrides(named_pattern, options["special"].convert(special))
        try:
            named_syllabifier = from_caller(syllabifier) if syllabifier else None
            spec = read_spec(path, overrides, named_syllabifier, is_model_folder(source, path))
            if drop_unknown_bytes and spec.model.unknown_bytes:
                spec = replace(spec, drops_unknown_bytes=True)
            yield spec
        except InputError as error:
            raise InputError(f"{path} cannot be used: {error.problem}", error.remedy) from error
