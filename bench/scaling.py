"""How Plait's costs grow with a program's size, fall with threads, and rise on a busy machine."""

import argparse
import contextlib
import dataclasses
import functools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator

import jax
import jax.numpy as jnp
import report
from measure import Measurement, measure_jax
from programs import WORKLOADS, reports, standard
from programs.registry import Program, add, normal
from run import apart, best

COMPUTE_BOUND = [
    "matmul/square",
    "matmul/attention",
    "fusion/pairwise_forces",
    "index/random_normal",
]


def trips(count: int) -> Program:
    fn, (w, u, _) = standard.gru()
    return fn, (w, u, normal(count, 4, 16))


def elements(rows: int) -> Program:
    return lambda x: jnp.sort(jnp.cumsum(jax.nn.softmax(x), 0)), (normal(rows, 1000),)


GROWING = {
    "layers": (reports.deep_stack, 100),
    "terms": (reports.many_terms, 30),
    "trips": (trips, 1000),
    "elements": (elements, 500),
}
for _name, (_build, _size) in GROWING.items():
    for _factor in 1, 10:
        add(f"{_name}/{_factor}", functools.partial(_build, _factor * _size))


def on_plait(name: str, rounds: int, **environment: str) -> Measurement:
    measurements = []
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as cache:
            settings = {"PLAIT_CACHE_DIR": cache, **environment}
            measurements.append(apart(measure_named, name, settings))
    return dataclasses.replace(best(measurements), values=measurements[0].values)


def measure_named(name: str, environment: dict[str, str]) -> Measurement:
    """A child that unpickles this function imports this file, and so knows its programs."""
    return measure_jax(name, "plait", 0.3, environment)


def growth(rounds: int) -> str:
    lines = []
    for name, (_, size) in GROWING.items():
        small, large = (on_plait(f"{name}/{factor}", rounds) for factor in (1, 10))
        costs = "compile_seconds", "seconds", "peak_bytes"
        ratios = [report.figure(getattr(large, cost) / getattr(small, cost)) for cost in costs]
        lines.append([f"{name}, from {size:,}", *ratios])
    return report.table(["Ten times the", "Compile time", "Run time", "Memory"], lines)


def threads(rounds: int) -> str:
    lines = []
    for name in COMPUTE_BOUND:
        one, two = (on_plait(name, rounds, PLAIT_THREADS=count) for count in "12")
        is_equal = all(
            a.tobytes() == b.tobytes() for a, b in zip(one.values, two.values, strict=True)
        )
        lines.append(
            [f"`{name}`", report.figure(one.seconds / two.seconds), "yes" if is_equal else "NO"]
        )
    return report.table(["Program", "Two threads over one", "Equal bits"], lines)


@contextlib.contextmanager
def every_core_busy() -> Iterator[None]:
    cores = os.sched_getaffinity(0)
    hogs = [subprocess.Popen([sys.executable, "-Sc", "while True: pass"]) for _ in cores]
    try:
        for hog, core in zip(hogs, cores, strict=True):
            os.sched_setaffinity(hog.pid, {core})
        yield
    finally:
        for hog in hogs:
            hog.kill()
            hog.wait()


def mean_seconds(call: Callable[[], None], budget: float) -> float:
    """A median would show only whether most calls fit in one time slice."""
    start, calls = time.perf_counter(), 0
    while time.perf_counter() - start < budget:
        call()
        calls += 1
    return (time.perf_counter() - start) / calls


def slowdown(name: str, rounds: int) -> float:
    """Runs in a child. Idle and busy spells alternate, since the machine's own speed drifts."""
    jax.config.update("jax_platforms", "cpu,plait")
    fn, args = WORKLOADS[name].build()
    jitted, args = jax.jit(fn), jax.device_put(args, jax.devices("plait")[0])

    def call() -> None:
        jax.block_until_ready(jitted(*args))

    call()
    ratios = []
    for _ in range(rounds):
        idle = mean_seconds(call, 0.2)
        with every_core_busy():
            ratios.append(mean_seconds(call, 0.4) / idle)
    return statistics.median(ratios)


def contention(rounds: int) -> str:
    names = [
        n for n in WORKLOADS if n.split("/")[0] in ("fusion", "loop", "index", "matmul", "model")
    ]
    ratios = sorted(((apart(slowdown, name, rounds), name) for name in names), reverse=True)
    return report.table(
        ["Program", "Slowdown"], [[f"`{name}`", report.figure(ratio)] for ratio, name in ratios]
    )


def main() -> None:
    parts = {"growth": growth, "threads": threads, "contention": contention}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print(parts[options.part](options.rounds))


if __name__ == "__main__":
    main()
