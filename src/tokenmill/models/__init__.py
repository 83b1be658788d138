"""One module per algorithm. Each learns from word counts, and segments one word at a time."""
