"""Compares runmodel with PyTorch on architectures from timm and transformers.

    python tools/scripts/check_architectures.py [--runmodel PATH] [--only REGEX] [--keep DIR]
        [--format torchscript|pt2] [--pretrained]

Each model is built small, with random weights. It is saved scripted or traced, and the reference is
that file as torch.jit.load runs it. It is also exported with a dynamic batch and length, and then
decomposed; those two files run at other sizes than the example's, against the eager model. Nothing
is downloaded without --pretrained. Prints a Markdown table, and exits with 1 if any model differs.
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
FORMATS = ["torchscript", "pt2"]
# torch.export itself refuses it: its sizes depend on its data.
NOT_EXPORTABLE = {"LongformerModel"}

Inputs = tuple[Tensor, ...]


@dataclass(frozen=True)
class Sizes:
    batch: int
    length: int


EXAMPLE = Sizes(2, 16)
OTHER_SIZES = [Sizes(3, 12), Sizes(1, 24)]


@dataclass(frozen=True)
class Architecture:
    name: str
    library: str
    scripted: bool
    build: Callable[[], nn.Module]
    draw_inputs: Callable[[Sizes], Inputs]
    pretrained: bool = False


def images(size: int) -> Callable[[Sizes], Inputs]:
    return lambda sizes: (torch.randn(sizes.batch, 3, size, size),)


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
    name: str, inputs: dict[str, Callable[[Sizes], Tensor]], **settings: Any
) -> Architecture:
    def build() -> nn.Module:
        import transformers

        model_class = getattr(transformers, name)
        return Positional(model_class(model_class.config_class(**settings)), list(inputs))

    def draw_inputs(sizes: Sizes) -> Inputs:
        return tuple(draw(sizes) for draw in inputs.values())

    return Architecture(name, "transformers", False, build, draw_inputs)


def tokens(sizes: Sizes) -> Tensor:
    return torch.randint(3, VOCABULARY, (sizes.batch, sizes.length))


def padding_mask(sizes: Sizes) -> Tensor:
    lengths = torch.randint(5, sizes.length - 1, (sizes.batch, 1))
    lengths[0] = sizes.length
    return (torch.arange(sizes.length) < lengths).long()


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
    text: dict[str, Callable[[Sizes], Tensor]] = {
        "input_ids": tokens,
        "attention_mask": padding_mask,
    }
    pixels = {"pixel_values": lambda sizes: torch.randn(sizes.batch, 3, 64, 64)}
    decoder = {"decoder_input_ids": lambda sizes: tokens(Sizes(sizes.batch, sizes.length // 2 - 1))}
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
    unrolled = {"input_ids": lambda sizes: tokens(Sizes(sizes.batch, EXAMPLE.length))}
    yield from_transformers("MambaForCausalLM", unrolled, **language, state_size=4, use_cache=False)
    yield from_transformers(
        "DebertaV2Model", text, **language, relative_attention=True, pos_att_type=["p2c", "c2p"]
    )
    yield from_transformers("LongformerModel", text, **language, attention_window=4)
    yield from_transformers("FNetModel", {"input_ids": tokens}, **language)
    yield from_transformers(
        "T5Model", text | decoder, **both_ways, d_kv=8, d_ff=48, num_layers=2, num_heads=4
    )
    yield from_transformers("BartModel", text | decoder, **both_ways)
    speech = {"input_features": lambda sizes: torch.randn(sizes.batch, 80, 60)}
    yield from_transformers("WhisperModel", speech | decoder, **both_ways, max_source_positions=30)
    wave = {"input_values": lambda sizes: torch.randn(sizes.batch, 250 * sizes.length)}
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


def pretrained_architectures() -> Iterator[Architecture]:
    encoder, classifier = "sentence-transformers/all-MiniLM-L6-v2", "timm/resnet18.a1_in1k"

    def build_encoder() -> nn.Module:
        import transformers

        model = transformers.AutoModel.from_pretrained(encoder)
        return Positional(model, ["input_ids", "attention_mask"])

    def build_classifier() -> nn.Module:
        import timm

        model: nn.Module = timm.create_model(f"hf_hub:{classifier}", pretrained=True)
        return model

    def sentences(sizes: Sizes) -> Inputs:
        return 250 * tokens(sizes), padding_mask(sizes)

    yield Architecture(encoder, "transformers", False, build_encoder, sentences, pretrained=True)
    yield Architecture(classifier, "timm", True, build_classifier, images(224), pretrained=True)


def unsettle(model: nn.Module, draw_inputs: Callable[[Sizes], Inputs]) -> None:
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
        model(*draw_inputs(EXAMPLE))
    model.eval()


def build(architecture: Architecture) -> nn.Module:
    torch.manual_seed(0)
    model = architecture.build().eval()
    if not architecture.pretrained:
        unsettle(model, architecture.draw_inputs)
    return model


def record(folder: Path, reference: Callable[..., Any], calls: list[Inputs]) -> None:
    torch.save([{"method": "forward", "args": inputs} for inputs in calls], folder / "calls.pt")
    torch.save([reference(*inputs) for inputs in calls], folder / "expected.pt")


def save_torchscript(architecture: Architecture, folder: Path) -> None:
    model = build(architecture)
    if architecture.scripted:
        compiled = torch.jit.script(model)
    else:
        compiled = torch.jit.trace(model, architecture.draw_inputs(EXAMPLE), check_trace=False)
    torch.jit.save(compiled, folder / "model.pt")
    record(folder, torch.jit.load(folder / "model.pt"), [architecture.draw_inputs(EXAMPLE)])


def save_exported(architecture: Architecture, folder: Path) -> None:
    model = build(architecture)
    example = architecture.draw_inputs(EXAMPLE)
    calls = [architecture.draw_inputs(sizes) for sizes in OTHER_SIZES]
    shapes = torch.export.ShapesCollection()
    for given, other in zip(example, calls[0], strict=True):
        varying = [dim for dim in range(given.dim()) if given.size(dim) != other.size(dim)]
        shapes[given] = dict.fromkeys(varying, torch.export.Dim.DYNAMIC)
    program = torch.export.export(model, example, dynamic_shapes=shapes)
    torch.export.save(program, folder / "exported.pt2")
    torch.export.save(program.run_decompositions(), folder / "decomposed.pt2")
    record(folder, model, calls)


def relative_error(found: Any, wanted: Any) -> float:
    if isinstance(wanted, tuple | list):
        return max(relative_error(a, b) for a, b in zip(found, wanted, strict=True))
    if (found.dtype, found.shape) != (wanted.dtype, wanted.shape):
        raise ValueError(
            f"got {found.dtype}{list(found.shape)}, expected {wanted.dtype}{list(wanted.shape)}"
        )
    error = (found.double() - wanted.double()).norm() / wanted.double().norm().clamp_min(1e-30)
    return float(error.nan_to_num(nan=torch.inf))


def measure(runmodel: Path, archive: Path) -> float:
    calls, results = archive.with_name("calls.pt"), archive.with_name("results.pt")
    command: list[str | Path] = [runmodel, "replay", archive, calls, "-o", results]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise ValueError(f"exit {done.returncode}: {done.stderr}")
    answers = torch.load(results)
    for answer in answers:
        if "error" in answer:
            raise ValueError(answer["error"])
    found = [answer["result"] for answer in answers]
    return relative_error(found, torch.load(archive.with_name("expected.pt")))


def check(architecture: Architecture, saved: str, runmodel: Path, archive: Path) -> bool:
    try:
        error = measure(runmodel, archive)
        passed, outcome = error <= TOLERANCE, f"{error:.1e}"
    except ValueError as failure:
        passed, outcome = False, " ".join(str(failure).split())[:300]
    mark = "" if passed else "FAILED: "
    print(
        f"| {architecture.name} | {architecture.library} | {saved} | {mark}{outcome} |", flush=True
    )
    return passed


def archives(architecture: Architecture, formats: list[str], root: Path) -> dict[str, Path]:
    """The files to check, by how they were saved. Those that `root` lacks are made."""
    found = {}
    for name in formats:
        folder = root / architecture.name / name
        if name == "torchscript":
            found["scripted" if architecture.scripted else "traced"] = folder / "model.pt"
        elif architecture.name in NOT_EXPORTABLE:
            continue
        else:
            found |= {saved: folder / f"{saved}.pt2" for saved in ["exported", "decomposed"]}
        if not (folder / "expected.pt").exists():
            folder.mkdir(parents=True, exist_ok=True)
            (save_torchscript if name == "torchscript" else save_exported)(architecture, folder)
    return found


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--runmodel", type=Path, default=Path("build/runmodel"))
    parser.add_argument("--only", default="", help="a pattern for the names to check")
    parser.add_argument(
        "--keep", type=Path, help="a folder in which to keep the exported models for the next run"
    )
    parser.add_argument("--format", choices=FORMATS, help="check only one kind of file")
    parser.add_argument(
        "--pretrained", action="store_true", help="also download and check two published models"
    )
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    everything = [*timm_architectures(), *transformers_architectures()]
    everything += pretrained_architectures() if options.pretrained else []
    formats = [options.format] if options.format else FORMATS
    chosen = [
        architecture for architecture in everything if re.search(options.only, architecture.name)
    ]
    if not chosen:
        parser.error(f"no architecture matches {options.only}")

    print("| Architecture | Library | Saved | Relative error |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        root = options.keep or Path(scratch)
        passed = [
            check(architecture, saved, options.runmodel, archive)
            for architecture in chosen
            for saved, archive in archives(architecture, formats, root).items()
        ]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
