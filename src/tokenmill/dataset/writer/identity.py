"""Telling whether a stopped run was making the same bytes as this one."""

import unicodedata
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, Self

import msgspec
import xxhash

from tokenmill import __version__
from tokenmill.corpus.corpus import Corpus
from tokenmill.corpus.inputs.file_filter import HIDDEN
from tokenmill.recipe.functions import NamedFunction
from tokenmill.recipe.naming import named_paths
from tokenmill.recipe.options import flag_of
from tokenmill.recipe.schema import Recipe
from tokenmill.runtime.sizes import Sizes
from tokenmill.tokenizer.spec import TokenizerSpec

# The packages that turn text into ids, divide it into read tasks, or write token files.
_LIBRARIES = ("tokenizers", "sentencepiece", "pyphen", "pyarrow")
# What a change is called, of each field of the recipe that is no option.
_CHANGES = {"sources": "other sources", "like_digest": "other files for --like"}


class TokenizerIdentity(msgspec.Struct):
    """A tokenizer that a job is given."""

    fingerprint: str
    files: str  # a hash of its saved files, which also hold the roles, such as the start token's
    name: str  # which some layouts store
    calls_function: bool  # of the user's

    @classmethod
    def of(cls, spec: TokenizerSpec, saved_files: Mapping[str, bytes], name: str) -> Self:
        """Describe a tokenizer, given the content of the files that saving it writes."""
        hashes = {name: xxhash.xxh3_128_hexdigest(data) for name, data in saved_files.items()}
        return cls(spec.fingerprint, _digest(hashes), name, spec.model.calls_function)


class Identity(msgspec.Struct):
    """All that a data set's bytes, and a resume point's meaning, depend on."""

    version: str
    recipe: dict[str, Any]  # every field of the `Recipe`, so that a new option is covered too
    on_error: list[str]  # of each source; it is left out of `recipe`, since it may change
    tokenizer: TokenizerIdentity | None  # None if the job trains it
    inputs: str | None  # a hash; None if there is no telling whether they are the same next time
    evaluation_sets: list[str] = []  # a hash of each source's

    @classmethod
    def of(
        cls,
        recipe: Recipe,
        corpora: Sequence[Corpus],
        tokenizer: TokenizerIdentity | None,
        sizes: Sizes,
    ) -> Self:
        """Describe the run that reads these corpora. `recipe` has to be free of secrets."""
        values = _plain_values(recipe)
        sources = [source for corpus in corpora for source in corpus.sources]
        # A user's function may have been edited, and its name does not show that.
        calls_function = (tokenizer and tokenizer.calls_function) or any(
            isinstance(getattr(recipe, name), NamedFunction) for name in values
        )
        is_pinned = all(
            source.size is not None and all(file.version for file in source.files)
            for source in sources
        )
        inputs = None
        if is_pinned and not calls_function:
            files = [
                (
                    [(file.name, file.size, file.version) for file in each.files],
                    # Hidden files come and go, such as the note that a killed run's audit leaves.
                    [file for file in each.skipped_files if file.reason != HIDDEN],
                )
                for each in sources
            ]
            template = _version_of(recipe.chat_template)
            parallel = [_version_of(path) for _, path in named_paths(recipe.parity_text)]
            inputs = _digest([files, template, parallel, sizes.task_bytes, sizes.partition_bytes])
        policies: list[str] = [source.options.on_error for source in sources]
        sets = [each.context.phrases.digest for each in sources if each.context.phrases]
        return cls(__version__, values, policies, tokenizer, inputs, sets)

    @classmethod
    def of_mix(cls, recipe: Recipe, versions: object) -> Self:
        """Describe a run that reads finished data sets, whose files have these versions."""
        return cls(__version__, _plain_values(recipe), [], None, _digest(versions))

    def change_from(self, old: "Identity") -> str | None:
        """Say what the old run had that this one has not, if anything."""
        if self.version != old.version:
            return f"tokenmill {old.version}"
        for key in self.recipe | old.recipe:
            if self.recipe.get(key) != old.recipe.get(key):
                return _CHANGES.get(key, f"another {flag_of(key)}")
        if self.tokenizer != old.tokenizer:
            return "another tokenizer"
        if self.inputs != old.inputs:
            return "other input files, or they have changed since"
        if self.evaluation_sets != old.evaluation_sets:
            return "another evaluation set for --decontaminate, or it has changed since"
        for old_policy, policy in zip(old.on_error, self.on_error, strict=True):
            # Up to the first bad record, every policy gives the same.
            if old_policy not in (policy, "fail"):
                return "another --on-error"
        return None


def library_versions() -> dict[str, str]:
    """Return the versions of what, besides tokenmill, has a say in the bytes.

    They are apart from `Identity`, since looking them up would slow a job that saves no checkpoint.
    """
    from importlib.metadata import PackageNotFoundError, version

    versions = {"Unicode": unicodedata.unidata_version, "zlib": zlib.ZLIB_RUNTIME_VERSION}
    for name in _LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions


def _version_of(path: str | None) -> tuple[int, int] | None:
    """Return the size and time of change of a file that an option names, if it is there."""
    if path is None:
        return None
    try:
        status = Path(path).expanduser().stat()
    except OSError:  # which is reported where the file is read
        return None
    return status.st_size, status.st_mtime_ns


def _plain_values(recipe: Recipe) -> dict[str, Any]:
    """Return each field but `on_error`, as it will be when it is loaded from a checkpoint."""
    values = {field.name: getattr(recipe, field.name) for field in fields(recipe)}
    values["sources"] = [
        replace(source, options=_without_policy(source.options)) for source in recipe.sources
    ]
    encoded = msgspec.json.encode(_without_policy(values), enc_hook=str, order="deterministic")
    return msgspec.json.decode(encoded, type=dict[str, Any])


def _without_policy(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name != "on_error"}


def _digest(value: object) -> str:
    return xxhash.xxh3_128_hexdigest(msgspec.json.encode(value))
