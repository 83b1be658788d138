"""The transforms, by the names that a config lists."""

from tokenmill.opennmt.transforms import affixes, inert, lengths, noise
from tokenmill.opennmt.transforms.base import Transform
from tokenmill.opennmt.transforms.bpe import Bpe
from tokenmill.opennmt.transforms.clean import Clean
from tokenmill.opennmt.transforms.fuzzymatch import FuzzyMatch
from tokenmill.opennmt.transforms.huggingface import HuggingFaceTokenize
from tokenmill.opennmt.transforms.inlinetags import InlineTags
from tokenmill.opennmt.transforms.normalize import Normalize
from tokenmill.opennmt.transforms.onmt_tokenize import OnmtTokenize
from tokenmill.opennmt.transforms.prompts import InsertMask
from tokenmill.opennmt.transforms.sentencepiece import SentencePiece
from tokenmill.opennmt.transforms.terminology import Terminology

TRANSFORMS: dict[str, type[Transform]] = {
    "sentencepiece": SentencePiece,
    "bpe": Bpe,
    "onmt_tokenize": OnmtTokenize,
    "huggingface_tokenize": HuggingFaceTokenize,
    "filtertoolong": lengths.FilterTooLong,
    "filtertooshort": lengths.FilterTooShort,
    "prefix": affixes.Prefix,
    "suffix": affixes.Suffix,
    "normalize": Normalize,
    "clean": Clean,
    "insert_mask_before_placeholder": InsertMask,
    "fuzzymatch": FuzzyMatch,
    "terminology": Terminology,
    "inlinetags": InlineTags,
    "uppercase": noise.Uppercase,
    "tokendrop": noise.TokenDrop,
    "tokenmask": noise.TokenMask,
    "inferfeats": inert.InferFeats,
    "docify": inert.Docify,
    "switchout": inert.SwitchOut,
    "bart": inert.Bart,
}
