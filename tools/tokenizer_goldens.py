#!/usr/bin/env python3
"""Write the fixtures of engine/tokenizer: two small vocabularies, random texts, and their expected ids.

    tokenizer_goldens.py [--count N] [--seed N] [--out FOLDER]

Ids for tokenizer.json come from the `tokenizers` library, and for GGUF from llama.cpp's llama-tokenize, which must be
on PATH. A case stores four hex digits of a CRC for each text, or ---- where the text is left out.
"""

import argparse
import json
import random
import subprocess
import tempfile
import unicodedata
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers

from tokenizer_cases import (
    BYTE_ADDED,
    FAMILY_PATTERNS,
    GGUF_APPROXIMATED,
    GGUF_CASE_BLIND,
    GGUF_NAMES,
    PIECE_ADDED,
    SEPARATOR,
    byte_cases,
    isolate,
    piece_cases,
    random_text,
)

Json = dict[str, Any]
TESTDATA = Path(__file__).resolve().parent.parent / "engine/tokenizer/testdata"


def train(byte_level: bool) -> Json:
    """Train with no splitting into words, so that tokens cross word edges and a wrong split changes the ids."""
    generator = random.Random(1)
    corpus = [random_text(generator, rare=False) for _ in range(3000)]
    tokenizer = Tokenizer(models.BPE())
    if byte_level:
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
        # Real vocabularies lack some bytes too.
        alphabet = sorted(set(pre_tokenizers.ByteLevel.alphabet()) - {"Ą"})
        trainer = trainers.BpeTrainer(vocab_size=1500, initial_alphabet=alphabet, show_progress=False)
    else:
        tokenizer.normalizer = normalizers.Replace(" ", "▁")
        reserved = ["<unk>", "<s>", "</s>", *(f"<0x{value:02X}>" for value in range(256))]
        trainer = trainers.BpeTrainer(vocab_size=1200, special_tokens=reserved, show_progress=False)
    tokenizer.train_from_iterator(corpus, trainer)
    file = json.loads(tokenizer.to_str())
    vocabulary = file["model"]["vocab"]
    # No merges lead to these, so only ignore_merges reaches them.
    for word in ["Ġunreachable", "zzz"] if byte_level else ["▁unreachable"]:
        vocabulary.setdefault(word, len(vocabulary))
    file["added_tokens"], following = [], len(vocabulary)
    for token in BYTE_ADDED if byte_level else PIECE_ADDED:
        file["added_tokens"].append(token | {"id": vocabulary.get(token["content"], following)})
        following += token["content"] not in vocabulary
    if not byte_level:
        file["model"] |= {"unk_token": "<unk>", "fuse_unk": True, "byte_fallback": True}
        file["model"]["merges"] = [" ".join(pair) for pair in file["model"]["merges"]]
    return dict(file)


def digests(rows: list[list[int] | None]) -> str:
    return "".join("----" if ids is None else f"{zlib.crc32(str(ids).encode()) & 0xFFFF:04x}" for ids in rows)


def library_ids(base: Json, change: Json, texts: list[str], plain: bool = False) -> list[list[int] | None]:
    file = base | change | {"model": base["model"] | change.get("model", {})}
    tokenizer = Tokenizer.from_str(json.dumps(file))
    tokenizer.encode_special_tokens = plain
    return [tokenizer.encode(text, add_special_tokens=False).ids for text in texts]


def json_goldens(bases: dict[str, Json], texts: list[str]) -> Iterator[Json]:
    for base, cases in [("bytes", byte_cases()), ("pieces", piece_cases())]:
        for name, change in cases.items():
            case = {"name": name, "base": base, "change": change}
            case["ids"] = digests(library_ids(bases[base], change, texts))
            if name in ("qwen2", "legacy"):
                case["plain"] = digests(library_ids(bases[base], change, texts, plain=True))
            yield case


