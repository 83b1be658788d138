"""Fetching Eole's `hf://OWNER/NAME[/SUBSET]/FIELD` paths, which name the fields of one data set."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from tokenmill.corpus.opening import open_corpus
from tokenmill.corpus.scheduling.threads import read_batches
from tokenmill.corpus.stats import ReadStats
from tokenmill.errors import InputError
from tokenmill.opennmt.options import SIDES, CorpusOptions, Options
from tokenmill.recipe.read_options import Source
from tokenmill.recipe.schema import Recipe
from tokenmill.runtime.progress import Progress
from tokenmill.runtime.resources import Resources
from tokenmill.runtime.workers import Workers
from tokenmill.text.rules import TextRules


def fetch_corpus(
    corpus: CorpusOptions, options: Options, folder: Path, progress: Progress, notes: list[str]
) -> CorpusOptions:
    """Copy a corpus's fields to files in `folder`, and return the corpus with those as its paths.

    What was fetched and skipped is reported in `notes`.
    """
    paths = [path for path in (corpus.path_src, corpus.path_tgt) if path]
    dataset = _dataset_of(corpus.path_src)
    parts = dataset.removeprefix("hf://").split("/")
    if len(parts) not in (2, 3) or any(_dataset_of(path) != dataset for path in paths):
        raise InputError(
            f"{' and '.join(paths)}: this does not name fields of one data set",
            "Write hf://OWNER/NAME/FIELD or hf://OWNER/NAME/SUBSET/FIELD.",
        )
    source = Source("", (f"hf://datasets/{parts[0]}/{parts[1]}",))
    recipe = Recipe(
        text_field=tuple(map(_field_of, paths)),
        special_text="text",
        aligned=len(paths) > 1,
        subset=parts[2] if len(parts) == 3 else None,
        where=f"{_field_of(corpus.path_sco)} >= 0" if corpus.path_sco else None,
        max_documents=options.n_sample if options.n_sample > 0 else None,
    )
    copies = [folder / side for side in SIDES[: len(paths)]]
    with Workers(options.num_threads) as workers:
        stats = _copy_fields(source, recipe, copies, Resources(workers, progress=progress))

    note = f"{dataset}: {stats.read:,} records fetched"
    for reason, count in stats.skipped.items():
        note += f", {count:,} of them skipped ({reason})"
    if stats.budgets:
        note += f"; n_sample stopped at {options.n_sample:,}"
    notes.append(note)
    target = str(copies[1]) if corpus.path_tgt else ""
    return replace(corpus, path_src=str(copies[0]), path_tgt=target, path_sco="", path_align="")


def _dataset_of(path: str) -> str:
    return path.rpartition("/")[0]


def _field_of(path: str) -> str:
    return path.rpartition("/")[2]


def _copy_fields(
    source: Source, recipe: Recipe, copies: Sequence[Path], resources: Resources
) -> ReadStats:
    """Write each text field of the recipe to its own file, with a line for each record."""
    with ExitStack() as stack:
        files = [stack.enter_context(copy.open("wb")) for copy in copies]
        remote = open_corpus([source], recipe, TextRules.of(recipe), resources)
        batches = stack.enter_context(closing(read_batches(remote, "Fetching")))
        for batch in batches:
            for texts, file in zip(batch.texts.languages, files, strict=True):
                file.write(b"\n".join(text.replace(b"\n", b" ") for text in texts))
                if not batch.ends_inside:
                    file.write(b"\n")
    return remote.stats
