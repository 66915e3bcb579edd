"""What every benchmark program shares: its registration and its random arguments."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

Array = jax.Array
Program = tuple[Callable[..., Any], tuple[Any, ...]]
Builder = Callable[[], Program]


@dataclass(frozen=True)
class Workload:
    """`build` gives a pure function and its arguments; `wide` ones need 64-bit types enabled."""

    build: Builder
    wide: bool = False
    tolerance: float = 1  # a multiple of the usual, for programs that amplify rounding


WORKLOADS: dict[str, Workload] = {}
_rng = np.random.default_rng(0)


def add(name: str, build: Builder, *, wide: bool = False, tolerance: float = 1) -> None:
    def widen(leaf: Any) -> Any:
        return leaf.astype(np.float64) if wide and leaf.dtype == np.float32 else leaf

    def seeded() -> Program:
        _rng.bit_generator.state = np.random.default_rng(0).bit_generator.state
        fn, args = build()
        return fn, jax.tree.map(widen, args)

    WORKLOADS[name] = Workload(seeded, wide, tolerance)


def workload(
    group: str, *, also_f64: bool = False, wide: bool = False, tolerance: float = 1
) -> Callable[[Builder], Builder]:
    def register(build: Builder) -> Builder:
        add(f"{group}/{build.__name__}", build, wide=wide, tolerance=tolerance)
        if also_f64:
            add(f"f64/{build.__name__}", build, wide=True, tolerance=tolerance)
        return build

    return register


def normal(*shape: int, scale: float = 1.0) -> np.ndarray:
    return (_rng.standard_normal(shape) * scale).astype(np.float32)


def integers(high: int, *shape: int) -> np.ndarray:
    return _rng.integers(0, high, shape, dtype=np.int32)


def with_gradient(fn: Callable[..., Any]) -> Callable[..., Any]:
    """Turns fn(*args) into (cotangent, *args) -> (value, gradients)."""

    def both(cotangent: Any, *args: Any) -> Any:
        value, pull = jax.vjp(fn, *args)
        return value, pull(cotangent)

    return both
