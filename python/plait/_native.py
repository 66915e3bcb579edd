"""The functions of plait.h, through ctypes."""

import ctypes
import functools
from collections.abc import Iterable, Sequence
from ctypes import POINTER, Structure, byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from typing import Any

import jax.numpy as jnp
import numpy as np
from numpy.typing import DTypeLike

from plait._library import library

# In the order of plait_element, which starts at 1.
_ELEMENT_NAMES = (
    "bool int4 int8 int16 int32 int64 uint4 uint8 uint16 uint32 uint64 bfloat16 float16 float32 "
    "float64 complex64 complex128 float8_e3m4 float8_e4m3 float8_e4m3fn float8_e4m3fnuz "
    "float8_e4m3b11fnuz float8_e5m2 float8_e5m2fnuz float8_e8m0fnu"
)
ELEMENTS = [jnp.dtype(name) for name in _ELEMENT_NAMES.split()]
_EXCEPTIONS = {1: ValueError, 2: NotImplementedError, 3: MemoryError}


class _Error(Structure):
    _fields_ = (("status", c_int), ("message", ctypes.c_char * 1020))


class _ClientOptions(Structure):
    _fields_ = (("size", c_size_t), ("allocator", c_void_p), ("devices", c_char_p))


class List(Structure):
    """A plait_list."""

    _fields_ = (("items", POINTER(c_int64)), ("count", c_size_t))

    def __init__(self, items: Iterable[int]) -> None:
        numbers = [integer(item) for item in items]
        super().__init__((c_int64 * len(numbers))(*numbers), len(numbers))


class Type(Structure):
    """A plait_type."""

    _fields_ = (("element", c_int), ("rank", c_int), ("dims", POINTER(c_int64)))

    def __init__(self, shape: Sequence[int], dtype: DTypeLike) -> None:
        if jnp.dtype(dtype) not in ELEMENTS:
            raise ValueError(f"Plait has no element type {jnp.dtype(dtype)}")
        dims = (c_int64 * len(shape))(*map(integer, shape))
        super().__init__(ELEMENTS.index(jnp.dtype(dtype)) + 1, len(shape), dims)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.dims[: self.rank])

    @property
    def dtype(self) -> np.dtype[Any]:
        return ELEMENTS[self.element - 1]


def integer(value: int) -> c_int64:
    """ctypes would wrap what does not fit."""
    wrapped = c_int64(value)
    if wrapped.value != value:
        raise ValueError(f"{value} does not fit in 64 bits")
    return wrapped


def ask(name: str, result: Any, *arguments: Any) -> Any:
    """Call a function that cannot fail. A Python int is passed as a C int."""
    function = library()[f"plait_{name}"]
    function.restype = result
    return function(*(item.encode() if isinstance(item, str) else item for item in arguments))


def call(name: str, *arguments: Any, result: Any = c_int) -> Any:
    """Call a function whose last parameter is its error, and raise that if it fails."""
    error = _Error()
    value = ask(name, result, *arguments, byref(error))
    if error.status:
        raise _EXCEPTIONS.get(error.status, RuntimeError)(error.message.decode(errors="replace"))
    return value


def create(name: str, *arguments: Any) -> c_void_p:
    """Call a function that gives a pointer just before its error."""
    pointer = c_void_p()
    call(name, *arguments, byref(pointer))
    return pointer


def text_of(client: c_void_p, name: str, *arguments: Any) -> str:
    text = create(name, *arguments)
    try:
        return ctypes.string_at(text).decode()
    finally:
        ask("free", None, client, text)


@functools.cache
def client_for(devices: str | None) -> c_void_p:
    """It lasts as long as the process, and so outlives all that is made from it."""
    options = _ClientOptions(ctypes.sizeof(_ClientOptions), None, devices and devices.encode())
    return create("client_create", byref(options))
