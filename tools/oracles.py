#!/usr/bin/env python3
"""Pack an oracle pair into engine/testdata/oracle, or unpack all of them.

    oracles.py pack PAIR [--out DIR]     PAIR holds ref/, coder/, data.jsonl, expected.json and perhaps ref.gguf
    oracles.py unpack OUT

A pair's weights are mostly torch.randn's output, which a seed gives again. Packing finds the seed, and each matrix's
place in the generator's stream, and writes these to noise.json. The files are then compressed with that noise as
zstd's dictionary. Nothing is lost: whatever the noise does not explain only takes more room.
engine/modeltest/oracle.go unpacks in the same way. Needs numpy and zstandard.
"""

import argparse
import atexit
import functools
import io
import json
import re
import shutil
import struct
import tempfile
import zipfile
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import zstandard

PACKED = Path(__file__).resolve().parent.parent / "engine" / "testdata" / "oracle"
NOISE = "noise.json"
ARCHIVE = "models.zip.zst"
READABLE = {"README.md", "config.json", "data.jsonl", "expected.json"}  # stay out of the archive
BLOCK = 16  # torch.randn turns this many uniform values at a time into normal ones
SMALLEST = 256  # weights; a smaller matrix is cheaper to store than to describe
SEEDS = 200  # how many are tried
FP4 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])  # the magnitudes of MXFP4's codes, whose fourth bit is the sign
FP4_EDGES = np.concatenate([[0], (FP4[:-1] + FP4[1:]) / 2, [7]])  # between which a magnitude gets each code
GROUP = 32  # weights that share an MXFP4 scale


@dataclass
class Run:
    """The weights of one matrix."""

    start: int  # in the stream of uniform values
    count: int
    scale: float  # the standard deviation in the ref
    step: float = 0  # of the grid that the coder is rounded to, if the coder has other weights than the ref
    columns: int = 0  # if the GGUF file holds the matrix transposed
    mxfp4: bool = False  # whether the ref holds it in MXFP4 and not in BF16


@dataclass
class Matrix:
    """A checkpoint's weights, flat."""

    values: np.ndarray
    least: np.ndarray  # of the magnitudes that round to each value
    greatest: np.ndarray
    columns: int
    mxfp4: bool


def uniform(seed: int, count: int) -> np.ndarray:
    """Return torch.rand(count) after torch.manual_seed(seed): the low 24 bits of each MT19937 word."""
    words = np.frombuffer(np.random.RandomState(seed).bytes(4 * count), "<u4")
    return (words & 0xFFFFFF) / 2**24


