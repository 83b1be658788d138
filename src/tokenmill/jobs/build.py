"""Training a tokenizer on a corpus, then encoding that corpus with it."""

from collections.abc import Iterable

from tokenmill.corpus.batch import Batch
from tokenmill.corpus.choosing.sampling import sample_batches
from tokenmill.corpus.spool import Spool, within_limit
from tokenmill.dataset.manifest import MANIFEST_FILE
from tokenmill.dataset.reader import TokenDataset
from tokenmill.formats import hf_writer
from tokenmill.formats.locate import DATASET_SUBFOLDER
from tokenmill.jobs.count import COUNTING, count_batches
from tokenmill.jobs.encode import (
    ENCODING,
    check_start_token,
    choose_separator,
    dataset_output,
    encoder_for,
    write_dataset,
)
from tokenmill.jobs.export import exported_names
from tokenmill.jobs.run import Run
from tokenmill.jobs.tracking import track
from tokenmill.jobs.train import learn, training_rules
from tokenmill.models.byte_alphabet import spell
from tokenmill.output import PathLike, output_path


def run_build(run: Run, output: PathLike) -> TokenDataset:
    rules = training_rules(run)
    check_start_token(run, run.recipe.bos)
    sure_tokens = [
        *(spell(bytes(range(256))) if run.recipe.model == "bpe" else ()),
        *rules.specials,
    ]
    separator = choose_separator(run, rules.eos, sure_tokens, rules.specials)
    files = [*exported_names(run.recipe), *hf_writer.FILES]
    with dataset_output(run, output, rules, files) as (stage, corpus):
        spool = None if corpus.is_cheap_to_reread else Spool(stage / "spool")
        batches: Iterable[Batch] = corpus.batches(run.workers, run.progress, COUNTING)
        batches = spool.record(batches) if spool else batches
        if run.recipe.train_sample < 1:
            batches = sample_batches(batches, run.recipe.seed, run.recipe.train_sample)
        tokenizer = learn(run, count_batches(run, batches, rules), rules, stage / DATASET_SUBFOLDER)

        encoder, limit = encoder_for(run, tokenizer, separator)
        if spool:
            batches = spool.replay(run.progress, ENCODING)
            batches = within_limit(batches, limit, corpus, run.workers) if limit else batches
        else:
            batches = corpus.batches(run.workers, run.progress, ENCODING, limit)
        write_dataset(run, corpus, batches, encoder, stage)
    folder = output_path(output)
    track(
        run,
        tokenizer,
        [
            folder / name
            for name in run.summary.files
            if name.startswith((DATASET_SUBFOLDER, MANIFEST_FILE))
        ],
    )
    return TokenDataset(output)
