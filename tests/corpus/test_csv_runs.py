"""The core's runs of CSV rows give what the csv module gives for each row alone."""

import io
import math
import random
from functools import partial

import pytest

from samples import write
from tokenmill import InputError
from tokenmill.corpus.opening import open_corpus
from tokenmill.corpus.readers import csv_rows
from tokenmill.corpus.readers.csv_runs import CsvText
from tokenmill.corpus.records import Records
from tokenmill.recipe.read_options import Source
from tokenmill.recipe.schema import Recipe
from tokenmill.runtime.resources import Resources
from tokenmill.runtime.sizes import Sizes
from tokenmill.runtime.workers import Workers
from tokenmill.text.rules import TextRules

LINE_ENDS = ["\n", "\r\n", "\r"]
PLAIN = ["a", "b c", " ", "é", "NA", "text", "\\", "x" * 70, "y" * 210]
SPECIAL = ['"', '""', '\\"', ",", "\t", *LINE_ENDS]


def random_table(rng):
    """A table in some dialect with some faults, and the options to read it with."""
    delimiter = rng.choice(",,\t; ")
    quoting = rng.choice(["double", "double", "backslash", "none"])
    between = delimiter + " " * (rng.random() < 0.2)
    quotes_all = rng.random() < 0.3
    faults = rng.choice([0, 0.03, 0.2])
    line_ends = rng.choice([["\n"], ["\r\n"], LINE_ENDS])
    names = rng.choice([["text"], ["id", "text"], ["text", "id", "lang"], ["id", "text", ""]])

    def written(cell):
        needs_quotes = any(sign in cell for sign in f'"\r\n{delimiter}')
        is_null = cell == "NA" and rng.random() < 0.5
        if quoting == "none" or is_null or not (quotes_all or needs_quotes):
            return cell
        if quoting == "double":
            return '"' + cell.replace('"', '""') + '"'
        return '"' + cell.replace("\\", rng.choice(["\\\\"] * 9 + ["\\"])).replace('"', '\\"') + '"'

    lines = [between.join(map(written, names))]
    for number in range(rng.randint(1, 40)):
        parts = PLAIN + SPECIAL * (number > 8 and (quoting != "none" or rng.random() < faults))
        width = len(names) + (rng.random() < faults) * rng.choice([-1, 1, 2])
        cells = ["".join(rng.choices(parts, k=rng.randint(0, 3))) for _ in range(width)]
        if rng.random() < faults / 2:
            cells = rng.choice([names, names[::-1], [*names, "more"], []])
        line = between.join(map(written, cells))
        if rng.random() < faults:
            at = rng.randint(0, len(line))
            line = line[:at] + rng.choice(SPECIAL) + line[at:]
        lines.append(line)
    text = "".join(line + rng.choice(line_ends) for line in lines)
    options = {
        "quoting": rng.choice([quoting, "auto"]),
        "delimiter": rng.choice([delimiter, "auto"]) if delimiter != " " else delimiter,
        "text_field": rng.choice([("text",), tuple(filter(None, names))]),
    }
    return text[: rng.choice([None, -1])], options


def all_that_is_read(task_bytes, options):
    recipe = Recipe(**options)
    seen = []
    with Workers(1) as workers:
        resources = Resources(workers, sizes=Sizes(task_bytes=task_bytes))
        try:
            corpus = open_corpus([Source("", ("a.csv",))], recipe, TextRules.of(recipe), resources)
            for task in corpus.sources[0].tasks(lambda: math.inf):
                seen += map(facts_of, task.read())
        except InputError as error:
            seen.append(str(error))
    return seen


def facts_of(item):
    if not isinstance(item, Records):
        return item
    return (
        {name: (each.kinds.tolist(), list(each.values)) for name, each in item.fields.items()},
        [str(item.locate(index, 0)) for index in range(item.count)],
        item.locate_all().numbers.tolist(),
        item.errors,
        item.kept.tolist(),
        item.warning,
    )


@pytest.mark.parametrize("rounds", [30, pytest.param(1000, marks=pytest.mark.slow)])
def test_runs_give_what_single_rows_do(rounds, either_path, monkeypatch):
    rng = random.Random(either_path)
    monkeypatch.setattr(csv_rows, "SAMPLE_BYTES", 40)
    next_run = CsvText.next_run
    rows_in_runs = 0

    def counted(*arguments):
        nonlocal rows_in_runs
        run = next_run(*arguments)
        rows_in_runs += run.rows if run else 0
        return run

    for _ in range(rounds):
        text, options = random_table(rng)
        write("a.csv", text)
        monkeypatch.setattr(csv_rows, "LONG_ROW_BYTES", rng.choice([100, 1 << 22, 1 << 22]))
        read = partial(all_that_is_read, rng.choice([5, 300, 1000, 1 << 22]), options)
        monkeypatch.setattr(CsvText, "next_run", lambda *_: None)
        expected = read()
        monkeypatch.setattr(CsvText, "next_run", counted)
        assert read() == expected, (text, options)
    assert rows_in_runs > 5 * rounds


def test_lines_are_those_of_a_text_file(either_path, monkeypatch):
    rng = random.Random(1)
    for _ in range(300):
        data = "".join(rng.choices(["a", "é" * 40, *LINE_ENDS], k=rng.randint(0, 12))).encode()
        limit = rng.choice([1, 2, 3, 81, 1000])
        monkeypatch.setattr(csv_rows, "LONG_ROW_BYTES", limit)
        file = io.TextIOWrapper(io.BytesIO(data), "latin-1", newline="")
        lines = CsvText(io.BytesIO(data), rng.choice([1, 5, 1000])).lines()
        assert list(lines) == list(iter(partial(file.readline, limit), ""))
