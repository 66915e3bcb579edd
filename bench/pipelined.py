"""Time a pipelined training step on four devices: on Plait with merging on and off, and as
separate `jit`s with `device_put` on XLA:CPU. A ratio above 1 is a win for Plait.

Both sides run the example's model under 1F1B, and must give the same loss. Each microbatch carries
three small arrays that all stages use, as masks and positions are. With --messages, four ranks run
one step under Open MPI's own monitoring, which counts what they send.
"""

import argparse
import os
import re
import runpy
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

os.environ.setdefault("JAX_PLATFORMS", "plait,cpu")
os.environ.setdefault("PLAIT_DEVICES", "cpu:4")
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "4")

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

import plait

ROOT = Path(__file__).resolve().parents[1]
EXAMPLE = runpy.run_path(str(ROOT / "examples/pipeline.py"))
SIZES = {"small": (64, 32, 32), "medium": (128, 64, 32), "large": (256, 128, 32)}
STAGES, MICROBATCHES = 4, 8

Call = Callable[..., Any]


def part(at: int, w: Any, x: Any, shared: Any, labels: Any) -> Any:
    x = x if at else w["tokens"][x] + w["places"]
    x = (x * shared["scale"] + shared["shift"]) * shared["mask"]
    return EXAMPLE["predict" if labels else "block"](w, x, *labels)


def forwards(at: int) -> Call:
    def run(w: Any, x: Any, shared: Any, labels: Any) -> Any:
        if at == 0:
            return jax.vjp(lambda w: part(0, w, x, shared, labels), w)
        return jax.vjp(lambda w, x: part(at, w, x, shared, labels), w, x)

    return run


def backwards(pullback: Any, cotangent: Any, total: Any) -> Any:
    own, *earlier = pullback(cotangent)
    return jax.tree.map(jnp.add, total, own), earlier


def zeros(w: Any) -> Any:
    return jax.tree.map(jnp.zeros_like, w)


def update(w: Any, gradients: Any) -> Any:
    return jax.tree.map(lambda w, g: w - 0.01 * g, w, gradients)


def make_step(on_stage: Callable[[Call, int], Call], send: Callable[[Any, int], Any]) -> Call:
    """One program for both sides. They differ in what a stage is, and in how values get there."""
    ahead = [on_stage(forwards(at), at) for at in range(STAGES)]
    back, start, finish = (
        [on_stage(fn, at) for at in range(STAGES)] for fn in (backwards, zeros, update)
    )

    def step(weights: Any, batches: Any, share: Any) -> Any:
        totals = [start[at](weights[at]) for at in range(STAGES)]
        values = {(0, index): (x, shared) for index, (x, shared, _) in enumerate(batches)}
        pullbacks, cotangents, loss = {}, {}, None
        for tick in range(2 * (MICROBATCHES + STAGES - 1)):
            for at in range(STAGES):
                index, is_odd = divmod(tick - at, 2)
                if not is_odd and 0 <= index < MICROBATCHES:
                    x, shared = values.pop((at, index))
                    labels = (batches[index][2],) if at == STAGES - 1 else ()
                    y, pullbacks[at, index] = ahead[at](weights[at], x, shared, labels)
                    if labels:
                        loss, cotangents[at, index] = y, share
                    else:
                        values[at + 1, index] = send((y, shared), at + 1)
                index -= STAGES - 1 - at
                if is_odd and 0 <= index < MICROBATCHES:
                    saved = pullbacks.pop((at, index)), cotangents.pop((at, index))
                    totals[at], earlier = back[at](*saved, totals[at])
                    if at:
                        cotangents[at - 1, index] = send(earlier[0], at - 1)
        return [finish[at](weights[at], totals[at]) for at in range(STAGES)], loss

    return step


def plait_step(meshes: list[Mesh], **options: Any) -> plait.Pipeline:
    def on_stage(fn: Call, at: int) -> Call:
        return plait.Stage(fn, meshes[at], fn.__name__, places_forwarded=False)

    return plait.pipeline(make_step(on_stage, lambda x, at: x), donate_argnums=0, **options)


def xla_step(meshes: list[Mesh]) -> Call:
    """The weights are not given back with the residuals, which would copy them each time."""
    shardings = [NamedSharding(mesh, P()) for mesh in meshes]

    def on_stage(fn: Call, at: int) -> Call:
        if fn is backwards:
            return jax.jit(fn, donate_argnums=2)
        if fn in (zeros, update):
            return jax.jit(fn, out_shardings=shardings[at], donate_argnums=[0][: fn is update])
        forwarded: dict[int, int] = {}

        @jax.jit
        def own_residuals(*args: Any) -> Any:
            given = {id(x): place for place, x in enumerate(jax.tree.leaves(args))}
            leaves, tree = jax.tree.flatten(fn(*args))
            forwarded.update({at: given[id(y)] for at, y in enumerate(leaves) if id(y) in given})
            trees.append(tree)
            return [None if id(y) in given else y for y in leaves]

        def run(*args: Any) -> Any:
            leaves, given = own_residuals(*args), jax.tree.leaves(args)
            for place, source in forwarded.items():
                leaves[place] = given[source]
            return trees[0].unflatten(leaves)

        trees: list[Any] = []
        return run

    return make_step(on_stage, lambda x, at: jax.device_put(x, shardings[at]))


