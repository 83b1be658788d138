"""Checking the options for conversations, in the jobs that encode."""

from dataclasses import replace

from tokenmill.errors import UsageError
from tokenmill.jobs.run import Run
from tokenmill.recipe.encoding_options import DEFAULT_CHAT_DATE
from tokenmill.recipe.options import flag_of, options_of
from tokenmill.recipe.schema import Recipe


def settle_chat_options(run: Run) -> None:
    """Refuse options that conversations rule out, and write what they imply into the recipe."""
    recipe = run.recipe
    are_chats = {recipe.read_options_of(source).chat for source in recipe.sources} or {recipe.chat}
    if len(are_chats) > 1:
        raise UsageError(
            "some sources are conversations, and others are not", "Encode the two kinds apart."
        )
    if not are_chats.pop():
        names = options_of(Recipe, [group for group in ("chat", "template") if group in run.groups])
        for name in names.keys() & run.resolved.flags.keys():
            if getattr(recipe, name) != getattr(Recipe, name):
                raise UsageError(f"{flag_of(name)} is for conversations", "Pass --chat.")
        run.revise_recipe(replace(recipe, chat=False))
        return
    _check(recipe)
    run.revise_recipe(
        replace(
            recipe,
            chat=True,
            max_length=recipe.max_length or recipe.pack,
            chat_date=recipe.chat_date or DEFAULT_CHAT_DATE,
        )
    )


def _check(recipe: Recipe) -> None:
    if recipe.add_bos or recipe.separator not in (None, "none"):
        flag = "--add-bos" if recipe.add_bos else "--separator"
        raise UsageError(
            f"{flag} is not for conversations: the template alone adds start and end tokens",
            "Leave it out.",
        )
    if recipe.pack and (recipe.max_length or 0) > recipe.pack:
        raise UsageError(
            "--max-length is more than --pack, which never splits a conversation", "Leave it out."
        )
    if recipe.truncate and not (recipe.max_length or recipe.pack):
        raise UsageError("--truncate needs a length", "Pass --max-length.")
    if recipe.per_turn and recipe.train_on == "all":
        raise UsageError("--per-turn trains one reply in each example", "Leave --train-on all out.")
    if recipe.per_turn and recipe.val_tokens:
        raise UsageError(
            "--val-tokens could put turns of one conversation into both splits of --per-turn",
            "Use --val-fraction or --val.",
        )
