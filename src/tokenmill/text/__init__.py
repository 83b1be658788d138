"""From text to words: added tokens, normalizers and split patterns."""
