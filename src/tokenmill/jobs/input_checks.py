"""What a corpus that has just been opened shows about the options that it was opened with."""

import os
from collections import Counter
from contextlib import closing

from tokenmill.corpus.corpus import Corpus
from tokenmill.corpus.filters.required_fields import AbsentFieldError
from tokenmill.corpus.scheduling.threads import read_batches
from tokenmill.corpus.source import FileSource
from tokenmill.errors import UsageError
from tokenmill.recipe.options import flag_of
from tokenmill.recipe.resolve import Resolved
from tokenmill.recipe.schema import Recipe

# The options that only tune a filter, and the option that turns it on.
_FILTER_OF_OPTION = {
    "similarity": "near_dedup",
    "decontaminate_field": "decontaminate",
    "common_after": "decontaminate",
}


def refuse_idle_options(corpus: Corpus, resolved: Resolved) -> None:
    """Refuse a flag that tunes a filter which no source has."""
    for name, needed in _FILTER_OF_OPTION.items():
        is_on = any(getattr(source.options, needed) for source in corpus.sources)
        default = getattr(Recipe, name)
        if resolved.flags.get(name, default) != default and not is_on:
            raise UsageError(
                f"{flag_of(name)} has no effect without {flag_of(needed)}", "Give both."
            )


def format_that_text_field_implies(corpus: Corpus, resolved: Resolved) -> str | None:
    """Find the format of tables that are named as plain text, after `--text-field text`.

    Readers notice any other field themselves. This one is the default, so the recipe has to
    name the format if it is to give the same result again.
    """
    if resolved.flags.get("text_field") != Recipe.text_field:
        return None
    source, *others = corpus.sources
    if others or resolved.recipe.val or not isinstance(source, FileSource):
        return None
    return source.disguised_format()


def field_that_preset_misses(corpus: Corpus, resolved: Resolved) -> str | None:
    """Find a field that the input lacks and a preset's condition, meant for its data, tests."""
    is_presets = resolved.recipe.where and "where" in resolved.from_preset
    if not is_presets or corpus.size is None or any(each.is_remote for each in corpus.sources):
        return None
    try:
        with closing(read_batches(corpus)) as batches:
            next(batches, None)  # a document can only pass if the fields are there
    except AbsentFieldError as error:
        return error.field
    return None


def repeated_files(corpus: Corpus) -> list[str]:
    """Return the files that the corpus has more than once."""
    paths = Counter(os.path.normpath(file.name) for file in corpus.files)
    return [path for path, count in paths.items() if count > 1]