def gguf_metadata(base: Json, byte_level: bool) -> Json:
    added = {token["id"]: token for token in base["added_tokens"]}
    ids = base["model"]["vocab"] | {token["content"]: number for number, token in added.items()}
    tokens = sorted(ids, key=ids.get)
    types = [
        (3 if added[number]["special"] else 4) if number in added else 6 if token.startswith("<0x") else 1
        for number, token in enumerate(tokens)
    ]
    tokens += [f"[PAD{len(tokens) + offset}]" for offset in range(5)]
    metadata: Json = {"tokens": tokens, "token_type": types + [5] * 5}
    if byte_level:
        merges = [" ".join(pair) for pair in base["model"]["merges"]]
        return metadata | {"model": "gpt2", "merges": merges, "bos_token_id": ids["<|im_start|>"]}
    # Neighbours share a score, to exercise ties. The halves keep them floats in JSON.
    return metadata | {"model": "llama", "scores": [-0.5 - number // 3 for number in range(len(tokens))]}


def llama_ids(metadata: Json, texts: list[str], flags: list[str]) -> list[list[int]]:
    """Tokenise all the texts in one run, with a user-defined token between them."""
    with tempfile.TemporaryDirectory() as folder:
        model, prompt = Path(folder, "vocabulary.gguf"), Path(folder, "prompt.txt")
        writer = gguf.GGUFWriter(model, "llama")
        for key, value in metadata.items():
            if type(value) is int:
                writer.add_uint32(key, value)
            else:
                writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.close()
        prompt.write_bytes("".join(text + SEPARATOR for text in texts).encode())
        command = ["llama-tokenize", "-m", str(model), "-f", str(prompt), "--ids", "--no-escape", "--log-disable"]
        output = subprocess.run([*command, *flags], check=True, capture_output=True, text=True).stdout
    separator = metadata["tokenizer.ggml.tokens"].index(SEPARATOR)
    rows: list[list[int]] = [[]]
    for number in json.loads(output):
        if number == separator:
            rows.append([])
        else:
            rows[-1].append(number)
    return rows[:-1]


def qualified(metadata: Json) -> Json:
    return {key if "." in key else f"tokenizer.ggml.{key}": value for key, value in metadata.items()}


def comparable(text: str, change: Json) -> bool:
    """Say whether llama.cpp can be expected to split a text as the model's own pattern does."""
    name = change.get("pre")
    unusual_space = any(character.isspace() and not character.isascii() for character in text)
    if name in GGUF_APPROXIMATED:
        return text.isascii()  # it cannot tell case outside ASCII
    if name == "deepseek-v3" and "~" in text:
        return False  # its list of symbols lacks the tilde
    if name in ("deepseek-llm", "deepseek-coder") and unusual_space:
        return False  # it hides such spaces from ranges of characters that hold them
    if "general.name" in change and (unusual_space or text[:1].isspace()):
        return False  # it strips ASCII spaces only, and does so after the separator too
    return all(unicodedata.category(character) != "Cn" for character in text)  # its tables are older


def gguf_goldens(bases: dict[str, Json], metadata: dict[str, Json], texts: list[str]) -> Iterator[Json]:
    changes: list[tuple[str, str, Json]] = [(name, "bytes", {"pre": name}) for name in GGUF_NAMES] + [
        ("pieces", "pieces", {}),
        ("pieces without prefix", "pieces", {"add_space_prefix": False, "add_bos_token": False}),
        ("phi-3", "pieces", {"general.name": "Phi-3-mini"}),
    ]
    for name, base, change in changes:
        whole = metadata[base] | qualified(change)
        case: Json = {"name": name, "base": base, "change": qualified(change)}
        case["bos"] = llama_ids(whole, [""], [])[0]
        modes = {"ids": ["--no-bos"]}
        if name in ("qwen2", "pieces"):
            modes["plain"] = ["--no-bos", "--no-parse-special"]
        for key, flags in modes.items():
            rows = zip(texts, llama_ids(whole, texts, flags), strict=True)
            case[key] = digests([ids if comparable(text, change) else None for text, ids in rows])
        yield case
    unflagged = [token | {"lstrip": False, "rstrip": False, "single_word": False, "normalized": False}
                 for token in bases["bytes"]["added_tokens"]]
    for name in GGUF_APPROXIMATED + GGUF_CASE_BLIND:
        change = isolate(FAMILY_PATTERNS[name]) | {"added_tokens": unflagged}
        change["model"] = {"ignore_merges": name == "tekken"}
        expected = library_ids(bases["bytes"], change, texts)
        # The library merges across a byte that the vocabulary lacks, and folds ſ to s.
        kept = [None if "\x04" in text or "ſ" in text else ids for text, ids in zip(texts, expected, strict=True)]
        yield {"name": f"{name} by its own pattern", "base": "bytes", "change": qualified({"pre": name}),
               "ids": digests(kept)}


def write(path: Path, value: Any) -> None:
    def dump(item: Any) -> str:
        return json.dumps(item, ensure_ascii=False, separators=(",", ":"))

    text = "[\n" + ",\n".join(map(dump, value)) + "\n]" if isinstance(value, list) else dump(value)
    path.write_text(text + "\n", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--out", type=Path, default=TESTDATA)
    arguments = parser.parse_args()
    generator = random.Random(arguments.seed)
    texts = ["", " ", "a" + "\u0301\u0323" * 20, "\U00010041\u0301", " unreachable zzz", "a\u1ac0\u0323 \u32ff"]
    texts += [random_text(generator, rare=True) for _ in range(arguments.count - len(texts))]
    bases = {"bytes": train(byte_level=True), "pieces": train(byte_level=False)}
    metadata = {name: qualified(gguf_metadata(base, name == "bytes")) for name, base in bases.items()}
    for name, base in bases.items():
        write(arguments.out / f"{name}.json", base)
        write(arguments.out / f"{name}_gguf.json", metadata[name])
    write(arguments.out / "texts.json", texts)
    write(arguments.out / "json_cases.json", list(json_goldens(bases, texts)))
    write(arguments.out / "gguf_cases.json", list(gguf_goldens(bases, metadata, texts)))


if __name__ == "__main__":
    main()
