"""What limits a job on many cores, how far it is from its floor, and what a cluster costs.

Run it with a Python that has tokenmill[dask]. The serial share needs Linux's `perf`.
"""

import shutil
import subprocess
import sys
from collections import Counter
from statistics import median

from measure import GPT2, ROOT, Contender, check, sha256
from solo import Bench, apart, generate, main

# Time in any other library, or in the kernel, is taken to be outside the GIL.
HOLDS_THE_GIL = ("python", "numpy", "_multiarray", "msgspec", "_core.")
# Their files' names have "cpython" too, but their loops run without it.
RELEASES_THE_GIL = ("_native", "isal_zlib", "igzip_lib", "_zstd", "_xxhash")
FILE_BYTES = 64 * 10**6  # of JSON Lines, in each file of a folder
SHARDED = ["--shard-tokens", "100M"]
COUNT_ONLY = "import sys, tokenmill; tokenmill.count(sys.argv[2], workers=sys.argv[1])"
# On few cores, this is the only way to have the read tasks that 64 workers or more get.
WITH_LARGE_TASKS = """
from tokenmill.cli import main
from tokenmill.runtime.resources import Resources
Resources.task_scale = lambda *_: 8
main(exit_quickly=True)
"""
READ_ONLY = """
import sys
from tokenmill.corpus.scheduling.threads import read_batches
from tokenmill.jobs.run import Run
from tokenmill.text.rules import TextRules
with Run("count", sys.argv[1], None, {"workers": sys.argv[2]}) as run:
    for batch in read_batches(run.open_corpus(TextRules.of(run.recipe))):
        pass
"""


class Scaling(Bench):
    def _samples(self, command):
        """In all, under the GIL, on the calling thread, and in either."""
        data = self.scratch / "perf"
        subprocess.run(
            ["perf", "record", "--quiet", "-F", "997", "-o", data, *map(str, command)], check=True
        )
        script = ["perf", "script", "-i", data, "-F", "pid,tid,ip,dso"]
        found = Counter()
        for line in subprocess.check_output(script, text=True).splitlines():
            (process, thread), library = line.split()[0].split("/"), line.rpartition("/")[2]
            holds = not library.startswith(RELEASES_THE_GIL) and any(
                n in library for n in HOLDS_THE_GIL
            )
            calls = process == thread
            found.update(
                {"all": 1, "GIL": holds, "calling thread": calls, "either": holds or calls}
            )
        return found

    def _folder(self, corpus, suffix):
        """It is kept beside the large corpus."""
        folder = self.large.with_name(corpus.stem + suffix.replace(".", "-"))
        if not folder.exists():
            apart(generate, "write_folder", corpus, folder, suffix, FILE_BYTES)
        return folder

    def serial(self):
        """Start-up is taken out by comparing the large corpus with the small."""
        print("\n| Share of CPU time | Under the GIL | On the calling thread | Either |")
        print("|---|--:|--:|--:|")
        count = [sys.executable, "-c", COUNT_ONLY, self._arguments.workers]
        tokenizer = self._arguments.tokenizer
        encode = self.ours("", "encode", "--quiet", "-t", tokenizer, output="encoded").command
        large_tasks = [sys.executable, "-c", WITH_LARGE_TASKS, *encode[3:]]
        corpora = self.large, self.corpus
        jobs = {"count": (count, corpora), "encode": (encode, corpora)}
        for suffix in (".jsonl.gz", ".jsonl.zst", ".parquet"):
            folders = [self._folder(corpus, suffix) for corpus in corpora]
            jobs[f"sharded, {suffix}"] = [*encode, *SHARDED], folders
            jobs[f"sharded, {suffix}, large tasks"] = [*large_tasks, *SHARDED], folders
        for name, (job, inputs) in jobs.items():
            rounds = [self._shares(job, *inputs) for _ in range(self._arguments.rounds)]
            shares = (f"{median(each):.2%}" for each in zip(*rounds, strict=True))
            print(f"| {name} | {' | '.join(shares)} |", flush=True)

    def _shares(self, job, large, small):
        shutil.rmtree(self.scratch / "encoded", ignore_errors=True)
        more = self._samples([*job, large])
        shutil.rmtree(self.scratch / "encoded", ignore_errors=True)
        more -= self._samples([*job, small])
        return [more[part] / more["all"] for part in ("GIL", "calling thread", "either")]

    def workers(self):
        print("\n| Peak MiB | 2 workers | 16 workers | For each added |\n|---|--:|--:|--:|")
        for job in (["count"], ["encode", "-t", GPT2]):
            peaks = []
            for count in (2, 16):
                contender = self.ours("", *job, self.corpus, output=job[0])
                contender.command += ["--workers", count]
                contender.run(self._arguments.workers)
                peaks.append(contender.peak_mib)
            print(
                f"| {job[0]} | {peaks[0]:.0f} | {peaks[1]:.0f} | {(peaks[1] - peaks[0]) / 14:.0f} |"
            )

    def floor(self):
        reading = [sys.executable, "-c", READ_ONLY, self.corpus, self._arguments.workers]
        self.race(
            "Against the floor",
            Contender("start, read and parse", reading),
            self.ours("encode", "encode", self.corpus, "-t", GPT2, output="encoded"),
            self.ours("count", "count", self.corpus, output="counted"),
            self.ours("train", "train", self.corpus, output="trained"),
            self.ours("build", "build", self.corpus, output="built"),
        )

    def cluster(self):
        sys.path.append(str(ROOT / "tests/support"))
        from servers import Dask

        job, dask = ["build", self.large, "--shuffle", "--shard-tokens", "100M"], Dask(self.scratch)
        try:
            self.race(
                "build --shuffle, on the large corpus",
                self.ours("two threads", *job, output="here"),
                self.ours("two Dask workers", *job, "--cluster", dask.address, output="there"),
            )
        finally:
            dask.close()
        manifests = {sha256(self.scratch / name / "manifest.json") for name in ("here", "there")}
        check(len(manifests) == 1, "the manifests, which hash every file, are the same")


if __name__ == "__main__":
    main(Scaling, ["serial", "workers", "floor", "cluster"], __doc__)
