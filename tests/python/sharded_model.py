"""A transformer's training step under each kind of parallelism. Only the shardings differ.

Every process builds the same arrays and keeps its own shards, so this runs under mpirun too.
"""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

STRATEGIES = ["data", "tensor", "sequence", "fully_sharded"]

# The axis of each weight that tensor parallelism splits: the heads, or the hidden features.
TENSOR_AXES = {"query": 1, "key": 1, "value": 1, "mix": 0, "up": 1, "up_bias": 0, "down": 0}


@dataclasses.dataclass(frozen=True)
class Size:
    layers: int = 2
    batch: int = 8
    length: int = 16
    width: int = 32
    heads: int = 4
    vocabulary: int = 64


def initial_weights(size):
    random = np.random.default_rng(0)
    width, head = size.width, size.width // size.heads

    def normal(scale, *shape):
        return (random.standard_normal(shape) * scale).astype(np.float32)

    def layer():
        return {
            **{n: normal(width**-0.5, width, size.heads, head) for n in ("query", "key", "value")},
            **{n: 1 + normal(0.1, width) for n in ("attention_scale", "hidden_scale")},
            "mix": normal(width**-0.5, size.heads, head, width),
            "mix_bias": normal(0.1, width),
            "up": normal(width**-0.5, width, 4 * width),
            "up_bias": normal(0.1, 4 * width),
            "down": normal(0.5 * width**-0.5, 4 * width, width),
            "down_bias": normal(0.1, width),
        }

    return {
        "embedding": normal(1, size.vocabulary, width),
        "position": normal(0.1, size.length, width),
        "layers": [layer() for _ in range(size.layers)],
        "output": normal(width**-0.5, width, size.vocabulary),
    }


def normalised(x, scale):
    x = x - x.mean(-1, keepdims=True)
    return x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-5) * scale


def block(w, x):
    h = normalised(x, w["attention_scale"])
    query, key, value = (jnp.einsum("btd,dnh->btnh", h, w[n]) for n in ("query", "key", "value"))
    scores = jnp.einsum("btnh,bsnh->bnts", query, key) * query.shape[-1] ** -0.5
    is_past = jnp.tril(jnp.ones(scores.shape[-2:], bool))
    attention = jax.nn.softmax(jnp.where(is_past, scores, -1e30))
    heads = jnp.einsum("bnts,bsnh->btnh", attention, value)
    x = x + (jnp.einsum("btnh,nhd->btd", heads, w["mix"]) + w["mix_bias"])
    hidden = jax.nn.gelu(normalised(x, w["hidden_scale"]) @ w["up"] + w["up_bias"])
    return x + (hidden @ w["down"] + w["down_bias"])


def loss_of(weights, tokens, targets, place):
    x = place(weights["embedding"][tokens] + weights["position"])
    for layer in weights["layers"]:
        x = place(block(layer, x))
    log_odds = jax.nn.log_softmax(x @ weights["output"])
    return -jnp.take_along_axis(log_odds, targets[..., None], -1).mean()


def adam(state, gradients):
    weights, first, second = state
    first = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, first, gradients)
    second = jax.tree.map(lambda v, g: 0.99 * v + 0.01 * g * g, second, gradients)
    update = jax.tree.map(lambda m, v: m / (jnp.sqrt(v) + 1e-4), first, second)
    return jax.tree.map(lambda w, u: w - 1e-3 * u, weights, update), first, second


def weight_spec(strategy, name):
    if strategy == "fully_sharded":
        return P("x")
    if strategy == "tensor" and name in TENSOR_AXES:
        return P(*[None] * TENSOR_AXES[name], "x")
    return P()


def batch_spec(strategy):
    return {"tensor": P(), "sequence": P(None, "x")}.get(strategy, P("x"))


def place_array(array, sharding):
    return jax.make_array_from_callback(array.shape, sharding, lambda index: array[index])


def training(strategy, devices, size=Size(), place=place_array):
    """Gives `step`, `state` and `batch`, for `state, loss = step(state, *batch)`."""
    mesh = Mesh(np.array(devices), ("x",))
    weights = initial_weights(size)
    shardings = jax.tree.map_with_path(
        lambda path, _: NamedSharding(mesh, weight_spec(strategy, path[-1].key)), weights
    )
    activations = NamedSharding(mesh, batch_spec(strategy))

    def constrain(x):
        return jax.lax.with_sharding_constraint(x, activations)

    def step(state, tokens, targets):
        loss, gradients = jax.value_and_grad(loss_of)(state[0], tokens, targets, constrain)
        return adam(state, gradients), loss

    zeros = jax.tree.map(np.zeros_like, weights)
    state = tuple(jax.tree.map(place, part, shardings) for part in (weights, zeros, zeros))
    shape = (2, size.batch, size.length)
    text = np.random.default_rng(1).integers(size.vocabulary, size=shape, dtype=np.int32)
    results = (shardings,) * 3, NamedSharding(mesh, P())
    step = jax.jit(step, out_shardings=results, donate_argnums=0)
    return step, state, tuple(place(part, activations) for part in text)
