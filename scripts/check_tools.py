"""Say plainly what this machine lacks to build tokenmill. It has to run on old Pythons too."""

import importlib.util
import os
import shutil
import sys
import sysconfig


def missing():
    if sys.version_info < (3, 11):  # noqa: UP036
        return "Python 3.11 or later. Name one, as in: make PYTHON=python3.12"
    compilers = os.environ.get("CXX", "").split()[:1] or ["c++", "g++", "clang++"]
    if not any(map(shutil.which, compilers)):
        return "a C++ compiler. Debian, Ubuntu: apt install g++. macOS: xcode-select --install."
    if not os.path.exists(os.path.join(sysconfig.get_path("include"), "Python.h")):
        return "Python's headers. Debian, Ubuntu: apt install python3-dev."
    if not importlib.util.find_spec("ensurepip"):
        return "Python's venv module. Debian, Ubuntu: apt install python3-venv."
    return None


if __name__ == "__main__":
    sys.exit(missing() and "tokenmill needs " + missing())
