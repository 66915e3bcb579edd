"""The uses of JAX's private API that pipelines need: tracing and lowering past `jax.jit`.

`jax.jit` refuses arguments on different devices, so a pipeline is traced with arguments that are
nowhere, and its module is compiled for the union of the devices. A stage is an inner `jax.jit`,
whose name says where it runs: JAX keeps that name through every transformation.
"""

import functools
import inspect
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jax._src import (
    api_util,
    compiler,
    config,
    core,
    effects,
    pjit,
    sharding_impls,
)
from jax._src.interpreters import ad, batching, mlir, pxla
from jax.sharding import AbstractMesh, Mesh, NamedSharding, PartitionSpec, Sharding
from jaxlib import xla_client
from jaxlib.mlir import ir

from plait._jax_private import PLATFORM

NO_MESH = AbstractMesh((), ())
is_eager = core.trace_state_clean
trace_context = config.trace_context

_stages: dict[str, tuple[str, Mesh]] = {}


@functools.cache
def jit_name_for(name: str, mesh: Mesh) -> str:
    """What an inner `jax.jit` must be called to become this stage."""
    key = f"plait_stage_{len(_stages)}"
    _stages[key] = name, mesh
    return key


def static_arguments(fn: Any, numbers: Any, names: Any) -> tuple[tuple[int, ...], tuple[str, ...]]:
    """Completes either from the other, as `jax.jit` does."""
    signature = api_util.fun_signature(fn)
    return api_util.resolve_argnums(fn, signature, None, None, numbers, names)[2:]


def devices_of(sharding: Sharding) -> tuple[Any, ...]:
    return tuple(sharding._device_assignment)


# JAX's types name a mesh, and values of different meshes do not mix. This changes only the type.
_retype_p = core.Primitive("plait_retype")
_retype_p.def_impl(lambda x, mesh: x)
_retype_p.def_abstract_eval(lambda x, mesh: x.update(sharding=NamedSharding(mesh, PartitionSpec())))
ad.deflinear2(_retype_p, lambda cotangent, x, mesh: [retype(cotangent, x.aval.sharding.mesh)])
batching.defvectorized(_retype_p)
mlir.register_lowering(_retype_p, lambda ctx, x, mesh: [x], cacheable=False)


def retype(x: Any, mesh: AbstractMesh) -> Any:
    return _retype_p.bind(x, mesh=mesh)


def _meshes_in(jaxpr: Any) -> Iterator[Mesh]:
    pending, seen = [jaxpr], {jaxpr}
    while pending:
        for equation in pending.pop().eqns:
            if equation.primitive is pjit.jit_p and equation.params["name"] in _stages:
                yield _stages[equation.params["name"]][1]
            inner = set(core.jaxprs_in_params(equation.params)) - seen
            seen |= inner
            pending += inner


