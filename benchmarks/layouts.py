"""Race `--format megatron` against datatrove, time shuffling and packing, and measure the fill."""

import argparse
import json
import struct
import subprocess
import tempfile
from pathlib import Path

from measure import ROOT, Contender, check, environment, race

PEER = ["datatrove==0.10.1", "tokenizers==0.23.3", "orjson", "regex"]
PEER_BATCH = 10  # as fast as 1,000, in a ninth of the memory
GPT2 = "openai-community/gpt2"


def ours(job, name, *options):
    arguments = ["encode", job.corpus, "-t", GPT2, "-o", job.scratch / name, "--val-fraction", 0]
    settings = ["--workers", job.workers, "--overwrite"]
    return Contender(name, [job.tokenmill, *arguments, *options, *settings])


def cut_corpus(job):
    """datatrove gives a file to each process. Cutting is not timed."""
    (folder := job.scratch / "parts").mkdir()
    share = job.corpus.stat().st_size / job.workers
    with job.corpus.open("rb") as lines:
        for number in range(job.workers):
            with (folder / f"{number:03}.jsonl").open("wb") as part:
                while lines.tell() < share * (number + 1) and (line := lines.readline()):
                    part.write(line)
    return folder


def megatron_content(folder):
    """The ids and the sequences' lengths of all its files."""
    indexes = [path.read_bytes() for path in sorted(folder.glob("*.idx"))]
    lengths = (index[34:][: 4 * struct.unpack_from("<Q", index, 18)[0]] for index in indexes)
    return b"".join(path.read_bytes() for path in sorted(folder.glob("*.bin"))), b"".join(lengths)


def megatron(job):
    python, theirs = environment("datatrove", *PEER), job.scratch / "datatrove"
    code = f"import huggingface_hub as h; print(h.hf_hub_download('{GPT2}', 'tokenizer.json'))"
    tokenizer = subprocess.check_output([python, "-c", code], text=True).strip()
    script = ROOT / "benchmarks" / "datatrove_writer.py"
    command = [python, script, cut_corpus(job), theirs, tokenizer, job.workers, PEER_BATCH]
    contenders = [
        ours(job, "tokenmill", "--format", "megatron"),
        Contender("datatrove 0.10.1 and tokenizers 0.23.3", command),
    ]
    race("Write Megatron's files", contenders, job.rounds, job.workers, job.warm_up)
    ids, lengths = content = megatron_content(job.scratch / "tokenmill")
    check(
        content == megatron_content(theirs),
        f"both hold the same {len(ids) // 2:,} ids in the same {len(lengths) // 4:,} sequences",
    )


def arrange(job):
    variants = ["plain", "--shuffle", "--pack 2048", "--shuffle --pack 2048"]
    contenders = [ours(job, name, *name.removeprefix("plain").split()) for name in variants]
    race("Encode", contenders, job.rounds, job.workers, job.warm_up)
    manifests = [json.loads((job.scratch / n / "manifest.json").read_bytes()) for n in variants]
    tokens = (job.scratch / "plain/train.bin").stat().st_size // 2
    check({m["counts"]["tokens"] for m in manifests} == {tokens}, f"all have {tokens:,} tokens")
    for name in variants[2:]:
        room = (job.scratch / name / "train.bin").stat().st_size // 2
        print(f"{name} fills {tokens / room:.3%} of {room // 2048:,} rows.")


JOBS = {job.__name__: job for job in (megatron, arrange)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="uncompressed JSON Lines with a `text` field")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--warm-up", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--only", choices=JOBS, action="append")
    job = parser.parse_args()
    job.tokenmill = environment("tokenmill", ROOT).with_name("tokenmill")
    with tempfile.TemporaryDirectory() as scratch:
        job.scratch = Path(scratch)
        for name in job.only or JOBS:
            JOBS[name](job)


if __name__ == "__main__":
    main()
