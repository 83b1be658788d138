"""A build as the command line and Python run it: the same work, told in two ways."""

import json
import sys
import warnings
from typing import Any

from tokenmill.errors import TokenmillWarning
from tokenmill.opennmt.job import Build
from tokenmill.output import PathLike
from tokenmill.terminal.report import print_summary
from tokenmill.terminal.style import YELLOW, notice


def run_command(values: dict[str, Any]) -> None:
    build, as_json = Build(), values.pop("json", False)
    try:
        build.run(values.pop("config", None), values)
    finally:
        for message in build.summary.warnings:
            notice("warning", YELLOW, message, sys.stderr)
    if as_json:
        print(json.dumps(build.summary.to_dict()))
    elif not build.is_quiet:
        print_summary(build.summary, sys.stdout)


def onmt_build_vocab(
    config: PathLike | None = None, **options: object
) -> dict[str, dict[str, int]]:
    """Build the vocabularies of an OpenNMT-py or Eole config, whose keys `options` beat.

    Returns each file's tokens and counts in order, under `src_vocab`, `tgt_vocab`,
    `src_vocab_feat0` and so on.
    """
    build = Build()
    vocabularies = build.run(config, {"quiet": True} | options)
    for message in build.summary.warnings:
        warnings.warn(message, TokenmillWarning, stacklevel=2)
    if not build.is_quiet:
        print_summary(build.summary, sys.stdout)
    return vocabularies
