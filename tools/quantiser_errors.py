"""Record the error that ggml's quantisers leave on seeded rows, for the tests of kernels/formats.

Usage: python tools/quantiser_errors.py LIBGGML_BASE

LIBGGML_BASE is ggml's shared library (libggml-base.so). For each type and sample, `plain` is the sum of squared errors
without an imatrix, and `weighted` is the sum of importance times squared error with one. The tests derive the same
samples from SHAKE-128, by exact arithmetic, so they need not be stored.
"""

import argparse
import ctypes
import json
from pathlib import Path

import numpy as np

from format_fixtures import Floats, Type, noise

OUTPUT = Path(__file__).resolve().parent.parent / "kernels/formats/testdata/quantiser_errors.json"
ROWS, COLUMNS = 16, 1024
TYPES = {
    "Q4_0": 2, "Q4_1": 3, "Q5_0": 6, "Q5_1": 7, "Q8_0": 8, "Q2_K": 10, "Q3_K": 11, "Q4_K": 12, "Q5_K": 13, "Q6_K": 14,
    "IQ4_NL": 20, "IQ4_XS": 23,
}  # fmt: skip
SAMPLES = ("bell", "tails", "offset", "dominated")


def sample(name: str) -> tuple[Floats, Floats]:
    """Rows of weights, end to end, and each column's importance."""
    draws = np.frombuffer(noise(name, 5 * ROWS * COLUMNS), np.uint8).reshape(-1, 5).astype(np.float32)
    values = (draws[:, :4].sum(axis=1) - 510) / 4096
    importance = (np.frombuffer(noise(name + " importance", COLUMNS), np.uint8).astype(np.float32) + 16) ** 2
    if name == "tails":
        values[draws[:, 4] < 8] *= 4
    if name == "offset":
        values += 0.0625
    if name == "dominated":  # as the columns that meet massive activations are
        importance[77::256] *= 65536
    return values, importance


def error(ggml: Type, values: Floats, importance: Floats | None) -> float:
    blocks = ctypes.create_string_buffer(ggml.size(len(values)))
    start, rows, columns = (ctypes.c_int64(number) for number in (0, ROWS, COLUMNS))
    imatrix = None if importance is None else importance.tobytes()
    ggml.library.ggml_quantize_chunk(ggml.kind, values.tobytes(), blocks, start, rows, columns, imatrix)
    squares = (ggml.decode(blocks.raw, len(values)).astype(np.float64) - values) ** 2
    if importance is not None:
        squares *= np.tile(importance, ROWS)
    return float(f"{squares.sum():.6g}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("library", type=Path)
    library = ctypes.CDLL(str(parser.parse_args().library.resolve()))
    lines = []
    for name, kind in TYPES.items():
        ggml = Type(library, kind, name)
        for label in SAMPLES:
            values, importance = sample(label)
            plain, weighted = error(ggml, values, None), error(ggml, values, importance)
            lines.append(json.dumps({"type": name, "sample": label, "plain": plain, "weighted": weighted}))
    OUTPUT.write_text("[\n" + ",\n".join(lines) + "\n]\n")


if __name__ == "__main__":
    main()
