"""A job imports what it uses, and the process ends without losing anything."""

import subprocess
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytest

import tokenmill
from samples import json_lines, write
from tokenmill.frozen import frozen, frozen_value

# Prefixes of the modules that a plain job on JSON Lines has no use for.
UNUSED = (
    *("multiprocessing", "subprocess", "socket", "ssl", "http", "gzip", "tarfile", "zipfile"),
    *("pyarrow", "rich", "yaml", "jinja2", "fsspec", "huggingface_hub", "distributed"),
    *(
        f"tokenmill.{name}"
        for name in (
            *("opennmt", "reports", "api", "models.syllables", "tokenizer.loss_masks"),
            *("runtime.cluster", "runtime.processes", "runtime.interpreters"),
            *("storage.filesystems", "storage.url_output", "storage.row_log"),
            *("corpus.audit", "corpus.evaluation_set", "corpus.filters.conditions"),
            *("corpus.filters.clean", "corpus.filters.dedup", "corpus.filters.chat_examples"),
            *("dataset.writer.mixture", "dataset.writer.packing", "dataset.layouts.megatron"),
            *("tokenizer.files.model_folder", "tokenizer.files.sentencepiece_reader"),
        )
    ),
)
# This also shows that what a library leaves for the exit is still done.
LISTS_MODULES_AT_EXIT = """
import atexit, sys
from tokenmill.cli import process

def run(words, run=process.run):
    atexit.register(lambda: print(*sys.modules))
    return run(words)

process.run = run
process.main(exit_quickly=True)
"""


@pytest.fixture
def corpus(documents):
    return write("corpus.jsonl", json_lines(documents[:50]))


def run(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True)


@pytest.mark.parametrize("job", ["train --vocab-size 300", "encode -t tokenizer/tokenizer.json"])
def test_a_plain_job_imports_nothing_that_it_does_not_use(job, corpus):
    tokenmill.train(corpus, "tokenizer", vocab_size=300)
    modules = run(
        "-c", LISTS_MODULES_AT_EXIT, *job.split(), corpus, "-o", "out", "--quiet"
    ).stdout.split()
    assert f"tokenmill.jobs.{job.split()[0]}" in modules
    assert [name for name in modules if name.startswith(UNUSED)] == []


def test_a_file_that_a_users_module_leaves_open_is_flushed(corpus):
    write("logs.py", "log = open('log', 'w')\nlog.write('imported')\nclean = str.strip\n")
    run("-m", "tokenmill", "train", corpus, "--vocab-size=300", "--clean-with=logs:clean", "-oout")
    assert Path("log").read_text() == "imported"


@pytest.mark.parametrize(
    "call", ["main()", "runpy.run_module('tokenmill', run_name='__main__', alter_sys=True)"]
)
def test_a_program_that_runs_the_command_line_keeps_its_files_and_its_exit_code(call, corpus):
    program = f"""
import contextlib, runpy
from tokenmill.cli import main
log = open("log", "w")
log.write("kept")
with contextlib.suppress(SystemExit):
    {call}
raise SystemExit(7)
"""
    with pytest.raises(subprocess.CalledProcessError) as failure:
        run(write("program.py", program), "count", corpus, "-o", "counts.parquet", "--dry-run")
    assert (failure.value.returncode, Path("log").read_text()) == (7, "kept")


def point_class(decorator):
    @decorator
    class Point:
        x: int
        y: bytes = field(default=b"", repr=False)
        note: str = field(default="", compare=False)

    return Point


@pytest.mark.parametrize(
    ("ours", "standard"),
    [(frozen, dataclass(frozen=True, eq=False)), (frozen_value, dataclass(frozen=True))],
)
def test_frozen_classes_compare_and_print_as_the_standard_ones_do(ours, standard):
    def behaviour(decorator):
        point, other = point_class(decorator), point_class(decorator)
        first = point(1)
        points = [first, point(1), point(2), replace(first, y=b"y"), point(1, note="n"), other(1)]
        return [(repr(a), a == b, len({a, b})) for a in points for b in [*points, (1, b"")]]

    assert behaviour(ours) == behaviour(standard)
