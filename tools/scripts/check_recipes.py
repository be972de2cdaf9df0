"""Runs docs/recipes.md as it is written.

    python tools/scripts/check_recipes.py [--build DIR] [--only REGEX] [--keep DIR]

Each section runs in a folder of its own. A Python block runs as a script, and a C block is saved
under the name in its first comment. In a console block, each command must succeed, and the lines
after it must be parts of what it prints. This needs PyTorch, timm and transformers, and downloads
three models from Hugging Face, so CI does not run it.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

ROOT = Path(__file__).resolve().parents[2]


class Failure(Exception):
    pass


def environment(build: Path) -> dict[str, str]:
    """As if tsvm were installed."""
    folders = {
        "PATH": f"{build}{os.pathsep}{build / 'examples'}",
        "CPATH": ROOT / "vm" / "include",
        "LIBRARY_PATH": build,
        "LD_LIBRARY_PATH": build,
    }
    return os.environ | {
        name: os.pathsep.join(filter(None, [str(folder), os.environ.get(name)]))
        for name, folder in folders.items()
    }


def run(command: list[str], folder: Path, variables: dict[str, str]) -> str:
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    if done.returncode != 0:
        raise Failure(f"{command[-1]}\n{done.stdout}{done.stderr}")
    return done.stdout


def run_console(block: str, folder: Path, variables: dict[str, str]) -> None:
    printed = ""
    for line in block.splitlines():
        if line.startswith("$ "):
            printed = run(["bash", "-c", line[2:]], folder, variables)
        elif line not in printed:
            raise Failure(f"expected {line!r} in:\n{printed}")


def run_section(text: str, folder: Path, variables: dict[str, str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    picture = Image.open(ROOT / "models" / "seven.png")
    picture.convert("RGB").resize((400, 300)).save(folder / "photo.jpg")
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL):
        if language == "python":
            (folder / "recipe.py").write_text(block)
            run([sys.executable, "recipe.py"], folder, variables)
        elif language == "c":
            (folder / block.split()[1]).write_text(block)
        elif language == "console":
            run_console(block, folder, variables)
        else:
            raise Failure(f"a block of {language!r} can't be run")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--only", default="", help="sections whose heading matches")
    parser.add_argument("--keep", type=Path, help="work in this folder, and leave the files")
    options = parser.parse_args()
    variables = environment(options.build.resolve())
    sections = (ROOT / "docs" / "recipes.md").read_text().split("\n## ")[1:]
    passed = []
    for number, section in enumerate(sections, 1):
        heading = section.splitlines()[0]
        if not re.search(options.only, heading):
            continue
        with tempfile.TemporaryDirectory() as scratch:
            try:
                run_section(section, (options.keep or Path(scratch)) / str(number), variables)
                print(f"passed: {heading}", flush=True)
                passed.append(True)
            except Failure as failure:
                print(f"FAILED: {heading}\n{failure}", flush=True)
                passed.append(False)
    return 0 if passed and all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
