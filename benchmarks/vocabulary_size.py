"""What a sweep of vocabulary sizes costs, and what superwords save.

Run it with a Python that has tokenmill.
"""

from measure import check, sha256
from solo import Bench, apart, held_out_size, main

SIZES = [8000, 16000, 32000, 64000]
VOCAB_SIZE, SUPERWORDS = 65536, 13500


class SizeBench(Bench):
    def sweep(self):
        train, sizes = ["train", self.corpus, "--vocab-size"], ",".join(map(str, SIZES))
        self.race(
            "Train",
            self.ours(f"{SIZES[-1]:,} tokens", *train, SIZES[-1], output="alone"),
            self.ours(f"{len(SIZES)} sizes up to that", *train, sizes, output="sweep"),
        )
        same = []
        for size in SIZES:
            self.run(*train, size, output="alone")
            folders = self.scratch / "alone", self.scratch / "sweep" / str(size)
            files = [{path.name: sha256(path) for path in folder.iterdir()} for folder in folders]
            same.append(files[0] == files[1])
        check(all(same), "each folder of the sweep equals that of a separate run")

    def superwords(self):
        train = ["train", self.corpus, "--vocab-size", VOCAB_SIZE]
        superwords = [*train, "--superwords", SUPERWORDS]
        runs = {
            "plain": train,
            "superwords": superwords,
            "superwords from 50 MB": [*superwords, "--superword-sample", "50MB"],
        }
        self.race("Train", *(self.ours(name, *run, output=name) for name, run in runs.items()))
        encode = ["encode", self.corpus, "-t"]
        self.race(
            "Encode", *(self.ours(n, *encode, self.scratch / n, output="ids") for n in [*runs][:2])
        )
        print("\n| Tokenizer | Held-out tokens | Change | Bytes per token |\n|---|--:|--:|--:|")
        sizes = {name: apart(held_out_size, self.scratch / name, self.held_out) for name in runs}
        for name, (size, tokens) in sizes.items():
            change = tokens / sizes["plain"][1] - 1
            print(f"| {name} | {tokens:,} | {change:+.1%} | {size / tokens:.3f} |")


if __name__ == "__main__":
    main(SizeBench, ["sweep", "superwords"], __doc__)
