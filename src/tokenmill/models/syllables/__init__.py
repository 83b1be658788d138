"""Syllables with phonetic features: each token is a row of nine numbers."""
