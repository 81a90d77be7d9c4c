"""Record what ggml makes of each weight type, for the tests of kernels/formats.

Usage: python tools/format_fixtures.py GGML_TYPES_GGUF LIBGGML_BASE LIBGGML_FUSED

GGML_TYPES_GGUF is the oracle file ggml-types.gguf. LIBGGML_BASE is ggml's shared library (libggml-base.so),
built for x86-64 from a version that has Q2_0. LIBGGML_FUSED is the same built with -mfma, whose rounding of
Q4_0 and Q5_0 moeval follows. The archive holds, for each type:

    TYPE/blocks, TYPE/decoded   the start of the oracle's tensors
    TYPE/noise.sha256           the digest of ggml's reading of random bytes
    TYPE/edges                  ggml's encoding of the floats in `edges`, if moeval encodes the type
    TYPE/sweep.sha256           the digest of its encoding of random floats of every size, likewise

The tests derive the same random input from SHAKE-128, so it need not be stored.
"""

import argparse
import ctypes
import hashlib
import io
import struct
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

OUTPUT = Path(__file__).resolve().parent.parent / "kernels/formats/testdata/ggml.zip"
ORACLE_WEIGHTS = 512
NOISE_WEIGHTS = 1 << 19  # enough to reach every entry of every grid
SWEEP_RUNS = 255 * 16
RUN = 64  # a whole number of blocks of every encoded type
ENCODED = ("F16", "BF16", "Q8_0", "Q5_0", "Q4_0", "Q2_0", "MXFP4")

Floats = NDArray[np.float32]


