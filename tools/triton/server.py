"""Starts the Triton server of the nvidia-pytriton wheel, with tsvm in place of libtorch."""

import importlib.util
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path

import tritonclient.grpc as grpc
from tritonclient.utils import InferenceServerException

HOST, HTTP_PORT, GRPC_PORT = "127.0.0.1", 8000, 8001


def installation() -> Path:
    package = importlib.util.find_spec("pytriton")
    if not package or not package.origin:
        raise RuntimeError("nvidia-pytriton is missing: run this with tools/triton/isolated-python")
    return Path(package.origin).parent / "tritonserver"


class Server:
    """Keeps its models, back ends and log in `folder`, and loads a model when it is asked to."""

    def __init__(
        self, folder: Path, build: Path, environment: Mapping[str, str] | None = None
    ) -> None:
        if [name for _, name in socket.if_nameindex()] != ["lo"]:
            raise RuntimeError(
                "the network is reachable: run this with tools/triton/isolated-python"
            )
        self.models, self.backends, self.log = (
            folder / "models",
            folder / "backends",
            folder / "log",
        )
        self.models.mkdir()
        for name in "tsvm", "pytorch":
            (self.backends / name).mkdir(parents=True)
            shutil.copy(
                build / "triton/libtriton_tsvm.so", self.backends / name / f"libtriton_{name}.so"
            )
        command = [
            *("setpriv", "--pdeathsig", "KILL"),  # so that it never outlives this process
            str(installation() / "bin/tritonserver"),
            f"--model-repository={self.models}",
            f"--backend-directory={self.backends}",
            "--model-control-mode=explicit",
            f"--http-address={HOST}",
            f"--grpc-address={HOST}",
            "--allow-metrics=false",
            "--allow-vertex-ai=false",
            "--allow-sagemaker=false",
        ]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command, stdout=log, stderr=log, env={**os.environ, **(environment or {})}
            )
        self.client = self.connect()

    def connect(self) -> grpc.InferenceServerClient:
        deadline = time.monotonic() + 60
        while self.process.poll() is None and time.monotonic() < deadline:
            # A client that has once been refused waits before it tries again.
            client = grpc.InferenceServerClient(f"{HOST}:{GRPC_PORT}")
            try:
                socket.create_connection((HOST, HTTP_PORT)).close()
                if client.is_server_ready():
                    return client
            except (ConnectionRefusedError, InferenceServerException):
                pass
            client.close()
            time.sleep(0.05)
        self.process.kill()
        raise RuntimeError(f"the server did not start:\n{self.log.read_text()}")

    def add(self, name: str, file: Path, config: str | None, saved_as: str | None = None) -> None:
        """Puts a model in the repository, by default as `model` with the file's suffix."""
        version = self.models / name / "1"
        version.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, version / (saved_as or f"model{file.suffix}"))
        if config is not None:
            (self.models / name / "config.pbtxt").write_text(config)

    def load(self, name: str) -> None:
        self.client.load_model(name, client_timeout=60)

    def stop(self) -> None:
        self.client.close()
        self.process.terminate()
        try:
            status = self.process.wait(60)
        finally:
            self.process.kill()
        if status:
            raise RuntimeError(f"the server ended with {status}:\n{self.log.read_text()[-4000:]}")
