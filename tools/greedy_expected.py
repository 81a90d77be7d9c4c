#!/usr/bin/env python3
"""Record transformers' greedy tokens, in float32, for the tests of the built-in generator.

    greedy_expected.py oracle > engine/generate/testdata/oracle.json
    greedy_expected.py real > engine/generate/testdata/real.json

`oracle` continues a text with each tiny model that transformers has code for. `real` answers ten chats with each
of the two real models. A template's date is the one that moeval fixes.
"""

import datetime
import json
import sys
from typing import Any

import torch
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.utils import cached_file

import oracles

REAL = ["HuggingFaceTB/SmolLM2-135M-Instruct", "ibm-granite/granite-3.1-1b-a400m-instruct"]
TEXT = "def total(values):\n    return sum(value for value in values if value > 0)  # 12, 345"
CHATS = [
    "Explain in a paragraph why the sky is blue.",
    "Write a Python function that reverses a linked list.",
    "What is 17 times 23? Show your working.",
    "Give me five tips for a long train journey.",
    "Translate into French: the harbour town kept two clocks.",
    "Write a short poem about a lighthouse in winter.",
    "Describe how a hash table handles collisions.",
    "¿Cuál es la capital de Perú, y qué se puede visitar allí?",
    "List the planets in order, with one fact about each.",
    "Say only the word yes.",
]


def greedy(name: str, prompts: list[str], count: int) -> list[dict[str, Any]]:
    tokenizer = Tokenizer.from_file(cached_file(name, "tokenizer.json"))
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32, attn_implementation="eager")
    rows = []
    for prompt in prompts:
        ids = tokenizer.encode(prompt, add_special_tokens=False).ids
        output = model.generate(torch.tensor([ids]), do_sample=False, max_new_tokens=count)
        rows.append({"prompt_tokens": len(ids), "tokens": output[0, len(ids) :].tolist()})
    return rows


def render(name: str, chat: str) -> str:
    text = AutoTokenizer.from_pretrained(name).apply_chat_template(
        [{"role": "user", "content": chat}], tokenize=False, add_generation_prompt=True,
        strftime_now=datetime.date(2025, 1, 1).strftime,
    )
    return str(text)


def main() -> None:
    if sys.argv[1:] == ["oracle"]:
        folders = sorted(path.parent for path in oracles.unpacked().glob("*/ref/tokenizer.json"))
        models = {folder.parent.name: greedy(str(folder), [TEXT], 40) for folder in folders}
        print(json.dumps({"prompts": [TEXT], "max_tokens": 40, "models": models}))
    elif sys.argv[1:] == ["real"]:
        models = {name: greedy(name, [render(name, chat) for chat in CHATS], 64) for name in REAL}
        print(json.dumps({"prompts": CHATS, "max_tokens": 64, "models": models}, ensure_ascii=False))
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main()
