"""The process around a command: signals, error messages and exit codes."""

import gc
import io
import os
import signal
import sys
import warnings
from typing import NoReturn

from tokenmill.cli.parser import parse
from tokenmill.errors import TokenmillError
from tokenmill.terminal.style import RED, YELLOW, notice, printable


def main() -> NoReturn:
    # Nothing here multiplies matrices, and starting those threads slows NumPy's import.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports and vocabularies make many objects and few cycles.
    gc.set_threshold(200_000)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    warnings.showwarning = lambda message, *_, **__: notice(
        "warning", YELLOW, str(message), sys.stderr
    )
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.exit(run(sys.argv[1:]))


def run(arguments: list[str]) -> int:
    """Run one command line, and return its exit code."""
    try:
        command, values = parse(arguments)
        from tokenmill.cli.commands import execute  # only now, so that help is quick

        execute(command, values)
        sys.stdout.flush()
    except TokenmillError as error:
        return _fail(error.problem, error.remedy, error.exit_code)
    except MemoryError:
        return _fail("out of memory", "Use less text, or a pattern that splits it into words.", 1)
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # The reader has seen enough, as `head` does. Python would try to flush again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    return 0


def _fail(problem: str, remedy: str, exit_code: int) -> int:
    notice("error", RED, problem, sys.stderr)
    if remedy:
        print(f"  {printable(remedy)}", file=sys.stderr)
    return exit_code
