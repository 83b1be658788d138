"""The layouts of token files: one module for each trainer."""

from tokenmill.dataset.layouts import datatrove, llmc, megatron, nanogpt, olmo, parquet, syllable
from tokenmill.dataset.layouts.layout import Layout

LAYOUTS: dict[str, Layout] = {
    "bin": Layout(),
    "nanogpt": nanogpt.NanoGpt(),
    "llmc": llmc.LlmC(),
    "megatron": megatron.Megatron(),
    "datatrove": datatrove.Datatrove(),
    "olmo": olmo.Olmo(),
    "parquet": parquet.Parquet(),
    "syllable": syllable.SyllableRows(),
}
