"""Every use of JAX's private API, so that a new JAX version means reading one file."""

import functools
import types
from pathlib import Path
from typing import Any

from jax._src import compilation_cache, config, source_info_util, stages, xla_bridge
from jax._src.interpreters import mlir
from jax._src.lax import linalg
from jax._src.lax.control_flow import conditionals
from jaxlib import xla_client

from plait import _ffi, _notices

PLATFORM = "plait"
_LIBRARY = Path(__file__).with_name("libplait_pjrt.so")


def initialize() -> None:
    """Make the platform known to JAX, which calls this through the entry point. Loads nothing."""
    xla_bridge.register_backend_factory(PLATFORM, _client_if_selected, fail_quietly=True)


def default_device() -> Any:
    """A Plait device: from JAX's client if there is one, else from one that JAX does not list."""
    client = xla_bridge.backends().get(PLATFORM) or _unlisted_client()
    return client.local_devices()[0]


def is_ours(loaded_executable: Any) -> bool:
    return loaded_executable.client.platform == PLATFORM


def _client_if_selected() -> Any:
    # With no platforms named, JAX starts every back end that it knows of.
    if PLATFORM not in (config.jax_platforms.value or "").split(","):
        raise RuntimeError(f"it starts only when named, as in JAX_PLATFORMS={PLATFORM},cpu")
    return _new_client()


def _new_client() -> Any:
    _load()
    options = {"handler_registry": _registry().address, "notice_function": _notices.ADDRESS}
    return xla_bridge.make_pjrt_c_api_client(PLATFORM, options)


_unlisted_client = functools.cache(_new_client)


@functools.cache
def _load() -> None:
    xla_client.load_pjrt_plugin_dynamically(PLATFORM, str(_LIBRARY))
    mlir._platforms_with_donation.append(PLATFORM)
    # Operations are credited to the innermost line of user code, which this package is not.
    source_info_util.register_exclusion(f"{_LIBRARY.parent}/")
    _describe_executables_without_hlo()
    _borrow_cpu_rules()
    _take_cpu_branches()
    _allow_persistent_cache()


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
    return _ffi.Registry(_find_handler)


def _find_handler(name: str) -> Any:
    """What is registered for Plait, or failing that for the CPU, which is the same machine."""
    if name.startswith("lapack_"):
        linalg.initialize_lapack()  # a deserialized program was not lowered in this process
    # Registrations wait in a queue until their platform takes them, which Plait never does.
    for platform in (PLATFORM, _HOST):
        for queued, handler, version, _ in reversed(xla_client._custom_callback.get(platform, ())):
            if queued == name:
                if version != 1:
                    raise NotImplementedError("its handler is registered for the legacy, untyped API")
                return handler
    if name in _XLA_INTERNAL_TARGETS:
        raise NotImplementedError("its handler is a part of XLA's runtime")
    handler = xla_client.custom_call_targets("cpu").get(name)
    if handler is not None and not isinstance(handler, dict):
        raise NotImplementedError("its handler is registered for the legacy, untyped API")
    return handler


# Lowering rules

# The CPU's rules that call LAPACK.
_CPU_RULES = """
    cholesky eig eigh geqp3 geqrf hessenberg householder_product lu ormqr schur svd
    triangular_solve tridiagonal tridiagonal_solve
""".split()  # noqa: SIM905


def _borrow_cpu_rules() -> None:
    rules = mlir._platform_specific_lowerings
    for primitive, rule in rules["cpu"].items():
        if primitive.name in _CPU_RULES:
            rules[PLATFORM][primitive] = rule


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
