"""From raw text to a tiny GPT, in a minute or so on a CPU. It needs torch.

python examples/tiny_gpt.py                 # learns from Python's standard library
python examples/tiny_gpt.py corpus.jsonl    # or from any input that tokenmill reads
"""

import argparse
import sysconfig
import tempfile
from pathlib import Path

import torch
from torch import nn
from torch.utils.data import DataLoader

import tokenmill

VOCAB_SIZE, CONTEXT, BATCH = 2048, 64, 16
WIDTH, HEADS, LAYERS = 128, 4, 2


class Gpt(nn.Module):
    def __init__(self, vocab_size):
        super().__init__()
        self.tokens, self.positions = nn.Embedding(vocab_size, WIDTH), nn.Embedding(CONTEXT, WIDTH)
        self.blocks = nn.ModuleList(
            nn.TransformerEncoderLayer(
                WIDTH, HEADS, 4 * WIDTH, dropout=0, batch_first=True, norm_first=True
            )
            for _ in range(LAYERS)
        )
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, vocab_size))

    def forward(self, ids):
        length = ids.shape[1]
        mask = nn.Transformer.generate_square_subsequent_mask(length)
        states = self.tokens(ids) + self.positions.weight[:length]
        for block in self.blocks:
            states = block(states, mask, is_causal=True)
        return self.head(states)

    def loss(self, windows):
        """A window is one token longer than the context: each token predicts the next."""
        logits = self(windows[:, :-1])
        return nn.functional.cross_entropy(logits.flatten(0, 1), windows[:, 1:].flatten())

    @torch.no_grad()
    def continued(self, ids, count):
        for _ in range(count):
            logits = self(torch.tensor([ids[-CONTEXT:]]))[0, -1]
            ids = [*ids, int(torch.multinomial((logits / 0.8).softmax(-1), 1))]
        return ids


def batches(dataset, steps):
    """`steps` batches in a seeded order, over as many epochs as that takes."""
    steps_per_epoch = len(dataset.batches(BATCH, CONTEXT + 1, stride=CONTEXT))
    enough = dataset.batches(
        BATCH, CONTEXT + 1, stride=CONTEXT, epochs=steps // steps_per_epoch + 1
    )
    return DataLoader(enough, batch_size=None, sampler=range(steps))


def fit(model, train, val, steps):
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, steps, pct_start=0.1)
    held_out = torch.cat(list(batches(val, 8)))

    @torch.no_grad()
    def report(step):
        print(f"step {step:4}: validation loss {model.loss(held_out):.2f}", flush=True)

    report(0)
    for step, windows in enumerate(batches(train, steps), 1):
        optimizer.zero_grad()
        model.loss(windows).backward()
        optimizer.step()
        schedule.step()
        if step % 100 == 0 or step == steps:
            report(step)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("inputs", nargs="*", help="files, folders or URLs")
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--prompt", default="def ")
    arguments = parser.parse_args()
    inputs = arguments.inputs or sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))

    torch.manual_seed(0)
    torch.set_num_threads(1)  # more gain little at this size, and stall on a busy machine
    with tempfile.TemporaryDirectory() as folder:
        train = tokenmill.build(inputs, folder, vocab_size=VOCAB_SIZE, val_fraction=0.05)
        tokenizer = train.tokenizer
        print(f"{len(train):,} documents, {len(train.ids):,} tokens of {len(tokenizer):,} kinds")
        model = Gpt(len(tokenizer))
        fit(model, train, tokenmill.TokenDataset(folder, "val"), arguments.steps)
    print(tokenizer.decode(model.continued(tokenizer.encode(arguments.prompt), 80)))


if __name__ == "__main__":
    main()
