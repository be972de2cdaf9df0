"""How a configuration's tensors meet a method's parameters and results."""

import numpy as np
import pytest
import tritonclient.grpc as grpc
import tritonclient.http as http
from server import HOST, HTTP_PORT
from serving import as_inputs, floats, inputs, longs, outputs, refused, strings

A, B = floats([5, 7]), floats([1, 2])
DIFFERENCE, PRODUCT = [4, 5], [5, 14]


@pytest.mark.parametrize(
    ("listed", "first", "second"),
    [
        ("b a", "a", "b"),
        ("x__1 y__0", "y__0", "x__1"),
        ("left right", "left", "right"),
        ("b other", "b", "other"),
        ("x__1 y__z", "x__1", "y__z"),
    ],
)
def test_inputs_go_by_name_then_by_index_then_in_order(serve, listed, first, second):
    model = serve("difference.pt", inputs(listed) + outputs("out"))
    assert model({first: A, second: B}) == {"out": DIFFERENCE}


@pytest.mark.parametrize(
    ("listed", "expected"),
    [
        ("p__1 d__0", {"d__0": DIFFERENCE, "p__1": PRODUCT}),
        ("p__1", {"p__1": PRODUCT}),
        ("d__1 p", {"d__1": DIFFERENCE, "p": PRODUCT}),
    ],
)
def test_outputs_go_by_index_or_in_order(serve, listed, expected):
    assert serve("difference.pt", inputs("a b") + outputs(listed))({"a": A, "b": B}) == expected


def test_only_the_outputs_that_are_asked_for_are_sent(serve):
    model = serve("difference.pt", inputs("a b") + outputs("d p"))
    assert model({"a": A, "b": B}, outputs=[grpc.InferRequestedOutput("p")]) == {"p": PRODUCT}


def test_dicts_go_by_name_both_ways(serve):
    config = inputs("b a") + inputs("c", more="optional: true")
    model = serve("named.pt", config + outputs("count", "INT64", "[1]") + outputs("difference"))
    assert model({"a": A, "b": B}) == {"difference": DIFFERENCE, "count": [2]}
    assert model({"a": A, "b": B, "c": B})["count"] == [3]


def test_strings_are_lists(serve):
    config = (
        inputs("words", "STRING") + outputs("loud", "STRING") + outputs("n", "INT64", "[-1, 1]")
    )
    words = [b"banana", b"", "é\0a".encode(), b"\xff"]
    assert serve("words.pt", config)({"words": strings(words)}) == {
        "loud": [word + b"!" for word in words],
        "n": [[3], [0], [1], [0]],
    }


def test_numbers_strings_and_optional_parameters(serve):
    config = inputs("x") + inputs("times", "INT64") + inputs("shift", more="optional: true")
    model = serve(
        "scale.pt", config + inputs("sign", "STRING", more="optional: true") + outputs("y")
    )
    assert model({"x": A, "times": longs([2])}) == {"y": [10, 14]}
    assert model({"x": A, "times": longs([2]), "shift": B, "sign": strings(["-"])}) == {
        "y": [-11, -16]
    }
    for times in [2, 3], []:
        with refused("times: its parameter takes exactly one value"):
            model({"x": A, "times": longs(times)})


@pytest.mark.parametrize(
    "kind", "BOOL UINT8 UINT16 UINT32 UINT64 INT8 INT16 INT32 INT64 FP16 FP32 FP64".split()
)
def test_each_data_type(serve, kind):
    model = serve("identity.pt", inputs("x", kind) + outputs("y", kind))
    x = np.array([0, 1, 100]).astype(kind.lower().replace("fp", "float"))
    assert model({"x": x}) == {"y": x.tolist()}
    assert model({"x": x[:0]}) == {"y": []}


def test_any_byte_is_true(serve):
    model = serve("identity.pt", inputs("x", "BOOL") + outputs("y", "BOOL"))
    result = model.client.infer(model.name, as_inputs({"x": np.frombuffer(b"\0\1\7", bool)}))
    assert result.get_response().raw_output_contents[0] == b"\0\1\1"


@pytest.mark.parametrize("padding", range(4))
def test_http_bodies_at_any_alignment(serve, padding):
    model = serve("difference.pt", inputs("a b") + outputs("d"))
    a = np.arange(100_000, dtype=np.float32)
    with http.InferenceServerClient(f"{HOST}:{HTTP_PORT}") as client:
        sent = as_inputs({"a": 3 * a, "b": a}, http)
        result = client.infer(model.name, sent, request_id="r" * (1 + padding))
    assert np.array_equal(result.as_numpy("d"), 2 * a)


@pytest.mark.parametrize(
    ("file", "listed", "message"),
    [
        ("difference.pt", inputs("a"), "no input for 'b' of forward"),
        ("difference.pt", inputs("x__0 y__2"), "'y__2' matches no parameter"),
        ("difference.pt", inputs("x__0 y__0"), "'x__0' and 'y__0' both go to the parameter 'a'"),
        (
            "difference.pt",
            inputs("a b", "STRING"),
            "'a' is TYPE_STRING, which 'a: Tensor' can't take",
        ),
        ("scale.pt", inputs("x times"), "'times' is TYPE_FP32, which 'times: int' can't take"),
    ],
)
def test_inputs_that_do_not_fit_fail_the_load(serve, file, listed, message):
    with refused(message):
        serve(file, listed + outputs("y"))


@pytest.mark.parametrize(
    ("listed", "message"),
    [
        (outputs("y", "FP64"), "y: the configuration says TYPE_FP64, but the model gave float32"),
        (outputs("y", "STRING"), "y: the configuration says TYPE_STRING"),
        (outputs("y__2"), "y__2: the model's result has no such part"),
    ],
)
def test_outputs_that_do_not_fit_fail_the_request(serve, listed, message):
    model = serve("difference.pt", inputs("a b") + listed)
    with refused(message):
        model({"a": A, "b": B})
