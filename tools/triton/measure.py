"""Measures requests per second and latency in Triton: tsvm, and PyTorch in the Python back end.

Run it with tools/triton/isolated-python. Both serve the same TorchScript file under the same
configuration, on one thread, and must agree.
"""

import argparse
import json
import selectors
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import tritonclient.grpc as grpc
from server import HOST, HTTP_PORT, Server, installation

ROOT = Path(__file__).parents[2]

# Tensors cross by DLPack, since the back end's NumPy interface fails with NumPy 2.
PYTHON_MODEL = """
import os
import site

site.addsitedir(os.environ["TORCH_SITE"])

import torch
import triton_python_backend_utils as triton
from torch.utils.dlpack import from_dlpack, to_dlpack


class TritonPythonModel:
    def initialize(self, args):
        torch.set_num_threads(1)
        self.model = torch.jit.load(args["model_repository"] + "/1/model.pt")

    def execute(self, requests):
        parts = [from_dlpack(request.inputs()[0].to_dlpack()) for request in requests]
        with torch.inference_mode():
            rows = self.model(torch.cat(parts)).split(1)
        tensors = [triton.Tensor.from_dlpack("OUTPUT__0", to_dlpack(row)) for row in rows]
        return [triton.InferenceResponse([tensor]) for tensor in tensors]
"""


def config_for(backend: str, sizes: list[int]) -> str:
    return f"""
        backend: "{backend}"
        max_batch_size: 16
        input {{ name: "INPUT__0" data_type: TYPE_FP32 dims: {sizes} }}
        output {{ name: "OUTPUT__0" data_type: TYPE_FP32 dims: [-1] }}
        dynamic_batching {{ }}
        instance_group {{ kind: KIND_CPU count: 1 }}
        parameters {{ key: "INTRA_OP_THREAD_COUNT" value {{ string_value: "1" }} }}
    """


def python_backend(torch_python: str) -> tuple[Path, dict[str, str]]:
    """The back end's stub for an interpreter, and the environment in which it finds PyTorch."""
    question = (
        "import json, sys, sysconfig as c; print(json.dumps([sys.base_prefix,"
        " c.get_python_version(), c.get_config_var('LIBDIR'), c.get_path('purelib')]))"
    )
    answer = subprocess.check_output([torch_python, "-c", question])
    prefix, version, libraries, packages = json.loads(answer)
    bundled = installation().parents[1] / "nvidia_pytriton.libs"
    environment = {"PYTHONHOME": prefix, "TORCH_SITE": packages, "OMP_NUM_THREADS": "1"}
    environment["LD_LIBRARY_PATH"] = f"{libraries}:{bundled}"
    stub = installation() / "python_backend_stubs" / version / "triton_python_backend_stub"
    return stub, environment


def http_request(model: str, row: np.ndarray) -> bytes:
    tensor = {"name": "INPUT__0", "shape": row.shape, "datatype": "FP32"}
    tensor["parameters"] = {"binary_data_size": row.nbytes}
    header = json.dumps({"inputs": [tensor], "parameters": {"binary_data_output": True}})
    return (
        f"POST /v2/models/{model}/infer HTTP/1.1\r\nHost: {HOST}\r\n"
        f"Inference-Header-Content-Length: {len(header)}\r\n"
        f"Content-Length: {len(header) + row.nbytes}\r\n\r\n{header}"
    ).encode() + row.tobytes()


def read_response(connection: socket.socket) -> None:
    received, size = b"", None
    while size is None or len(received) < size:
        more = connection.recv(1 << 16)
        if not more:
            raise ConnectionError("the server closed the connection")
        received += more
        head, separator, _ = received.partition(b"\r\n\r\n")
        if separator:
            length = head.lower().split(b"\r\ncontent-length:")[1].split()[0]
            size = len(head) + len(separator) + int(length)
    if not received.startswith(b"HTTP/1.1 200"):
        raise RuntimeError(received.decode(errors="replace"))


def load(request: bytes, clients: int, seconds: float) -> tuple[float, list[float]]:
    """Requests per second, and each latency, where each client waits for its answer.

    tritonclient would take more of the processor than the server does, so these are bare sockets.
    """
    connections = [socket.create_connection((HOST, HTTP_PORT)) for _ in range(clients)]
    sent, latencies = {}, []
    start = time.perf_counter()
    with selectors.DefaultSelector() as selector:
        for number, connection in enumerate(connections):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            selector.register(connection, selectors.EVENT_READ, number)
            sent[number] = time.perf_counter()
            connection.sendall(request)
        while sent:
            for key, _ in selector.select():
                connection = connections[key.data]
                read_response(connection)
                now = time.perf_counter()
                latencies.append(now - sent.pop(key.data))
                if now < start + seconds:
                    sent[key.data] = now
                    connection.sendall(request)
    elapsed = time.perf_counter() - start
    for connection in connections:
        connection.close()
    return len(latencies) / elapsed, latencies


def compare(server: Server, name: str, file: Path, sizes: list[int], seconds: float) -> None:
    row = np.random.default_rng(0).random([1, *sizes], dtype=np.float32)
    tensor = grpc.InferInput("INPUT__0", row.shape, "FP32").set_data_from_numpy(row)
    models = {"tsvm": f"{name}_tsvm", "PyTorch": f"{name}_python"}
    server.add(models["tsvm"], file, config_for("pytorch", sizes), "model.pt")
    server.add(models["PyTorch"], file, config_for("python", sizes), "model.pt")
    (server.models / models["PyTorch"] / "1/model.py").write_text(PYTHON_MODEL)
    answers = []
    for model in models.values():
        server.load(model)
        answers.append(server.client.infer(model, [tensor]).as_numpy("OUTPUT__0"))
    np.testing.assert_allclose(answers[0], answers[1], atol=1e-3 * np.abs(answers[1]).max())

    for clients in 1, 16:
        for engine, model in models.items():
            request = http_request(model, row)
            load(request, clients, seconds / 3)
            rate, latencies = load(request, clients, seconds)
            median, p99 = np.percentile(latencies, [50, 99]) * 1000
            print(
                f"| {name} | {clients} | {engine} | {rate:.0f} | {median:.2f} | {p99:.2f} |",
                flush=True,
            )
    for model in models.values():
        server.client.unload_model(model)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("torch_python", help="a Python that has PyTorch")
    parser.add_argument("--seconds", type=float, default=3, help="for each measurement")
    parser.add_argument(
        "--model",
        nargs=2,
        action="append",
        metavar=("FILE", "SIZES"),
        help="a classifier and the sizes of one input, as in resnet18.pt 3x224x224; may repeat",
    )
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        stub, environment = python_backend(args.torch_python)
        server = Server(Path(scratch), args.build, environment)
        try:
            shutil.copytree(installation() / "backends/python", server.backends / "python")
            shutil.copy(stub, server.backends / "python")
            print("| Model | Clients | Engine | Requests/s | Median, ms | p99, ms |")
            print("|---|---|---|---|---|---|")
            for file, text in args.model or [(ROOT / "models/digits.pt", "1x8x8")]:
                sizes = [int(size) for size in text.split("x")]
                compare(server, Path(file).stem, Path(file), sizes, args.seconds)
        finally:
            server.stop()


if __name__ == "__main__":
    main()
