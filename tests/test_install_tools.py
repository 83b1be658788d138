"""uv is told what pip has been told about where packages come from."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from samples import write

SCRIPT = runpy.run_path(Path(__file__).parent.parent / "scripts/install_tools.py")
CONFIG = """\
[global]
index-url = https://overruled.example/simple
extra-index-url =
    file:///one
    file:///two
cert = /global.pem
[install]
cert = /install.pem
[download]
no-index = true
"""


def test_the_settings_of_pip_reach_uv():
    pytest.importorskip("pip")
    environment = {name: value for name, value in os.environ.items() if name[:4] != "PIP_"}
    environment["PIP_CONFIG_FILE"] = write("pip.conf", CONFIG)
    environment["PIP_INDEX_URL"] = "https://mirror.example/simple?a=b"
    command = [sys.executable, "-m", "pip", "config", "list"]
    listing = subprocess.check_output(command, env=environment, text=True)
    flags, variables = SCRIPT["for_uv"](SCRIPT["pip_settings"](listing))
    assert flags[:3] == [
        "--index-url=https://mirror.example/simple?a=b",
        "--extra-index-url=file:///one",
        "--extra-index-url=file:///two",
    ]
    assert "--no-index" not in flags
    assert variables["SSL_CERT_FILE"] == "/install.pem"
