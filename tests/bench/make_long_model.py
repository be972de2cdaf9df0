"""Writes a traced model with COPIES times the code of DenseNet-201, for timing loads.

python make_long_model.py COPIES model.pt
"""

import sys

import torch
from torchvision.models import DenseNet


class Copies(torch.nn.Module):
    def __init__(self, count):
        super().__init__()
        # Narrow, so that the time goes to code and not to weights.
        self.parts = torch.nn.ModuleList(DenseNet(2, (6, 12, 48, 32), 4, 1) for _ in range(count))

    def forward(self, x):
        return sum(part(x) for part in self.parts)


if __name__ == "__main__":
    model = Copies(int(sys.argv[1])).eval()
    torch.jit.trace(model, torch.zeros(1, 3, 32, 32), check_trace=False).save(sys.argv[2])
