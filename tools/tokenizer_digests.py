#!/usr/bin/env python3
"""Write the counts and SHA-256 digests of the `tokenizers` library's ids for the two real models, and of their chats
as transformers renders them.

    tokenizer_digests.py ../shared/data/text
"""

import hashlib
import json
import struct
import sys
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download
from tokenizers import Tokenizer
from transformers import AutoTokenizer

from chat_goldens import fix_date

ENGINE = Path(__file__).resolve().parent.parent / "engine"
MODELS = {
    "HuggingFaceTB/SmolLM2-135M-Instruct": "12fd25f77366fa6b3b4b768ec3050bf629380bac",
    "ibm-granite/granite-3.1-1b-a400m-instruct": "0da7a48b0276d500ce5922fd2b33944091fc6c09",
}
# What stands on each side of a reply in these models' chats.
REPLY_FRAMES = {
    "HuggingFaceTB/SmolLM2-135M-Instruct": ("<|im_start|>assistant\n", "<|im_end|>"),
    "ibm-granite/granite-3.1-1b-a400m-instruct": ("<|start_of_role|>assistant<|end_of_role|>", "<|end_of_text|>"),
}


def digest(values: list[int]) -> dict[str, Any]:
    """Summarise numbers, taken as little-endian int32."""
    return {"count": len(values), "sha256": hashlib.sha256(struct.pack(f"<{len(values)}i", *values)).hexdigest()}


def reply_ranges(text: str, header: str, ending: str) -> list[range]:
    ranges: list[range] = []
    start = text.find(header)
    while start >= 0:
        ranges.append(range(start + len(header), text.index(ending, start) + len(ending)))
        start = text.find(header, ranges[-1].stop)
    return ranges


def main() -> None:
    texts = Path(sys.argv[1])
    chats = [json.loads(line)["messages"] for line in (texts / "chat.jsonl").read_bytes().splitlines()]
    fix_date()
    plain, rendered = [], []
    for repository, revision in MODELS.items():
        folder = snapshot_download(repository, revision=revision, allow_patterns=["tokenizer*.json", "special*.json"])
        tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
        model = {"repository": repository, "revision": revision}
        files = {}
        for path in sorted(texts.iterdir()):
            files[path.name] = digest(tokenizer.encode(path.read_bytes().decode(), add_special_tokens=False).ids)
        contents = [message["content"] for chat in chats for message in chat]
        messages = [n for content in contents for n in tokenizer.encode(content, add_special_tokens=False).ids]
        plain.append(model | {"files": files, "messages": digest(messages)})

        template = AutoTokenizer.from_pretrained(folder)
        ids: list[int] = []
        positions: list[int] = []
        for chat in chats:
            text = template.apply_chat_template(chat, tokenize=False)
            encoding = tokenizer.encode(text, add_special_tokens=False)
            replies = reply_ranges(text, *REPLY_FRAMES[repository])
            for index, (start, end) in enumerate(encoding.offsets):
                if any(start < reply.stop and reply.start < end for reply in replies):
                    positions.append(len(ids) + index)
            ids += encoding.ids
        rendered.append(model | {"ids": digest(ids), "assistant_positions": digest(positions)})
    (ENGINE / "tokenizer/testdata/real.json").write_text(json.dumps(plain, indent=1) + "\n")
    (ENGINE / "chat/testdata/real.json").write_text(json.dumps(rendered, indent=1) + "\n")


if __name__ == "__main__":
    main()