def normal(stream: np.ndarray) -> np.ndarray:
    """Apply the Box-Muller transform as torch.randn does: a block's halves give the radii and the angles."""
    halves = stream.reshape(-1, 2, BLOCK // 2)
    radius = np.sqrt(-2 * np.log(1 - halves[:, 0]))
    angle = 2 * np.pi * halves[:, 1]
    return np.hstack([radius * np.cos(angle), radius * np.sin(angle)]).ravel()


def to_bf16(values: np.ndarray) -> np.ndarray:
    """Return 16-bit words, rounded to the nearest and on a tie to the even one."""
    bits = values.astype("<f4").view("<u4")
    return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype("<u2")


def from_bf16(words: np.ndarray) -> np.ndarray:
    return (words.astype("<u4") << 16).view("<f4").astype(np.float64)


def to_mxfp4(values: np.ndarray) -> bytes:
    """Return the codes and then the scales as safetensors hold them, followed by both as GGUF's blocks."""
    groups = values.astype("f4").astype(np.float64).reshape(-1, GROUP)
    exponents = np.frexp(abs(groups).max(axis=1, keepdims=True) / 3.5)[1] - 1
    codes = np.searchsorted(FP4_EDGES[1:-1], np.ldexp(abs(groups), -exponents)) + 8 * np.signbit(groups)
    packed = codes[:, 0::2] | codes[:, 1::2] << 4
    blocks = np.hstack([exponents + 127, codes[:, :GROUP // 2] | codes[:, GROUP // 2:] << 4])
    return b"".join(part.astype("u1").tobytes() for part in (packed, exponents + 127, blocks))


def dictionary(seed: int, runs: list[Run]) -> zstandard.ZstdCompressionDict:
    """Return each run's weights in every form that the pair's files hold them in."""
    stream = uniform(seed, max((run.start + run.count for run in runs), default=0))
    content = bytearray()
    for run in runs:
        values = normal(stream[run.start:][:run.count]) * run.scale
        if run.mxfp4:
            content += to_mxfp4(values)
            continue
        words = to_bf16(values)
        content += words.tobytes()
        if run.columns:
            content += words.reshape(-1, run.columns).T.tobytes()
        if run.step:
            content += to_bf16(np.rint(from_bf16(words) / run.step) * run.step).tobytes()
    return zstandard.ZstdCompressionDict(bytes(content), dict_type=zstandard.DICT_TYPE_RAWCONTENT)


def read_tensors(folder: Path) -> dict[str, np.ndarray]:
    """Return a checkpoint's BF16 tensors as 16-bit words, and its U8 tensors."""
    types = {"BF16": "<u2", "U8": "u1"}
    tensors = {}
    for path in sorted(folder.glob("*.safetensors")):
        blob = path.read_bytes()
        start = 8 + struct.unpack_from("<Q", blob)[0]
        for name, entry in json.loads(blob[8:start]).items():
            if entry.get("dtype") in types:
                low, high = entry["data_offsets"]
                flat = np.frombuffer(blob[start + low:start + high], types[entry["dtype"]])
                tensors[name] = flat.reshape(entry["shape"])
    return tensors


def bf16_matrix(words: np.ndarray) -> Matrix:
    whole = words.ravel()[:words.size // BLOCK * BLOCK]
    size = np.maximum(whole & 0x7FFF, 1)
    least = (from_bf16(size) + from_bf16(size - 1)) / 2
    greatest = (from_bf16(size) + from_bf16(size + 1)) / 2
    return Matrix(from_bf16(whole), least, greatest, words.shape[-1], mxfp4=False)


def mxfp4_matrix(packed: np.ndarray, scales: np.ndarray) -> Matrix:
    codes = np.stack([packed & 15, packed >> 4], axis=-1).ravel()
    units = np.repeat(np.ldexp(1.0, scales.astype(int) - 127), GROUP)
    sizes = codes & 7
    values = np.where(codes & 8, -units, units) * FP4[sizes]
    return Matrix(values, units * FP4_EDGES[sizes], units * FP4_EDGES[sizes + 1], 2 * packed.shape[-1], mxfp4=True)


def read_matrices(folder: Path) -> dict[str, Matrix]:
    """Return a checkpoint's larger matrices."""
    tensors = read_tensors(folder)
    matrices = {}
    for name, tensor in tensors.items():
        if name.endswith(".weight_packed"):
            matrices[name] = mxfp4_matrix(tensor, tensors[name.removesuffix("packed") + "scale"])
        elif tensor.itemsize == 2 and tensor.size >= SMALLEST:
            # A stack of experts may be cut from a larger one, such as the gate from a fused gate and up.
            parts = tensor if tensor.ndim == 3 else tensor[np.newaxis]
            matrices |= {f"{name}/{i}": bf16_matrix(part) for i, part in enumerate(parts) if part.size >= SMALLEST}
    return matrices


def quadrants(stream: np.ndarray) -> bytes:
    """Return a letter for the quarter of the circle that each value would stand for as an angle."""
    return (stream * 4 + ord("a")).astype("u1").tobytes()


def find_start(letters: bytes, matrix: Matrix) -> int | None:
    """Find a matrix in the stream's quadrants by its first signs, which no scale or rounding changes."""
    half = BLOCK // 2
    negative = np.signbit(matrix.values[:4 * BLOCK]).reshape(-1, 2, half)
    cosine, sine = negative[:, 0], negative[:, 1]
    angles = (ord("a") + 2 * sine + (sine ^ cosine)).astype("u1")
    radii = b"." * half
    found = re.search(radii.join(block.tobytes() for block in angles), letters)
    return found.start() - half if found else None


def fit_scale(noise: np.ndarray, ref: Matrix) -> float:
    """Return the middle of the scales that turn the noise into the ref."""
    clear = abs(noise) > 0.1  # nearer to 0, torch's float32 arithmetic shows
    size = abs(noise[clear])
    return float((ref.least[clear] / size).max() + (ref.greatest[clear] / size).min()) / 2


def fit_step(ref: Matrix, coder: Matrix) -> float:
    """Return the middle of the grid steps that round the ref to the coder."""
    kept = coder.values != 0
    rounded, size = abs(coder.values[kept]), abs(ref.values[kept])
    multiples = np.rint(rounded / rounded.min())
    low = max((coder.least[kept] / multiples).max(), (size / (multiples + 0.5)).max())
    high = min((coder.greatest[kept] / multiples).min(), (size / (multiples - 0.5)).min())
    return float(low + high) / 2


def find_noise(pair: Path) -> tuple[int, list[Run]]:
    """Return the seed and the runs of a pair."""
    ref, coder = read_matrices(pair / "ref"), read_matrices(pair / "coder")
    gguf = b"".join(path.read_bytes() for path in pair.glob("*.gguf"))
    length = 8 * sum(len(matrix.values) for matrix in ref.values())  # building a model draws a few times over
    largest = max(ref.values(), key=lambda matrix: len(matrix.values))
    for seed in range(SEEDS):
        stream = uniform(seed, length)
        letters = quadrants(stream)
        if find_start(letters, largest) is not None:
            break
    else:
        raise SystemExit(f"{pair}: torch.randn did not draw these weights from a seed below {SEEDS}")
    runs = []
    for name, matrix in ref.items():
        start, count = find_start(letters, matrix), len(matrix.values)
        if start is None or start + count > length:
            continue
        scale = fit_scale(normal(stream[start:][:count]), matrix)
        run = Run(start, count, float(f"{scale:.8g}"), mxfp4=matrix.mxfp4)
        if not matrix.mxfp4 and not np.array_equal(coder.get(name, matrix).values, matrix.values):
            run.step = float(f"{fit_step(matrix, coder[name]):.8g}")
        column = to_bf16(matrix.values[::matrix.columns][:BLOCK])
        if len(column) == BLOCK and count % matrix.columns == 0 and column.tobytes() in gguf:
            run.columns = matrix.columns
        runs.append(run)
    return seed, runs


def describe(run: Run) -> str:
    """Return a run as JSON, without the fields that are 0, but for its start."""
    fields = {key: value for key, value in asdict(run).items() if value or key == "start"}
    return json.dumps(fields, separators=(",", ":"))


def pack(pair: Path, out: Path) -> None:
    seed, runs = find_noise(pair)
    out.mkdir(parents=True, exist_ok=True)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:  # uncompressed and without dates
        for path in sorted(path for path in pair.rglob("*") if path.is_file()):
            name = path.relative_to(pair)
            if path.name in READABLE:
                (out / name).parent.mkdir(exist_ok=True)
                shutil.copyfile(path, out / name)
            else:
                archive.writestr(zipfile.ZipInfo(name.as_posix()), path.read_bytes())
    rows = ",".join("\n" + describe(run) for run in runs)
    (out / NOISE).write_text(f'{{"seed":{seed},"runs":[{rows}]}}\n')
    # The dictionary is out of reach once more than a window has been compressed.
    parameters = zstandard.ZstdCompressionParameters.from_level(19, window_log=26, write_checksum=True)
    compressor = zstandard.ZstdCompressor(dict_data=dictionary(seed, runs), compression_params=parameters)
    (out / ARCHIVE).write_bytes(compressor.compress(buffer.getvalue()))
    size = (out / ARCHIVE).stat().st_size
    print(f"{pair.name}: {len(runs)} matrices from seed {seed}, and an archive of {size // 1024} KiB")


def unpack(out: Path) -> None:
    shutil.copytree(PACKED, out, dirs_exist_ok=True)
    for path in PACKED.glob(f"*/{NOISE}"):
        noise = json.loads(path.read_text())
        runs = [Run(**run) for run in noise["runs"]]
        decompressor = zstandard.ZstdDecompressor(dict_data=dictionary(noise["seed"], runs))
        files = decompressor.decompress(path.with_name(ARCHIVE).read_bytes())
        zipfile.ZipFile(io.BytesIO(files)).extractall(out / path.parent.name)


@functools.cache
def unpacked() -> Path:
    """Return a folder of all the pairs, which lasts until the program ends."""
    folder = Path(tempfile.mkdtemp(prefix="oracles-"))
    atexit.register(shutil.rmtree, folder)
    unpack(folder)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=["pack", "unpack"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--out", type=Path, default=PACKED, help="where pack puts a folder named as PAIR is")
    args = parser.parse_args()
    if args.action == "pack":
        pack(args.folder.resolve(), args.out / args.folder.resolve().name)
    else:
        unpack(args.folder)


if __name__ == "__main__":
    main()
