"""Compares runmodel with PyTorch on architectures from timm and transformers.

    python tools/scripts/check_architectures.py [--runmodel PATH] [--only REGEX] [--keep DIR]

Each model is built small, with random weights, and saved scripted or traced. The reference is the
saved file as torch.jit.load runs it. Nothing is downloaded. Prints a Markdown table, and exits with
1 if any model differs.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

TOLERANCE = 1e-4  # on the relative L2 error of each output
VOCABULARY = 120

Inputs = tuple[Tensor, ...]


@dataclass(frozen=True)
class Architecture:
    name: str
    library: str
    scripted: bool
    build: Callable[[], nn.Module]
    draw_inputs: Callable[[], Inputs]


def images(size: int) -> Callable[[], Inputs]:
    return lambda: (torch.randn(2, 3, size, size),)


def from_timm(name: str, size: int, scripted: bool, **settings: Any) -> Architecture:
    def build() -> nn.Module:
        import timm

        model: nn.Module = timm.create_model(name, num_classes=10, **settings)
        return model

    return Architecture(name, "timm", scripted, build, images(size))


class Positional(nn.Module):
    """Gives a transformers model positional inputs, and keeps the tensors among its outputs."""

    def __init__(self, model: nn.Module, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs: Tensor) -> Inputs:
        outputs = self.model(**dict(zip(self.names, inputs, strict=True)))
        return tuple(value for value in outputs.values() if isinstance(value, Tensor))


def from_transformers(
    name: str, inputs: dict[str, Callable[[], Tensor]], **settings: Any
) -> Architecture:
    def build() -> nn.Module:
        import transformers

        model_class = getattr(transformers, name)
        return Positional(model_class(model_class.config_class(**settings)), list(inputs))

    return Architecture(
        name, "transformers", False, build, lambda: tuple(draw() for draw in inputs.values())
    )


def tokens(length: int = 16) -> Tensor:
    return torch.randint(3, VOCABULARY, (2, length))


def padding_mask() -> Tensor:
    return (torch.arange(16) < torch.tensor([[16], [int(torch.randint(5, 15, ()))]])).long()


def timm_architectures() -> Iterator[Architecture]:
    yield from_timm("resnest14d", 64, True)
    yield from_timm("res2net50_14w_8s", 64, True)
    yield from_timm("nf_regnet_b0", 64, True)
    yield from_timm("tf_efficientnetv2_b0", 75, True)
    yield from_timm("ghostnet_050", 64, True)
    yield from_timm("mixnet_s", 64, False)
    yield from_timm("hrnet_w18_small", 64, False)
    yield from_timm("convnextv2_atto", 64, True)
    yield from_timm("mobilevit_xxs", 96, True)
    yield from_timm("edgenext_xx_small", 64, True)
    yield from_timm("levit_128s", 224, False)
    yield from_timm(
        "swinv2_tiny_window8_256",
        64,
        True,
        img_size=64,
        embed_dim=24,
        depths=(2, 2),
        num_heads=(2, 4),
    )
    yield from_timm("maxvit_pico_rw_256", 64, True, img_size=64)
    yield from_timm("xcit_nano_12_p16_224", 64, True, depth=2)
    yield from_timm("eva02_tiny_patch14_224", 56, True, img_size=56, depth=2)
    yield from_timm("gmlp_ti16_224", 64, True, img_size=64)
    yield from_timm("eca_halonext26ts", 256, False)
    yield from_timm("volo_d1_224", 64, False, img_size=64)
    yield from_timm("sequencer2d_s", 56, False, layers=(1, 1, 1, 1))


def transformers_architectures() -> Iterator[Architecture]:
    text: dict[str, Callable[[], Tensor]] = {"input_ids": tokens, "attention_mask": padding_mask}
    pixels = {"pixel_values": lambda: torch.randn(2, 3, 64, 64)}
    decoder = {"decoder_input_ids": lambda: tokens(7)}
    layers: dict[str, Any] = dict(
        hidden_size=32, num_hidden_layers=2, num_attention_heads=4, intermediate_size=48
    )
    language = dict(layers, vocab_size=VOCABULARY, pad_token_id=0, bos_token_id=1, eos_token_id=2)
    causal = dict(language, num_key_value_heads=2, use_cache=False)
    both_ways: dict[str, Any] = dict(
        vocab_size=VOCABULARY, d_model=32, use_cache=False, pad_token_id=0
    )
    for side in ["encoder", "decoder"]:
        both_ways |= {f"{side}_layers": 2, f"{side}_attention_heads": 4, f"{side}_ffn_dim": 48}

    yield from_transformers("LlamaForCausalLM", text, **causal)
    yield from_transformers("Gemma2ForCausalLM", text, **causal, head_dim=8, sliding_window=6)
    yield from_transformers("MixtralForCausalLM", text, **causal, num_local_experts=4)
    yield from_transformers("GPTNeoXForCausalLM", text, **language, use_cache=False)
    yield from_transformers("FalconForCausalLM", text, **language, alibi=True, use_cache=False)
    yield from_transformers(
        "MambaForCausalLM", {"input_ids": tokens}, **language, state_size=4, use_cache=False
    )
    yield from_transformers(
        "DebertaV2Model", text, **language, relative_attention=True, pos_att_type=["p2c", "c2p"]
    )
    yield from_transformers("LongformerModel", text, **language, attention_window=4)
    yield from_transformers("FNetModel", {"input_ids": tokens}, **language)
    yield from_transformers(
        "T5Model", text | decoder, **both_ways, d_kv=8, d_ff=48, num_layers=2, num_heads=4
    )
    yield from_transformers("BartModel", text | decoder, **both_ways)
    speech = {"input_features": lambda: torch.randn(2, 80, 60)}
    yield from_transformers("WhisperModel", speech | decoder, **both_ways, max_source_positions=30)
    wave = {"input_values": lambda: torch.randn(2, 4000)}
    yield from_transformers("Wav2Vec2ForCTC", wave, **language, conv_dim=(16,) * 7)
    vision = dict(layers, image_size=64, patch_size=16)
    yield from_transformers(
        "CLIPModel", text | pixels, text_config=language, vision_config=vision, projection_dim=16
    )
    yield from_transformers(
        "SegformerForSemanticSegmentation", pixels, depths=[1] * 4, num_labels=5
    )
    yield from_transformers(
        "YolosForObjectDetection", pixels, **layers, image_size=[96, 128], num_detection_tokens=5
    )


def unsettle(model: nn.Module, draw_inputs: Callable[[], Inputs]) -> None:
    """Replaces zero gains and trivial statistics, which would hide faults in other layers."""
    for parameter in model.parameters():
        if parameter.std(correction=0) == 0:
            parameter.add_(0.2 * torch.randn_like(parameter))
    model.eval()
    norms = [
        layer for layer in model.modules() if isinstance(layer, nn.modules.batchnorm._BatchNorm)
    ]
    for norm in norms:
        norm.train()
        norm.momentum = 0.5
    for _ in range(4 if norms else 0):
        model(*draw_inputs())
    model.eval()


def export(architecture: Architecture, folder: Path) -> None:
    torch.manual_seed(0)
    model = architecture.build()
    unsettle(model, architecture.draw_inputs)
    if architecture.scripted:
        compiled = torch.jit.script(model)
    else:
        compiled = torch.jit.trace(model, architecture.draw_inputs(), check_trace=False)
    folder.mkdir(parents=True, exist_ok=True)
    torch.jit.save(compiled, folder / "model.pt")
    inputs = architecture.draw_inputs()
    torch.save([{"method": "forward", "args": inputs}], folder / "calls.pt")
    torch.save(torch.jit.load(folder / "model.pt")(*inputs), folder / "expected.pt")


def relative_error(found: Any, wanted: Any) -> float:
    if isinstance(wanted, tuple):
        return max(relative_error(a, b) for a, b in zip(found, wanted, strict=True))
    if (found.dtype, found.shape) != (wanted.dtype, wanted.shape):
        raise ValueError(
            f"got {found.dtype}{list(found.shape)}, expected {wanted.dtype}{list(wanted.shape)}"
        )
    error = (found.double() - wanted.double()).norm() / wanted.double().norm().clamp_min(1e-30)
    return float(error.nan_to_num(nan=torch.inf))


def measure(runmodel: Path, folder: Path) -> float:
    results = folder / "results.pt"
    command: list[str | Path] = [
        runmodel,
        "replay",
        folder / "model.pt",
        folder / "calls.pt",
        "-o",
        results,
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise ValueError(f"exit {done.returncode}: {done.stderr}")
    answer = torch.load(results)[0]
    if "error" in answer:
        raise ValueError(answer["error"])
    return relative_error(answer["result"], torch.load(folder / "expected.pt"))


def check(architecture: Architecture, runmodel: Path, folder: Path) -> bool:
    if not (folder / "expected.pt").exists():
        export(architecture, folder)
    try:
        error = measure(runmodel, folder)
        passed, outcome = error <= TOLERANCE, f"{error:.1e}"
    except ValueError as failure:
        passed, outcome = False, " ".join(str(failure).split())[:300]
    saved = "scripted" if architecture.scripted else "traced"
    mark = "" if passed else "FAILED: "
    print(f"| {architecture.name} | {architecture.library} | {saved} | {mark}{outcome} |")
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--runmodel", type=Path, default=Path("build/runmodel"))
    parser.add_argument("--only", default="", help="a pattern for the names to check")
    parser.add_argument(
        "--keep", type=Path, help="a folder in which to keep the exported models for the next run"
    )
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    everything = [*timm_architectures(), *transformers_architectures()]
    chosen = [
        architecture for architecture in everything if re.search(options.only, architecture.name)
    ]
    if not chosen:
        parser.error(f"no architecture matches {options.only}")

    print("| Architecture | Library | Saved | Relative error |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        root = options.keep or Path(scratch)
        passed = [
            check(architecture, options.runmodel, root / architecture.name)
            for architecture in chosen
        ]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
