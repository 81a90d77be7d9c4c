#!/usr/bin/env python3
"""Write the fixtures of MLX's formats for engine/packed: quantised matrices, and what MLX decodes them to.

    mlx_fixtures.py [--out FOLDER]

The files are laid out as packed_fixtures.py's are. It needs `mlx[cpu]` 0.32.5.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import mlx.core as mx

# name, format, group of the integer form, mode, bits, group size, type of the weights, shape
CASES = [
    ("affine2", "MLX2", 32, "affine", 2, 32, mx.float16, (3, 64)),
    ("affine3", "MLX3", 32, "affine", 3, 64, mx.bfloat16, (3, 192)),
    ("affine4", "MLX4", 32, "affine", 4, 64, mx.bfloat16, (18, 128)),
    ("affine4_stack", "MLX4", 32, "affine", 4, 32, mx.float16, (3, 2, 96)),
    ("affine5", "MLX5", 32, "affine", 5, 128, mx.bfloat16, (3, 256)),
    ("affine6", "MLX6", 32, "affine", 6, 32, mx.float16, (3, 96)),
    ("affine8", "MLX8", 32, "affine", 8, 64, mx.bfloat16, (3, 128)),
    ("mlx_mxfp4", "MXFP4", 32, "mxfp4", 4, 32, mx.bfloat16, (2, 3, 64)),
    ("mlx_mxfp8", "MXFP8", 0, "mxfp8", 8, 32, mx.bfloat16, (3, 96)),
    ("mlx_nvfp4", "NVFP4", 16, "nvfp4", 4, 16, mx.bfloat16, (3, 96)),
    ("mlx_nvfp4_global", "NVFP4", 16, "nvfp4", 4, 16, mx.float32, (3, 2, 64)),
]


def quantise(weights: mx.array, scheme: dict[str, Any], scaled: bool) -> dict[str, mx.array]:
    """Return one matrix's tensors by their endings, and its decoded weights."""
    extra = {"global_scale": mx.abs(weights).max()} if scaled else {}
    codes, *rest = mx.quantize(weights, **scheme, **extra)
    # MLX decodes in the type of its scales, which would round the weights once more.
    wide = [part if part.dtype == mx.uint8 else part.astype(mx.float32) for part in rest]
    expected = mx.dequantize(codes, *wide, **scheme, **extra, dtype=mx.float32)
    return {"weight": codes, "expected": expected} | dict(zip(["scales", "biases"], rest, strict=False)) | extra


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent.parent / "engine/packed/testdata/mlx")
    out = parser.parse_args().out
    mx.random.seed(0)
    tensors, lines = {}, []
    for name, format_name, group, mode, bits, group_size, dtype, shape in CASES:
        scheme = {"group_size": group_size, "bits": bits, "mode": mode}
        weights = (mx.random.normal(shape) * mx.random.uniform(0.1, 2, (*shape[:-1], 1))).astype(dtype)
        matrices = [quantise(matrix, scheme, name.endswith("global")) for matrix in weights.reshape(-1, *shape[-2:])]
        for ending, first in matrices[0].items():
            tensors[f"{name}.{ending}"] = mx.stack([each[ending] for each in matrices]) if len(shape) == 3 else first
        config = {"group_size": 64, "bits": 4, "mode": "affine", "m": scheme}
        case = {"name": name, "library": "mlx", "format": format_name, "group": group, "config": config}
        lines.append(json.dumps(case))
    out.mkdir(parents=True, exist_ok=True)
    mx.save_safetensors(str(out / "model.safetensors"), tensors, metadata={"format": "mlx"})
    (out / "cases.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")


if __name__ == "__main__":
    main()
