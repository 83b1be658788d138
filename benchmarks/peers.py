"""Each peer, called in the fastest way found: `peers.py FUNCTION ARGUMENT...`.

This runs in the peers' own environments, and imports only what the chosen peer needs.
"""

import sys
import time
from functools import partial
from importlib import import_module
from itertools import islice

VOCAB_SIZE = 32767  # ours has one more: the end token
TEXTS_PER_BATCH = 1000
END_OF_TEXT_ID = 50256


def batches(corpus):
    import orjson

    with open(corpus, "rb") as lines:
        texts = filter(None, (orjson.loads(line)["text"] for line in lines if line.strip()))
        while batch := list(islice(texts, TEXTS_PER_BATCH)):
            yield batch


def open_gigatoken(tokenizer):
    """Each `open_` gives a function from texts to their ids in one array, and where each ends."""
    import gigatoken

    encode_batch = gigatoken.Tokenizer(tokenizer).encode_batch

    def encode(batch):
        layout = encode_batch(batch).layout
        return layout.content.data, layout.offsets.data[1:]

    return encode


def open_flat(package, tokenizer):
    """fastokens and snaptokens have the same interface."""
    import numpy as np

    encode_flat = (
        import_module(f"{package}._native").Tokenizer.from_file(tokenizer).encode_batch_flat
    )

    def encode(batch):
        ids, offsets = encode_flat(batch)
        return np.frombuffer(ids, np.uint32), np.frombuffer(offsets, np.int64)[1:]

    return encode


def open_tokenizers(tokenizer):
    import numpy as np
    from tokenizers import Tokenizer

    encode_batch = Tokenizer.from_file(tokenizer).compile().encode_batch

    def encode(batch):
        encodings = encode_batch(batch, add_special_tokens=False)
        arrays = [np.from_dlpack(encoding.ids_dlpack) for encoding in encodings]
        return np.concatenate(arrays), np.cumsum([len(array) for array in arrays])

    return encode


ENCODERS = {
    "gigatoken": open_gigatoken,
    "fastokens": partial(open_flat, "fastokens"),
    "snaptokens": partial(open_flat, "snaptokens"),
    "tokenizers": open_tokenizers,
}


def encode(name, corpus, output, tokenizer, separator=END_OF_TEXT_ID, dtype="<u2"):
    import numpy as np

    encode_batch = ENCODERS[name](tokenizer)
    with open(output, "wb") as file:
        for batch in batches(corpus):
            ids, ends = encode_batch(batch)
            np.insert(ids.astype(dtype, copy=False), ends, int(separator)).tofile(file)


def time_loading(name, tokenizer):
    """Print the seconds to import a package, and then to load a file and encode a first text."""
    started = time.perf_counter()
    import_module("numpy")
    package = import_module(name)
    load = ENCODERS.get(name) or partial(open_with, package.load)
    imported = time.perf_counter()
    encode_batch = load(tokenizer)
    encode_batch(["Hello, world."])
    print(imported - started, time.perf_counter() - imported)


def open_with(load, tokenizer):
    return load(tokenizer).encode_batch


def print_separator(tokenizer):
    """Print the first special token, its id, and the type that holds all ids, as JSON."""
    import orjson

    with open(tokenizer, "rb") as file:
        document = orjson.loads(file.read())
    added = document["added_tokens"]
    size = max(len(document["model"]["vocab"]), *(token["id"] + 1 for token in added))
    first = next(token for token in added if token["special"])
    print(
        orjson.dumps([first["content"], first["id"], "<u2" if size <= 1 << 16 else "<u4"]).decode()
    )


def encode_bare(corpus, output, tokenizer):
    """tokenizers 1.0, with nothing between the documents."""
    import numpy as np
    from tokenizers import Tokenizer

    encode_batch = Tokenizer.from_file(tokenizer).compile().encode_batch
    with open(output, "wb") as file:
        for batch in batches(corpus):
            encodings = encode_batch(batch, add_special_tokens=False)
            np.concatenate([np.from_dlpack(e.ids_dlpack) for e in encodings]).astype("<u2").tofile(
                file
            )


def train_unigram(lines, output, workers):
    """SentencePiece, set to lose nothing, as we do."""
    import sentencepiece

    with open(output, "wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            input=lines,
            model_writer=file,
            vocab_size=VOCAB_SIZE + 1,
            byte_fallback=True,
            character_coverage=1.0,
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            max_sentence_length=1 << 20,
            num_threads=int(workers),
        )


def train_wordpiece(lines, output, workers):
    from tokenizers import Tokenizer, models, pre_tokenizers, trainers

    tokenizer = Tokenizer(models.WordPiece())
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    trainer = trainers.WordPieceTrainer(
        vocab_size=VOCAB_SIZE, min_frequency=2, special_tokens=["[UNK]"], show_progress=False
    )
    tokenizer.train([lines], trainer)
    tokenizer.save(output)


def bytes_per_token(held_out, *files):
    """Each file in its owner's library: tokenizers for JSON, and else SentencePiece."""
    from pathlib import Path

    from sentencepiece import SentencePieceProcessor
    from tokenizers import Tokenizer

    lines = Path(held_out).read_bytes().decode().split("\n")

    def tokens(data):
        if data.startswith(b"{"):
            return sum(map(len, Tokenizer.from_str(data.decode()).encode_batch_fast(lines)))
        return sum(map(len, SentencePieceProcessor(model_proto=data).encode(lines)))

    print([len("".join(lines).encode()) / tokens(Path(file).read_bytes()) for file in files])


