"""The table of commands, which serves both the command line and the Python functions.

The table only names each job, since importing them all would take longer than a small job runs.
The options that each command takes are in `tokenmill.recipe.groups`.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tokenmill.catalog import Catalog
from tokenmill.recipe.groups import COUNT_TOKENS


class Command(NamedTuple):
    """A command's job, and what its help says of it."""

    job: str | None  # the function that does the work, as `.module:function` in this package
    purpose: str
    usage: str  # the arguments that follow the command's name
    examples: Sequence[str]


COMMANDS = {
    "build": Command(
        job=".build:run_build",
        purpose="train a tokenizer, then encode the same text with it",
        usage="INPUT... -o DIR",
        examples=[
            "build corpus.jsonl -o data",
            "build src/ --include '*.py' --vocab-size 16k -o data",
            "build books.txt.gz --documents paragraph -o data",
            "build hf://datasets/OWNER/NAME --where 'score >= 3' -o data",
        ],
    ),
    "count": Command(
        job=".count:run_count",
        purpose="count tokens with -t, or count words once, to train on many times",
        usage="INPUT... -t TOKENIZER | (INPUT... | --counts FILE...) -o FILE.parquet",
        examples=[
            "count corpus.jsonl -t openai-community/gpt2",
            "count 'web/*.jsonl.zst' --memory 4GB -o web.parquet",
            "count --counts web.parquet code.parquet -o all.parquet",
        ],
    ),
    "train": Command(
        job=".train:run_train",
        purpose="train a tokenizer on text or on word counts",
        usage="(INPUT... | --counts FILE...) -o DIR",
        examples=[
            "train corpus.jsonl --vocab-size 50k --special '<|pad|>' -o tokenizer",
            "train --preset fineweb-edu -o tokenizer",
            "train --counts web.parquet code.parquet -o tokenizer",
        ],
    ),
    "encode": Command(
        job=".encode:run_encode",
        purpose="turn text into token files",
        usage="INPUT... -t TOKENIZER -o DIR",
        examples=[
            "encode corpus.jsonl -t tokenizer -o data",
            "encode corpus.jsonl -t openai-community/gpt2 --val-fraction 0 -o data",
        ],
    ),
    "mix": Command(
        job=".mix:run_mix",
        purpose="join, weight or convert data sets, without encoding again",
        usage="DIR... -o DIR",
        examples=[
            "mix web code books --weights 0.7,0.2,0.1 --shuffle -o mixture",
            "mix data new-data -o all",
            "mix data --format megatron --pack 2048 -o packed",
        ],
    ),
    "show": Command(
        job=".show:run_show",
        purpose="show a text's tokens, or a data set's documents",
        usage="(-t TOKENIZER TEXT | DIR)",
        examples=[
            "show -t data 'Hello, world!'",
            "show data --split val --count 10",
            "show data --at 123456",
        ],
    ),
    "verify": Command(
        job=".verify:run_verify",
        purpose="check that a data set is finished and undamaged",
        usage="DIR",
        examples=["verify data", "verify s3://bucket/data"],
    ),
    "export": Command(
        job=".export:run_export",
        purpose="write a tokenizer in another runtime's format, if that keeps its ids",
        usage="TOKENIZER --to FORMAT -o PATH",
        examples=[
            "export tokenizer --to tiktoken -o my.tiktoken",
            "export data --to gguf -o vocab.gguf",
        ],
    ),
    "report": Command(
        job=".report:run_report",
        purpose="measure how well tokenizers serve a text, and each language or source in it",
        usage="TOKENIZER... --on INPUT...",
        examples=[
            "report tokenizer openai-community/gpt2 --on val.jsonl --by lang --html report.html",
            "report tokenizer --on english.txt swahili.txt --by input",
            "report new --baseline old --parallel dev.en dev.de --cost-against en",
        ],
    ),
    "extend": Command(
        job=".adapt:run_extend",
        purpose="teach a BPE tokenizer more tokens, and keep every old id",
        usage="TOKENIZER (INPUT... --add N | --add-special TOKEN) -o DIR",
        examples=[
            "extend openai-community/gpt2 swahili.txt --add 4k --protect english.txt -o extended",
            "extend openai-community/gpt2 --add-special '<|tool|>' -o extended",
        ],
    ),
    "prune": Command(
        job=".adapt:run_prune",
        purpose="remove the tokens of a BPE tokenizer that a text needs least",
        usage="TOKENIZER INPUT... --vocab-size N -o DIR",
        examples=["prune openai-community/gpt2 corpus.jsonl --vocab-size 32k -o pruned"],
    ),
    "onmt-build-vocab": Command(
        job=None,  # `tokenmill.opennmt` has its own flags, options and runner
        purpose="build the vocabularies of an OpenNMT-py or Eole config",
        usage="-config FILE",
        examples=["onmt-build-vocab -config en-de.yaml -n_sample -1 -num_threads 4"],
    ),
    "presets": Command(
        job=".presets:run_presets",
        purpose="list the built-in recipes, or print one",
        usage="[NAME]",
        examples=["presets", "presets fineweb-edu"],
    ),
}

# Each command's function, whose module is imported when it is looked up.
JOBS: Catalog[Callable[..., Any]] = Catalog(
    "tokenmill.jobs",
    {name: command.job for name, command in COMMANDS.items() if command.job}
    | {COUNT_TOKENS: ".count_tokens:run_count_tokens"},
)
