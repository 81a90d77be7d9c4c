#!/usr/bin/env python3
"""Write a tiny random reference checkpoint and a coarsely rounded coder, in Hugging Face layout.

    tiny_pair.py ARCH OUT [--seed N] [--hidden N]     writes OUT/ref and OUT/coder

Every weight, norm and bias is random, so a forward pass that skips one gives other logits. Draw them with
torch.randn, whose output oracles.py need not store.
Needs torch, transformers and tokenizers.
"""

import argparse
import inspect
import json
import textwrap
from pathlib import Path
from typing import Any

import torch
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

VOCAB = 512
SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
CHAT = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def architectures(hidden: int) -> dict[str, dict[str, Any]]:
    """Config overrides per model_type, each switching on what sets that family apart."""
    gqa = dict(num_attention_heads=4, num_key_value_heads=2)
    head = dict(gqa, head_dim=32)
    mla = dict(
        num_attention_heads=4, num_key_value_heads=4, kv_lora_rank=32,
        qk_rope_head_dim=16, qk_nope_head_dim=32, v_head_dim=32,
    )
    delta = dict(
        linear_key_head_dim=32, linear_value_head_dim=32, linear_num_key_heads=2, linear_num_value_heads=4,
    )
    width = hidden // 2
    routed = dict(moe_intermediate_size=width, num_experts_per_tok=3)
    local = dict(intermediate_size=width, num_local_experts=8, num_experts_per_tok=3)
    grouped = dict(
        routed, n_routed_experts=8, n_group=2, topk_group=1, first_k_dense_replace=1, routed_scaling_factor=2.5,
    )
    llama3 = dict(
        rope_type="llama3", rope_theta=5e5, factor=8.0, low_freq_factor=1.0, high_freq_factor=4.0,
        original_max_position_embeddings=64,
    )
    yarn = dict(
        rope_type="yarn", rope_theta=1e4, factor=16.0, beta_fast=32.0, beta_slow=1.0, mscale=1.0,
        mscale_all_dim=1.0, original_max_position_embeddings=256,
    )
    hybrid = ["linear_attention"] * 3 + ["full_attention"]
    return {
        "llama": dict(gqa, tie_word_embeddings=True, rope_parameters=llama3),
        "qwen2": gqa,
        "qwen3": head,
        "qwen3_moe": dict(head, **routed, num_experts=8, norm_topk_prob=True),
        "mixtral": dict(gqa, **local),
        "olmoe": dict(num_attention_heads=4, intermediate_size=width, num_experts=8, num_experts_per_tok=3),
        "granitemoe": dict(
            gqa, **local, embedding_multiplier=3.0, logits_scaling=1.5, residual_multiplier=0.6,
            attention_multiplier=0.15,
        ),
        "qwen3_5_text": dict(head, **delta),
        "qwen3_5_moe_text": dict(head, **delta, **routed, num_experts=8, shared_expert_intermediate_size=width),
        "qwen3_next": dict(head, **delta, **routed, num_experts=8, shared_expert_intermediate_size=width),
        "qwen4_exp_text": dict(
            head, **delta, **routed, num_experts=8, shared_expert_intermediate_size=width, hc_lowrank=16,
            ple_layer_ids=[2], heads_per_ngram=2, ngram_vocab_size_base=300, split_ngram_parts=2,
            output_gate_type="sigmoid", indexer_n_heads=8, indexer_kv_heads=1, indexer_head_dim=32,
            indexer_budget=32, indexer_compress_ratio=4,
            rope_parameters=dict(rope_type="default", rope_theta=1e4, partial_rotary_factor=0.25),
        ),
        "deepseek_v3": dict(mla, **grouped, q_lora_rank=32, rope_parameters=yarn, scoring_func="sigmoid"),
        "glm4_moe": dict(head, **grouped, attention_bias=True, use_qk_norm=True, num_nextn_predict_layers=0),
        "minimax_m2": dict(
            head, **local, rotary_dim=16, scoring_func="sigmoid",
            rope_parameters=dict(rope_type="default", rope_theta=5e6, partial_rotary_factor=0.5),
        ),
        "gpt_oss": dict(head, **local, sliding_window=24, max_position_embeddings=131072),
        "kimi_linear": dict(
            mla, moe_intermediate_size=width, num_experts=8, num_experts_per_token=3, linear_head_dim=32,
            linear_num_heads=4, layer_types=hybrid, mlp_layer_types=["sparse"] * 4,
            # The same facts again, under the keys that Moonshot's own config.json uses.
            first_k_dense_replace=0, moe_router_activation_func="sigmoid", mla_use_nope=True,
            linear_attn_config=dict(
                num_heads=4, head_dim=32, short_conv_kernel_size=4, kda_layers=[1, 2, 3], full_attn_layers=[4],
            ),
        ),
    }


def train_tokenizer() -> PreTrainedTokenizerFast:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([
        pre_tokenizers.Split(Regex(SPLIT), "isolated"),
        pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
    ])
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=VOCAB, special_tokens=["<|endoftext|>", "<|im_start|>", "<|im_end|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), show_progress=False,
    )
    tokenizer.train_from_iterator([inspect.getsource(m) for m in (argparse, textwrap, json)], trainer)
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, eos_token="<|im_end|>", pad_token="<|endoftext|>", chat_template=CHAT,
    )


def randomize(model: torch.nn.Module) -> None:
    for name, tensor in model.state_dict().items():
        if not tensor.is_floating_point():
            continue
        noise = torch.randn(tensor.shape)
        if "A_log" in name:
            tensor.copy_(noise * 0.5 - 1.5)
        elif "embed_tokens" in name or "lm_head" in name:
            tensor.copy_(noise * 2.5 / tensor.shape[-1] ** 0.5)
        elif "norm" in name:
            tensor.add_(noise * 0.2)
        elif tensor.ndim == 1 or "bias" in name:
            tensor.copy_(noise * 0.15)
        else:
            tensor.copy_(noise / tensor.shape[-1] ** 0.5)


def round_feed_forward(model: torch.nn.Module) -> None:
    """Round the expert matrices (in a dense model, the MLP's) to a grid of half a standard deviation."""
    weights = {name: t for name, t in model.state_dict().items() if t.ndim > 1 and "bias" not in name}
    stacked = [t for name, t in weights.items() if t.ndim == 3 and "conv" not in name]
    for tensor in stacked or [t for name, t in weights.items() if ".mlp." in name]:
        step = tensor.float().std() / 2
        tensor.copy_((tensor.float() / step).round() * step)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("arch", choices=architectures(64))
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--hidden", type=int, default=64, help="512 makes every row fit a 256-wide block")
    args = parser.parse_args()

    torch.manual_seed(args.seed)
    common = dict(
        vocab_size=VOCAB, hidden_size=args.hidden, intermediate_size=args.hidden * 2, num_hidden_layers=4,
        max_position_embeddings=4096, pad_token_id=0, bos_token_id=None, eos_token_id=2,
    )
    config = AutoConfig.for_model(args.arch, **(common | architectures(args.hidden)[args.arch]))
    model = AutoModelForCausalLM.from_config(config)
    tokenizer = train_tokenizer()
    with torch.no_grad():
        randomize(model)
        model.to(torch.bfloat16)
        for role in ("ref", "coder"):
            if role == "coder":
                round_feed_forward(model)
            model.save_pretrained(args.out / role)
            tokenizer.save_pretrained(args.out / role)


if __name__ == "__main__":
    main()
