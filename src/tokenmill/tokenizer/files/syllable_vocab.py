"""The syllable model's vocab.json. What that layout has no place for lies in a file beside it."""

import json
from pathlib import Path
from typing import Any

import msgspec

from tokenmill.errors import InputError, OutputError
from tokenmill.models.syllables.analyser import Analyser
from tokenmill.models.syllables.model import COLUMNS, RESERVED, Syllables
from tokenmill.models.syllables.syllabifiers import DEFAULT
from tokenmill.runtime.system import write_text
from tokenmill.storage.decoding import read_utf8
from tokenmill.text.added_tokens import AddedToken
from tokenmill.text.normalizers import NORMALIZERS
from tokenmill.text.patterns import PATTERNS
from tokenmill.text.rules import TextRules
from tokenmill.tokenizer.files.bare_files import VOCAB_FILE
from tokenmill.tokenizer.files.format import TokenizerFormat
from tokenmill.tokenizer.files.hf_config import CONFIG_FILE, read_settings
from tokenmill.tokenizer.files.hf_vocab import by_id
from tokenmill.tokenizer.spec import TokenizerSpec

FILES = (CONFIG_FILE, VOCAB_FILE)
LAYOUT_VERSION = "v4"
_CONFIG_VERSION = 1
_REMEDY = "Copy it again, or train again."


class _Vocab(msgspec.Struct):
    """What is read of vocab.json."""

    syllable_to_id: dict[str, int]
    onset_to_id: dict[str, int]
    nucleus_to_id: dict[str, int]
    coda_to_id: dict[str, int]
    features: tuple[str, ...] = COLUMNS


class _Config(msgspec.Struct):
    """What the syllable model keeps in tokenizer_config.json."""

    syllable_format: int = _CONFIG_VERSION
    syllabifier: str = DEFAULT
    normalizers: tuple[str, ...] = ()
    specials: tuple[str, ...] = ()
    eos_token: str | None = None


def describe(model: Syllables) -> bytes:
    """Return the model as vocab.json."""

    def ids(table: list[str]) -> dict[str, int]:
        return {entry: i for i, entry in enumerate(table)}

    document = {
        "syllable_to_id": ids(model.tokens),
        "id_to_syllable": dict(enumerate(model.tokens)),
        "onset_to_id": ids(model.onsets),
        "nucleus_to_id": ids(model.nuclei),
        "coda_to_id": ids(model.codas),
        "version": LAYOUT_VERSION,
        "features": COLUMNS,
        "n_features": len(COLUMNS),
    }
    # The same bytes as with `indent=2`, which `json` does in pure Python.
    return msgspec.json.format(json.dumps(document).encode(), indent=2)


def write(spec: TokenizerSpec, folder: Path) -> TokenizerSpec:
    """Write the files, and check that they load as this tokenizer."""
    model = spec.model
    rules = spec.rules
    assert isinstance(model, Syllables)
    own = _Config(
        _CONFIG_VERSION, str(model.analyser.name), rules.normalizers, rules.specials, rules.eos
    )
    config = spec.config | msgspec.structs.asdict(own)
    folder.mkdir(exist_ok=True)
    (folder / VOCAB_FILE).write_bytes(describe(model))
    write_text(folder / CONFIG_FILE, json.dumps(config, indent=2) + "\n")
    if read(folder / VOCAB_FILE, read_settings(folder)).fingerprint != spec.fingerprint:
        raise OutputError("the saved tokenizer would give other ids", "Please report this.")
    return spec


def read(path: Path, config: dict[str, Any], syllabifier: str | None = None) -> TokenizerSpec:
    """Read and check vocab.json. A `syllabifier` takes the place of the config's."""
    try:
        vocab = msgspec.convert(json.loads(read_utf8(path)), _Vocab)
        own = msgspec.convert(config, _Config)
        listed = vocab.syllable_to_id, vocab.onset_to_id, vocab.nucleus_to_id, vocab.coda_to_id
        tables = [by_id(ids) for ids in listed]
        msgspec.json.encode(tables)  # raises for a lone surrogate
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is cut off or damaged ({error})", _REMEDY) from error
    if own.syllable_format > _CONFIG_VERSION:
        raise InputError(f"it has format version {own.syllable_format}", "Upgrade tokenmill.")
    required = [set(entries) for entries in RESERVED.values()]
    required_syllables = required[0]
    required_syllables.update(own.specials)
    if own.eos_token:
        required_syllables.add(own.eos_token)
    for name, entries, ids, table in zip(RESERVED, required, listed, tables, strict=True):
        if len(ids) != len(table) or entries - ids.keys():
            raise InputError(f"its table of {name} has gaps, or lacks a reserved entry", _REMEDY)
    if vocab.features != COLUMNS or not NORMALIZERS.keys() >= {*own.normalizers}:
        raise InputError("it has other features or normalizers than the known ones", _REMEDY)
    added = tuple(map(AddedToken, own.specials))
    rules = TextRules((PATTERNS["syllables"],), own.normalizers, added=added, eos=own.eos_token)
    analyser = Analyser(syllabifier or own.syllabifier)
    syllables, onsets, nuclei, codas = tables
    return TokenizerSpec(rules, Syllables(syllables, onsets, nuclei, codas, analyser), (), config)


SYLLABLE_VOCAB = TokenizerFormat(FILES, write)
