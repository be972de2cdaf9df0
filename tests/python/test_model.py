"""Loading, attributes, state, errors, gradients and operators."""

import contextlib
import copy
import inspect
import io
import pickle
import subprocess
import sys
import unittest
from pathlib import Path

import numpy as np
import tsvm
from support import ROOT, equal, example, fixture, floats

ADD_ONE = "my::add_one(Tensor x) -> Tensor"


def add_one(x):
    return x + 1


class Loading(unittest.TestCase):
    def test_paths_bytes_and_files(self):
        path = ROOT / "tests/fixtures/files/features.pt"
        for source in (path, str(path), path.read_bytes(), io.BytesIO(path.read_bytes())):
            equal(tsvm.load(source, threads=2)(floats(1, 0, 0)), [4, 8])

    def test_errors_have_a_class_for_each_code(self):
        self.assertRaises(OSError, fixture, "absent")
        self.assertRaises(tsvm.FormatError, tsvm.load, b"not a model")
        self.assertRaisesRegex(tsvm.ArgumentError, "colour", fixture, "echo", colour=1)
        self.assertRaises(tsvm.ArgumentError, fixture, "echo", threads=-1)
        self.assertRaises(tsvm.TimeLimitError, fixture("features", timeout=0.5).spin, 0)
        self.assertRaises(tsvm.ShapeError, fixture("features"), floats(1))
        with self.assertRaisesRegex(tsvm.RaisedError, "expected a vector") as caught:
            fixture("features")(np.zeros((1, 3), np.float32))
        self.assertEqual(pickle.loads(pickle.dumps(caught.exception)).code, 10)

    def test_runmodel_is_installed_too(self):
        command = [Path(sys.executable).with_name("runmodel"), "models/loudness.pt", "ones:1x4"]
        self.assertIn("[0.5]", subprocess.check_output(command, cwd=ROOT, text=True))


class Attributes(unittest.TestCase):
    def test_reading(self):
        model = fixture("features")
        equal(model.linear.bias, [0.5, -0.5])
        self.assertEqual((model.step.factor, model["step.factor"]), (2, 2))
        self.assertEqual((model.names["a"], model.mood.name), ((1, True), "LOUD"))
        self.assertEqual(list(model.extra_files), ["labels.txt"])
        self.assertFalse(hasattr(model, "absent") or hasattr(model.linear, "absent"))
        self.assertLessEqual({"linear", "count", "total"}, set(dir(model)))
        self.assertEqual(inspect.signature(model.forward).parameters["offset"].default, 1)

    def test_setting_one_that_was_folded_keeps_the_state(self):
        model = fixture("features")
        forward = model.forward
        model.linear.bias = floats(0, 0)
        model.step.factor = 1.0
        equal(forward(floats(1, 0, 0)), [2, 5])
        self.assertRaises(AttributeError, setattr, model, "absent", 1)
        self.assertRaises(tsvm.WrongTypeError, setattr, model.step, "factor", "two")

    def test_eval(self):
        model = fixture("features")
        self.assertTrue(model.is_training())
        self.assertFalse(model.eval().to("cpu").is_training())


class State(unittest.TestCase):
    chunk = np.full((1, 2), 2, np.float32)

    def test_a_model_keeps_it_and_an_instance_has_its_own(self):
        model = example("loudness")
        equal([model(self.chunk), model(self.chunk)], [[1], [1.5]])
        equal([model.instance()(self.chunk), copy.copy(model)(self.chunk)], [[1], [1.75]])
        equal(model(self.chunk), [1.75])

    def test_a_pickle_holds_the_model_and_its_state(self):
        model = example("loudness")
        equal(pickle.loads(pickle.dumps(model))(self.chunk), [1])
        model(self.chunk)
        again = pickle.loads(pickle.dumps(model))
        equal([again(self.chunk), again.instance()(self.chunk)], [[1.5], [1]])

    def test_state_that_shares_memory_still_does_after_a_pickle(self):
        model = fixture("features")
        model.count(1)
        self.assertEqual(pickle.loads(pickle.dumps(model)).count(2), model.count(2))


class Callbacks(unittest.TestCase):
    def test_an_operator_may_be_a_function(self):
        model = example("add_one", operators={ADD_ONE: add_one})
        equal(pickle.loads(pickle.dumps(model))(floats(1)), model(floats(1)))
        self.assertGreater(model(floats(1)), 1)

    def test_its_exception_reaches_the_caller(self):
        model = example("add_one", operators={ADD_ONE: lambda x: x + 1 // int(x[0])})
        self.assertRaises(ZeroDivisionError, model, floats(0))
        self.assertEqual(model(floats(1)).shape, (1,))
        self.assertRaises(tsvm.Error, example("add_one", operators={ADD_ONE: str}), floats(1))

    def test_prints_and_warnings_are_pythons(self):
        with contextlib.redirect_stdout(io.StringIO()) as shown:
            self.assertWarnsRegex(UserWarning, "take care", fixture("containers").talk, 3)
        self.assertEqual(shown.getvalue(), "got 3\n")


class Gradients(unittest.TestCase):
    def test_of_an_energy(self):
        energy = example("force_field", gradients=True).energy
        positions = tsvm.requires_grad(np.array([[0.0, 0, 0], [1, 0, 0]]))
        for result, gradients in (
            energy.gradients(positions),
            energy.gradients(positions=positions),
        ):
            equal(result, energy(positions))
            np.testing.assert_allclose(gradients["positions"], [[24, 0, 0], [-24, 0, 0]])
