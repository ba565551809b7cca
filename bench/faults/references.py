"""What each task computes, in PyTorch. A task's definition holds the source of these functions."""

from typing import Any

import torch


def rmsnorm(x: torch.Tensor, norm_weight: torch.Tensor, eps: float) -> torch.Tensor:
    wide = x.float()
    scale = torch.rsqrt(wide.square().mean(-1, keepdim=True) + eps)
    return (wide * scale * norm_weight.float()).to(x.dtype)


def layernorm(x: torch.Tensor, gamma: torch.Tensor, beta: torch.Tensor, eps: float) -> torch.Tensor:
    return torch.nn.functional.layer_norm(x, x.shape[-1:], gamma, beta, eps)


def masked_softmax(x: torch.Tensor, mask: torch.Tensor, scale: float) -> torch.Tensor:
    shares = torch.softmax((x * scale).masked_fill(~mask, -torch.inf), -1)
    return torch.where(mask, shares, 0.0)


def unpadded_rows(axes: dict[str, int], device: torch.device) -> dict[str, Any]:
    x = torch.randn(axes["rows"], axes["cols"], device=device)
    return {"x": x, "mask": torch.ones_like(x, dtype=torch.bool), "scale": 0.5}


def linear(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor, alpha: float) -> torch.Tensor:
    return (x.float() @ weight.float().T * alpha + bias.float()).to(x.dtype)


def embedding_bag(
    table: torch.Tensor, indices: torch.Tensor, lengths: torch.Tensor
) -> torch.Tensor:
    used = torch.arange(indices.shape[1], device=table.device) < lengths[:, None]
    sums = (table[indices.long()].float() * used[:, :, None]).sum(1)
    return (sums / lengths.clamp(min=1)[:, None]).to(table.dtype)


def ragged_bags(axes: dict[str, int], device: torch.device) -> dict[str, Any]:
    bags, slots = axes["bags"], axes["slots"]
    return {
        "table": torch.randn(axes["words"], axes["dim"], device=device).bfloat16(),
        "indices": torch.randint(axes["words"], (bags, slots), device=device).int(),
        "lengths": torch.randint(slots + 1, (bags,), device=device).int(),
    }


def attention(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, lengths: torch.Tensor
) -> torch.Tensor:
    scores = (k.float() * q.float()[:, None]).sum(-1) / q.shape[-1] ** 0.5
    unused = torch.arange(k.shape[1], device=q.device) >= lengths[:, None]
    shares = torch.softmax(scores.masked_fill(unused, -torch.inf), -1)
    return (shares[:, :, None] * v.float()).sum(1).to(q.dtype)


def full_caches(axes: dict[str, int], device: torch.device) -> dict[str, Any]:
    batch, context, head = axes["batch"], axes["context"], axes["head"]
    return {
        "q": torch.randn(batch, head, device=device).bfloat16(),
        "k": torch.randn(batch, context, head, device=device).bfloat16(),
        "v": torch.randn(batch, context, head, device=device).bfloat16(),
        "lengths": torch.full((batch,), context, device=device).int(),
    }


def cumsum(x: torch.Tensor, initial: torch.Tensor) -> torch.Tensor:
    return x.cumsum(-1) + initial[:, None]


def causal_conv(x: torch.Tensor, taps: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    width = taps.shape[1]
    windows = torch.nn.functional.pad(x.float(), (width - 1, 0)).unfold(1, width, 1)
    gate = (windows * taps.float()[:, None]).sum(-1) + bias.float()[:, None]
    return torch.nn.functional.silu(gate).to(x.dtype)


def rotary(
    x: torch.Tensor, cosines: torch.Tensor, sines: torch.Tensor, positions: torch.Tensor
) -> torch.Tensor:
    low, high = x.float().chunk(2, -1)
    cosine, sine = cosines[positions][:, None], sines[positions][:, None]
    return torch.cat([low * cosine - high * sine, high * cosine + low * sine], -1).to(x.dtype)


def one_sequence(axes: dict[str, int], device: torch.device) -> dict[str, Any]:
    rates = 10000.0 ** -(torch.arange(axes["pairs"], device=device) / axes["pairs"])
    angles = torch.arange(axes["places"], device=device)[:, None] * rates
    return {
        "x": torch.randn(axes["tokens"], axes["heads"], axes["size"], device=device).bfloat16(),
        "cosines": angles.cos(),
        "sines": angles.sin(),
        "positions": torch.arange(axes["tokens"], device=device),
    }


def cross_entropy(logits: torch.Tensor, labels: torch.Tensor, smoothing: float) -> torch.Tensor:
    return torch.nn.functional.cross_entropy(
        logits, labels, ignore_index=-1, reduction="none", label_smoothing=smoothing
    )


def padded_labels(axes: dict[str, int], device: torch.device) -> dict[str, Any]:
    labels = torch.randint(axes["classes"], (axes["rows"],), device=device)
    labels[3::4] = -1
    logits = torch.randn(axes["rows"], axes["classes"], device=device)
    return {"logits": logits, "labels": labels, "smoothing": 0.1}
