"""Starting the plugin, through JAX's private API. Only the modules named like this one use any.

They import it inside the functions that need it, so that a name that has moved costs one feature.
"""

import functools
import os
import types
from collections.abc import Callable
from typing import Any

import jax

from plait import _ffi, _interrupts, _jax_private_calls, _jax_private_rules, _library, _notices
from plait._jax_versions import setting_up, using, warn_of_losses

PLATFORM = "plait"
_BACK_END = "its back end"
_client_processes: set[int] = set()


def initialize() -> None:
    """Make the platform known to JAX, which calls this through the entry point. Loads nothing."""
    with setting_up(_BACK_END):
        from jax._src import xla_bridge

        xla_bridge.register_backend_factory(PLATFORM, _client_if_selected, fail_quietly=True)
    if is_selected():
        with using(_BACK_END):
            _registry()  # before the CPU back end starts, and takes what waits to be registered


def default_device() -> Any:
    """A Plait device: from JAX's client if there is one, else from one that JAX does not list."""
    with using(_BACK_END):
        from jax._src import xla_bridge

        list_backends = xla_bridge.backends
    client = list_backends().get(PLATFORM) or _unlisted_client()
    return client.local_devices()[0]


def is_ours(loaded_executable: Any) -> bool:
    return loaded_executable.client.platform == PLATFORM


def function_of(traced: Any) -> Callable[..., Any]:
    """From the leaves of the arguments to those of the result."""
    with using("plait.export"):
        from jax.extend.core import jaxpr_as_fun

        return jaxpr_as_fun(traced.jaxpr)


def artifact_of(traced: Any, version: str) -> bytes:
    """Portable StableHLO that holds its constants, which the newer JAX would make arguments."""
    with using("plait.export"):
        from jax._src.interpreters import mlir
        from jax.extend.mlir import serialize_portable_artifact

        parameters = mlir.LoweringParameters(hoist_constants_as_args=False)
        module = traced.lower(_private_parameters=parameters).compiler_ir()
        return serialize_portable_artifact(module, version, True)


def is_selected() -> bool:
    return PLATFORM in (jax.config.values["jax_platforms"] or "").split(",")


def _client_if_selected() -> Any:
    # With no platforms named, JAX starts every back end that it knows of.
    if not is_selected():
        raise RuntimeError(f"it starts only when named, as in JAX_PLATFORMS={PLATFORM},cpu")
    return _new_client()


def _new_client(**extra: int) -> Any:
    _library.library()
    with using(_BACK_END):
        from jax._src import xla_bridge

        _load()
        options = {"handler_registry": _registry().address, "notice_function": _notices.ADDRESS}
        _client_processes.add(os.getpid())
        _interrupts.listen()
        client = xla_bridge.make_pjrt_c_api_client(PLATFORM, options | extra)
    _warn_once()
    return client


_warn_once = functools.cache(warn_of_losses)


@functools.cache
def _unlisted_client() -> Any:
    try:
        return _new_client()
    except jax.errors.JaxRuntimeError:  # perhaps only the device is missing
        return _new_client(explains_only=1)


@functools.cache
def _registry() -> _ffi.Registry:
    return _jax_private_calls.make_registry(PLATFORM)


@functools.cache
def _load() -> None:
    from jaxlib import xla_client

    plugin = xla_client.load_pjrt_plugin_dynamically(PLATFORM, str(_library.PATH))
    features: dict[str, Callable[[], None]] = {
        "donation": _allow_donation,
        "source lines": _hide_own_frames,
        "Compiled.as_text": _describe_executables_without_hlo,
        "the persistent cache": _allow_persistent_cache,
        "jax.profiler": functools.partial(_feed_profiler, plugin),
        "Ctrl-C while compiling": functools.partial(_watch_compiles, "compile_and_load"),
        "Ctrl-C while loading": functools.partial(_watch_compiles, "deserialize_executable"),
    }
    for feature, set_up in features.items():
        with setting_up(feature):
            set_up()
    _jax_private_rules.add_rules(PLATFORM)
    _jax_private_calls.support_python_callbacks(PLATFORM)


def _allow_donation() -> None:
    from jax._src.interpreters import mlir

    mlir._platforms_with_donation.append(PLATFORM)


def _feed_profiler(plugin: Any) -> None:
    from jax._src.lib import _profiler

    _profiler.register_plugin_profiler(plugin)


def _hide_own_frames() -> None:
    """Operations are credited to the innermost line of user code, which this package is not."""
    from jax._src import source_info_util

    source_info_util.register_exclusion(f"{_library.PATH.parent}/")


def _watch_compiles(method_name: str) -> None:
    """jaxlib compiles on threads of its own, which Ctrl-C does not stop, nor a fork copy."""
    from jaxlib import xla_client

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
        with _interrupts.compiling((args, kwargs)):
            return method(client, *args, **kwargs)

    setattr(xla_client.Client, method_name, watched)


def _allow_persistent_cache() -> None:
    """JAX's list of platforms that may use the cache is local to one function; pass as one."""
    from jax._src import compilation_cache

    is_used = compilation_cache.is_cache_used

    @functools.wraps(is_used)
    def is_cache_used(backend: Any) -> bool:
        listed: Any = types.SimpleNamespace(platform="cpu")
        return is_used(listed if backend.platform == PLATFORM else backend)

    compilation_cache.is_cache_used = is_cache_used


def _describe_executables_without_hlo() -> None:
    """`compiled.as_text()` wants HLO, which Plait never has; give Plait's own account instead."""
    from jax._src import stages

    hlo_text = stages.Executable.as_text

    @functools.wraps(hlo_text)
    def as_text(self: stages.Executable) -> str:
        if is_ours(self.xla_extension_executable()):
            return self.cost_analysis()["text"]
        return hlo_text(self)

    stages.Executable.as_text = as_text  # type: ignore[method-assign]
