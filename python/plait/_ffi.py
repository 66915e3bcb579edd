"""The registry that a client asks for the handlers of custom calls, and Python functions as such.

The structures mirror src/ffi/ffi.h and, as far as a callback reads them, src/ffi/abi.h.
"""

import atexit
import ctypes
import math
import os
import time
import traceback
import uuid
import weakref
from collections.abc import Callable, Mapping, Sequence
from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_bool,
    c_char_p,
    c_int,
    c_int64,
    c_size_t,
    c_void_p,
)
from typing import Any

import numpy as np

_HEAD = (("size", c_size_t), ("extensions", c_void_p))
_UNKNOWN_ERROR = 2


class _Buffer(Structure):
    _fields_ = (*_HEAD, ("element", c_int), ("data", c_void_p))


class _Buffers(Structure):
    _fields_ = (
        *_HEAD,
        ("count", c_int64),
        ("kinds", c_void_p),
        ("items", POINTER(POINTER(_Buffer))),
    )


class _ErrorCreate(Structure):
    _fields_ = (*_HEAD, ("message", c_char_p), ("code", c_int))


class _Api(Structure):
    _fields_ = (
        *_HEAD,
        ("version", c_size_t * 3),
        ("internal", c_void_p),
        ("create_error", CFUNCTYPE(c_void_p, POINTER(_ErrorCreate))),
    )


class _Frame(Structure):
    _fields_ = (
        *_HEAD,
        ("api", POINTER(_Api)),
        ("context", c_void_p),
        ("stage", c_int),
        ("arguments", _Buffers),
        ("results", _Buffers),
    )


class _Target(Structure):
    _fields_ = (
        ("execute", c_void_p),
        ("instantiate", c_void_p),
        ("is_callback", c_bool),
        ("refusal", c_char_p),
    )


class _TypeInfo(Structure):
    _fields_ = (*_HEAD, ("deleter", c_void_p))


_Handler = CFUNCTYPE(c_void_p, POINTER(_Frame))
_FindTarget = CFUNCTYPE(None, c_void_p, c_char_p, POINTER(_Target))
_FindDeleter = CFUNCTYPE(c_void_p, c_void_p, c_int64)


class _CallbackRuns(Structure):
    _fields_ = (("queued", c_int64), ("ended", c_int64))


class _Registry(Structure):
    _fields_ = (
        ("find_target", _FindTarget),
        ("find_deleter", _FindDeleter),
        ("user", c_void_p),
        ("callback_runs", POINTER(_CallbackRuns)),
    )


ArrayType = tuple[tuple[int, ...], np.dtype[Any]] | None
"""A shape and a dtype, or None for a token."""

_callbacks: weakref.WeakValueDictionary[str, "Callback"] = weakref.WeakValueDictionary()


class Callback:
    """A function of NumPy arrays that programs can call as `target`, while this object lives."""

    def __init__(
        self,
        function: Callable[..., Sequence[Any]],
        arguments: Sequence[ArrayType],
        results: Sequence[ArrayType],
    ) -> None:
        def execute(pointer: Any) -> int | None:
            frame = pointer.contents
            try:
                # Copies, since the function may keep them.
                views = _views(frame.arguments, arguments)
                values = function(*(None if view is None else view.copy() for view in views))
                for view, value in zip(_views(frame.results, results), values, strict=True):
                    if view is not None:
                        view[...] = value
            except BaseException as error:
                message = _describe(error)
                return frame.api.contents.create_error(
                    _ErrorCreate(ctypes.sizeof(_ErrorCreate), None, message, _UNKNOWN_ERROR)
                )
            return None

        self._function = function
        self.handler = _Handler(execute)
        # A program that outlives this process must not find another callback under the name.
        self.target = f"python_callback_{uuid.uuid4().hex}"
        _callbacks[self.target] = self

    def __call__(self, *arguments: Any) -> Sequence[Any]:
        """jaxlib holds only what can be called."""
        return self._function(*arguments)


def _views(buffers: _Buffers, types: Sequence[ArrayType]) -> list[Any]:
    views: list[Any] = []
    for at, array_type in enumerate(types):
        if array_type is None:
            views.append(None)
            continue
        shape, dtype = array_type
        size = math.prod(shape) * dtype.itemsize
        memory = (ctypes.c_char * size).from_address(buffers.items[at].contents.data)
        views.append(np.ndarray(shape, dtype, memoryview(memory)))
    return views


def _describe(error: BaseException) -> bytes:
    return "".join(traceback.format_exception_only(error)).strip().encode(errors="replace")


def _address_in(capsule: Any) -> int:
    name_of = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    pointer_of = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_void_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    return pointer_of(capsule, name_of(capsule))


class Registry:
    """Answers a client with the live callbacks, and with what `find_handler` gives for a name.

    That is a capsule, a mapping from stages to capsules, or None. It may raise to refuse.
    """

    def __init__(self, find_handler: Callable[[str], Any]) -> None:
        self._find_handler = find_handler
        self._types: list[Mapping[str, Any]] = []
        self._refusals: dict[bytes, bytes] = {}  # the client reads one after we have returned
        self._record = _Registry(_FindTarget(self._find_target), _FindDeleter(self._find_deleter))
        self._runs = _CallbackRuns()
        self._record.callback_runs = ctypes.pointer(self._runs)
        self.address = ctypes.addressof(self._record)
        # A client may outlive this module.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._runs))
        atexit.register(self._finish_callbacks, os.getpid())

    def _finish_callbacks(self, process: int) -> None:
        """JAX waits only for the main thread's, and one that meets a dying interpreter aborts."""
        queued = self._runs.queued
        while self._runs.ended < queued and os.getpid() == process:
            time.sleep(0.001)

    def add_type(self, registration: Mapping[str, Any]) -> None:
        """Learn how to destroy the state that handlers keep in a type."""
        self._types.append(registration)

    @staticmethod
    def number_type(registration: Mapping[str, Any]) -> None:
        """Give a type that has no id its address as one, far from the ids that XLA counts out."""
        type_id = c_int64.from_address(_address_in(registration["type_id"]))
        type_id.value = type_id.value or ctypes.addressof(type_id)

    def _find_target(self, _user: None, name: bytes, answer: Any) -> None:
        try:
            self._fill(answer.contents, name.decode())
        except BaseException as error:
            message = str(error).encode(errors="replace")
            answer.contents.refusal = self._refusals.setdefault(message, message)

    def _fill(self, target: _Target, name: str) -> None:
        if callback := _callbacks.get(name):
            target.execute = ctypes.cast(callback.handler, c_void_p)
            target.is_callback = True
        elif handler := self._find_handler(name):
            stages = handler if isinstance(handler, Mapping) else {"execute": handler}
            for stage, capsule in stages.items():
                if stage not in ("instantiate", "execute"):
                    raise NotImplementedError(f"Plait does not run a handler's {stage} stage")
                setattr(target, stage, _address_in(capsule))

    def _find_deleter(self, _user: None, type_id: int) -> int | None:
        for registration in self._types:
            known_id = c_int64.from_address(_address_in(registration["type_id"])).value
            if known_id == type_id and "type_info" in registration:
                return _TypeInfo.from_address(_address_in(registration["type_info"])).deleter
        return None
