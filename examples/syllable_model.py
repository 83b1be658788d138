"""Train a tiny language model on syllable rows. It needs torch.

tokenmill build book.txt --preset syllable -o data
python examples/syllable_model.py data
"""

import argparse

import torch
from torch import Tensor, nn

import tokenmill

WIDTH, BATCH_SIZE, CONTEXT = 64, 16, 32


class SyllableModel(nn.Module):
    """Sums one embedding for each of the nine columns, and predicts the next syllable's id."""

    def __init__(self, columns: dict[str, int]) -> None:
        super().__init__()
        self.embeddings = nn.ModuleList(nn.Embedding(size, WIDTH) for size in columns.values())
        self.body = nn.GRU(WIDTH, WIDTH, batch_first=True)
        self.head = nn.Linear(WIDTH, columns["syllable_id"])

    def forward(self, rows: Tensor) -> Tensor:
        summed = sum(embed(rows[..., i]) for i, embed in enumerate(self.embeddings))
        return self.head(self.body(summed)[0])

    def loss(self, windows: Tensor) -> Tensor:
        logits, following = self(windows[:, :-1]), windows[:, 1:, 0]
        return nn.functional.cross_entropy(logits.flatten(0, 1), following.flatten())


def main() -> None:
    parser = argparse.ArgumentParser(description="Train a tiny language model on syllable rows.")
    parser.add_argument("folder", help="what `tokenmill build --preset syllable` wrote")
    parser.add_argument("--steps", type=int, default=300)
    arguments = parser.parse_args()

    train, val = (tokenmill.TokenDataset(arguments.folder, split) for split in ("train", "val"))
    batches = train.batches(BATCH_SIZE, CONTEXT + 1, epochs=arguments.steps)
    held_out = torch.cat([torch.from_numpy(one) for one in val.batches(1, CONTEXT + 1)[:64]])

    torch.manual_seed(0)
    model = SyllableModel(train.columns)
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
    for step in range(1, arguments.steps + 1):
        optimizer.zero_grad()
        model.loss(torch.from_numpy(batches[step - 1])).backward()
        optimizer.step()
        if step in (1, arguments.steps) or step % 50 == 0:
            with torch.no_grad():
                print(f"step {step}: validation loss {model.loss(held_out):.3f}")


if __name__ == "__main__":
    main()
