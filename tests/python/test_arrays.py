"""Transfers, lifetimes and donation."""

import gc

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import normal

DTYPES = """bool int4 int8 int16 int32 int64 uint4 uint8 uint16 uint32 uint64
    float8_e3m4 float8_e4m3 float8_e4m3fn float8_e4m3fnuz float8_e4m3b11fnuz float8_e5m2
    float8_e5m2fnuz float8_e8m0fnu bfloat16 float16 float32 float64 complex64 complex128"""

increment_in_place = jax.jit(lambda x: x + 1, donate_argnums=0)


@pytest.mark.parametrize("dtype", DTYPES.split())
def test_each_dtype_means_the_same_on_both_sides(dtype):
    values = np.array([[1, 2, 4], [0, -1, -2]]).astype(jnp.dtype(dtype))
    with jax.enable_x64():
        same, widened = jax.jit(lambda x: (x, x.real.astype(np.float32)))(jax.device_put(values))
    assert same.dtype == values.dtype
    np.testing.assert_array_equal(widened, values.real.astype(np.float32))
    np.testing.assert_array_equal(np.asarray(same).real.astype(np.float32), widened)


@pytest.mark.parametrize("dtype", [jnp.int2, jnp.float4_e2m1fn])
def test_narrower_dtypes_are_refused(dtype):
    with pytest.raises(jax.errors.JaxRuntimeError, match="under 4 bits or floats under 8"):
        jax.device_put(np.zeros(3, dtype))


VIEWS = {
    "transposed": lambda x: x.transpose(2, 0, 1),
    "reversed": lambda x: x[::-1, :, ::-2],
    "sliced": lambda x: x[1:, ::2, 1:4],
    "broadcast": lambda x: np.broadcast_to(x[0, :, :1], (2, 4, 3)),
    "scalar": lambda x: x[1, 2, 3, ...],
    "empty": lambda x: x[:, :0],
    "misaligned": lambda x: np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1),
}


@pytest.mark.parametrize("view", VIEWS)
def test_any_host_view_uploads(view):
    values = VIEWS[view](normal(3, 4, 5))
    np.testing.assert_array_equal(np.asarray(jax.device_put(values)), values, strict=True)


def test_too_many_dimensions_are_refused():
    with pytest.raises(jax.errors.JaxRuntimeError, match="33 dimensions, and the limit is 32"):
        jax.device_put(np.zeros((1,) * 33, np.float32))


def test_an_upload_is_a_copy():
    values = np.ones(1000, np.float32)
    x = jax.device_put(values)
    values[:] = 2
    assert np.asarray(x).sum() == 1000


def test_arrays_move_to_and_from_xla():
    values = normal(3, 4)
    on_xla = jax.device_put(jax.device_put(values), jax.devices("cpu")[0])
    back = jax.device_put(on_xla, jax.devices()[0])
    assert (on_xla.device.platform, back.device.platform) == ("cpu", "plait")
    np.testing.assert_array_equal(back, values)


def test_numpy_reads_in_place():
    x = jax.jit(jnp.negative)(normal(64, 64))
    view = np.asarray(x)
    assert view.ctypes.data == x.unsafe_buffer_pointer()
    assert not view.flags.writeable
    np.testing.assert_array_equal(view, -normal(64, 64))


@pytest.mark.parametrize("give_up", [increment_in_place, lambda x: x.delete()])
def test_a_view_outlives_its_array(give_up):
    x = jax.device_put(normal(1000))
    view = np.asarray(x)
    jax.block_until_ready(give_up(x))
    del x
    reusers = [jax.device_put(np.zeros(1000, np.float32)) for _ in range(4)]
    assert view.ctypes.data not in [reuser.unsafe_buffer_pointer() for reuser in reusers]
    np.testing.assert_array_equal(view, normal(1000))


def test_a_deleted_array_is_refused_but_queued_work_finishes():
    x = jax.device_put(normal(300, 300))
    negated = jax.jit(jnp.negative)(x)
    x.delete()
    assert x.is_deleted()
    with pytest.raises(RuntimeError, match="deleted"):
        jax.jit(jnp.negative)(x)
    np.testing.assert_array_equal(negated, -normal(300, 300))


def test_memory_comes_back():
    def bytes_in_use():
        gc.collect()
        return jax.devices()[0].memory_stats()["bytes_in_use"]

    before = bytes_in_use()
    x = jax.device_put(normal(1 << 18))
    assert bytes_in_use() >= before + x.nbytes
    del x
    assert bytes_in_use() <= before


def test_donation_reuses_the_memory():
    x = jax.device_put(normal(1000))
    address = x.unsafe_buffer_pointer()
    y = increment_in_place(x)
    np.testing.assert_array_equal(y, normal(1000) + 1)
    assert x.is_deleted()
    assert y.unsafe_buffer_pointer() == address
    with pytest.raises((RuntimeError, ValueError), match="deleted"):
        increment_in_place(x)


def test_an_array_may_be_donated_and_read_in_one_call():
    x = jax.device_put(normal(1000))
    y = jax.jit(lambda a, b: a + b[::-1], donate_argnums=0)(x, x)
    np.testing.assert_array_equal(y, normal(1000) + normal(1000)[::-1])


def test_donated_arrays_may_swap_and_shift():
    a, b = normal(2, 40, 40)
    swap = jax.jit(lambda a, b: (b.T, jnp.roll(a, 1, 0)), donate_argnums=(0, 1))
    got = swap(*jax.device_put((a, b)))
    np.testing.assert_array_equal(got, (b.T, np.roll(a, 1, 0)))


def test_a_returned_argument_is_a_separate_array():
    x = jax.device_put(normal(100))
    first, second = jax.jit(lambda x: (x, x)).lower(x).compile()(x)
    increment_in_place(first).block_until_ready()
    np.testing.assert_array_equal([x, second], [normal(100)] * 2)
