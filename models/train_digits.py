"""Trains digits.pt, and draws seven.npy for it to read. Needs PyTorch and scikit-learn.

The data is "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak (UCI Machine
Learning Repository, CC BY 4.0), in the part of 1,797 pictures that scikit-learn ships.
"""

import numpy
import torch
from saving import FOLDER, save
from sklearn.datasets import load_digits
from torch import nn

HELD_OUT = 360
SEVEN = [
    " +####+ ",
    " ++++#+ ",
    "    +#  ",
    "  +###+ ",
    "  +#+   ",
    "   #    ",
    "  +#    ",
    "  #+    ",
]


def network() -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(1, 16, 3, padding=1),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.Conv2d(16, 16, 3, padding=1),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(16 * 4 * 4, 10),
    )


def train(model: nn.Module, pictures: torch.Tensor, labels: torch.Tensor) -> None:
    optimiser = torch.optim.AdamW(model.parameters(), lr=3e-3, weight_decay=0.05)
    for _ in range(20):
        for batch in torch.randperm(len(labels)).split(64):
            optimiser.zero_grad()
            nn.functional.cross_entropy(model(pictures[batch]), labels[batch]).backward()
            optimiser.step()
    model.eval()


def main() -> None:
    torch.manual_seed(0)
    digits = load_digits()
    pictures = torch.tensor(digits.images, dtype=torch.float32).unsqueeze(1) / 16
    labels = torch.tensor(digits.target)
    model = network()
    train(model, pictures[:-HELD_OUT], labels[:-HELD_OUT])
    right = int((model(pictures[-HELD_OUT:]).argmax(1) == labels[-HELD_OUT:]).sum())
    print(f"{right} of {HELD_OUT} held-out pictures are read rightly")
    save(model.append(nn.Softmax(dim=1)), "digits.pt")
    seven = [[" +#".index(mark) / 2 for mark in row] for row in SEVEN]
    numpy.save(FOLDER / "seven.npy", numpy.array([[seven]], dtype=numpy.float32))


if __name__ == "__main__":
    main()
