#!/usr/bin/env python3
"""Write the fixtures of quantised activations: what the formats' own libraries round them to.

    activation_fixtures.py ORACLES

ORACLES is the folder that `oracles.py unpack` writes. It needs compressed-tensors 0.21.0 and nvidia-modelopt 0.49.0,
installed with `pip install --no-deps` and what their imports ask for.

engine/packed/testdata/activations   rows of input, and for each quantization_config the rows as rounded
engine/testdata/activations.json     each token's KLD between an oracle and itself with rounded activations

Where vLLM chooses a dynamic scale differently from compressed-tensors, vLLM's is handed to the library.
"""

import argparse
import json
import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM

from packed_fixtures import load

Json = dict[str, Any]
Rounding = Callable[[torch.Tensor], torch.Tensor]
ENGINE = Path(__file__).parent.parent / "engine"

FP8: Json = {"type": "float", "num_bits": 8}
INT8: Json = {"type": "int", "num_bits": 8}
STATIC: Json = {"strategy": "tensor", "dynamic": False}
TOKEN: Json = {"strategy": "token", "dynamic": True}
MICRO: Json = {"strategy": "group", "group_size": 32, "dynamic": True, "scale_dtype": "torch.uint8"}
MXFP4: Json = {"type": "float", "num_bits": 4} | MICRO
NVFP4: Json = {
    "type": "float", "num_bits": 4, "strategy": "tensor_group", "group_size": 16, "dynamic": "local",
    "scale_dtype": "torch.float8_e4m3fn",
}  # fmt: skip


def groups_of(size: int) -> Json:
    return {"strategy": "group", "group_size": size, "dynamic": True}


def by_library(
    settings: Json, values: torch.Tensor, scale: Any = None, zero: Any = None, global_scale: Any = None
) -> torch.Tensor:
    """Round with compressed-tensors, which also finds the scales unless they are given."""
    library = load("compressed_tensors.quantization")
    arguments = library.QuantizationArgs(**settings)
    if scale is None:
        find = load("compressed_tensors.quantization.utils").compute_dynamic_scales_and_zp
        scale, zero = find(values, arguments, None, global_scale)
    return library.fake_quantize(values, scale, zero, arguments, global_scale=global_scale)


def int8_by_token(values: torch.Tensor) -> torch.Tensor:
    """vLLM divides by 127, and compressed-tensors by 127.5."""
    return by_library(INT8 | TOKEN, values, values.abs().amax(-1, keepdim=True).clamp(min=1e-10) / 127)


def fp8_below(ceiling: float, values: torch.Tensor) -> torch.Tensor:
    return by_library(FP8 | TOKEN, values, values.abs().amax(-1, keepdim=True).clamp(1 / 512, ceiling) / 448)


def fp8_by_powers(size: int, values: torch.Tensor) -> torch.Tensor:
    """DeepSeek's ue8m0 rounds each scale up to a power of two."""
    scales = values.unflatten(-1, (-1, size)).abs().amax(-1).clamp(min=1e-10) / 448
    return by_library(FP8 | groups_of(size), values, scales.log2().ceil().exp2())


def compressed(inputs: Json) -> Json:
    return {
        "quant_method": "compressed-tensors",
        "config_groups": {"group_0": {"targets": ["Linear"], "weights": FP8, "input_activations": inputs}},
    }


@dataclass
class Case:
    name: str
    config: Json
    format: str
    rounding: Rounding
    tensors: dict[str, torch.Tensor] = field(default_factory=dict)  # by ending


