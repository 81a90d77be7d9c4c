#!/usr/bin/env python3
"""Train the embedded `demo` model, a tiny Qwen3-MoE, on one CPU thread.

    nice tools/train_demo.py && tools/demo_expected.py

The text is generated (demo_problems.py, demo_code.py, demo_prose.py) or is this repository's own code and
comments at `--revision`. No file in datasets/samples/ is trained on. The sample problems are held-out instances
of the generators' kinds: the model has seen their wording, but no problem of that kind with their numbers.
Each solution states its result before the box, so a right probe answer shows that the model can find and copy
that result, not that it can do the mathematics.

The run is seeded. Another CPU or PyTorch version rounds differently and gives a similar, not identical, model.
"""

import argparse
import json
import os
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from random import Random
from typing import Any

import torch
from tokenizers import Tokenizer
from torch.nn.functional import cross_entropy
from transformers import AutoModelForCausalLM, Qwen3MoeConfig

from demo_corpus import CHAT_TEMPLATE, END_OF_TEXT, ROOT, TURN_END, Corpus, train_tokenizer
from demo_network import Muon, forward

REVISION = "aac5d58d4499885ff14250da30e718f0f7bf8f76"
VOCABULARY, CONTEXT, BATCH_TOKENS = 640, 1024, 2304
# Weak, so that every expert is used but some are clearly hotter than others.
BALANCE_WEIGHT = 0.004
# The boxed answers are a few tokens in a hundred, so their mean loss is added again with this weight.
ANSWER_WEIGHT = 0.1


def new_model(tokenizer: Tokenizer) -> Any:
    config = Qwen3MoeConfig.from_dict({
        "vocab_size": VOCABULARY, "hidden_size": 64, "num_hidden_layers": 5, "max_position_embeddings": CONTEXT,
        "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 32,
        "num_experts": 16, "num_experts_per_tok": 2, "norm_topk_prob": True,
        "moe_intermediate_size": 64, "intermediate_size": 128,
        "rope_parameters": {"rope_type": "default", "rope_theta": 10000.0},
        "tie_word_embeddings": False, "initializer_range": 0.05, "eos_token_id": tokenizer.token_to_id(TURN_END),
    })
    return AutoModelForCausalLM.from_config(config)


def batch(documents: Iterator[str], tokenizer: Tokenizer, length: int) -> torch.Tensor:
    """Return ids [rows, length + 1]. A row starts with a document's first token, as a scored sequence does."""
    rows = []
    for _ in range(BATCH_TOKENS // length):
        row: list[int] = []
        while len(row) <= length:
            row += tokenizer.encode(next(documents) + END_OF_TEXT).ids
        rows.append(row[: length + 1])
    return torch.tensor(rows)


def inside_box(ids: torch.Tensor, tokenizer: Tokenizer) -> torch.Tensor:
    """Mark each opening brace that a number follows, and that number's digits."""
    inside = ids.eq(tokenizer.get_vocab()["{"])
    digits = torch.isin(ids, torch.tensor([tokenizer.token_to_id(digit) for digit in "0123456789"]))
    inside &= digits.roll(-1, 1)
    for _ in range(3):
        inside |= inside.roll(1, 1) & digits
    return inside


def train(model: Any, documents: Iterator[str], tokenizer: Tokenizer, steps: int) -> None:
    matrices = {name: p for name, p in model.named_parameters() if "_proj" in name}
    muon = Muon(list(matrices.values()), decay=0.05)
    adam = torch.optim.AdamW(
        [p for name, p in model.named_parameters() if name not in matrices], betas=(0.9, 0.98), weight_decay=0.01
    )
    losses = []
    for step in range(1, steps + 1):
        # Short rows are cheaper, so only the last part of the run teaches the whole context.
        length = 192 if step < 0.7 * steps else (256, 512, 256, CONTEXT)[step % 4]
        ids = batch(documents, tokenizer, length)
        logits, balance = forward(model, ids[:, :-1])
        token_losses = cross_entropy(logits.flatten(0, 1), ids[:, 1:].flatten(), reduction="none")
        answers = inside_box(ids, tokenizer)[:, :-1].flatten()
        loss, answer_loss = token_losses.mean(), token_losses[answers].sum() / answers.sum().clamp(min=1)
        model.zero_grad()
        (loss + ANSWER_WEIGHT * answer_loss + BALANCE_WEIGHT * balance).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        schedule = min(step / 50, 1.0, 0.02 + 2 * (1 - step / steps))
        adam.param_groups[0]["lr"] = 0.005 * schedule
        adam.step()
        muon.step(0.015 * schedule)
        losses.append([loss.item(), answer_loss.item(), balance.item()])
        if step % 100 == 0:
            means = "loss {:.3f}, on answers {:.3f}, balance {:.2f}".format(*torch.tensor(losses[-100:]).mean(0))
            print(f"step {step}: {means}, {time.process_time():.0f} s of CPU", flush=True)


def save(model: Any, tokenizer: Tokenizer, folder: Path) -> None:
    model.to(torch.bfloat16).save_pretrained(folder)
    (folder / "generation_config.json").unlink(missing_ok=True)
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = {
        "tokenizer_class": "PreTrainedTokenizerFast", "model_max_length": CONTEXT, "add_bos_token": False,
        "bos_token": None, "eos_token": TURN_END, "pad_token": END_OF_TEXT,
    }
    (folder / "tokenizer_config.json").write_text(json.dumps(settings, indent=2) + "\n")
    (folder / "chat_template.jinja").write_text(CHAT_TEMPLATE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, default=ROOT / "engine/demo/model")
    parser.add_argument("--revision", default=REVISION, help="the commit whose code and comments are trained on")
    parser.add_argument("--steps", type=int, default=3000)
    arguments = parser.parse_args()
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    documents = Corpus(arguments.revision, Random(0)).documents()
    # Few problems among these, or the vocabulary would be spent on their fixed phrases.
    general = [text for i, text in enumerate(islice(documents, 8000)) if "\\boxed" not in text or i % 5 == 0]
    tokenizer = train_tokenizer(general, VOCABULARY)
    model = new_model(tokenizer)
    train(model, documents, tokenizer, arguments.steps)
    save(model, tokenizer, arguments.out)


if __name__ == "__main__":
    main()
