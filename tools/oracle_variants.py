#!/usr/bin/env python3
"""Record what transformers computes for variants of the oracle pairs, which reach settings that those do not.

    oracle_variants.py > engine/testdata/variants.json

A variant has no weights of its own. It is a recipe that the tests follow too: take a pair, drop the settings in
`unset`, lay `config` over the rest, cut the tensors in `copy` out of existing ones, and delete those that start
with a prefix in `drop`. With `repeat`, the data are one sequence: all the pair's rows, joined, that many times.
"""

import json
import math
import shutil
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM

import expect
import oracles

Json = dict[str, Any]
ORACLE = oracles.unpacked()
EMBEDDING = "model.embed_tokens.weight"
FULL, SLIDING = "full_attention", "sliding_attention"


def cut(to: str, source: str, shape: list[int], offset: int = 0) -> Json:
    return {"to": to, "from": source, "shape": shape, "offset": offset}


def biases(sizes: dict[str, int]) -> list[Json]:
    names = [(f"model.layers.{layer}.{name}_proj.bias", size) for layer in range(4) for name, size in sizes.items()]
    return [cut(name, EMBEDDING, [size], 128 * index) for index, (name, size) in enumerate(names)]


def dense(*layers: int) -> Json:
    """Make the first expert of these layers their MLP."""
    stems = [f"model.layers.{layer}.mlp." for layer in layers]
    shapes = {"gate_proj.weight": [32, 64], "up_proj.weight": [32, 64], "down_proj.weight": [64, 32]}
    return dict(
        copy=[cut(stem + name, f"{stem}experts.0.{name}", shape) for stem in stems for name, shape in shapes.items()],
        drop=[stem + part for stem in stems for part in ("experts.", "gate.")],
    )


def variants() -> dict[str, Json]:
    def new_rope(**parameters: Any) -> Json:
        return dict(base="qwen2", config=dict(rope_parameters=dict(parameters, rope_theta=5e3)))

    def old_rope(**scaling: Any) -> Json:
        return dict(base="qwen2", unset=["rope_parameters"], config=dict(rope_theta=5e3, rope_scaling=scaling))

    def retyped(model_type: str, **config: Any) -> Json:
        config["model_type"] = model_type
        return dict(base="llama", unset=["architectures", "rope_parameters"], config=config)

    window = dict(use_sliding_window=True, sliding_window=20)
    yarn = dict(factor=4.0, original_max_position_embeddings=1024)
    attention = {"self_attn.q": 64, "self_attn.k": 32, "self_attn.v": 32, "self_attn.o": 64}
    return {
        "mistral_window": retyped("mistral", sliding_window=20),
        "mixtral_window": dict(base="mixtral", config=dict(sliding_window=33)),
        "qwen2_layer_types": dict(base="qwen2", config=dict(window, layer_types=[SLIDING, FULL, SLIDING, FULL])),
        "qwen2_max_window_layers": dict(base="qwen2", unset=["layer_types"], config=dict(window, max_window_layers=2)),
        "qwen3_layer_types": dict(base="qwen3", config=dict(window, layer_types=[FULL, SLIDING, SLIDING, FULL])),
        "qwen3_max_window_layers": dict(base="qwen3", unset=["layer_types"], config=dict(window, max_window_layers=1)),
        "qwen3_moe_window": dict(base="qwen3_moe", config=dict(window, max_window_layers=2)),
        "smollm3": retyped("smollm3"),
        "smollm3_no_rope_layers": retyped("smollm3", no_rope_layers=[0, 1, 0, 1]),
        "llama_biases": dict(
            base="llama", config=dict(attention_bias=True, mlp_bias=True),
            copy=biases(attention | {"mlp.gate": 128, "mlp.up": 128, "mlp.down": 64}),
        ),
        "linear_rope": new_rope(rope_type="linear", factor=3.0),
        "linear_rope_old_keys": old_rope(type="linear", factor=3.0),
        "yarn": new_rope(rope_type="yarn", **yarn),
        "yarn_old_keys": old_rope(type="yarn", **yarn),
        "yarn_tuned": new_rope(
            rope_type="yarn", beta_fast=8, beta_slow=2, truncate=False, attention_factor=0.9, **yarn,
        ),
        "yarn_mscale": old_rope(rope_type="yarn", mscale=2.0, mscale_all_dim=0.5, factor=4.0),
        "olmoe_clip_qkv": dict(base="olmoe", config=dict(clip_qkv=0.8)),
        "olmoe_norm_topk_prob": dict(base="olmoe", config=dict(norm_topk_prob=True)),
        "qwen3_moe_raw_topk_prob": dict(base="qwen3_moe", config=dict(norm_topk_prob=False)),
        "qwen3_moe_mlp_only_layers": dict(
            dense(1), base="qwen3_moe", config=dict(mlp_only_layers=[1], intermediate_size=32),
        ),
        "qwen3_moe_sparse_step": dict(
            dense(0, 2), base="qwen3_moe", config=dict(decoder_sparse_step=2, intermediate_size=32),
        ),
        "long": dict(base="llama", repeat=3),
        "long_window": dict(retyped("mistral", sliding_window=300), repeat=3),
        "quant_dense": dict(base="qwen2", view="quant:Q4_0"),
        "quant": dict(base="granitemoe", view="quant:Q4_0"),
        "quant_experts": dict(base="qwen3_moe", view="quant:Q4_0,experts"),
        # Only the coder follows this recipe, and ranks the ref's choices anywhere in its vocabulary.
        "damaged_head": dict(base="qwen2", coder_only=True, copy=[cut("lm_head.weight", EMBEDDING, [512, 64])]),
    } | {name: dict(variant, tiers=False) for name, variant in large_families().items()}