def compressed_cases() -> Iterator[Case]:
    for name, format_name, inputs in [
        ("fp8_token", "FP8 by token", FP8 | TOKEN),
        ("fp8_groups", "FP8 by groups of 128", FP8 | groups_of(128)),
        ("int8_asymmetric", "asymmetric INT8 by token", INT8 | TOKEN | {"symmetric": False}),
        ("mxfp4", "MXFP4", MXFP4),
        ("mxfp8", "MXFP8", FP8 | MICRO),
    ]:
        yield Case(name, compressed(inputs), format_name, partial(by_library, inputs))
    yield Case("int8_token", compressed(INT8 | TOKEN), "INT8 by token", int8_by_token)
    scale, zero, global_scale = torch.tensor([0.021]), torch.tensor([-37], dtype=torch.int8), torch.tensor([171.3])
    for name, format_name, inputs in [("fp8_static", "static FP8", FP8), ("int8_static", "static INT8", INT8)]:
        rounding = partial(by_library, inputs | STATIC, scale=scale)
        yield Case(name, compressed(inputs | STATIC), format_name, rounding, {".input_scale": scale})
    inputs = INT8 | STATIC | {"symmetric": False}
    rounding = partial(by_library, inputs, scale=scale, zero=zero)
    tensors = {".input_scale": scale, ".input_zero_point": zero}
    yield Case("int8_static_asymmetric", compressed(inputs), "static INT8", rounding, tensors)
    rounding = partial(by_library, NVFP4, global_scale=global_scale)
    yield Case("nvfp4", compressed(NVFP4), "NVFP4", rounding, {".input_global_scale": global_scale})


def fp8_cases() -> Iterator[Case]:
    blocks: Json = {"quant_method": "fp8", "activation_scheme": "dynamic", "weight_block_size": [128, 128]}
    yield Case("blocks", blocks, "FP8 by groups of 128", partial(by_library, FP8 | groups_of(128)))
    yield Case("powers", blocks | {"scale_fmt": "ue8m0"}, "FP8 by groups of 128", partial(fp8_by_powers, 128))
    config: Json = {"quant_method": "fbgemm_fp8", "activation_scale_ub": 20.0}
    yield Case("fbgemm", config, "FP8 by token", partial(fp8_below, 20.0))


def modelopt_cases() -> Iterator[Case]:
    vars(torch.jit).setdefault("script", lambda function: function)  # the library uses it, and torch has dropped it
    library, scale = load("modelopt.torch.quantization.qtensor"), torch.tensor(0.0058)

    def nvfp4(values: torch.Tensor) -> torch.Tensor:
        codes, scales, _ = library.NVFP4QTensor.quantize(values, 16, weights_scaling_factor_2=scale)
        return codes.dequantize(torch.float32, scale=scales, double_scale=scale, block_sizes={-1: 16})

    def mxfp4(values: torch.Tensor) -> torch.Tensor:
        codes, scales = library.MXFP4QTensor.quantize(values, 32)
        return codes.dequantize(torch.float32, scale=scales, block_sizes={-1: 32})

    yield Case("modelopt_nvfp4", {"quant_algo": "NVFP4"}, "NVFP4", nvfp4, {".input_scale": scale})
    yield Case("modelopt_mxfp4", {"quant_algo": "MXFP4"}, "MXFP4", mxfp4)


def write_rows(out: Path) -> None:
    """The rows are plain, have a few values that dwarf the rest, and span many powers of two beside some zeros."""
    torch.manual_seed(0)
    rows = torch.randn(3, 256)
    rows[1, ::50] *= 60
    rows[2] *= torch.linspace(-9, 3, 256).exp2()
    rows[2, 32:64] = 0
    tensors, lines = {"input": rows}, []
    for case in [*compressed_cases(), *fp8_cases(), *modelopt_cases()]:
        for ending, tensor in (case.tensors | {".expected": case.rounding(rows.clone())}).items():
            tensors[case.name + ending] = tensor.contiguous().clone()
        lines.append(json.dumps({"name": case.name, "format": case.format, "config": case.config}))
    out.mkdir(parents=True, exist_ok=True)
    save_file(tensors, out / "model.safetensors")
    (out / "cases.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")


# The sequences are short and many, since one value that rounds the other way changes the rest of its sequence.
TEXTS = ["Let x be even.", "def f(a, b):", "The sum is 12.", "return left", "Find the area", "We have n = 7"]


