"""Time collectives and a sharded training step on two devices, on Plait and on XLA:CPU.

Each measurement is a fresh process, or two under mpirun, where XLA uses gloo on loopback. The two
sides alternate, and each keeps its best median. A ratio above 1 is a win for Plait. The results of
the two sides must agree.
"""

import argparse
import functools
import json
import math
import os
import runpy
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
SIZES = [1 << 10, 16 << 10, 256 << 10, 4 << 20, 64 << 20]

Case = tuple[str, Callable[[], Any]]  # a name, and a call that gives the arrays to wait for


def join_processes(port: int) -> None:
    import jax
    from jaxlib import _jax

    _jax.make_gloo_tcp_collectives = functools.partial(  # type: ignore[assignment]
        _jax.make_gloo_tcp_collectives, hostname="127.0.0.1"
    )
    address = f"127.0.0.1:{port}"
    jax.distributed.initialize(
        address,
        int(os.environ["OMPI_COMM_WORLD_SIZE"]),
        int(os.environ["OMPI_COMM_WORLD_RANK"]),
        cluster_detection_method="deactivate",
        coordinator_bind_address=address,
    )


def collectives() -> Iterator[Case]:
    """Each on the inner axis of a square matrix of that many bytes, row-major at both ends."""
    import jax
    import numpy as np
    from jax import lax
    from jax.sharding import Mesh, NamedSharding
    from jax.sharding import PartitionSpec as P

    mesh = Mesh(np.array(jax.devices()), ("d",))
    kinds: dict[str, tuple[Callable[[Any], Any], int, P]] = {
        "all_gather": (lambda x: lax.all_gather(x, "d", axis=1, tiled=True), 1, P()),
        "all_reduce": (lambda x: lax.psum(x, "d"), 2, P()),
        "reduce_scatter": (
            lambda x: lax.psum_scatter(x, "d", scatter_dimension=1, tiled=True),
            2,
            P(None, "d"),
        ),
    }
    for name, (body, copies, result) in kinds.items():
        run = jax.jit(
            jax.shard_map(body, mesh=mesh, in_specs=P(None, "d"), out_specs=result, check_vma=False)
        )
        for size in SIZES:
            side = math.isqrt(size // 4)
            whole = np.random.default_rng(size).random((side, copies * side), np.float32)
            x = jax.make_array_from_callback(
                whole.shape, NamedSharding(mesh, P(None, "d")), whole.__getitem__
            )
            label = f"{size >> 20} MiB" if size >> 20 else f"{size >> 10} KiB"
            yield f"{name} {label}", functools.partial(run, x)


def steps() -> Iterator[Case]:
    """The tests' transformer, larger: forward, backward and Adam, with the state donated."""
    import jax

    model = runpy.run_path(str(ROOT / "tests/python/sharded_model.py"))
    size = model["Size"](layers=2, batch=8, length=128, width=256, heads=4, vocabulary=1024)

    def trainer(strategy: str) -> Callable[[], Any]:
        step, state, batch = model["training"](strategy, jax.devices(), size)

        def train() -> Any:
            nonlocal state
            state, loss = step(state, *batch)
            return loss

        return train

    for strategy in model["STRATEGIES"]:
        yield strategy, trainer(strategy)


SUITES = {"collectives": collectives, "steps": steps}


def measure(call: Callable[[], Any], seconds: float) -> tuple[float, float]:
    """The median time, and a number that stands for the first result."""
    import jax
    import numpy as np
    from jax.experimental import multihost_utils

    def timed() -> float:
        start = time.perf_counter()
        jax.block_until_ready(call())
        return time.perf_counter() - start

    first = np.asarray(jax.tree.leaves(call())[-1].addressable_data(0), np.float64).ravel()
    digest = float(first @ np.cos(np.arange(first.size)) + np.abs(first).mean())
    # Every process must make the same number of calls.
    count = int(np.clip(seconds / min(timed() for _ in range(2)), 5, 2000))
    count = int(multihost_utils.broadcast_one_to_all(np.int32(count)))
    return statistics.median(timed() for _ in range(count)), digest


def work(options: argparse.Namespace) -> None:
    import jax

    if options.port:
        join_processes(options.port)
    assert jax.device_count() == 2
    results = {
        name: measure(call, options.seconds)
        for name, call in SUITES[options.suite]()
        if options.only in name
    }
    if jax.process_index() == 0:
        print(json.dumps(results))


def run_side(options: argparse.Namespace, platform: str) -> dict[str, list[float]]:
    each = 2 // options.processes
    command = [sys.executable, __file__, *sys.argv[1:], "--worker"]
    if options.processes > 1:
        with socket.create_server(("127.0.0.1", 0)) as free:
            command += ["--port", str(free.getsockname()[1])]
        launcher = [str(ROOT / "scripts/mpirun_here.sh"), "-n", "2", "--bind-to", options.bind]
        command = launcher + command
    environment = os.environ | {
        "JAX_PLATFORMS": platform,
        "JAX_NUM_CPU_DEVICES": str(each),
        "PLAIT_DEVICES": f"cpu:{each}",
    }
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(next(line for line in done.stdout.splitlines() if line.startswith("{")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("--processes", type=int, choices=[1, 2], default=1)
    parser.add_argument("--bind", default="core", help="mpirun's --bind-to, for both sides")
    parser.add_argument("--only", default="", help="a part of the names of the cases to run")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.2, help="for each case in each round")
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--port", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        return work(options)

    rounds = [[run_side(options, side) for side in ("plait", "cpu")] for _ in range(options.rounds)]
    print(f"{'':24}{'Plait us':>12}{'XLA us':>12}{'ratio':>8}")
    for name in rounds[0][0]:
        (ours, our_digest), (theirs, their_digest) = (
            min(sides[side][name] for sides in rounds) for side in (0, 1)
        )
        if not math.isclose(our_digest, their_digest, rel_tol=1e-3):
            sys.exit(f"{name}: the results differ ({our_digest} and {their_digest})")
        print(f"{name:24}{ours * 1e6:12.1f}{theirs * 1e6:12.1f}{theirs / ours:8.2f}")


if __name__ == "__main__":
    main()
