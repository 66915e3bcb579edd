"""Generated kernels, loops and graphs on a CUDA device. The oracle is NumPy in f64."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from emitted import source_of
from jax import lax
from support import check, in_fresh_process, normal, on_plait
from test_oclgrind import CASES, softmax
from test_opencl import collatz_steps, through_the_host

import plait


def test_every_scheduler():
    def run(xp, arguments):
        return [fn(xp, *args) for (_, fn, *_), args in zip(CASES, arguments, strict=True)]

    def nest(flat):
        flat = iter(flat)
        return [[next(flat) for _ in args] for _, _, *args in CASES]

    flat = [arg for _, _, *args in CASES for arg in args]
    check(lambda *xs: run(jnp, nest(xs)), lambda *xs: run(np, nest(xs)), *flat)


def test_warps_exchange_registers_whole_or_partial():
    def reduce_rows(xp, *arrays):
        return [(x.sum(1), x.argmax(1), softmax(xp, x, 1)) for x in arrays]

    arrays = normal(3, 7), normal(5, 29), normal(9, 1000), normal(2, 5000)
    source = source_of(lambda *xs: reduce_rows(jnp, *xs), *arrays)
    assert "__shfl_xor_sync(0xffffffffu" in source
    assert "__shfl_xor_sync(lanes_in_warp" in source
    check(lambda *xs: reduce_rows(jnp, *xs), lambda *xs: reduce_rows(np, *xs), *arrays)


@pytest.mark.parametrize("dtype", [np.float16, jnp.bfloat16])
def test_every_half_float_converts_and_rounds(dtype):
    every = np.arange(1 << 16, dtype=np.uint16).view(dtype)
    with np.errstate(all="ignore"):
        wide = every.astype(np.float32)
        between = np.stack([wide / 2 + np.roll(wide, 1) / 2, wide * np.float32(1.003)])
        expected = wide, between.astype(dtype), (wide * 3).astype(dtype), np.maximum(wide, -wide)

    def fn(every, between):
        wide = every.astype(np.float32)
        return wide, between.astype(dtype), every * 3, jnp.maximum(wide, -wide)

    assert "u16x8" in source_of(fn, every, between)
    for got, want in zip(on_plait(fn, every, between), expected, strict=True):
        np.testing.assert_array_equal(got.astype(np.float32), want.astype(np.float32))


def test_a_block_has_more_than_48_kib_of_shared_memory(expect_calls):
    graph = plait.Graph()
    x = graph.input((256, 128))
    doubled = x * 2
    graph.output(doubled.transpose(1, 0))
    doubled.parallelize(1, "thread.x")
    graph.outputs[0].parallelize(1, "thread.x")
    graph.inline_most(doubled)
    assert doubled.memory() == "shared"
    executable = expect_calls({"cuFuncSetAttribute": 1}, graph.compile)
    np.testing.assert_array_equal(executable(normal(256, 128)), 2 * normal(256, 128).T)


def test_a_row_too_long_for_registers_stays_in_shared_memory():
    x = normal(5, 30_011)
    assert "scratch" not in plait.explain(lambda x: softmax(jnp, x, 1), x).text
    check(lambda x: softmax(jnp, x, 1), lambda x: softmax(np, x, 1), x)


def normalize_long_rows():
    x = normal(3, 300_000)
    check(lambda x: softmax(jnp, x, 1), lambda x: softmax(np, x, 1), x)
    report = plait.explain(lambda x: x.sum(), x)
    check(jnp.sum, np.sum, x, tolerance=1e-4)
    return report.kernels, "grid_barrier();" in source_of(jnp.sum, x)


def test_blocks_wait_for_each_other_only_on_request():
    assert normalize_long_rows() == (2, False)
    assert in_fresh_process(
        normalize_long_rows, PLAIT_ISA="cooperative", CUDA_DOUBLE_PROCESSORS="4"
    ) == (1, True)


def test_nested_loops_and_branches_are_one_kernel(expect_calls):
    def longest_below(bound):
        return lax.fori_loop(1, bound, lambda n, most: jnp.maximum(most, collatz_steps(n)), 0)

    launches = plait.explain(longest_below, np.int32(100)).kernels
    assert launches <= 2
    assert expect_calls({"cuLaunchKernel": launches}, on_plait, longest_below, np.int32(100)) == 118


def test_a_resident_loop_holds_reductions_and_large_carries():
    def relax(xp, x, y):
        for _ in range(7):
            x, y = step(xp, x, y)
        return x, y

    def step(xp, x, y):
        return softmax(xp, xp.roll(x, 1, 1) * 9, 1), xp.roll(y, 3) + x.max() + y[:9].mean()

    def looped(x, y):
        return lax.fori_loop(0, 7, lambda _, carry: step(jnp, *carry), (x, y))

    x, y = normal(2, 300), normal(1500)
    assert "resident loop" in plait.explain(looped, x, y).text
    check(looped, lambda x, y: relax(np, x, y), x, y, tolerance=1e-4)


def mix(xp, x, w):
    y = xp.tanh(x @ w)
    y = y - y.mean(0)
    return (y / (1 + abs(y).max(1, keepdims=True))).T


def test_a_repeated_run_becomes_a_graph(expect_calls):
    w = normal(128, 128) / 8
    with jax.default_matmul_precision("highest"):
        fn = jax.jit(lambda x, w: mix(jnp, x, w)).lower(w, w).compile()

    def run(seeds):
        for seed in seeds:
            x = normal(seed, 128, 128)[0]
            np.testing.assert_allclose(fn(x, w), mix(np, x.astype(float), w), atol=1e-4)

    run(range(1, 25))
    expect_calls({"cuGraphLaunch": 3, "cuLaunchKernel": 0, "cublasLtMatmul": 0}, run, [25, 26, 27])


def test_a_loop_on_the_host_replays_its_body_and_waits_for_nothing(expect_calls):
    def looped(x, w):
        return lax.fori_loop(0, 10, lambda _, x: mix(jnp, x, w), x)

    def unrolled(x, w):
        for _ in range(10):
            x = mix(np, x, w)
        return x

    with jax.default_matmul_precision("highest"):
        x, w = normal(2, 128, 128) / 8
        expect_calls(
            {"cuGraphInstantiateWithFlags": 2, "cuMemcpyDtoHAsync_v2": 1},
            lambda: check(looped, unrolled, x, w, tolerance=1e-3),
        )


def test_a_loop_on_the_host_reads_a_condition_that_it_cannot_count():
    def halve(x):
        return lax.while_loop(lambda x: x.max() > 1, lambda x: x / 2, x)

    x = np.linspace(0, 100, 70_000, dtype=np.float32)
    assert "resident" not in plait.explain(halve, x).text
    np.testing.assert_array_equal(on_plait(halve, x), x / 128)


def test_host_calls_donation_and_long_transfers():
    a, b = normal(40, 40) + 40 * np.eye(40, dtype=np.float32), normal(40)
    check(through_the_host, lambda a, b: np.fft.fft(2 * np.linalg.solve(a, b)).real, a, b)
    long = np.arange(3_300_001, dtype=np.int32)
    given = jax.device_put(long[::-1])
    result = jax.jit(lambda x: x + 1, donate_argnums=0)(given)
    assert given.is_deleted()
    for device in jax.devices()[::-1]:
        result = jax.device_put(result, device)
    np.testing.assert_array_equal(result, long[::-1] + 1)
