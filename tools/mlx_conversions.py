#!/usr/bin/env python3
"""Record what MLX's converters do to the oracles' refs, for engine/mlx_test.go.

    mlx_conversions.py ORACLE... [--out FILE]

Each ORACLE is the folder of an unpacked pair. Its ref goes through mlx-lm's `load_model`, or mlx-vlm's, whose
parameters are what `convert` saves. Every weight is first replaced by twice its own number, counted through the
`sources`. So each converted weight tells where it came from, and is odd if 1 was added.

A converted tensor is recorded as its shape and `runs` of [first, step, count], or if it holds codes, as the tensors
that are `joined` in it. It needs `mlx[cpu]` 0.32.5, mlx-lm 0.32.2 and mlx-vlm 0.8.6.
"""

import argparse
import gzip
import json
import re
import tempfile
from pathlib import Path
from typing import Any

import mlx.core as mx
import mlx_lm.utils
import mlx_vlm.utils
import numpy as np
from mlx.utils import tree_flatten

Json = dict[str, Any]
Tensors = dict[str, mx.array]

VISION = re.compile("vision|visual|projector")
BY_MLX_VLM = [
    "deepseek_v4", "gemma4_text", "glm5_next_text", "glm_moe_dsa", "muse_glimmer_text", "qwen3_5_moe_text",
    "qwen4_exp_text", "qwen4_moe_text", "qwen4_text",
]  # fmt: skip

# MLX wants the settings as publishers spell them. It is given these too, which decide shapes at most.
ROPE: Json = {"rope_theta": 1e4, "rope_scaling": None}
SECTIONS: Json = {"mrope_section": [2, 1, 1]}
PUBLISHED: dict[str, Json] = {
    "bailing_hybrid": {
        "architectures": ["BailingMoeV3ForCausalLM"], "num_experts_per_tok": 3, "n_group": 2, "head_dim": 32,
        "moe_shared_expert_intermediate_size": 32,
    },
    "gemma4_text_moe": {"global_head_dim": 64, "num_global_key_value_heads": 1},
    "glm_moe_dsa": {"topk_method": "noaux_tc", "scoring_func": "sigmoid", "moe_layer_freq": 1},
    "granitemoehybrid": {"layer_types": ["mamba", "mamba", "attention", "mamba"]},
    "granitemoehybrid_attention": {"layer_types": 4 * ["attention"]},
    "granitemoehybrid_dense": {"layer_types": ["mamba", "mamba", "attention", "mamba"]},
    "lfm2": {"block_dim": 64},
    "llama4_text": {"num_experts_per_tok": 1},
    "minimax_m3_vl_text": {"layer_types": ["full_attention"] + 3 * ["minimax_m3_sparse"]},
    "mimo_v2_flash": {
        "hybrid_layer_pattern": [0, 1, 1, 0], "moe_layer_freq": [0, 1, 1, 1], "add_swa_attention_sink_bias": True,
        "add_full_attention_sink_bias": False, "sliding_window_size": 24, "n_shared_experts": None,
        "topk_method": "noaux_tc", "scoring_func": "sigmoid", "layernorm_epsilon": 1e-5, "swa_rope_theta": 1e4,
        "swa_num_attention_heads": 4, "swa_num_key_value_heads": 2, "swa_head_dim": 64, "swa_v_head_dim": 32,
        "partial_rotary_factor": 0.375,
    },
    "minimax_m2": {"shared_intermediate_size": 0},
    "qwen3_5_text": {"model_type": "qwen3_5"},
    "qwen3_moe": {"num_experts": 8},
    "qwen4_exp_text": {
        "rope_parameters": {"type": "default", "rope_theta": 1e4, "partial_rotary_factor": 0.25} | SECTIONS
    },
    "step3p5": {
        "num_attention_groups": 2, "moe_num_experts": 8, "moe_top_k": 3, "moe_layers_enum": "1,2,3",
        "attention_other_setting": {"num_attention_heads": 6, "num_attention_groups": 2},
    },
}  # fmt: skip


def renamed(tensors: Tensors, replacements: dict[str, str]) -> Tensors:
    for pattern, replacement in replacements.items():
        tensors = {re.sub(pattern, replacement, name): tensor for name, tensor in tensors.items()}
    return tensors


def minimax_m3_as_published(tensors: Tensors) -> Tensors:
    tensors = renamed(tensors, {
        "^": "language_model.", r"indexer\.": "index_", r"gate\.e_score": "e_score",
        r"mlp\.(?=.*experts|gate\.|e_score)": "block_sparse_moe.", r"\.experts\.(.*)": r".switch_mlp.\1.weight",
    })  # fmt: skip
    for name in [name for name in tensors if "gate_up" in name]:
        halves = mx.split(tensors.pop(name), 2, axis=-2)
        tensors |= {name.replace("gate_up", own): half for own, half in zip(["gate", "up"], halves, strict=True)}
    return tensors


