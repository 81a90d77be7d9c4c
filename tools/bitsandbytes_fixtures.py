#!/usr/bin/env python3
"""Write the fixtures of bitsandbytes for engine/packed: its layers as they are saved, and what it decodes them to.

    bitsandbytes_fixtures.py [--out FOLDER]

The files are laid out as packed_fixtures.py's are. It needs torch and bitsandbytes 0.51.0, and no GPU.
"""

import argparse
import json
from pathlib import Path

import bitsandbytes as bnb
import torch
from safetensors.torch import save_file

Tensors = dict[str, torch.Tensor]

# name, type, double quantisation, quant_storage, block size, shape
FOUR_BITS = [
    ("nf4", "nf4", False, torch.uint8, 64, (5, 128)),
    ("nf4_nested", "nf4", True, torch.uint8, 32, (67, 130)),  # more than 256 blocks, which straddle rows
    ("nf4_odd", "nf4", False, torch.uint8, 64, (19, 21)),  # rows that begin within a byte
    ("nf4_bf16", "nf4", True, torch.bfloat16, 64, (6, 96)),
    ("fp4", "fp4", False, torch.float32, 128, (6, 96)),
    ("fp4_nested", "fp4", True, torch.uint8, 64, (6, 64)),
]


def draw(shape: tuple[int, int]) -> torch.Tensor:
    return torch.randn(shape) * (0.1 + torch.rand(shape[0], 1))


def four_bits(kind: str, nested: bool, storage: torch.dtype, block: int, shape: tuple[int, int]) -> Tensors:
    codes, state = bnb.functional.quantize_4bit(
        draw(shape), blocksize=block, compress_statistics=nested, quant_type=kind, quant_storage=storage
    )
    saved = {f"weight.{key}": tensor for key, tensor in state.as_dict(packed=True).items()}
    return saved | {"weight": codes, "expected": bnb.functional.dequantize_4bit(codes, state)}


def eight_bits(shape: tuple[int, int]) -> Tensors:
    layer = bnb.nn.Linear8bitLt(shape[1], shape[0], bias=False, has_fp16_weights=False, threshold=6.0)
    layer.load_state_dict({"weight": draw(shape)})
    saved = dict(layer.to("cpu").state_dict())
    return saved | {"expected": bnb.functional.int8_vectorwise_dequant(saved["weight"], saved["SCB"])}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    testdata = Path(__file__).parent.parent / "engine/packed/testdata"
    parser.add_argument("--out", type=Path, default=testdata / "bitsandbytes")
    out = parser.parse_args().out
    torch.set_num_threads(1)
    torch.manual_seed(0)
    tensors, lines = {}, []

    def add(name: str, format_name: str, group: int, config: dict[str, object], own: Tensors) -> None:
        tensors.update({f"{name}.{ending}": tensor.detach().contiguous().clone() for ending, tensor in own.items()})
        case = {"name": name, "library": "bitsandbytes", "format": format_name, "group": group}
        lines.append(json.dumps(case | {"config": {"quant_method": "bitsandbytes"} | config}))

    for name, kind, nested, storage, block, shape in FOUR_BITS:
        config = {"load_in_4bit": True, "bnb_4bit_quant_type": kind, "bnb_4bit_use_double_quant": nested}
        add(name, kind.upper(), 0, config, four_bits(kind, nested, storage, block, shape))
    add("llm_int8", "LLM.int8", 32, {"load_in_8bit": True, "llm_int8_threshold": 6.0}, eight_bits((18, 64)))
    out.mkdir(parents=True, exist_ok=True)
    save_file(tensors, out / "model.safetensors")
    (out / "cases.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")


if __name__ == "__main__":
    main()
