#!/usr/bin/env python3
"""Write the tiktoken fixture of engine/tokenizer: a small table of ranks, and the ids that it gives.

    tokenizer_tiktoken.py [--out FOLDER]

The ids come from the tiktoken library (0.14.0), with Kimi's split pattern and control tokens. The texts are the seeded
ones of tokenizer_goldens.py, which must have written FOLDER, and some made here. As there, each text has four hex
digits of a CRC.
"""

import argparse
import base64
import importlib
import json
import random
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from tokenizer_cases import FAMILY_PATTERNS, random_text

NAMED = {0: "[BOS]", 1: "[EOS]", 2: "<|im_end|>", 4: "<|im_start|>", 254: "[UNK]", 255: "[PAD]"}
TOKENS = 900
WINDOW, RUN = 400_000, 25_000


def make_table(texts: list[str], generator: random.Random) -> dict[bytes, int]:
    """Frequent strings in a random order: many have several ways to merge, and some have none."""
    counts = Counter(
        data[start : start + size]
        for data in map(str.encode, texts)
        for size in range(2, 7)
        for start in range(len(data) - size + 1)
    )
    pieces = {bytes([value]) for value in range(256)} | {b"aa", b"aaa", b"  ", b"   ", b"ab", b"\x1c "}
    for piece, _ in counts.most_common():
        if len(pieces) < TOKENS and generator.random() < 0.5:
            pieces.add(piece)
    return {piece: rank for rank, piece in enumerate(generator.sample(sorted(pieces), TOKENS))}


def parts(text: str) -> Iterator[str]:
    """Cut as Moonshot's tokenizer does: into windows, and within long runs of white space or of anything else."""
    for start in range(0, len(text), WINDOW):
        window, done = text[start : start + WINDOW], 0
        for run in re.finditer(r"\s+|\S+", window):
            for cut in range(run.start() + RUN, run.end(), RUN):
                yield window[done:cut]
                done = cut
        yield window[done:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent.parent / "engine/tokenizer/testdata")
    folder = parser.parse_args().out
    generator = random.Random(3)
    shared = json.loads((folder / "texts.json").read_text())
    ranks = make_table(shared, generator)
    controls = {NAMED.get(at, f"<|reserved_token_{TOKENS + at}|>"): TOKENS + at for at in range(256)}
    markers = [*controls, *NAMED.values(), "<|reserved_token_900|>", "[BOS", "<|reserved_token_7|>"]
    # Each is a list of (text, number of times).
    own = [[(random_text(generator, True)[:30] + generator.choice(markers), 2)] for _ in range(40)]
    own += [[(marker, 1)] for marker in markers[-9:]]
    own += [[("x", 1), (unit, count)] for unit in "a7" for count in (RUN - 1, RUN, 2 * RUN + 1)]
    own += [[("x", 1), (" ", RUN + 2), ("y", 1)], [("\x1c", 1), (" ", RUN + 1)], [("é", RUN - 2), ("[EOS]", 1)]]
    own += [[("é ", WINDOW // 2 - 2), (" [BOS]", 1), ("7", RUN + 5)]]
    texts = shared + ["".join(unit * count for unit, count in text) for text in own]

    encoding = importlib.import_module("tiktoken").Encoding(
        "kimi", pat_str=FAMILY_PATTERNS["kimi-k2"][0], mergeable_ranks=ranks, special_tokens=controls
    )

    def digests(allowed: set[str]) -> str:
        options = {"allowed_special": allowed, "disallowed_special": ()}
        lists = ([token for part in parts(text) for token in encoding.encode(part, **options)] for text in texts)
        return "".join(f"{zlib.crc32(str(ids).encode()) & 0xFFFF:04x}" for ids in lists)

    decoder = {TOKENS + at: {"content": text, "special": True} for at, text in NAMED.items()}
    names = {"tokenizer_class": "TikTokenTokenizer", "bos_token": "[BOS]", "eos_token": "[EOS]"}
    fixture = {
        "table": "".join(f"{base64.b64encode(piece).decode()} {rank}\n" for piece, rank in ranks.items()),
        "config": names | {"added_tokens_decoder": decoder},
        "texts": [[{"unit": unit, "count": count} for unit, count in text] for text in own],
        "ids": digests(set(controls)),
        "plain": digests(set()),
    }
    (folder / "tiktoken.json").write_text(json.dumps(fixture, ensure_ascii=False) + "\n")


if __name__ == "__main__":
    main()
