"""Exports the small models that the programs in tools/examples run. Needs PyTorch."""

import torch
from saving import save
from torch import Tensor, nn


class Loudness(nn.Module):
    """Follows the level of a stream of audio, chunk by chunk."""

    level: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("level", torch.zeros(1))

    def forward(self, chunk: Tensor) -> Tensor:
        self.level = 0.5 * self.level + 0.5 * chunk.pow(2).mean(1).sqrt()
        return self.level


class AddOne(nn.Module):
    """Calls an operator that the host must supply."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.my.add_one(x) * 10


def main() -> None:
    torch.library.define("my::add_one", "(Tensor x) -> Tensor")
    save(Loudness(), "loudness.pt")
    save(AddOne(), "add_one.pt")


if __name__ == "__main__":
    main()
