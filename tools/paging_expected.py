#!/usr/bin/env python3
"""Record what KV-cache profiles do to a model in PyTorch, for the tests of the paged cache.

    paging_expected.py oracle > engine/generate/testdata/trial_oracle.json
    paging_expected.py real > engine/generate/testdata/trial_real.json

There is no cache here. In one float32 pass, each query after the context sees rounded keys and values in the pages
that are whole by then, and a mask hides the pages that it would not read. q8_0 and q4_0 are rounded by `gguf`.

In a deep model, a value that rounds the other way moves the later layers' values, and many of those then round the
other way too. So the real model is run several times, with noise of float32's own size, and each figure has its spread.
"""

import json
import statistics
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gguf
import torch
from tokenizers import Tokenizer
from torch import Tensor
from transformers import AttentionInterface, AutoModelForCausalLM
from transformers.utils import cached_file

import oracles

ROOT = Path(__file__).resolve().parent.parent
ORACLES = oracles.unpacked()
PAGE, GROUP = 16, 32
CONTEXT, QUESTION, FORCED = 231, 19, 40
TINY = ["llama", "qwen3", "gpt_oss", "qwen3_next"]
TINY_PROFILES = [
    "codec=affine4", "codec=q8_0", "codec=q4_0", "keys=affine2-channel+values=affine8",
    "codec=affine2+storage=recent:48", "codec=q4_0+storage=oracle",
    "read=window:20:40", "read=envelope:16:32:2", "read=oracle:0:16:3",
    "codec=affine4+read=envelope:16:32:2", "keys=q4_0+values=affine4+tail=packed",
]
REAL = "HuggingFaceTB/SmolLM2-135M-Instruct"
REAL_PROFILES = [
    "codec=affine4", "codec=q4_0+rotate=on+tail=packed", "codec=affine4+storage=oracle", "read=envelope:16:32:2",
]


def half(values: Tensor) -> Tensor:
    return values.half().float()


def half_above(values: Tensor) -> Tensor:
    """Round up to float16."""
    nearest = values.half()
    return torch.where(nearest < values, nearest.nextafter(torch.full_like(nearest, torch.inf)), nearest).float()


def affine(groups: Tensor, bits: int) -> Tensor:
    """Round along the last dimension."""
    low, top = groups.amin(-1, keepdim=True), 2**bits - 1
    scale, offset = half((groups.amax(-1, keepdim=True) - low) / top), half(low)
    return ((groups - offset) / scale.clamp(min=1e-8)).round().clamp(0, top) * scale + offset


def rounded(pages: Tensor, codec: str) -> Tensor:
    """Round [heads, pages, PAGE, size]."""
    if codec == "f32":
        return pages
    if codec.endswith("-channel"):
        return affine(pages.mT, int(codec[6])).mT
    size = pages.shape[-1]
    padded = torch.nn.functional.pad(pages, (0, -size % GROUP))
    groups = padded.reshape(-1, GROUP)
    if codec.startswith("affine"):
        groups = affine(groups, int(codec[6]))
    else:
        kind = gguf.GGMLQuantizationType[codec.upper()]
        groups = torch.from_numpy(gguf.dequantize(gguf.quantize(groups.numpy(), kind), kind))
    return groups.reshape(padded.shape)[..., :size]


def unsafe(pages: Tensor, packed: Tensor) -> Tensor:
    error, rms = (pages - packed).abs(), pages.square().mean((2, 3)).sqrt()
    worst = error.amax(3)
    return (error.mean((2, 3)) > 0.1 * rms) | (worst.amax(2) > rms) | (worst.quantile(0.95, 2) > 0.25 * rms)


def hadamard(size: int) -> Tensor:
    matrix = torch.ones(1, 1)
    while len(matrix) < size:
        matrix = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), matrix)
    return matrix.div(size**0.5)


