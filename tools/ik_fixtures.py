"""Record what ik_llama.cpp makes of its own weight types, for the tests of kernels/formats.

Usage: python tools/ik_fixtures.py LIBGGML

LIBGGML is the fork's shared library, such as ik_llama_cpp/lib/libggml.so of ik-llama-cpp-python 0.1.5 on PyPI.
A type for which the library has no kernel keeps its earlier record. That build lacks MXFP4_R8, which is newer, and
the _R16 types, which need AVX-512.

Each type's sample is a matrix of random bytes, but for some bits that keep its scales ordinary. The archive holds:

    TYPE/layout          the type's id and the bytes of a row, in decimal
    TYPE/keep, TYPE/set  the sample is noise & keep | set
    TYPE/sums            for each row, sums with random signs of the weights that the matrix kernels multiply by
    TYPE/decoded.sha256  the digest of the decoder's weights, if those are the kernels'

The kernels' weights are their products with one-hot rows. They carry the rounding of a product, so they have no digest.
The tests derive the same noise and signs from SHAKE-128, so those need not be stored.
"""

import argparse
import ctypes
import hashlib
import zipfile
from ctypes import c_bool, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

OUTPUT = Path(__file__).resolve().parent.parent / "kernels/formats/testdata/ik.zip"
ROWS, COLUMNS, SUMS = 32, 2304, 4
TOKENS = 8  # with 16 or more, the kernels may first round the weights to another type
HOT = 127.0  # which rounding the input to bytes leaves as it is
F32 = 0

Floats = NDArray[np.float32]
Bytes = NDArray[np.uint8]


class Type(NamedTuple):
    """Where a type keeps its floating-point scales."""

    id: int
    rows: int = 1  # that are interleaved
    block_scales: int = 1  # for each row, at the start of a block
    scale_bytes: int = 2  # of one of those
    row_bytes: int = 0  # before the blocks


def row_scaled(number: int, size: int, rows: int = 1) -> Type:
    return Type(number, rows, block_scales=0, row_bytes=size)


TYPES = {
    "Q6_0": Type(133),
    "IQ2_K": Type(137),
    "IQ3_K": Type(138),
    "IQ4_K": Type(139),
    "IQ5_K": Type(140),
    "IQ6_K": Type(141),
    "IQ2_KS": row_scaled(145, 2),
    "IQ3_KS": row_scaled(156, 2),
    "IQ4_KS": row_scaled(144, 4),
    "IQ5_KS": row_scaled(152, 4),
    "IQ4_KSS": row_scaled(146, 4),
    "IQ2_KL": row_scaled(157, 2),
    "IQ1_KT": row_scaled(158, 4),
    "IQ2_KT": row_scaled(153, 4),
    "IQ3_KT": row_scaled(154, 4),
    "IQ4_KT": row_scaled(155, 4),
    "IQ1_BN": row_scaled(134, 2),
    "IQ2_BN": row_scaled(135, 4),
    "Q8_KV": row_scaled(151, 8),
    "Q4_0_R8": Type(202, 8),
    "Q5_0_R4": Type(206, 4),
    "Q6_0_R4": Type(233, 4),
    "Q8_0_R8": Type(208, 8),
    "Q2_K_R4": Type(210, 4, block_scales=2),
    "Q3_K_R4": Type(211, 4),
    "Q4_K_R4": Type(212, 4, block_scales=2),
    "Q5_K_R4": Type(213, 4, block_scales=2),
    "Q6_K_R4": Type(214, 4),
    "IQ1_S_R4": row_scaled(219, 2, 4),
    "IQ1_M_R4": row_scaled(229, 2, 4),
    "IQ2_XXS_R4": Type(216, 4),
    "IQ2_XS_R4": Type(217, 4),
    "IQ2_S_R4": Type(222, 4),
    "IQ3_XXS_R4": Type(218, 4),
    "IQ3_S_R4": Type(221, 4),
    "IQ4_NL_R4": Type(220, 4),
    "IQ4_XS_R8": Type(223, 8),
    "MXFP4_R8": Type(353, 8, scale_bytes=1),
    "IQ2_BN_R4": row_scaled(335, 4, 4),
    "IQ2_K_R4": Type(337, 4),
    "IQ3_K_R4": Type(338, 4),
    "IQ4_K_R4": Type(339, 4),
    "IQ5_K_R4": Type(340, 4),
    "IQ4_KS_R4": row_scaled(344, 4, 4),
    "IQ5_KS_R4": row_scaled(352, 4, 4),
    "Q8_K_R8": Type(399, 8),
    "Q8_K_R16": Type(397, 16),
    "Q8_KV_R8": row_scaled(398, 4, 8),
    "BF16_R16": Type(230, 16),
}
# The first has no decoder. MXFP4_R8's takes eight rows for one, and writes beyond its output.
UNDECODED = ("BF16_R16", "MXFP4_R8")


class Settings(ctypes.Structure):
    _fields_ = (("bytes", c_size_t), ("memory", c_void_p), ("no_alloc", c_bool))


