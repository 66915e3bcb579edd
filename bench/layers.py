"""Times attention and convolution layers on Plait and XLA:CPU in turn, and checks that they agree.

python bench/layers.py ['attention/*' ...]
"""

import fnmatch
import functools
import os
import sys
import time
from collections.abc import Callable
from typing import Any

os.environ["JAX_PLATFORMS"] = "plait,cpu"

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

Shape = tuple[int, ...]
Layer = tuple[Callable[..., Any], list[Shape]]

ROUNDS, CALLS = 2, 3
NHWC, NCHW = ("NHWC", "HWIO", "NHWC"), ("NCHW", "OIHW", "NCHW")


def with_gradients(layer: Layer) -> Layer:
    def both(*args: jax.Array) -> Any:
        result, pull = jax.vjp(layer[0], *args)
        return result, pull(result)

    return both, layer[1]


def attention(shape: Shape, **options: Any) -> Layer:
    return functools.partial(jax.nn.dot_product_attention, **options), [shape] * 3


def decode(q: jax.Array, k: jax.Array, v: jax.Array) -> jax.Array:
    return jax.nn.dot_product_attention(q, k, v, key_value_seq_lengths=jnp.full(len(q), 500))


def convolution(x: Shape, w: Shape, stride: int = 1, layout: Any = NHWC, **options: Any) -> Layer:
    def apply(x: jax.Array, w: jax.Array) -> jax.Array:
        return lax.conv_general_dilated(
            x, w, (stride, stride), "SAME", dimension_numbers=layout, **options
        )

    return with_gradients((apply, [x, w]))


def upsample(x: jax.Array, w: jax.Array) -> jax.Array:
    return lax.conv_transpose(x, w, (2, 2), "SAME")


LAYERS: dict[str, Layer] = {
    "attention/dense": attention((1, 1024, 12, 64)),
    "attention/vision": attention((4, 197, 12, 64)),
    "attention/window": attention((1, 4096, 2, 64), is_causal=True, local_window_size=(256, 0)),
    "attention/decode": (decode, [(4, 1, 16, 64), (4, 2048, 4, 64), (4, 2048, 4, 64)]),
    "attention/gradients": with_gradients(attention((1, 1024, 6, 64), is_causal=True)),
    "convolution/stem": convolution((4, 112, 112, 3), (7, 7, 3, 64), 2),
    "convolution/strided": convolution((8, 28, 28, 64), (3, 3, 64, 128), 2),
    "convolution/deep": convolution((4, 7, 7, 512), (3, 3, 512, 512)),
    "convolution/pointwise": convolution((8, 28, 28, 128), (1, 1, 128, 256)),
    "convolution/depthwise": convolution((8, 56, 56, 96), (3, 3, 1, 96), feature_group_count=96),
    "convolution/dilated": convolution((4, 32, 32, 64), (3, 3, 64, 64), rhs_dilation=(2, 2)),
    "convolution/thin": convolution((2, 128, 128, 16), (3, 3, 16, 16)),
    "convolution/transposed": with_gradients((upsample, [(4, 16, 16, 128), (4, 4, 128, 64)])),
    "convolution/nchw": convolution((8, 64, 28, 28), (64, 64, 3, 3), layout=NCHW),
}


def seconds_for(run: Callable[[], Any]) -> float:
    start = time.perf_counter()
    jax.block_until_ready(run())
    return time.perf_counter() - start


def compare(name: str, layer: Layer) -> None:
    random = np.random.default_rng(0)
    args = [random.standard_normal(shape, np.float32) for shape in layer[1]]
    runs = [
        functools.partial(jax.jit(layer[0]), *jax.device_put(args, jax.devices(platform)[0]))
        for platform in ("cpu", "plait")
    ]
    for want, got in zip(*(jax.tree.leaves(run()) for run in runs), strict=True):
        np.testing.assert_allclose(got, want, 0, 1e-4 * float(abs(want).max()), err_msg=name)
    times = [[[seconds_for(run) for _ in range(CALLS)] for run in runs] for _ in range(ROUNDS)]
    theirs, ours = 1e3 * np.min(times, axis=(0, 2))
    print(f"{name:24}{theirs:12.2f}{ours:10.2f}{theirs / ours:8.1f}", flush=True)


if __name__ == "__main__":
    print(f"{'':24}{'XLA:CPU ms':>12}{'Plait ms':>10}{'ratio':>8}")
    for name, layer in LAYERS.items():
        if any(fnmatch.fnmatch(name, pattern) for pattern in sys.argv[1:] or ["*"]):
            compare(name, layer)
