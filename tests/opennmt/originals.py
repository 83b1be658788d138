"""Runs in OpenNMT's own environment, and answers requests as lines of JSON.

One process serves them all, because importing torch takes seconds.
"""

import json
import multiprocessing.pool
import os
import signal
import sys
import traceback
import types
import urllib.request

import fasttext

SECONDS_PER_JOB = 120


def opennmt(config):
    from onmt.bin import build_vocab

    build_vocab.build_vocab_main(build_vocab._get_parser().parse_known_args(["-config", config])[0])


def eole(config):
    import eole
    import yaml

    if "eole.bin" not in sys.modules:  # it would import every tool, and all that they need
        tools = sys.modules["eole.bin"] = types.ModuleType("eole.bin")
        tools.__path__ = [os.path.join(eole.__path__[0], "bin")]
        tools.BaseBin, tools.register_bin = object, lambda name: lambda tool: tool
    from eole.bin.run import build_vocab

    with open(config) as file:
        build_vocab.build_vocab_main(build_vocab.BuildVocabConfig(**yaml.safe_load(file)))


def training_parser():
    from onmt import opts
    from onmt.utils.parse import ArgumentParser

    parser = ArgumentParser()
    opts.train_opts(parser)
    return parser


def load_for_training(config):
    """The tokens of each vocabulary, by id."""
    from onmt.train_single import prepare_transforms_vocabs
    from onmt.transforms import get_transforms_cls

    parser = training_parser()
    options = parser.parse_known_args(["-config", config, "-n_sample", "0"])[0]
    parser.validate_prepare_opts(options)
    vocabs = prepare_transforms_vocabs(options, get_transforms_cls(options._all_transform))
    return [v.ids_to_tokens for v in (vocabs["src"], vocabs["tgt"], *vocabs.get("src_feats", ()))]


def option_names(_):
    from onmt.bin import build_vocab

    parsers = build_vocab._get_parser(), training_parser()
    return [
        [a.option_strings[0].lstrip("-") for a in p._actions if a.dest != "help"] for p in parsers
    ]


def leave_pool(pool, error, *_):
    """A worker that is killed may not have sent its last sample, and then the builder hangs."""
    pool.terminate() if error else pool.close()
    pool.join()


def give_up(*_):
    raise TimeoutError


def main(language_model):
    multiprocessing.pool.Pool.__exit__ = leave_pool
    signal.signal(signal.SIGALRM, give_up)
    # `clean` downloads a model into its package, unless it is given this one instead.
    urllib.request.urlretrieve = lambda *_: None
    identifier = fasttext.load_model(language_model)
    # With NumPy 2, fastText takes only lists of texts.
    fasttext.load_model = lambda _: types.SimpleNamespace(
        predict=lambda text, k: [part[0] for part in identifier.predict([text], k)]
    )
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for line in sys.stdin:
        job, folder, argument = json.loads(line)
        os.chdir(folder)
        signal.alarm(SECONDS_PER_JOB)
        try:
            answer = {"result": globals()[job](argument)}
        except (Exception, SystemExit):
            answer = {"error": traceback.format_exc()}
        signal.alarm(0)
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
