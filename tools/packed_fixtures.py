#!/usr/bin/env python3
"""Write the fixtures of engine/packed: quantised matrices, and what their own libraries decode them to.

    packed_fixtures.py --older FOLDER [--out FOLDER]

Case NAME has its tensors under the stem NAME, and its float32 weights in NAME.expected. cases.json gives its
quantization_config and the library that decoded it:

    transformers 5.17.0        block FP8, gpt-oss MXFP4, DeepSeek-V4 FP4
    torch                      every E4M3 and E5M2 code
    compressed-tensors 0.21.0  its FP8, MXFP8, MXFP4, NVFP4 and integer formats
    compressed-tensors 0.12.2  weight_g_idx, which later versions dropped; --older is where it is installed
    nvidia-modelopt 0.49.0     its NVFP4
    auto-gptq 0.7.1            GPTQ version 1
    gptqmodel 7.7.0            GPTQ version 2, and version 1 with zero points of 0
    autoawq 0.2.9              AWQ
    auto-round 0.16.1          its packings of integers, MXINT4 and NVFP4 with E5M3 scales

Install those with `pip install --no-deps`, adding what their imports ask for. None needs a GPU.
"""

import argparse
import importlib
import importlib.util
import json
import sys
import types
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file

Json = dict[str, Any]
Tensors = dict[str, torch.Tensor]
E4M3 = torch.float8_e4m3fn


@dataclass
class Case:
    name: str
    library: str
    format: str
    group: int  # of the integer form, or 0
    config: Json | None
    tensors: Tensors  # by ending
    expected: torch.Tensor


def load(module: str) -> Any:
    return importlib.import_module(module)


def skip_start(package: str) -> None:
    """Let a package's modules be imported without its __init__.py, which would load model zoos and data sets."""
    spec = importlib.util.find_spec(package)
    assert spec and spec.submodule_search_locations, f"{package} is not installed"
    sys.modules[package] = types.ModuleType(package)
    sys.modules[package].__path__ = list(spec.submodule_search_locations)


