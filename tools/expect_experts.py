#!/usr/bin/env python3
"""Compute with PyTorch the saliencies, pruned models and cache-prior routing of some oracle refs.

    expect_experts.py ORACLES > engine/testdata/experts.json

ORACLES is the folder that `oracles.py unpack` writes.
Each ref is calibrated and measured on its pair's data.jsonl.
"""

import copy
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM

from expect import tokenize

FAMILIES = ("mixtral", "olmoe", "gpt_oss", "deepseek_v3", "minimax_m2")
KEEP, CAPACITY, STRENGTH, PROTECT = 6, 4, 0.25, 1
LOADING = {"attn_implementation": "eager", "experts_implementation": "eager"}
Choice = tuple[torch.Tensor, torch.Tensor, torch.Tensor]  # the experts' input, their numbers, their weights


def mixtures(model: Any) -> dict[int, Any]:
    return {index: layer.mlp for index, layer in enumerate(model.model.layers) if hasattr(layer.mlp, "experts")}


def run(model: Any, sequences: list[list[int]], hook: Callable[[int, Choice], Choice | None] | None = None) -> Any:
    """Return log-probabilities at the scored positions. hook sees, and may replace, each sequence's routing."""
    handles = [mixture.experts.register_forward_pre_hook(lambda _m, given, index=index: hook(index, given))
               for index, mixture in mixtures(model).items() if hook]
    logits = [model(torch.tensor([ids]), use_cache=False).logits[0, :-1] for ids in sequences]
    for handle in handles:
        handle.remove()
    return torch.cat(logits).double().log_softmax(-1)


def kld(ref: torch.Tensor, coder: torch.Tensor) -> float:
    return float((ref.exp() * (ref - coder)).sum(-1).mean())


def calibrate(model: Any, sequences: list[list[int]]) -> tuple[dict[int, Any], dict[int, Any]]:
    counts, sums = ({index: torch.zeros(8, dtype=torch.float64) for index in mixtures(model)} for _ in range(2))

    def note(index: int, given: Choice) -> None:
        states, chosen, weights = given
        for slot in range(chosen.shape[1]):
            output = mixtures(model)[index].experts.forward(states, chosen[:, [slot]], torch.ones(len(chosen), 1))
            terms = weights[:, slot].double() * output.flatten(0, -2).double().norm(dim=-1)
            sums[index].index_add_(0, chosen[:, slot], terms)
            counts[index].index_add_(0, chosen[:, slot], torch.ones_like(terms))

    run(model, sequences, note)
    return counts, sums


def pruned(model: Any, scores: dict[int, torch.Tensor]) -> Any:
    """Build a new model with fewer experts, as many from each group."""
    config, weights = copy.deepcopy(model.config), model.state_dict()
    for key in ("num_experts", "num_local_experts", "n_routed_experts"):
        if hasattr(config, key):
            setattr(config, key, KEEP)
    smaller = AutoModelForCausalLM.from_config(config, dtype=torch.float32, **LOADING)
    groups = getattr(config, "n_group", 1)
    for name, target in smaller.state_dict().items():
        if target.shape != weights[name].shape:
            best = scores[int(name.split(".")[2])].reshape(groups, -1).argsort(descending=True, stable=True)
            kept = best[:, :KEEP // groups] + torch.arange(groups)[:, None] * (8 // groups)
            weights[name] = weights[name][kept.flatten().sort().values]
    smaller.load_state_dict(weights)
    return smaller.eval()


def with_prior(model: Any, sequences: list[list[int]], counts: dict[int, Any], strength: float) -> tuple[Any, int]:
    """Route Mixtral or DeepSeek V3 one token at a time, past an LRU. Also return the misses."""
    misses = 0

    def route(index: int, given: Choice) -> Choice:
        nonlocal misses
        states, usual, _ = given
        gate, top_k = mixtures(model)[index].gate, usual.shape[1]
        merits = logits = states @ gate.weight.T
        scores, scale = logits.softmax(-1), 1.0
        if hasattr(gate, "e_score_correction_bias"):  # with one group of two, which the usual choice shows
            scores, scale = logits.sigmoid(), model.config.routed_scaling_factor
            merits = (scores + gate.e_score_correction_bias).masked_fill(
                torch.arange(8) // 4 != usual[:, :1] // 4, -torch.inf)
        cache, ranges, rows = counts[index].argsort(descending=True, stable=True)[:CAPACITY].tolist(), [], []
        for merit in merits.double():
            ranges.append(float(merit.max() - merit[merit.isfinite()].min()))
            favoured = torch.zeros(8, dtype=torch.float64)
            favoured[cache + merit.topk(PROTECT).indices.tolist()] = 1
            chosen = (merit + strength * sum(ranges) / len(ranges) * favoured).topk(top_k).indices.tolist()
            rows.append(sorted(chosen, key=(-merit).__getitem__))
            misses += len(set(chosen) - set(cache))
            cache = (rows[-1] + [expert for expert in cache if expert not in chosen])[:CAPACITY]
        weights = scores.gather(1, torch.tensor(rows))
        return states, torch.tensor(rows), weights / weights.sum(-1, keepdim=True) * scale

    return run(model, sequences, route), misses


def measure(pair: Path) -> dict[str, Any]:
    texts = [json.loads(line)["text"] for line in (pair / "data.jsonl").read_text(encoding="utf-8").splitlines()]
    sequences = tokenize(str(pair / "ref"), texts)
    model = AutoModelForCausalLM.from_pretrained(pair / "ref", dtype=torch.float32, **LOADING)
    ref, (counts, sums) = run(model, sequences), calibrate(model, sequences)
    means = {index: (sums[index] / counts[index]).nan_to_num() for index in sums}
    hybrid = {index: (means[index] / means[index].sum() + sums[index] / sums[index].sum()) / 2 for index in sums}
    criteria = {"reap": means, "reap_l2_sum": sums, "reap_hybrid": hybrid, "frequency": counts}
    found: dict[str, Any] = {
        "counts": {index: row.long().tolist() for index, row in counts.items()},
        "saliency_sums": {index: row.tolist() for index, row in sums.items()},
        "klds": {f"prune:{KEEP},{name}": kld(ref, run(pruned(model, scores), sequences))
                 for name, scores in criteria.items()},
        "priors": [],
    }
    for strength in (0, STRENGTH) if pair.name in ("mixtral", "deepseek_v3") else ():
        steered, misses = with_prior(model, sequences, counts, strength)
        found["priors"].append({
            "capacity": CAPACITY, "lambda": strength, "protect": PROTECT, "kld": kld(ref, steered), "misses": misses})
    return found


def main() -> None:
    with torch.no_grad():
        json.dump({name: measure(Path(sys.argv[1]) / name) for name in FAMILIES}, sys.stdout, indent=1)
    print()


if __name__ == "__main__":
    main()
