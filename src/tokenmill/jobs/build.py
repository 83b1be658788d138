"""Training a tokenizer on a corpus, then encoding that corpus with it."""

from tokenmill.corpus.spool import Spool
from tokenmill.dataset.reader import TokenDataset
from tokenmill.jobs.count import COUNTING, count_batches
from tokenmill.jobs.encode import ENCODING, choose_separator, dataset_output, write_dataset
from tokenmill.jobs.run import Run
from tokenmill.jobs.train import learn, training_rules
from tokenmill.models.byte_alphabet import spell
from tokenmill.output import PathLike


def run_build(run: Run, output: PathLike) -> TokenDataset:
    rules = training_rules(run.recipe)
    sure_tokens = [*spell(bytes(range(256))), *rules.specials]
    separator = choose_separator(run, rules.eos, sure_tokens, rules.specials)
    with dataset_output(run, output) as stage:
        corpus = run.corpus(rules)
        batches = corpus.batches(run.workers, run.progress, COUNTING)
        if corpus.size is None:
            spool = Spool(stage / "spool")
            batches, again = spool.record(batches), spool.replay(run.progress, ENCODING)
        else:
            again = corpus.batches(run.workers, run.progress, ENCODING)
        tokenizer = learn(run, count_batches(run, batches, rules), rules)
        write_dataset(run, corpus, again, tokenizer, separator, stage)
    return TokenDataset(output)
