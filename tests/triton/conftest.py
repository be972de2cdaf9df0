"""One server for all the tests, in which each loads models of its own."""

import itertools
import os
from pathlib import Path

import pytest
from server import Server
from serving import MODELS, Model

numbers = itertools.count()


@pytest.fixture(scope="session")
def build():
    return Path(os.environ["TSVM_BUILD"])


@pytest.fixture(scope="session")
def server(tmp_path_factory, build):
    running = Server(tmp_path_factory.mktemp("triton"), build)
    yield running
    running.stop()


@pytest.fixture
def serve(server):
    """Loads a file under a configuration that was written for libtorch, unless `header` differs."""
    names = []

    def load(file, config, header='platform: "pytorch_libtorch"\n', saved_as=None):
        name = f"model{next(numbers)}"
        server.add(name, MODELS / file, None if config is None else header + config, saved_as)
        server.load(name)
        names.append(name)
        return Model(server.client, name)

    yield load
    for name in names:
        server.client.unload_model(name)
