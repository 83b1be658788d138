"""The options that say how a job runs."""

from dataclasses import KW_ONLY

from tokenmill.frozen import frozen
from tokenmill.recipe.options import Check, between, option, size_option
from tokenmill.runtime.memory import MIN_BUDGET


@frozen
class RunSettings:
    """The options that cannot change the output. They are never stored."""

    _: KW_ONLY
    workers: int | None = option(
        None,
        "run",
        "the number of threads (default: usable cores)",
        "N",
        check=between(1, 4096),
        everyday=True,
    )
    memory: int | None = size_option(
        None,
        "run",
        "the memory limit (default: half of what there is)",
        Check(lambda size: size >= MIN_BUDGET, "at least 200MB"),
        everyday=("count", "train"),
    )
    temp_dir: str | None = option(
        None,
        "run",
        "the folder for what does not fit in memory (default: TMPDIR)",
        "DIR",
        accepts="PathLike | None",
    )
    audit: str | None = option(
        None,
        "choose",
        "list each skipped record in this file of JSON Lines, with its reason and what it matched",
        "FILE",
        accepts="PathLike | None",
    )
    cluster: str | None = option(
        None,
        "cluster",
        "run on the Dask scheduler at this address",
        "ADDRESS",
        accepts="str | DaskClient | None",
    )
    overwrite: bool = option(
        False, "run", "replace earlier output, once the new is complete", everyday=True
    )
    quiet: bool = option(False, "run", "show no progress and no summary")
    verbose: bool = option(
        False, "run", "also show a new tokenizer's round trips, or all of a report's tables"
    )

    wandb: str | None = option(
        None, "track", "log the run and the tokenizer to this project", "PROJECT"
    )
    wandb_entity: str | None = option(None, "track", "the team or user", "NAME")
    wandb_artifact: str = option("tokenizer", "track", "the artifact's name", "NAME")
    wandb_description: str | None = option(None, "track", "the artifact's description", "TEXT")
    wandb_alias: tuple[str, ...] = option((), "track", "an alias of the artifact", "NAME")
    wandb_metadata: tuple[str, ...] = option(
        (),
        "track",
        "an entry of the artifact's metadata; the value may be JSON",
        "KEY=VALUE",
        check=Check(lambda entries: all(each.find("=") > 0 for each in entries), "KEY=VALUE"),
        accepts="Strings | Mapping[str, Any]",
    )
