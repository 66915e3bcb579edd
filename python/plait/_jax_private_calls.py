"""The uses of JAX's private API that LAPACK, `jax.ffi` handlers and Python callbacks need."""

import functools
import inspect
import types
from collections.abc import Callable
from typing import Any

from plait import _ffi
from plait._jax_versions import setting_up, using

_HANDLERS = "LAPACK and jax.ffi"
_CALLBACKS = "Python callbacks"

# These reach into XLA's own runtime, past the public interface.
_XLA_INTERNAL_TARGETS = {
    "xla_buffer_python_cpu_callback",
    "xla_ffi_partitioned_python_cpu_callback",
    "xla_ffi_python_cpu_callback",
}

_Handlers = dict[str, tuple[Any, int]]
"""By name, with the version of the API that each is written for."""


def make_registry(platform: str) -> _ffi.Registry:
    """Has what is registered for Plait, and for the CPU, which is the same machine."""
    own: _Handlers = {}
    cpus: _Handlers = {}

    def find_handler(name: str) -> Any:
        with using(_HANDLERS):
            return _find_handler(own, cpus, name)

    registry = _ffi.Registry(find_handler)
    with setting_up(_HANDLERS):
        _collect_handlers(platform, registry, own, cpus)
    return registry


def _collect_handlers(
    platform: str, registry: _ffi.Registry, own: _Handlers, cpus: _Handlers
) -> None:
    from jaxlib import xla_client

    def add_own(name: str, fn: Any, _platform: str, api_version: int = 0, *_: Any) -> None:
        own[name] = fn, api_version

    def add_cpus(name: str, fn: Any, api_version: int = 0, **_: Any) -> None:
        cpus[name] = fn, api_version

    def add_own_type(_name: str, registration: Any) -> None:
        registry.number_type(registration)
        registry.add_type(registration)

    own_handler: Any = add_own
    xla_client.register_custom_call_handler(platform, own_handler)
    xla_client.register_custom_type_handler(platform, add_own_type)

    # XLA does not give back a handler's instantiate stage or a type, so watch them go by.
    host = xla_client.xla_platform_names["cpu"]
    for name, handler, version, *_ in xla_client._custom_callback.get(host, ()):
        add_cpus(name, handler, version)
    for _, registration in xla_client._custom_type_id.get(host, ()):
        registry.add_type(registration)
    _watch_cpu(host, "register_custom_call_target", add_cpus)
    _watch_cpu(host, "register_custom_type", lambda type_id, **_: registry.add_type(type_id))


def _watch_cpu(host: str, function_name: str, listener: Callable[..., None]) -> None:
    """Pass on the arguments, but for the platform, of each registration for the CPU."""
    from jaxlib import xla_client

    register = getattr(xla_client, function_name)

    @functools.wraps(register)
    def watched(*args: Any, **kwargs: Any) -> None:
        register(*args, **kwargs)
        with setting_up(_HANDLERS):  # XLA's registration stands in any case
            call = inspect.signature(register).bind(*args, **kwargs)
            call.apply_defaults()
            if call.arguments.pop("platform") in ("cpu", host):
                listener(**call.arguments)

    setattr(xla_client, function_name, watched)


def _find_handler(own: _Handlers, cpus: _Handlers, name: str) -> Any:
    from jaxlib import xla_client

    if name in _XLA_INTERNAL_TARGETS:
        raise NotImplementedError("its handler is a part of XLA's runtime")
    if name.startswith("lapack_"):
        from jax._src.lax import linalg

        linalg.initialize_lapack()  # a deserialized program was not lowered in this process
    if found := own.get(name) or cpus.get(name):
        handler, version = found
    else:  # native code may have gone to XLA directly
        handler = xla_client.custom_call_targets("cpu").get(name)
        version = int(isinstance(handler, dict))
    if handler is not None and version != 1:
        raise NotImplementedError("its handler is registered for the legacy, untyped API")
    return handler


def support_python_callbacks(platform: str) -> None:
    """JAX refuses a platform that it does not know, so retarget the call that it emits for CPUs."""
    with setting_up(_CALLBACKS):
        from jax._src import callback
        from jax.interpreters import mlir

        emit = callback.emit_python_callback

        @functools.wraps(emit)
        def emit_python_callback(ctx: Any, *args: Any, **kwargs: Any) -> Any:
            if tuple(ctx.module_context.platforms) != (platform,):
                return emit(ctx, *args, **kwargs)
            with using(_CALLBACKS):
                return _emit_retargeted(emit, ctx, *args, **kwargs)

        callback.emit_python_callback = emit_python_callback
        mlir.emit_python_callback = emit_python_callback


def _emit_retargeted(emit: Callable[..., Any], ctx: Any, /, *args: Any, **kwargs: Any) -> Any:
    from jax._src import config
    from jaxlib.mlir import ir

    module = ctx.module_context
    backend = types.SimpleNamespace(platform="cpu")  # is asked nothing else
    as_cpu = module.replace(platforms=("cpu",), backend=backend, host_callbacks=[])
    results, token, function = emit(ctx.replace(module_context=as_cpu), *args, **kwargs)
    call = ir.InsertionPoint.current.block.operations[-1]
    ours = _ffi.Callback(
        config.enable_x64(config.enable_x64.value)(function),  # it runs on another thread
        [_array_type(value.type) for value in call.operands],
        [_array_type(value.type) for value in call.results],
    )
    call.attributes["call_target_name"] = ir.StringAttr.get(ours.target)
    module.add_host_callback(ours)  # jaxlib keeps it until the executable's last run ends
    return results, token, ours


def _array_type(value_type: Any) -> _ffi.ArrayType:
    from jax._src import dtypes
    from jax._src.interpreters import mlir
    from jaxlib.mlir import ir

    if not isinstance(value_type, ir.RankedTensorType):
        return None
    dtype = next(
        dtype
        for dtype, make in mlir._dtype_to_ir_type.items()
        if dtype != dtypes.float0 and make() == value_type.element_type
    )
    return tuple(value_type.shape), dtype
