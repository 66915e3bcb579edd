"""The plugin's use of JAX's private API. Only the modules named like this one have any."""

import functools
import inspect
import os
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax.interpreters.mlir
from jax._src import (
    callback,
    compilation_cache,
    config,
    dtypes,
    source_info_util,
    stages,
    xla_bridge,
)
from jax._src.interpreters import mlir
from jax._src.lax import ann, lax, linalg
from jax._src.lax.control_flow import conditionals
from jax._src.lib import _profiler
from jaxlib import xla_client
from jaxlib.mlir import ir

from plait import _ffi, _interrupts, _notices

PLATFORM = "plait"
_LIBRARY = Path(__file__).with_name("libplait_pjrt.so")
_client_processes: set[int] = set()


def initialize() -> None:
    """Make the platform known to JAX, which calls this through the entry point. Loads nothing."""
    xla_bridge.register_backend_factory(PLATFORM, _client_if_selected, fail_quietly=True)
    if _is_selected():
        _registry()  # before the CPU back end starts, and takes the registrations that wait for it


def default_device() -> Any:
    """A Plait device: from JAX's client if there is one, else from one that JAX does not list."""
    client = xla_bridge.backends().get(PLATFORM) or _unlisted_client()
    return client.local_devices()[0]


def is_ours(loaded_executable: Any) -> bool:
    return loaded_executable.client.platform == PLATFORM


def _is_selected() -> bool:
    return PLATFORM in (config.jax_platforms.value or "").split(",")


def _client_if_selected() -> Any:
    # With no platforms named, JAX starts every back end that it knows of.
    if not _is_selected():
        raise RuntimeError(f"it starts only when named, as in JAX_PLATFORMS={PLATFORM},cpu")
    return _new_client()


def _new_client(**extra: int) -> Any:
    _load()
    options = {"handler_registry": _registry().address, "notice_function": _notices.ADDRESS}
    _client_processes.add(os.getpid())
    _interrupts.listen()
    return xla_bridge.make_pjrt_c_api_client(PLATFORM, options | extra)


@functools.cache
def _unlisted_client() -> Any:
    try:
        return _new_client()
    except jax.errors.JaxRuntimeError:  # perhaps only the device is missing
        return _new_client(explains_only=1)


@functools.cache
def _load() -> None:
    _profiler.register_plugin_profiler(
        xla_client.load_pjrt_plugin_dynamically(PLATFORM, str(_LIBRARY))
    )
    mlir._platforms_with_donation.append(PLATFORM)
    # Operations are credited to the innermost line of user code, which this package is not.
    source_info_util.register_exclusion(f"{_LIBRARY.parent}/")
    _describe_executables_without_hlo()
    _add_lowering_rules()
    _support_python_callbacks()
    _allow_persistent_cache()
    _watch_compiles("compile_and_load")
    _watch_compiles("deserialize_executable")


def _watch_compiles(method_name: str) -> None:
    """jaxlib compiles on threads of its own, which Ctrl-C does not stop, nor a fork copy."""
    method = getattr(xla_client.Client, method_name)

    @functools.wraps(method)
    def watched(client: Any, *args: Any, **kwargs: Any) -> Any:
        if client.platform != PLATFORM:
            return method(client, *args, **kwargs)
        if os.getpid() not in _client_processes:
            raise RuntimeError(
                "JAX cannot compile in the child of a fork, though it can run what was compiled "
                "before; use multiprocessing's 'spawn' or 'forkserver' method instead"
            )
        with _interrupts.compiling():
            return method(client, *args, **kwargs)

    setattr(xla_client.Client, method_name, watched)


def _allow_persistent_cache() -> None:
    """JAX's list of platforms that may use the cache is local to one function; pass as one."""
    is_used = compilation_cache.is_cache_used

    @functools.wraps(is_used)
    def is_cache_used(backend: Any) -> bool:
        listed: Any = types.SimpleNamespace(platform="cpu")
        return is_used(listed if backend.platform == PLATFORM else backend)

    compilation_cache.is_cache_used = is_cache_used


def _describe_executables_without_hlo() -> None:
    """`compiled.as_text()` wants HLO, which Plait never has; give Plait's own account instead."""
    hlo_text = stages.Executable.as_text

    @functools.wraps(hlo_text)
    def as_text(self: stages.Executable) -> str:
        if is_ours(self.xla_extension_executable()):
            return self.cost_analysis()["text"]
        return hlo_text(self)

    stages.Executable.as_text = as_text  # type: ignore[method-assign]


# Foreign functions

_HOST = xla_client.xla_platform_names["cpu"]

# These reach into XLA's own runtime, past the public interface.
_XLA_INTERNAL_TARGETS = {
    "xla_buffer_python_cpu_callback",
    "xla_ffi_partitioned_python_cpu_callback",
    "xla_ffi_python_cpu_callback",
}


@functools.cache
def _registry() -> _ffi.Registry:
    """Has what is registered for Plait, and for the CPU, which is the same machine."""
    handlers: dict[tuple[str, str], tuple[Any, int]] = {}
    registry = _ffi.Registry(functools.partial(_find_handler, handlers))

    def add_handler(
        name: str, fn: Any, platform: str, api_version: int = 0, traits: Any = 0
    ) -> None:
        handlers[platform, name] = fn, api_version

    def add_own_type(_name: str, registration: Any) -> None:
        registry.number_type(registration)
        registry.add_type(registration)

    xla_client.register_custom_call_handler(PLATFORM, add_handler)
    xla_client.register_custom_type_handler(PLATFORM, add_own_type)

    # XLA does not give back a handler's instantiate stage or a type, so watch them go by.
    for name, handler, version, traits in xla_client._custom_callback.get(_HOST, ()):
        add_handler(name, handler, _HOST, version, traits)
    for _, registration in xla_client._custom_type_id.get(_HOST, ()):
        registry.add_type(registration)
    _watch_cpu("register_custom_call_target", functools.partial(add_handler, platform=_HOST))
    _watch_cpu("register_custom_type", lambda type_name, type_id: registry.add_type(type_id))
    return registry


