#!/usr/bin/env bash
# Installs OpenNMT-py and Eole into .venvs/opennmt, for the interop tests and the benchmark.
set -euo pipefail
cd "$(dirname "$0")/.."

folder=.venvs/opennmt
[[ -x $folder/bin/python ]] || "${PYTHON:-python3}" -m venv $folder
install() { $folder/bin/python -m pip install --quiet --no-warn-conflicts "$@"; }

# The two ask for different releases of torch, so we name what their vocabulary builders import.
install "${TORCH:-torch==2.13.0}" configargparse==1.10.2 pyonmttok==1.38.1 sentencepiece==0.2.3 \
  subword-nmt==0.3.8 ctranslate2 fasttext-wheel pyahocorasick pyyaml rapidfuzz regex sacrebleu \
  safetensors six spacy tensorboard tokenizers==0.23.3
install --no-deps OpenNMT-py==3.5.1 eole==0.5.3
