"""What a file's name says about it: records, metadata, a script or source code."""

import re
from collections.abc import Callable
from functools import cache, partial

from tokenmill.catalog import READERS

_COMPRESSED = r"(\.(gz|zstd?|xz|bz2))?$"
# `datasets` writes these, or passes over them.
_SETTINGS = r"(config|dataset_(infos?|dict))\.json"
_NOTES = r"(readme([-_.][a-z-]{2,5})?|licen[cs]e(-\w+)?|copying|citation|changelog)"
_CHECKSUMS = r"((md5|sha\d+)sums?|checksums?)(\.txt)?|[^/]*\.(md5|sha\d+)(sum)?"
_MARKERS = r"state\.json|_SUCCESS|_(common_)?metadata"
_UNDERSCORE_NAME = re.compile(r"/_[^/=]*/")  # but no partition, such as `_id=1`


def _on_first_use(pattern: str) -> Callable[[], re.Pattern[str]]:
    """Put off compiling a pattern, since only a job that reads a folder needs it."""
    return cache(partial(re.compile, pattern, re.I))


def _file_named(pattern: str) -> Callable[[str], object]:
    compiled = _on_first_use(pattern)
    return lambda path: compiled().fullmatch(path, path.rfind("/") + 1)


def _ending_in(suffixes: str) -> Callable[[str], object]:
    compiled = _on_first_use(rf"\.({'|'.join(suffixes.split())}){_COMPRESSED}")
    return lambda path: compiled().search(path)


is_settings = _file_named(_SETTINGS)
_is_bookkeeping = _file_named(f"{_SETTINGS}|{_CHECKSUMS}|{_MARKERS}")
_is_note = _file_named(rf"{_NOTES}(\.\w+)?")
is_script = _ending_in("py ipynb sh bat ps1 r")
is_code = _ending_in(
    "py ipynb sh bat ps1 r pyi c h cc cpp hpp cu js jsx ts tsx java kt scala swift go rs rb php "
    "lua jl hs css sql yaml yml toml ini cfg cxx hh hxx cuh pyx mjs cjs vue svelte scss dart "
    "groovy gradle kts clj ex exs erl zig nim f f90 asm cmake proto bash zsh dockerfile"
)
# Markup, and what may be either code or a language, as .pl is Perl or Polish.
may_be_code = _ending_in("md rst adoc org tex html htm xml in env cs pl el ml sv m")


def is_metadata(path: str) -> bool:
    """Tell whether a file describes a data set. license.txt does, but license.jsonl is data."""
    return bool(_is_bookkeeping(path) or (_is_note(path) and not record_file_test()(path)))


def is_folder_settings(path: str) -> bool:
    """Tell whether a file is the one that Windows hides in a folder."""
    return path.endswith(".ini") and path.rpartition("/")[2] in ("desktop.ini", "Desktop.ini")


def begins_with_underscore(path: str) -> bool:
    """Tell whether a name on a path is one that Spark keeps for what is no data."""
    return _UNDERSCORE_NAME.search(f"/{path}/") is not None


def record_file_test() -> Callable[[str], object]:
    """Return a test for the paths that have the suffix of a format of records."""
    readers = (reader for name, reader in READERS.items() if name != "text")
    return _ending_in(" ".join(re.escape(each[1:]) for r in readers for each in r.suffixes))
