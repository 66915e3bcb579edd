"""Train a small character-level transformer on Plait, then on XLA:CPU, with the same JAX code."""

import argparse
import functools
import statistics
import time
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import NDArray
from tqdm import tqdm

LAYERS, WIDTH, HEADS, CONTEXT, BATCH = 2, 128, 4, 64, 16
ALPHABET = " .abcdefghijklmnopqrstuvwxyz"
LEARNING_RATE, WARM_UP_STEPS = 3e-3, 20

Weights = dict[str, Any]


class State(NamedTuple):
    weights: Weights
    mean: Weights  # AdamW's running moments of the gradient
    mean_square: Weights
    steps: Any


class Outcome(NamedTuple):
    weights: Weights
    loss: float
    step_seconds: float
    first_step_seconds: float


def make_text(rng: np.random.Generator, sentences: int) -> str:
    phrases = [
        ["the weaver", "a sailor", "my neighbour", "the old clock", "every sparrow", "her cat"],
        ["mends", "counts", "carries", "forgets", "paints", "borrows"],
        ["three ropes", "a blue kite", "the morning bread", "seven lanterns", "some letters"],
        ["by the river", "before dawn", "in the attic", "without a word", "on market day"],
    ]
    return "".join(" ".join(map(rng.choice, phrases)) + ". " for _ in range(sentences))


def encode(text: str) -> NDArray[np.int32]:
    return np.array([ALPHABET.index(character) for character in text], np.int32)


def make_weights(rng: np.random.Generator) -> Weights:
    def matrix(rows: int, columns: int) -> NDArray[np.float32]:
        return rng.normal(0, 0.04, (rows, columns)).astype(np.float32)

    def block() -> Weights:
        return {
            "attention_gain": np.ones(WIDTH, np.float32),
            "qkv": matrix(WIDTH, 3 * WIDTH),
            "out": matrix(WIDTH, WIDTH),
            "mlp_gain": np.ones(WIDTH, np.float32),
            "up": matrix(WIDTH, 4 * WIDTH),
            "down": matrix(4 * WIDTH, WIDTH),
        }

    return {
        "characters": matrix(len(ALPHABET), WIDTH),
        "places": matrix(CONTEXT, WIDTH),
        "blocks": [block() for _ in range(LAYERS)],
        "gain": np.ones(WIDTH, np.float32),
    }


def layer_norm(x: Array, gain: Array) -> Array:
    centred = x - x.mean(-1, keepdims=True)
    return centred * lax.rsqrt((centred * centred).mean(-1, keepdims=True) + 1e-5) * gain


def attend(projected: Array) -> Array:
    query, key, value = (
        part.reshape(-1, CONTEXT, HEADS, WIDTH // HEADS) for part in jnp.split(projected, 3, -1)
    )
    scores = jnp.einsum("bqhf,bkhf->bhqk", query, key) * (WIDTH // HEADS) ** -0.5
    shares = jax.nn.softmax(jnp.where(jnp.tri(CONTEXT, dtype=bool), scores, -1e30))
    return jnp.einsum("bhqk,bkhf->bqhf", shares, value).reshape(-1, CONTEXT, WIDTH)


def logits(weights: Weights, characters: Array) -> Array:
    x = weights["characters"][characters] + weights["places"]
    for block in weights["blocks"]:
        x += attend(layer_norm(x, block["attention_gain"]) @ block["qkv"]) @ block["out"]
        x += jax.nn.gelu(layer_norm(x, block["mlp_gain"]) @ block["up"]) @ block["down"]
    return layer_norm(x, weights["gain"]) @ weights["characters"].T


def loss(weights: Weights, batch: Array) -> Array:
    log_chances = jax.nn.log_softmax(logits(weights, batch[:, :-1]))
    return -jnp.take_along_axis(log_chances, batch[:, 1:, None], -1).mean()


@functools.partial(jax.jit, donate_argnames="state")
def train_step(state: State, batch: Array) -> tuple[State, Array]:
    value, gradient = jax.value_and_grad(loss)(state.weights, batch)
    steps = state.steps + 1
    mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, state.mean, gradient)
    mean_square = jax.tree.map(lambda s, g: 0.99 * s + 0.01 * g * g, state.mean_square, gradient)
    rate = LEARNING_RATE * jnp.minimum(steps / WARM_UP_STEPS, 1)
    unbias = jnp.sqrt(1 - 0.99**steps) / (1 - 0.9**steps)

    def update(weight: Array, m: Array, s: Array) -> Array:
        return weight - rate * (m * unbias / (jnp.sqrt(s) + 1e-8) + 0.01 * weight)

    weights = jax.tree.map(update, state.weights, mean, mean_square)
    return State(weights, mean, mean_square, steps), value


def train(name: str, device: Any, weights: Weights, batches: NDArray[np.int32]) -> Outcome:
    zeros = jax.tree.map(np.zeros_like, weights)
    state = jax.device_put(State(weights, zeros, zeros, np.float32(0)), device)
    seconds, losses = [], []
    progress = tqdm(batches, f"{name:8}", unit="step")
    for batch in progress:
        began = time.perf_counter()
        state, value = jax.block_until_ready(train_step(state, batch))
        seconds.append(time.perf_counter() - began)
        losses.append(value.item())
        progress.set_postfix_str(f"loss {losses[-1]:.3f}", refresh=False)
    return Outcome(state.weights, losses[-1], statistics.median(seconds), seconds[0])


@jax.jit
def likeliest_next(weights: Weights, window: Array) -> Array:
    return logits(weights, window[None])[0, -1].argmax()


def continue_text(weights: Weights, text: str, count: int) -> str:
    for _ in range(count):
        text += ALPHABET[likeliest_next(weights, encode(text[-CONTEXT:])).item()]
    return text[-count:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=200)
    steps = parser.parse_args().steps
    if steps < 1:
        parser.error("--steps must be at least 1")
    jax.config.update("jax_platforms", "plait,cpu")

    rng = np.random.default_rng(0)
    text = make_text(rng, 2000)
    starts = rng.integers(0, len(text) - CONTEXT, (steps, BATCH, 1))
    batches = encode(text)[starts + np.arange(CONTEXT + 1)]
    weights = make_weights(rng)
    size = sum(leaf.size for leaf in jax.tree.leaves(weights))
    print(f"Training {size:,} weights for {steps} steps of {BATCH * CONTEXT} characters")

    ours = train("Plait", jax.devices("plait")[0], weights, batches)
    theirs = train("XLA:CPU", jax.devices("cpu")[0], weights, batches)
    opening = text[: text.index(". ", CONTEXT) + 2]
    print(f"\nThe model writes: {continue_text(ours.weights, opening, 80)}\n")
    print(f"{'':8}{'loss':>8}{'first step':>13}{'median step':>14}")
    for name, outcome in ("Plait", ours), ("XLA:CPU", theirs):
        first, median = outcome.first_step_seconds, outcome.step_seconds * 1e3
        print(f"{name:8}{outcome.loss:8.3f}{first:11.2f} s{median:11.1f} ms")


if __name__ == "__main__":
    main()
