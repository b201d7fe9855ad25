"""Trains a small transformer on the card and on the CPU, and compares their losses.

softwarp run python train.py [--compile [MODE]]
"""

import argparse

import torch
from torch import nn


def train(device: str, mode: str | None = None) -> list[float]:
    torch.manual_seed(0)
    layer = nn.TransformerEncoderLayer(32, 2, 64, dropout=0, batch_first=True)
    model = nn.Sequential(nn.Embedding(50, 32), layer, nn.Linear(32, 50)).to(device)
    tokens = torch.randint(50, (4, 17)).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
    forward = torch.compile(model, mode=mode) if mode else model
    losses = []
    for _ in range(6):
        optimizer.zero_grad()
        scores = forward(tokens[:, :-1])
        loss = nn.functional.cross_entropy(scores.flatten(0, 1), tokens[:, 1:].flatten())
        torch.autograd.backward(loss)
        optimizer.step()
        losses.append(loss.item())
    return losses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compile", nargs="?", const="default", metavar="MODE")
    losses = train("cuda", parser.parse_args().compile)
    torch.testing.assert_close(losses, train("cpu"), rtol=1e-3, atol=0)
    print(f"The loss fell from {losses[0]:.2f} to {losses[-1]:.2f}, as on the CPU")


if __name__ == "__main__":
    main()
