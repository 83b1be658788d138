# A small byte-level BPE for C inference, also written as a .bin of merges.
pattern: gpt2
vocab_size: 16192  # 15,936 merges
min_count: 2
max_token_bytes: 63
eos: none
separator: none
export: merges-bin
