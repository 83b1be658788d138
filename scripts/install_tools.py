"""Install tokenmill with its test and lint extras: `install_tools.py [PACKAGE...]`.

pip compiles the core while uv, which is much quicker at it, installs all else. The PACKAGES are
installed without their dependencies.
"""

import ast
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PIP = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile"]
UV = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--python", sys.executable]
EXTRAS = ["test", "lint"]
# uv reads none of pip's settings. These are the ones that say where packages come from.
FLAGS = ["index-url", "extra-index-url", "find-links", "constraint", "trusted-host"]
FLAGS += ["only-binary", "no-binary"]
VARIABLES = {
    "cert": ["SSL_CERT_FILE"],
    "client-cert": ["SSL_CLIENT_CERT"],
    "proxy": ["HTTP_PROXY", "HTTPS_PROXY"],
    "timeout": ["UV_HTTP_TIMEOUT"],
    "default-timeout": ["UV_HTTP_TIMEOUT"],
}


def pip_settings(listing):
    """Return the settings that hold for `pip install`, from the output of `pip config list`."""
    entries = [line.split("=", 1) for line in listing.splitlines()]
    return {
        key.removeprefix(section): ast.literal_eval(value)
        for section in ("global.", "install.", ":env:.")  # each overrules those before it
        for key, value in entries
        if key.startswith(section)
    }


def for_uv(settings):
    """Return the flags and the environment variables that tell uv the same."""
    flags = [f"--{name}={value}" for name in FLAGS for value in settings.get(name, "").split()]
    flags.append("--index-strategy=unsafe-best-match")  # pip takes the best version of any index
    if settings.get("no-index", "").lower() in ("1", "true", "yes", "on"):
        flags.append("--no-index")
    variables = {
        variable: value for name, value in settings.items() for variable in VARIABLES.get(name, [])
    }
    return flags, variables


def install_with_uv(bare_packages):
    """Return whether that worked."""
    listing = subprocess.check_output([sys.executable, "-m", "pip", "config", "list"], text=True)
    flags, variables = for_uv(pip_settings(listing))
    extras = [f"--extra={name}" for name in EXTRAS]
    commands = [[*PIP, "uv"], [*UV, *flags, "--requirements=pyproject.toml", *extras]]
    commands += [[*UV, *flags, "--no-deps", package] for package in bare_packages]
    environment = os.environ | variables
    return all(subprocess.call(command, env=environment) == 0 for command in commands)


def main(bare_packages):
    os.chdir(ROOT)
    with subprocess.Popen([*PIP, "--no-deps", "--editable", "."]) as compiling:
        is_installed = install_with_uv(bare_packages)
    if compiling.returncode:
        sys.exit(compiling.returncode)
    if not is_installed:
        print("uv could not install the tools, so pip will.", file=sys.stderr)
        subprocess.check_call([*PIP, "--editable", f".[{','.join(EXTRAS)}]"])
        for package in bare_packages:
            subprocess.check_call([*PIP, "--no-deps", package])


if __name__ == "__main__":
    main(sys.argv[1:])
