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
TURN_ERROR = 1e-3  # rounding to BF16 moves an angle by up to 6e-4 turns


@dataclass
class Run:
    """The weights of one matrix."""

    start: int  # in the stream of uniform values
    count: int
    scale: float  # the standard deviation in the ref
    step: float  # of the grid that the coder is rounded to, or 0 if the coder has the ref's weights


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


def dictionary(seed: int, runs: list[Run]) -> zstandard.ZstdCompressionDict:
    """Return each run's BF16 weights, followed by the coder's if those differ."""
    stream = uniform(seed, max((run.start + run.count for run in runs), default=0))
    content = bytearray()
    for run in runs:
        words = to_bf16(normal(stream[run.start:][:run.count]) * run.scale)
        content += words.tobytes()
        if run.step:
            content += to_bf16(np.rint(from_bf16(words) / run.step) * run.step).tobytes()
    return zstandard.ZstdCompressionDict(bytes(content), dict_type=zstandard.DICT_TYPE_RAWCONTENT)


def read_weights(folder: Path) -> dict[str, np.ndarray]:
    """Return the whole blocks of a checkpoint's larger BF16 matrices, flat."""
    weights = {}
    for path in sorted(folder.glob("*.safetensors")):
        blob = path.read_bytes()
        start = 8 + struct.unpack_from("<Q", blob)[0]
        for name, entry in json.loads(blob[8:start]).items():
            if entry.get("dtype") != "BF16":
                continue
            low, high = entry["data_offsets"]
            words = np.frombuffer(blob[start + low:start + high], "<u2")
            # A stack of experts may be cut from a larger one, such as the gate from a fused gate and up.
            matrices = words.reshape(entry["shape"][0] if len(entry["shape"]) == 3 else 1, -1)
            count = matrices.shape[1] // BLOCK * BLOCK
            if count >= SMALLEST:
                weights |= {f"{name}/{i}": from_bf16(matrix[:count]) for i, matrix in enumerate(matrices)}
    return weights


def find_start(stream: np.ndarray, weights: np.ndarray) -> int | None:
    """Find a matrix in the stream by its first block's angles, which do not depend on its scale."""
    half = BLOCK // 2
    turns = np.arctan2(weights[half:BLOCK], weights[:half]) / (2 * np.pi) % 1
    starts = np.flatnonzero(abs(stream[half:][:len(stream) - len(weights) + 1] - turns[0]) < TURN_ERROR)
    for place, turn in enumerate(turns, half):
        starts = starts[abs(stream[starts + place] - turn) < TURN_ERROR]
    return int(starts[0]) if len(starts) else None


def unrounded(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the least and the greatest magnitudes that round to these BF16 weights, none of which is 0."""
    size = abs(weights)
    words = to_bf16(size)
    return (size + from_bf16(words - 1)) / 2, (size + from_bf16(words + 1)) / 2


def fit_scale(noise: np.ndarray, ref: np.ndarray) -> float:
    """Return the middle of the scales that turn the noise into the ref."""
    clear = abs(noise) > 0.1  # nearer to 0, torch's float32 arithmetic shows
    least, greatest = unrounded(ref[clear])
    size = abs(noise[clear])
    return float((least / size).max() + (greatest / size).min()) / 2


def fit_step(ref: np.ndarray, coder: np.ndarray) -> float:
    """Return the middle of the grid steps that round the ref to the coder."""
    kept = coder != 0
    multiples = np.rint(abs(coder[kept]) / abs(coder[kept]).min())
    least, greatest = unrounded(coder[kept])
    size = abs(ref[kept])
    low = max((least / multiples).max(), (size / (multiples + 0.5)).max())
    high = min((greatest / multiples).min(), (size / (multiples - 0.5)).min())
    return float(low + high) / 2


def find_noise(pair: Path) -> tuple[int, list[Run]]:
    """Return the seed and runs of a pair. There are no runs if torch.randn did not draw it from a seed tried."""
    ref, coder = read_weights(pair / "ref"), read_weights(pair / "coder")
    length = 8 * sum(map(len, ref.values()))  # transformers draws a few times over while it builds a model
    largest = max(ref.values(), key=len)
    seed = next((seed for seed in range(SEEDS) if find_start(uniform(seed, length), largest) is not None), None)
    if seed is None:
        return 0, []
    stream = uniform(seed, length)
    runs = []
    for name, weights in ref.items():
        start = find_start(stream, weights)
        if start is None:
            continue
        scale = fit_scale(normal(stream[start:][:len(weights)]), weights)
        rounded = coder.get(name, weights)
        step = 0 if np.array_equal(rounded, weights) else fit_step(weights, rounded)
        runs.append(Run(start, len(weights), float(f"{scale:.8g}"), float(f"{step:.8g}")))
    return seed, runs


def pack(pair: Path, out: Path) -> None:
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
    seed, runs = find_noise(pair)
    rows = ",".join("\n" + json.dumps(asdict(run), separators=(",", ":")) for run in runs)
    (out / NOISE).write_text(f'{{"seed":{seed},"runs":[{rows}]}}\n')
    compressor = zstandard.ZstdCompressor(level=19, dict_data=dictionary(seed, runs), write_checksum=True)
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