class Lowering:
    """A traced function as a module, with its stages, arguments and results marked."""

    def __init__(
        self, traced: Any, given: Sequence[Sharding | None], wanted: Sequence[Sharding | None]
    ) -> None:
        donated = [info.donated for info in jax.tree.leaves(traced.args_info)]
        self.jaxpr, donated, kept = pxla._dce_jaxpr(traced.lojax.jaxpr, False, tuple(donated))
        if effects.ordered_effects.filter_in(self.jaxpr.effects):
            raise ValueError("a pipeline cannot keep effects in order across its devices")
        self.kept, self.wanted = sorted(kept), wanted
        self.given = [given[at] for at in self.kept]
        placed = [sharding for sharding in (*self.given, *wanted) if sharding is not None]
        meshes = [*_meshes_in(self.jaxpr.jaxpr)]
        meshes += [sharding.mesh for sharding in placed if isinstance(sharding, NamedSharding)]  # type: ignore[misc]
        self.meshes = list(dict.fromkeys(meshes))
        devices = {device for mesh in self.meshes for device in mesh.devices.flat}
        devices = devices.union(*(sharding.device_set for sharding in placed))
        self.devices = sorted(devices or jax.local_devices(backend=PLATFORM)[:1], key=_number)
        self._caches: dict[Mesh, dict[Any, Any]] = {}
        self.lowered = self._lower(traced.fun_name)
        self.module = self.lowered.module
        with self.module.context:
            self._mark_signature(donated)

    def _lower(self, name: str) -> Any:
        def inside_home(shardings: Sequence[Sharding | None]) -> list[Sharding | None]:
            return [s if s is not None and s.num_devices > 1 else None for s in shardings]

        rules: Any = ((pjit.jit_p, self._lower_call),)
        # Only the newer releases of JAX take this.
        is_taken = "out_avals" in inspect.signature(mlir.lower_jaxpr_to_module).parameters
        out_avals: Any = {"out_avals": self.jaxpr.out_avals} if is_taken else {}
        return mlir.lower_jaxpr_to_module(
            name,
            self.jaxpr,
            num_const_args=0,
            in_avals=self.jaxpr.in_avals,
            ordered_effects=[],
            platforms=[PLATFORM],
            backend=self.devices[0].client,
            axis_context=sharding_impls.ShardingContext(1, (self.devices[0],)),
            donated_args=[False] * len(self.kept),
            arg_shardings=inside_home(self.given),
            result_shardings=inside_home(self.wanted),
            num_partitions=len(self.devices),
            lowering_parameters=mlir.LoweringParameters(rules, hoist_constants_as_args=False),
            **out_avals,
        )

    def _places(self, devices: Sequence[Any]) -> ir.Attribute:
        return _integers([self.devices.index(device) for device in devices])

    def _lower_call(self, ctx: Any, *args: Any, name: str, **params: Any) -> Any:
        if name not in _stages:
            return pjit._pjit_lowering(ctx, *args, name=name, **params)
        name, mesh = _stages[name]
        devices = tuple(mesh.devices.flat)
        inside = ctx.module_context.replace(
            axis_context=sharding_impls.ShardingContext(mesh.size, devices),
            lowering_cache=self._caches.setdefault(mesh, {}),
        )
        results = pjit._pjit_lowering(
            ctx.replace(module_context=inside), *args, name=name, **params
        )
        marks = ir.InsertionPoint.current.block.operations[-1].attributes
        marks["plait.stage"] = ir.StringAttr.get(name)
        marks["plait.devices"] = self._places(devices)
        if any(params["donated_invars"]):
            marks["plait.donated"] = _integers(np.flatnonzero(params["donated_invars"]))
        return results

    def _mark_signature(self, donated: Sequence[bool]) -> None:
        main = ir.SymbolTable(self.module.operation)["main"].attributes
        for key, shardings in [("arg_attrs", self.given), ("res_attrs", self.wanted)]:
            each: Any = main[key] if key in main else [()] * len(shardings)
            marks = [{named.name: named.attr for named in attrs} for attrs in each]
            for at, sharding in enumerate(shardings):
                if sharding is not None:
                    marks[at]["plait.devices"] = self._places(devices_of(sharding))
                if key == "arg_attrs" and donated[at]:
                    marks[at]["jax.buffer_donor"] = ir.BoolAttr.get(True)
            main[key] = ir.ArrayAttr.get([ir.DictAttr.get(attrs) for attrs in marks])

    def load(self, merge_bytes: int) -> Any:
        """The executable."""
        with self.module.context:
            cap = ir.IntegerAttr.get(ir.IntegerType.get_signless(64), merge_bytes)
            self.module.operation.attributes["plait.merge_bytes"] = cap
        client, count = self.devices[0].client, len(self.devices)
        assignment = np.array([[_number(device) for device in self.devices]])
        return compiler.compile_or_get_cached(
            client,
            self.module,
            np.array(self.devices),
            compiler.get_compile_options(1, count, assignment, backend=client),
            self.lowered.host_callbacks,
            xla_client.DeviceList(tuple(self.devices)),
        )


def _number(device: Any) -> int:
    return int(device.id)


def _integers(numbers: Any) -> ir.Attribute:
    return ir.DenseElementsAttr.get(np.array(numbers, np.int64).data)
