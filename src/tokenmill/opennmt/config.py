"""A build's options and corpora, and the checks that they fit together."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from tokenmill.errors import InputError
from tokenmill.frozen import frozen_value
from tokenmill.opennmt.features import SEPARATOR
from tokenmill.opennmt.options import CorpusOptions, Options

VALIDATION = "valid"  # the name of the corpus that is not counted
_MAX_WORKERS = 1024


@frozen_value
class Config:
    """All that a YAML file and the flags say, with each value in its option's type."""

    options: Options
    corpora: dict[str, CorpusOptions]
    transform_options: dict[str, dict[str, Any]]  # by transform; they override `options`
    given: dict[str, Any]  # every key, as it was written

    @property
    def transforms(self) -> list[str]:
        """The names of the transforms that any corpus uses, in the order of first use."""
        names = (name for corpus in self.corpora.values() for name in corpus.transforms)
        return list(dict.fromkeys(names))

    @property
    def data_folder(self) -> Path:
        """The folder for samples and learned models. Only in Eole is `save_data` itself one."""
        save_data = self.options.save_data
        return Path(save_data if self.options.eole else os.path.dirname(save_data))

    def options_for(self, transform: str) -> Options:
        """Return the options as one transform sees them."""
        return replace(self.options, **self.transform_options.get(transform, {}))

    def with_options(self, transform: str, **values: Any) -> "Config":
        """Return a copy in which some options are changed for one transform."""
        changed = self.transform_options.get(transform, {}) | values
        return replace(self, transform_options=self.transform_options | {transform: changed})


def check_config(config: Config) -> None:
    """Refuse a config that cannot be built. One that is only saved need not pass."""
    options = config.options
    if not (options.share_vocab or options.tgt_vocab):
        raise InputError("tgt_vocab is required", "Set it, or set share_vocab.")
    if options.n_sample < 1 and options.n_sample != -1:
        raise InputError(
            f"n_sample cannot be {options.n_sample}", "Give a number of lines, or -1 for all."
        )
    if not 1 <= options.num_threads <= _MAX_WORKERS:
        raise InputError(
            f"num_threads cannot be {options.num_threads}", f"Give 1 to {_MAX_WORKERS:,}."
        )
    if all(name == VALIDATION for name in config.corpora):
        raise InputError("data has no corpus to count", f"One called {VALIDATION} is left out.")
    _check_features(config)


def _check_features(config: Config) -> None:
    options = config.options
    if options.default_features and len(options.default_features) != options.n_src_feats:
        raise InputError(
            f"src_feats_defaults {options.src_feats_defaults!r} does not fit "
            f"n_src_feats {options.n_src_feats}",
            f"Give a value for each feature, with {SEPARATOR} between them.",
        )
    for name, corpus in config.corpora.items():
        if options.n_src_feats and "inferfeats" not in corpus.transforms:
            raise InputError(
                f"corpus {name} lacks the transform inferfeats",
                "Training needs it for source features; list it after the tokenizer.",
            )
