"""Handing a tokenizer to other runtimes. Each export is read back; none may change an id."""
