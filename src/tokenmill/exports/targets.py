"""The formats of `export --to`: each one's files, its writer, and the training that suits it."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tokenmill.errors import InputError, UsageError
from tokenmill.exports import c_runtimes, gguf, ranks, sentencepiece, text_files
from tokenmill.exports.checks import UnfitError
from tokenmill.formats.bare_files import MERGES_FILE, VOCAB_FILE
from tokenmill.formats.hf_reader import CONFIG_FILE, TOKENIZER_FILE
from tokenmill.tokenizer import Tokenizer

_NANOCHAT = "--pattern nanochat --eos '<|bos|>' " + " ".join(
    f"--special '{name}'" for name in ranks.NANOCHAT_SPECIALS[1:]
)


class Target(NamedTuple):
    # Takes the tokenizer and a path for each file, and may return a note for the user.
    write: Callable[..., str | None]
    suits: str
    # Either the output is a folder with these files, or it is the last of them, by any name.
    files: tuple[str, ...] = ("{name}",)
    usual_name: str = ""

    @property
    def is_folder(self) -> bool:
        return "{name}" not in self.files

    def names(self, name: str, copies: int = 1) -> list[list[str]]:
        """The files of each copy. The first is not a backup, and comes last."""
        if self.is_folder and copies > 1:
            raise UsageError("--copies is for formats that are written as a file, not a folder")
        path = Path(name or self.usual_name)
        stems = [*(f"{path.stem}_backup{number}" for number in range(1, copies)), path.stem]
        return [
            [f.format(name=stem + path.suffix, stem=stem) for f in self.files] for stem in stems
        ]


TARGETS = {
    "hf": Target(text_files.write_hugging_face, "any --model", (CONFIG_FILE, TOKENIZER_FILE)),
    "tiktoken": Target(
        ranks.write_tiktoken,
        "--model bpe, a named --pattern and no --normalize",
        usual_name="tokenizer.tiktoken",
    ),
    "gpt2": Target(
        text_files.write_gpt2,
        "--model bpe --pattern gpt2 and no --normalize",
        (VOCAB_FILE, MERGES_FILE),
    ),
    "sentencepiece": Target(
        sentencepiece.write_sentencepiece,
        "--model unigram or char-bpe, and no --normalize",
        usual_name="sentencepiece.model",
    ),
    "gguf": Target(
        gguf.write_gguf,
        "--pattern qwen3.5, qwen2, llama3 or gpt2, or --model char-bpe --byte-fallback",
        usual_name="tokenizer.gguf",
    ),
    "merges-bin": Target(
        c_runtimes.write_merges_bin,
        "--preset merges-bin",
        ("{stem}_hf.json", "{stem}_idmap.json", "{name}"),
        "tokenizer.bin",
    ),
    "llama2c": Target(
        c_runtimes.write_llama2c,
        "--model char-bpe --byte-fallback --bos '<s>' --eos '</s>' and no other specials",
        usual_name="llama2c.bin",
    ),
    "llmc": Target(
        c_runtimes.write_llmc, "--model bpe --max-token-bytes 255", usual_name="gpt2_tokenizer.bin"
    ),
    "nanochat": Target(ranks.write_nanochat, _NANOCHAT, ("token_bytes.pt", "tokenizer.pkl")),
    "vocab": Target(text_files.write_vocab, "any --model", usual_name="vocab.tsv"),
}


def write_export(tokenizer: Tokenizer, to: str, folder: Path, copies: list[list[str]]) -> list[str]:
    """Each copy is written and checked by itself. Returns the notes."""
    target = TARGETS[to]
    if tokenizer.columns:
        raise UsageError("no other runtime has syllable tokens", "Its vocab.json is all there is.")
    try:
        notes = [target.write(tokenizer, *(folder / name for name in names)) for names in copies]
    except UnfitError as error:
        raise InputError(
            f"this tokenizer cannot be exported to {to} without changing its ids: {error.problem}",
            f"For that format, train with {target.suits}.",
        ) from None
    return [note for note in notes[:1] if note]