def large_families() -> dict[str, Json]:
    """These record no tiers, since `routing` knows only routers that take the largest logits."""

    def each(names: str, layers: range = range(4)) -> list[str]:
        return [f"model.layers.{layer}.{name}" for layer in layers for name in names.split()]

    def deepseek(**config: Any) -> Json:
        return dict(base="deepseek_v3", config=config)

    yarn = dict(rope_type="yarn", factor=8.0, original_max_position_embeddings=512, rope_theta=5e3)
    routers = {"mlp.gate.weight": [6, 64], "mlp.gate.e_score_correction_bias": [6]}
    return {
        "glm4_moe_lite": dict(
            deepseek(model_type="glm4_moe_lite", partial_rotary_factor=1.0, rope_theta=1e6, n_group=1),
            unset=["architectures", "rope_parameters", "scoring_func", "rms_norm_eps", "routed_scaling_factor"],
        ),
        "kimi_k2_settings": deepseek(
            n_group=1, routed_scaling_factor=2.827,
            rope_parameters=dict(yarn, beta_fast=1.0, beta_slow=1.0, mscale=1.0, mscale_all_dim=1.0),
        ),
        "deepseek_halves_rotated": deepseek(rope_interleave=False, rope_parameters=yarn, norm_topk_prob=False),
        "deepseek_unequal_mscales": deepseek(rope_parameters=dict(yarn, mscale=1.5, mscale_all_dim=0.7)),
        "deepseek_full_rank_queries": dict(
            deepseek(q_lora_rank=None), drop=each("self_attn.q_a_ self_attn.q_b_"),
            copy=[cut(name, "lm_head.weight", [192, 64]) for name in each("self_attn.q_proj.weight")],
        ),
        "deepseek_pruned": dict(
            deepseek(n_routed_experts=6, n_group=3, topk_group=2), drop=each("mlp.experts.6. mlp.experts.7."),
            copy=[cut(name, name, shape) for kind, shape in routers.items() for name in each(kind, range(1, 4))],
        ),
        "glm4_without_norms": dict(
            base="glm4_moe", config=dict(use_qk_norm=False), drop=each("self_attn.q_norm self_attn.k_norm"),
        ),
        "qwen3_5_yarn": dict(
            base="qwen3_5_text",
            config=dict(rope_parameters=dict(yarn, partial_rotary_factor=0.5, attention_factor=2.0)),
        ),
        "qwen3_next_raw_topk_prob": dict(base="qwen3_next", config=dict(norm_topk_prob=False)),
        # The first of these ids is common in the data, and cuts the n-grams there.
        "qwen4_exp_separator": dict(base="qwen4_exp_text", config=dict(eos_token_id=[223, 2])),
        "qwen4_exp_silu_gate": dict(base="qwen4_exp_text", unset=["output_gate_type"]),
        "long_gpt_oss": dict(base="gpt_oss", repeat=2),
        "long_deepseek": dict(base="deepseek_v3", repeat=2),
        "long_kimi_linear": dict(base="kimi_linear", repeat=2),
        "long_qwen4_exp": dict(
            base="qwen4_exp_text", repeat=2, config=dict(indexer_compress_ratio=8, indexer_budget=256),
        ),
    }


def write(variant: Json, role: str, scratch: str) -> str:
    folder = Path(shutil.copytree(ORACLE / variant["base"] / role, Path(scratch) / role))
    if role == "ref" and variant.get("coder_only"):
        return str(folder)
    config = json.loads((folder / "config.json").read_text())
    config = {key: value for key, value in config.items() if key not in variant.get("unset", [])}
    (folder / "config.json").write_text(json.dumps(config | variant.get("config", {})))
    tensors = load_file(ORACLE / variant["base"] / role / "model.safetensors")
    for part in variant.get("copy", []):
        values = tensors[part["from"]].flatten()[part["offset"]:][:math.prod(part["shape"])]
        tensors[part["to"]] = values.reshape(part["shape"]).clone()
    kept = {name: tensor for name, tensor in tensors.items() if not name.startswith(tuple(variant.get("drop", [])))}
    save_file(kept, folder / "model.safetensors", metadata={"format": "pt"})
    return str(folder)


