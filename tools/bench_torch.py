#!/usr/bin/env python3
"""Time `moeval kld --coder quant:Q4_0` against the same comparison in PyTorch, in float32.

    bench_torch.py MOEVAL MODEL TEXT [--windows N] [--threads N]

MODEL is a Hugging Face folder or id whose tokenizer adds no BOS. PyTorch is given every advantage: its imports
are not timed, windows go through in batches, and it computes the mean KLD and nothing else.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

import torch
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM
from transformers.utils import cached_file

from expect import round_matrices

WINDOW, BATCH = 512, 4


def with_pytorch(model_name: str, text: Path, windows: int) -> float:
    ids = Tokenizer.from_file(cached_file(model_name, "tokenizer.json")).encode(text.read_text(encoding="utf-8")).ids
    batches = torch.tensor(ids[: windows * WINDOW]).view(-1, WINDOW).split(BATCH)
    model = AutoModelForCausalLM.from_pretrained(model_name, dtype=torch.float32)
    with torch.no_grad():
        refs = [model(batch, use_cache=False).logits[:, :-1].log_softmax(-1) for batch in batches]
        round_matrices(model.model.layers, "Q4_0")
        total = 0.0
        for batch, ref in zip(batches, refs, strict=True):
            coder = model(batch, use_cache=False).logits[:, :-1].log_softmax(-1)
            total += (ref.exp() * (ref - coder)).sum(-1).double().sum().item()
    return total / (windows * (WINDOW - 1))


def with_moeval(arguments: argparse.Namespace, precision: str) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        done = subprocess.run(
            [arguments.moeval, "kld", "--coder", "quant:Q4_0", "--ref", arguments.model, "--data", arguments.text,
             "--ctx", str(WINDOW), "--limit", str(arguments.windows), "--threads", str(arguments.threads),
             "--precision", precision, "--json", "--out", f"{scratch}/run"],
            capture_output=True, text=True, check=True,
        )
    return float(json.loads(done.stdout)["kld_benchmark"]["mean_kld"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("moeval")
    parser.add_argument("model")
    parser.add_argument("text", type=Path)
    parser.add_argument("--windows", type=int, default=16)
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    Path(cached_file(arguments.model, "model.safetensors")).read_bytes()  # warms the cache for all

    seconds = {}
    for name in ("PyTorch", "exact", "fast"):
        start = time.perf_counter()
        if name == "PyTorch":
            kld = with_pytorch(arguments.model, arguments.text, arguments.windows)
        else:
            kld = with_moeval(arguments, name)
        seconds[name] = time.perf_counter() - start
        print(f"{name:8} {seconds[name]:7.1f} s  {seconds['PyTorch'] / seconds[name]:5.2f} times  mean KLD {kld:.6f}")


if __name__ == "__main__":
    main()
