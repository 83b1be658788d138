"""What `make fuzz` has found."""

import gzip
import io
import json
import zipfile
from pathlib import Path

import pyarrow as pa
import pytest

import tokenmill
from containers import parquet
from samples import write
from tokenmill import InputError


def test_a_damaged_sentencepiece_model(documents):
    tokenizer = tokenmill.train(texts=documents, model="unigram", vocab_size=300)
    tokenmill.export(tokenizer, "sentencepiece", "a.model")
    sound = Path("a.model").read_bytes()
    for data, cause in [(b"", "empty"), (sound.replace(b"endoftext", b"endo\xfftext"), "UTF-8")]:
        with pytest.raises(InputError, match=f"b.model.*{cause}"):
            tokenmill.load(write("b.model", data))


def test_wordpieces_longest_word_at_either_extreme(documents):
    ours = tokenmill.train(None, "ours", texts=documents, model="wordpiece", vocab_size=300)
    described = json.loads(Path("ours/tokenizer.json").read_bytes())

    def with_longest(length):
        described["model"]["max_input_chars_per_word"] = length
        return tokenmill.load(write("edited.json", json.dumps(described)))

    assert with_longest(2**64).encode("a short text") == ours.encode("a short text")
    with pytest.raises(InputError, match="max_input_chars_per_word"):
        with_longest(-1)


@pytest.mark.parametrize(
    ("prefix", "cause"), [("#####", "tokenizers cannot load it"), ("#", "subword prefix")]
)
def test_files_that_make_tokenizers_panic_or_abort(prefix, cause):
    model = {"type": "BPE", "vocab": {"a": 0, "é": 1, "aé": 2}, "merges": [["a", "é"]]}
    described = {"model": model | {"continuing_subword_prefix": prefix}}
    with pytest.raises(InputError, match=cause):
        tokenmill.load(write("a.json", json.dumps(described)))


def test_each_byte_of_a_parquet_footer_damaged():
    """PyArrow lets C++ exceptions escape from column chunks and their statistics."""
    sound = parquet([{"text": "grain", "n": 3}], store_schema=False)
    footer, causes = len(sound) - 8 - int.from_bytes(sound[-8:-4], "little"), set()
    for at in range(footer, len(sound)):
        for change in (0x02, 0x20):
            damaged = write("a.parquet", sound[:at] + bytes([sound[at] ^ change]) + sound[at + 1 :])
            try:
                tokenmill.count(damaged, where="n > 2", workers=1)
            except InputError as error:
                causes.add(type(error.__cause__))
    assert RuntimeError in causes


def test_a_zip_member_without_a_name():
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("a.txt", "grain")
    start, _, end = stream.getvalue().rpartition(b"a.txt")
    with pytest.raises(InputError, match=r"a\.zip.*damaged"):
        tokenmill.count(write("a.zip", start + b"\0.txt" + end))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_an_arrow_stream_that_claims_a_huge_batch(pack):
    table, stream = pa.table({"text": ["x" * 1000]}), io.BytesIO()
    with pa.ipc.new_stream(stream, table.schema) as writer:
        writer.write(table)
    *_, batch = pa.ipc.MessageReader.open_stream(stream.getvalue())
    true, claimed = (size.to_bytes(8, "little") for size in (batch.body.size, 1 << 60))
    with pytest.raises(InputError, match=r"a\.arrow.*damaged"):
        tokenmill.count(write("a.arrow", pack(stream.getvalue().replace(true, claimed))))


def test_a_batch_that_takes_several_reads():
    table = pa.table({"text": [" mill" * (1 << 22)] * 2})
    with pa.ipc.new_stream("a.arrow", table.schema) as writer:
        writer.write(table)
    assert dict(tokenmill.count("a.arrow").items()) == {b" mill": 1 << 23}
