"""Write the Unicode tables that make our splits and normal forms those of tokenizers.

Run it in the test environment: `.venv/bin/python scripts/make_unicode_tables.py`.
"""

import sys
import textwrap
from itertools import groupby
from pathlib import Path

import unicodedata2
from tokenizers import normalizers

ROOT = Path(__file__).resolve().parent.parent
NOTICE = "Written by scripts/make_unicode_tables.py"
CODE_POINTS = range(sys.maxunicode + 1)
KIND_OF_CATEGORY = {
    "Lu": "kUpper",
    "Lt": "kUpper",
    "Ll": "kLower",
    "L": "kCaseless",
    "M": "kMark",
    "N": "kNumber",
    "Z": "kBlank",
}


def kind(character: str) -> str:
    if character in "\r\n":
        return "kNewline"
    if character in "\t\v\f\x85":
        return "kBlank"
    category = unicodedata2.category(character)
    return KIND_OF_CATEGORY.get(category) or KIND_OF_CATEGORY.get(category[0], "kSymbol")


def character_kinds() -> str:
    """Each run of code points of one kind, as a C++ initializer."""
    if unicodedata2.unidata_version != "16.0.0":
        raise SystemExit(
            "The split patterns are pinned to Unicode 16: install unicodedata2==16.0.0"
        )
    runs = groupby(CODE_POINTS, key=lambda code: kind(chr(code)))
    entries = " ".join(f"{{0x{next(codes):X},{name}}}," for name, codes in runs)
    return f"// {NOTICE} from Unicode 16.0.0.\n{textwrap.fill(entries, 100)}\n"


def normalization_ranges() -> str:
    """The characters that decompose, reorder or compose in tokenizers' Unicode 9 tables."""
    decompose = normalizers.NFKD().normalize_str
    lowest_mark, highest_mark = "\u0334", "\u0345"
    active = set()
    for code in CODE_POINTS:
        character = chr(code)
        if unicodedata2.category(character) in ("Cs", "Cn", "Co"):
            continue
        between_marks = highest_mark + character + lowest_mark
        if decompose(between_marks) != between_marks:
            active.update(map(ord, character + decompose(character)))
    runs = [list(run) for inside, run in groupby(CODE_POINTS, key=active.__contains__) if inside]
    entries = " ".join(f"{run[0]:X}-{run[-1]:X}" for run in runs)
    return f"# {NOTICE}.\n{textwrap.fill(entries, 100, break_on_hyphens=False)}\n"


TABLES = {
    "native/unicode_kinds.inc": character_kinds,
    "src/tokenmill/text/normalization_ranges.txt": normalization_ranges,
}

if __name__ == "__main__":
    for name, make in TABLES.items():
        (ROOT / name).write_text(make())
