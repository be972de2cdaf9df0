"""The networks that the benchmarks run, with random weights."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

CLASSIFIERS = """alexnet vgg16 resnet152 densenet201 wide_resnet50_2 squeezenet1_0 mobilenet_v2
    mnasnet1_0 inception_v3 shufflenet_v2_x1_0 resnext50_32x4d""".split()


def side_of(name: str) -> int:
    return 299 if name == "inception_v3" else 224


def with_real_statistics(network: nn.Module, batch: Tensor) -> nn.Module:
    """They keep the activations from dwindling to denormals, which are slow."""
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
    network.train()(batch)
    return network.eval()


def untrained_classifier(name: str) -> nn.Module:
    import torchvision  # a machine may have PyTorch without it

    settings = {"aux_logits": False, "init_weights": False} if name == "inception_v3" else {}
    return torchvision.models.get_model(name, **settings)


def classifier(name: str) -> nn.Module:
    network = untrained_classifier(name)
    side = side_of(name)
    return with_real_statistics(network, torch.randn(2, 3, side, side))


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


def double_convolution(inputs: int, outputs: int) -> nn.Module:
    layers: list[nn.Module] = []
    for channels in (inputs, outputs):
        convolution = nn.Conv2d(channels, outputs, 3, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU(True)]
    return nn.Sequential(*layers)


class UNet(nn.Module):
    """A U-Net that goes up by transposed convolutions, by default with the original's widths."""

    def __init__(self, width: int = 64, depth: int = 4) -> None:
        super().__init__()
        widths = [width << level for level in range(depth)]
        self.first, self.last = double_convolution(3, width), nn.Conv2d(width, 2, 1)
        self.downs = nn.ModuleList(double_convolution(n, 2 * n) for n in widths)
        self.ups = nn.ModuleList(nn.ConvTranspose2d(2 * n, n, 2, 2) for n in reversed(widths))
        self.merges = nn.ModuleList(double_convolution(2 * n, n) for n in reversed(widths))

    def forward(self, image: Tensor) -> Tensor:
        skips = [self.first(image)]
        for down in self.downs:
            skips.append(down(F.max_pool2d(skips[-1], 2)))
        x = skips.pop()
        for up, merge in zip(self.ups, self.merges, strict=True):
            x = merge(torch.cat([skips.pop(), up(x)], 1))
        return self.last(x)


class DecoderLayer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.joint, self.mixed = nn.Linear(width, 3 * width), nn.Linear(width, width)
        wide = 4 * width
        self.expand = nn.Sequential(nn.Linear(width, wide), nn.GELU("tanh"), nn.Linear(wide, width))
        self.first, self.second = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, x: Tensor, cache: Tensor, place: Tensor, mask: Tensor) -> Tensor:
        keys, values = cache[0], cache[1]
        joint = self.joint(self.first(x)).view(x.size(0), 1, 3, keys.size(1), -1)
        q, k, v = joint.permute(2, 0, 3, 1, 4).unbind()
        keys.index_copy_(2, place, k)
        values.index_copy_(2, place, v)
        heard = F.scaled_dot_product_attention(q, keys, values, mask)
        x = x + self.mixed(heard.transpose(1, 2).reshape(x.shape))
        return x + self.expand(self.second(x))


class Decoder(nn.Module):
    """One step of a decoder, by default of the smallest GPT-2's size.

    It writes its key and value at `place` in `cache`: [layer, 2, batch, head, position, feature].
    """

    def __init__(self, words: int = 50257, width: int = 768, depth: int = 12) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(words, width), nn.Embedding(1024, width)
        self.layers = nn.ModuleList(DecoderLayer(width) for _ in range(depth))
        self.norm, self.head = nn.LayerNorm(width), nn.Linear(width, words, bias=False)

    def forward(self, tokens: Tensor, cache: Tensor, place: Tensor) -> Tensor:
        x = self.words(tokens) + self.places(place)
        mask = (torch.arange(cache.size(4), device=place.device) <= place).view(1, 1, 1, -1)
        for index, layer in enumerate(self.layers):
            x = layer(x, cache[index], place, mask)
        return self.head(self.norm(x))


class Interaction(nn.Module):
    def __init__(self, width: int, bumps: int) -> None:
        super().__init__()
        self.filter = nn.Sequential(nn.Linear(bumps, width), nn.SiLU(), nn.Linear(width, width))
        self.before = nn.Linear(width, width)
        self.after = nn.Sequential(nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width))

    def forward(self, x: Tensor, basis: Tensor, weight: Tensor) -> Tensor:
        messages = self.filter(basis) * weight * self.before(x).unsqueeze(1)
        return x + self.after(messages.sum(2))


class ForceField(nn.Module):
    """Forces on atoms, as the gradient of an energy from continuous filters. For scripting."""

    def __init__(self, width: int = 128, depth: int = 3) -> None:
        super().__init__()
        self.elements, self.energy = nn.Embedding(10, width), nn.Linear(width, 1)
        self.register_buffer("centres", torch.linspace(0, 5, 32))
        self.layers = nn.ModuleList(Interaction(width, 32) for _ in range(depth))

    def forward(self, elements: Tensor, positions: Tensor) -> Tensor:
        positions = positions.detach().requires_grad_(True)
        offsets = positions.unsqueeze(2) - positions.unsqueeze(1)
        distances = (offsets.pow(2).sum(3, keepdim=True) + 1e-2).sqrt()
        basis = torch.exp(-4 * (distances - self.centres) ** 2)
        weight = torch.cos(distances.clamp(max=5.0) * (torch.pi / 5)) + 1
        x = self.elements(elements)
        for layer in self.layers:
            x = layer(x, basis, weight)
        gradient = torch.autograd.grad([self.energy(x).sum()], [positions])[0]
        assert gradient is not None
        return -gradient