def as_published(family: str, config: Json, tensors: Tensors) -> tuple[Json, Tensors]:
    """Return an oracle in the form that MLX takes."""
    if family == "step3p5":
        config = config["text_config"]
        tensors = {name: tensor for name, tensor in tensors.items() if not VISION.search(name)}
    config = ROPE | config | PUBLISHED.get(family, {})
    if family == "llama4_text":
        config = {"model_type": "llama4", "text_config": config}
        tensors = renamed(tensors, {"^": "language_model."})
    if family == "minimax_m3_vl_text":
        config, tensors = {"model_type": "minimax_m3_vl", "text_config": config}, minimax_m3_as_published(tensors)
    if family == "deepseek_v4":
        ratios = config["compress_rates"] | {"heavily_compressed_attention": 128}
        config["compress_ratios"] = [ratios.get(kind, 0) for kind in config["layer_types"]]
        config["num_hash_layers"] = config["mlp_layer_types"].count("hash_moe")
        tensors = renamed(
            tensors, {r"^model\.": "", "embed_tokens": "embed", r"head\.hc_": "head_", r"attn\.norm": "attn.kv_norm"}
        )
    if family == "qwen4_exp_text":
        config = {"model_type": "qwen4_exp", "text_config": config, "vision_config": {}}
        tensors = renamed(tensors, {r"^model\.": "model.language_model."})
    if family.startswith("qwen3_vl"):
        config["text_config"] |= ROPE | {"tie_word_embeddings": False, "num_experts": 8, "norm_topk_prob": True}
        for name in [name for name in tensors if name.endswith("_proj")]:  # the published experts are transposed
            tensors[name] = mx.contiguous(tensors[name].swapaxes(1, 2))
    if family == "bailing_hybrid":
        for layer in ["model.layers.0.attention.", "model.layers.2.attention."]:  # those of linear attention
            tensors[layer + "o_proj.weight"] = tensors.pop(layer + "dense.weight")
    if family == "gpt_oss":  # whose published experts are not transposed
        for name in [name for name in tensors if name.endswith("_proj")]:
            tensors[name + ".weight"] = mx.contiguous(tensors.pop(name).swapaxes(1, 2))
    return config, tensors


def runs(numbers: np.ndarray) -> list[list[int]]:
    steps = np.append(np.diff(numbers), 0)
    changes = np.append(np.flatnonzero(np.diff(steps)) + 1, len(numbers) - 1)
    found, start = [], 0
    while start < len(numbers):
        last = changes[min(int(np.searchsorted(changes, start, "right")), len(changes) - 1)]
        found.append([int(numbers[start]), int(steps[start]), int(last + 1 - start)])
        start = last + 1
    return found


def convert(oracle: Path) -> Json:
    original: Tensors = {}
    for shard in oracle.glob("ref/*.safetensors"):
        original |= mx.load(str(shard))
    numbered, sources, codes, count = {}, [], {}, 0
    for name, tensor in sorted(original.items()):
        if not mx.issubdtype(tensor.dtype, mx.floating):
            codes[np.array(tensor).tobytes()] = name
        elif not VISION.search(name):
            sources.append(name)
            tensor = (2 * mx.arange(count, count + tensor.size)).astype(mx.float32).reshape(tensor.shape)
            count += tensor.size
        numbered[name] = tensor
    assert 2 * count < 1 << 24, "float32 cannot number so many weights"
    config, numbered = as_published(oracle.name, json.loads((oracle / "ref/config.json").read_text()), numbered)
    with tempfile.TemporaryDirectory() as folder:
        mx.save_safetensors(f"{folder}/model.safetensors", numbered)
        Path(folder, "config.json").write_text(json.dumps(config))
        if oracle.name in BY_MLX_VLM:
            # DeepSeek V4's oracle compresses by 16, which is refused, so one of its tensors is not as the settings say.
            model, config = mlx_vlm.utils.load_model(Path(folder), strict=oracle.name != "deepseek_v4"), {}
        else:
            model, config = mlx_lm.utils.load_model(Path(folder))

    tensors = {}
    for name, tensor in tree_flatten(model.parameters()):
        if VISION.search(name):
            continue
        tensors[name] = {"shape": tensor.shape}
        if mx.issubdtype(tensor.dtype, mx.floating):
            tensors[name] |= {"type": "F32", "runs": runs(np.array(tensor).astype(np.int64).ravel())}
        else:
            values = np.array(tensor.astype(mx.int64) if name.endswith("tid2eid") else tensor)  # as it was
            parts = values if values.ndim == 3 else [values]
            kind = values.dtype.kind.upper() + str(8 * values.itemsize)
            tensors[name] |= {"type": kind, "joined": [codes[part.tobytes()] for part in parts]}
    return {"quantization": config.get("quantization"), "sources": sources, "tensors": tensors}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("oracles", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, default=Path(__file__).parent.parent / "engine/testdata/mlx.json.gz")
    arguments = parser.parse_args()
    conversions = {oracle.name: convert(oracle) for oracle in arguments.oracles}
    text = json.dumps(conversions, separators=(",", ":"), sort_keys=True)
    arguments.out.write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    main()
