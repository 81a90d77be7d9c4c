#!/usr/bin/env python3
"""Compute with PyTorch what `moeval layers --attribute --precision exact` must report.

    expect_layers.py ORACLES > evals/testdata/layers.json

ORACLES is the folder that `oracles.py unpack` writes. Each coder is its ref as `quant:Q4_0` rounds it; Mixtral's is
instead the ref with some of its experts, in another order. Each layer of the coder in turn is put into the ref.
"""

import copy
import json
import sys
from pathlib import Path
from typing import Any

import torch
from torch.nn.functional import cosine_similarity
from transformers import AutoModelForCausalLM

from expect import first, round_matrices, tokenize

KEPT = [6, 1, 3, 4, 7]
Taps = dict[str, torch.Tensor]


def keep_experts(model: Any, kept: list[int]) -> None:
    for layer in model.model.layers:
        for module in (layer.mlp.gate, layer.mlp.experts):
            module.num_experts = len(kept)
            for weight in module.parameters():
                weight.data = weight.data[kept]


def run(model: Any, sequences: list[list[int]]) -> tuple[torch.Tensor, list[Taps]]:
    """Return log-probabilities at the scored positions, and what each layer computes at all positions."""
    taps: list[dict[str, list[torch.Tensor]]] = [{} for _ in model.model.layers]
    hooks = []
    for layer, tap in zip(model.model.layers, taps, strict=True):
        for name, module in (("state", layer), ("moe", layer.mlp), ("mixer", layer.self_attn)):
            rows = tap[name] = []
            hooks.append(module.register_forward_hook(
                lambda _m, _i, out, rows=rows: rows.append(first(out).flatten(0, -2).double())))
        if hasattr(layer.mlp, "experts"):  # which is called with the states, the choices and their weights
            for name, at in (("choices", 1), ("weights", 2)):
                rows = tap[name] = []
                hooks.append(layer.mlp.experts.register_forward_pre_hook(
                    lambda _m, given, rows=rows, at=at: rows.append(given[at])))
    with torch.no_grad():
        logits = [model(torch.tensor([ids]), use_cache=False).logits[0, :-1] for ids in sequences]
    for hook in hooks:
        hook.remove()
    layers = [{name: torch.cat(rows) for name, rows in tap.items()} for tap in taps]
    return torch.cat(logits).double().log_softmax(-1), layers


def distance(ref: torch.Tensor, coder: torch.Tensor) -> float:
    return float((coder - ref).double().norm() / ref.double().norm())


def closeness(prefix: str, ref: Taps, coder: Taps, kept: list[int]) -> dict[str, float]:
    row = {prefix + "worst_token_cos": float(cosine_similarity(ref["state"], coder["state"], dim=-1).min())}
    for name in ("state", "moe", "mixer"):
        row[f"{prefix}{name}_cos"] = float(cosine_similarity(ref[name], coder[name], dim=-1).mean())
        row[f"{prefix}{name}_rel_l2"] = distance(ref[name], coder[name])
    if "choices" in ref:
        shared = ref["choices"][:, :, None] == torch.tensor(kept)[coder["choices"]][:, None, :]
        row[prefix + "routing_overlap_pct"] = 100 * float(shared.any(-1).double().mean())
        missing = ~torch.isin(ref["choices"], torch.tensor(kept))
        row["missing_expert_weight_pct"] = 100 * float(ref["weights"][missing].sum() / ref["weights"].sum())
    return row


def measure(pair: Path, pruned: bool) -> list[dict[str, Any]]:
    texts = [json.loads(line)["text"] for line in (pair / "data.jsonl").read_text(encoding="utf-8").splitlines()]
    sequences = tokenize(str(pair / "ref"), texts)
    ref = AutoModelForCausalLM.from_pretrained(
        pair / "ref", dtype=torch.float32, attn_implementation="eager", experts_implementation="eager")
    coder, kept = copy.deepcopy(ref), KEPT if pruned else list(range(8))
    if pruned:
        keep_experts(coder, kept)
    else:
        round_matrices(coder.model.layers, "Q4_0")
    (expected, ref_taps), (_, coder_taps) = run(ref, sequences), run(coder, sequences)
    rows = []
    for index, own in enumerate(coder.model.layers):
        original, ref.model.layers[index] = ref.model.layers[index], own
        mixed, mixed_taps = run(ref, sequences)
        ref.model.layers[index] = original
        row: dict[str, Any] = closeness("", ref_taps[index], coder_taps[index], kept)
        row |= closeness("isolated_", ref_taps[index], mixed_taps[index], kept)
        row["attributed_kld"] = float((expected.exp() * (expected - mixed)).sum(-1).mean())
        row["tensors"] = {"self_attn.o_proj.weight": distance(original.self_attn.o_proj.weight.data,
                                                              own.self_attn.o_proj.weight.data)}
        if "choices" in ref_taps[index] and not pruned:
            row["tensors"]["mlp.experts.*.down_proj.weight"] = distance(
                original.mlp.experts.down_proj.data, own.mlp.experts.down_proj.data)
        rows.append(row)
    return rows


def main() -> None:
    oracles = Path(sys.argv[1])
    names = ("mixtral", "qwen3_moe", "deepseek_v3", "llama")
    json.dump({name: measure(oracles / name, name == "mixtral") for name in names}, sys.stdout, indent=1)
    print()


if __name__ == "__main__":
    main()
