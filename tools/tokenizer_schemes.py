#!/usr/bin/env python3
"""Write the fixture of engine/tokenizer for tekken.json, and for tiktoken files other than Kimi's.

    tokenizer_schemes.py [--out FOLDER]

The ids come from mistral-common (1.13.1), and from tiktoken (0.14.0) with each publisher's pattern and control tokens.
The texts and the table are those that tokenizer_goldens.py and tokenizer_tiktoken.py must have written to FOLDER.
"""

import argparse
import base64
import importlib
import json
import tempfile
from pathlib import Path

from tokenizers import normalizers

from tokenizer_cases import FAMILY_PATTERNS, Json
from tokenizer_sentencepiece import digests

CL100K = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]"
    r"|\s+(?!\S)|\s"
)
EXTRAS = [f"<|extra_{number}|>" for number in range(205)]
META = ["<|begin_of_text|>", "<|end_of_text|>", "<|im_start|>"]
QWEN = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
HUNYUAN = ["<|endoftext|>", "<|startoftext|>", "<|bos|>", "<|eos|>", "<|pad|>"]
PHI_NAMED = {
    100257: "endoftext", 100258: "fim_prefix", 100259: "fim_middle", 100260: "fim_suffix", 100261: "system",
    100262: "user", 100263: "assistant", 100266: "end", 100276: "endofprompt",
}
PHI_DUMMIES = [100264, 100265, 100256, *range(100267, 100276), *range(100277, 100352)]
PHI = [f"<|{PHI_NAMED.get(at) or f'dummy_id_{PHI_DUMMIES.index(at)}'}|>" for at in range(100256, 100352)]
# tokenizer_class, model_type, pattern, NFC, control tokens, and the number of ranks if the publisher's code fixes it.
SCHEMES = [
    ("PreTrainedTokenizerFast", "llama", FAMILY_PATTERNS["llama3"][0], False, META, 0),
    ("", "llama4", FAMILY_PATTERNS["gpt-4o"][0], False, META, 0),
    ("", "qwen3_moe", FAMILY_PATTERNS["qwen2"][0], True, QWEN, 0),
    ("TikTokenTokenizer", "qwen4_moe", FAMILY_PATTERNS["qwen35"][0], True, QWEN, 0),
    ("ChatGLM4Tokenizer", "chatglm", FAMILY_PATTERNS["llama3"][0], False, ["<|endoftext|>", "[gMASK]", "<sop>"], 0),
    ("QWenTokenizer", "llama", FAMILY_PATTERNS["qwen2"][0], True, QWEN + EXTRAS, 151643),
    ("HYTokenizer", "hunyuan_v1_moe", FAMILY_PATTERNS["qwen2"][0], True, HUNYUAN + EXTRAS, 127957),
    ("Phi3SmallTokenizer", "phi3small", CL100K, False, PHI, 100256),
]
# A token of this text tells cl100k_base's pattern from Llama 3's.
ENDS_IN_SPACE = "x\n\n  "


def scheme_cases(pieces: list[bytes], texts: list[str]) -> list[Json]:
    cases = []
    for name, model_type, pattern, composes, controls, size in SCHEMES:
        # No text has the byte FF, so these only fill the table.
        filled = pieces + [b"\xff" + rank.to_bytes(3, "big") for rank in range(len(pieces), size)]
        special = {text: len(filled) + offset for offset, text in enumerate(controls)}
        ranks = {piece: rank for rank, piece in enumerate(filled)}
        encoding = importlib.import_module("tiktoken").Encoding(
            name, pat_str=pattern, mergeable_ranks=ranks, special_tokens=special
        )
        own = [*texts, ENDS_IN_SPACE, "".join(controls)]
        normal = [normalizers.NFC().normalize_str(text) if composes else text for text in own]
        config: Json = {"tokenizer_class": name}
        if not size:
            config["added_tokens_decoder"] = {at: {"content": text, "special": True} for text, at in special.items()}
        cases.append({
            "modelType": model_type, "config": config, "ranks": size, "texts": own[len(texts):],
            "ids": digests([encoding.encode(text, allowed_special="all") for text in normal]),
            "plain": digests([encoding.encode_ordinary(text) for text in normal]),
        })
    return cases


def tekken_cases(pieces: list[bytes], texts: list[str]) -> Json:
    """The table is longer than the vocabulary, as in Mistral's files."""
    ordered = [bytes([value]) for value in range(256)] + [piece for piece in pieces if len(piece) > 1][:400]
    vocabulary = [{"rank": at, "token_bytes": base64.b64encode(piece).decode()} for at, piece in enumerate(ordered)]
    config = {"pattern": FAMILY_PATTERNS["tekken"][0], "default_vocab_size": 600, "default_num_special_tokens": 24}
    listed = [
        {"rank": at, "token_str": text, "is_control": True}
        for at, text in enumerate(["<unk>", "<s>", "</s>", "[THINK]", "<pad>"])
    ]
    files: list[Json] = [
        {"config": config | {"version": "v3"}}, {"config": config | {"version": "v13"}, "special_tokens": listed}
    ]
    cases = []
    for members in files:
        with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
            json.dump({"vocab": [entry | {"token_str": None} for entry in vocabulary]} | members, file)
            file.flush()
            tekken = importlib.import_module("mistral_common.tokens.tokenizers.tekken").Tekkenizer.from_file(file.name)
        cases.append({
            "members": members, "size": tekken.n_words, "bos": tekken.bos_id, "eos": tekken.eos_id,
            "specials": [tekken.id_to_piece(at) for at in range(tekken.num_special_tokens)],
            "plain": digests([tekken.encode(text, bos=False, eos=False) for text in texts]),
        })
    return {"vocab": vocabulary, "cases": cases}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent.parent / "engine/tokenizer/testdata")
    folder = parser.parse_args().out
    texts = json.loads((folder / "texts.json").read_text())
    table = json.loads((folder / "tiktoken.json").read_text())["table"]
    pieces = [base64.b64decode(line.split()[0]) for line in table.splitlines()]
    for name, fixture in [("schemes", scheme_cases(pieces, texts)), ("tekken", tekken_cases(pieces, texts))]:
        (folder / f"{name}.json").write_text(json.dumps(fixture, ensure_ascii=False, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
