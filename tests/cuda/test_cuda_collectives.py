"""Collectives between CUDA devices, in one process and in two."""

import json
import os
from pathlib import Path

import jax
import numpy as np
import pytest
import sharded_model
from jax import lax
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P
from support import normal
from test_under_mpirun import PLAIT, SCALE_AND_SUM, mpirun, run, write_gather

import plait


@pytest.fixture(autouse=True)
def needs_several_devices(needs_the_toolkit, tmp_path, monkeypatch):
    if jax.device_count() < 2:
        pytest.skip("there is one GPU")
    monkeypatch.chdir(tmp_path)


def on_each(fn):
    """Gives each device one slice along the first axis, and stacks what they return."""
    mesh = Mesh(np.array(jax.devices()[::-1]), ("d",))
    return jax.jit(
        jax.shard_map(
            lambda *xs: jax.tree.map(lambda y: y[None], fn(*(x[0] for x in xs))),
            mesh=mesh,
            in_specs=P("d"),
            out_specs=P("d"),
            check_vma=False,
        )
    )


@pytest.mark.parametrize("parts", [2, 3, 4])
def test_a_gather_on_the_inner_axis_copies_nothing(parts):
    if parts > jax.device_count():
        pytest.skip("there are too few GPUs")
    whole = write_gather("gather", parts)
    done = run(PLAIT, "run", "gather", "gather.npy", "-o", "out.npy")
    assert done.returncode == 0, done.stderr
    np.testing.assert_array_equal(np.load("out.npy"), whole)
    report = json.loads(run(PLAIT, "explain", "gather", "--json").stdout)
    assert (report["layout_copies"], report["kernels"]) == (0, 0)
    assert [step["backend"] for step in report["steps"] if step["kind"] == "start"] == ["nccl"]


def test_every_kind_moves_the_right_bytes():
    count = jax.device_count()
    x = normal(count, 5, 3 * count)
    chain = [(at, at + 1) for at in range(count - 1)]

    def fn(x):
        return (
            lax.psum(x, "d"),
            lax.psum(x + 1j * x * x, "d"),
            lax.pmin((x * 9).astype(np.int8), "d"),
            lax.pmax(x > 1, "d"),
            lax.all_gather(x, "d", axis=1, tiled=True),
            lax.psum_scatter(x, "d", scatter_dimension=1, tiled=True),
            lax.all_to_all(x, "d", 1, 0, tiled=True),
            lax.ppermute(x, "d", chain),
        )

    chunks = x.reshape(count, 5, count, 3)
    expected = (
        x.sum(0),
        (x + 1j * x * x).sum(0),
        (x * 9).astype(np.int8).min(0),
        (x > 1).any(0),
        np.concatenate(x, 1),
        chunks.sum(0).transpose(1, 0, 2),
        chunks.transpose(2, 0, 1, 3).reshape(count, -1, 3),
        np.concatenate([0 * x[:1], x[:-1]]),
    )
    text = plait.explain(on_each(fn), x).text
    assert "over nccl" in text and "over local" not in text
    for got, want in zip(on_each(fn)(x), expected, strict=True):
        np.testing.assert_allclose(got, np.broadcast_to(want, got.shape), rtol=1e-5, atol=1e-5)


def test_transfers_that_travel_together_are_one_group(expect_calls):
    count = jax.device_count()
    ring = [(at, (at + 1) % count) for at in range(count)]
    arrays = normal(count, 7), normal(count, 2, 9).astype(np.float16), np.arange(count)
    fn = on_each(lambda *xs: lax.ppermute(xs, "d", ring))
    assert plait.explain(fn, *arrays).collectives == 1
    jax.block_until_ready(fn(*arrays))
    calls = {"ncclGroupEnd": 1, "ncclSend": 3 * count, "ncclRecv": 3 * count}
    results = expect_calls(calls, lambda: jax.block_until_ready(fn(*arrays)))
    for got, given in zip(results, arrays, strict=True):
        np.testing.assert_array_equal(got, np.roll(given, 1, 0))


def test_two_teams_take_turns_on_a_device():
    if jax.device_count() < 4:
        pytest.skip("there are too few GPUs")
    mesh, both = Mesh(np.array(jax.devices()).reshape(2, 2), ("a", "b")), P("a", "b")
    fn = jax.shard_map(
        lambda x: lax.psum(x, "a") - lax.psum(x, "b"), mesh=mesh, in_specs=both, out_specs=both
    )
    x = np.array([[1, 20], [300, 4000]], np.int32)
    np.testing.assert_array_equal(jax.jit(fn)(x), x.sum(0) - x.sum(1, keepdims=True))


def test_a_maximum_of_floats_keeps_nan_by_way_of_the_host():
    x = normal(jax.device_count(), 6)
    x[1, 2] = np.nan
    fn = on_each(lambda x: lax.pmax(x, "d"))
    assert "all_reduce over local" in plait.explain(fn, x).text
    np.testing.assert_array_equal(fn(x)[0], x.max(0))


@pytest.mark.slow_on_the_double
def test_a_sharded_training_step_matches_the_cpu():
    def two_steps(devices):
        step, state, batch = sharded_model.training("tensor", devices)
        for _ in range(2):
            state, loss = step(state, *batch)
        return jax.tree.leaves((state, loss))

    with jax.default_matmul_precision("highest"):
        results = two_steps(jax.devices()[:2]), two_steps(jax.devices("cpu")[:1])
    for got, want in zip(*results, strict=True):
        np.testing.assert_allclose(got, want, rtol=2e-4, atol=2e-5)


def test_two_processes_with_two_devices_each(double):
    Path("program").write_text(SCALE_AND_SUM)
    x = np.arange(24, dtype=np.int32).reshape(4, 6)
    np.save("x.npy", x)
    command = "-n", 2, PLAIT, "run", "program", "x.npy", "-o", "out.npz"
    done = mpirun(*command, PLAIT_DEVICES="cuda:2")
    assert done.returncode == 0, done.stderr
    squares, total = np.load("out.npz").values()
    np.testing.assert_array_equal(squares, x * x)
    assert total == x.sum()


def test_a_missing_nccl_is_named(double):
    write_gather("gather", 2)
    Path("libnccl.so.2").touch()
    folders = f"{Path.cwd()}:{os.environ['PLAIT_CUDA_PATH']}"
    done = run(PLAIT, "run", "gather", "gather.npy", PLAIT_CUDA_PATH=folders)
    assert done.returncode == 2
    assert "all_gather" in done.stderr and "NCCL cannot be loaded" in done.stderr
