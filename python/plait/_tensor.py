"""A tensor of a `Graph`: operations that make further tensors, and commands that schedule it."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Collection, Sequence
from ctypes import byref, c_char_p, c_int, c_int64
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from plait._native import List, Type, integer

if TYPE_CHECKING:
    from plait._graph import Graph

# The values of their enumerations in plait.h.
_ON_ONE_DEVICE = ["serial", "unroll", "vector", "task"]
_ON_ONE_DEVICE += [f"{kind}.{axis}" for kind in ("block", "thread") for axis in "xyz"]
_PARALLELS = {word: at for at, word in enumerate(_ON_ONE_DEVICE)}
_PARALLELS |= {f"device.{axis}": at for at, axis in enumerate([*"xyz", *range(3, 16)], 16)}
_MEMORIES = ("narrowest", "local", "shared", "global")
_VERDICTS = ("none", "block", "grid")

Axes = int | Sequence[int] | None


def _check_word(word: str, choices: Collection[str]) -> str:
    if word not in choices:
        raise ValueError(f"{word!r} is not one of {', '.join(choices)}")
    return word


def _operator(op: str) -> Callable[[Tensor, Tensor | float], Tensor]:
    return lambda x, y: x.apply(op, y)


def _reflected(op: str) -> Callable[[Tensor, float], Tensor]:
    return lambda y, x: y._operand(x).apply(op, y)


@dataclasses.dataclass(frozen=True, repr=False)
class Tensor:
    """Commands count its loops from 0, outermost first, or back from -1. Those that add no tensor
    give this one, so that they chain. plait_graph.h says more of each."""

    graph: Graph
    number: int

    __array_ufunc__ = None  # so that NumPy leaves `array * tensor` to us

    @property
    def name(self) -> str:
        return self._live("tensor_name", c_char_p).decode()

    @property
    def shape(self) -> tuple[int, ...]:
        return self._live("tensor_type", Type).shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._live("tensor_type", Type).dtype

    def __repr__(self) -> str:
        return f"<{self.name}: {self.dtype}{list(self.shape)}>"

    def named(self, name: str) -> Tensor:
        return self._command("rename", name)

    # ---- Operations ----

    def apply(self, op: str, other: Tensor | float | None = None) -> Tensor:
        """An elementwise operation by its StableHLO name, such as ``"tanh"`` or ``"maximum"``."""
        if other is None:
            return self.graph._make("unary", op, self._id)
        return self.graph._make("binary", op, self._id, self._operand(other)._id)

    __add__, __radd__ = _operator("add"), _reflected("add")
    __sub__, __rsub__ = _operator("subtract"), _reflected("subtract")
    __mul__, __rmul__ = _operator("multiply"), _reflected("multiply")
    __truediv__, __rtruediv__ = _operator("divide"), _reflected("divide")
    __lt__, __le__ = _operator("lt"), _operator("le")
    __gt__, __ge__ = _operator("gt"), _operator("ge")

    def __neg__(self) -> Tensor:
        return self.apply("negate")

    def __bool__(self) -> bool:
        raise TypeError(f"{self.name} has no value yet; use select to choose by it")

    def select(self, yes: Tensor, no: Tensor | float) -> Tensor:
        """`yes` where this tensor is true, and else `no`."""
        return self.graph._make("select", self._id, self.graph._number(yes), yes._operand(no)._id)

    def astype(self, dtype: DTypeLike) -> Tensor:
        return self._derive("convert", Type((), dtype).element)

    def copy(self) -> Tensor:
        """The same values, as a tensor that can be sharded or laid out in another way."""
        return self._derive("copy")

    def broadcast(self, shape: Sequence[int], axes: Sequence[int] | None = None) -> Tensor:
        """Its axes become those of `axes` in the result; by default, the last ones."""
        last = range(len(shape) - len(self.shape), len(shape))
        return self._derive("broadcast", List(shape), List(last if axes is None else axes))

    def reshape(self, *shape: int) -> Tensor:
        return self._derive("reshape", List(shape))

    def transpose(self, *axes: int) -> Tensor:
        return self._derive("transpose", self._axes(axes or range(len(self.shape))[::-1]))

    def flip(self, axes: Axes = None) -> Tensor:
        return self._derive("reverse", self._axes(axes))

    def __getitem__(self, key: slice | tuple[slice, ...]) -> Tensor:
        given = key if isinstance(key, tuple) else (key,)
        if len(given) > len(self.shape) or not all(isinstance(part, slice) for part in given):
            raise IndexError(f"{self.name} takes up to {len(self.shape)} slices, and nothing else")
        slices = given + (slice(None),) * (len(self.shape) - len(given))
        ranges = [part.indices(extent) for part, extent in zip(slices, self.shape, strict=True)]
        return self._derive("slice", *(List(r[field] for r in ranges) for field in range(3)))

    def pad(self, before: Sequence[int], after: Sequence[int], fill: Tensor | float = 0) -> Tensor:
        return self._derive("pad", self._operand(fill)._id, List(before), List(after))

    def reduce(self, op: str, axes: Axes = None) -> Tensor:
        """`op` is ``"add"``, ``"maximum"`` or the like. Its loops are this tensor's axes."""
        return self.graph._make("reduce", op, self._id, self._axes(axes))

    def sum(self, axes: Axes = None) -> Tensor:
        return self.reduce("add", axes)

    def max(self, axes: Axes = None) -> Tensor:
        return self.reduce("maximum", axes)

    def dot(self, other: Tensor, axes: Axes, other_axes: Axes, batch_rank: int = 0) -> Tensor:
        """Its loops are the result's axes, and then the pairs that it sums along."""
        pairs = self._axes(axes), other._axes(other_axes)
        return self._derive("dot", self.graph._number(other), *pairs, integer(batch_rank))

    def __matmul__(self, other: Tensor) -> Tensor:
        other = self._operand(other)
        batch_rank = max(len(other.shape) - 2, 0)
        if batch_rank and len(self.shape) != len(other.shape):
            raise ValueError(f"{self.name} must have the batch axes of {other.name}")
        return self.dot(other, -1, batch_rank, batch_rank)

    # ---- Scheduling ----

    def split(self, loop: int, inner: int) -> Tensor:
        """Two loops in place of one. The factor need not divide."""
        return self._command("split", integer(loop), integer(inner))

    def split_outer(self, loop: int, outer: int) -> Tensor:
        return self._command("split_outer", integer(loop), integer(outer))

    def merge(self, outer: int, inner: int) -> Tensor:
        return self._command("merge", integer(outer), integer(inner))

    def reorder(self, *loops: int) -> Tensor:
        """These loops come first; the rest follow as they stood."""
        return self._command("reorder", List(loops))

    def resize(self, loop: int, before: int, after: int) -> Tensor:
        """Add idle trips, or with negative amounts leave out elements that nothing reads."""
        return self._command("resize", integer(loop), integer(before), integer(after))

    def parallelize(self, loop: int, parallel: str) -> Tensor:
        """Such as ``"vector"``, ``"task"``, ``"block.x"``, ``"thread.y"`` or ``"device.x"``."""
        choice = _PARALLELS[_check_word(parallel, _PARALLELS)]
        return self._command("parallelize", integer(loop), choice)

    def transform_like(self, model: Tensor) -> Tensor:
        """Take the model's transforms, order and parallel types, on the axes that correspond."""
        self.graph._call("transform_like", List([self.number]), self.graph._number(model))
        return self

    def loop_like(self, model: Tensor) -> Tensor:
        """The same, but resized so that corresponding elements fall on the same trips."""
        self.graph._call("loop_like", List([self.number]), self.graph._number(model))
        return self

    def inline(self, position: int = -1) -> Tensor:
        """Compute it inside the first `position` loops of its readers; -1 is all, and 0 none."""
        return self._command("inline", integer(position))

    def substitute(self) -> Tensor:
        """Store nothing: each reader computes the elements that it needs."""
        return self._command("substitute")

    def rfactor(self, *loops: int) -> Tensor:
        """A new partial reduction over `loops`, whose results this one is left to reduce."""
        return self._derive("rfactor", List(loops))

    def cache(self, *readers: Tensor) -> Tensor:
        """A new copy, which `readers`, or all, read in its place."""
        return self._derive("cache", self.graph._list(readers))

    def duplicate(self, *readers: Tensor) -> Tensor:
        """A new tensor that computes the same values again, for `readers`."""
        return self._derive("duplicate", self.graph._list(readers))

    def cache_result(self) -> Tensor:
        """A new tensor that takes over the work and the loops, and that this one copies."""
        return self._derive("cache_result")

    def allocate(self, *axes: int, strides: Sequence[int] = ()) -> Tensor:
        """Order its axes in memory, outermost first, each with at least that stride."""
        return self._command("allocate", self._axes(axes), List(strides))

    def allocate_loops(self, *loops: int, strides: Sequence[int] = ()) -> Tensor:
        """The same by its present loops, less those that reduce."""
        return self._command("allocate_loops", List(loops), List(strides))

    def set_memory(self, memory: str) -> Tensor:
        """``"local"``, ``"shared"``, ``"global"``, or the ``"narrowest"`` that will do."""
        return self._command("set_memory", _MEMORIES.index(_check_word(memory, _MEMORIES)))

    def verdict(self, reader: Tensor | None = None) -> str:
        """The barrier that `reader`, or any, needs: ``"none"``, ``"block"``, ``"grid"``."""
        return self._judge(reader)[0]

    def memory(self) -> str:
        """The memory type that it ends up with."""
        return self._judge(None)[1]

    def _judge(self, reader: Tensor | None) -> tuple[str, str]:
        verdict, memory = c_int(), c_int()
        number = c_int64(0) if reader is None else self.graph._number(reader)
        self._command("graph_verdict", number, byref(verdict), byref(memory))
        return _VERDICTS[verdict.value], _MEMORIES[memory.value]

    @property
    def _id(self) -> c_int64:
        return c_int64(self.number)

    def _live(self, name: str, result: Any) -> Any:
        if self.number > self.graph._ask("tensor_count", c_int64):
            raise ValueError(f"tensor {self.number} has been undone")
        return self.graph._ask(name, result, self._id)

    def _command(self, name: str, *arguments: Any) -> Tensor:
        self.graph._call(name, self._id, *arguments)
        return self

    def _derive(self, name: str, *arguments: Any) -> Tensor:
        return self.graph._make(name, self._id, *arguments)

    def _operand(self, other: Tensor | float) -> Tensor:
        if isinstance(other, Tensor):
            self.graph._number(other)
            return other
        if self.dtype.kind in "biu" and np.asarray(other).dtype.kind not in "biu":
            raise ValueError(f"{other!r} is not of the type of {self.name}, {self.dtype}")
        return self.graph.constant(other, self.dtype)

    def _axis(self, axis: int) -> int:
        return axis + len(self.shape) if -len(self.shape) <= axis < 0 else axis

    def _axes(self, axes: Axes) -> List:
        if axes is None:
            return List(range(len(self.shape)))
        return List(map(self._axis, axes if isinstance(axes, Sequence) else [axes]))