def calibrated(stem: str) -> float:
    """Make up the largest input of a matrix. engine/activations_test.go has the same formula."""
    return 3 + zlib.crc32(stem.encode()) % 64 / 8


def shared_range(stem: str, experts: int) -> float:
    """vLLM gives the largest scale to matrices that it fuses, and to all of a layer's experts."""
    parent, _, own = stem.rpartition(".")
    fused = next((names for names in (["q_proj", "k_proj", "v_proj"], ["gate_proj", "up_proj"]) if own in names), [own])
    parents = [f"{parent}.{expert}" for expert in range(experts)] if parent.endswith("experts") else [parent]
    return max(calibrated(f"{module}.{name}") for module in parents for name in fused)


def routed(
    experts: Any, first: Rounding, second: Rounding, states: torch.Tensor, chosen: torch.Tensor, weights: torch.Tensor
) -> torch.Tensor:
    """Compute transformers' stacked experts, with the inputs of both products rounded."""
    gate, up = torch.einsum("tkoi,ti->tko", experts.gate_up_proj[chosen], first(states)).chunk(2, -1)
    hidden = second((experts.act_fn(gate) * up).flatten(0, 1)).view_as(gate)
    return torch.einsum("tkoi,tki,tk->to", experts.down_proj[chosen], hidden, weights)


def log_probabilities(folder: Path, rounding: Callable[[float, torch.Tensor], torch.Tensor]) -> torch.Tensor:
    """Run an oracle whose projections are whole sixteenths from -4 to 4, which every format holds exactly."""
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")
    for name, weight in model.named_parameters():
        if re.search(r"_proj(\.weight)?$", name):
            weight.data = (weight.data * 16).round().clamp(-4, 4) / 16
    for name, module in model.named_modules():
        if name.endswith("_proj"):
            own = partial(rounding, shared_range(name, 0))
            module.register_forward_pre_hook(lambda _, inputs, own=own: own(inputs[0][0])[None])
        elif name.endswith(".experts"):
            ranges = [shared_range(f"{name}.{part}", module.num_experts) for part in ["up_proj", "down_proj"]]
            module.forward = partial(routed, module, *(partial(rounding, largest) for largest in ranges))
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    logits = [model(torch.tensor([tokenizer.encode(text).ids])).logits[0, :-1] for text in TEXTS]
    return torch.cat(logits).double().log_softmax(-1)


def write_models(oracles: Path, out: Path) -> None:
    roundings: dict[str, Callable[[float, torch.Tensor], torch.Tensor]] = {
        "static FP8": lambda largest, values: by_library(FP8 | STATIC, values, torch.tensor([largest]) / 448),
        "FP8 by groups of 32": lambda _, values: by_library(FP8 | groups_of(32), values),
        "INT8 by token": lambda _, values: int8_by_token(values),
        "MXFP4": lambda _, values: by_library(MXFP4, values),
        "NVFP4": lambda largest, values: by_library(NVFP4, values, global_scale=6 * 448 / torch.tensor([largest])),
    }
    lines = []
    for architecture in ["llama", "qwen3_moe"]:
        folder = oracles / architecture / "ref"
        ref = log_probabilities(folder, lambda _, values: values)
        for name, rounding in roundings.items():
            klds = (ref.exp() * (ref - log_probabilities(folder, rounding))).sum(-1)
            lines.append(f'"{architecture}, {name}": {json.dumps([float(f"{kld:.5g}") for kld in klds])}')
    out.write_text(f'{{"texts": {json.dumps(TEXTS)}, "klds": {{\n' + ",\n".join(lines) + "\n}}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("oracles", type=Path)
    oracles = parser.parse_args().oracles
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    write_models(oracles, ENGINE / "testdata/activations.json")
    write_rows(ENGINE / "packed/testdata/activations")


if __name__ == "__main__":
    main()
