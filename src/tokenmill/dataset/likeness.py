"""Checking that the tokens of several data sets would mean the same in one."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from tokenmill.dataset.manifest import Manifest
from tokenmill.dataset.stored_tokenizer import stored_tokenizer
from tokenmill.errors import UsageError
from tokenmill.storage.folders import Folder

ENCODE_AGAIN = "Encode the text of {other} again, with -t {first} and its options."
_SHOWN_DIGITS = 16  # of a fingerprint

Named = tuple[str, Folder, Manifest]


class Trait(NamedTuple):
    """Something that data sets have to share."""

    of: Callable[[Manifest], object]
    remedy: str = ENCODE_AGAIN  # in which {first} and {other} stand for their names


_ALWAYS = {
    "separators": Trait(lambda each: each.tokenizer.separator),
    "languages": Trait(lambda each: ", ".join(each.languages) or None),
}


def check_alike(datasets: Sequence[Named], further: Mapping[str, Trait]) -> None:
    """Refuse data sets that differ in tokenizer, loss masks, separator, languages or `further`."""
    first, *others = datasets
    name, _, manifest = first
    for other in others:
        other_name, _, other_manifest = other
        if manifest.has_masks != other_manifest.has_masks:
            raise UsageError(
                f"of {name} and {other_name}, only one has conversations with a loss mask",
                "Keep the two kinds apart.",
            )
        found = {"tokenizers": (_fingerprints(first, other), ENCODE_AGAIN)}
        for what, trait in {**_ALWAYS, **further}.items():
            found[what] = [trait.of(manifest), trait.of(other_manifest)], trait.remedy
        for what, (values, remedy) in found.items():
            if values[0] != values[1]:
                shown = " and ".join("none" if each is None else str(each) for each in values)
                raise UsageError(
                    f"{name} and {other_name} have different {what}: {shown}",
                    remedy.format(first=name, other=other_name),
                )


def _fingerprints(*pair: Named) -> list[object]:
    """Return the starts of the tokenizers' fingerprints. A recorded one may be out of date."""
    found = [manifest.tokenizer.fingerprint for _, _, manifest in pair]
    if len(set(found)) > 1:
        found = [stored_tokenizer(folder, manifest).fingerprint for _, folder, manifest in pair]
    return [fingerprint[:_SHOWN_DIGITS] for fingerprint in found]
