"""Dynamic batches, what a bad request does to one, and the statistics."""

import numpy as np
import pytest
import tritonclient.grpc as grpc
import tritonclient.utils.shared_memory as shared_memory
from serving import as_inputs, batches_of, floats, inputs, longs, outputs, refused, strings

LOOKUP = inputs("ids", "INT64") + outputs("found", "INT64")


def test_requests_of_any_row_count_share_one_call(serve):
    model = serve("difference.pt", batches_of(6) + inputs("a b") + outputs("d p"))
    rows = [np.arange(2 * n, dtype=np.float32).reshape(n, 2) + 10 * n for n in (1, 2, 3)]
    answers = model.together([{"a": 3 * x, "b": x} for x in rows])
    assert answers == [{"d": (2 * x).tolist(), "p": (3 * x * x).tolist()} for x in rows]
    statistics = model.statistics()
    assert (statistics.execution_count, statistics.inference_count) == (1, 6)
    assert [batch.batch_size for batch in statistics.batch_stats] == [6]
    assert statistics.inference_stats.success.count == 3
    assert 0 < statistics.inference_stats.compute_infer.ns < statistics.inference_stats.success.ns


def test_a_bad_request_fails_alone(serve):
    model = serve("lookup.pt", batches_of(4) + LOOKUP)
    answers = model.together([{"ids": longs([[n]])} for n in (1, 2, 99, 3)])
    assert "100" in answers.pop(2)
    assert answers == [{"found": [[n]]} for n in (20, 30, 40)]
    counts = model.statistics().inference_stats
    assert (counts.success.count, counts.fail.count) == (3, 1)
    assert model({"ids": longs([[0]] * 4)}) == {"found": [[10]] * 4}


def test_a_failure_leaves_no_trace_in_state_that_callers_share(serve):
    model = serve("running.pt", batches_of(3) + inputs("x") + outputs("total"))
    answers = model.together([{"x": floats([[n]])} for n in (1, -100, 2)])
    assert "a negative number" in answers[1]
    assert model({"x": floats([[0]] * 3)}) == {"total": [[3]] * 3}


def test_requests_with_other_numbers_get_calls_of_their_own(serve):
    model = serve("scale.pt", batches_of(2) + inputs("x") + inputs("times", "INT32") + outputs("y"))
    for times, calls in ((3, 3), 1), ((3, 4), 3):
        answers = model.together([{"x": floats([[2]]), "times": np.int32([[n]])} for n in times])
        assert answers == [{"y": [[2 * n]]} for n in times]
        assert model.statistics().execution_count == calls


@pytest.mark.parametrize("reshape", ["", "reshape { shape: [] }"])
def test_strings_are_joined_and_divided(serve, reshape):
    config = inputs("words", "STRING", "[1]", reshape) + outputs("loud", "STRING", "[1]", reshape)
    model = serve("words.pt", batches_of(3) + config + outputs("n", "INT64", "[1]"))
    assert model.together(
        [{"words": strings([["a"], ["banana"]])}, {"words": strings([["no"]])}]
    ) == [
        {"loud": [[b"a!"], [b"banana!"]], "n": [[1], [3]]},
        {"loud": [[b"no!"]], "n": [[0]]},
    ]


def test_a_result_without_a_row_for_each_input_row_is_refused(serve):
    model = serve("named.pt", "max_batch_size: 2\n" + inputs("a b") + outputs("count", "INT64"))
    with refused("count: the model gave 1 rows for a batch of 2"):
        model({"a": floats([[1], [2]]), "b": floats([[1], [2]])})


def test_ragged_batches_and_what_describes_them(serve):
    kinds = {
        "counts": "ELEMENT_COUNT",
        "ends": "ACCUMULATED_ELEMENT_COUNT",
        "offsets": "ACCUMULATED_ELEMENT_COUNT_WITH_ZERO",
        "longest": "MAX_ELEMENT_COUNT_AS_SHAPE",
        "shapes": "ITEM_SHAPE",
        "flat_shapes": "ITEM_SHAPE_FLATTEN",
    }
    config = batches_of(3) + inputs("values", dims="[-1, -1]", more="allow_ragged_batch: true")
    config += outputs("doubled", dims="[-1, -1]") + outputs("told", "INT64")
    config += 'batch_output { kind: BATCH_SCATTER_WITH_INPUT_SHAPE target_name: "doubled" '
    config += 'source_input: "values" }'
    for number, (name, kind) in enumerate(kinds.items()):
        config += f'batch_input {{ kind: BATCH_{kind} target_name: "{name}" source_input: "values" '
        config += f"data_type: TYPE_{'FP32' if number % 2 else 'INT32'} }}"
    x, y = floats(range(6)).reshape(2, 3, 1), floats(range(6, 10)).reshape(1, 2, 2)
    answers = serve("ragged.pt", config).together([{"values": x}, {"values": y}])
    assert [answer["doubled"] for answer in answers] == [(2 * x).tolist(), (2 * y).tolist()]
    x_first = [6, 4, 6, 10, 0, 6, 10, *[3, 1, 3, 1, 2, 2] * 2, 6, 3, 2, 10]
    y_first = [4, 6, 4, 10, 0, 4, 10, *[2, 2, 3, 1, 3, 1] * 2, 6, 3, 2, 10]
    assert answers[0]["told"] + answers[1]["told"] in ([x_first] * 3, [y_first] * 3)


def test_steps_of_an_ensemble_do_not_see_each_others_writes(serve):
    lookup = serve("lookup.pt", LOOKUP).name
    config = inputs("ids", "INT64") + outputs("first second", "INT64") + "ensemble_scheduling {"
    for target in "first", "second":
        config += f"""step {{ model_name: "{lookup}" model_version: -1
            input_map {{ key: "ids" value: "ids" }}
            output_map {{ key: "found" value: "{target}" }} }}"""
    model = serve("lookup.pt", config + "}", 'platform: "ensemble"\n')
    assert model({"ids": longs([1, 2])}) == {"first": [20, 30], "second": [20, 30]}


def test_shared_memory_is_not_written_to_and_may_be_too_small(serve):
    model = serve("lookup.pt", LOOKUP)
    region = shared_memory.create_shared_memory_region("ids", f"/tsvm_test_{id(model)}", 32)
    try:
        shared_memory.set_shared_memory_region(region, [longs([1, 2, 0, 0])])
        model.client.register_system_shared_memory("ids", f"/tsvm_test_{id(model)}", 32)
        ids, found = grpc.InferInput("ids", [2], "INT64"), grpc.InferRequestedOutput("found")
        ids.set_shared_memory("ids", 16)
        found.set_shared_memory("ids", 16, offset=16)
        model.client.infer(model.name, [ids], outputs=[found])
        with refused("shared memory size"):
            model.client.infer(model.name, as_inputs({"ids": longs([1, 2, 3])}), outputs=[found])
        assert shared_memory.get_contents_as_numpy(region, np.int64, [4]).tolist() == [1, 2, 20, 30]
    finally:
        model.client.unregister_system_shared_memory("ids")
        shared_memory.destroy_shared_memory_region(region)
