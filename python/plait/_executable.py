"""A compiled `Graph`, which runs on NumPy arrays."""

import weakref
from ctypes import Structure, byref, c_int, c_int64, c_size_t, c_void_p
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from plait._native import ELEMENTS, List, Type, ask, call, create, text_of

_MAX_RANK = 32


class _Shard(Structure):
    """A plait_shard."""

    _fields_ = (
        *((name, c_int) for name in ("element", "rank", "is_held")),
        *((name, c_int64 * _MAX_RANK) for name in ("whole", "start", "shape", "byte_strides")),
    )

    def __init__(self, executable: c_void_p, kind: str, index: int, device: int) -> None:
        call(f"{kind}_shard", executable, index, device, byref(self))

    def get(self, field: str) -> tuple[int, ...]:
        return tuple(getattr(self, field)[: self.rank])

    def part_of(self, whole: NDArray[Any]) -> NDArray[Any]:
        bounds = zip(self.get("start"), self.get("shape"), strict=True)
        key: Any = (*(slice(start, start + size) for start, size in bounds), ...)
        return whole[key]

    def empty(self, dtype: np.dtype[Any]) -> NDArray[Any]:
        memory = np.empty(self.get("shape"), dtype)
        return np.ndarray(
            memory.shape, dtype, memory.view(f"V{dtype.itemsize}"), 0, self.get("byte_strides")
        )


def _described(array: NDArray[Any]) -> tuple[Any, ...]:
    return Type(array.shape, array.dtype), c_void_p(array.ctypes.data), List(array.strides).items


class Executable:
    """Call it with whole arrays, in any layout. It gives an array, or a tuple of several."""

    def __init__(self, client: c_void_p, handle: c_void_p) -> None:
        self._client, self._handle = client, handle
        weakref.finalize(self, ask, "executable_destroy", None, handle)
        self._devices: list[int] = []
        while (device := ask("executable_device", c_int, handle, len(self._devices))) >= 0:
            self._devices.append(device)

    def __call__(self, *arguments: ArrayLike) -> Any:
        arrays = [np.asarray(argument) for argument in arguments]
        result_count = ask("result_count", c_int, self._handle)
        inputs = (c_void_p * (len(arrays) * len(self._devices)))()
        outputs = (c_void_p * (result_count * len(self._devices)))()
        try:
            for at in range(len(inputs)):
                position, index = divmod(at, len(arrays))
                inputs[at] = self._upload(index, self._devices[position], arrays[index])
            counts = c_size_t(len(inputs)), c_size_t(len(outputs))
            call("run", self._handle, inputs, counts[0], outputs, counts[1], None, None)
            results = [self._join(at, outputs[at::result_count]) for at in range(result_count)]
        finally:
            for buffer in (*inputs, *outputs):
                ask("buffer_destroy", None, c_void_p(buffer))
        return results[0] if len(results) == 1 else tuple(results)

    def _upload(self, index: int, device: int, whole: NDArray[Any]) -> c_void_p:
        shard = _Shard(self._handle, "argument", index, device)
        shape, dtype = shard.get("whole"), ELEMENTS[shard.element - 1]
        if (whole.shape, whole.dtype) != (shape, dtype):
            found = f"{whole.dtype}{list(whole.shape)}"
            raise ValueError(f"argument {index} must be {dtype}{list(shape)}, not {found}")
        part = shard.part_of(whole)
        if part.strides != shard.get("byte_strides"):
            part = shard.empty(dtype)
            part[...] = shard.part_of(whole)
        return create("argument_upload", self._handle, index, device, *_described(part))

    def _join(self, index: int, buffers: list[int]) -> NDArray[Any]:
        shards = [_Shard(self._handle, "result", index, device) for device in self._devices]
        whole = np.empty(shards[0].get("whole"), ELEMENTS[shards[0].element - 1])
        for shard, buffer in zip(shards, buffers, strict=True):
            if shard.is_held:
                part = shard.empty(whole.dtype)
                call("result_read", self._handle, index, c_void_p(buffer), *_described(part))
                shard.part_of(whole)[...] = part
        return whole

    @property
    def source(self) -> str:
        """The generated kernels."""
        return text_of(self._client, "explain", self._handle, 3)

    def explain(self) -> str:
        """The counts, the steps and each kernel's schedule."""
        return text_of(self._client, "explain", self._handle, 1)

    def count(self, key: str) -> int:
        """One of the counts that `plait.Report` has, such as ``"kernels"`` or ``"barriers"``."""
        value = ask("explain_count", c_int64, self._handle, key)
        if value < 0:
            raise KeyError(key)
        return value
