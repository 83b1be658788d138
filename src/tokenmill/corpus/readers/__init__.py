"""One module per input format."""

from tokenmill.corpus.reader import Reader
from tokenmill.corpus.readers.arrow import ArrowReader
from tokenmill.corpus.readers.delimited import CsvReader, TsvReader
from tokenmill.corpus.readers.json_lines import JsonLinesReader
from tokenmill.corpus.readers.json_values import JsonReader
from tokenmill.corpus.readers.parquet import ParquetReader
from tokenmill.corpus.readers.text import TextReader

# The keys are the values of --input-format. The first reader that recognizes a file gets it.
READERS: dict[str, type[Reader]] = {
    "parquet": ParquetReader,
    "arrow": ArrowReader,
    "csv": CsvReader,
    "tsv": TsvReader,
    "json": JsonReader,
    "jsonl": JsonLinesReader,
    "text": TextReader,
}
