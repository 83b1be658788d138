"""From a recipe's sources to a corpus that is ready to be read."""

from collections.abc import Callable, Collection, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from tokenmill.corpus.corpus import Corpus
from tokenmill.corpus.filters.base import FilterContext
from tokenmill.corpus.inputs.content import suffix_of
from tokenmill.corpus.inputs.dataset import ARCHIVE_SUFFIXES
from tokenmill.corpus.inputs.find import FileFinder, shown_input
from tokenmill.corpus.readers.base import ReadRequest
from tokenmill.corpus.readers.fields import MissingColumnError
from tokenmill.corpus.readers.in_memory import is_table
from tokenmill.corpus.readers.parallel import language_names, languages_of_files
from tokenmill.corpus.readers.tmx import TRANSLATION, TmxReader
from tokenmill.corpus.records import Records, SkippedFile, tasks_of
from tokenmill.corpus.source import FileSource, OpenSource, ParallelSource, pairs_of, plans_of
from tokenmill.errors import InputError, UsageError
from tokenmill.recipe.read_options import ReadOptions, Source
from tokenmill.recipe.schema import Recipe
from tokenmill.runtime.resources import Resources
from tokenmill.storage.files import InputFile
from tokenmill.text.cuts import Cutter
from tokenmill.text.rules import TextRules

if TYPE_CHECKING:
    from tokenmill.corpus.filters.phrase_table import PhraseTable

# A conversation is held in several forms on its way to tokens, so its read tasks are smaller.
_CHAT_COPIES = 4


def open_corpus(
    sources: Sequence[Source],
    recipe: Recipe,
    rules: TextRules,
    resources: Resources,
    texts: object = None,
    unknown_bytes: bytes = b"",
    outputs: Collection[Path] = (),
) -> Corpus:
    """Find every source's files, so that a wrong path fails before the work.

    `texts` from Python join the first source. `unknown_bytes` are those for which the tokenizer
    has no token, and `outputs` are the job's own files, which it never reads.
    """
    every = [recipe.read_options_of(source) for source in sources]
    lowest = min((options.similarity for options in every if options.near_dedup), default=None)
    tables = _phrase_tables(every, resources, outputs)
    opened = [
        _open_source(
            index,
            source,
            None if index else texts,
            recipe,
            rules,
            unknown_bytes,
            outputs,
            resources,
            partial(FilterContext, phrases=tables[index], lowest_similarity=lowest),
        )
        for index, source in enumerate(sources)
    ]
    return Corpus(opened, resources)


def _phrase_tables(
    options: Sequence[ReadOptions], resources: Resources, outputs: Collection[Path]
) -> "list[PhraseTable | None]":
    """Read each source's evaluation set, if it has one. Sources with the same set share a table."""
    sets = [(each.decontaminate, each.decontaminate_field) for each in options]
    tables = {}
    for inputs, fields in dict.fromkeys(sets):
        if inputs:
            from tokenmill.corpus.evaluation_set import read_phrases

            tables[inputs, fields] = read_phrases(inputs, fields, resources, outputs)
    return [tables.get(each) for each in sets]


def _open_source(
    index: int,
    source: Source,
    texts: object,
    recipe: Recipe,
    rules: TextRules,
    unknown_bytes: bytes,
    outputs: Collection[Path],
    resources: Resources,
    make_context: Callable[..., FilterContext],
) -> OpenSource:
    """Find a source's files and languages, and check its options."""
    options = recipe.read_options_of(source)
    task_bytes = resources.sizes.task_bytes // (_CHAT_COPIES if options.chat else 1)
    description = _describe(source.inputs + options.parallel)
    if options.parallel and (source.inputs or texts is not None):
        raise UsageError("--parallel takes the place of other inputs", "Mix them as sources.")
    finder = FileFinder(options, outputs)
    found = [item for given in source.inputs for item in finder.find(given)]
    files = [item for item in found if isinstance(item, InputFile)]
    files += [_one_file(finder, given) for given in options.parallel]
    if texts is None:
        _check_files(files, finder.found_dataset, options, description)

    # The filters are sent to a cluster's workers, and the whole recipe may hold a user's function.
    budgets = ReadOptions(
        max_documents=recipe.max_documents,
        max_bytes=recipe.max_bytes,
        budget=recipe.budget,
        budget_field=recipe.budget_field,
    )
    opened: OpenSource
    if options.parallel:
        languages = languages_of_files(pairs_of(files))
        context = make_context(index, options, budgets, rules, languages, unknown_bytes)
        opened = ParallelSource(source.name, description, context, task_bytes)
    else:
        probe = ReadRequest(
            options, Cutter(rules), task_bytes, True, (), None, lambda: 0, resources.temp_dir
        )
        options, languages = _with_languages(probe, files, texts, description)
        context = make_context(index, options, budgets, rules, languages, unknown_bytes)
        opened = FileSource(source.name, description, context, task_bytes)
        opened.texts = texts
        opened.temp_dir = resources.temp_dir
    opened.files = files
    opened.skipped_files = [item for item in found if isinstance(item, SkippedFile)]
    opened.skipped_files += [SkippedFile(*each) for each in finder.ignored.items()]
    opened.is_remote = any(file.store.remote for file in files)
    if texts is None and all(file.size is not None for file in files):
        opened.size = sum(file.size or 0 for file in files)
    return opened


