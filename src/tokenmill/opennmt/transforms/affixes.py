"""Tags before and after the lines of a corpus."""

from abc import abstractmethod
from typing import TypeVar

from tokenmill.opennmt.example import Example
from tokenmill.opennmt.features import SEPARATOR
from tokenmill.opennmt.transforms.base import Edit

Item = TypeVar("Item")


class _Affix(Edit):
    per_corpus = True
    nearest: int  # the index of the token that the tags stand beside

    @abstractmethod
    def joined(self, items: list[Item], added: list[Item]) -> list[Item]: ...

    def set_tags(self, *texts: str) -> None:
        # In OpenNMT an empty one is a token to later filters, although it is never counted here.
        self.src, self.tgt = (t.split(" ") if t or not self.options.eole else [] for t in texts)
        defaults = self.options.src_feats_defaults
        self.defaults = tuple(defaults.split(SEPARATOR)) if defaults else ()

    def edit(self, example: Example) -> None:
        if example.features:
            features = self.defaults or example.features[self.nearest]
            example.features = self.joined(example.features, [features] * len(self.src))
        example.src = self.joined(example.src, self.src)
        if example.tgt is not None or self.tgt:
            example.tgt = self.joined(example.tgt or [], self.tgt)


class Prefix(_Affix):
    nearest = 0

    def load(self) -> None:
        self.set_tags(self.corpus.src_prefix, self.corpus.tgt_prefix)

    def joined(self, items: list[Item], added: list[Item]) -> list[Item]:
        return added + items


class Suffix(_Affix):
    nearest = -1

    def load(self) -> None:
        self.set_tags(self.corpus.src_suffix, self.corpus.tgt_suffix)

    def joined(self, items: list[Item], added: list[Item]) -> list[Item]:
        return items + added
