"""The uses of JAX's private API that running a pipeline needs.

The executable is over the union of the devices. An array that lives on some of them enters and
leaves a run with empty placeholders on the others, and is never copied.
"""

import contextlib
import dataclasses
import functools
import json
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax._src import array, config, core, dispatch, distributed, sharding_impls
from jax._src.interpreters import pxla
from jax._src.random import prng
from jax.sharding import Mesh, NamedSharding, PartitionSpec, Sharding
from jaxlib import xla_client

from plait._jax_private import PLATFORM
from plait._jax_private_stages import Lowering, devices_of


@dataclasses.dataclass(frozen=True)
class Port:
    """Where an argument or a result is, among this process's devices of the executable."""

    aval: Any
    sharding: Sharding
    seats: list[int]
    stage: str


@functools.cache
def _placeholder(device: Any, dtype: Any) -> Any:
    return jax.device_put(np.empty(0, dtype), device)


class Runner:
    """Runs a pipeline's executable on flat lists of arrays, and copies none that is placed."""

    def __init__(self, lowering: Lowering, executable: Any, name_sharding: Callable[..., Sharding]):
        self._executable, self._kept = executable, lowering.kept
        self._has_effects = bool(lowering.jaxpr.effects or lowering.lowered.host_callbacks)
        self._keepalive = lowering.lowered.keepalive
        self._own = executable.local_devices()
        self._union = NamedSharding(Mesh(np.array(lowering.devices), "devices"), PartitionSpec())
        places = json.loads(executable.cost_analysis()["places"])

        def port(aval: Any, known: Sharding | None, place: dict[str, Any]) -> Port:
            devices = [lowering.devices[at] for at in place["devices"]]
            parts = [part[: aval.ndim] for part in place["parts"]]
            sharding = known or name_sharding(lowering.meshes, devices, parts)
            seats = [self._own.index(d) for d in devices_of(sharding) if d in self._own]
            return Port(
                core.update_aval_with_sharding(aval, sharding), sharding, seats, place["stage"]
            )

        self.arguments = [*map(port, lowering.jaxpr.in_avals, lowering.given, places["arguments"])]
        self.results = [*map(port, lowering.jaxpr.out_avals, lowering.wanted, places["results"])]
        self._unplaced = [at for at, known in enumerate(lowering.given) if known is None]
        self._entries = [self._entry_for(port) for port in self.arguments]

    def _entry_for(self, port: Port) -> tuple[Any, list[Any]]:
        stored = core.physical_aval(port.aval)
        dtype = np.dtype(bool) if stored.dtype == jax.dtypes.float0 else stored.dtype
        return core.ShapedArray(stored.shape, dtype), [_placeholder(d, dtype) for d in self._own]

    def _widen(self, x: Any, at: int) -> Any:
        port, (aval, placeholders) = self.arguments[at], self._entries[at]
        x = x._base_array if isinstance(x, prng.PRNGKeyArray) else x
        if port.seats and x.is_deleted():
            user = f"stage `{port.stage}`" if port.stage else "the pipeline"
            raise RuntimeError(
                f"{user} uses an array that has been deleted or donated: {port.aval}"
            )
        shards = placeholders.copy()
        for seat, shard in zip(port.seats, x._arrays if port.seats else (), strict=True):
            shards[seat] = shard
        return array.ArrayImpl(aval, self._union, shards, True, True)

    def __call__(self, leaves: Sequence[Any]) -> list[Any]:
        leaves = [leaves[at] for at in self._kept]
        if count := len(self._unplaced):
            placed = pxla.shard_args(
                [self.arguments[at].sharding for at in self._unplaced],
                [None] * count,
                [xla_client.ArrayCopySemantics.REUSE_INPUT] * count,
                [leaves[at] for at in self._unplaced],
            )
            for at, x in zip(self._unplaced, placed, strict=True):
                leaves[at] = x
        # A placeholder does not have the shape of the shard that it stands for.
        with (
            config.enable_checks(False) if config.enable_checks.value else contextlib.nullcontext()
        ):
            widened = [self._widen(x, at) for at, x in enumerate(leaves)]
            run = self._executable.execute_sharded(widened, with_tokens=self._has_effects)
            if self._has_effects:
                token = run.consume_token()
                for seat, device in enumerate(self._own):
                    dispatch.runtime_tokens.set_output_runtime_token(device, token.get_token(seat))
            return [*map(_narrow, self.results, run.disassemble_into_single_device_arrays())]


def _narrow(port: Port, shards: Sequence[Any]) -> Any:
    aval, own = port.aval, [shards[seat] for seat in port.seats]
    if isinstance(aval.dtype, np.dtype):
        if aval.dtype == jax.dtypes.float0:
            return np.zeros(aval.shape, aval.dtype)
        return array.ArrayImpl(aval, port.sharding, own, True, True)
    sharding = sharding_impls.physical_sharding(aval, port.sharding)
    bits = array.ArrayImpl(core.physical_aval(aval), sharding, own, True, True)
    return prng.PRNGKeyArray(aval.dtype._impl, bits)


def route_device_put(
    move: Callable[[Sequence[Any], Sequence[Sharding], Sequence[bool]], Any],
) -> None:
    """Has `move` do each `jax.device_put` between Plait's devices in different processes."""
    if distributed.global_state.num_processes == 1:
        return
    is_supported = dispatch._is_supported_cross_host_transfer
    copy = xla_client.batched_copy_array_to_devices_with_sharding

    def is_ours(source: Sharding, target: Sharding) -> bool:
        devices: set[Any] = source.device_set | target.device_set
        return (
            source.device_set != target.device_set
            and all(device.platform == PLATFORM for device in devices)
            and len({device.process_index for device in devices}) > 1
        )

    def copy_arrays(arrays: Any, devices: Any, targets: Any, semantics: Any) -> Any:
        ours = [
            x.committed and is_ours(x.sharding, s) for x, s in zip(arrays, targets, strict=True)
        ]
        if not any(ours):
            return copy(arrays, devices, targets, semantics)

        def those(items: Any, wanted: bool) -> list[Any]:
            return [item for item, flag in zip(items, ours, strict=True) if flag == wanted]

        donated = [s == xla_client.ArrayCopySemantics.DONATE_INPUT for s in semantics]
        moved = iter(move(*(those(items, True) for items in (arrays, targets, donated))))
        rest = iter(copy(*(those(items, False) for items in (arrays, devices, targets, semantics))))
        return [next(moved if flag else rest) for flag in ours]

    dispatch._is_supported_cross_host_transfer = lambda ndim, source, target: (
        is_ours(source, target) or is_supported(ndim, source, target)
    )
    xla_client.batched_copy_array_to_devices_with_sharding = copy_arrays