def take_lines(corpus, first, second, *sizes):
    lines = (line for batch in batches(corpus) for text in batch for line in text.splitlines())
    for path, size in zip((first, second), sizes, strict=True):
        with open(path, "wb") as file:
            while file.tell() < int(size) and (line := next(lines, None)) is not None:
                file.write(line.encode() + b"\n" if line.strip() else b"")


def train_gigabpe(text_file, output, workers, vocab_size=VOCAB_SIZE):
    import gigabpe

    gigabpe.train_tokenizer(
        [text_file],
        vocab_size=int(vocab_size),
        output=output,
        pretokenizer="bytelevel",
        threads=int(workers),
    )


def train_then_encode(encoder, text_file, corpus, tokenizer, output, workers):
    import orjson

    train_gigabpe(text_file, tokenizer, workers)
    # gigabpe leaves out the bytes that it has not seen, and the encoders refuse such a file.
    with open(tokenizer, "r+b") as file:
        document = orjson.loads(file.read())
        vocab = document["model"]["vocab"]
        for code in (*range(33, 127), *range(161, 173), *range(174, 324)):
            vocab.setdefault(chr(code), len(vocab))
        file.truncate(file.seek(0))
        file.write(orjson.dumps(document))
    encode(encoder, corpus, output, tokenizer)


def take_kind(corpus, output, kind):
    """Needs each record's `lang`. No text is repeated, since that would favour caches."""
    import orjson

    with open(corpus, "rb") as lines, open(output, "wb") as file:
        for record in map(orjson.loads, lines):
            if kind == "short lines":
                texts = record["text"].split("\n") if file.tell() < 100e6 else []
            else:
                wanted = "code" if kind == "code" else ("zh", "ja")
                texts = [record["text"]] * record["lang"].startswith(wanted)
            file.writelines(orjson.dumps({"text": text}) + b"\n" for text in texts if text)


def train_reference(corpus, output, vocab_size):
    """tokenizers 0.23, whose merges ours must equal."""
    train_with_tokenizers(batches(corpus), int(vocab_size), output)


def train_new_from_iterator(corpus, tokenizer, output):
    """transformers' way to retrain a tokenizer. Prints the seconds of that call alone."""
    from transformers import AutoTokenizer, PreTrainedTokenizerFast

    if tokenizer.endswith(".json"):
        original = PreTrainedTokenizerFast(tokenizer_file=tokenizer)
    else:
        original = AutoTokenizer.from_pretrained(tokenizer)
    # It drops the added tokens that are not special, for which tokenmill keeps room.
    size = VOCAB_SIZE + 1 - sum(not t.special for t in original.added_tokens_decoder.values())
    started = time.perf_counter()
    new = original.train_new_from_iterator(
        batches(corpus), size, min_frequency=2, show_progress=False
    )
    seconds = time.perf_counter() - started
    new.save_pretrained(output)
    print(seconds)


def train_with_tokenizers(texts, vocab_size, output):
    from tokenizers import Tokenizer, models, pre_tokenizers, trainers

    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    trainer = trainers.BpeTrainer(
        vocab_size=vocab_size,
        min_frequency=2,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(texts, trainer)
    tokenizer.save(output)


def train_on_web_pages(parquet, output):
    """The steps of the fineweb-edu preset, with `datasets` and tokenizers 0.23."""
    from datasets import load_dataset

    # Our own cleaning, so that the results can be compared.
    from tokenmill.corpus.filters.clean_steps import clean

    def pages():
        columns = ["text", "int_score", "token_count"]
        rows = load_dataset(
            "parquet", data_files=parquet, split="train", streaming=True, columns=columns
        )
        total = 0
        for batch in rows.iter(TEXTS_PER_BATCH):
            for text, score, tokens in zip(*map(batch.get, columns), strict=True):
                if score < 3 or len(text) < 100:
                    continue
                text = clean(text.encode(), ["html", "entities", "controls", "nfc"]).decode()
                if len(text) >= 100:
                    yield text
                    if (total := total + tokens) >= 25_000_000:
                        return

    train_with_tokenizers(pages(), 31_999, output)


def convert(corpus, parquet, zstd):
    """The corpus as Parquet shaped like FineWeb-Edu's, with made-up scores, and as zstd."""
    import random

    import pyarrow as pa
    import pyarrow.parquet as pq

    texts, rng = [text for batch in batches(corpus) for text in batch], random.Random(0)
    scores = [rng.randint(2, 5) for _ in texts]
    counts = [len(text.encode()) // 4 + 1 for text in texts]
    table = pa.table({"text": texts, "int_score": scores, "token_count": counts})
    pq.write_table(table, parquet, row_group_size=1000)
    with open(corpus, "rb") as source, pa.output_stream(zstd, compression="zstd") as target:
        target.upload(source)


def train_parity(output, merges, ratios, *corpora):
    import json

    from tokenizers import Tokenizer, models, pre_tokenizers, trainers

    def batches_of(corpus):
        with open(corpus, "rb") as lines:
            while batch := [json.loads(line)["text"] for line in islice(lines, TEXTS_PER_BATCH)]:
                yield batch

    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    trainer = trainers.ParityBpeTrainer(int(merges), min_frequency=2, show_progress=False)
    trainer.train_from_iterator(tokenizer, [*map(batches_of, corpora)], ratio=json.loads(ratios))
    tokenizer.save(output)


def join_texts(corpus, output):
    """gigabpe reads only plain text. Making it is not timed."""
    with open(output, "wb") as file:
        for batch in batches(corpus):
            file.writelines(text.encode() + b"\n" for text in batch)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
