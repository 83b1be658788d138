"""From the sources' weights and limits to what each of them gives."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from tokenmill.dataset.writer.interleave import Draw
from tokenmill.dataset.writer.sample import KeyedDocuments, draw_sample
from tokenmill.errors import InputError
from tokenmill.recipe.quantities import plural
from tokenmill.recipe.read_options import Source
from tokenmill.recipe.schema import Recipe

_NOTICEABLE = 0.01  # of a share, or of the total: a miss that is worth a warning
_SMALLER_DOCUMENTS = "make smaller documents with --documents line or paragraph"


class Plan(NamedTuple):
    """What each source gives, and what the user should know of that."""

    draws: list[Draw]
    shares: list[Fraction]  # that were aimed at
    warnings: list[str]


def shares_of(sources: Sequence[Source], sizes: Sequence[int]) -> list[Fraction]:
    """Return the fraction of the tokens that each source should have, given how many it has.

    If all have a weight, those are in proportion. Otherwise they are the fractions themselves, and
    the sources without one divide the rest by their size, as far as it may be used.
    """
    # By way of their digits, so that 0.7, 0.2 and 0.1 give just what 70, 20 and 10 do.
    weights = [Fraction(str(source.weight or 0)) for source in sources]
    if all(weights):
        return [weight / sum(weights) for weight in weights]
    usable = [
        0 if source.weight else min(size, source.max_tokens or size)
        for source, size in zip(sources, sizes, strict=True)
    ]
    per_token = Fraction(1 - sum(weights), max(sum(usable), 1))
    return [weight or size * per_token for weight, size in zip(weights, usable, strict=True)]


def plan_draws(recipe: Recipe, offered: Sequence[KeyedDocuments]) -> Plan:
    """Decide what to take of each source's training documents."""
    sources = recipe.sources
    sizes = [documents.tokens for documents in offered]
    has_rest = any(size for source, size in zip(sources, sizes, strict=True) if not source.weight)
    for source, size in zip(sources, sizes, strict=True):
        if not size and (source.weight or not has_rest):
            raise InputError(
                f"the source {source.name} has no training tokens, so it cannot have its share",
                "Check its inputs and filters, that no budget ended the reading before it, and "
                "that not all of it went to validation.",
            )
    shares = shares_of(sources, sizes)
    total, warnings = _total(recipe, sizes, shares)
    draws = [
        _draw(source, documents, math.floor(total * share), recipe.has_weights)
        for source, documents, share in zip(sources, offered, shares, strict=True)
    ]
    if recipe.has_weights:
        _rebalance(sources, draws, shares)
    tokens = sum(draw.tokens for draw in draws)
    if not tokens:
        raise InputError(
            f"no document fits in {plural(math.floor(total), 'token')}",
            f"Allow more, or {_SMALLER_DOCUMENTS}.",
        )
    for source, draw, share in zip(sources, draws, shares, strict=True):
        aim = total * share
        if draw.tokens < aim * (1 - _NOTICEABLE) and aim - draw.tokens >= 1:
            warnings.append(
                f"{source.name} gives {draw.tokens:,} tokens and not {math.floor(aim):,}, since "
                "documents stay whole; smaller ones would come closer"
            )
    return Plan(draws, shares, warnings)


def _total(
    recipe: Recipe, sizes: Sequence[int], shares: Sequence[Fraction]
) -> tuple[Fraction, list[str]]:
    """Return the most tokens that keep every source within its limits, and any warning."""
    repeats = recipe.has_weights and recipe.max_tokens
    limits = []
    for source, size, share in zip(recipe.sources, sizes, shares, strict=True):
        if not share:
            continue
        passes = (source.max_passes or recipe.max_passes) if repeats else 1
        reason = f"{source.name} would need more passes than --max-passes {passes} allows"
        limits.append((size * passes / share, reason))
        if source.max_tokens:
            reason = f"{source.name} would need more than its max_tokens of {source.max_tokens:,}"
            limits.append((source.max_tokens / share, reason))
    most, reason = min(limits)
    if recipe.max_tokens and recipe.max_tokens <= most:
        return Fraction(recipe.max_tokens), []
    if not repeats:
        return most, []
    allowed = f"the weights allow {math.floor(most):,} of --max-tokens {recipe.max_tokens:,}"
    return most, [f"{allowed}: {reason}"]


def _draw(source: Source, documents: KeyedDocuments, tokens: int, is_needed: bool) -> Draw:
    """Take whole passes, and then a sample, up to so many tokens."""
    if not documents.tokens:
        return Draw(documents)
    passes, rest = divmod(tokens, documents.tokens)
    draw = Draw(documents, passes, draw_sample(documents, rest) if rest else None)
    if is_needed and not draw.tokens:
        raise InputError(
            f"no document of {source.name} fits in its share, which is {plural(tokens, 'token')}",
            f"Raise its weight or --max-tokens, or {_SMALLER_DOCUMENTS}.",
        )
    return draw


def _rebalance(sources: Sequence[Source], draws: list[Draw], shares: Sequence[Fraction]) -> None:
    """Cut down any source that is over its share by more than its longest document.

    That happens if others have fallen short, since their documents are long.
    """
    longest = [
        max((int(block.lengths.max()) for block in draw.documents.blocks()), default=0)
        for draw in draws
    ]
    is_settled = False
    while not is_settled:
        is_settled = True
        for index, share in enumerate(shares):
            draw = draws[index]
            total = sum(each.tokens for each in draws)
            if draw.tokens > total * share + longest[index]:
                most = ((total - draw.tokens) * share + longest[index]) / (1 - share)
                draws[index] = _draw(sources[index], draw.documents, math.floor(most), True)
                is_settled = False
