"""Times the standard workloads on a CUDA device beside JAX's own back end, and compares results.

Bandwidth is the bytes of a program's arguments and results over its time. Products run at the
highest precision on both sides, since TF32 would hide a wrong number.
"""

import argparse
import fnmatch
import multiprocessing
import os
import statistics
import sys

from measure import disagreement, measure_jax
from programs import WORKLOADS
from run import apart

STANDARD = ["fusion/*", "index/*", "loop/*", "matmul/*", "model/*"]


def compare(name: str, peer: str, seconds: float) -> float:
    theirs = apart(measure_jax, name, peer, seconds, {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"})
    ours = apart(measure_jax, name, "plait", seconds, {"PLAIT_DEVICES": "cuda"})
    problem = disagreement(ours, theirs, WORKLOADS[name].tolerance)
    if problem:
        raise ArithmeticError(problem)
    speed = theirs.seconds / ours.seconds
    times = f"{theirs.seconds * 1e3:10.3f}{ours.seconds * 1e3:10.3f}"
    print(f"{name:32}{times}{speed:8.2f}{ours.traffic / ours.seconds / 1e9:10.0f}", flush=True)
    return speed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=STANDARD, help="names, with * as a wildcard")
    parser.add_argument("--peer", default="cuda", help="the JAX platform to compare with")
    parser.add_argument("--seconds", type=float, default=0.3, help="of timing in each process")
    parser.add_argument("--need", type=float, default=0, help="the least mean speed of fusion/*")
    options = parser.parse_args()
    names = [n for n in WORKLOADS if any(fnmatch.fnmatch(n, p) for p in options.patterns)]
    os.environ["JAX_DEFAULT_MATMUL_PRECISION"] = "highest"
    multiprocessing.set_forkserver_preload(["measure"])

    print(f"{'workload':32}{'peer ms':>10}{'ours ms':>10}{'speed':>8}{'GB/s':>10}")
    speeds = {}
    for name in names:
        try:
            speeds[name] = compare(name, options.peer, options.seconds)
        except Exception as error:
            print(f"{name:32}FAILED: {error}", flush=True)
    fusions = [speed for name, speed in speeds.items() if name.startswith("fusion/")]
    mean = statistics.geometric_mean(fusions) if fusions else 0
    print(
        f"{len(speeds)} of {len(names)} agree; fusion/* runs at {mean:.2f} times the peer's speed"
    )
    return int(not names or len(speeds) < len(names) or mean < options.need)


if __name__ == "__main__":
    sys.exit(main())
