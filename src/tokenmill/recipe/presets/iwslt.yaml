# One lower-case character BPE shared by both languages, as for IWSLT.
text_field: translation
aligned: true

model: char-bpe
vocab_size: 32000
min_count: 1
pattern: punctuation
normalize: [nfkc, lowercase]
pad: "[PAD]"
unk: "[UNK]"
bos: "[SOS]"
eos: "[EOS]"
