"""How well tokenizers serve a corpus: measuring it, and showing it as tables and as a page."""