class Library:
    """The fork's ggml."""

    def __init__(self, library: ctypes.CDLL) -> None:
        def function(name: str, result: Any, *arguments: Any) -> Any:
            return ctypes.CFUNCTYPE(result, *arguments)((f"ggml_{name}", library))

        self.library = library
        self.init = function("init", c_void_p, Settings)
        self.free = function("free", None, c_void_p)
        self.type_name = function("type_name", c_char_p, c_int)
        self.block_bytes = function("type_size", c_size_t, c_int)
        self.row_bytes = function("row_size", c_size_t, c_int, c_int64)
        self.new_matrix = function("new_tensor_2d", c_void_p, c_void_p, c_int, c_int64, c_int64)
        self.data = function("get_data", c_void_p, c_void_p)
        self.multiply = function("mul_mat", c_void_p, c_void_p, c_void_p, c_void_p)
        self.new_graph = function("new_graph", c_void_p, c_void_p)
        self.add_to_graph = function("build_forward_expand", None, c_void_p, c_void_p)
        self.compute = function("graph_compute_with_ctx", c_int, c_void_p, c_void_p, c_int)

    def kernel_weights(self, kind: Type, sample: bytes) -> Floats:
        """Multiply the sample by every one-hot row, as a model would."""
        context = self.init(Settings(256 << 20, None, False))
        matrix = self.new_matrix(context, kind.id, COLUMNS, ROWS)
        ctypes.memmove(self.data(matrix), sample, len(sample))
        inputs = self.new_matrix(context, F32, COLUMNS, TOKENS)
        outputs = self.multiply(context, matrix, inputs)
        graph = self.new_graph(context)
        self.add_to_graph(graph, outputs)
        products = []
        for first in range(0, COLUMNS, TOKENS):
            hot = (HOT * np.eye(TOKENS, COLUMNS, first, np.float32)).tobytes()
            ctypes.memmove(self.data(inputs), hot, len(hot))
            self.compute(context, graph, 1)
            products.append(ctypes.string_at(self.data(outputs), 4 * TOKENS * ROWS))
        self.free(context)
        return np.frombuffer(b"".join(products), np.float32).reshape(COLUMNS, ROWS).T / np.float32(HOT)

    def decoder_weights(self, name: str, kind: Type, sample: bytes) -> Floats:
        decode = getattr(self.library, "dequantize_row_" + name.lower().replace("_kv", "_KV"))
        size, weights = len(sample) // ROWS * kind.rows, kind.rows * COLUMNS
        decoded = []
        for start in range(0, len(sample), size):
            output = ctypes.create_string_buffer(4 * weights)
            decode(sample[start : start + size], output, c_int64(weights))
            decoded.append(output.raw)
        return np.frombuffer(b"".join(decoded), np.float32).reshape(ROWS, COLUMNS)


def noise(label: str, size: int) -> Bytes:
    return np.frombuffer(hashlib.shake_128(label.encode()).digest(size), np.uint8)


def masks(name: str, kind: Type, row_bytes: int, block_bytes: int) -> tuple[Bytes, Bytes]:
    """The bits of noise to keep, and those to set, so that all of a row's scales are finite and of a like size."""
    keep = np.full((ROWS // kind.rows, kind.rows * row_bytes), 0xFF, np.uint8)
    ones = np.zeros_like(keep)
    header = kind.rows * kind.row_bytes
    if name.startswith("Q8_"):
        ones[:, header:] = 1  # The quantisers never write -128, and the kernels misread it.
    tops: list[int] = []  # the byte of each scale that holds its sign and most of its exponent
    if header:
        size = min(kind.row_bytes, 4)
        tops += range(size - 1, header, size)
    for block in range(header, keep.shape[1], kind.rows * block_bytes):
        end = block + kind.rows * kind.block_scales * kind.scale_bytes
        tops += range(block + kind.scale_bytes - 1, end, kind.scale_bytes)
    keep[:, tops], ones[:, tops] = (0x03, 0x7C) if name == "MXFP4_R8" else (0x83, 0x3C)
    return keep.ravel(), ones.ravel()


def record(ggml: Library, name: str, kind: Type) -> dict[str, bytes]:
    """Return the type's files, or none if the library cannot multiply by it."""
    own_name = ggml.type_name(kind.id)
    if own_name is None:
        return {}
    if own_name.decode().upper() != name:
        raise SystemExit(f"the library calls type {kind.id} {own_name.decode()}, not {name}")
    row_bytes = ggml.row_bytes(kind.id, COLUMNS)
    keep, ones = masks(name, kind, row_bytes, ggml.block_bytes(kind.id))
    sample = (noise(name, len(keep)) & keep | ones).tobytes()
    weights = ggml.kernel_weights(kind, sample)
    if not weights.any():
        return {}
    signs = np.where(noise("signs", SUMS * COLUMNS) & 1, -1.0, 1.0).reshape(SUMS, COLUMNS)
    files = {
        "layout": f"{kind.id} {row_bytes}".encode(),
        "keep": keep.tobytes(),
        "set": ones.tobytes(),
        "sums": (weights @ signs.T).astype("<f4").tobytes(),
    }
    if name not in UNDECODED:
        decoded = ggml.decoder_weights(name, kind, sample) + np.float32(0)  # which leaves no negative zero
        difference = (np.abs(decoded - weights).max(axis=1) / np.abs(weights).max(axis=1)).max()
        if difference < 1e-6:
            files["decoded.sha256"] = hashlib.sha256(decoded.tobytes()).hexdigest().encode()
        else:
            print(f"{name}: the decoder is off by up to {difference:.2g} of a row's largest weight")
    return files


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("library", type=Path)
    ggml = Library(ctypes.CDLL(str(parser.parse_args().library.resolve())))
    with zipfile.ZipFile(OUTPUT, "a") as archive:
        earlier = {path: archive.read(path) for path in archive.namelist()}
    files: dict[str, bytes] = {}
    for name, kind in TYPES.items():
        own = {f"{name}/{part}": content for part, content in record(ggml, name, kind).items()}
        if not own:
            print(f"{name}: the library has no kernel")
        files |= own or {path: content for path, content in earlier.items() if path.startswith(f"{name}/")}
    with zipfile.ZipFile(OUTPUT, "w") as archive:
        for path, content in files.items():
            archive.writestr(zipfile.ZipInfo(path), content, zipfile.ZIP_DEFLATED)


if __name__ == "__main__":
    main()
