"""Each peer, called in the fastest way found: `peers.py NAME INPUT OUTPUT [TOKENIZER]`.

This runs in the peers' own environments, and imports only what the chosen peer needs.
"""

import sys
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


def write_ids(corpus, output, encode):
    """`encode` gives a batch's ids in one array, and where each text's end."""
    import numpy as np

    with open(output, "wb") as file:
        for batch in batches(corpus):
            ids, ends = encode(batch)
            np.insert(ids.astype("<u2"), ends, END_OF_TEXT_ID).tofile(file)


def encode_gigatoken(corpus, output, tokenizer):
    import gigatoken

    encode_batch = gigatoken.Tokenizer(tokenizer).encode_batch

    def encode(batch):
        layout = encode_batch(batch).layout
        return layout.content.data, layout.offsets.data[1:]

    write_ids(corpus, output, encode)


def encode_fastokens(corpus, output, tokenizer):
    import numpy as np
    from fastokens import _native

    encode_flat = _native.Tokenizer.from_file(tokenizer).encode_batch_flat

    def encode(batch):
        ids, offsets = encode_flat(batch)
        return np.frombuffer(ids, np.uint32), np.frombuffer(offsets, np.int64)[1:]

    write_ids(corpus, output, encode)


def encode_tokenizers(corpus, output, tokenizer):
    import numpy as np
    from tokenizers import Tokenizer

    encode_batch = Tokenizer.from_file(tokenizer).compile().encode_batch

    def encode(batch):
        arrays = [np.from_dlpack(encoding.ids_dlpack) for encoding in encode_batch(batch)]
        return np.concatenate(arrays), np.cumsum([len(array) for array in arrays])

    write_ids(corpus, output, encode)


def train_gigabpe(text_file, output, workers):
    import gigabpe

    gigabpe.train_tokenizer(
        [text_file],
        vocab_size=VOCAB_SIZE,
        output=output,
        pretokenizer="bytelevel",
        threads=int(workers),
    )


def train_reference(corpus, output):
    """tokenizers 0.23, whose merges ours must equal."""
    from tokenizers import Tokenizer, models, pre_tokenizers, trainers

    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    trainer = trainers.BpeTrainer(
        vocab_size=VOCAB_SIZE,
        min_frequency=2,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(batches(corpus), trainer)
    tokenizer.save(output)


def join_texts(corpus, output):
    """gigabpe reads only plain text. Making it is not timed."""
    with open(output, "wb") as file:
        for batch in batches(corpus):
            file.writelines(text.encode() + b"\n" for text in batch)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
