"""Graphs that are built and scheduled by hand. docs/scheduling.md is the tutorial."""

import weakref
from collections.abc import Callable, Sequence
from ctypes import c_int64, c_size_t, c_void_p
from typing import Any, Self

import jax
import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from plait import _interrupts, _native
from plait._executable import Executable
from plait._native import List, Type, integer
from plait._tensor import Tensor


class Graph:
    """Operations on tensors, and a schedule for them on one kind of device.

    `device` is as in ``PLAIT_DEVICES``, which is the default. A call that fails raises, most often
    a ValueError, and leaves the graph as it was.
    """

    def __init__(self, device: str | None = None, *, program: str | bytes | None = None) -> None:
        """Start empty, or with the `main` of a StableHLO `program`."""
        self._client = _native.client_for(device)
        if program is None:
            self._handle = _native.create("graph_create", self._client)
        else:
            data = program.encode() if isinstance(program, str) else program
            self._handle = _native.create("graph_read", self._client, data, c_size_t(len(data)))
        weakref.finalize(self, _native.ask, "graph_destroy", None, self._handle)

    @classmethod
    def trace(cls, fn: Callable[..., Any], /, *args: Any, device: str | None = None) -> Self:
        """The graph of a JAX function, with an input for each array in `args`."""
        traced = jax.jit(fn, keep_unused=True).trace(*args)
        return cls(device, program=traced.lower(lowering_platforms=("cpu",)).as_text())

    def input(
        self, shape: Sequence[int], dtype: DTypeLike = np.float32, name: str | None = None
    ) -> Tensor:
        """The next argument."""
        return self._make("input", name, Type(shape, dtype))

    def constant(self, value: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
        array = np.array(value, dtype, order="C")
        return self._make("constant", Type(array.shape, array.dtype), c_void_p(array.ctypes.data))

    def iota(self, shape: Sequence[int], axis: int = 0, dtype: DTypeLike = np.int32) -> Tensor:
        """Each element is its own coordinate along `axis`."""
        return self._make("iota", Type(shape, dtype), integer(axis))

    def concatenate(self, tensors: Sequence[Tensor], axis: int = 0) -> Tensor:
        axis = tensors[0]._axis(axis) if tensors else axis
        return self._make("concatenate", self._list(tensors), integer(axis))

    def output(self, *tensors: Tensor) -> None:
        """The next results. Scheduling starts after this."""
        for number in [self._number(tensor) for tensor in tensors]:
            self._call("output", number)

    @property
    def tensors(self) -> list[Tensor]:
        return [Tensor(self, n + 1) for n in range(self._ask("tensor_count", c_int64))]

    @property
    def inputs(self) -> list[Tensor]:
        return self._interface("graph_input")

    @property
    def outputs(self) -> list[Tensor]:
        return self._interface("graph_output")

    def __getitem__(self, name: str) -> Tensor:
        return {tensor.name: tensor for tensor in self.tensors}[name]

    def set_mesh(self, devices: ArrayLike, *tensors: Tensor) -> None:
        """Put these tensors, or all that have no other mesh, on an array of device numbers."""
        mesh = np.asarray(devices)
        self._call("set_mesh", self._list(tensors), List(mesh.shape), List(mesh.ravel().tolist()))

    def transform_like(self, model: Tensor) -> None:
        """`Tensor.transform_like`, for every tensor that operations connect with `model`."""
        self._call("transform_like", List(()), self._number(model))

    def loop_like(self, model: Tensor) -> None:
        """`Tensor.loop_like`, for every tensor that operations connect with `model`."""
        self._call("loop_like", List(()), self._number(model))

    def inline_most(self, *tensors: Tensor) -> None:
        """Inline these, or all, as deep as they go without repeating a reduction."""
        self._call("inline_most", self._list(tensors))

    def undo(self) -> None:
        """Take back the last change to the schedule, with any tensor that it added."""
        self._call("undo")

    def __str__(self) -> str:
        """Each tensor's operation, type and loops."""
        return self._print(0)

    def loops(self) -> str:
        """The kernels' loop nests, memory types and barriers."""
        return self._print(1)

    def reads(self) -> str:
        """The verdict on each read."""
        return self._print(2)

    def program(self) -> str:
        """StableHLO text that carries the schedule, for ``plait run`` or `plait_compile`."""
        return self._print(3)

    def compile(self) -> Executable:
        """A graph with no commands on its loops is fused and scheduled automatically."""
        _interrupts.listen()
        return Executable(self._client, _native.create("graph_compile", self._handle, None))

    def _print(self, listing: int) -> str:
        return _native.text_of(self._client, "graph_print", self._handle, listing).rstrip()

    def _interface(self, name: str) -> list[Tensor]:
        tensors: list[Tensor] = []
        while number := self._ask(name, c_int64, len(tensors)):
            tensors.append(Tensor(self, number))
        return tensors

    def _number(self, tensor: Tensor) -> c_int64:
        if not isinstance(tensor, Tensor) or tensor.graph is not self:
            raise ValueError(f"{tensor!r} is not a tensor of this graph")
        return c_int64(tensor.number)

    def _list(self, tensors: Sequence[Tensor]) -> List:
        return List(self._number(tensor).value for tensor in tensors)

    def _ask(self, name: str, result: Any, *arguments: Any) -> Any:
        return _native.ask(name, result, self._handle, *arguments)

    def _call(self, name: str, *arguments: Any) -> None:
        _native.call(name, self._handle, *arguments)

    def _make(self, name: str, *arguments: Any) -> Tensor:
        return Tensor(self, _native.call(name, self._handle, *arguments, result=c_int64))
