"""Configurations and requests, in few words."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tritonclient.grpc as grpc
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

MODELS = Path(__file__).parent / "models"


def tensors(section, names, kind="FP32", dims="[-1]", more=""):
    entry = '{} {{ name: "{}" data_type: TYPE_{} dims: {} {} }}\n'
    return "".join(entry.format(section, name, kind, dims, more) for name in names.split())


def inputs(*args, **kwargs):
    return tensors("input", *args, **kwargs)


def outputs(*args, **kwargs):
    return tensors("output", *args, **kwargs)


def parameter(key, value):
    return f'parameters {{ key: "{key}" value {{ string_value: "{value}" }} }}\n'


def batches_of(rows):
    """The server waits until a batch is full, so a test knows which requests share one."""
    return f"max_batch_size: {rows} dynamic_batching {{ max_queue_delay_microseconds: 60000000 }}\n"


def floats(values):
    return np.array(values, np.float32)


def longs(values):
    return np.array(values, np.int64)


def strings(values):
    return np.array(values, object)


def refused(message):
    return pytest.raises(InferenceServerException, match=message)


def as_inputs(arrays, protocol=grpc):
    return [
        protocol.InferInput(
            name, list(array.shape), np_to_triton_dtype(array.dtype)
        ).set_data_from_numpy(array)
        for name, array in arrays.items()
    ]


class Model:
    def __init__(self, client, name):
        self.client, self.name = client, name

    def __call__(self, arrays, **options):
        """Every output, as nested lists."""
        result = self.client.infer(self.name, as_inputs(arrays), client_timeout=50, **options)
        return {o.name: result.as_numpy(o.name).tolist() for o in result.get_response().outputs}

    def together(self, requests, options=None):
        """Sends the requests at once, and gives the outputs or the error's message for each."""

        def attempt(arrays, settings):
            try:
                return self(arrays, **settings)
            except InferenceServerException as error:
                return error.message()

        with ThreadPoolExecutor(len(requests)) as pool:
            return list(pool.map(attempt, requests, options or [{}] * len(requests)))

    def config(self):
        return self.client.get_model_config(self.name).config

    def statistics(self):
        return self.client.get_inference_statistics(self.name).model_stats[0]
