from pathlib import Path

import numpy as np
import tsvm

ROOT = Path(__file__).parents[2]
equal = np.testing.assert_array_equal


def fixture(name, **options):
    return tsvm.load(ROOT / f"tests/fixtures/files/{name}.pt", **options)


def example(name, **options):
    return tsvm.load(ROOT / f"models/{name}.pt", **options)


def floats(*numbers):
    return np.array(numbers, np.float32)
