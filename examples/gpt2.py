"""Greedy text generation with GPT-2 (124M) and a KV cache, in plain JAX.

The first run downloads the weights, about 550 MB, from the Hugging Face hub.
"""

import argparse
import functools
import os
import sys
import time
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from huggingface_hub import hf_hub_download
from jax import Array, lax
from safetensors.numpy import load_file
from tokenizers import Tokenizer

MODEL = "openai-community/gpt2"
LAYERS, HEADS, HEAD_WIDTH, CONTEXT = 12, 12, 64, 1024

Weights = dict[str, Any]
Cache = tuple[Array, Array]  # one layer's keys and values, each [head, position, feature]


def layer_norm(weights: Weights, name: str, x: Array) -> Array:
    centred = x - x.mean(-1, keepdims=True)
    scaled = centred * lax.rsqrt((centred * centred).mean(-1, keepdims=True) + 1e-5)
    return scaled * weights[f"{name}.weight"] + weights[f"{name}.bias"]


def dense(weights: Weights, name: str, x: Array) -> Array:
    return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]


def attend(projected: Array, cache: Cache, start: Array) -> tuple[Array, Cache]:
    """Add the tokens from position `start` on to the cache, and let each see those up to it."""
    count = len(projected)
    query, key, value = projected.reshape(count, 3, HEADS, HEAD_WIDTH).transpose(1, 2, 0, 3)
    keys = lax.dynamic_update_slice_in_dim(cache[0], key, start, 1)
    values = lax.dynamic_update_slice_in_dim(cache[1], value, start, 1)
    scores = jnp.einsum("hqf,hkf->hqk", query, keys) * HEAD_WIDTH**-0.5
    visible = jnp.arange(keys.shape[1]) <= start + jnp.arange(count)[:, None]
    shares = jax.nn.softmax(jnp.where(visible, scores, -jnp.inf))
    return jnp.einsum("hqk,hkf->qhf", shares, values).reshape(count, -1), (keys, values)


@functools.partial(jax.jit, donate_argnames="caches")
def step(
    weights: Weights, caches: list[Cache], tokens: Array, start: Array
) -> tuple[list[Cache], Array, Array]:
    """Read a whole prompt or one token. Return the next call's caches, tokens and start."""
    places = lax.dynamic_slice_in_dim(weights["wpe.weight"], start, len(tokens))
    x = weights["wte.weight"][tokens] + places
    updated = []
    for layer, cache in enumerate(caches):
        block = f"h.{layer}"
        projected = dense(weights, f"{block}.attn.c_attn", layer_norm(weights, f"{block}.ln_1", x))
        attended, cache = attend(projected, cache, start)
        updated.append(cache)
        x += dense(weights, f"{block}.attn.c_proj", attended)
        hidden = dense(weights, f"{block}.mlp.c_fc", layer_norm(weights, f"{block}.ln_2", x))
        x += dense(weights, f"{block}.mlp.c_proj", jax.nn.gelu(hidden))
    logits = layer_norm(weights, "ln_f", x[-1:]) @ weights["wte.weight"].T
    return updated, logits.argmax(-1), start + len(tokens)


def generate(weights: Weights, prompt: list[int], count: int, device: Any) -> list[int]:
    empty = np.zeros((HEADS, len(prompt) + count, HEAD_WIDTH), np.float32)
    state = jax.device_put(([(empty, empty)] * LAYERS, np.array(prompt), np.int32(0)), device)
    generated = []
    for _ in range(count):
        state = step(weights, *state)
        generated.append(state[1].item())
    return generated


def run(weights: Weights, prompt: list[int], count: int, device: Any) -> list[int]:
    """Generate once to compile, then again for the clock."""
    weights = jax.block_until_ready(jax.device_put(weights, device))
    began = time.perf_counter()
    generate(weights, prompt, count, device)
    warmed = time.perf_counter()
    generated = generate(weights, prompt, count, device)
    rate = count / (time.perf_counter() - warmed)
    print(f"{device.platform}: {rate:.1f} tokens per second (first run {warmed - began:.1f} s)")
    return generated


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="The best way to learn how compilers work is")
    parser.add_argument("--tokens", type=int, default=50, help="how many tokens to generate")
    parser.add_argument(
        "--compare", action="store_true", help="run on Plait and XLA:CPU, and fail if they differ"
    )
    options = parser.parse_args()
    jax.config.update("jax_platforms", os.environ.get("JAX_PLATFORMS") or "plait,cpu")
    platforms = ["plait", "cpu"] if options.compare else [jax.default_backend()]
    devices = [jax.devices(platform)[0] for platform in platforms]

    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
    prompt = list(tokenizer.encode(options.prompt).ids)
    if not prompt or not 0 < options.tokens <= CONTEXT - len(prompt):
        parser.error(f"the prompt and the output need a token each, and at most {CONTEXT} in all")
    stored = load_file(hf_hub_download(MODEL, "model.safetensors"))
    # Beside its weights, the file has each layer's causal mask.
    weights = {name: value for name, value in stored.items() if not name.endswith(".attn.bias")}

    outputs = []
    for device in devices:
        outputs.append(run(weights, prompt, options.tokens, device))
        print(tokenizer.decode(prompt + outputs[-1]), end="\n\n")
    if options.compare:
        if outputs[0] != outputs[1]:
            sys.exit("Plait and XLA:CPU generated different tokens")
        print(f"Plait and XLA:CPU generated the same {options.tokens} tokens")


if __name__ == "__main__":
    main()
