#!/usr/bin/env python3
"""Record what transformers computes, in float32, for the `demo` model and its `quant:Q4_0` coder.

    demo_expected.py [MODEL_FOLDER [OUTPUT.json]]

`problems` holds each model's three most probable integers after each sample's probe prompt: the problem, a blank
line and the solution up to its last `\\boxed{`. An integer's probability is that of its digit tokens, with or
without leading zeros, followed by any token that does not start with a digit. `divergence` holds the figures for
the probe prompts and for the code passages, where every token of a sequence but its first is scored.

A router's choice jumps where two experts' logits cross. Where they are closer than float32 can tell, either choice
is right, and the order of a sum decides. `near_ties` lists those places, and `outcomes` the figures for each way of
settling them.
"""

import heapq
import json
import sys
from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import torch
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM

from demo_corpus import ROOT
from expect import round_matrices

BOX = "\\boxed{"
# Logits of about 5 are float32 steps of 5e-7, and gather some such errors on their way through the layers.
NEAR_TIE = 1e-5


def read_samples(name: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in (ROOT / f"datasets/samples/{name}.jsonl").read_text().splitlines()]


def load(folder: Path) -> Any:
    return AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")


def round_to_q4_0(model: Any) -> Any:
    round_matrices(model.model.layers, "Q4_0")
    return model


def log_probabilities(model: Any, ids: list[int]) -> torch.Tensor:
    logits: torch.Tensor = model(torch.tensor([ids]), use_cache=False).logits[0]
    return logits.double().log_softmax(-1)


def top_integers(model: Any, tokenizer: Tokenizer, prompt: list[int]) -> list[dict[str, float]]:
    """Search best first, until all that is left could not add a hundredth to the third integer."""
    digits = {digit: tokenizer.get_vocab()[digit] for digit in "0123456789"}
    others = [token for text, token in tokenizer.get_vocab().items() if text[0] not in digits]
    found: defaultdict[int, float] = defaultdict(float)
    frontier = [(-1.0, "")]  # Minus the probability, and the digits.
    while frontier and (len(found) < 3 or -sum(score for score, _ in frontier) > sorted(found.values())[-3] / 100):
        score, text = heapq.heappop(frontier)
        following = log_probabilities(model, prompt + [digits[digit] for digit in text])[-1].exp()
        if text:
            found[int(text)] -= score * following[sorted(others)].sum().item()
        if len(text) < 3:
            for digit, token in digits.items():
                heapq.heappush(frontier, (score * following[token].item(), text + digit))
    best = sorted(found.items(), key=lambda item: -item[1])[:3]
    return [{"integer": integer, "probability": probability} for integer, probability in best]


class NearTie(NamedTuple):
    model: str
    sequence: int
    layer: int
    position: int
    margin: float  # The last chosen expert's logit, less that of the first that was passed over.


def find_near_ties(name: str, model: Any, sequences: list[list[int]]) -> list[NearTie]:
    chosen, ties = model.config.num_experts_per_tok, []
    for sequence, ids in enumerate(sequences):
        output = model(torch.tensor([ids]), use_cache=False, output_router_logits=True)
        for layer, logits in enumerate(output.router_logits):
            best = logits[:-1].topk(chosen + 1).values  # The last position predicts nothing.
            for position, margin in enumerate((best[:, -2] - best[:, -1]).tolist()):
                if margin < NEAR_TIE:
                    ties.append(NearTie(name, sequence, layer, position, margin))
    return ties


def choose_runner_up(position: int, router: Any, _inputs: Any, output: tuple[torch.Tensor, ...]) -> None:
    """A router's hook. The two experts' weights are as close as their logits, so they stay."""
    logits, _, experts = output
    experts[position, -1] = logits[position].topk(router.top_k + 1).indices[-1]


def predictions(name: str, model: Any, sequences: list[list[int]], reversed_ties: list[NearTie]) -> torch.Tensor:
    rows = []
    for sequence, ids in enumerate(sequences):
        with ExitStack() as hooks:
            for tie in reversed_ties:
                if (tie.model, tie.sequence) == (name, sequence):
                    router = model.model.layers[tie.layer].mlp.gate
                    hooks.enter_context(router.register_forward_hook(partial(choose_runner_up, tie.position)))
            rows.append(log_probabilities(model, ids)[:-1])
    return torch.cat(rows)


def figures(models: dict[str, Any], sequences: list[list[int]], reversed_ties: list[NearTie]) -> dict[str, float]:
    ref, coder = (predictions(name, models[name], sequences, reversed_ties) for name in ("ref", "coder"))
    targets = torch.tensor([token for ids in sequences for token in ids[1:]])[:, None]
    return {
        "scored_tokens": len(targets),
        "mean_kld": (ref.exp() * (ref - coder)).sum(-1).mean().item(),
        "top1_agreement_pct": 100 * (ref.argmax(-1) == coder.argmax(-1)).double().mean().item(),
        "ppl_ref": (-ref.gather(1, targets).mean()).exp().item(),
        "ppl_coder": (-coder.gather(1, targets).mean()).exp().item(),
    }


def divergence(models: dict[str, Any], sequences: list[list[int]]) -> dict[str, Any]:
    ties = [tie for name, model in models.items() for tie in find_near_ties(name, model, sequences)]
    subsets = [list(subset) for count in range(len(ties) + 1) for subset in combinations(ties, count)]
    return {
        "near_ties": [tie._asdict() for tie in ties],
        "outcomes": [figures(models, sequences, subset) for subset in subsets],
    }


def main() -> None:
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "engine/demo/model"
    output = Path(sys.argv[2]) if len(sys.argv) > 2 else ROOT / "engine/demo/testdata/expected.json"
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    models = {"ref": load(folder), "coder": round_to_q4_0(load(folder))}
    problems, prompts = {}, []
    for row in read_samples("problems"):
        whole = row["problem"] + "\n\n" + row["solution"]
        prompts.append(whole[: whole.rindex(BOX) + len(BOX)])
        ids = tokenizer.encode(prompts[-1]).ids
        problems[row["id"]] = {"answer": row["answer"], "prompt_tokens": len(ids)} | {
            name: top_integers(model, tokenizer, ids) for name, model in models.items()
        }
    texts = {"probe_prompts": prompts, "code": [row["text"] for row in read_samples("code")]}
    summary = {
        "correct": {name: sum(p[name][0]["integer"] == p["answer"] for p in problems.values()) for name in models},
        "divergence": {
            name: divergence(models, [tokenizer.encode(text).ids for text in rows]) for name, rows in texts.items()
        },
    }
    output.write_text(json.dumps(summary | {"problems": problems}, indent=1) + "\n")
    print(json.dumps(summary, indent=1))


if __name__ == "__main__":
    main()
