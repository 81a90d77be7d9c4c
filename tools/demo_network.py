"""A training forward pass over transformers' own Qwen3-MoE parameters, shaped to be quick on one CPU core."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

BLOCK = 64  # Rows that go through one expert, or attend, together.


def norm(module: Any, x: Tensor) -> Tensor:
    return x * (x.square().mean(-1, keepdim=True) + module.variance_epsilon).rsqrt() * module.weight


def attend(attention: Any, x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    def heads(projection: Any) -> Tensor:
        return functional.linear(x, projection.weight.bfloat16()).unflatten(-1, (-1, attention.head_dim))

    def rotate(y: Tensor) -> Tensor:
        return y * cos + y.roll(attention.head_dim // 2, -1) * sin

    query = rotate(norm(attention.q_norm, heads(attention.q_proj).float())) * attention.scaling
    key = rotate(norm(attention.k_norm, heads(attention.k_proj).float()))
    rows, length, key_heads, _ = key.shape
    group = attention.num_key_value_groups
    # [rows * key heads, positions, head size]; the queries of one group count as consecutive positions.
    query = query.bfloat16().unflatten(2, (key_heads, group)).transpose(1, 2).flatten(2, 3).flatten(0, 1)
    key, value = (y.bfloat16().transpose(1, 2).flatten(0, 1) for y in (key, heads(attention.v_proj)))
    # Bands of queries skip most of the masked half, and at these sizes beat PyTorch's fused attention.
    bands = []
    for end, band in zip(range(BLOCK, length + 1, BLOCK), query.split(BLOCK * group, 1), strict=True):
        mask = torch.full((BLOCK, end), -1e4, dtype=torch.bfloat16).triu(end - BLOCK + 1).repeat_interleave(group, 0)
        bands.append((band @ key[:, :end].mT + mask).softmax(-1) @ value[:, :end])
    mixed = torch.cat(bands, 1).view(rows, key_heads, length, -1).transpose(1, 2).flatten(2)
    return functional.linear(mixed, attention.o_proj.weight.bfloat16())


def mix_experts(block: Any, x: Tensor) -> tuple[Tensor, Tensor]:
    """Return the output for x [tokens, hidden], and a load-balancing loss that is 1 under even routing.

    Each expert's rows are padded to whole blocks, so that all experts run as batched products of one fixed
    shape and no token is dropped.
    """
    experts, top = block.gate.weight.shape[0], block.gate.top_k
    probabilities = functional.linear(x, block.gate.weight).softmax(-1)
    weights, chosen = probabilities.topk(top)
    weights, chosen = weights / weights.sum(-1, keepdim=True), chosen.flatten()
    arrivals = functional.one_hot(chosen, experts).cumsum(0)
    counts = arrivals[-1]
    sizes = (counts + BLOCK - 1) // BLOCK
    ends = sizes.cumsum(0)
    slots = (ends - sizes)[chosen] * BLOCK + arrivals.gather(1, chosen[:, None])[:, 0] - 1
    blocks = len(chosen) // BLOCK + experts
    owners = torch.searchsorted(ends, torch.arange(blocks), right=True).clamp(max=experts - 1)
    rows = torch.zeros(blocks * BLOCK, dtype=torch.long).index_copy(0, slots, torch.arange(len(chosen)) // top)
    padded = x.index_select(0, rows).bfloat16().view(blocks, BLOCK, -1)
    gate, up = (padded @ block.experts.gate_up_proj.index_select(0, owners).bfloat16().mT).chunk(2, -1)
    outputs = (functional.silu(gate) * up) @ block.experts.down_proj.index_select(0, owners).bfloat16().mT
    picked = outputs.flatten(0, 1).float().index_select(0, slots).view(len(x), top, -1)
    return (picked * weights[..., None]).sum(1), experts * (counts / len(chosen) * probabilities.mean(0)).sum()


def forward(model: Any, ids: Tensor) -> tuple[Tensor, Tensor]:
    """Return logits [rows, length, vocabulary] and the layers' mean load-balancing loss."""
    state = model.model.embed_tokens(ids)
    cos, sin = (table[0, :, None] for table in model.model.rotary_emb(state, torch.arange(ids.shape[1])[None]))
    half = sin.shape[-1] // 2
    sin = torch.cat([-sin[..., :half], sin[..., half:]], -1)
    balances = []
    for layer in model.model.layers:
        state = state + attend(layer.self_attn, norm(layer.input_layernorm, state).bfloat16(), cos, sin)
        mixed, balance = mix_experts(layer.mlp, norm(layer.post_attention_layernorm, state).flatten(0, 1))
        state = state + mixed.view_as(state)
        balances.append(balance)
    logits = functional.linear(norm(model.model.norm, state).bfloat16(), model.lm_head.weight.bfloat16())
    return logits.float(), torch.stack(balances).mean()


class Muon:
    """Momentum whose update is made nearly orthogonal, matrix by matrix, by Newton-Schulz steps."""

    def __init__(self, matrices: list[Tensor], decay: float) -> None:
        self.momenta = [(matrix, torch.zeros_like(matrix)) for matrix in matrices]
        self.decay = decay

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for matrix, momentum in self.momenta:
            assert matrix.grad is not None
            momentum.lerp_(matrix.grad, 0.07)
            tall = matrix.shape[-2] > matrix.shape[-1]
            x = matrix.grad.lerp(momentum, 0.93)
            x = (x / (x.norm(dim=(-2, -1), keepdim=True) + 1e-12)).bfloat16()
            x = x.mT if tall else x
            for _ in range(5):
                gram = x @ x.mT
                x = 3.4445 * x + (2.0315 * gram @ gram - 4.775 * gram) @ x
            matrix.mul_(1 - rate * self.decay).sub_(x.mT if tall else x, alpha=rate)
