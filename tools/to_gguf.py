#!/usr/bin/env python3
"""Write one of the two real test models as a BF16 GGUF that llama.cpp runs.

    to_gguf.py FOLDER out.gguf
    llama-quantize out.gguf coder.gguf Q4_K_M

FOLDER is the model's Hugging Face download. This is no general converter: it knows
HuggingFaceTB/SmolLM2-135M-Instruct and ibm-granite/granite-3.1-1b-a400m-instruct.
Needs numpy and gguf.
"""

import json
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np

Json = dict[str, Any]
PRE_TOKENIZER = {"llama": "smollm", "granitemoe": "refact"}
NAMES = {
    "embed_tokens": "token_embd", "norm": "output_norm",
    "input_layernorm": "attn_norm", "post_attention_layernorm": "ffn_norm",
    "q_proj": "attn_q", "k_proj": "attn_k", "v_proj": "attn_v", "o_proj": "attn_output",
    "gate_proj": "ffn_gate", "up_proj": "ffn_up", "down_proj": "ffn_down",
    "layer": "ffn_gate_inp", "output_linear": "ffn_down_exps",
}


def read_json(path: Path) -> Json:
    return dict(json.loads(path.read_text(encoding="utf-8")))


def stored_tensors(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each tensor's BF16 values as 16-bit words."""
    blob = np.memmap(path, mode="r")
    start = 8 + struct.unpack("<Q", bytes(blob[:8]))[0]
    for name, entry in json.loads(bytes(blob[8:start])).items():
        if name == "__metadata__":
            continue
        if entry["dtype"] != "BF16":
            sys.exit(f"{name} is {entry['dtype']}, not BF16")
        low, high = entry["data_offsets"]
        yield name, blob[start + low:start + high].view(np.uint16).reshape(entry["shape"])


def gguf_tensors(path: Path, head: int) -> Iterator[tuple[str, np.ndarray]]:
    for name, words in stored_tensors(path):
        parts = name.split(".")
        prefix, kind = f"blk.{parts[2]}." if parts[1] == "layers" else "", parts[-2]
        if kind == "input_linear":
            gate, up = np.split(words, 2, axis=1)
            yield prefix + "ffn_gate_exps", gate
            yield prefix + "ffn_up_exps", up
        elif kind in ("q_proj", "k_proj"):
            # llama.cpp rotates neighbouring pairs; transformers pairs a head's two halves.
            halves = words.reshape(-1, 2, head // 2, words.shape[1])
            yield prefix + NAMES[kind], halves.swapaxes(1, 2).reshape(words.shape)
        else:
            yield prefix + NAMES[kind], words


def add_settings(writer: gguf.GGUFWriter, config: Json, head: int) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_BF16)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(head)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    if config["model_type"] == "granitemoe":
        writer.add_expert_count(config["num_local_experts"])
        writer.add_expert_used_count(config["num_experts_per_tok"])
        writer.add_attention_scale(config["attention_multiplier"])
        writer.add_embedding_scale(config["embedding_multiplier"])
        writer.add_residual_scale(config["residual_multiplier"])
        writer.add_logit_scale(config["logits_scaling"])


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path, architecture: str) -> None:
    tokenizer = read_json(folder / "tokenizer.json")
    added = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    ids = tokenizer["model"]["vocab"] | added
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(PRE_TOKENIZER[architecture])
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in added else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_add_bos_token(False)
    writer.add_add_space_prefix(False)
    writer.add_chat_template(read_json(folder / "tokenizer_config.json")["chat_template"])


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    folder, out = map(Path, sys.argv[1:])
    config = read_json(folder / "config.json")
    head = config["hidden_size"] // config["num_attention_heads"]
    writer = gguf.GGUFWriter(out, config["model_type"])
    add_settings(writer, config, head)
    add_tokenizer(writer, folder, config["model_type"])
    for name, words in gguf_tensors(folder / "model.safetensors", head):
        if name.endswith(("norm", "gate_inp")):
            writer.add_tensor(name + ".weight", (words.astype(np.uint32) << 16).view(np.float32))
        else:
            writer.add_tensor(name + ".weight", np.ascontiguousarray(words), raw_dtype=gguf.GGMLQuantizationType.BF16)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main()
