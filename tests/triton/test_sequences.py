"""State that the server keeps, and state that a model keeps itself."""

import random
import time

import pytest
from serving import floats, inputs, longs, outputs, parameter, refused

STRATEGIES = ["direct { }", "oldest { max_candidate_sequences: 4 }"]
CONTROLS_AND_STATE = """
    control_input { name: "START__1"
        control { kind: CONTROL_SEQUENCE_START fp32_false_true: [0, 1] } }
    control_input { name: "END__2"
        control { kind: CONTROL_SEQUENCE_END int32_false_true: [0, 1] } }
    control_input { name: "READY__3"
        control { kind: CONTROL_SEQUENCE_READY bool_false_true: [false, true] } }
    control_input { name: "ID__4"
        control { kind: CONTROL_SEQUENCE_CORRID data_type: TYPE_INT64 } }
    state {
        input_name: "TOTAL__5" output_name: "TOTAL__1" data_type: TYPE_INT64 dims: [1]
        initial_state { name: "zero" data_type: TYPE_INT64 dims: [1] zero_data: true }
    }
"""
RUNNING = inputs("x", dims="[1]") + outputs("total", dims="[1]")
FEW_STATES = parameter("tsvm.context.max_memory", "10M")


def sequences(settings, idle_us=60_000_000):
    idle = f"max_sequence_idle_microseconds: {idle_us}"
    return f"max_batch_size: 4 sequence_batching {{ {idle} {settings} }}\n"


def step(sequence, start=False, end=False):
    return {"sequence_id": sequence, "sequence_start": start, "sequence_end": end}


def rounds(ids):
    """All sequences start, then random ones of them go on at once, and then all end."""
    chance = random.Random(0)
    yield [step(i, start=True) for i in ids]
    for _ in range(12):
        yield [step(i) for i in chance.sample(ids, chance.randint(1, len(ids)))]
    yield [step(i, end=True) for i in ids]


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_controls_and_state_that_the_server_keeps(serve, strategy):
    config = sequences(strategy + CONTROLS_AND_STATE) + inputs("X__0", "INT64", "[1]")
    model = serve(
        "accumulate.pt", config + outputs("SEEN__0", "INT64") + outputs("TOTAL__1", "INT64", "[1]")
    )
    totals = dict.fromkeys([11, 12, 13, 14], 0)
    for steps in rounds(list(totals)):
        answers = model.together([{"X__0": longs([[s["sequence_id"]]])} for s in steps], steps)
        for settings, answer in zip(steps, answers, strict=True):
            sequence, start, end = settings.values()
            totals[sequence] += sequence
            total = totals[sequence]
            assert answer == {"SEEN__0": [[total, start, end, 1, sequence]], "TOTAL__1": [[total]]}


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("ids", [list(range(1, 9)), list("abcdefgh")])
def test_each_sequence_has_its_own_copy_of_the_models_state(serve, strategy, ids):
    model = serve(
        "running.pt", sequences(strategy) + RUNNING + "instance_group { count: 2 kind: KIND_CPU }"
    )
    for _ in range(2):
        totals = dict.fromkeys(ids, 0)
        for steps in rounds(ids):
            amounts = [1 + ids.index(s["sequence_id"]) for s in steps]
            answers = model.together([{"x": floats([[n]])} for n in amounts], steps)
            for settings, amount, answer in zip(steps, amounts, answers, strict=True):
                totals[settings["sequence_id"]] += amount
                assert answer == {"total": [[totals[settings["sequence_id"]]]]}


def test_a_failure_or_a_restart_touches_no_other_sequence(serve):
    model = serve("running.pt", sequences("direct { }") + RUNNING)
    for sequence in 1, 2:
        model({"x": floats([[5]])}, **step(sequence, start=True))
    with refused("a negative number"):
        model({"x": floats([[-1]])}, **step(1))
    assert model({"x": floats([[1]])}, **step(1, start=True, end=True)) == {"total": [[1]]}
    assert model({"x": floats([[1]])}, **step(2, end=True)) == {"total": [[6]]}


def test_state_is_freed_when_its_sequence_ends(serve):
    model = serve("hoard.pt", sequences("direct { }") + RUNNING + FEW_STATES)
    for sequence in range(1, 21):
        model({"x": floats([[sequence]])}, **step(sequence, start=True))
        assert model({"x": floats([[1]])}, **step(sequence, end=True)) == {
            "total": [[sequence + 1]]
        }


def test_the_state_of_abandoned_sequences_makes_way(serve):
    model = serve("hoard.pt", sequences("direct { }", idle_us=1000) + RUNNING + FEW_STATES)
    for sequence in range(1, 21):
        assert model({"x": floats([[sequence]])}, **step(sequence, start=True)) == {
            "total": [[sequence]]
        }
        time.sleep(0.002)


def test_a_warm_up_needs_no_sequence(serve):
    warmup = """model_warmup { name: "zero" batch_size: 1 inputs {
        key: "x" value { data_type: TYPE_FP32 dims: [1] zero_data: true } } }"""
    model = serve("running.pt", sequences("direct { }") + RUNNING + warmup)
    assert model({"x": floats([[2]])}, **step(1, start=True, end=True)) == {"total": [[2]]}


def test_without_sequences_state_lasts_from_request_to_request(serve):
    model = serve("running.pt", RUNNING)
    assert [model({"x": floats([2])})["total"] for _ in range(3)] == [[2], [4], [6]]
