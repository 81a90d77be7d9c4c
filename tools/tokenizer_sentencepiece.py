#!/usr/bin/env python3
"""Write the SentencePiece fixture of engine/tokenizer: small models trained here, and the ids that they give.

    tokenizer_sentencepiece.py [--out FOLDER]

The ids come from the sentencepiece library (0.2.3). The texts are the seeded ones of tokenizer_goldens.py, which must
have written FOLDER, and one long text made of them. As there, each text has four hex digits of a CRC.
"""

import argparse
import base64
import importlib
import io
import json
import random
import re
import tempfile
import zlib
from pathlib import Path
from typing import Any

from tokenizer_cases import Json, random_text

sentencepiece = importlib.import_module("sentencepiece")
ModelProto = importlib.import_module("sentencepiece.sentencepiece_model_pb2").ModelProto
# Runs whose cuts tie, so that the rounding of the unigram search's running sum decides, and its rebasing shows.
TIES = "ʒ.... a....... x     e\n\n\n\n\n///" * 3000
# Rules that overlap, delete, make spaces, and would change a user-defined piece.
RULES = {
    "ﬁ": "fi", "e\u0301": "é", "e\u0301\u0323": "E", "\u00a0": " ", "\u3000": "  ", "\t": " ", "▁": " ", "\u200b": "",
    "…": " . . ", "Ａ": "A", "ｶﾞ": "ガ", "ｶ": "カ", "k>": "K",
}
VERBATIM = {"normalization_rule_name": "identity", "remove_extra_whitespaces": False, "byte_fallback": True}
MARKERS = {"control_symbols": ["<|im_start|>"], "user_defined_symbols": ["<think>", "<think>>>", "alone", "lo"]}
GEMMA_PIECES = ["<end_of_turn>", "\n", "\n\n", "▁▁", "▁▁▁", "<think>"]
GEMMA = {
    "add_dummy_prefix": False, "pad_id": 0, "eos_id": 1, "bos_id": 2, "unk_id": 3, "bos_piece": "<bos>",
    "eos_piece": "<eos>", "user_defined_symbols": GEMMA_PIECES,
}
# A model that names no rules gets RULES.
MODELS: dict[str, Json] = {
    "llama": VERBATIM | MARKERS | {"model_type": "bpe"},
    "gemma": VERBATIM | GEMMA | {"model_type": "bpe"},
    "unknowns": VERBATIM | {"model_type": "bpe", "byte_fallback": False},
    "rules": MARKERS | {"model_type": "bpe"},
    "unigram": MARKERS | {"model_type": "unigram"},
    "unigram bytes": {"model_type": "unigram", "byte_fallback": True, "remove_extra_whitespaces": False},
}


def train(settings: Json) -> bytes:
    """Train with little splitting, so that pieces cross the edges of words."""
    generator = random.Random(1)
    corpus = [random_text(generator, rare=False) for _ in range(1500)]
    model = io.BytesIO()
    with tempfile.NamedTemporaryFile("w", suffix=".tsv") as rules:
        for pair in RULES.items():
            print(*(" ".join(f"{ord(character):X}" for character in side) for side in pair), sep="\t", file=rules)
        rules.flush()
        if "normalization_rule_name" not in settings:
            settings = settings | {"normalization_rule_tsv": rules.name}
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(corpus), model_writer=model, vocab_size=450 + 256 * settings.get("byte_fallback", 0),
            split_by_whitespace=False, split_by_unicode_script=False, num_threads=1, minloglevel=2, **settings,
        )
    proto = ModelProto.FromString(model.getvalue())
    proto.normalizer_spec.ClearField("normalization_rule_tsv")  # a temporary path
    return bytes(proto.SerializeToString())


def encode_with_controls(processor: Any, later: Any, text: str) -> list[int]:
    """Cut a text at its control pieces, as transformers does. later encodes what follows one of them."""
    size = processor.get_piece_size()
    controls = [processor.id_to_piece(at) for at in range(size) if processor.is_control(at) or processor.is_unknown(at)]
    ids: list[int] = []
    for index, part in enumerate(re.split("(" + "|".join(map(re.escape, controls)) + ")", text)):
        ids += [processor.piece_to_id(part)] if index % 2 else (later if index else processor).encode(part)
    return ids


def gemma_metadata(processor: Any) -> Json:
    """What llama.cpp's converter makes of a model whose tokenizer_config.json lists its user-defined pieces."""
    tokens, types, scores = [], [], []
    for at in range(processor.get_piece_size()):
        piece, score = processor.id_to_piece(at), processor.get_score(at)
        kind = 2 if processor.is_unknown(at) else 3 if processor.is_control(at) else 6 if processor.is_byte(at) else 1
        if piece in GEMMA_PIECES:
            piece, kind, score = piece.replace("▁", " "), 4, -1000
        tokens.append(piece)
        types.append(kind)
        scores.append(score)
    return {"tokens": tokens, "types": types, "scores": scores}


def digests(rows: list[list[int]]) -> str:
    return "".join(f"{zlib.crc32(str(ids).encode()) & 0xFFFF:04x}" for ids in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent.parent / "engine/tokenizer/testdata")
    folder = parser.parse_args().out
    texts = json.loads((folder / "texts.json").read_text())
    texts.append(TIES + "".join(texts))
    fixture = {}
    for name, settings in MODELS.items():
        model = train(settings)
        processor = sentencepiece.SentencePieceProcessor(model_proto=model)
        changed = ModelProto.FromString(model)
        changed.normalizer_spec.add_dummy_prefix = False
        unprefixed = sentencepiece.SentencePieceProcessor(model_proto=changed.SerializeToString())
        fixture[name] = {
            "model": base64.b64encode(model).decode(),
            "plain": digests([processor.encode(text) for text in texts]),
            "ids": digests([encode_with_controls(processor, processor, text) for text in texts]),
            "prefixedOnce": digests([encode_with_controls(processor, unprefixed, text) for text in texts]),
            "unprefixed": digests([unprefixed.encode(text) for text in texts]),
        } | (gemma_metadata(processor) if name == "gemma" else {})
    text = json.dumps(fixture, ensure_ascii=False, separators=(",", ":"))
    (folder / "sentencepiece.json").write_text(text + "\n")


if __name__ == "__main__":
    main()
