# Rows of nine features for each syllable, as .dat files with vocab.json and config.json.
model: syllable
eos: none
separator: none
format: syllable
val_fraction: 0.02
