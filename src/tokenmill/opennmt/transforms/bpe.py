"""BPE by subword-nmt."""

import io
import random
import re

from tokenmill.errors import InputError
from tokenmill.opennmt.example import Example
from tokenmill.opennmt.lines import numbered_lines
from tokenmill.opennmt.options import Subwords
from tokenmill.opennmt.transforms.base import library
from tokenmill.opennmt.transforms.subwords import Segmenter, SubwordTransform, allowed_pieces


class Bpe(SubwordTransform):
    def segmenter(self, subwords: Subwords, side: str) -> Segmenter:
        codes = read_codes(subwords.subword_model, f"{side}_subword_model")
        encoder = library("subword_nmt.apply_bpe").BPE(
            io.StringIO(codes), vocab=allowed_pieces(subwords, side)
        )

        def segment(text: str) -> list[str]:
            encoder.cache.clear()  # it has no bound, and ours is in front of it
            return list(encoder.segment_tokens(text.split(" "), dropout=subwords.subword_alpha))

        return Segmenter(segment, lambda word: " " in word, subwords.subword_alpha > 0)

    def set_seed(self, seed: int) -> None:
        random.seed(seed)

    def run(self, examples: list[Example], seed: str) -> list[Example]:
        callers = random.getstate()
        try:
            return super().run(examples, seed)
        finally:
            random.setstate(callers)


def read_codes(path: str, option: str) -> str:
    """Checked here, because subword-nmt would end the process."""
    lines: list[str] = []
    for place, line in numbered_lines(path, option):
        is_header = not lines and line.startswith("#version:")
        if not re.fullmatch(r"#version: 0\.[12] *" if is_header else r" *[^ ]+ [^ ]+ *", line):
            raise InputError(f"{place}: this is no merge", f"{option} has to name BPE codes.")
        lines.append(line)
    if not any(not line.startswith("#version:") for line in lines):
        raise InputError(f"{path} has no merges", f"{option} has to name BPE codes.")
    return "\n".join(lines)
