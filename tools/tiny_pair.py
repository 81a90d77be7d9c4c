#!/usr/bin/env python3
"""Write a tiny random reference checkpoint and a coarsely rounded coder, in Hugging Face layout.

    tiny_pair.py ARCH OUT [--seed N] [--hidden N]     writes OUT/ref and OUT/coder

Every weight, norm and bias is random, so a forward pass that skips one gives other logits. Draw them with
torch.randn, whose output oracles.py need not store.
ARCH is a name in tiny_configs.py. Needs torch, transformers and tokenizers.
"""

import argparse
import inspect
import json
import textwrap
from pathlib import Path

import torch
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers
from transformers import AutoConfig, PreTrainedTokenizerFast

from expect import auto_class
from tiny_configs import WRAPPERS, architectures

VOCAB = 512
SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
CHAT = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
GAINS = (".layer_scalar", ".scale", ".per_expert_scale", ".hc_scale", ".D")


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
    # Gemma scales its tied embeddings up: at the usual spread it would always predict its input.
    spread = 1.2 if model.config.model_type.startswith("gemma") else 2.5
    for name, tensor in model.state_dict().items():
        if name.endswith("tid2eid"):  # DeepSeek V4's distinct experts for each token id
            tensor.copy_(torch.rand(VOCAB, model.config.n_routed_experts).topk(tensor.shape[1]).indices)
        if not tensor.is_floating_point():
            continue
        noise = torch.randn(tensor.shape)
        if "A_log" in name:
            tensor.copy_(noise * 0.5 - 1.5)
        elif "embed_tokens" in name or "lm_head" in name:
            tensor.copy_(noise * spread / tensor.shape[-1] ** 0.5)
        elif "norm" in name:
            tensor.add_(noise * 0.2)
        elif name.endswith(GAINS):
            tensor.copy_(1 + noise * 0.2)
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


def build(arch: str, hidden: int) -> torch.nn.Module:
    text = dict(
        model_type=arch, vocab_size=VOCAB, hidden_size=hidden, intermediate_size=hidden * 2, num_hidden_layers=4,
        max_position_embeddings=4096, pad_token_id=0, bos_token_id=None, eos_token_id=2,
    ) | architectures(hidden)[arch]
    config = AutoConfig.for_model(**(dict(WRAPPERS[arch], text_config=text) if arch in WRAPPERS else text))
    return auto_class(config).from_config(config)


def write_pair(arch: str, out: Path, seed: int, hidden: int) -> None:
    torch.manual_seed(seed)
    model = build(arch, hidden)
    tokenizer = train_tokenizer()
    with torch.no_grad():
        randomize(model)
        model.to(torch.bfloat16)
        for role in ("ref", "coder"):
            if role == "coder":
                round_feed_forward(model)
            model.save_pretrained(out / role)
            tokenizer.save_pretrained(out / role)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("arch", choices=architectures(64))
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--hidden", type=int, default=64, help="512 makes every row fit a 256-wide block")
    args = parser.parse_args()
    write_pair(args.arch, args.out, args.seed, args.hidden)


if __name__ == "__main__":
    main()
