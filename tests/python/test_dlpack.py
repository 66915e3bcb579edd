"""plait.h's DLPack functions, with NumPy as the other party."""

import ctypes
import gc
import weakref
from ctypes import c_char_p, c_int, c_size_t, c_void_p, py_object

import numpy as np
import pytest

from plait._native import Type, ask, call, client_for, create

SHARE_OR_COPY, SHARE, COPY = range(3)
FRESH, USED = b"dltensor_versioned", b"used_dltensor_versioned"
DTYPES = "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16"


def capsule_function(name, *signature):
    return ctypes.PYFUNCTYPE(*signature)((f"PyCapsule_{name}", ctypes.pythonapi))


def from_numpy(array, sharing=SHARE_OR_COPY, devices="cpu"):
    capsule = array.__dlpack__(max_version=(1, 0))
    tensor = capsule_function("GetPointer", c_void_p, py_object, c_char_p)(capsule, FRESH)
    buffer = create("buffer_from_dlpack", client_for(devices), 0, c_void_p(tensor), sharing)
    capsule_function("SetName", c_int, py_object, c_char_p)(capsule, USED)
    return buffer


def to_numpy(buffer, sharing=SHARE_OR_COPY):
    """Destroys the buffer."""

    class Producer:
        def __dlpack__(self, **_):
            tensor = create("buffer_to_dlpack", buffer, sharing)
            new = capsule_function("New", py_object, c_void_p, c_char_p, c_void_p)
            return new(tensor, FRESH, None)

    try:
        return np.from_dlpack(Producer())
    finally:
        ask("buffer_destroy", None, buffer)


def aligned(values):
    room = np.empty(values.nbytes + 64, np.uint8)
    array = np.ndarray(values.shape, values.dtype, room, -room.ctypes.data % 64)
    array[...] = values
    return array


@pytest.mark.parametrize("dtype", DTYPES.split())
def test_each_type_means_the_same_to_both(dtype):
    array = (np.arange(6) % 5).reshape(2, 3).astype(dtype)
    buffer = from_numpy(array)
    seen, contents = ask("buffer_type", Type, buffer), np.empty_like(array)
    assert (seen.shape, seen.dtype) == (array.shape, array.dtype)
    call("buffer_read", buffer, c_void_p(contents.ctypes.data), c_size_t(array.nbytes))
    np.testing.assert_array_equal(contents, array)
    np.testing.assert_array_equal(to_numpy(buffer), array, strict=True)


@pytest.mark.parametrize("devices", ["cpu", "opencl"])
def test_views_arrive_in_row_major_order(devices):
    whole = aligned(np.arange(60.0, dtype=np.float32).reshape(3, 4, 5))
    views = [whole.T, whole[::-1, 1:, ::2], whole[1, 2, 3, ...], whole[:, :0], whole[:, None]]
    for view in [whole, *views, np.broadcast_to(whole[0, 0], (2, 5))]:
        back = to_numpy(from_numpy(view, devices=devices))
        np.testing.assert_array_equal(back, view, strict=True)
        assert back.flags.c_contiguous


def test_a_device_with_its_own_memory_cannot_share():
    with pytest.raises(NotImplementedError, match="opencl device has memory of its own"):
        from_numpy(aligned(np.ones(4)), SHARE, "opencl")
    with pytest.raises(NotImplementedError, match="in place"):
        to_numpy(from_numpy(np.ones(4), COPY, "opencl"), SHARE)


def test_shared_memory_lives_as_long_as_its_last_user():
    array = aligned(np.arange(100.0))
    address, original = array.ctypes.data, weakref.ref(array)
    back = to_numpy(from_numpy(array, SHARE), SHARE)
    assert back.ctypes.data == address and not back.flags.writeable
    del array
    gc.collect()
    assert original() is not None and back.sum() == 4950
    del back
    assert original() is None


def test_a_copy_is_the_consumers_own():
    array = aligned(np.arange(4))
    copy = to_numpy(from_numpy(array, SHARE), COPY)
    copy += 1
    assert (array.tolist(), copy.tolist()) == ([0, 1, 2, 3], [1, 2, 3, 4])
