"""Measures how long after a Ctrl-C Python has its exception, and the device is free again."""

import argparse
import functools
import os
import signal
import statistics
import tempfile
import threading
import time
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

Work = Callable[[], object]


def endless(size: int) -> Work:
    """A small loop is one kernel, and a large one launches a kernel on each trip."""

    def spin(x: jax.Array) -> jax.Array:
        return jax.lax.while_loop(lambda x: x[0, 0] < 2, lambda x: jnp.tanh(x @ x), x)

    x = np.ones((size, size), np.float32)
    compiled = jax.jit(spin).lower(x).compile()
    return lambda: compiled(x).block_until_ready()


def long_compile(layers: int) -> Work:
    """Each layer has a kernel of its own. Hundreds are mostly the C compiler's work, and thousands
    keep Plait's passes busy first."""

    def model(x: jax.Array) -> jax.Array:
        for layer in range(layers):
            x = jax.lax.tanh(jax.lax.dot(x, x) + np.float32(layer))
        return x

    return jax.jit(model).lower(np.ones((64, 64), np.float32)).compile


def latency(work: Work, delay: float, next_call: Work) -> float:
    pressed = []

    def press() -> None:
        pressed.append(time.perf_counter())
        os.kill(os.getpid(), signal.SIGINT)

    threading.Timer(delay, press).start()
    try:
        work()
    except KeyboardInterrupt:
        jax.block_until_ready(next_call())
        return time.perf_counter() - pressed[0]
    raise RuntimeError("the work ended before the Ctrl-C")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--presses", type=int, default=8, help="spread over the first two seconds")
    presses = parser.parse_args().presses
    signal.signal(signal.SIGINT, signal.default_int_handler)
    jax.config.update("jax_platforms", "plait")
    negate = jax.jit(jnp.negative).lower(np.ones(1 << 16, np.float32)).compile()
    next_call = functools.partial(negate, np.ones(1 << 16, np.float32))
    cases = {
        "an endless loop in one kernel": endless(2),
        "an endless loop of launches": endless(512),
        "a compile of 300 layers": long_compile(300),
        "a compile of 10,000 layers": long_compile(10_000),
    }
    for name, work in cases.items():
        delays = np.linspace(0.05, 2, presses)
        seconds = [latency(work, float(delay), next_call) for delay in delays]
        print(f"{name:30} median {statistics.median(seconds):.2f} s, worst {max(seconds):.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as empty_cache:
        os.environ["PLAIT_CACHE_DIR"] = empty_cache
        main()
