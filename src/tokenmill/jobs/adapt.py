"""`extend` and `prune`: change the vocabulary of a BPE tokenizer to suit a corpus."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from tokenmill.counts.table import CountsTable
from tokenmill.errors import InputError, UsageError
from tokenmill.jobs.count import count_input
from tokenmill.jobs.run import Run
from tokenmill.models.extending import extend, fraction_cut_at_marks
from tokenmill.models.merge_tree import Bpe, segment, spelled_texts, token_uses
from tokenmill.models.model import Training
from tokenmill.models.protecting import Protection, Survey
from tokenmill.models.pruning import indispensable, keeping, most_useful
from tokenmill.recipe.files import RECIPE_FILE, stored_recipe
from tokenmill.recipe.quantities import plural
from tokenmill.recipe.training_options import MAX_VOCAB_SIZE
from tokenmill.runtime.summary import ProtectedText
from tokenmill.runtime.system import write_text
from tokenmill.storage.folders import LocalFolder, PathLike
from tokenmill.storage.output_paths import local_folder
from tokenmill.tokenizer.tokenizer import Tokenizer, spec_of
from tokenmill.training.adapt import FILES, Adaptation, record_change, save_with_specials
from tokenmill.training.known_text import changed_fractions
from tokenmill.training.side_text import count_side_text

_NOTABLE_FRACTION = 0.05
_NOTABLE_LOSS = 0.02
_STRAY_RATE = 0.001  # what protected text has this much less often than the new text is a stray


def run_extend(
    run: Run, tokenizer: Tokenizer | PathLike, output: PathLike | None = None
) -> tuple[Tokenizer, dict[int, list[int]]]:
    """Add tokens, and keep every old id. Returns the tokenizer, and each new id's old ids."""
    wanted, specials = run.recipe.add or 0, run.recipe.add_special
    _check_extending(run)
    old = new = run.load_tokenizer(tokenizer)
    if len(old) + len(specials) + wanted > MAX_VOCAB_SIZE:
        raise UsageError(f"--add {wanted} would make more than {MAX_VOCAB_SIZE:,} tokens")
    unknown_bytes = spec_of(old).model.unknown_bytes
    with _output(run, output) as folder:
        # The specials come first, so that they can be parsed in the text, and nothing spells one.
        if specials:
            new = save_with_specials(old, specials, folder)
        spellings = [old.encode(each.encode().translate(None, unknown_bytes)) for each in specials]
        if wanted:
            new, learned = _learn_tokens(run, Adaptation(new), wanted, folder)
            spellings += learned
        old_ids = dict(enumerate(spellings, len(old)))
        record_change(old, new, {"old_ids": old_ids}, folder, run.summary)
        run.summary.changed_ids = changed_fractions(old, new, unknown_bytes)
    return new, old_ids


def _check_extending(run: Run) -> None:
    if run.recipe.protect_tolerance and not run.recipe.protect:
        raise UsageError("--protect-tolerance needs --protect", "Name the text to protect.")
    if run.recipe.add:
        return
    if run.has_input or run.recipe.protect or not run.recipe.add_special:
        alone = " --add-special alone takes no text." if run.recipe.add_special else ""
        raise UsageError(
            "extend needs --add", f"Say how many tokens to add, as in --add 4k.{alone}"
        )


def _learn_tokens(
    run: Run, adaptation: Adaptation, wanted: int, folder: Path
) -> tuple[Tokenizer, list[list[int]]]:
    """Learn and save more tokens. Also returns the old ids that spell each."""
    old, rules, resources = adaptation.model, adaptation.rules, run.resources
    protected = _count_protected(run, adaptation)
    counts = _count_words(run, adaptation)
    protection = (
        Protection() if protected is None else _protection(run, adaptation, protected, counts)
    )
    training = Training(counts, run.recipe, rules, resources.progress, resources.workers)
    model = extend(old, training, wanted, protection)
    spellings = segment(old, rules, spelled_texts(old, rules, model.tokens[len(old.tokens) :]))
    extended = adaptation.save(model, counts, folder, run.summary)
    if protected is not None:
        run.summary.protected = _describe_protected(adaptation, model, protected)
    _warn_of_pattern(run, counts)
    if len(spellings) < wanted:
        remedies = ["Add text"]
        if run.recipe.min_count > 1:
            remedies.append("lower --min-count")
        if run.recipe.protect:
            remedies.append("keep text of its kind out of --protect")
        run.warn(
            f"{plural(len(spellings), 'token')} could be added, not the {wanted:,} asked for: the "
            f"text has no more to learn. {', or '.join(remedies)}"
        )
    return extended, [ids.tolist() for ids in spellings]


