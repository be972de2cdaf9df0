"""Files, completed configurations, instances, parameters and reloading."""

import os
import re
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from serving import MODELS, floats, inputs, longs, outputs, parameter, refused
from tritonclient.grpc.model_config_pb2 import DataType

PAIR = inputs("a b", dims="[-1, 3]") + outputs("d", dims="[-1, 3]")
ONES = np.ones((2, 3), np.float32)
TSVM = 'backend: "tsvm"\n'


def subtracts(model, name="d"):
    return model({"a": 3 * ONES, "b": ONES})[name] == (2 * ONES).tolist()


def described(entries):
    return {
        e.name: (DataType.Name(e.data_type).removeprefix("TYPE_"), list(e.dims)) for e in entries
    }


def process_status(server, key):
    return int(
        re.search(rf"{key}:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1]
    )


@pytest.mark.parametrize("header", ["", 'backend: "pytorch"\n', TSVM])
def test_each_way_to_name_the_back_end(serve, header):
    assert subtracts(serve("difference.pt", PAIR, header))


@pytest.mark.parametrize("header", ['platform: "pytorch_libtorch"\n', TSVM])
def test_exported_and_converted_files(serve, header, build, tmp_path):
    assert subtracts(serve("difference.pt2", PAIR, header))
    converted = tmp_path / "difference.tsvm"
    subprocess.run([build / "runmodel", "convert", MODELS / "difference.pt", converted], check=True)
    assert subtracts(serve(converted, PAIR, header))


def test_a_file_of_another_name(serve):
    config = PAIR + 'default_model_filename: "net.bin"'
    assert subtracts(serve("difference.pt", config, saved_as="net.bin"))
    with refused("has no net.bin"):
        serve("difference.pt", config)


def test_a_damaged_file_fails_only_its_load(serve, tmp_path):
    damaged = tmp_path / "damaged.pt"
    damaged.write_bytes((MODELS / "difference.pt").read_bytes()[:500])
    with refused("model.pt"):
        serve(damaged, PAIR)
    assert subtracts(serve("difference.pt", PAIR))


@pytest.mark.parametrize(
    ("file", "config", "dims"),
    [
        ("difference.pt2", TSVM, [-1, 3]),
        ("difference.pt2", TSVM + "max_batch_size: 8", [3]),
        ("traced.pt", None, [-1, -1]),
    ],
)
def test_a_configuration_is_completed(serve, file, config, dims):
    model = serve(file, config, header="")
    assert described(model.config().input) == dict.fromkeys("ab", ("FP32", dims))
    assert described(model.config().output) == dict.fromkeys(
        ["OUTPUT__0", "OUTPUT__1"], ("FP32", dims)
    )
    assert subtracts(model, "OUTPUT__0")
    assert model({"a": ONES[:1], "b": ONES[:1]})["OUTPUT__1"] == [[1, 1, 1]]


def test_completion_of_dicts_and_of_rank_0(serve):
    assert subtracts(serve("named.pt2", "", TSVM), "difference")
    model = serve("statistics.pt2", "", TSVM)
    assert described(model.config().input) == {"x": ("FP32", [2, 3]), "gain": ("FP32", [1])}
    assert described(model.config().output) == {
        "scaled": ("FP32", [2, 3]),
        "total": ("FP32", [1]),
        "positive": ("INT64", [-1, 2]),
    }
    answer = model({"x": floats([[0, 0, 4], [-1, 0, 0]]), "gain": floats([2])})
    assert answer == {"scaled": [[0, 0, 8], [-2, 0, 0]], "total": [3], "positive": [[0, 2]]}


def test_completion_gives_sequences_to_a_model_with_state(serve):
    model = serve("running.pt2", "", TSVM)
    for count in 1, 2:
        for sequence in range(1, 20):
            options = {
                "sequence_id": sequence,
                "sequence_start": count == 1,
                "sequence_end": count == 2,
            }
            assert model({"x": floats([[sequence]])}, **options) == {
                "OUTPUT__0": [[count * sequence]]
            }


def test_what_can_not_be_completed(serve):
    with refused("the archive does not know the inputs of forward"):
        serve("difference.pt", "", TSVM)
    with refused("max_batch_size needs a first dimension of 'x' that is dynamic"):
        serve("statistics.pt2", "max_batch_size: 8", TSVM)


def test_instances_share_the_weights(serve, server):
    before = process_status(server, "VmRSS")
    model = serve(
        "large.pt",
        inputs("ids", "INT64") + outputs("y") + "instance_group { count: 8 kind: KIND_CPU }",
    )
    assert model.together([{"ids": longs([5])}] * 16) == [{"y": [1]}] * 16
    assert (process_status(server, "VmRSS") - before) / 1024 < 3 * 32
    assert server.log.read_text().count(f"/{model.name}/1/model.pt on cpu") == 1


def test_kind_model(serve):
    assert subtracts(serve("difference.pt", PAIR + "instance_group { kind: KIND_MODEL }"))


def test_libtorchs_parameters_are_accepted(serve):
    switches = """INFERENCE_MODE DISABLE_OPTIMIZED_EXECUTION DISABLE_CUDNN ENABLE_WEIGHT_SHARING
        ENABLE_CACHE_CLEANING ENABLE_JIT_EXECUTOR ENABLE_JIT_PROFILING ENABLE_TENSOR_FUSER"""
    config = "".join(parameter(key, "True") for key in switches.split())
    config += parameter("INTRA_OP_THREAD_COUNT", "3") + parameter("INTER_OP_THREAD_COUNT", "-1")
    assert subtracts(serve("difference.pt", PAIR + config))


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("INTRA_OP_THREAD_COUNT", "many", "INTRA_OP_THREAD_COUNT must be a number"),
        ("INTRA_OP_THREAD_COUNT", "1000000", "threads"),
        ("ENABLE_CACHE_CLEANING", "maybe", "ENABLE_CACHE_CLEANING must be true or false"),
        ("tsvm.open.colour", "red", "colour"),
        ("tsvm.method", "encode", "encode"),
    ],
)
def test_a_bad_parameter_is_named(serve, key, value, message):
    with refused(message):
        serve("difference.pt", PAIR + parameter(key, value))


