#!/usr/bin/env python3
"""Write the fixtures of EXL3 for engine/packed: samples of what ExLlamaV3's own code decodes some matrices to.

    exl3_fixtures.py --source FOLDER --decoder LIBRARY [--out FILE]

FOLDER is the package exllamav3 1.7.4, unpacked. Its order of a tile's weights, its signs and its Hadamard transforms
are Python, and run here in float32. Its trellis decoder is CUDA: LIBRARY is that decoder (`dq_dispatch` in
exllamav3_ext/quant/exl3_dq.cuh, with codebook.cuh) compiled for the host, behind the C function

    void decode_tiles(const uint32_t *tiles, int count, int twice_the_bits, int codebook, float *values)

which gives each tile's 256 values in the order of the threads. The codebooks are 0 (3inst), 1 (mcg) and 2 (mul1).

The tensors are not stored: both this script and the test draw them from SHAKE128. Every weight depends on all 16,384
codes of its square, so a sample of the weights checks them all.
"""

import argparse
import ctypes
import hashlib
import importlib
import json
import sys
import types
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

import torch

CODEBOOKS = ["3inst", "mcg", "mul1"]
STRIDE = 683  # between the weights that are kept


def load(source: Path) -> tuple[Any, Any]:
    """Import the modules of the format, without the packages' __init__.py and the extension, which need a GPU."""
    for folder in ["", "/model", "/modules", "/modules/quant", "/modules/quant/exl3_lib"]:
        package = types.ModuleType("exllamav3" + folder.replace("/", "."))
        package.__path__ = [str(source) + folder]
        sys.modules[package.__name__] = package
    for name in ["ext", "model.config", "util.progress", "util.memory", "util.backend"]:
        sys.modules["exllamav3." + name] = MagicMock()
    sys.modules["exllamav3.modules.quant.exl3_lib.hessian_packed"] = MagicMock()
    quant = "exllamav3.modules.quant."
    return importlib.import_module(quant + "exl3"), importlib.import_module(quant + "exl3_lib.quantize")


def draw(seed: str, words: int) -> torch.Tensor:
    return torch.frombuffer(bytearray(hashlib.shake_128(seed.encode()).digest(2 * words)), dtype=torch.int16)


def decode(source: Path, decoder: ctypes.CDLL, case: dict[str, Any]) -> torch.Tensor:
    """Return a case's [rows, columns] weights."""
    exl3, quantize = load(source)
    rows, columns = (-(-size // 128) * 128 for size in case["shape"])
    tiles, pair_bits = rows * columns // 256, int(2 * case["bits"])
    trellis, values = draw(case["name"] + ".trellis", tiles * 8 * pair_bits), torch.empty(tiles, 256)
    pointers = [ctypes.c_void_p(tensor.data_ptr()) for tensor in (trellis, values)]
    decoder.decode_tiles(pointers[0], tiles, pair_bits, CODEBOOKS.index(case["codebook"]), pointers[1])
    inner = values[:, quantize.tensor_core_perm_i("cpu")].reshape(columns // 16, rows // 16, 16, 16)

    layer = object.__new__(exl3.LinearEXL3)
    layer.su, layer.sv, layer.transformers_fix = None, None, False
    layer.get_inner_weight_tensor = lambda: inner.permute(0, 2, 1, 3).reshape(columns, rows)
    for name, size in [("su", columns), ("sv", rows)]:
        if case["signs"]:
            factors = layer.unpack_bf(draw(f"{case['name']}.{name}", size // 16))
        else:  # magnitudes from 0.5 to 2, and either sign
            factors = (draw(f"{case['name']}.{name}h", size) & ~0x7800 | 0x3800).view(torch.float16)
        setattr(layer, name + "h", factors)
    return layer.get_weight_tensor().T[: case["shape"][0], : case["shape"][1]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--source", type=Path, required=True)
    parser.add_argument("--decoder", type=ctypes.CDLL, required=True)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent.parent / "engine/packed/testdata/exl3.json")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    cases: list[dict[str, Any]] = []
    for codebook in CODEBOOKS:
        for bits in [*range(1, 9), *([1.5, 2.5, 3.5] if codebook == "mul1" else [])]:
            cases.append({"codebook": codebook, "bits": bits, "shape": [128, 128], "signs": False})
    cases.append({"codebook": "mcg", "bits": 3, "shape": [200, 300], "signs": False})
    cases.append({"codebook": "3inst", "bits": 5, "shape": [384, 256], "signs": True})
    for number, case in enumerate(cases):
        case["name"] = f"{number} {case['codebook']} {case['bits']}"
        weights = decode(arguments.source, arguments.decoder, case).flatten()
        case["samples"] = [round(weight, 6) for weight in weights[::STRIDE].tolist()]
    arguments.out.write_text("[\n" + ",\n".join(json.dumps(case) for case in cases) + "\n]\n")


if __name__ == "__main__":
    main()
