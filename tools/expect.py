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
from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    PreTrainedConfig,
)
from transformers.utils import cached_file

Taps = dict[str, list[torch.Tensor]]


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


def auto_class(config: PreTrainedConfig) -> Any:
    return AutoModelForCausalLM if type(config) in MODEL_FOR_CAUSAL_LM_MAPPING else AutoModelForImageTextToText


def load(path: str) -> torch.nn.Module:
    auto = auto_class(AutoConfig.from_pretrained(path))
    return auto.from_pretrained(path, dtype=torch.float32, attn_implementation="eager")


def tap(layer: torch.nn.Module) -> Taps:
    """Hook a layer. Each pass appends what it hands on to "state", and its feed-forward's summands to "moe"."""
    seen: Taps = {"state": [], "moe": []}
    layer.register_forward_hook(lambda _m, _i, out: seen["state"].append(first(out)))
    if hasattr(layer, "post_feedforward_layernorm"):  # Gemma 4 has summed its dense and routed branches by here
        layer.post_feedforward_layernorm.register_forward_pre_hook(lambda _m, args: seen["moe"].append(args[0]))
        return seen
    names = ["mlp", "feed_forward", "block_sparse_moe", "shared_mlp"]
    if getattr(layer, "block_type", None) in ("moe", "mlp"):  # Nemotron-H's layers of one block
        names = ["mixer"]
    for name in names:
        if (block := getattr(layer, name, None)) is not None:
            block.register_forward_hook(lambda _m, _i, out: seen["moe"].append(first(out)))
    return seen


def run(
    path: str, sequences: list[list[int]], rounding: str = "",
) -> tuple[torch.Tensor, list[dict[str, torch.Tensor]]]:
    """Return log-probabilities at the scored positions, and each layer's outputs at all positions."""
    model = load(path)
    layers = getattr(model.model, "language_model", model.model).layers
    if rounding:
        round_matrices(layers, rounding)
    taps = [tap(layer) for layer in layers]
    logits = []
    rows: list[Taps] = [{"state": [], "moe": []} for _ in layers]
    for ids in sequences:
        with torch.no_grad():
            logits.append(model(torch.tensor([ids]), use_cache=False).logits[0, :-1])
        for seen, kept in zip(taps, rows, strict=True):
            for name, parts in seen.items():
                # A row for each token, streams joined; zeros if the layer has no feed-forward block.
                kept[name].append(sum((part.reshape(len(ids), -1) for part in parts), torch.zeros(len(ids), 1)))
                parts.clear()
    outputs = [{name: torch.cat(parts).double() for name, parts in kept.items()} for kept in rows]
    return torch.cat(logits).double().log_softmax(-1), outputs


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

    def cosine(layer: int, name: str) -> float:
        a, b = ref_layers[layer][name], coder_layers[layer][name]
        return cosine_similarity(a, b, dim=-1).where(a.any(-1) | b.any(-1), 1.0).mean().item()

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