def make_arguments(name: str, meshes: list[Mesh]) -> list[Any]:
    size, place = EXAMPLE["Size"](*SIZES[name]), EXAMPLE["place"]
    rng = np.random.default_rng(0)

    def shared() -> Any:
        shapes = {"scale": (size.width,), "shift": (size.width,), "mask": (size.context, 1)}
        return {key: rng.uniform(0.9, 1.1, dims).astype(np.float32) for key, dims in shapes.items()}

    rows = (np.split(array, MICROBATCHES) for array in EXAMPLE["make_batch"](size, 0))
    batches = [
        (*place((x, shared()), meshes[0], P()), place(labels, meshes[-1], P()))
        for x, labels in zip(*rows, strict=True)
    ]
    share = place(np.array(1 / MICROBATCHES, np.float32), meshes[-1], P())
    return [EXAMPLE["place_weights"](EXAMPLE["make_weights"](size), meshes), batches, share]


def timer(step: Call, arguments: list[Any]) -> tuple[Callable[[], float], float]:
    """Gives a function that times one more step, and the loss of the second."""

    def timed() -> float:
        start = time.perf_counter()
        arguments[0], losses[0] = jax.block_until_ready(step(*arguments))
        return time.perf_counter() - start

    losses = [0.0]
    timed(), timed()
    return timed, float(losses[0])


def compare(name: str, rounds: int) -> None:
    ours, theirs = (EXAMPLE["make_meshes"](jax.devices(side)) for side in ("plait", "cpu"))
    steps = [plait_step(ours), plait_step(ours, merge_bytes=0)]
    counts = [plait.explain(step, *make_arguments(name, ours)).transfers for step in steps]
    sides = [timer(step, make_arguments(name, ours)) for step in steps]
    sides.append(timer(xla_step(theirs), make_arguments(name, theirs)))
    if not np.allclose([loss for _, loss in sides], sides[-1][1], 1e-4):
        sys.exit(f"{name}: the losses differ: {[loss for _, loss in sides]}")
    times = [[min(timed(), timed()) for timed, _ in sides] for _ in range(rounds)]
    merged, unmerged, xla = (1e3 * statistics.median(side) for side in zip(*times, strict=True))
    print(
        f"{name:8}{counts[0]:10}{counts[1]:10}{merged:11.1f}{unmerged:13.1f}{xla:9.1f}"
        f"{xla / merged:7.2f}",
        flush=True,
    )


def run_as_rank(port: int, merge_bytes: int) -> None:
    address = f"127.0.0.1:{port}"
    jax.distributed.initialize(
        address,
        STAGES,
        int(os.environ["OMPI_COMM_WORLD_RANK"]),
        cluster_detection_method="deactivate",
        coordinator_bind_address=address,
    )
    meshes = EXAMPLE["make_meshes"](jax.devices())
    step, arguments = plait_step(meshes, merge_bytes=merge_bytes), make_arguments("small", meshes)
    jax.block_until_ready(step(*arguments))


def count_messages(merge_bytes: int) -> int:
    """Those that the program sent itself, and not MPI's collectives at the start."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        monitoring = {"enable": "2", "enable_output": "3", "filename": f"{folder}/sent"}
        command = [
            str(ROOT / "scripts/mpirun_here.sh"),
            "-n",
            "4",
            "--mca",
            "pml",
            "ob1,monitoring",
        ]
        for key, value in monitoring.items():
            command += ["--mca", f"pml_monitoring_{key}", value]
        command += [sys.executable, __file__, "--rank", str(port), str(merge_bytes)]
        environment = os.environ | {"JAX_PLATFORMS": "plait", "PLAIT_DEVICES": "cpu"}
        subprocess.run(command, env=environment, check=True)
        text = "".join(path.read_text() for path in Path(folder).iterdir())
    return sum(map(int, re.findall(r"^E\t.*\t(\d+) msgs sent", text, re.MULTILINE)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=list(SIZES))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--messages", action="store_true")
    parser.add_argument("--rank", type=int, nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.rank:
        run_as_rank(*options.rank)
    elif options.messages:
        print(f"MPI messages: {count_messages(16 << 20)} merged, {count_messages(0)} unmerged")
    else:
        print(f"{'':8} transfers  unmerged  merged ms  unmerged ms   XLA ms  ratio")
        for name in options.sizes:
            compare(name, options.rounds)


if __name__ == "__main__":
    main()
