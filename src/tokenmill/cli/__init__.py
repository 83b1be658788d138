"""The command line: parse, call, print."""

from tokenmill.cli.process import main

__all__ = ["main"]
