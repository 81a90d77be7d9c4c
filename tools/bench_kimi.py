#!/usr/bin/env python3
"""Write two layers of Kimi K3 at their true widths, one KDA and one MLA, each with 896 MXFP4 experts.

    bench_kimi.py OUT

Everything is random but the experts' codes, which are holes in a sparse file: it is 38 GB long and takes 9 GB.
The outputs mean nothing; the cost per token is real. Needs numpy.
"""

import json
import shutil
import struct
import sys
from math import prod
from pathlib import Path

import numpy as np

import oracles

TINY = oracles.unpacked() / "kimi_k3" / "ref"
VOCAB, HIDDEN, HEADS, HEAD, SHARED_KEY, QUERY_RANK, RANK = 163840, 7168, 96, 128, 64, 1536, 512
EXPERTS, ACTIVE, WIDTH, LATENT = 896, 16, 3072, 3584
Shapes = dict[str, tuple[int, ...]]


def config() -> dict[str, object]:
    """The tiny oracle's settings, at full size."""
    whole = json.loads((TINY / "config.json").read_text(encoding="utf-8"))
    whole["text_config"] |= dict(
        vocab_size=VOCAB, hidden_size=HIDDEN, num_hidden_layers=2, first_k_dense_replace=0, attn_res_block_size=12,
        num_attention_heads=HEADS, num_key_value_heads=HEADS, q_lora_rank=QUERY_RANK, kv_lora_rank=RANK,
        qk_nope_head_dim=HEAD, qk_rope_head_dim=SHARED_KEY, v_head_dim=HEAD, num_experts=EXPERTS,
        num_experts_per_token=ACTIVE, moe_intermediate_size=WIDTH, routed_expert_hidden_size=LATENT,
    )
    whole["text_config"]["linear_attn_config"] |= dict(
        num_heads=HEADS, head_dim=HEAD, kda_layers=[1], full_attn_layers=[2],
    )
    return dict(whole)


def mixer(layer: int) -> Shapes:
    wide = HEADS * HEAD
    both: Shapes = {"g_proj.weight": (wide, HIDDEN), "o_proj.weight": (HIDDEN, wide)}
    if layer == 1:
        return both | {
            "q_a_proj.weight": (QUERY_RANK, HIDDEN), "q_a_layernorm.weight": (QUERY_RANK,),
            "q_b_proj.weight": (HEADS * (HEAD + SHARED_KEY), QUERY_RANK), "kv_b_proj.weight": (2 * wide, RANK),
            "kv_a_proj_with_mqa.weight": (RANK + SHARED_KEY, HIDDEN), "kv_a_layernorm.weight": (RANK,),
        }
    for letter in "qkv":
        both |= {f"{letter}_proj.weight": (wide, HIDDEN), f"{letter}_conv1d.weight": (wide, 1, 4)}
    return both | {
        "f_a_proj.weight": (HEAD, HIDDEN), "f_b_proj.weight": (wide, HEAD), "b_proj.weight": (HEADS, HIDDEN),
        "dt_bias": (wide,), "A_log": (HEAD,), "o_norm.weight": (HEAD,),
    }


def feed_forward() -> Shapes:
    shapes: Shapes = {
        "gate.weight": (EXPERTS, HIDDEN), "gate.e_score_correction_bias": (EXPERTS,),
        "routed_expert_down_proj.weight": (LATENT, HIDDEN), "routed_expert_up_proj.weight": (HIDDEN, LATENT),
        "routed_expert_norm.weight": (LATENT,), "shared_experts.down_proj.weight": (HIDDEN, 2 * WIDTH),
        "shared_experts.gate_proj.weight": (2 * WIDTH, HIDDEN), "shared_experts.up_proj.weight": (2 * WIDTH, HIDDEN),
    }
    for expert in range(EXPERTS):
        for name, (rows, columns) in {"w1": (WIDTH, LATENT), "w2": (LATENT, WIDTH), "w3": (WIDTH, LATENT)}.items():
            shapes[f"experts.{expert}.{name}.weight_packed"] = (rows, columns // 2)
            shapes[f"experts.{expert}.{name}.weight_scale"] = (rows, columns // 32)
    return shapes


def tensors() -> Shapes:
    def site(name: str) -> Shapes:
        return {f"{name}_res_norm.weight": (HIDDEN,), f"{name}_res_proj.weight": (1, HIDDEN)}

    model: Shapes = {"embed_tokens.weight": (VOCAB, HIDDEN), "norm.weight": (HIDDEN,)} | site("output_attn")
    for layer in range(2):
        own = site("self_attention") | site("mlp")
        own |= {"input_layernorm.weight": (HIDDEN,), "post_attention_layernorm.weight": (HIDDEN,)}
        own |= {f"self_attn.{name}": shape for name, shape in mixer(layer).items()}
        own |= {f"block_sparse_moe.{name}": shape for name, shape in feed_forward().items()}
        model |= {f"layers.{layer}.{name}": shape for name, shape in own.items()}
    head: Shapes = {"language_model.lm_head.weight": (VOCAB, HIDDEN)}
    return head | {f"language_model.model.{name}": shape for name, shape in model.items()}


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    out = Path(sys.argv[1])
    out.mkdir(parents=True, exist_ok=True)
    (out / "config.json").write_text(json.dumps(config(), indent=1), encoding="utf-8")
    for name in ("tiktoken.model", "tokenizer_config.json"):
        shutil.copyfile(TINY / name, out / name)

    shapes, header, end = tensors(), {}, 0
    for name, shape in shapes.items():
        dtype, size = ("U8", prod(shape)) if ".experts." in name else ("BF16", 2 * prod(shape))
        header[name], end = {"dtype": dtype, "shape": shape, "data_offsets": [end, end + size]}, end + size
    text = json.dumps(header).encode()
    rng = np.random.default_rng(0)
    pool = rng.standard_normal(10_000_019, np.float32)  # of prime length, so that no two rows are alike
    with open(out / "model.safetensors", "wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        for name, shape in shapes.items():
            if name.endswith("weight_packed"):
                file.seek(prod(shape), 1)
                continue
            if name.endswith("weight_scale"):
                file.write(rng.integers(118, 123, prod(shape), np.uint8).tobytes())
                continue
            values = np.roll(pool, rng.integers(len(pool)))[: prod(shape)] / np.float32(shape[-1] ** 0.5)
            words = ((values + np.float32("norm" in name)).view(np.uint32) >> 16).astype("<u2")
            for start in range(0, prod(shape), len(words)):
                file.write(words[: prod(shape) - start].tobytes())
        file.truncate()


if __name__ == "__main__":
    main()
