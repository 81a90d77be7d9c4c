#!/usr/bin/env python3
"""Give oracle pairs their ref.gguf, through llama.cpp's converter.

    oracle_gguf.py LLAMA_CPP PAIR...

LLAMA_CPP is a checkout of llama.cpp. Its converter reads each publisher's config.json, which spells some settings
otherwise than transformers does, so it is given them in that spelling too. It also expects each publisher's
tokenizer, so it is told that this one is Qwen2's kind. Needs what the converter needs.
"""

import importlib
import json
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from transformers import AutoTokenizer, PreTrainedTokenizerFast

Config = dict[str, Any]
FULL, SLIDING, LINEAR = (f"{kind}_attention" for kind in ("full", "sliding", "linear"))
SIGMOID = dict(scoring_func="sigmoid", topk_method="noaux_tc")


def published(c: Config) -> Config:
    """Return what the publisher's config.json has in place of transformers' settings. None removes a key."""
    types, rope = c.get("layer_types", []), c.get("rope_parameters", {})
    sparse = [int(kind == "sparse") for kind in c.get("mlp_layer_types", [])]
    match c["model_type"]:
        case "bailing_hybrid":
            return dict(
                architectures=["BailingMoeV3ForCausalLM"], head_dim=c["linear_head_dim"], no_kda_lora=True,
                gated_attention_proj_granularity_type="head_wise", score_function="sigmoid",
                moe_shared_expert_intermediate_size=c["moe_intermediate_size"], n_group=c["num_expert_group"],
                norm_topk_prob=c["moe_renormalize"],
            )
        case "deepseek_v32" | "glm_moe_dsa":
            return SIGMOID
        case "deepseek_v4":
            return dict(
                compress_ratios=[c["compress_rates"].get(kind, 0) for kind in types], rope_parameters=None,
                num_hash_layers=c["mlp_layer_types"].count("hash_moe"),
                rope_scaling={
                    key: rope["compress"][key]
                    for key in ("rope_type", "factor", "beta_fast", "beta_slow", "original_max_position_embeddings")
                },
            )
        case "granitemoehybrid":
            return dict(layer_types=["attention" if kind == FULL else "mamba" for kind in types])
        case "mimo_v2_flash":
            return dict(
                SIGMOID, rope_parameters=None, rope_theta=rope[FULL]["rope_theta"],
                swa_rope_theta=rope[SLIDING]["rope_theta"], partial_rotary_factor=rope[FULL]["partial_rotary_factor"],
                hybrid_layer_pattern=[int(kind == SLIDING) for kind in types], layernorm_epsilon=c["rms_norm_eps"],
                swa_num_key_value_heads=2 * c["num_key_value_heads"],
                **{f"swa_{key}": c[key] for key in ("head_dim", "v_head_dim", "num_attention_heads")},
            )
        case "minimax_m3_vl_text":
            return dict(
                architectures=["MiniMaxM3SparseForCausalLM"], scoring_func="sigmoid", n_shared_experts=1,
                moe_layer_freq=sparse,
                sparse_attention_config=dict(
                    sparse_num_index_heads=c["index_n_heads"], sparse_index_dim=c["index_head_dim"],
                    sparse_topk_blocks=c["index_topk_blocks"], sparse_block_size=c["index_block_size"],
                    sparse_local_block=c["index_local_blocks"],
                ),
            )
        case "mistral4":
            return dict(architectures=["Mistral3ForConditionalGeneration"])
        case "nemotron_h":
            letters = {LINEAR: "M", FULL: "*", "mlp": "-", "moe": "E"}
            pattern = "".join(letters[kind] for kind in c["layers_block_type"])
            dense = dict.fromkeys(["num_experts_per_tok", "n_routed_experts", "n_group", "topk_group"])
            return dict(
                {} if "E" in pattern else dense, hybrid_override_pattern=pattern, num_hidden_layers=len(pattern),
                layers_block_type=None,
            )
        case "step3p5":
            return dict(
                rope_parameters=None, rope_theta=[rope[kind]["rope_theta"] for kind in types],
                rope_scaling={key: rope[FULL][key] for key in rope[FULL].keys() - {"rope_theta"}},
                partial_rotary_factors=[rope[kind]["partial_rotary_factor"] for kind in types],
                num_attention_groups=c["num_key_value_heads"], moe_num_experts=c["n_routed_experts"],
                attention_other_setting=dict(num_attention_heads=c["num_sliding_attention_heads"]),
                moe_top_k=c["num_experts_per_tok"], norm_expert_weight=True, moe_router_activation="sigmoid",
                moe_layers_enum=",".join(str(layer) for layer, routed in enumerate(sparse) if routed),
            )
    return {}


def respell(folder: Path) -> Config:
    """Rewrite a folder's config.json in the publisher's spelling, and return it."""
    path = folder / "config.json"
    config: Config = json.loads(path.read_text())
    text = config.get("text_config", config)
    for key, value in published(text).items():
        text[key] = value
        if value is None:
            del text[key]
    path.write_text(json.dumps(config))
    return config


def keep_experts_in_bf16(model: Any, gguf: Any) -> None:
    """DeepSeek V4's converter copies the publisher's MXFP4 experts. Make it copy BF16 ones to the same place."""

    def write(layer: int, matrix: str, key: Any) -> list[str]:
        names = [f"layers.{layer}.ffn.experts.{n}.{matrix}.weight" for n in range(model.hparams["n_routed_experts"])]
        words = torch.stack([model.model_tensors[name]() for name in names]).view(torch.int16).numpy()
        name = model.format_tensor_name(key, layer)
        model.gguf_writer.add_tensor(name, words, raw_dtype=gguf.GGMLQuantizationType.BF16)
        return names

    model._write_mxfp4_expert_tensor = write


def convert(pair: Path) -> None:
    conversion, gguf = importlib.import_module("conversion"), importlib.import_module("gguf")
    with tempfile.TemporaryDirectory() as scratch, torch.inference_mode():
        folder = Path(shutil.copytree(pair / "ref", Path(scratch) / "tiny", copy_function=shutil.copyfile))
        # AutoTokenizer would read the respelled config.json, which transformers may refuse.
        AutoTokenizer.from_pretrained = lambda *_, **__: PreTrainedTokenizerFast.from_pretrained(pair / "ref")
        config = respell(folder)
        conversion.ModelBase.load_hparams = staticmethod(lambda *_, **__: json.loads(json.dumps(config)))
        kind = conversion.get_model_class(config["architectures"][0])
        model = kind(folder, gguf.LlamaFileType.MOSTLY_BF16, pair / "ref.gguf", eager=True, model_name="tiny")
        model = getattr(model, "impl", model)  # Mistral's class only chooses another
        model.set_vocab, model.get_vocab_base_pre = model._set_vocab_gpt2, lambda _: "qwen2"
        if config["model_type"] == "deepseek_v4":
            keep_experts_in_bf16(model, gguf)
        model.write()


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    sys.path[:0] = [sys.argv[1], str(Path(sys.argv[1]) / "gguf-py")]
    for pair in sys.argv[2:]:
        convert(Path(pair))


if __name__ == "__main__":
    main()