def load_file(package: str, path: str) -> Any:
    """Import one self-contained file of a package."""
    found = importlib.util.find_spec(package)
    assert found and found.origin, f"{package} is not installed"
    spec = importlib.util.spec_from_file_location(Path(path).stem, Path(found.origin).parent / path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def octets(*shape: int, low: int = 0, high: int = 256) -> torch.Tensor:
    return torch.randint(low, high, shape, dtype=torch.uint8)


def words(*shape: int) -> torch.Tensor:
    return octets(*shape[:-1], 4 * shape[-1]).view(torch.int32)


def scales(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return (torch.rand(shape) * 0.1 + 0.02).to(dtype)


def fp8(*shape: int) -> torch.Tensor:
    return (torch.randn(shape) * 60).clamp(-448, 448).to(E4M3)


def transformers_cases() -> Iterator[Case]:
    decode = load("transformers.integrations.finegrained_fp8").Fp8Dequantize(None)._dequantize_one
    config = {"quant_method": "fp8", "activation_scheme": "dynamic", "fmt": "e4m3", "weight_block_size": [4, 32]}
    for name, endings, codes, grid in [
        ("fp8_block", (".weight", ".weight_scale_inv"), fp8(20, 64), scales(5, 2)),
        ("fp8_stack", ("", "_scale_inv"), fp8(2, 8, 64), scales(2, 2, 2, dtype=torch.bfloat16)),
    ]:
        tensors = dict(zip(endings, (codes, grid), strict=True))
        yield Case(name, "transformers", "FP8", 0, config, tensors, decode(codes, grid, torch.float32))
    codes, grid = octets(6, 48).view(torch.int8), octets(6, 3, low=118, high=130).view(torch.float8_e8m0fnu)
    tensors = {".weight": codes, ".scale": grid}
    yield Case("mxfp4_deepseek", "transformers", "MXFP4", 32, config, tensors, decode(codes, grid, torch.float32))

    blocks, exponents = octets(3, 6, 3, 16), octets(3, 6, 3, low=118, high=130)
    turned = load("transformers.integrations.mxfp4").convert_moe_packed_tensors(blocks, exponents, dtype=torch.float32)
    tensors = {"_blocks": blocks, "_scales": exponents}
    yield Case("mxfp4_gpt_oss", "transformers", "MXFP4", 32, {"quant_method": "mxfp4"}, tensors, turned.transpose(1, 2))


def torch_cases() -> Iterator[Case]:
    for name, label, dtype in [("every_e4m3", "FP8", E4M3), ("every_e5m2", "FP8-E5M2", torch.float8_e5m2)]:
        codes, scale = torch.arange(256, dtype=torch.uint8).reshape(4, 64).view(dtype), torch.tensor(0.3)
        yield Case(name, "torch", label, 0, None, {".weight": codes, ".weight_scale": scale}, codes.float() * scale)


def compressed_config(layout: str, weights: Json) -> Json:
    groups = {"group_0": {"targets": ["Linear"], "weights": weights}}
    return {"quant_method": "compressed-tensors", "format": layout, "config_groups": groups}


def compressed_case(name: str, label: str, group: int, layout: str, weights: Json, tensors: Tensors) -> Case:
    scheme = load("compressed_tensors.quantization").QuantizationScheme(targets=["Linear"], weights=weights)
    compressor = load("compressed_tensors.compressors").BaseCompressor.get_value_from_registry(layout)
    # The library computes in the scales' type, so they are widened, which changes no value.
    halves = (torch.float16, torch.bfloat16)
    wide = {key: value.float() if value.dtype in halves else value for key, value in tensors.items()}
    expected = compressor.decompress(wide, scheme)["weight"]
    tensors = {"." + key: value for key, value in tensors.items()}
    return Case(name, "compressed-tensors", label, group, compressed_config(layout, weights), tensors, expected)


def compressed_float_cases() -> Iterator[Case]:
    eight: Any = {"num_bits": 8, "type": "float"}
    for name, strategy, grid in [
        ("fp8_tensor", {"strategy": "tensor"}, scales(1)),
        ("fp8_channel", {"strategy": "channel"}, scales(18, 1, dtype=torch.bfloat16)),
        ("fp8_partial", {"strategy": "block", "block_structure": [8, 32]}, scales(3, 2, dtype=torch.float16)),
    ]:
        tensors = {"weight": fp8(18, 53), "weight_scale": grid}
        yield compressed_case(name, "FP8", 0, "float-quantized", eight | strategy, tensors)
    micro = {"type": "float", "strategy": "group", "group_size": 32, "scale_dtype": "torch.uint8"}
    tensors = {"weight": fp8(6, 96), "weight_scale": octets(6, 3, low=118, high=130)}
    yield compressed_case("mxfp8", "MXFP8", 0, "mxfp8-quantized", micro | {"num_bits": 8}, tensors)
    tensors = {"weight_packed": octets(18, 48), "weight_scale": octets(18, 3, low=118, high=130)}
    yield compressed_case("mxfp4", "MXFP4", 32, "mxfp4-pack-quantized", micro | {"num_bits": 4}, tensors)

    # The library's compressor rounds NVFP4 to BF16, so its two steps are called here in float32.
    weights = {"num_bits": 4, "type": "float", "strategy": "tensor_group", "group_size": 16}
    codes, grid, divisor = octets(18, 48), fp8(18, 6).float().abs().to(E4M3), torch.tensor([2717.0])
    values = load("compressed_tensors.compressors.nvfp4.helpers").unpack_fp4_from_uint8(codes, 18, 96, torch.float32)
    library = load("compressed_tensors.quantization")
    expected = library.dequantize(values, grid.float(), args=library.QuantizationArgs(**weights), global_scale=divisor)
    tensors = {".weight_packed": codes, ".weight_scale": grid, ".weight_global_scale": divisor}
    config = compressed_config("nvfp4-pack-quantized", weights)
    yield Case("nvfp4", "compressed-tensors", "NVFP4", 16, config, tensors, expected)


def compressed_integer_cases() -> Iterator[Case]:
    for name, bits, rows, columns, size, symmetric, group in [
        ("int4", 4, 18, 96, 32, True, 32),
        ("int4_zeros", 4, 19, 128, 64, False, 32),
        ("int4_narrow", 4, 5, 96, 48, False, 16),
        ("int4_odd", 4, 10, 45, None, False, 0),
        ("int8", 8, 5, 64, None, True, 32),
        ("int8_zeros", 8, 18, 64, 32, False, 32),
        ("int2_zeros", 2, 18, 32, 16, False, 16),
    ]:
        groups, strategy = (columns // size, "group") if size else (1, "channel")
        weights = {"num_bits": bits, "type": "int", "symmetric": symmetric, "strategy": strategy, "group_size": size}
        tensors = {
            "weight_packed": words(rows, -(-columns * bits // 32)),
            "weight_scale": scales(rows, groups, dtype=torch.bfloat16),
            "weight_shape": torch.tensor([rows, columns], dtype=torch.int32 if symmetric else torch.int64),
        }
        if not symmetric:
            tensors["weight_zero_point"] = words(-(-rows * bits // 32), groups)
        yield compressed_case(name, f"INT{bits}", group, "pack-quantized", weights, tensors)
    weights = {"num_bits": 8, "type": "int", "symmetric": False, "strategy": "channel"}
    tensors = {"weight": octets(5, 64).view(torch.int8), "weight_scale": scales(5, 1, dtype=torch.float16)}
    tensors["weight_zero_point"] = octets(5, 1).view(torch.int8)
    yield compressed_case("int8_bytes", "INT8", 32, "int-quantized", weights, tensors)


def reordered_case(older: Path) -> Case:
    """This replaces compressed-tensors with its older version, so it must come last."""
    for name in [name for name in sys.modules if name.startswith("compressed_tensors")]:
        del sys.modules[name]
    sys.path.insert(0, str(older))
    weights = {"num_bits": 4, "type": "int", "strategy": "group", "group_size": 32, "actorder": "group"}
    tensors = {
        "weight_packed": words(8, 12),
        "weight_scale": scales(8, 3),
        "weight_shape": torch.tensor([8, 96]),
        "weight_g_idx": (torch.randperm(96) // 32).int(),
    }
    arguments = load("compressed_tensors.quantization").QuantizationArgs(**weights)
    compressor = load("compressed_tensors.compressors").PackedQuantizationCompressor()
    expected = compressor.decompress_weight(dict(tensors), arguments)
    config, tensors = compressed_config("pack-quantized", weights), {"." + key: t for key, t in tensors.items()}
    return Case("int4_reordered", "compressed-tensors 0.12.2", "INT4", 0, config, tensors, expected)


def modelopt_cases() -> Iterator[Case]:
    vars(torch.jit).setdefault("script", lambda function: function)  # the library uses it, and torch has dropped it
    tensor = load("modelopt.torch.quantization.qtensor.nvfp4_tensor").NVFP4QTensor
    quantised, grid, factor = tensor.quantize(torch.randn(18, 96) / 20, 16)
    expected = quantised.dequantize(scale=grid, double_scale=factor, block_sizes={-1: 16})
    tensors = {".weight": quantised._quantized_data, ".weight_scale": grid, ".weight_scale_2": factor}
    config = {"quant_method": "modelopt", "quant_algo": "NVFP4"}
    yield Case("nvfp4_modelopt", "nvidia-modelopt", "NVFP4", 16, config, tensors | {".input_scale": scales()}, expected)


def gptq_parts(bits: int, columns: int, size: int, reordered: bool, lowest_zero: int) -> tuple[Any, ...]:
    """Return a layer of 32 rows whose weights lie on a grid, with the grid's scales, zeros and order."""
    order = ((torch.randperm(columns) if reordered else torch.arange(columns)) // size).int()
    steps = scales(32, -(-columns // size), dtype=torch.float16).float()
    zeros = torch.randint(lowest_zero, 1 << bits, steps.shape).float()
    layer = torch.nn.Linear(columns, 32, bias=False)
    layer.weight.data = (torch.randint(1 << bits, (32, columns)) - zeros[:, order]) * steps[:, order]
    return layer, steps, zeros, order


def gptq_tensors(module: Any) -> Tensors:
    tensors = {"." + name: getattr(module, name).clone() for name in ["qweight", "qzeros", "g_idx"]}
    return tensors | {".scales": module.scales.half()}


def gptq_cases() -> Iterator[Case]:
    linear = load_file("auto_gptq", "nn_modules/qlinear/qlinear_cuda.py").QuantLinear
    for name, bits, columns, size, reordered in [
        ("gptq2", 2, 32, 16, False),
        ("gptq3", 3, 64, 32, False),
        ("gptq4", 4, 96, 64, False),
        ("gptq8", 8, 64, 32, False),
        ("gptq4_row", 4, 32, -1, False),
        ("gptq4_reordered", 4, 64, 16, True),
    ]:
        module = linear(bits, size, columns, 32, False)
        module.pack(*gptq_parts(bits, columns, module.group_size, reordered, lowest_zero=1))
        tensors = gptq_tensors(module)
        module.scales = module.scales.float()
        config = {"quant_method": "gptq", "bits": bits, "group_size": size, "desc_act": reordered, "sym": False}
        group = 0 if reordered else min(module.group_size, 32)
        yield Case(name, "auto-gptq", f"GPTQ{bits}", group, config, tensors, module(torch.eye(columns)).T)

    skip_start("gptqmodel")
    vars(sys.modules["gptqmodel"]).update(DEBUG_ON=False, DEVICE_THREAD_POOL=None)
    skip_start("gptqmodel.models")
    linear = load("gptqmodel.nn_modules.qlinear.torch").TorchLinear
    to_version_1 = load("gptqmodel.utils.model").convert_gptq_v2_to_v1_format_module
    for name, bits, layout in [("gptq4_v2", 4, "gptq_v2"), ("gptq4_borrow", 4, "gptq"), ("gptq3_wrap", 3, "gptq")]:
        settings: Json = {"bits": bits, "group_size": 16, "desc_act": False, "sym": False}
        module = linear(in_features=32, out_features=32, register_buffers=True, **settings)
        layer, steps, zeros, order = gptq_parts(bits, 32, 16, False, lowest_zero=0)
        assert (zeros == 0).any()
        module.pack_original(layer, steps, zeros, order)
        module.optimize = lambda *_, **__: None  # it would call torch.compile
        module.post_init()
        stored, module.scales = module.scales, module.scales.float()
        expected, module.scales = module.dequantize_weight().T, stored
        assert torch.equal(expected, layer.weight.data)
        if layout == "gptq":
            to_version_1(module, types.SimpleNamespace(bits=bits, pack_dtype=torch.int32))
        config = {"quant_method": "gptq", "checkpoint_format": layout} | settings
        yield Case(name, "gptqmodel", f"GPTQ{bits}", 16, config, gptq_tensors(module), expected)


def awq_cases() -> Iterator[Case]:
    decode = load_file("awq", "utils/packing_utils.py").dequantize_gemm
    codes, zeros, steps = words(96, 3), words(3, 3), scales(3, 24, dtype=torch.float16)
    config = {"quant_method": "awq", "bits": 4, "group_size": 32, "version": "gemm", "zero_point": True}
    tensors = {".qweight": codes, ".qzeros": zeros, ".scales": steps}
    yield Case("awq", "autoawq", "AWQ4", 32, config, tensors, decode(codes, zeros, steps.float(), 4, 32).T)


def auto_round_cases() -> Iterator[Case]:
    for name, packing, module_name, bits in [
        ("auto_round_gptq", "auto_round:auto_gptq", "qlinear_torch_zp", 4),
        ("auto_round_gptq6", "auto_round:auto_gptq", "qlinear_torch_zp", 6),
        ("auto_round2", "auto_round", "qlinear_torch", 2),
        ("auto_round5", "auto_round", "qlinear_torch", 5),
        ("auto_round7", "auto_round:gptqmodel", "qlinear_torch", 7),
    ]:
        module = load(f"auto_round_extension.torch.{module_name}").QuantLinear(bits, 16, 32, 32, False)
        layer, steps, zeros, _ = gptq_parts(bits, 32, 16, False, lowest_zero=1)
        module.device = "cpu"
        module.pack(layer, steps, zeros.int(), device="cpu")
        tensors = {".qweight": module.qweight, ".qzeros": module.qzeros, ".scales": module.scales}
        module.scales = module.scales.float()
        # The model's own scheme is another, so that the module's must be found among the overrides.
        config: Json = {"quant_method": "auto-round", "packing_format": packing, "bits": 8, "group_size": 16}
        config |= {"sym": False, "extra_config": {"m": {"bits": bits}, "lm_head": {"bits": 16, "data_type": "float"}}}
        yield Case(name, "auto-round", f"GPTQ{bits}", 16, config, tensors, module(torch.eye(32)).T)

    scheme = load("auto_round.schemes").QuantizationScheme
    for name, format_name, kind, group, packing, module_name, class_name, exponents in [
        ("mxint4", "MXINT4", "mx_int", 32, "auto_round", "mx", "MXINT4QuantLinear", range(120, 128)),
        (
            "nvfp4_e5m3", "NVFP4-E5M3", "nvfp4_v2", 16, "auto_round:llm_compressor_nvfp4_e5m3",
            "nvfp4_e5m3", "NVFP4E5M3QuantLinear", range(0, 256, 17),
        ),
    ]:  # fmt: skip
        settings: Json = {"bits": 4, "group_size": group, "data_type": kind}
        linear = getattr(load(f"auto_round.experimental.qmodules.{module_name}"), class_name)
        module = linear(64, 4, scheme(**settings, act_bits=4, act_group_size=group), dtype=torch.float32)
        module.weight_packed = torch.randint(256, (4, 32), dtype=torch.uint8)
        module.weight_scale = torch.tensor(exponents, dtype=torch.uint8).reshape(4, -1)
        tensors = {".weight_packed": module.weight_packed, ".weight_scale": module.weight_scale}
        config = {"quant_method": "auto-round", "packing_format": packing} | settings
        yield Case(name, "auto-round", format_name, group, config, tensors, module.dequant_weight_online())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent.parent / "engine/packed/testdata")
    parser.add_argument("--older", type=Path, required=True)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    cases: list[Case] = []
    makers = [transformers_cases, torch_cases, compressed_float_cases, compressed_integer_cases, modelopt_cases]
    for make in [*makers, gptq_cases, awq_cases]:
        torch.manual_seed(0)
        cases += make()
    cases.append(reordered_case(arguments.older))
    torch.manual_seed(0)
    cases += auto_round_cases()

    tensors, lines = {}, []
    for case in cases:
        for ending, tensor in (case.tensors | {".expected": case.expected.float()}).items():
            tensors[case.name + ending] = tensor.detach().contiguous().clone()
        lines.append(json.dumps({key: getattr(case, key) for key in ["name", "library", "format", "group", "config"]}))
    arguments.out.mkdir(parents=True, exist_ok=True)
    save_file(tensors, arguments.out / "model.safetensors")
    (arguments.out / "cases.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")


if __name__ == "__main__":
    main()
