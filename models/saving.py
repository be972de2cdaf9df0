"""Saves a model for the repository."""

import io
import zipfile
from pathlib import Path

import torch

FOLDER = Path(__file__).parent


def save(module: torch.nn.Module, name: str, extra_files: dict[str, str] | None = None) -> None:
    """Scripts the module, and leaves out the debug records, which name the author's files."""
    archive = io.BytesIO()
    torch.jit.save(torch.jit.script(module.eval()), archive, extra_files)
    with zipfile.ZipFile(archive) as source, zipfile.ZipFile(FOLDER / name, "w") as target:
        for record in source.namelist():
            if not record.endswith((".debug_pkl", "serialization_id")):
                target.writestr(zipfile.ZipInfo(record), source.read(record))
