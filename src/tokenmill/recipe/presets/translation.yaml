# One character BPE shared by the languages of a translation corpus, with byte fallback.
text_field: translation
aligned: true

model: char-bpe
vocab_size: 32000
min_count: 1
pattern: punctuation
normalize: nfkc
byte_fallback: true
pad: "[PAD]"
unk: "[UNK]"
bos: "[SOS]"
eos: "[EOS]"
