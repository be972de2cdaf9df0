"""What needs PyTorch, and is skipped without it."""

import importlib.util
import tempfile
import unittest
from pathlib import Path

import tsvm
from support import example, fixture

if importlib.util.find_spec("torch") is None:
    raise unittest.SkipTest("PyTorch is not installed")
import torch
from torch.testing import assert_close


class Tensors(unittest.TestCase):
    echo = fixture("echo")

    def test_they_pass_without_a_copy(self):
        for dtype in (torch.float32, torch.bfloat16, torch.bool, torch.float8_e4m3fn):
            x = torch.ones(3, 4).to(dtype).t()[1:]
            y = self.echo(x)
            self.assertEqual((y.data_ptr(), y.stride(), y.dtype), (x.data_ptr(), x.stride(), dtype))

    def test_the_rarer_kinds(self):
        x = torch.tensor([[0, 1.5], [-2, 0]])
        by_channel = torch.quantize_per_channel(
            x, x[1].abs() + 1, torch.tensor([1, 2]), 0, torch.qint8
        )
        quantised = torch.quantize_per_tensor(x, 0.5, 9, torch.quint8)
        for given in (x.to_sparse(), quantised, by_channel, (x * 1j).conj(), (x * 1j).conj().imag):
            assert_close(self.echo(given), given)
        assert_close(self.echo(x.to_sparse_csr()).to_dense(), x)

    def test_gradients_and_operators(self):
        positions = torch.tensor([[0.0, 0, 0], [1, 0, 0]], requires_grad=True)
        _, gradients = example("force_field", gradients=True).energy.gradients(positions)
        assert_close(gradients["positions"], torch.tensor([[24.0, 0, 0], [-24, 0, 0]]))
        model = example("add_one", operators={"my::add_one(Tensor x) -> Tensor": torch.zeros_like})
        assert_close(model(torch.ones(2)), torch.zeros(2))


class Verifying(unittest.TestCase):
    def test_a_module_is_exported_checked_and_timed(self):
        module, x = torch.nn.Sequential(torch.nn.Linear(4, 3), torch.nn.ReLU()), torch.rand(2, 4)
        self.assertRaisesRegex(ValueError, "eval", tsvm.verify, module, (x,))
        for form in (module.eval(), torch.jit.script(module)):
            with tempfile.TemporaryDirectory() as folder:
                report = tsvm.verify(form, (x,), path=Path(folder, "m.pt2"), seconds=0.01)
                assert_close(tsvm.load(Path(folder, "m.pt2"))(x), module(x))
            self.assertIn("times the speed", str(report))

    def test_a_different_answer_is_an_error(self):
        class TwoFaced(torch.nn.Module):
            def forward(self, x):
                return x * (1.01 if torch.compiler.is_exporting() else 1)

        self.assertRaises(AssertionError, tsvm.verify, TwoFaced().eval(), (torch.ones(2),))