def _watch_cpu(function_name: str, listener: Callable[..., None]) -> None:
    """Pass on the arguments, but for the platform, of each registration for the CPU."""
    register = getattr(xla_client, function_name)

    @functools.wraps(register)
    def watched(*args: Any, **kwargs: Any) -> None:
        register(*args, **kwargs)
        call = inspect.signature(register).bind(*args, **kwargs)
        call.apply_defaults()
        if call.arguments.pop("platform") in ("cpu", _HOST):
            listener(**call.arguments)

    setattr(xla_client, function_name, watched)


def _find_handler(handlers: dict[tuple[str, str], tuple[Any, int]], name: str) -> Any:
    if name in _XLA_INTERNAL_TARGETS:
        raise NotImplementedError("its handler is a part of XLA's runtime")
    if name.startswith("lapack_"):
        linalg.initialize_lapack()  # a deserialized program was not lowered in this process
    if found := handlers.get((PLATFORM, name)) or handlers.get((_HOST, name)):
        handler, version = found
    else:  # native code may have gone to XLA directly
        handler = xla_client.custom_call_targets("cpu").get(name)
        version = int(isinstance(handler, dict))
    if handler is not None and version != 1:
        raise NotImplementedError("its handler is registered for the legacy, untyped API")
    return handler


# Lowering rules

# Where there is a rule for all platforms, the CPU's is better only if it calls LAPACK. Its others
# work around XLA, or undo what suits a fusing compiler, as a loop over threefry's rounds does.
_PREFER_CPU_RULE = {
    linalg.cholesky_p,
    linalg.geqrf_p,
    linalg.householder_product_p,
    linalg.lu_p,
    linalg.ormqr_p,
    linalg.svd_p,
    linalg.triangular_solve_p,
    linalg.tridiagonal_solve_p,
}


class _Rules(dict[Any, Any]):
    """Plait's own rules, and behind them the CPU's, whenever a library comes to register those."""

    def __contains__(self, primitive: Any) -> bool:
        return super().__contains__(primitive) or (
            primitive in mlir._platform_specific_lowerings["cpu"]
            and (primitive in _PREFER_CPU_RULE or primitive not in mlir._lowerings)
        )

    def __missing__(self, primitive: Any) -> Any:
        return mlir._platform_specific_lowerings["cpu"][primitive]


def _add_lowering_rules() -> None:
    tables = mlir._platform_specific_lowerings
    tables[PLATFORM] = _Rules(tables[PLATFORM])
    mlir.register_lowering(ann.approx_top_k_p, _lower_approx_top_k, PLATFORM)
    _take_cpu_branches()


def _take_cpu_branches() -> None:
    """`lax.platform_dependent` gives Plait the CPU's branch, unless it has one of its own."""
    for primitive, parameter in [
        (conditionals.platform_index_p, "platforms"),
        (conditionals.cond_p, "branches_platforms"),
    ]:
        common = mlir._lowerings[primitive]
        rule = functools.partial(_lower_beside_cpu, common.rule, parameter)
        mlir._platform_specific_lowerings[PLATFORM][primitive] = mlir.LoweringRuleEntry(
            rule, common.inline
        )


def _lower_beside_cpu(rule: Any, parameter: str, /, *args: Any, **params: Any) -> Any:
    branches = params.get(parameter)  # the platforms of each, or None for the default
    if branches and not any(PLATFORM in (names or ()) for names in branches):
        params[parameter] = tuple(
            (*names, PLATFORM) if "cpu" in (names or ()) else names for names in branches
        )
    return rule(*args, **params)


def _lower_approx_top_k(
    context: Any, operand: Any, *, reduction_dimension: int, is_max_k: bool, **_: Any
) -> Any:
    """The exact answer, which meets any recall target."""
    count = context.avals_out[0].shape[reduction_dimension]

    def top_k(values: Any) -> Any:
        best, places = lax.top_k(values if is_max_k else -values, count, axis=reduction_dimension)
        return best if is_max_k else -best, places

    return mlir.lower_fun(top_k)(context, operand)


def _support_python_callbacks() -> None:
    """JAX refuses a platform that it does not know, so retarget the call that it emits for CPUs."""
    emit = callback.emit_python_callback

    @functools.wraps(emit)
    def emit_python_callback(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        module = ctx.module_context
        if tuple(module.platforms) != (PLATFORM,):
            return emit(ctx, *args, **kwargs)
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

    callback.emit_python_callback = emit_python_callback
    jax.interpreters.mlir.emit_python_callback = emit_python_callback


def _array_type(value_type: Any) -> _ffi.ArrayType:
    if not isinstance(value_type, ir.RankedTensorType):
        return None
    dtype = next(
        dtype
        for dtype, make in mlir._dtype_to_ir_type.items()
        if dtype != dtypes.float0 and make() == value_type.element_type
    )
    return tuple(value_type.shape), dtype
