#!/usr/bin/env python3
"""Compute with PyTorch what `moeval kld --precision exact` must report.

    expect.py REF CODER DATA.jsonl > expected.json

REF and CODER are Hugging Face folders or ids; CODER may also be like `quant:Q4_0` or `quant:Q4_0,experts`.
Each {"text": ...} row is one sequence, and every token but its first is scored. This is the executable form
of moeval's definitions of divergence, agreement and the per-layer cosines.
"""

import json
import sys
from typing import Any

import gguf
import torch
from tokenizers import Tokenizer
from torch.nn.functional import cosine_similarity
from transformers import AutoModelForCausalLM
from transformers.utils import cached_file


def first(output: Any) -> torch.Tensor:
    return output[0] if isinstance(output, tuple) else output


def rounded(weight: torch.Tensor, ggml_type: str) -> torch.Tensor:
    """Return a matrix as it reads after ggml, built with fused multiply-add, has quantised it."""
    offset = {"Q4_0": 8, "Q5_0": 16}.get(ggml_type)
    if offset:
        # The gguf package rounds the product below in some versions and not in others, which moves ties.
        blocks = weight.reshape(-1, 32)
        scale = blocks.gather(1, blocks.abs().argmax(1, keepdim=True)) / -offset
        inverse = torch.where(scale == 0, 0, 1 / scale)
        codes = (blocks.double() * inverse.double() + offset + 0.5).float().trunc().clamp(max=2 * offset - 1)
        return ((codes - offset) * scale.half().float()).reshape(weight.shape)
    kind = gguf.GGMLQuantizationType[ggml_type]
    return torch.from_numpy(gguf.dequantize(gguf.quantize(weight.numpy(), kind), kind))


def round_matrices(layers: torch.nn.Module, rounding: str) -> None:
    ggml_type, _, experts_only = rounding.partition(",")
    for name, weight in layers.named_parameters():
        if experts_only and weight.ndim != 3:  # transformers stacks a layer's experts
            continue
        if weight.ndim >= 2 and "router" not in name and not name.endswith("gate.weight"):
            weight.data = rounded(weight.data, ggml_type)


def run(
    path: str, sequences: list[list[int]], rounding: str = "",
) -> tuple[torch.Tensor, list[dict[str, torch.Tensor]]]:
    """Return log-probabilities at the scored positions, and each layer's outputs at all positions."""
    model = AutoModelForCausalLM.from_pretrained(path, dtype=torch.float32, attn_implementation="eager")
    if rounding:
        round_matrices(model.model.layers, rounding)
    taps: list[dict[str, list[torch.Tensor]]] = [{"state": [], "moe": []} for _ in model.model.layers]
    for layer, tap in zip(model.model.layers, taps, strict=True):
        feed_forward = getattr(layer, "block_sparse_moe", None) or layer.mlp
        for module, rows in ((layer, tap["state"]), (feed_forward, tap["moe"])):
            module.register_forward_hook(lambda _m, _i, out, rows=rows: rows.append(first(out).flatten(0, -2)))
    with torch.no_grad():
        logits = [model(torch.tensor([ids]), use_cache=False).logits[0, :-1] for ids in sequences]
    layers = [{name: torch.cat(rows).double() for name, rows in tap.items()} for tap in taps]
    return torch.cat(logits).double().log_softmax(-1), layers


def tokenize(ref_path: str, texts: list[str]) -> list[list[int]]:
    # Not AutoTokenizer, which rebuilds some tokenizers from their class and so departs from the file.
    tokenizer = Tokenizer.from_file(cached_file(ref_path, "tokenizer.json"))
    return [tokenizer.encode(text).ids for text in texts]


def measure(ref_path: str, coder_path: str, sequences: list[list[int]]) -> dict[str, Any]:
    targets = torch.tensor([token for ids in sequences for token in ids[1:]])[:, None]
    ref, ref_layers = run(ref_path, sequences)
    if coder_path.startswith("quant:"):
        coder, coder_layers = run(ref_path, sequences, coder_path.removeprefix("quant:"))
    else:
        coder, coder_layers = run(coder_path, sequences)

    def percent(hits: torch.Tensor) -> float:
        return 100 * hits.double().mean().item()

    def cosine(layer: int, tap: str) -> float:
        return cosine_similarity(ref_layers[layer][tap], coder_layers[layer][tap], dim=-1).mean().item()

    return {
        "total_sequences": len(sequences),
        "total_tokens": sum(map(len, sequences)),
        "scored_tokens": len(targets),
        "mean_kld": (ref.exp() * (ref - coder)).sum(-1).mean().item(),
        "top1_agreement_pct": percent(ref.argmax(-1) == coder.argmax(-1)),
        "top5_agreement_pct": percent((coder.topk(5).indices == ref.argmax(-1, keepdim=True)).any(-1)),
        "overall_ppl_ref": (-ref.gather(1, targets).mean()).exp().item(),
        "overall_ppl_coder": (-coder.gather(1, targets).mean()).exp().item(),
        "checkpoint_layers": [
            {"layer": i, "moe_cos": cosine(i, "moe"), "state_cos": cosine(i, "state")}
            for i in range(len(ref_layers))
        ],
    }


def main() -> None:
    ref_path, coder_path, data = sys.argv[1:]
    with open(data, encoding="utf-8") as lines:
        sequences = tokenize(ref_path, [json.loads(line)["text"] for line in lines])
    json.dump(measure(ref_path, coder_path, sequences), sys.stdout, indent=1)
    print()


if __name__ == "__main__":
    main()
