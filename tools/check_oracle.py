#!/usr/bin/env python3
"""Run a moeval binary over the oracle pairs and print what differs from the expected values.

    check_oracle.py MOEVAL [ARCH...] [--oracle DIR]

DIR is a folder of whole pairs. Without it, those of engine/testdata/oracle are unpacked, which needs numpy and
zstandard.
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

RELATIVE = 1e-4
COSINE = 1e-5
TWIN_KLD = {"gpt_oss": 0.05}  # GGUF has no key for its YaRN `truncate: false`
DEFAULT_TWIN_KLD = 1e-6


def kld(moeval: str, coder: Path, ref: Path, data: Path) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        done = subprocess.run(
            [moeval, "kld", "--coder", coder, "--ref", ref, "--data", data, "--precision", "exact", "--json",
             "--out", f"{scratch}/run"],
            capture_output=True, text=True, errors="replace", check=False,
        )
    if done.returncode:
        raise RuntimeError(f"exit {done.returncode}: {done.stderr.strip()[-200:]}")
    return json.loads(done.stdout)["kld_benchmark"]


def differences(moeval: str, folder: Path) -> list[str]:
    expected = json.loads((folder / "expected.json").read_text())
    got = kld(moeval, folder / "coder", folder / "ref", folder / "data.jsonl")
    found = [
        f"{key} {got[key]}, expected {want}" for key, want in expected.items()
        if isinstance(want, int | float) and not math.isclose(got[key], want, rel_tol=RELATIVE)
    ]
    for row, want in zip(got["checkpoint_layers"], expected["checkpoint_layers"], strict=True):
        found += [
            f"layer {want['layer']} {key} {row[key]}, expected {want[key]}" for key in ("moe_cos", "state_cos")
            if not math.isclose(row[key], want[key], abs_tol=COSINE)
        ]
    twin = folder / "ref.gguf"
    if twin.exists():
        # Each container is the reference once, so both tokenizers are exercised.
        for coder, ref in ((twin, folder / "ref"), (folder / "ref", twin)):
            apart = kld(moeval, coder, ref, folder / "data.jsonl")["mean_kld"]
            if not apart <= TWIN_KLD.get(folder.name, DEFAULT_TWIN_KLD):
                found.append(f"{coder.name} against {ref.name}: KLD {apart}, expected 0")
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("moeval")
    parser.add_argument("arch", nargs="*")
    parser.add_argument("--oracle", type=Path)
    args = parser.parse_args()
    if args.oracle is None:
        import oracles  # here, so that --oracle needs no package

        args.oracle = oracles.unpacked()
    names = args.arch or sorted(path.parent.name for path in args.oracle.glob("*/expected.json"))
    if not names:
        parser.error(f"{args.oracle} holds no oracle pairs")

    failed = 0
    for name in names:
        try:
            found = differences(args.moeval, args.oracle / name)
        except (RuntimeError, KeyError, TypeError, ValueError) as error:
            found = [repr(error)]
        print(f"{name}: {'; '.join(found[:3]) or 'ok'}")
        failed += bool(found)
    print(f"{len(names) - failed} passed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
