"""Printing what a dry run found."""

from typing import Any, TextIO

from tokenmill.recipe.quantities import format_size, plural
from tokenmill.recipe.yaml_text import format_yaml
from tokenmill.terminal.masks import describe_mask, print_parts
from tokenmill.terminal.style import BOLD, paint, printable
from tokenmill.terminal.summary import by_reason, describe_reading

_MAX_FILES_SHOWN = 20


def print_preview(preview: dict[str, Any], stream: TextIO) -> None:
    """Print a dry run's recipe, input files and first documents."""
    recipe = format_yaml(preview["recipe"]).rstrip("\n")
    _print_section("Recipe", recipe.split("\n"), stream)

    files = preview["files"]
    lines = [_with_size(file["path"], [file]) for file in files[:_MAX_FILES_SHOWN]]
    if len(files) > _MAX_FILES_SHOWN:
        lines.append(f"and {len(files) - _MAX_FILES_SHOWN:,} more; --json lists them")
    _print_section(_with_size(plural(len(files), "file"), files), lines, stream)

    if ways := preview.get("read_as"):
        _print_section("The first are read as", list(map(describe_reading, ways)), stream)
    if skipped := preview.get("skipped_files"):
        _print_section("Not read", [by_reason(skipped, "of the files and folders")], stream)

    for number, example in enumerate(preview.get("examples", ()), 1):
        tokens = f"{plural(example['tokens'], 'token')}, {describe_mask(example['trained_tokens'])}"
        print(paint(f"Conversation {number}: {tokens}", BOLD, stream), file=stream)
        print_parts(example["parts"], False, stream)
        print(file=stream)
    for number, text in enumerate(() if "examples" in preview else preview["documents"], 1):
        _print_section(f"Document {number}", text.split("\n"), stream)
    for name, start in preview.get("sources", {}).items():
        ways = "; ".join(map(describe_reading, start["read_as"]))
        title = printable(f"Source {name} begins, read as {ways}")
        _print_section(title, start["document"].split("\n"), stream)
    print("This was a dry run: nothing was written.", file=stream)


def _print_section(title: str, lines: list[str], stream: TextIO) -> None:
    print(paint(title, BOLD, stream), file=stream)
    for line in lines:
        print(f"  {printable(line)}", file=stream)
    print(file=stream)


def _with_size(label: str, files: list[dict[str, Any]]) -> str:
    """Append the files' total size to a label, if the size of each is known."""
    if any(file.get("bytes") is None for file in files):
        return label.rstrip()
    total = sum(file["bytes"] for file in files)
    return f"{label}  {format_size(total)}"
