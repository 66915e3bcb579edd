"""The `fusion/*` programs as a PyTorch user would write them, for `torch.compile`."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

Function = Callable[..., Any]


def compiled(fn: Function) -> Callable[[], Function]:
    return lambda: torch.compile(fn)


def with_gradient(fn: Function) -> Callable[[], Function]:
    """(cotangent, *args) -> (value, gradients), through the compiled forward and backward."""

    def make() -> Function:
        forward = torch.compile(fn)

        def both(cotangent: Tensor, *args: Tensor) -> Any:
            value = forward(*(arg.requires_grad_() for arg in args))
            return value, torch.autograd.grad(value, args, cotangent)

        return both

    return make


def layer_norm(x: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
    return functional.layer_norm(x, gain.shape, gain, bias)


def residual_rms_norm(x: Tensor, residual: Tensor, gain: Tensor) -> Any:
    h = x + residual
    return h, functional.rms_norm(h, gain.shape, gain, 1e-6)


def cross_entropy_grad() -> Function:
    loss = torch.compile(lambda logits, labels: functional.cross_entropy(logits, labels.long()))

    def both(logits: Tensor, labels: Tensor) -> Any:
        value = loss(logits.requires_grad_(), labels)
        return value, torch.autograd.grad(value, logits)

    return both


def batch_norm(x: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
    normalized = functional.batch_norm(x.permute(0, 3, 1, 2), None, None, gain, bias, training=True)
    return functional.silu(normalized).permute(0, 2, 3, 1)


def rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    low, high = x.chunk(2, -1)
    return x * cos + torch.cat([-high, low], -1) * sin


def adamw(p: Tensor, g: Tensor, m: Tensor, v: Tensor) -> Any:
    m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
    return p - 0.5 * (m / (v.sqrt() + 1e-8) + 0.01 * p), m, v


def pairwise_forces(position: Tensor, mass: Tensor) -> Tensor:
    d = position[:, None] - position[None]
    return (d * (mass * ((d * d).sum(-1) + 0.01).rsqrt() ** 3)[..., None]).sum(1)


PROGRAMS: dict[str, Callable[[], Function]] = {
    "fusion/layer_norm": compiled(layer_norm),
    "fusion/layer_norm_grad": with_gradient(layer_norm),
    "fusion/residual_rms_norm": compiled(residual_rms_norm),
    "fusion/softmax": compiled(lambda x: x.softmax(-1)),
    "fusion/cross_entropy_grad": cross_entropy_grad,
    "fusion/bias_gelu_grad": with_gradient(lambda x, b: functional.gelu(x + b, approximate="tanh")),
    "fusion/batch_norm_grad": with_gradient(batch_norm),
    "fusion/rope": compiled(rope),
    "fusion/adamw": compiled(adamw),
    "fusion/transpose_add": compiled(lambda a, b: (a.T + b).contiguous()),
    "fusion/pairwise_forces": compiled(pairwise_forces),
}
