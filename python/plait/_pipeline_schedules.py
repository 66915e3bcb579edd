"""Microbatched training steps. A schedule is only the order in which the stages are called."""

import collections
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from plait._pipeline import Stage

Step = Callable[[Sequence[Any], Any, Any], tuple[jax.Array, list[Any]]]


def gpipe(stages: Sequence[Stage], microbatches: int) -> Step:
    """Gives ``step(weights, inputs, labels) -> (loss, gradients)``, to call in a pipeline.

    Stage ``k`` is called as ``stage(weights[k], x)``. The last takes the labels too, and gives a
    scalar loss. Inputs and labels are cut on their first axis, and the loss is the mean over the
    microbatches. All of them go forwards, and then all backwards.
    """
    return _microbatched(stages, microbatches, lambda stages_after: microbatches)


def one_f_one_b(stages: Sequence[Stage], microbatches: int) -> Step:
    """As `gpipe`, but each stage soon alternates forwards and backwards, and so holds the
    activations of no more microbatches than there are stages from it to the end."""
    return _microbatched(stages, microbatches, lambda stages_after: stages_after + 1)


def _microbatch(batch: Any, index: Any, count: int) -> Any:
    """Every `count`-th row, so that a batch that is sharded by rows stays so."""

    def rows(x: Any) -> Any:
        if not x.ndim or x.shape[0] % count:
            raise ValueError(f"an array of shape {x.shape} has no {count} equal microbatches")
        return jax.lax.dynamic_index_in_dim(x.reshape(-1, count, *x.shape[1:]), index, 1, False)

    return jax.tree.map(rows, batch)


def _halves(stage: Stage, is_first: bool, is_last: bool, count: int) -> tuple[Stage, Stage]:
    """Each is traced and compiled once, however many microbatches it runs on."""

    def forwards(weights: Any, x: Any, labels: Any, index: Any, total: Any) -> Any:
        def run(weights: Any, activation: Any = None) -> Any:
            activation = _microbatch(x, index, count) if is_first else activation
            if not is_last:
                return stage.fn(weights, activation)
            return stage.fn(weights, activation, _microbatch(labels, index, count)) / count

        y, pullback = jax.vjp(run, weights) if is_first else jax.vjp(run, weights, x)
        return y + total.astype(y.dtype) if is_last else y, pullback

    def backwards(pullback: Any, cotangent: Any, gradients: Any) -> Any:
        own, *earlier = pullback(cotangent)
        return jax.tree.map(jnp.add, gradients, own), earlier[0] if earlier else None

    return (
        Stage(forwards, stage.mesh, stage.name, places_forwarded=False),
        Stage(backwards, stage.mesh, f"{stage.name} backwards"),
    )


def _order(count: int, in_flight: int) -> collections.deque[tuple[bool, int]]:
    """One stage's runs: whether each goes forwards, and its microbatch."""
    runs = [(True, index) for index in range(min(in_flight, count))]
    for index in range(count):
        runs += [(False, index), (True, index + in_flight)][: 1 + (index + in_flight < count)]
    return collections.deque(runs)


def _microbatched(stages: Sequence[Stage], count: int, in_flight: Callable[[int], int]) -> Step:
    if count < 1 or not stages:
        raise ValueError(f"{len(stages)} stages cannot run {count} microbatches")
    last = len(stages) - 1
    halves = [_halves(stage, at == 0, at == last, count) for at, stage in enumerate(stages)]

    def step(weights: Sequence[Any], inputs: Any, labels: Any) -> tuple[jax.Array, list[Any]]:
        if len(weights) != len(stages):
            raise ValueError(f"there are {len(stages)} stages, and weights for {len(weights)}")
        gradients = jax.tree.map(jnp.zeros_like, list(weights))
        loss = jnp.zeros((), jnp.float32)
        orders = [_order(count, in_flight(last - at)) for at in range(len(stages))]
        # What each run is waiting for, by stage, direction and microbatch.
        arrived = {(0, True, index): inputs for index in range(count)}
        pullbacks: dict[tuple[int, int], Any] = {}
        while any(orders):
            for at, order in enumerate(orders):
                if not order or (at, *order[0]) not in arrived:
                    continue
                is_forwards, index = order.popleft()
                x = arrived.pop((at, is_forwards, index))
                if not is_forwards:
                    pullback = pullbacks.pop((at, index))
                    gradients[at], y = halves[at][1](pullback, x, gradients[at])
                    arrived[at - 1, False, index] = y
                elif at < last:
                    y, pullbacks[at, index] = halves[at][0](weights[at], x, None, index, None)
                    arrived[at + 1, True, index] = y
                else:
                    loss, pullbacks[at, index] = halves[at][0](weights[at], x, labels, index, loss)
                    arrived[at, False, index] = jnp.ones_like(loss)
        return loss, gradients

    return step
