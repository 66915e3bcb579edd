"""Time collectives and a sharded training step on Plait and on XLA:CPU.

Each measurement is a fresh process, or two under mpirun, where XLA uses gloo on loopback. The two
sides alternate, and each keeps its best median. A ratio above 1 is a win for Plait. Collectives
must give NumPy's answer, and a step XLA's loss.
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
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[1]
SIZES = [1 << 10, 16 << 10, 256 << 10, 4 << 20, 64 << 20]


class Case(NamedTuple):
    name: str
    call: Callable[[], Any]  # gives the array to wait for
    expected: Any = None  # the whole of that array, where NumPy can say


def join_processes(port: int) -> None:
    import jax
    from jaxlib import _jax

    _jax.make_gloo_tcp_collectives = functools.partial(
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


def collectives(only: str) -> Iterator[Case]:
    """Each on the inner axis of a square matrix of that many bytes, row-major at both ends."""
    import jax
    import numpy as np
    from jax import lax
    from jax.sharding import Mesh, NamedSharding
    from jax.sharding import PartitionSpec as P

    mesh, count = Mesh(np.array(jax.devices()), ("d",)), jax.device_count()
    kinds: dict[str, tuple[Callable[[Any], Any], int, P]] = {
        "all_gather": (lambda x: lax.all_gather(x, "d", axis=1, tiled=True), 1, P()),
        "all_reduce": (lambda x: lax.psum(x, "d"), count, P()),
        "reduce_scatter": (
            lambda x: lax.psum_scatter(x, "d", scatter_dimension=1, tiled=True),
            count,
            P(None, "d"),
        ),
    }
    for name, (body, copies, result) in kinds.items():
        run = jax.jit(
            jax.shard_map(body, mesh=mesh, in_specs=P(None, "d"), out_specs=result, check_vma=False)
        )
        for size in SIZES:
            label = f"{name} {size >> 20} MiB" if size >> 20 else f"{name} {size >> 10} KiB"
            if only not in label:
                continue
            side = math.isqrt(size // 4)
            whole = np.random.default_rng(size).integers(1000, size=(side, copies * side))
            whole = whole.astype(np.float32)
            x = jax.make_array_from_callback(
                whole.shape, NamedSharding(mesh, P(None, "d")), whole.__getitem__
            )
            expected = whole.reshape(side, copies, side).sum(1)
            yield Case(label, functools.partial(run, x), expected)


def steps(only: str) -> Iterator[Case]:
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
        if only in strategy:
            yield Case(strategy, trainer(strategy))


SUITES = {"collectives": collectives, "steps": steps}


def measure(case: Case, seconds: float) -> tuple[float, float]:
    """The median time, and the first result: a loss, or the number of elements that are wrong."""
    import jax
    import numpy as np
    from jax.experimental import multihost_utils

    def timed() -> float:
        start = time.perf_counter()
        jax.block_until_ready(case.call())
        return time.perf_counter() - start

    shard = case.call().addressable_shards[0]
    first = np.asarray(shard.data)
    outcome = first if case.expected is None else np.sum(first != case.expected[shard.index])
    # Every process must make the same number of calls.
    count = int(np.clip(seconds / min(timed() for _ in range(2)), 5, 2000))
    count = int(multihost_utils.broadcast_one_to_all(np.int32(count)))
    return statistics.median(timed() for _ in range(count)), float(outcome)


def work(options: argparse.Namespace) -> None:
    import jax

    if options.port:
        join_processes(options.port)
    assert jax.device_count() == options.devices
    results = {
        case.name: measure(case, options.seconds) for case in SUITES[options.suite](options.only)
    }
    if jax.process_index() == 0:
        print(json.dumps(results))


def run_side(options: argparse.Namespace, platform: str) -> dict[str, list[float]]:
    each = options.devices // options.processes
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
    parser.add_argument("--devices", type=int, default=2, help="in all")
    parser.add_argument("--processes", type=int, choices=[1, 2], default=1)
    parser.add_argument("--bind", default="none", help="mpirun's --bind-to, for both sides")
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
        ours, theirs = (min(sides[side][name][0] for sides in rounds) for side in (0, 1))
        outcomes = [[sides[side][name][1] for sides in rounds] for side in (0, 1)]
        right = outcomes[1][0] if options.suite == "steps" else 0
        if not all(math.isclose(outcome, right, rel_tol=1e-4) for outcome in outcomes[0]):
            sys.exit(f"{name}: Plait's result is wrong ({outcomes[0]}, and not {right})")
        note = "" if set(outcomes[1]) == {right} else "  XLA's result was wrong"
        print(f"{name:24}{ours * 1e6:12.1f}{theirs * 1e6:12.1f}{theirs / ours:8.2f}{note}")


if __name__ == "__main__":
    main()
