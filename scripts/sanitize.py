"""Run the native core's tests under GCC's sanitizers: `sanitize.py address,undefined thread`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import nanobind

ROOT = Path(__file__).resolve().parent.parent
TESTS = {
    "address,undefined": (
        "native_text splitting concurrency tokenizer training models counts layouts "
        "byte_level_families sentencepiece_families tokenizer_files parity "
        "near_dedup decontaminate cleaning unigram_lattice syllables merge_rounds "
        "json csv_runs tables packing recognizing offsets extend superwords onmt_shortcuts"
    ),
    # Those in which threads share something of the core's.
    "thread": (
        "concurrency counts dataset unigram_lattice syllables merge_rounds "
        "sentencepiece_families near_dedup decontaminate csv_runs"
    ),
}
RUNTIMES = {"address,undefined": "libasan.so", "thread": "libtsan.so"}
# The tests that start a process or fork would run it with the runtime half set up.
SKIPPED = "not fork and not interpreters and not ctrl_c and not kill"
OPTIONS = {
    "ASAN_OPTIONS": "detect_leaks=0",  # Python itself frees little at exit
    "UBSAN_OPTIONS": "print_stacktrace=1",
    # The other libraries are not built for it, so their locks are invisible. And PyArrow takes
    # more locks before a fork than the search for deadlocks has room for.
    "TSAN_OPTIONS": "halt_on_error=1 detect_deadlocks=0 ignore_noninstrumented_modules=1",
    "PYTHONMALLOC": "malloc",
}
# An editable install's import hook would find the usual core.
RUNNER = """
import importlib.util, os, sys, pytest, tokenmill
del os.environ["LD_PRELOAD"]  # the processes that a test starts have the usual core
spec = importlib.util.spec_from_file_location("tokenmill._native", sys.argv[1])
sys.modules[spec.name] = tokenmill._native = importlib.util.module_from_spec(spec)
spec.loader.exec_module(tokenmill._native)
sys.exit(pytest.main(sys.argv[2:]))
"""


def build(kind):
    folder = ROOT / "build" / f"sanitize-{kind.partition(',')[0]}"
    flags = f"-O1 -g1 -fsanitize={kind} -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS"
    settings = {
        "CMAKE_CXX_COMPILER": "g++",
        "CMAKE_CXX_FLAGS": flags,
        "Python_EXECUTABLE": sys.executable,
        "nanobind_DIR": nanobind.cmake_dir(),
    }
    defines = [f"-D{name}={value}" for name, value in settings.items()]
    subprocess.run(["cmake", "-S", ROOT, "-B", folder, *defines], check=True)
    subprocess.run(["cmake", "--build", folder, "--parallel", str(os.cpu_count())], check=True)
    return next(folder.glob("_native*.so"))


def library(name):
    return subprocess.check_output(["g++", f"-print-file-name={name}"], text=True).strip()


def main(kinds):
    if not shutil.which("cmake"):
        sys.exit("This needs CMake: pip install cmake")
    for kind in kinds:
        tests = [next(ROOT.glob(f"tests/*/test_{name}.py")) for name in TESTS[kind].split()]
        command = [sys.executable, "-c", RUNNER, build(kind), "-q", "--capture=sys", "-k", SKIPPED]
        # The C++ library has to be there when the runtime looks for the function that throws.
        preload = f"{library(RUNTIMES[kind])} {library('libstdc++.so')}"
        environment = os.environ | OPTIONS | {"LD_PRELOAD": preload}
        subprocess.run([*command, *tests], cwd=ROOT, env=environment, check=True)


if __name__ == "__main__":
    main(sys.argv[1:])
