"""Choosing the syllable model's four tables from word counts."""

from collections import Counter, defaultdict
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from tokenmill.errors import InputError, UsageError
from tokenmill.models.memory_use import MemoryRates
from tokenmill.models.model import Training
from tokenmill.models.model_type import ModelType
from tokenmill.models.syllables.analyser import FLAG_BITS, WORDS_PER_STEP, Analyser, Codes
from tokenmill.models.syllables.keys import TokenType, always_kept, read_key
from tokenmill.models.syllables.letters import parts
from tokenmill.models.syllables.model import RESERVED, Syllables
from tokenmill.models.syllables.syllabifiers import syllabifier_for
from tokenmill.recipe.options import options_of
from tokenmill.recipe.schema import Recipe
from tokenmill.runtime import interpreters
from tokenmill.runtime.summary import TableSize
from tokenmill.text.rules import TextRules
from tokenmill.text.spacing import PLAIN


def _check(recipe: Recipe, rules: TextRules) -> list[str]:
    """Refuse an unknown syllabifier, and a special that is spelled like a key of the table."""
    syllabifier_for(recipe.syllabifier)
    for special in rules.specials:
        if read_key(special) != (TokenType.OTHER, special) or special in RESERVED["syllables"]:
            raise UsageError(
                f"the special token {special!r} could also be an entry of the syllable table",
                "Spell it another way; <pad> and <unk> are always there.",
            )
    return []


def train(training: Training) -> Syllables:
    """Count the syllables and their parts, and make a table of the commonest of each."""
    recipe = training.recipe
    analyser = Analyser(recipe.syllabifier)
    keys = _count_keys(training, analyser)
    if not keys:
        raise InputError("there is nothing but spaces to learn from", "Check the input.")
    onsets, nuclei, codas = _count_parts(keys)
    syllables = _choose_table(
        training, "syllables", keys, recipe.max_syllables, training.rules.specials, always_kept()
    )
    return Syllables(
        syllables,
        _choose_table(training, "onsets", onsets, recipe.max_onsets),
        _choose_table(training, "nuclei", nuclei, recipe.max_nuclei),
        _choose_table(training, "codas", codas, recipe.max_codas),
        analyser,
    )


def _count_keys(training: Training, analyser: Analyser) -> Counter[str]:
    """Count how often each key occurs in the counted text."""
    words = training.counts.words
    word_counts = training.counts.counts
    training.progress.start("Finding syllables", len(words), "words")

    def keys_and_counts(start: int) -> tuple[Codes, NDArray[np.uint64]]:
        step = slice(start, start + WORDS_PER_STEP)
        codes, offsets = analyser.analyse(words.take(step))
        codes >>= FLAG_BITS
        return codes, word_counts[step].repeat(np.diff(offsets))

    # By the key's number, with room to spare. NumPy has two types for 64 bits, and `add.at` is many
    # times slower if they are mixed.
    totals = np.zeros(1024, word_counts.dtype)
    steps = training.workers.map(keys_and_counts, range(0, len(words), WORDS_PER_STEP))
    for index, (numbers, counts) in enumerate(steps):
        if (largest := int(numbers.max(initial=0))) >= len(totals):
            totals = np.pad(totals, (0, largest))
        np.add.at(totals, numbers, counts)
        training.progress.update(index * WORDS_PER_STEP)
    interpreters.stop_idle()  # encoding the same text needs none, and has a use for their memory
    return Counter(dict(zip(analyser.keys_from(0), totals.tolist(), strict=False)))


def _count_parts(keys: Counter[str]) -> tuple[Counter[str], Counter[str], Counter[str]]:
    """Count the onsets, nuclei and codas of the keys that are syllables."""
    # A Counter would call a method in Python for each new entry, and adds more slowly to old ones.
    onsets, nuclei, codas = (defaultdict[str, int](int) for _ in range(3))
    for key, count in keys.items():
        if not key.startswith("<"):
            onset, nucleus, coda = parts(key)
            onsets[onset] += count
            nuclei[nucleus] += count
            codas[coda] += count
    return Counter(onsets), Counter(nuclei), Counter(codas)


def _choose_table(
    training: Training,
    name: str,
    counts: Counter[str],
    max_entries: int,
    specials: Collection[str] = (),
    required: Collection[str] = (),
) -> list[str]:
    """Choose the entries of one table, and note its size and coverage in the summary.

    The reserved entries and the specials come first. Then come, in code point order, the `required`
    ones and the commonest others, up to `max_entries` together. Ties go by code point too.
    """
    reserved = [*RESERVED[name], *specials]
    present = {*reserved, *required}
    ranked = sorted(
        (-count, entry)
        for entry, count in counts.items()
        if count >= training.recipe.min_count and entry not in present
    )
    room = max(0, max_entries - len(required))
    commonest = [entry for _, entry in ranked[:room]]
    table = reserved + sorted([*required, *commonest])
    coverage = sum(counts[entry] for entry in table) / counts.total() if counts else 1.0
    training.summary.tables[name] = TableSize(len(counts), len(table), round(coverage, 6))
    return table


SYLLABLE = ModelType(
    train,
    memory=MemoryRates(fixed=145 * 10**6, per_word=90, per_word_byte=4, per_token=0),
    options=tuple(options_of(Recipe, ["syllables"])),
    check=_check,
    pattern="syllables",
    spacing=PLAIN,
    unk=None,
    min_count=10,
    model_class=Syllables,
    patterns=("syllables",),
    option_groups=("syllables",),
    has_size=False,
)
