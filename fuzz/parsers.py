"""Fuzz one of `targets.TARGETS`, guided by coverage: `parsers.py NAME SECONDS`.

It goes on after an exception, and reports the first from each place at the end.
"""

import gc
import os
import random
import sys
import tempfile
import time
import traceback
from contextlib import suppress
from pathlib import Path
from types import FunctionType

import atheris

import targets

CRASHES = Path(__file__).resolve().parent.parent / "build"
SOURCE = os.path.dirname(targets.tokenmill.__file__)


def instrument(name):
    """Atheris's import hook does not see an editable install, so this goes by what is loaded."""
    targets.attempt(name, b"")
    for _ in range(50):
        with suppress(Exception):
            targets.attempt(name, random.randbytes(80))
    for item in gc.get_objects():
        if type(item) is FunctionType and item.__code__.co_filename.startswith(SOURCE):
            atheris.instrument_func(item)


def main(name, seconds):
    findings, runs = set(), 0

    def attempt(data):
        nonlocal runs
        runs += 1
        try:
            targets.attempt(name, data)
        except BaseException as error:  # a panic in Rust is no Exception
            if isinstance(error, KeyboardInterrupt):
                raise
            ours = [f for f in traceback.extract_tb(error.__traceback__) if SOURCE in f.filename]
            if (place := (type(error), *(f[:2] for f in ours[-1:]))) not in findings:
                findings.add(place)
                print(f"FINDING attempt({name!r}, bytes.fromhex({data[:80].hex()!r}))", flush=True)
                traceback.print_exc(-4, sys.stdout)
        if time.monotonic() > end:
            print(f"{name}: {len(findings)} findings in {runs:,} runs", flush=True)
            scratch.cleanup()
            os._exit(bool(findings))  # libFuzzer never returns

    CRASHES.mkdir(exist_ok=True)
    crashes = f"-artifact_prefix={CRASHES}/"
    os.chdir((scratch := tempfile.TemporaryDirectory()).name)
    os.fsync = lambda descriptor: None
    instrument(name)
    end = time.monotonic() + float(seconds)
    Path("seeds").mkdir()
    for seed in range(200):
        Path("seeds", str(seed)).write_bytes(random.randbytes(80))
    options = ["seeds", "-max_len=80", "-len_control=0", "-timeout=120", "-verbosity=0", crashes]
    atheris.Setup([sys.argv[0], *options], attempt)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
