"""Train a transformer in four stages, each on its own device, with microbatches.

    PLAIT_DEVICES=cpu:4 JAX_PLATFORMS=plait,cpu python examples/pipeline.py
    JAX_PLATFORMS=plait,cpu mpirun -n 4 python examples/pipeline.py

With eight devices, each stage has two, and splits the rows of a microbatch between them.
"""

import argparse
import os
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from numpy.typing import NDArray

import plait

STAGES, HEADS, VOCABULARY = 4, 4, 32
SCHEDULES = {"gpipe": plait.gpipe, "1f1b": plait.one_f_one_b}

Weights = dict[str, Any]


class Size(NamedTuple):
    width: int = 64
    context: int = 32
    batch: int = 32


def make_weights(size: Size) -> list[Weights]:
    """A block for each stage. The first also embeds the tokens, and the last predicts them."""
    rng, width = np.random.default_rng(0), size.width

    def matrix(rows: int, columns: int) -> NDArray[np.float32]:
        return rng.normal(0, 0.5 * rows**-0.5, (rows, columns)).astype(np.float32)

    weights = [
        {
            "attention_gain": np.ones(width, np.float32),
            "qkv": matrix(width, 3 * width),
            "out": matrix(width, width),
            "mlp_gain": np.ones(width, np.float32),
            "up": matrix(width, 4 * width),
            "down": matrix(4 * width, width),
        }
        for _ in range(STAGES)
    ]
    weights[0] |= {"tokens": 10 * matrix(VOCABULARY, width), "places": matrix(size.context, width)}
    weights[-1] |= {"gain": np.ones(width, np.float32), "head": matrix(width, VOCABULARY)}
    return weights


def make_batch(size: Size, seed: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Each row counts in steps of its own, so the next token follows from the last two."""
    start, stride = np.random.default_rng(seed).integers(1, 8, (2, size.batch, 1))
    rows = ((start + stride * np.arange(size.context + 1)) % VOCABULARY).astype(np.int32)
    return rows[:, :-1], rows[:, 1:]


def layer_norm(x: Array, gain: Array) -> Array:
    centred = x - x.mean(-1, keepdims=True)
    return centred * lax.rsqrt((centred * centred).mean(-1, keepdims=True) + 1e-5) * gain


def block(w: Weights, x: Array) -> Array:
    projected = layer_norm(x, w["attention_gain"]) @ w["qkv"]
    query, key, value = (
        part.reshape(*x.shape[:2], HEADS, -1) for part in jnp.split(projected, 3, -1)
    )
    scores = jnp.einsum("bqhf,bkhf->bhqk", query, key) * query.shape[-1] ** -0.5
    shares = jax.nn.softmax(jnp.where(jnp.tri(x.shape[1], dtype=bool), scores, -1e30))
    x += jnp.einsum("bhqk,bkhf->bqhf", shares, value).reshape(x.shape) @ w["out"]
    return x + jax.nn.gelu(layer_norm(x, w["mlp_gain"]) @ w["up"]) @ w["down"]


def embed(w: Weights, tokens: Array) -> Array:
    return block(w, w["tokens"][tokens] + w["places"])


def predict(w: Weights, x: Array, labels: Array) -> Array:
    log_chances = jax.nn.log_softmax(layer_norm(block(w, x), w["gain"]) @ w["head"])
    return -jnp.take_along_axis(log_chances, labels[..., None], -1).mean()


PARTS: list[Callable[..., Array]] = [embed, block, block, predict]


def whole_loss(weights: list[Weights], x: Array, labels: Array) -> Array:
    """The same model on one device."""
    for part, w in zip(PARTS[:-1], weights, strict=False):
        x = part(w, x)
    return predict(weights[-1], x, labels)


def make_meshes(devices: list[Any]) -> list[Mesh]:
    if len(devices) % STAGES:
        raise SystemExit(f"{len(devices)} devices do not make {STAGES} stages\n\n{__doc__}")
    return [Mesh(own, "rows") for own in np.array(devices).reshape(STAGES, -1)]


def place(tree: Any, mesh: Mesh, spec: P) -> Any:
    """Each process keeps only its own shards, if it has any."""
    sharding = NamedSharding(mesh, spec)
    return jax.tree.map(
        lambda x: jax.make_array_from_callback(x.shape, sharding, x.__getitem__, x.dtype), tree
    )


def place_weights(weights: list[Weights], meshes: list[Mesh]) -> list[Weights]:
    return [place(w, mesh, P()) for w, mesh in zip(weights, meshes, strict=True)]


def place_batch(batch: tuple[Any, Any], meshes: list[Mesh]) -> tuple[Array, Array]:
    return place(batch[0], meshes[0], P("rows")), place(batch[1], meshes[-1], P("rows"))


def loss_and_gradients(meshes: list[Mesh], schedule: str, microbatches: int) -> Callable[..., Any]:
    stages = [plait.stage(part, mesh) for part, mesh in zip(PARTS, meshes, strict=True)]
    return SCHEDULES[schedule](stages, microbatches)


def training_step(differentiate: Callable[..., Any], **options: Any) -> plait.Pipeline:
    def step(weights: list[Weights], tokens: Array, labels: Array) -> tuple[list[Weights], Array]:
        loss, gradients = differentiate(weights, tokens, labels)
        # This is in no stage, so each weight is updated where it lives.
        return jax.tree.map(lambda w, g: w - 0.2 * g, weights, gradients), loss

    return plait.pipeline(step, donate_argnames="weights", **options)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--schedule", choices=SCHEDULES, default="1f1b")
    parser.add_argument("--microbatches", type=int, default=8)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--coordinator", default="127.0.0.1:29473", help="rank 0, under mpirun")
    options = parser.parse_args()
    if "OMPI_COMM_WORLD_SIZE" in os.environ:
        jax.distributed.initialize(
            options.coordinator,
            int(os.environ["OMPI_COMM_WORLD_SIZE"]),
            int(os.environ["OMPI_COMM_WORLD_RANK"]),
            cluster_detection_method="deactivate",
            coordinator_bind_address=options.coordinator,
        )
    else:
        os.environ.setdefault("PLAIT_DEVICES", f"cpu:{STAGES}")
    size, meshes = Size(), make_meshes(jax.devices())
    weights = place_weights(make_weights(size), meshes)
    step = training_step(loss_and_gradients(meshes, options.schedule, options.microbatches))
    report = plait.explain(step, weights, *place_batch(make_batch(size, 0), meshes))
    tells = jax.devices()[-1].process_index == jax.process_index()  # the loss is on the last stage
    if tells:
        print(
            f"{report.stage_runs} stage runs, {report.critical_path} on the critical path; "
            f"{report.transfers} transfers of {report.transfers_unmerged} arrays"
        )
    start = time.perf_counter()
    for done in range(1, options.steps + 1):
        weights, loss = step(weights, *place_batch(make_batch(size, done), meshes))
        if tells and (done == 1 or done % 10 == 0):
            value = float(loss.addressable_data(0))
            print(f"step {done:4}  loss {value:.4f}  {time.perf_counter() - start:6.2f} s")
    jax.block_until_ready(weights)


if __name__ == "__main__":
    main()