@dataclass
class Profile:
    settings: dict[str, str]
    noise: float  # relative, on keys and values
    escaped: int = 0  # pages of the context and the question
    masses: list[float] = field(default_factory=list)

    def policy(self, name: str) -> tuple[str, list[int]]:
        policy, *numbers = self.settings.get(name, "").split(":")
        return policy, [int(number) for number in numbers]

    def stored(self, rows: Tensor, kind: str) -> list[Tensor]:
        """Return [heads, positions, size] as it is read while 0, 1, 2... pages are whole."""
        codec, (storage, numbers) = self.settings.get(kind, self.settings.get("codec", "f32")), self.policy("storage")
        pages = rows[:, : rows.shape[1] // PAGE * PAGE].unflatten(1, (-1, PAGE))
        packed, recent = rounded(pages, codec), 0
        if storage == "oracle":
            escapes = unsafe(pages, packed)
            packed = torch.where(escapes[..., None, None], half(pages), packed)
            self.escaped += int(escapes[:, : (CONTEXT + QUESTION) // PAGE].sum())
        elif storage == "recent":  # a page that has been recent is packed from its float16
            recent = numbers[0] // PAGE
            old = CONTEXT // PAGE - recent
            packed[:, old:] = rounded(half(pages[:, old:]), codec)
            self.escaped += recent * len(pages)
        states, tails = [], rounded(rows[:, None], codec)[:, 0] if self.settings.get("tail") == "packed" else rows
        for whole in range(pages.shape[1] + 1):
            old = max(whole - recent, 0)
            parts = [packed[:, :old].flatten(1, 2), half(rows[:, old * PAGE : whole * PAGE]), tails[:, whole * PAGE :]]
            states.append(torch.cat(parts, 1))
        return states

    def visible(self, queries: Tensor, keys: Tensor, weights: Tensor) -> Tensor:
        """Return which positions one head reads. Its keys are [2, positions, size]: as made, and as stored."""
        (policy, numbers), length = self.policy("read"), keys.shape[1]
        page_of = torch.arange(length) // PAGE
        if not policy:
            return page_of >= 0
        read = set(page_of[: numbers[0]].tolist() + page_of[-numbers[1] :].tolist())
        mean = queries.mean(0)

        def merit(page: int) -> float:
            if policy == "oracle":
                return float(weights[:, page_of == page].sum())
            own = keys[:, page_of == page]
            low, high = -half_above(-own.amin((0, 1))), half_above(own.amax((0, 1)))
            return float(torch.maximum(low * mean, high * mean).sum())

        if policy != "window":
            read.update(sorted(sorted(set(page_of.tolist()) - read), key=merit, reverse=True)[: numbers[2]])
        return torch.isin(page_of, torch.tensor(list(read)))

    def attend(self, _: Any, query: Tensor, key: Tensor, value: Tensor, _mask: Any, **more: Any) -> tuple[Tensor, None]:
        queries, keys, values = query[0].unflatten(0, (key.shape[1], -1)), key[0], value[0]
        window, sinks, turn = more.get("sliding_window"), more.get("s_aux"), torch.eye(key.shape[-1])
        if self.settings.get("rotate") == "on":
            assert len(turn) == 64, "larger heads turn their values in runs of 64"
            turn = hadamard(len(turn))
        queries, keys, values = queries @ turn, keys @ turn, values @ turn
        keys, values = (rows * (1 + self.noise * torch.randn_like(rows)) for rows in (keys, values))
        stored = [] if window else list(zip(self.stored(keys, "keys"), self.stored(values, "values"), strict=True))
        outputs = []
        for position in range(key.shape[2]):
            length, paged = position + 1, position >= CONTEXT and not window
            own_keys, own_values = stored[length // PAGE] if paged else (keys, values)
            scores = queries[:, :, position] @ own_keys[:, :length].mT * more["scaling"]
            scores[..., : max(length - (window or length), 0)] = -torch.inf
            for head in range(len(keys) if paged else 0):
                weights = scores[head].softmax(-1)
                both = torch.stack([keys[head, :length], own_keys[head, :length]])
                visible = self.visible(queries[head, :, position], both, weights)
                scores[head, :, ~visible] = -torch.inf
                if length >= CONTEXT + QUESTION:
                    self.masses += weights[:, visible].sum(-1).tolist()
            if sinks is not None:
                scores = torch.cat([scores, sinks.reshape(len(keys), -1, 1)], -1)
            outputs.append((scores.softmax(-1)[..., :length] @ own_values[:, :length] @ turn).flatten(0, 1))
        return torch.stack(outputs)[None], None


def record(name: str, texts: Path, profiles: list[str], runs: int) -> dict[str, Any]:
    text = " ".join(json.loads(line)["text"] for line in texts.read_text().splitlines())
    tokenizer = Tokenizer.from_file(cached_file(name, "tokenizer.json"))
    ids = torch.tensor([tokenizer.encode(text).ids[: CONTEXT + QUESTION + FORCED]])
    assert ids.numel() == CONTEXT + QUESTION + FORCED
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32, attn_implementation="eager")

    def predict() -> Any:
        return model(ids[:, :-1], use_cache=False).logits[0, -FORCED:].double().log_softmax(-1)

    dense = predict()
    rows: dict[str, dict[str, Any]] = {}
    model.config._attn_implementation = "profile"

    def measure(settings: str, noise: float) -> dict[str, float]:
        profile = Profile(dict(part.split("=") for part in settings.split("+")), noise)
        AttentionInterface.register("profile", profile.attend)
        own = predict()
        return {
            "kld": float((dense.exp() * (dense - own)).sum(-1).mean()),
            "log_probability": float(own.gather(1, ids[0, -FORCED:, None]).mean()),
            "escaped": profile.escaped,
            "mass": sum(profile.masses) / len(profile.masses),
        }

    for settings in profiles:
        found = [measure(settings, 1e-7 if run else 0) for run in range(runs)]
        rows[settings] = {key: statistics.mean(one[key] for one in found) for key in found[0]}
        if runs > 1:
            rows[settings]["spread"] = {key: statistics.stdev(one[key] for one in found) for key in found[0]}
    return rows


def main() -> None:
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    if sys.argv[1:] == ["oracle"]:
        texts = ORACLES / "llama/data.jsonl"
        models = {family: record(str(ORACLES / family / "ref"), texts, TINY_PROFILES, 1) for family in TINY}
    elif sys.argv[1:] == ["real"]:
        models = {REAL: record(REAL, ROOT / "datasets/samples/prose.jsonl", REAL_PROFILES, 10)}
    else:
        sys.exit(__doc__)
    print(json.dumps(models, indent=1))


if __name__ == "__main__":
    main()
