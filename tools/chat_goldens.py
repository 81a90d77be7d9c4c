#!/usr/bin/env python3
"""Write engine/chat/testdata: conversations as transformers renders them, their ids from the `tokenizers`
library, and the tokens that the assistant wrote, from that library's offsets.
"""

import json
from datetime import datetime
from pathlib import Path
from typing import Any

import jinja2
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors, trainers
from transformers import PreTrainedTokenizerFast
from transformers.utils import chat_template_utils

from chat_templates import FAMILIES, SNIPPETS, Family, Message

Json = dict[str, Any]
TESTDATA = Path(__file__).resolve().parent.parent / "engine/chat/testdata"
MARKERS = "<s> </s> <|im_start|> <|im_end|> <|head|> <|body|> <|end|> <|user|> <|assistant|>".split()


def turns(*contents: str) -> list[Message]:
    return [{"role": ["user", "assistant"][index % 2], "content": text} for index, text in enumerate(contents)]


CONVERSATIONS = [
    turns("Hello"),
    turns("Say Yes.", "Yes.", "Yes.", "Yes."),
    turns("assistant", "assistant"),
    [{"role": "system", "content": "Be brief."},
     *turns(" Cafe\u0301 {{ x }}? ", "  Cafe\u0301 東京 🙂 \n", "e\u0301e\u0301", "\nOui", "And?")],
    turns("One?", "<think>\nCount.\n</think>\n\nOne.", "Two?", "<think>\nCount on.\n</think>\n\nTwo."),
    [message | {"reasoning_content": "Sum them."} if message["role"] == "assistant" else message
     for message in turns("1 + 1?", "2", "2 + 2?", "4")],
    turns("Hush.", "", "Go on.", "I think so."),
    [*turns("Two questions."), *turns("Here.", "Done.")],
]


def fix_date() -> None:
    class Fixed(datetime):
        @classmethod
        def now(cls, tz: Any = None) -> "Fixed":
            return cls(2025, 1, 1)

    chat_template_utils.datetime = Fixed


def train(byte_level: bool) -> Tokenizer:
    """Both kinds change the length of the text before they merge it, so that offsets are put to the test."""
    tokenizer = Tokenizer(models.BPE(byte_fallback=not byte_level))
    if byte_level:
        tokenizer.normalizer = normalizers.NFC()
        words = pre_tokenizers.Split(Regex(r" ?\p{L}+|\s+|[^\s\p{L}]+"), "isolated")
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence([words, pre_tokenizers.ByteLevel(False, use_regex=False)])
        settings = {"initial_alphabet": pre_tokenizers.ByteLevel.alphabet()}
    else:
        tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
        settings = {"special_tokens": [f"<0x{value:02X}>" for value in range(256)]}
    corpus = [f"{m['role']}\n{m['content']}\n\n" for messages in CONVERSATIONS[:3] for m in messages]
    corpus += ["[/INST] Yes. ", "e\u0301 Cafe\u0301 One Two Count"]
    tokenizer.train_from_iterator(corpus, trainers.BpeTrainer(vocab_size=330, show_progress=False, **settings))
    file = json.loads(tokenizer.to_str()) | {"added_tokens": []}
    tokenizer = Tokenizer.from_str(json.dumps(file))
    tokenizer.add_special_tokens(MARKERS)
    return tokenizer


def render(source: str, eos: str, messages: list[Message], **options: Any) -> str | None:
    wrapper = PreTrainedTokenizerFast(tokenizer_object=Tokenizer(models.BPE()), bos_token="<s>", eos_token=eos)
    try:
        return str(wrapper.apply_chat_template(messages, chat_template=source, tokenize=False, **options))
    except jinja2.TemplateError:
        return None


def reply_ranges(family: Family, messages: list[Message], text: str) -> list[range]:
    """Place each reply by rendering again with a mark at the end of its content, and check what stands there."""
    ranges = []
    for index, message in enumerate(messages):
        if message["role"] != "assistant":
            continue
        current = index == len(messages) - 1
        reply = family.reply(message, current)
        ending = family.reply({"content": "@"}, current).partition("@")[2]
        marked = [*messages[:index], message | {"content": message["content"] + "@"}, *messages[index + 1:]]
        following = str(render(family.source, family.eos, marked)).partition("@")[2]
        end = len(text) - len(following) + len(ending)
        assert text[end - len(reply):end] == reply, (text, reply)
        ranges.append(range(end - len(reply), end))
    return ranges


def encode(tokenizer: Tokenizer, family: Family, text: str, replies: list[range]) -> Json:
    encoding = tokenizer.encode(text, add_special_tokens=False)
    marks = "".join("#" if any(max(start, reply.start) < min(end, reply.stop) for reply in replies) else "."
                    for start, end in encoding.offsets)
    if family.add_bos and not text.startswith("<s>"):
        return {"ids": [tokenizer.token_to_id("<s>"), *encoding.ids], "assistant": "." + marks}
    return {"ids": encoding.ids, "assistant": marks}


def golden(name: str, family: Family, tokenizers: dict[str, Tokenizer]) -> Json:
    renderings, encodings = [], []
    for index, messages in enumerate(CONVERSATIONS):
        text = render(family.source, family.eos, messages)
        renderings.append({"conversation": index, "text": text})
        if text is not None:
            replies = reply_ranges(family, messages, text)
            for kind, tokenizer in tokenizers.items():
                encodings.append({"conversation": index, "tokenizer": kind} | encode(tokenizer, family, text, replies))
    for index, thinking in [(0, None), (0, True), (3, False)]:
        options = {} if thinking is None else {"enable_thinking": thinking}
        text = render(family.source, family.eos, CONVERSATIONS[index], add_generation_prompt=True, **options)
        renderings.append({"conversation": index, "prompt": True, "thinking": thinking, "text": text})
    return {"name": name, "source": family.source, "eos": family.eos, "add_bos": family.add_bos,
            "renderings": renderings, "encodings": encodings}


def write(name: str, rows: list[Any]) -> None:
    lines = (json.dumps(row, ensure_ascii=False, separators=(",", ":")) for row in rows)
    (TESTDATA / f"{name}.json").write_text("[\n" + ",\n".join(lines) + "\n]\n", encoding="utf-8")


def main() -> None:
    fix_date()
    tokenizers = {"bytes": train(byte_level=True), "pieces": train(byte_level=False)}
    write("conversations", CONVERSATIONS)
    goldens = [golden(name, family, tokenizers) for name, family in FAMILIES.items()]
    for index, source in enumerate(SNIPPETS):
        text = render(source, "</s>", CONVERSATIONS[1])
        assert text is not None, source
        goldens.append({"name": f"snippet {index}", "source": source, "eos": "</s>",
                        "renderings": [{"conversation": 1, "text": text}]})
    write("templates", goldens)
    for kind, tokenizer in tokenizers.items():
        bos = ("<s>", tokenizer.token_to_id("<s>"))
        tokenizer.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[bos])
        tokenizer.save(str(TESTDATA / f"{kind}.json"), pretty=False)


if __name__ == "__main__":
    main()
