"""The process around a command: signals, error messages and exit codes."""

import atexit
import gc
import io
import os
import signal
import sys
import warnings
from typing import NoReturn

from tokenmill.cli.parser import parse
from tokenmill.cli.streams import set_up_streams
from tokenmill.errors import TokenmillError
from tokenmill.recipe.functions import has_users_modules
from tokenmill.terminal.style import RED, YELLOW, notice, printable

_SIGNALLED = 128  # a shell adds the signal's number to this for the exit code
_SIGPIPE = 13  # which Windows does not define


def main(*, exit_quickly: bool = False) -> NoReturn:
    """Set up the process, run its command line, and exit.

    A program of the user's that calls this gets Python's whole exit, unless it asks for the quick
    one: it may have files to flush, or catch `SystemExit` and end with a code of its own.
    """
    set_up_streams()
    # Nothing here multiplies matrices, and starting those threads slows NumPy's import.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports and vocabularies make many objects and few cycles.
    gc.set_threshold(200_000)
    signal.signal(signal.SIGTERM, _terminate)
    warnings.showwarning = _show_warning
    quick_exit = _QuickExit()
    atexit.register(quick_exit)  # first, so that it runs after all that libraries register
    code = run(sys.argv[1:])
    if code > _SIGNALLED:
        # All is tidied up, but a thread may be stuck in another library's long call.
        sys.stderr.flush()
        os._exit(code)
    # A user's modules may hold files that only Python's exit flushes.
    if (exit_quickly or _is_main_program()) and not has_users_modules():
        quick_exit.code = code
    sys.exit(code)


def _is_main_program() -> bool:
    """Tell whether Python was started on the `tokenmill` script, or with `-m tokenmill`."""
    folder, name = os.path.split(getattr(sys.modules["__main__"], "__file__", None) or "")
    if name == "__main__.py":  # which is also what the launcher holds on Windows
        name = os.path.basename(folder)
    return name in ("tokenmill", "tokenmill.exe")


class _QuickExit:
    """Ends the process before Python takes every module apart, which is slow and of no use."""

    def __init__(self) -> None:
        self.code: int | None = None  # None leaves the exit to Python
        self._program = sys.modules["__main__"]

    def __call__(self) -> None:
        # A program that has run ours through `runpy` is the main one again by now.
        if self.code is not None and sys.modules["__main__"] is self._program:
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(self.code)


def _show_warning(message: Warning | str, *location: object, **more: object) -> None:
    """Print a warning as one line, without the place in the code that issued it."""
    notice("warning", YELLOW, str(message), sys.stderr)


def _terminate(number: int, frame: object) -> None:
    """Handle SIGTERM like Ctrl-C, so that the job cleans up after itself."""
    raise KeyboardInterrupt(number)


def run(arguments: list[str]) -> int:
    """Run one command line, and return its exit code."""
    try:
        command, values = parse(arguments)
        from tokenmill.cli.commands import execute  # only now, so that help is quick
        from tokenmill.recipe.respelling import keeping_flags

        with keeping_flags():
            execute(command, values)
        sys.stdout.flush()
    except TokenmillError as error:
        return _fail(error.problem, error.remedy, error.exit_code)
    except MemoryError:
        return _fail("out of memory", "Use less text, or a pattern that splits it into words.", 1)
    except KeyboardInterrupt as interrupt:
        print("interrupted", file=sys.stderr)
        number = interrupt.args[0] if interrupt.args else signal.SIGINT
        return _SIGNALLED + int(number)
    except BrokenPipeError:  # the reader has seen enough, as `head` does
        return _SIGNALLED + _SIGPIPE
    except OSError as error:  # the files' errors have been put into words, so this is stdout's
        sys.stdout = io.StringIO()  # or Python would try to flush it again at exit
        return _fail(str(error), "Check where the results are sent.", 1)
    return 0


def _fail(problem: str, remedy: str, exit_code: int) -> int:
    """Print an error and its remedy, and return the exit code."""
    notice("error", RED, problem, sys.stderr)
    if remedy:
        print(f"  {printable(remedy)}", file=sys.stderr)
    return exit_code
