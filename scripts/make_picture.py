"""Draw the README's picture from a real run: `make_picture.py corpus.jsonl`."""

import io
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from rich.console import Console
from rich.text import Text

PICTURE = Path(__file__).resolve().parent.parent / "docs" / "run.svg"
COMMANDS = ["build corpus.jsonl -o data", "show -t data 'Raw text in, tokens out.'"]

console = Console(record=True, width=88, file=io.StringIO())
with tempfile.TemporaryDirectory() as folder:
    Path(folder, "corpus.jsonl").symlink_to(Path(sys.argv[1]).absolute())
    for command in COMMANDS:
        printed = subprocess.check_output(
            [sys.executable, "-m", "tokenmill", *shlex.split(command)],
            cwd=folder,
            env=os.environ | {"FORCE_COLOR": "1"},
            text=True,
        )
        console.print(
            Text(f"$ tokenmill {command}", "bold green"), Text.from_ansi(printed), sep="\n"
        )
# Rich's own font would be fetched from elsewhere.
picture = re.sub(r"@font-face \{.*?\}", "", console.export_svg(title=""), flags=re.DOTALL)
PICTURE.write_text(re.sub(r"<!--.*?-->", "", picture), "utf-8")
