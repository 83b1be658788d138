"""Race `tokenmill onmt-build-vocab` against OpenNMT-py's `onmt_build_vocab`, on Linux.

Both get the same config, and their counts and learned codes have to agree.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import islice, repeat
from pathlib import Path

from measure import ROOT, Contender, check, environment, race

JOINERS = "{'mode': 'aggressive', 'joiner_annotate': True}"
BPE = {
    "transforms": ["onmt_tokenize"],
    "share_vocab": True,
    "src_subword_type": "bpe",
    "src_onmttok_kwargs": JOINERS,
    "tgt_onmttok_kwargs": JOINERS,
}
JOBS = {
    "start": ("Start-up: count 2 lines", {"n_sample": 2, "num_threads": 1}),
    "count": ("Count", {}),
    "bpe": ("onmt_tokenize with BPE", BPE),
    "filter": ("BPE, then filtertoolong", BPE | {"transforms": ["onmt_tokenize", "filtertoolong"]}),
    "learn": ("Learn BPE, then count", BPE | {"learn_subwords": True}),
}


class Forking(Contender):
    """Its first run, the warm-up, adds up the memory of its processes."""

    def run(self, workers):
        if self.peak_mib:
            return super().run(workers)
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(self.command, **quiet) as process:
            while process.poll() is None:
                self.peak_mib = max(self.peak_mib, family_kib(process.pid) / 1024)
                time.sleep(0.01)
        return None


def family_kib(pid):
    """Of a process and its descendants. A page that several share counts once."""
    size = 0
    with suppress(OSError):
        size += sum(
            map(int, re.findall(r"\nPss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text()))
        )
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            size += sum(map(family_kib, children.read_text().split()))
    return size


def pairs_in(files):
    """Less those with an empty side, which only OpenNMT counts."""
    for source, target in zip(files[::2], files[1::2], strict=True):
        with source.open("rb") as sources, target.open("rb") as targets:
            for pair in zip(sources, targets, strict=True):
                if all(line.decode().strip() for line in pair):
                    yield [line.rstrip(b"\n") + b"\n" for line in pair]


def write_corpus(files, count, folder):
    """So many pairs, going through the files as often as that takes."""
    paths = folder / "corpus.src", folder / "corpus.tgt"
    pairs = (pair for again in repeat(files) for pair in pairs_in(again))
    with paths[0].open("wb") as sources, paths[1].open("wb") as targets:
        for source, target in islice(pairs, count):
            sources.write(source)
            targets.write(target)
    return {"corpus": {"path_src": str(paths[0]), "path_tgt": str(paths[1]), "weight": 1}}


def command_for(program, folder, keys):
    folder.mkdir()
    paths = {"save_data": "run", "src_vocab": "src", "tgt_vocab": "tgt"}
    if keys.get("learn_subwords"):
        paths["src_subword_model"] = "codes"
    keys = keys | {key: str(folder / name) for key, name in paths.items()}
    config = folder.with_suffix(".yaml")
    config.write_text(json.dumps(keys))
    return [*program, "-config", config]


def results_in(folder):
    """OpenNMT's workers change the order of ties, and it counts the empty token."""
    found = {path.name: path.read_bytes().split(b"\n") for path in folder.iterdir()}
    for name in found.keys() - {"codes"}:
        found[name] = sorted(line for line in found[name] if not re.fullmatch(rb"\t\d+", line))
    return found


def run_jobs(arguments, scratch):
    tokenmill = environment("tokenmill", f"{ROOT}[opennmt]").with_name("tokenmill")
    print("Installing OpenNMT-py", file=sys.stderr)
    subprocess.run([ROOT / "scripts/install_opennmt.sh"], check=True)
    programs = {
        "tokenmill": [tokenmill, "onmt-build-vocab"],
        "OpenNMT-py 3.5.1": [ROOT / ".venvs/opennmt/bin/onmt_build_vocab"],
    }
    data = write_corpus(arguments.files, arguments.pairs, scratch)
    base = {"data": data, "n_sample": -1, "num_threads": arguments.workers, "overwrite": True}
    learning = command_for(programs["tokenmill"], scratch / "model", base | JOBS["learn"][1])
    subprocess.run(learning, check=True, capture_output=True)
    for job in arguments.only or JOBS:
        title, keys = JOBS[job]
        model = {"src_subword_model": str(scratch / "model/codes")} if "transforms" in keys else {}
        folders = scratch / f"our_{job}", scratch / f"their_{job}"
        contenders = [
            Forking(name, command_for(program, folder, base | model | keys))
            for (name, program), folder in zip(programs.items(), folders, strict=True)
        ]
        race(title, contenders, arguments.rounds, arguments.workers, warm_up=True)
        ours, theirs = map(results_in, folders)
        sizes = ", ".join(f"{name} ({len(ours[name]) - 1:,} lines)" for name in sorted(ours))
        check(ours == theirs, f"both give the same {sizes}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+", metavar="SOURCE TARGET")
    parser.add_argument("--pairs", type=int, default=500_000)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=JOBS, action="append")
    arguments = parser.parse_args()
    if len(arguments.files) % 2 or not all(path.is_file() for path in arguments.files):
        parser.error("name a source file and a target file for each corpus")
    if not any(pairs_in(arguments.files)):
        parser.error("the files hold no pair")
    with tempfile.TemporaryDirectory() as scratch:
        run_jobs(arguments, Path(scratch))


if __name__ == "__main__":
    main()
