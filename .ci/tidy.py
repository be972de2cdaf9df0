"""Runs clang-tidy on every C file of the repository, once each, with the flags of a build."""

import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# For a file that this build leaves out, such as a fuzzer's harness.
PLAIN_FLAGS = ["-std=gnu11", "-D_GNU_SOURCE", "-I.", "-Ivm/include", "-Wall", "-Wextra"]
PLAIN_FLAGS += ["-Wno-missing-field-initializers"]
GCC_ONLY = re.compile(
    r" -(fno-gcse|fno-crossjumping|fno-tree-ch|mtls-dialect=gnu2"
    r"|(falign-jumps|freorder-blocks-algorithm|fvect-cost-model)=\w+)\b"
)


def main(build: Path) -> int:
    # A kernel is compiled for several instruction sets; the first is checked.
    listed = json.loads(GCC_ONLY.sub("", (build / "compile_commands.json").read_text()))
    commands = {Path(entry["file"]).resolve(): entry for entry in reversed(listed)}
    tracked = subprocess.check_output(["git", "ls-files", "*.c"], text=True).split()
    with tempfile.TemporaryDirectory() as database:
        Path(database, "compile_commands.json").write_text(json.dumps(list(commands.values())))

        def passes(file: str) -> bool:
            flags = ["-p", database] if Path(file).resolve() in commands else ["--", *PLAIN_FLAGS]
            command = ["clang-tidy", "--quiet", "--extra-arg=-Wno-unknown-warning-option", file]
            done = subprocess.run([*command, *flags], capture_output=True, text=True, check=False)
            print(done.stdout, end="", flush=True)
            return done.returncode == 0

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            clean = sum(pool.map(passes, tracked))
    print(f"clang-tidy: {clean} of {len(tracked)} files are clean")
    return 0 if clean == len(tracked) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
