"""Write docs/reference/options.md, the table of every option, from the declarations."""

from pathlib import Path

from tokenmill.cli.arguments import MAIN_SECTION, arguments_of
from tokenmill.cli.help import label, usage
from tokenmill.jobs.commands import JOBS
from tokenmill.recipe.command_options import groups_of_command, options_of_group
from tokenmill.recipe.groups import COUNT_TOKENS, GROUPS, GROUPS_OF_COMMAND

PATH = Path(__file__).resolve().parent.parent / "docs/reference/options.md"
INTRODUCTION = """\
<!-- Written by scripts/make_option_table.py from src/tokenmill/recipe/. Do not edit. -->
# Options

An option is a flag on the command line (`--vocab-size`), and a keyword in [Python](python.md) or
a key in a recipe (`vocab_size`). `tokenmill COMMAND --help` shows a command's everyday options,
and `--help-all` shows them all. [Each command's own arguments](#arguments-of-each-command) are at
the end of this page.

- Counts (`N`) take `k`, `M` and `B`, always decimal: `32k` is 32,000. Sizes take `MB` or `MiB`.
- A flag or keyword overrides the recipe, which overrides the preset. The value `none` takes back
  what one of them has set, and `--no-NAME` turns off a switch that one has turned on.
- An option that *repeats* may be given several times, or as a list in Python and in a recipe.
- The options for running, for a cluster and for logging cannot change the output, so a recipe
  does not have them.
"""
NOTES = {
    "train": "Several sizes are joined by commas, as in `--vocab-size 8k,16k`.",
    "load": "Also for `export` and `show`; in Python, pass those `tokenmill.load(path, "
    "pattern=...)`. A recipe's `pattern` and `special` serve such a file too.",
}


def table(header, rows):
    """Return a Markdown table."""
    lines = [" | ".join(header), "|".join("---" for _ in header)]
    lines += [" | ".join(cell.replace("|", "\\|") for cell in row) for row in rows]
    return "".join(f"| {line} |\n" for line in lines)


def escaped(text):
    """Return a help text in which Markdown does not take `<unk>` for a tag."""
    return text.replace("<", "\\<")


def group_section(group):
    """Return a group's heading, the commands that take it, and the table of its options."""
    title = GROUPS[group]
    heading = f"## Options for {title}"
    takers = [name for name in GROUPS_OF_COMMAND if group in groups_of_command(name)]
    if "count" in takers and COUNT_TOKENS in takers:
        takers.remove(COUNT_TOKENS)
    commands = ["`count -t`" if name == COUNT_TOKENS else f"`{name}`" for name in takers]
    rows = []
    for option in options_of_group(group).values():
        flag = f"{option.flag} {option.metavar}".rstrip()
        default = f"`{option.shown_default}`" if option.shown_default else ""
        rows.append([f"`{flag}`", default, escaped(option.description)])
    text = f"For {', '.join(commands)}. {NOTES.get(group, '')}".rstrip()
    return f"{heading}\n\n{text}\n\n{table(['Option', 'Default', 'Meaning'], rows)}"


def command_section(name):
    """Return a command's heading, its usage, and the table of the arguments that are its own."""
    own = [argument for argument in arguments_of(name) if argument.section == MAIN_SECTION]
    rows = [[f"`{label(argument)}`", escaped(argument.help)] for argument in own]
    return f"### {name}\n\n`{usage(name)}`\n\n{table(['Argument', 'Meaning'], rows)}"


def generate():
    """Return the text of the page."""
    commands = "## Arguments of each command\n\n`onmt-build-vocab` has OpenNMT's options.\n"
    names = [name for name in JOBS if name != COUNT_TOKENS]
    sections = [INTRODUCTION, *map(group_section, GROUPS), commands, *map(command_section, names)]
    return "\n".join(sections)


if __name__ == "__main__":
    PATH.write_text(generate(), "utf-8")
