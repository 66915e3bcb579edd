"""What the runtime and the plugin do for a program on several devices of one process."""

from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import io_callback, serialize_executable
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from test_sharding import devices

WHOLE = np.arange(24, dtype=np.float32).reshape(4, 6)


def sharded(*spec, memory_kind=None):
    mesh = Mesh(np.array(devices())[[5, 2, 7, 0]], ("x",))
    return NamedSharding(mesh, P(*spec), memory_kind=memory_kind)


def test_a_serialized_executable_keeps_its_devices_and_shardings():
    x = jax.device_put(WHOLE, sharded("x"))
    compiled = jax.jit(lambda v: v - v.sum(0)).lower(x).compile()
    own = list(sharded().mesh.devices)
    loaded = serialize_executable.deserialize_and_load(
        *serialize_executable.serialize(compiled), backend=own[0].client, execution_devices=own
    )
    result = loaded(x)
    assert result.sharding.is_equivalent_to(x.sharding, 2)
    np.testing.assert_array_equal(result, WHOLE - WHOLE.sum(0))


@pytest.mark.parametrize("kind", ["pinned_host", "unpinned_host"])
def test_arrays_keep_their_memory_kind(kind):
    on_host = sharded("x", memory_kind=kind)
    uploaded = jax.device_put(WHOLE, on_host)
    moved = jax.device_put(uploaded, sharded("x"))
    returned = jax.jit(lambda v: v + 1, out_shardings=on_host)(moved)
    for array, wanted in [(uploaded, kind), (moved, "device"), (returned, kind)]:
        assert {shard.data.sharding.memory_kind for shard in array.addressable_shards} == {wanted}
    np.testing.assert_array_equal(returned, WHOLE + 1)


def test_a_donor_is_taken_only_if_a_result_could_use_it():
    for function, is_taken in [(lambda v: v.T + 1, True), (lambda v: v @ v.T, False)]:
        x = jax.device_put(WHOLE, sharded("x"))
        np.testing.assert_array_equal(jax.jit(function, donate_argnums=0)(x), function(WHOLE))
        assert x.is_deleted() == is_taken


def test_a_callback_that_fails_on_one_device_fails_the_run_on_all():
    def refuse_third(row):
        if row[0, 0] == WHOLE[2, 0]:
            raise ValueError("not this row")
        return row

    @jax.jit
    @jax.shard_map(mesh=sharded().mesh, in_specs=P("x"), out_specs=P(), check_vma=False)
    def total(row):
        return lax.psum(io_callback(refuse_third, row, row), "x")

    with pytest.raises(jax.errors.JaxRuntimeError, match="not this row"):
        total(jax.device_put(WHOLE, sharded("x"))).block_until_ready()
    later = total(jax.device_put(WHOLE + 0.5, sharded("x")))
    np.testing.assert_array_equal(later[0], (WHOLE + 0.5).sum(0))


def test_threads_that_share_devices_do_not_deadlock():
    def work(seed):
        order = np.random.default_rng(seed).permutation(8)[:4]
        sharding = NamedSharding(Mesh(np.array(devices())[order], ("x",)), P("x"))
        centre = jax.jit(lambda v: lax.fori_loop(0, 3, lambda _, u: u - jnp.max(u, 0), v))
        x = jax.device_put(WHOLE, sharding)
        for _ in range(100):
            x = centre(x)
        return np.asarray(x)

    devices()
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(work, range(4)):
            np.testing.assert_array_equal(result, WHOLE - WHOLE.max(0))
