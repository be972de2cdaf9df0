"""The networks that the benchmarks run, with random weights.

As a program it prints the folders of the NVIDIA libraries that came with PyTorch, as a search path.
"""

from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

CLASSIFIERS = """alexnet vgg16 resnet152 densenet201 wide_resnet50_2 squeezenet1_0 mobilenet_v2
    mnasnet1_0 inception_v3 shufflenet_v2_x1_0 resnext50_32x4d""".split()


def side_of(name: str) -> int:
    return 299 if name == "inception_v3" else 224


def classifier(name: str, device: str = "cpu") -> nn.Module:
    import torchvision  # a machine may have PyTorch without it

    settings = {"aux_logits": False, "init_weights": False} if name == "inception_v3" else {}
    with torch.device(device):
        network = torchvision.models.get_model(name, **settings)
    # Real statistics keep the activations from dwindling to denormals, which are slow.
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
    network.train()(torch.randn(2, 3, side_of(name), side_of(name), device=device))
    return network.eval()


class EncoderLayer(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.mixed = (nn.Linear(width, width) for _ in range(4))
        wide = 4 * width
        self.expand = nn.Sequential(nn.Linear(width, wide), nn.GELU(), nn.Linear(wide, width))
        self.first, self.second = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        split = (x.size(0), x.size(1), self.heads, -1)
        q, k, v = (
            part(x).view(split).transpose(1, 2) for part in (self.query, self.key, self.value)
        )
        heard = F.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2).reshape(x.shape)
        x = self.first(self.mixed(heard) + x)
        return self.second(self.expand(x) + x)


class Bert(nn.Module):
    """BERT in plain PyTorch, by default at its base size."""

    def __init__(
        self, words: int = 30522, width: int = 768, heads: int = 12, depth: int = 12
    ) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(words, width), nn.Embedding(128, width)
        self.norm, self.pooler = nn.LayerNorm(width), nn.Linear(width, width)
        self.layers = nn.ModuleList(EncoderLayer(width, heads) for _ in range(depth))

    def forward(self, tokens: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        places = torch.arange(tokens.size(1), device=tokens.device)
        x = self.norm(self.words(tokens) + self.places(places))
        mask = (1.0 - mask[:, None, None, :].to(x.dtype)) * torch.finfo(x.dtype).min
        for layer in self.layers:
            x = layer(x, mask)
        return x, self.pooler(x[:, 0]).tanh()


if __name__ == "__main__":
    print(":".join(map(str, sorted(Path(torch.__file__).parents[1].glob("nvidia/*/lib")))))
