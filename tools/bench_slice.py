#!/usr/bin/env python3
"""Write a slice of a published model: its true widths, a few layers and experts, and random BF16 weights.

    bench_slice.py CONFIG TOKENIZER OUT

CONFIG is the published config.json of Gemma 4 26B-A4B, GLM-5, DeepSeek V4 Flash or Nemotron 3 Nano, and TOKENIZER a
folder with a tokenizer of at most 4,096 tokens. A token uses as many experts as in the whole model, so its cost in
each layer is real. The head is far smaller than the real one. Needs torch and transformers.
"""

import argparse
import json
import shutil
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM

COMMON = {"vocab_size": 4096, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
SLICES: dict[str, dict[str, Any]] = {
    "gemma4_text": {
        "num_hidden_layers": 3, "layer_types": ["sliding_attention", "sliding_attention", "full_attention"],
        "num_experts": 16,
    },
    "glm_moe_dsa": {"num_hidden_layers": 1, "first_k_dense_replace": 0, "n_routed_experts": 10},
    "deepseek_v4": {"num_hidden_layers": 2, "compress_ratios": [4, 128], "num_hash_layers": 0, "n_routed_experts": 8},
    "nemotron_h": {"num_hidden_layers": 7, "hybrid_override_pattern": "MEMEM*E", "n_routed_experts": 16},
}


def fill(name: str, tensor: torch.Tensor, noise: torch.Tensor) -> None:
    """Give a matrix outputs of unit size, and a vector a value near its usual one."""
    start = int(torch.randint(len(noise) // 2, ()))
    source = noise[start:]
    for part in tensor.view(-1).split(len(source)):
        part.copy_(source[: len(part)])
    if tensor.dim() > 1:
        tensor.mul_(tensor.shape[-1] ** -0.5)
    else:
        tensor.mul_(0.1).add_(1 if "norm" in name or "scal" in name else 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("config", "tokenizer", "out"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    published = json.loads(arguments.config.read_text())
    settings = published.get("text_config", published)
    settings.pop("quantization_config", None)
    settings |= COMMON | SLICES[settings["model_type"]]
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(AutoConfig.for_model(**settings), dtype=torch.bfloat16)
    model.to_empty(device="cpu")
    model.tie_weights()
    torch.manual_seed(0)
    noise = torch.randn(16_000_057, dtype=torch.bfloat16)
    for name, tensor in model.state_dict().items():
        fill(name, tensor, noise)
    model.save_pretrained(arguments.out)
    for path in arguments.tokenizer.glob("tokenizer*"):
        shutil.copyfile(path, arguments.out / path.name)


if __name__ == "__main__":
    main()