def read_tensors(path: Path) -> dict[str, tuple[int, bytes]]:
    """Map each tensor's name to its type id and the bytes from its start on. `gguf` refuses Q2_0."""
    stream = io.BytesIO(path.read_bytes())

    def read(layout: str) -> tuple[Any, ...]:
        return struct.unpack("<" + layout, stream.read(struct.calcsize("<" + layout)))

    def text() -> str:
        return stream.read(read("Q")[0]).decode()

    _, _, tensors, keys = read("4sIQQ")
    for _ in range(keys):
        key = text()
        if read("I")[0] != 8:
            raise SystemExit(f"{path}: {key} is not a string, so this is not ggml-types.gguf")
        text()
    places = {}
    for _ in range(tensors):
        name = text()
        read(f"{read('I')[0]}Q")
        places[name] = read("IQ")
    data = stream.getvalue()[-(-stream.tell() // 32) * 32 :]
    return {name: (kind, data[offset:]) for name, (kind, offset) in places.items()}


class Type:
    """One weight type of the library."""

    def __init__(self, library: ctypes.CDLL, kind: int, name: str) -> None:
        self.library, self.kind = library, kind
        self.half = {"F16": "fp16", "BF16": "bf16"}.get(name)
        self.suffix = name.lower().replace("_k", "_K")

    def size(self, weights: int) -> int:
        return int(self.library.ggml_row_size(self.kind, ctypes.c_int64(weights)))

    def convert(self, function: str, source: bytes, weights: int, size: int) -> bytes:
        destination = ctypes.create_string_buffer(size)
        getattr(self.library, function)(source, destination, ctypes.c_int64(weights))
        return destination.raw

    def decode(self, blocks: bytes, weights: int) -> Floats:
        function = f"ggml_{self.half}_to_fp32_row" if self.half else f"dequantize_row_{self.suffix}"
        return np.frombuffer(self.convert(function, blocks, weights, 4 * weights), np.float32)

    def encode(self, values: Floats) -> bytes:
        function = f"ggml_fp32_to_{self.half}_row" if self.half else f"quantize_row_{self.suffix}_ref"
        return self.convert(function, values.tobytes(), len(values), self.size(len(values)))


def noise(label: str, size: int) -> bytes:
    return hashlib.shake_128(label.encode()).digest(size)


def sweep() -> Floats:
    """Runs of finite floats at every exponent. Short mantissas make ties common."""
    words = np.frombuffer(noise("sweep", 4 * SWEEP_RUNS * RUN), "<u4").astype(np.int64)
    run = np.arange(len(words)) // RUN
    exponent = np.maximum(run % 255 - (words >> 23 & 7), 0)
    kept = np.array([0x807FFFFF, 0x807F0000, 0x80700000, 0x80400000])[run // 255 % 4]
    return (words & kept | exponent << 23).astype(np.uint32).view(np.float32)


def edges() -> Floats:
    """Blocks on the boundaries of the encoders' rules."""
    runs: list[Floats] = []

    def add(*values: float) -> None:
        for sign in (1.0, -1.0):
            runs.append(np.tile(np.resize(np.array(values, np.float32), 32), RUN // 32) * np.float32(sign))

    def around(value: float) -> list[float]:
        bits = int(np.array(value, np.float32).view(np.uint32))
        return [float(x) for x in np.array([bits - 1, bits, bits + 1], np.uint32).view(np.float32)]

    add(0.0)
    add(0.0, -0.0, 1.0)
    add(0.25, 3.0, -3.0, 1.0)  # The first of two extremes decides the sign of the scale.
    add(*[0.5] * 30, 3.0, -3.0)
    for top in (127, 16, 8, 1):  # the greatest magnitude that makes each type's scale 1
        ties = [x for tie in (0.5, 1.5, 2.5, top - 1.5, top - 0.5) if 0 < tie < top for x in around(tie)]
        add(top, *ties, *[-x for x in ties])
        # Scales at the ends of the half range, on a tie between halves, and too small to invert.
        for scale in (2.0**-25, 3 * 2.0**-25, 2.0**-14, 1 + 2.0**-11, 1 + 3 * 2.0**-11, 65504, 65520, 2.0**-128):
            for extreme in around(top * scale):
                add(extreme, extreme / 3, -extreme / 2, 0.0)
    add(7.9, *[x for tie in (0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5.0) for x in around(tie)], 1e-30, 1e-45)
    for exponent in (-126, -125, -124, -100, -20, -3, 0, 1, 5, 100, 126, 128):  # log2 rounds up near a power of two
        for steps in (1, 2, 3, 6, 11, 12, 22, 44, 45, 256, 257):
            extreme = 2.0**exponent * (1 - steps * 2.0**-24)
            add(extreme, -0.9 * extreme, 0.7 * extreme, 0.1 * extreme)
    add(1e-45, 0.0)
    return np.concatenate(runs)


def digest(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("oracle", type=Path)
    parser.add_argument("library", type=Path)
    parser.add_argument("fused", type=Path)
    arguments = parser.parse_args()
    library = ctypes.CDLL(str(arguments.library.resolve()))
    if not hasattr(library, "quantize_row_q2_0_ref"):
        raise SystemExit(f"{arguments.library} has no Q2_0: build a newer ggml")
    fused = ctypes.CDLL(str(arguments.fused.resolve()))
    tensors = read_tensors(arguments.oracle)

    files = {"edges": edges().tobytes()}
    for name, (kind, data) in tensors.items():
        if name == "input" or name.endswith(".decoded"):
            continue
        ggml = Type(fused if name in ("Q4_0", "Q5_0") else library, kind, name)
        files[f"{name}/blocks"] = data[: ggml.size(ORACLE_WEIGHTS)]
        files[f"{name}/decoded"] = tensors[f"{name}.decoded"][1][: 4 * ORACLE_WEIGHTS]
        decoded = ggml.decode(noise(name, ggml.size(NOISE_WEIGHTS)), NOISE_WEIGHTS)
        # The sign and payload of a NaN depend on the processor.
        files[f"{name}/noise.sha256"] = digest(np.where(np.isnan(decoded), np.float32("nan"), decoded).tobytes())
        if name in ENCODED:
            files[f"{name}/edges"] = ggml.encode(edges())
            files[f"{name}/sweep.sha256"] = digest(ggml.encode(sweep()))

    OUTPUT.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(OUTPUT, "w") as archive:
        for name, content in sorted(files.items()):
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)


if __name__ == "__main__":
    main()
