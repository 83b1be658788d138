"""Stop a small job at each of its file operations in turn, run it again, and check the folder.

    python every_stop.py kill|full fresh|overwrite|url SEED STRIDE

With a STRIDE of 3, it stops at every third operation. It prints the number of the last stop.
Each stopped job is a fork of this process, which has no threads.
"""

import errno
import os
import random
import resource
import shutil
import signal
import sys
import tempfile
import traceback
import warnings
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import tokenmill
from samples import json_lines, prose, write
from sizes import set_sizes
from tokenmill.storage import retry

CHANGES = {"os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.truncate", "os.utime", "fsync"}
NOT_STOPPED, FAILED, SURVIVED, BROKEN = 10, 11, 12, 13  # a fork's exit codes


class Saboteur:
    """Counts file operations, and at one of them kills the process or fills the disk for good."""

    def __init__(self, kind, step):
        self.kind, self.steps_left, self.has_struck = kind, step, False

    def hear(self, event, details):
        is_opening = event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)
        if not (is_opening or event in CHANGES):
            return
        if self.has_struck and self.kind == "full" and (is_opening or event == "os.mkdir"):
            raise self.no_space()
        if self.is_due():
            if self.kind == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            self.stop_writes()
            raise self.no_space()
        if is_opening and self.is_due():  # the next write, which no audit event tells of
            self.stop_writes()

    def is_due(self):
        self.steps_left -= 1
        self.has_struck |= self.steps_left == 0
        return self.steps_left == 0

    def stop_writes(self):
        """Let a file take one byte. Then the system kills the writer, or gives it an error."""
        resource.setrlimit(resource.RLIMIT_FSIZE, (1, 1))

    def no_space(self):
        return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def run_stopped(job, kind, step):
    """Run the job in a fork that is stopped at a step. Returns its exit code."""
    if pid := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    code = BROKEN
    try:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if kind == "kill" else signal.SIG_IGN)
        tempfile.tempdir = os.path.abspath("temp")  # where any leftover will be seen
        saboteur = Saboteur(kind, step)
        sys.addaudithook(saboteur.hear)
        job()
        code = SURVIVED if saboteur.has_struck else NOT_STOPPED
    except tokenmill.OutputError as error:
        code = FAILED if "cannot be written" in str(error) else BROKEN
        if code == BROKEN:
            traceback.print_exc()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(code)


def tree(folder):
    """Every file's content, and None for every subfolder."""
    return {
        str(path.relative_to(folder)): path.read_bytes() if path.is_file() else None
        for path in Path(folder).rglob("*")
    }


def visible(folder):
    return {name: data for name, data in tree(folder).items() if not name.startswith(".")}


def passes_verify(output):
    try:
        tokenmill.verify(output)
    except tokenmill.InputError:
        return False
    return True


def random_options(rng):
    options = {"format": rng.choice(["bin", "llmc", "megatron", "datatrove", "olmo"])}
    options |= rng.choice([{"val_fraction": 0.2}, {"val_tokens": 200}])
    return options | rng.choice([{}, {}, {"shuffle": True}, {"pack": 64}])


def prepare(place, seed):
    """Make the inputs and any earlier output. Returns the job, as a function of its output."""
    rng = random.Random(seed)
    documents = [text[:150] for text in prose(16, seed=seed)]
    write("new.jsonl", json_lines(documents))
    write("old.jsonl", json_lines([text.upper() for text in documents]))
    tokenmill.train("new.jsonl", "tokenizer", vocab_size=257)
    shared = {"shard_tokens": 1100, "workers": 1, "temp_dir": "temp"}
    options = shared | random_options(rng)
    if place != "overwrite":
        return lambda output: tokenmill.encode("new.jsonl", "tokenizer", output, **options)
    # The earlier data set has more shards, and the only copy of the tokenizer.
    earlier = options | {
        "shard_tokens": 650,
        "format": rng.choice([options["format"], "datatrove"]),
    }
    tokenmill.encode("old.jsonl", "tokenizer", "earlier", **earlier)
    return lambda output: tokenmill.encode("new.jsonl", "out", output, overwrite=True, **options)


def main(kind, place, seed, stride):
    warnings.simplefilter("ignore")
    set_sizes(SimpleNamespace(setattr=setattr), task_bytes=1500, checkpoint_seconds=0)
    os.fsync = lambda descriptor: sys.audit("fsync")  # only a power cut could tell
    retry.WAITS[:] = []
    os.mkdir("temp")
    job = prepare(place, int(seed))
    output = Path("out").absolute().as_uri() if place == "url" else "out"

    def start_afresh():
        shutil.rmtree("out", ignore_errors=True)
        if place == "overwrite":
            shutil.copytree("earlier", "out")

    start_afresh()
    earlier = tree("out")
    job(output)
    whole = tree("out")
    assert sum("train" in name for name in whole) >= 4

    for step in count(1, int(stride)):
        start_afresh()
        code = run_stopped(lambda: job(output), kind, step)
        if code == NOT_STOPPED:
            print(step - int(stride))
            return
        stopped = (-signal.SIGKILL, -signal.SIGXFSZ) if kind == "kill" else (FAILED,)
        assert code in (*stopped, SURVIVED), (step, code)
        is_finished = visible("out") == whole
        is_as_before = place == "overwrite" and visible("out") == earlier
        assert passes_verify(output) == (is_finished or is_as_before), (step, tree("out").keys())
        assert is_finished or code != SURVIVED, step
        try:
            job(output)
        except tokenmill.OutputError as error:
            assert is_finished and "already exists" in str(error), (step, error)
        assert tree("out") == whole, (step, tree("out").keys() ^ whole.keys())
        assert os.listdir("temp") == [], (step, tree("temp").keys())


if __name__ == "__main__":
    main(*sys.argv[1:])
