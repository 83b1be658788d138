"""What to say of a key that sets nothing: it may be training's, misplaced or mistyped."""

import re
from collections.abc import Iterable
from functools import cache
from importlib.resources import files

from tokenmill.errors import suggest
from tokenmill.opennmt.options import CORPUS_SETTINGS, FLAGS


@cache
def unused_keys() -> frozenset[str]:
    text = files(__package__).joinpath("unused_keys.txt").read_text()
    return frozenset(re.sub("#.*", "", text).split())


def ignored(key: str, reason: str, remedy: str = "") -> str:
    return f"{key} is ignored: {reason}. {remedy}".strip()


def remarks_on(keys: Iterable[str]) -> list[str]:
    """For keys of the top level that are no options."""
    remarks = []
    for key in keys:
        if key in CORPUS_SETTINGS:
            remarks.append(ignored(key, "it only counts inside a corpus of `data`"))
        elif key not in unused_keys():
            hint = suggest(key, [*FLAGS, "transforms_configs", *sorted(unused_keys())])
            remarks.append(ignored(key, "there is no such option", hint))
    return remarks