def test_a_limit_fails_only_the_request_that_passes_it(serve):
    model = serve("difference.pt", PAIR + parameter("tsvm.context.max_memory", "1M"))
    large = np.ones((200_000, 3), np.float32)
    with refused("memory"):
        model({"a": large, "b": large})
    assert subtracts(model)


def test_reloading_under_load_loses_no_request(serve, server):
    def config(instances):
        groups = f"instance_group {{ count: {instances} kind: KIND_CPU }}\n"
        return (
            TSVM + "max_batch_size: 8 dynamic_batching { }" + groups + inputs("a b") + outputs("d")
        )

    model = serve("difference.pt", config(2), header="")
    folder = server.models / model.name
    done, answered = threading.Event(), threading.Semaphore(0)

    def keep_asking(number):
        try:
            while not done.is_set():
                assert model({"a": number * ONES, "b": ONES}) == {"d": [[number - 1] * 3] * 2}
                answered.release()
        finally:
            done.set()
            answered.release(1000)

    with ThreadPoolExecutor(4) as pool:
        callers = [pool.submit(keep_asking, number) for number in range(4)]
        try:
            # A newer file is loaded again; a newer configuration changes only the instances.
            for turn in range(1, 9):
                (folder / "config.pbtxt").write_text(config(1 + turn % 3))
                changed = folder / ("1/model.pt" if turn % 2 else "config.pbtxt")
                os.utime(changed, (changed.stat().st_mtime + turn,) * 2)
                server.load(model.name)
                while answered.acquire(blocking=False):
                    pass
                for _ in range(0 if done.is_set() else 8):
                    answered.acquire()
        finally:
            done.set()
    for caller in callers:
        caller.result()
    assert server.log.read_text().count(f"/{model.name}/1/model.pt on cpu") >= 5