def _count_protected(run: Run, adaptation: Adaptation) -> CountsTable | None:
    if not run.recipe.protect:
        return None
    rules, unknown_bytes = adaptation.rules, adaptation.model.unknown_bytes
    counts, _ = count_side_text(
        "--protect",
        run.recipe.protect,
        run.recipe,
        rules,
        run.resources,
        run.summary,
        unknown_bytes,
    )
    return counts


def _protection(run: Run, adaptation: Adaptation, *texts: CountsTable) -> Protection:
    """Compare the protected text with the new one, and warn if strays in it rule out much."""
    protected, new = (Survey.of(adaptation.model, adaptation.rules, each) for each in texts)
    protection = Protection.of(protected, new, run.recipe.protect_tolerance)
    by_strays = protection.ruled_out - Protection.of(protected, new, _STRAY_RATE).ruled_out
    if by_strays >= _NOTABLE_LOSS:
        run.warn(
            f"the protected text has a little of the new text's kind, which rules out "
            f"{by_strays:.0%} of the new text's pairs of tokens. Take that out, or let its ids "
            f"change with --protect-tolerance {_STRAY_RATE}"
        )
    return protection


def _describe_protected(adaptation: Adaptation, model: Bpe, counts: CountsTable) -> ProtectedText:
    old, rules = adaptation.model, adaptation.rules
    before = token_uses(old, rules, counts)
    kept = token_uses(model, rules, counts)[: len(before)]
    return ProtectedText(int(before.sum()), int(np.maximum(before - kept, 0).sum()))


def _warn_of_pattern(run: Run, counts: CountsTable) -> None:
    fraction = fraction_cut_at_marks(counts)
    if fraction >= _NOTABLE_FRACTION:
        run.warn(
            f"the tokenizer's pattern ({counts.rules.pattern}) limits the gain: it cuts this "
            f"script's words at vowel signs and other combining marks, where {fraction:.0%} of its "
            f"pieces begin. No token spans a cut, so the text needs at least {counts.total:,} "
            "however many are added. A new tokenizer from `tokenmill train` keeps such words whole"
        )


def run_prune(
    run: Run, tokenizer: Tokenizer | PathLike, output: PathLike | None = None
) -> tuple[Tokenizer, dict[int, int]]:
    """Remove the least useful tokens. Returns the tokenizer, and each kept old id's new one."""
    if "vocab_size" not in run.resolved.given:
        raise UsageError("prune needs --vocab-size", "Say how many tokens to keep.")
    size = run.recipe.vocab_size
    adaptation = Adaptation(run.load_tokenizer(tokenizer))
    old, rules = adaptation.model, adaptation.rules
    is_named = [token in adaptation.named_tokens for token in old.tokens]
    is_required = indispensable(old, rules) | is_named
    present = len(spec_of(adaptation.old).ids)
    if size >= present:
        raise UsageError(
            f"--vocab-size {size} leaves nothing to prune: the tokenizer has {present:,} tokens",
            "Ask for fewer.",
        )
    if size < is_required.sum():
        raise UsageError(
            f"--vocab-size {size} leaves no room for the bytes, characters and added tokens",
            f"Ask for at least {is_required.sum()}.",
        )
    with _output(run, output) as folder:
        counts = _count_words(run, adaptation)
        keep = most_useful(old, rules, token_uses(old, rules, counts), is_required, size)
        new_ids = {old_id: new_id for new_id, old_id in enumerate(np.flatnonzero(keep).tolist())}
        pruned = adaptation.save(keeping(old, keep), counts, folder, run.summary)
        record_change(adaptation.old, pruned, {"new_ids": new_ids}, folder, run.summary)
    return pruned, new_ids


@contextmanager
def _output(run: Run, output: PathLike | None) -> Iterator[Path]:
    """Lend a folder for the new tokenizer. If there is an output, publish it with the recipe."""
    if output is None:
        with tempfile.TemporaryDirectory() as scratch:
            yield Path(scratch)
        return
    with run.output(LocalFolder(local_folder(output)), [RECIPE_FILE, *FILES]) as claim:
        yield claim.stage
        write_text(claim.stage / RECIPE_FILE, stored_recipe(run.stored_recipe()))


def _count_words(run: Run, adaptation: Adaptation) -> CountsTable:
    counts = count_input(run, adaptation.rules, None, adaptation.model.unknown_bytes).table
    if not len(counts):
        raise InputError("there are no words to learn from", "Check the input.")
    return counts