def routing(path: str, sequences: list[list[int]]) -> dict[int, list[tuple[int, int, bool]]]:
    """For each MoE layer, list its selections: the sequence's parity, the expert, and whether it was foreseen."""
    model, report = AutoModelForCausalLM.from_pretrained(path, dtype=torch.float32, output_loading_info=True)
    if any(report.values()):
        raise ValueError(f"{path} does not load cleanly: {report}")
    mixtures = {i: layer.mlp for i, layer in enumerate(model.model.layers) if hasattr(layer.mlp, "experts")}
    inputs: dict[int, torch.Tensor] = {}
    for index, mixture in mixtures.items():
        mixture.register_forward_pre_hook(lambda _m, given, index=index: inputs.update({index: given[0][0].clone()}))

    def choose(layer: int, source: int) -> Any:
        logits = inputs[source] @ mixtures[layer].gate.weight.T
        return logits.topk(model.config.num_experts_per_tok).indices.tolist()

    selections: dict[int, list[tuple[int, int, bool]]] = {layer: [] for layer in mixtures}
    for number, ids in enumerate(sequences):
        model(torch.tensor([ids]), use_cache=False)
        for previous, layer in zip([None, *mixtures], mixtures, strict=False):
            guesses = [[]] * len(ids) if previous is None else choose(layer, previous)
            for chosen, guess in zip(choose(layer, layer), guesses, strict=True):
                selections[layer] += [(number % 2, expert, expert in guess) for expert in chosen]
    return selections


def tiers(path: str, sequences: list[list[int]], experts: int = 8) -> Json:
    """Count each half of the sequences under the ranking that the other half gives."""
    hot, warm = round(0.15 * experts), round(0.30 * experts)
    landed: list[tuple[int, int, bool]] = []  # layer, tier from 0, foreseen
    for layer, selections in routing(path, sequences).items():
        for half in (0, 1):
            counts = Counter(expert for parity, expert, _ in selections if parity != half)
            order = [expert for _, expert in sorted((-counts[expert], expert) for expert in range(experts))]
            tier = {expert: (rank >= hot) + (rank >= hot + warm) for rank, expert in enumerate(order)}
            landed += [(layer, tier[expert], foreseen) for parity, expert, foreseen in selections if parity == half]
    if not landed:
        return {"strata_hot_warm_static_pct": None}

    def percent(hits: list[bool]) -> float:
        return 100 * sum(hits) / len(hits)

    deep = sorted({layer for layer, _, _ in landed})[-4:]
    return {
        "strata_tier1_hot_vram_pct": percent([tier == 0 for _, tier, _ in landed]),
        "strata_tier2_warm_ram_pct": percent([tier == 1 for _, tier, _ in landed]),
        "strata_tier3_cold_disk_pct": percent([tier == 2 for _, tier, _ in landed]),
        "strata_hot_warm_static_pct": percent([tier < 2 for _, tier, _ in landed]),
        "strata_chance_hot_warm_pct": 100 * (hot + warm) / experts,
        f"strata_deep_layers_{deep[0]}_{deep[-1]}_hot_warm_pct": percent([t < 2 for i, t, _ in landed if i in deep]),
        "strata_router_lookahead_effective_hit_pct": percent([tier < 2 or foreseen for _, tier, foreseen in landed]),
    }


def record(variant: Json) -> Json:
    lines = (ORACLE / variant["base"] / "data.jsonl").read_text(encoding="utf-8").splitlines()
    texts = [json.loads(line)["text"] for line in lines]
    if "repeat" in variant:
        texts = ["".join(texts) * variant["repeat"]]
    with tempfile.TemporaryDirectory() as scratch:
        ref, coder = write(variant, "ref", scratch), write(variant, "coder", scratch)
        sequences = expect.tokenize(ref, texts)
        found: Json = {"expected": expect.measure(ref, variant.get("view", coder), sequences)}
        if "view" not in variant and variant.get("tiers", True):
            found["expected"] |= tiers(coder, sequences)
        if variant.get("coder_only"):
            p, q = expect.run(ref, sequences)[0], expect.run(coder, sequences)[0]
            found["ranks"] = (1 + (q > q.gather(1, p.argmax(-1, keepdim=True))).sum(-1)).tolist()
    base = json.loads((ORACLE / variant["base"] / "expected.json").read_text())
    if math.isclose(found["expected"]["overall_ppl_coder"], base["overall_ppl_coder"], rel_tol=1e-3):
        raise ValueError(f"this variant changes too little to test anything: {variant}")
    return variant | found


def main() -> None:
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    lines = [f" {json.dumps(name)}: {json.dumps(record(variant))}" for name, variant in variants().items()]
    print("{\n" + ",\n".join(lines) + "\n}")


if __name__ == "__main__":
    main()
