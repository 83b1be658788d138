"""Transforms that have their effect in training, and none on a vocabulary."""

from tokenmill.opennmt.example import Example
from tokenmill.opennmt.transforms.base import Transform


class _Inert(Transform):
    changes_nothing = True

    def run(self, examples: list[Example], seed: str) -> list[Example]:
        return examples


class InferFeats(_Inert):
    """Features follow their words through every transform, so none are left to infer."""


class Docify(_Inert):
    """It joins the examples of a batch, and the original's builder has batches of one."""


class SwitchOut(_Inert):
    """It swaps tokens for others of the vocabulary."""

    needs_vocabulary = True


class Bart(_Inert):
    """Its noise draws on the vocabulary."""

    needs_vocabulary = True