def _check_files(
    files: Sequence[InputFile], is_dataset: bool, options: ReadOptions, description: str
) -> None:
    chooses_part = options.subset or options.split not in ("train", "all")
    has_archive = any(file.name.lower().endswith(ARCHIVE_SUFFIXES) for file in files)
    if chooses_part and not (is_dataset or has_archive):
        raise UsageError(
            f"{description}: --subset and --split choose within a data set's folder or archive",
            "For files and globs, use --include or --exclude.",
        )
    if not files:
        raise InputError(
            f"{description}: no files to read",
            "Check --include and --exclude; hidden files are read only when named.",
        )


def _with_languages(
    request: ReadRequest, files: Sequence[InputFile], texts: object, description: str
) -> tuple[ReadOptions, tuple[str, ...]]:
    """Return the options with one text field for each language of --aligned, and the languages.

    A single text field that holds other fields stands for those.
    """
    options = request.options
    if options.text_field == ("text",) and texts is None and _are_all_tmx(files, options):
        options = replace(options, text_field=(TRANSLATION,), aligned=True)
    if not options.aligned:
        return options, ()
    fields = options.text_field
    if len(fields) == 1 and len(options.columns) == 2 and fields[0] not in options.columns:
        fields = options.columns  # a table of pairs
    if len(fields) == 1:
        names = _field_names(request, files, texts, description)
        inner = sorted(name for name in names if name.startswith(f"{fields[0]}."))
        if inner:
            fields = tuple(inner)
        elif not names:  # plain text
            fields = ("text",)
    if len(fields) == 1:
        return replace(options, text_field=fields, aligned=False), ()
    languages = language_names([field.rpartition(".")[2] for field in fields])
    return replace(options, text_field=fields), languages


def _are_all_tmx(files: Sequence[InputFile], options: ReadOptions) -> bool:
    """Tell whether the files are translation memories, which hold pairs and no other text."""
    if options.input_format != "auto":
        return options.input_format == "tmx"
    return all(suffix_of(file.name) in TmxReader.suffixes for file in files)


def _field_names(
    request: ReadRequest, files: Sequence[InputFile], texts: object, description: str
) -> Sequence[str]:
    """Return the fields of the first record, by asking for one that no record has."""
    if hasattr(texts, "read_next_batch") or any(file.size is None for file in files):
        raise UsageError(
            f"{description} can be read only once, so its languages have to be named",
            "Give each its own --text-field, as in translation.en.",
        )
    if texts is not None and not is_table(texts):
        return ()
    options = replace(request.options, text_field=("\0",), aligned=False)
    try:
        with closing(tasks_of(plans_of(replace(request, options=options), files, texts))) as tasks:
            for task in tasks:
                for item in task.read():
                    if isinstance(item, Records) and len(item.texts):
                        return item.field_names()
    except MissingColumnError as error:
        return error.names
    return ()


def _one_file(finder: FileFinder, given: str) -> InputFile:
    found = finder.find(given)
    if len(found) != 1 or not isinstance(found[0], InputFile):
        raise UsageError(
            f"--parallel takes single files, and {given} is none", "Repeat it for each pair."
        )
    return found[0]


def _describe(inputs: tuple[str, ...]) -> str:
    if not inputs:
        return "texts"
    first = ", ".join(map(shown_input, inputs[:3]))
    return f"{first} and {len(inputs) - 3:,} more" if len(inputs) > 3 else first
