"""Prints what a call from Python costs beyond one from C, on a model that does next to nothing."""

import importlib.util
import json
import subprocess
import sys
import timeit
from pathlib import Path
from typing import Any

import numpy as np
import tsvm

MODEL = Path(__file__).parents[2] / "tests/fixtures/files/containers.pt"


def microseconds(argument: Any) -> float:
    names = {"model": tsvm.load(MODEL), "x": argument}
    return min(timeit.repeat("model(x)", globals=names, number=10_000, repeat=15)) * 100


def main(runmodel: str = "runmodel") -> None:
    command = [runmodel, "bench", str(MODEL), "ones:4", "--seconds", "0.5", "--json"]
    from_c = 1e6 / json.loads(subprocess.check_output(command))["calls_per_second"]
    print(f"from C: {from_c:.2f} µs")
    print(f"with NumPy: {microseconds(np.ones(4, np.float32)) - from_c:.2f} µs more")
    if importlib.util.find_spec("torch"):
        import torch

        print(f"with PyTorch: {microseconds(torch.ones(4)) - from_c:.2f} µs more")


if __name__ == "__main__":
    main(*sys.argv[1:])
