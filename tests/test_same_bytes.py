"""Every job of the matrix gives the bytes that it gave in earlier releases, however it is run."""

import contextlib
import json
import shutil

import pytest

import matrix
from repeats import covering, quick_and_slow
from sizes import shrink_everything
from stand_in_cluster import StandIn
from tokenmill.cli.process import run

COMMAND_LINES = matrix.command_lines()
DIGESTS = json.loads((matrix.STORED / "matrix.json").read_text())


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("matrix")
    with contextlib.chdir(folder):
        matrix.write_inputs()
        assert run(["count", "in", "-o", "counts.parquet", "--quiet"]) == 0
        for model, options in matrix.MODELS.items():
            assert run(["train", "in", "-o", model, "--quiet", *options.split()]) == 0
        for style in matrix.FOREIGN:
            shutil.copytree(matrix.STORED / f"dataset-2-{style}/tokenizer", style)
    return folder


def settings_for(number, line, monkeypatch):
    """The cases take turns: one thread, several threads on small tasks, and a cluster."""
    if number % 3 == 0:
        return ["--workers", 1]
    shrink_everything(monkeypatch)
    is_local = line.startswith(("report", "extend", "prune")) or "--superwords" in line
    if number % 3 == 1 or is_local:
        return ["--workers", 3]
    monkeypatch.setattr("tokenmill.runtime.cluster.Cluster", StandIn)
    return ["--cluster", "stand-in"]


def features_of(number, line):
    """Each word of a command line, with the command and with the way in which it is run."""
    words = line.split()
    return {(word, other) for word in words for other in (words[0], number % 3)}


QUICK = covering([features_of(*case) for case in enumerate(COMMAND_LINES)])


@quick_and_slow("number", sorted(QUICK), [n for n in range(len(COMMAND_LINES)) if n not in QUICK])
def test_the_output_is_that_of_earlier_releases(number, inputs, cli, monkeypatch):
    shutil.copytree(inputs, ".", dirs_exist_ok=True)
    line = COMMAND_LINES[number]
    outputs = {"report": [], "count": ["-o", "out/counts.parquet"]}
    output = outputs.get(line.split()[0], ["-o", "out"])
    result = cli(*line.split(), *output, "--json", *settings_for(number, line, monkeypatch))
    if DIGESTS[line] is None:  # a few draws leave no document, or none within their budget
        assert result.returncode == 1, line
        return
    assert result.returncode == 0, f"{line}\n{result.stderr}"
    digests = [matrix.digest_of_files("out"), matrix.digest_of_summary(result.stdout)]
    assert digests == DIGESTS[line], line
