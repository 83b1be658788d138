"""Check an installed tokenmill against tokenizers, on Python's own source. Needs no test extra."""

import sysconfig
import tempfile
from pathlib import Path

import tokenizers

import tokenmill

with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
    package = Path(sysconfig.get_path("stdlib"), "asyncio")
    for layout in ("bin", "parquet"):
        output = Path(folder, layout)
        options = {"include": "*.py", "vocab_size": 2000, "shuffle": True, "val_fraction": 0.2}
        dataset = tokenmill.build(package, output, format=layout, **options)
        tokenmill.verify(output)
        theirs = tokenizers.Tokenizer.from_file(str(output / "tokenizer" / "tokenizer.json"))
        for index, ids in enumerate(dataset):
            assert theirs.encode(dataset.text(index)).ids == ids[:-1].tolist()
print(f"tokenmill {tokenmill.__version__} works.")
