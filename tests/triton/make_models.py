"""Writes models/: the archives that the tests serve. Needs PyTorch."""

import io
import re
import zipfile
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.export import Dim, export

FOLDER = Path(__file__).parent / "models"


class Identity(nn.Module):
    def forward(self, x: Tensor):
        return x


class Difference(nn.Module):
    """Its second result is not contiguous."""

    def forward(self, a: Tensor, b: Tensor):
        return a - b, (a * b).t().contiguous().t()


class Named(nn.Module):
    def forward(self, inputs: dict[str, Tensor]):
        return {"difference": inputs["a"] - inputs["b"], "count": torch.tensor(len(inputs))}


class Words(nn.Module):
    def forward(self, words: list[str]):
        return [word + "!" for word in words], torch.tensor([[word.count("a")] for word in words])


class Lookup(nn.Module):
    """Writes to its input, and then fails on an index past 9."""

    def forward(self, ids: Tensor):
        ids.add_(1)
        return (torch.arange(11) * 10)[ids]


class Scale(nn.Module):
    def forward(self, x: Tensor, times: int, shift: Tensor | None, sign: str = "+"):
        y = x * times if shift is None else x * times + shift
        return y if sign == "+" else -y


class Ragged(nn.Module):
    """Gives each row all that it was told of the batch."""

    def forward(self, values, counts, ends, offsets, longest, shapes, flat_shapes):
        sizes = torch.tensor([longest.size(0), shapes.size(0), shapes.size(1), values.size(0)])
        told = [counts, ends, offsets, shapes.flatten(), flat_shapes, sizes]
        return values * 2, torch.cat([part.long() for part in told]).expand(shapes.size(0), -1)


class Accumulate(nn.Module):
    """The server keeps its total."""

    def forward(self, x, start, end, ready, sequence, total):
        total = total + x
        return torch.cat([total, start.long(), end.long(), ready.long(), sequence], 1), total


class Running(nn.Module):
    """Keeps its own total, and refuses a negative number only after adding it."""

    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(1))

    def forward(self, x: Tensor):
        self.total.add_(x.sum())
        if torch.jit.is_scripting() and bool((x < 0).any()):
            raise ValueError("a negative number")
        return self.total.expand_as(x).clone()


class Hoard(nn.Module):
    """A call makes a megabyte of state."""

    def __init__(self):
        super().__init__()
        self.kept = torch.zeros(1)

    def forward(self, x: Tensor):
        total = x + self.kept[-1]
        self.kept = total.flatten().repeat(1 << 18)
        return total


class Large(nn.Module):
    """32 MB of weights."""

    def __init__(self):
        super().__init__()
        self.register_buffer("table", torch.ones(8 << 20))

    def forward(self, ids: Tensor):
        return self.table[ids]


class Statistics(nn.Module):
    def forward(self, x, gain):
        return {"scaled": x * gain, "total": x.sum(), "positive": (x > 0).nonzero()}


def write(name, save, model):
    """Deflates the archive, and leaves out what names the files of its author."""
    archive = io.BytesIO()
    save(model, archive)
    with zipfile.ZipFile(archive) as source, zipfile.ZipFile(FOLDER / name, "w") as target:
        for path in source.namelist():
            if re.search("debug_pkl|sample_inputs|serialization_id", path):
                continue
            record = source.read(path)
            if path.endswith(".json"):
                record = re.sub(rb'"stack_trace": "(\\.|[^"\\])*"', b'"stack_trace": ""', record)
            target.writestr(zipfile.ZipInfo(path), record, zipfile.ZIP_DEFLATED)


WITHOUT_STATE = Identity, Difference, Named, Words, Lookup, Scale, Ragged, Accumulate, Large
for kind in *WITHOUT_STATE, Running, Hoard:
    write(f"{kind.__name__.lower()}.pt", torch.jit.save, torch.jit.script(kind().eval()))

pair = torch.ones(2, 3), torch.ones(2, 3)
rows = {0: Dim("rows")}
write("traced.pt", torch.jit.save, torch.jit.trace(Difference(), pair))
write("difference.pt2", torch.export.save, export(Difference(), pair, dynamic_shapes=(rows, rows)))
write("named.pt2", torch.export.save, export(Named(), ({"a": pair[0], "b": pair[1]},)))
write("statistics.pt2", torch.export.save, export(Statistics(), (pair[0], torch.tensor(2.0))))
write("running.pt2", torch.export.save, export(Running(), (torch.ones(1, 1),)))
