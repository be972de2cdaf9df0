"""What goes into a call, and what comes out."""

import collections
import gc
import pickle
import sys
import unittest

import numpy as np
import tsvm
from support import equal, fixture, floats

DTYPES = "bool uint8 int8 int16 uint16 int32 uint32 int64 uint64 longlong float16 float32 float64"


class Arrays(unittest.TestCase):
    echo = fixture("echo")

    def test_every_dtype_and_view_passes_without_a_copy(self):
        for dtype in [*DTYPES.split(), "complex64", "complex128"]:
            whole = np.arange(24).reshape(2, 3, 4).astype(dtype)
            for x in (whole, whole.T, whole[:, 1:, ::2], whole[0, 0, 1, ...]):
                y = self.echo(x)
                equal(y, x, strict=True)
                self.assertTrue(np.shares_memory(x, y) or dtype == "longlong")
            self.assertEqual(self.echo(whole[:0]).shape, (0, 3, 4))

    def test_awkward_arrays_give_what_plain_ones_do(self):
        x = np.arange(6, dtype=np.float32).reshape(2, 3)
        misaligned = np.frombuffer(bytearray(b"\0" + x.tobytes()), np.float32, offset=1)
        records = np.array([(1, 2.5), (3, 4.5)], "i1,f4")
        for given in (x[::-1], x.astype(">f4"), misaligned, records["f1"], x.view(np.recarray)):
            equal(self.echo(given), np.asarray(given, np.float32), strict=True)

    def test_a_model_writes_to_an_array_unless_it_is_read_only(self):
        x = floats(1, 2)
        self.echo.twice(x)
        equal(x, [2, 4])
        x.flags.writeable = False
        equal(self.echo.twice(x), [4, 8])
        equal(self.echo.twice(np.broadcast_to(x, (1, 2))), [[4, 8]])
        equal(x, [2, 4])

    def test_a_result_outlives_its_model_and_lets_go_of_its_argument(self):
        x = floats(1, 2)
        before = sys.getrefcount(x)
        y = fixture("echo")(x)
        gc.collect()
        equal(y, [1, 2])
        self.assertGreater(sys.getrefcount(x), before)
        del y
        self.assertRaises(tsvm.ArgumentError, self.echo, x, x)
        self.assertEqual(sys.getrefcount(x), before)

    def test_any_producer_of_dlpack_will_do(self):
        class Foreign:
            def __dlpack__(self, **options):
                return x.__dlpack__()

        x = floats(1, 2)
        self.assertTrue(np.shares_memory(self.echo(Foreign()), x))

    def test_what_numpy_lacks_comes_as_dense_float32(self):
        for y in fixture("containers").narrowed(floats(0, 1.5)):
            equal(y, floats(0, 1.5), strict=True)


class Others(unittest.TestCase):
    model = fixture("containers")

    def test_plain_values_come_back(self):
        for value in (None, True, -(2**63), 2.5, 1j, "größe\0", (1, "a"), [[1], []], {"a": (2,)}):
            back = self.model.same(value)
            self.assertEqual((back, type(back)), (value, type(value)))
        self.assertEqual(self.model.same((np.int32(3), range(2))), (3, [0, 1]))

    def test_keywords_and_defaults(self):
        equal(self.model(floats(1)), [16001])
        equal(self.model(sr=8, x=floats(1)), [9])
        self.assertRaisesRegex(TypeError, "rate", self.model, floats(1), rate=8)

    def test_named_tuples_go_both_ways(self):
        none, found = self.model.ranges(collections.UserDict(a=floats(1, 4)))
        self.assertEqual((none, found.low, found.high), (None, 1, 4.0))
        self.assertEqual(type(found).__name__, "Range")
        self.assertEqual(self.model.width(pickle.loads(pickle.dumps(found))), 3)

    def test_what_no_model_takes_is_named(self):
        for value in (object(), np.array(["a"]), np.array([None]), np.ma.array([1]), {1}):
            self.assertRaisesRegex(tsvm.WrongTypeError, "can't take", self.model.same, value)
        self.assertRaises(OverflowError, self.model.same, 2**63)
        endless = []
        endless.append(endless)
        self.assertRaises(RecursionError, self.model.same, endless)
