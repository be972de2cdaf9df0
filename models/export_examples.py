"""Exports the small models that the programs in tools/examples run. Needs PyTorch."""

import torch
import torch.nn.functional as F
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


class Reciter(nn.Module):
    """A decoder of one layer over bytes, whose cache and position last from call to call."""

    keys: Tensor
    values: Tensor

    def __init__(self, width: int = 16, context: int = 48) -> None:
        super().__init__()
        self.tokens, self.places = nn.Embedding(128, width), nn.Embedding(context, width)
        self.project, self.norm = nn.Linear(width, 3 * width), nn.RMSNorm(width)
        self.register_buffer("keys", torch.zeros(1, context, width))
        self.register_buffer("values", torch.zeros(1, context, width))
        self.position = 0

    def scores(self, ids: Tensor) -> Tensor:
        start, end = self.position, self.position + ids.size(1)
        places = torch.arange(start, end)
        x = self.tokens(ids) + self.places(places)
        query, key, value = self.project(x).chunk(3, -1)
        self.keys[:, start:end], self.values[:, start:end] = key.detach(), value.detach()
        self.position = end
        seen = torch.arange(end) <= places.unsqueeze(1)
        x = x + F.scaled_dot_product_attention(
            query, self.keys[:, :end], self.values[:, :end], seen
        )
        return F.linear(self.norm(x), self.tokens.weight)

    def forward(self, ids: Tensor) -> Tensor:
        return self.scores(ids)[:, -1:].argmax(-1)


def reciter(text: bytes) -> Reciter:
    """Learns the text by heart. Byte 0 ends it."""
    torch.manual_seed(0)
    model, ids = Reciter(), torch.tensor([[*text, 0]])
    optimiser = torch.optim.Adam(model.parameters(), 0.02)
    for _ in range(300):
        optimiser.zero_grad()
        torch.autograd.backward(F.cross_entropy(model.scores(ids[:, :-1])[0], ids[0, 1:]))
        optimiser.step()
        model.position = 0
    model.keys.zero_()
    model.values.zero_()
    return model.requires_grad_(False)


class ForceField(nn.Module):
    """The Lennard-Jones energy of a cluster of atoms, and the forces on them."""

    def __init__(self, depth: float = 1.0, diameter: float = 1.0) -> None:
        super().__init__()
        self.depth = depth
        self.diameter = diameter

    @torch.jit.export
    def energy(self, positions: Tensor) -> Tensor:
        pairs = torch.triu_indices(len(positions), len(positions), 1, device=positions.device)
        distances = (positions[pairs[0]] - positions[pairs[1]]).square().sum(1).sqrt()
        attraction = (self.diameter / distances) ** 6
        return 4 * self.depth * (attraction.square() - attraction).sum()

    def forward(self, positions: Tensor) -> tuple[Tensor, Tensor]:
        energy = self.energy(positions.requires_grad_())
        slope = torch.autograd.grad([energy], [positions])[0]
        assert slope is not None
        return energy, -slope


def main() -> None:
    torch.library.define("my::add_one", "(Tensor x) -> Tensor")
    save(Loudness(), "loudness.pt")
    save(AddOne(), "add_one.pt")
    save(ForceField(), "force_field.pt")
    vocabulary = "\n".join(f"{byte:02x}" if byte else "" for byte in range(128))
    save(reciter(b"a step writes one row of the cache."), "reciter.pt", {"vocabulary": vocabulary})


if __name__ == "__main__":
    main()
