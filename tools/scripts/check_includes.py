"""Checks that each folder of source includes only itself and what stands above it in one list."""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

# A line holds folders, without their subfolders, or files that stand apart from their folder. What
# shares a line is independent: neither includes the other.
ORDER = """
    vm/include
    vm/base
    vm/value
    vm/device
    vm/operator
    vm/ir
    vm/bytecode
    vm/runtime
    vm/api
    ops/compute/primitives
    ops/compute/portable
    ops/compute/cpu ops/compute/cuda/runtime
    ops/compute/cpu/product ops/compute/cuda/kernels
    ops/compute/cpu/integer
    ops/compute/cuda/kernels/nn
    ops/compute/cuda/kernels/mma
    ops/compute/cpu/nn ops/compute/cuda/vendors
    ops/compute/cpu/simd ops/compute/cuda/launchers
    ops/compute/cpu/simd/formulas ops/compute/cpu/simd/general ops/compute/cpu/simd/integer
    ops/compute/cpu/simd/narrow
    ops/tensor
    ops/tensor/product
    ops/tensor/nn
    ops/tensor/quantised
    ops/autograd
    ops/library/*
    ops/dispatch
    ops
    serialize
    serialize/archive
    loader/frontend/quantised loader/frontend/composites
    loader/frontend
    loader/script/syntax
    loader/script loader/export
    loader/passes
    loader/passes/analysis
    loader/passes/simplify loader/passes/canonical
    loader/passes/fuse
    loader/passes/layout
    loader/passes/place
    loader/passes/optimise.c
    loader
"""
# These see nothing of the library but its public headers.
TOOLS_ORDER = """
    tools/support tools/image/include
    tools/image
    tools/runmodel tools/examples tools/python/core tools/triton
    tools/runmodel/outputs tools/examples/cuda
    tools/runmodel/formats
    tools/runmodel/table
    tools/runmodel/inputs
    tools/runmodel/commands
    tools/runmodel/main.c
"""
MOST_FILES_IN_A_FOLDER = 32
SUFFIXES = {".c", ".h", ".cu", ".cuh", ".inc", ".def"}
INCLUDE = re.compile(r'^\s*#\s*(?:include|define TSVM_TEMPLATE)\s+"(.+/.+)"', re.MULTILINE)


def locate(path: Path, order: str) -> tuple[int, Path] | None:
    """The line that a file belongs to, and the part of that line."""
    for part in (path, path.parent):
        for number, line in enumerate(order.splitlines()):
            for pattern in map(Path, line.split()):
                if Path("/", part).match(f"/{pattern}") and part.suffix == pattern.suffix:
                    return number, part
    return None


def faults(root: Path, folders: list[str], order: str) -> Iterator[str]:
    found = (path.relative_to(root) for name in folders for path in (root / name).rglob("*"))
    sources = sorted(path for path in found if path.suffix in SUFFIXES)
    for folder, count in Counter(path.parent for path in sources).items():
        if count > MOST_FILES_IN_A_FOLDER:
            yield f"{folder} holds {count} files"
    for path in sources:
        own = locate(path, order)
        if not own:
            yield f"{path} is in a folder that the order lacks"
            continue
        for included in INCLUDE.findall((root / path).read_text()):
            other = locate(Path(included), order)
            if not other or (other != own and other[0] >= own[0]):
                yield f"{path} includes {included}"


if __name__ == "__main__":
    checkout = Path(__file__).parents[2]
    library = faults(checkout, ["vm", "ops", "serialize", "loader"], ORDER)
    sys.exit("\n".join([*library, *faults(checkout, ["tools"], TOOLS_ORDER)]) or None)
