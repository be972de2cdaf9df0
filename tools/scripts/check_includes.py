"""Checks that each folder includes only itself and those before it, and tools only tsvm.h."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ORDER = ["vm", "ops", "serialize", "loader", "tools", "tests"]
SUFFIXES = {".c", ".h", ".cu", ".cuh", ".inc", ".def"}
INCLUDE = re.compile(r'^\s*#\s*(?:include|define TSVM_TEMPLATE)\s+["<]([\w.]+)/', re.MULTILINE)


def faults(root: Path) -> Iterator[str]:
    for position, folder in enumerate(ORDER):
        allowed = [folder] if folder == "tools" else ORDER[: position + 1]
        for path in sorted((root / folder).rglob("*")):
            for included in INCLUDE.findall(path.read_text()) if path.suffix in SUFFIXES else []:
                if included in [*ORDER, ".."] and included not in allowed:
                    yield f"{path.relative_to(root)} includes from {included}/"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(__file__).parents[2])) or None)
