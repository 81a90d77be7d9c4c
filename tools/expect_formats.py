#!/usr/bin/env python3
"""Quantise a model with each format's own tool, and compute with PyTorch the KLD of what that tool decodes.

    expect_formats.py REF TEXT OUT [DECODED.gguf...] [--ctx 512] [--limit 16]

REF is the folder of a Llama model. OUT gets the folders mlx, nf4, int8 and fp8, which `moeval kld` must score as this
script does. A GGUF quant is given here as its own `llama-quantize --allow-requantize QUANT DECODED F32` decodes it.
The text is cut as llama-perplexity cuts it, for a tokenizer without BOS.

It needs `mlx[cpu]`, mlx-lm, bitsandbytes, accelerate and llmcompressor.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

import bitsandbytes as bnb
import gguf
import mlx.core as mx
import mlx_lm
import numpy as np
import torch
from llmcompressor import oneshot
from llmcompressor.modifiers.quantization import QuantizationModifier
from mlx.utils import tree_flatten
from mlx_lm.utils import dequantize_model
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM, AutoTokenizer, BitsAndBytesConfig, CompressedTensorsConfig

Model: TypeAlias = torch.nn.Module
Weights = dict[str, torch.Tensor]


def with_weights(ref: Path, weights: Weights) -> Model:
    model = AutoModelForCausalLM.from_pretrained(ref, dtype=torch.float32)
    unexpected = model.load_state_dict(weights, strict=False).unexpected_keys
    if unexpected or not weights:
        raise ValueError(f"these are not the model's weights: {unexpected}")
    return model


def from_mlx(ref: Path, out: Path) -> Model:
    if not out.exists():
        mlx_lm.convert(str(ref), str(out), quantize=True, q_bits=4, q_group_size=64)
    model, _ = mlx_lm.load(str(out))
    model.set_dtype(mx.float32)  # of the scales, so that a decoded weight is not rounded again
    decoded = tree_flatten(dequantize_model(model).parameters())
    return with_weights(ref, {name: torch.from_numpy(np.array(values)) for name, values in decoded})


def from_nf4(ref: Path, out: Path) -> Model:
    if not out.exists():
        settings = BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_use_double_quant=True)
        AutoModelForCausalLM.from_pretrained(ref, quantization_config=settings, device_map="cpu").save_pretrained(out)
        AutoTokenizer.from_pretrained(ref).save_pretrained(out)
    weights = {}
    for name, weight in AutoModelForCausalLM.from_pretrained(out, device_map="cpu").named_parameters():
        if isinstance(weight, bnb.nn.Params4bit):
            weight.quant_state.dtype = torch.float32
            weights[name] = bnb.functional.dequantize_4bit(weight.data, weight.quant_state)
    return with_weights(ref, weights)


def from_llm_compressor(ref: Path, out: Path, scheme: str) -> Model:
    """Return a model whose products round their inputs with compressed-tensors' own code."""
    if not out.exists():
        model = AutoModelForCausalLM.from_pretrained(ref)
        oneshot(model=model, recipe=QuantizationModifier(targets="Linear", scheme=scheme, ignore=["lm_head"]))
        model.save_pretrained(out, save_compressed=True)
        AutoTokenizer.from_pretrained(ref).save_pretrained(out)
    decoded = CompressedTensorsConfig(run_compressed=False)
    return AutoModelForCausalLM.from_pretrained(out, dtype=torch.float32, quantization_config=decoded)


def from_gguf(ref: Path, path: Path) -> Model:
    model = AutoModelForCausalLM.from_pretrained(ref, dtype=torch.float32)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, model.config.num_hidden_layers)
    tensors = {tensor.name: tensor.data for tensor in gguf.GGUFReader(path).tensors}
    for name, weight in model.named_parameters():
        values = torch.from_numpy(np.array(tensors.pop(names.get_name(name, try_suffixes=[".weight"]))))
        if name.endswith(("q_proj.weight", "k_proj.weight")):  # the converter interleaves each head's halves
            values = values.reshape(-1, model.config.head_dim // 2, 2, weight.shape[1]).transpose(1, 2)
        weight.data = values.reshape(weight.shape).contiguous()
    if tensors:
        raise ValueError(f"{path} has more tensors than the model: {list(tensors)}")
    return model


def coders(ref: Path, out: Path, decoded: list[Path]) -> Iterator[tuple[str, Model]]:
    yield "mlx", from_mlx(ref, out / "mlx")
    yield "nf4", from_nf4(ref, out / "nf4")
    yield "int8", from_llm_compressor(ref, out / "int8", "W8A8")
    yield "fp8", from_llm_compressor(ref, out / "fp8", "FP8_DYNAMIC")
    for path in decoded:
        yield path.name, from_gguf(ref, path)


@torch.no_grad()
def log_probabilities(model: Model, chunk: torch.Tensor) -> torch.Tensor:
    """Return [positions, vocabulary] for the second half of a chunk, but its last token."""
    return model(chunk[None], logits_to_keep=len(chunk) // 2).logits[0, :-1].log_softmax(-1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("ref", "text", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("decoded", type=Path, nargs="*")
    parser.add_argument("--ctx", type=int, default=512)
    parser.add_argument("--limit", type=int, default=16)
    options = parser.parse_args()

    tokens = Tokenizer.from_file(str(options.ref / "tokenizer.json")).encode(options.text.read_text()).ids
    chunks = torch.tensor(tokens[: options.limit * options.ctx]).reshape(options.limit, options.ctx)
    ref = AutoModelForCausalLM.from_pretrained(options.ref, dtype=torch.float32)
    expected = [log_probabilities(ref, chunk) for chunk in chunks]
    for name, coder in coders(options.ref, options.out, options.decoded):
        pairs = zip(expected, chunks, strict=True)
        divergences = [(p.exp() * (p - log_probabilities(coder, chunk))).sum(-1) for p, chunk in pairs]
        print(f"{name}\t{torch.cat(divergences).double().mean():.6f}", flush=True)


if __name__ == "__main__":
    main()
