"""One measurement of one program. Each runs in a process of its own."""

import os
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import jax
import numpy as np
from programs import WORKLOADS
from roofline import contraction_flops

TOLERANCES = {4: 1e-4, 8: 1e-9}


@dataclass
class Measurement:
    seconds: float
    compile_seconds: float
    values: list[np.ndarray] = field(repr=False)
    peak_bytes: int = 0
    traffic: int = 0
    flops: float = 0


def median_seconds(call: Callable[[], object], budget: float) -> float:
    times: list[float] = []
    while sum(times) < budget or (len(times) < 3 and sum(times) < 1):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def measure_jax(
    name: str, platform: str, budget: float, environment: dict[str, str]
) -> Measurement:
    os.environ.update(environment)
    workload = WORKLOADS[name]
    jax.config.update("jax_platforms", ",".join(dict.fromkeys(["cpu", platform])))
    jax.config.update("jax_enable_x64", workload.wide)
    fn, args = workload.build()
    args = jax.block_until_ready(jax.device_put(args, jax.devices(platform)[0]))
    traced = jax.jit(fn).trace(*args)
    lowered = traced.lower()
    start = time.perf_counter()
    compiled = lowered.compile()
    values = [np.array(leaf) for leaf in jax.tree.leaves(compiled(*args))]
    first = time.perf_counter() - start
    seconds = median_seconds(lambda: jax.block_until_ready(compiled(*args)), budget)
    traffic = sum(leaf.nbytes for leaf in [*jax.tree.leaves(args), *values])
    temporary = getattr(compiled.memory_analysis(), "temp_size_in_bytes", 0)
    return Measurement(
        seconds,
        max(first - seconds, 1e-4),
        values,
        traffic + temporary,
        traffic,
        contraction_flops(traced.jaxpr.jaxpr),
    )


def measure_torch(name: str, budget: float) -> Measurement:
    import torch
    from torch_programs import PROGRAMS

    jax.config.update("jax_platforms", "cpu")
    args = [torch.from_numpy(arg) for arg in WORKLOADS[name].build()[1]]
    start = time.perf_counter()
    compiled = PROGRAMS[name]()
    values = [leaf.detach().numpy() for leaf in jax.tree.leaves(compiled(*args))]
    first = time.perf_counter() - start
    return Measurement(median_seconds(lambda: compiled(*args), budget), first, values)


def disagreement(got: Measurement, want: Measurement, slack: float) -> str | None:
    """Every element must be within t (|b| + rms(b)) of b, with t 1e-4 in f32 and 1e-9 in f64."""
    for at, (a, b) in enumerate(zip(got.values, want.values, strict=True)):
        if a.shape != b.shape:
            return f"result {at} has shape {a.shape}, not {b.shape}"
        tolerance = slack * TOLERANCES[b.dtype.itemsize] if b.dtype.kind == "f" else 0
        scale = np.sqrt(np.nanmean(np.square(b, dtype=np.float64))) if b.size else 0
        close = np.isclose(a, b, rtol=tolerance, atol=tolerance * (scale + 1e-5), equal_nan=True)
        if not close.all():
            return f"result {at}: {close.size - close.sum()} of {close.size} elements differ"
    return None
