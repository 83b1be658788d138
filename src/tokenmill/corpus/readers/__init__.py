"""One module per input format."""

from tokenmill.corpus.reader import Reader
from tokenmill.corpus.readers.json_lines import JsonLinesReader
from tokenmill.corpus.readers.text import TextReader

# The keys are the values of --input-format. Content is tried in this order.
READERS: dict[str, type[Reader]] = {"jsonl": JsonLinesReader, "text": TextReader}
