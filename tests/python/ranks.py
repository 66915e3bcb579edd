"""What each rank of a JAX job does in test_under_mpirun.py. As a script: ranks.py ADDRESS JOB..."""

import os
import runpy
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import sharded_model
from jax import lax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

import plait


def assert_own_shards(array, whole, **tolerances):
    for shard in array.addressable_shards:
        np.testing.assert_allclose(shard.data, np.asarray(whole)[shard.index], **tolerances)


def spread(whole, mesh, spec):
    return sharded_model.place_array(whole, NamedSharding(mesh, spec))


def training():
    """Two steps under each strategy, beside this rank's own run on one device."""

    def two_steps(strategy, devices):
        step, state, batch = sharded_model.training(strategy, devices)
        step = step.lower(state, *batch).compile()
        assert ("over mpi" in step.as_text()) == (len(devices) > 1)
        for _ in range(2):
            state, loss = step(state, *batch)
        return jax.tree.leaves((state, loss))

    expected = two_steps("data", jax.local_devices()[:1])
    for strategy in sharded_model.STRATEGIES:
        for got, want in zip(two_steps(strategy, jax.devices()), expected, strict=True):
            assert_own_shards(got, want, rtol=2e-4, atol=2e-5)


def pipeline():
    """The example, with a stage on each rank, beside this rank's own run on one device."""
    example = runpy.run_path(str(Path(__file__).resolve().parents[2] / "examples/pipeline.py"))
    size, meshes = example["Size"](16, 8, 16), example["make_meshes"](jax.devices())
    weights, batch = example["make_weights"](size), example["make_batch"](size, 0)
    step = plait.pipeline(example["loss_and_gradients"](meshes, "1f1b", 8))
    args = example["place_weights"](weights, meshes), *example["place_batch"](batch, meshes)
    got = jax.tree.leaves(step(*args))
    assert plait.explain(step, *args).text.count("transfer of 1 array over mpi") == 48
    assert 6 <= sum(len(array.addressable_shards) for array in got) <= 9
    want = jax.tree.leaves(jax.jit(jax.value_and_grad(example["whole_loss"]))(weights, *batch))
    for ours, theirs in zip(got, want, strict=True):
        assert_own_shards(ours, theirs, rtol=1e-4, atol=1e-4 * np.abs(np.asarray(theirs)).max())


def device_put():
    """Between sub-meshes of two processes each: alike, resharded, and with one in common."""
    first, second, third = (
        Mesh(np.array(jax.devices())[own], "x") for own in ([0, 1], [2, 3], [3, 1])
    )
    whole = np.arange(8 * 20_000, dtype=np.int32).reshape(8, -1)
    rows = NamedSharding(first, P("x"))
    arrays = [jax.make_array_from_callback(whole.shape, rows, whole.__getitem__, whole.dtype)] * 2
    for mesh, spec in (second, P("x")), (first, P(None, "x")), (third, P()):
        arrays = jax.device_put(arrays, NamedSharding(mesh, spec))
        for array in arrays:
            assert array.sharding == NamedSharding(mesh, spec)
            assert len(array.addressable_shards) == len(mesh.local_devices)
            assert_own_shards(array, whole)


def two_devices_each():
    rank = jax.process_index()
    assert [device.process_index for device in jax.devices()] == [0, 0, 1, 1]
    assert [device.id for device in jax.local_devices()] == [2 * rank, 2 * rank + 1]
    mesh = Mesh(np.array(jax.devices()).reshape(2, 2), ("between", "within"))
    whole = np.arange(4 * 40_000, dtype=np.int32).reshape(4, -1) % 1009
    everyone = P(mesh.axis_names)

    @jax.jit
    @jax.shard_map(mesh=mesh, in_specs=everyone, out_specs=everyone, check_vma=False)
    def mix(x):
        def trip(_, x):
            passed = lax.ppermute(x, "between", [(0, 1), (1, 0)])
            return (lax.psum(x, "within") + lax.pmax(passed, mesh.axis_names) + passed) % 1009

        return lax.fori_loop(0, 3, trip, x)

    x = spread(whole, mesh, everyone)
    for _ in range(3):
        passed, pairs = np.roll(whole, 2, 0), whole.reshape(2, 2, -1).sum(1).repeat(2, 0)
        whole = (pairs + whole.max(0) + passed) % 1009
    assert_own_shards(mix(x), whole)
    text = plait.explain(mix, x).text
    assert "all_reduce over local" in text and "all_reduce over mpi" in text

    # A program on one process's devices is nothing to do for the other.
    own = Mesh(np.array(jax.local_devices()), ("x",))
    assert jax.jit(jnp.sum)(spread(np.ones(6, np.float32), own, P("x"))) == 6


def different_programs():
    mesh = Mesh(np.array(jax.devices()), ("x",))
    x = spread(np.ones(8, np.float32), mesh, P("x"))
    scale, other = 2 + jax.process_index(), 1 - jax.process_index()
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"ranks\.py.*all_reduce") as caught:
        jax.jit(lambda v: (v * scale).sum())(x).block_until_ready()
    assert caught.match("is running a different program") and caught.match(f"rank {other}")
    with pytest.raises(jax.errors.JaxRuntimeError, match="out of step since this failure"):
        jax.jit(jnp.sum)(x).block_until_ready()
    assert jnp.ones(3).sum() == 3


if __name__ == "__main__":
    jax.distributed.initialize(
        sys.argv[1],
        int(os.environ["OMPI_COMM_WORLD_SIZE"]),
        int(os.environ["OMPI_COMM_WORLD_RANK"]),
        cluster_detection_method="deactivate",
        coordinator_bind_address=sys.argv[1],
    )
    for job in sys.argv[2:]:
        globals()[job]()
        print(f"{job} passed on rank {jax.process_index()}\n", end="", flush=True)
