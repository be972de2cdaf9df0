"""Shows how load time and memory grow with the amount of code in an archive.

    python tools/scripts/measure_load.py write DIR
    python tools/scripts/measure_load.py measure DIR [--runmodel build/runmodel]

`write` needs torchvision. It scripts a DenseNet-201 so narrow that its weights hardly count, and
makes archives that run 1, 3 and 10 copies of it, each copy with classes of its own.
"""

import argparse
import io
import json
import os
import subprocess
import zipfile
from pathlib import Path

COPIES = [1, 3, 10]
ROUNDS = 3


def root_source(count: int) -> str:
    model = "torchvision.models.densenet.DenseNet"
    lines = ["class Copies(Module):"]
    lines += [f"  m{copy} : __torch__.copy{copy}.{model}" for copy in range(count)]
    lines += ["  def forward(self: __torch__.Copies) -> List[Tensor]:"]
    lines += ["    x = torch.rand([1, 3, 32, 32])"]
    calls = ", ".join(f"(self.m{copy}).forward(x, )" for copy in range(count))
    return "\n".join([*lines, f"    return [{calls}]\n"])


def multiply(records: dict[str, bytes], count: int, path: Path) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        state = b""
        for copy in range(count):
            old, new, key = b"__torch__.", f"__torch__.copy{copy}.".encode(), f"m{copy}".encode()
            state += b"X" + len(key).to_bytes(4, "little") + key
            state += records["data.pkl"][2:-1].replace(old, new)
            for name in filter(lambda name: name.endswith(".py"), records):
                moved = name.replace("__torch__/", f"__torch__/copy{copy}/")
                archive.writestr(
                    f"model/{moved}", records[name].replace(old, new), zipfile.ZIP_DEFLATED
                )
        archive.writestr("model/code/__torch__.py", root_source(count))
        archive.writestr("model/data.pkl", b"\x80\x02c__torch__\nCopies\n)\x81}(" + state + b"ub.")
        for name, content in records.items():
            if name != "data.pkl" and not name.startswith("code/"):
                archive.writestr(f"model/{name}", content)


def write(folder: Path) -> None:
    import torch
    import torchvision

    model = torchvision.models.DenseNet(2, (6, 12, 48, 32), 4, bn_size=1, num_classes=2).eval()
    with zipfile.ZipFile(io.BytesIO(torch.jit.script(model).save_to_buffer())) as saved:
        records = {name.partition("/")[2]: saved.read(name) for name in saved.namelist()}
    folder.mkdir(parents=True, exist_ok=True)
    for count in COPIES:
        multiply(records, count, folder / f"{count}.pt")


def load_once(runmodel: Path, model: Path, optimise: bool) -> tuple[float, float]:
    """Milliseconds to load, and the peak megabytes of the process."""
    flags = ["--json", "--seconds", "0.001", "--option", f"optimise={int(optimise)}"]
    with subprocess.Popen([runmodel, "bench", *flags, model], stdout=subprocess.PIPE) as process:
        assert process.stdout
        report = json.load(process.stdout)
        return report["load_ms"], os.wait4(process.pid, 0)[2].ru_maxrss / 1024


def measure(folder: Path, runmodel: Path) -> None:
    print("| Copies | Source, kB | Load, ms | With optimise=false | Peak memory, MB |")
    print("|---|---|---|---|---|")
    for count in COPIES:
        model = folder / f"{count}.pt"
        with zipfile.ZipFile(model) as archive:
            size = sum(item.file_size for item in archive.filelist if item.filename.endswith(".py"))
        time, memory = min(load_once(runmodel, model, True) for _ in range(ROUNDS))
        plain, _ = min(load_once(runmodel, model, False) for _ in range(ROUNDS))
        print(f"| {count} | {size / 1000:.0f} | {time:.0f} | {plain:.0f} | {memory:.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("action", choices=["write", "measure"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runmodel", type=Path, default=Path("build/runmodel"))
    options = parser.parse_args()
    if options.action == "write":
        write(options.folder)
    else:
        measure(options.folder, options.runmodel)


if __name__ == "__main__":
    main()
