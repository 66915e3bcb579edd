"""A JAX of the future, made by changing its number and hiding parts of its private API."""

import builtins
import importlib
import re
import sys
import types
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import in_fresh_process


def move_away(*names):
    """Hides them from Plait's imports, but not from JAX itself. It comes before Plait's import."""
    assert "plait" not in sys.modules
    jax.__version__ = "0.99.0"
    real_import = builtins.__import__

    def without_hidden(module):
        name = module.__name__
        if not any(hidden.startswith(f"{name}.") for hidden in names):
            return module

        class View(types.ModuleType):
            def __getattr__(self, key):
                if f"{name}.{key}" in names:
                    raise AttributeError(f"module {name} has no attribute {key}")
                value = getattr(module, key)
                return without_hidden(value) if isinstance(value, types.ModuleType) else value

            def __setattr__(self, key, value):
                setattr(module, key, value)

        return View(f"{name}_of_the_future")

    def future_import(name, globals=None, locals=None, fromlist=(), level=0):
        module = real_import(name, globals, locals, fromlist, level)
        is_plaits = (globals or {}).get("__name__", "").startswith("plait")
        return without_hidden(module) if is_plaits and fromlist else module

    builtins.__import__ = future_import


def start():
    """Gives the one warning of starting."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert jax.default_backend() == "plait"
    (warning,) = caught
    assert warning.category is importlib.import_module("plait").JaxVersionWarning
    return str(warning.message)


def with_some_gone():
    move_away(
        "jax._src.callback.emit_python_callback",
        "jax._src.compilation_cache",
        "jax._src.interpreters.pxla._dce_jaxpr",
        "jax._src.lax.ann",
    )
    message = start()
    import test_smoke as smoke

    smoke.test_a_training_step()
    smoke.test_donation()
    smoke.test_lapack()
    smoke.test_the_cpus_branch()
    with pytest.raises(ValueError, match="not supported on plait"):
        smoke.test_callbacks()
    with pytest.raises(NotImplementedError, match=r"0.99.0, Plait lacks pipelines .*_dce_jaxpr"):
        smoke.plait.pipeline(jnp.sin)(1.0)
    return message


def test_a_moved_name_costs_only_its_feature():
    message = in_fresh_process(with_some_gone)
    assert message.startswith("Plait is not tested with JAX 0.99.0.")
    lost = re.findall(r"starts without (.*?) \(", message)
    assert sorted(lost) == ["Python callbacks", "lax.approx_max_k", "the persistent cache"]
    assert "emit_python_callback" in message and "tested with: 0.10.2" in message


def with_all_but_the_core_gone():
    modules = "callback compilation_cache config core source_info_util stages"
    move_away(
        *(f"jax._src.{name}" for name in modules.split()),
        "jax._src.interpreters.mlir",
        "jax._src.lib._profiler",
        "jaxlib.xla_client._custom_callback",
    )
    message = start()
    import test_smoke as smoke

    smoke.test_a_training_step()
    with pytest.raises(jax.errors.JaxRuntimeError, match="Plait lacks LAPACK"):
        jax.ffi.ffi_call("any", jax.typeof(1.0))(1.0)
    with pytest.raises(NotImplementedError, match="Plait lacks pipelines"):
        smoke.plait.pipeline(jnp.sin)
    return message


def test_the_back_end_outlives_its_features():
    message = in_fresh_process(with_all_but_the_core_gone)
    for feature in "donation", "LAPACK", "the CPU's lowering rules", "jax.profiler":
        assert f"starts without {feature}" in message


def with_the_core_gone():
    move_away("jax._src.xla_bridge")
    with warnings.catch_warnings(action="error"):
        assert jnp.arange(3).device.platform == "cpu"
    with pytest.raises(NotImplementedError, match=r"Plait lacks its back end .*Upgrade Plait"):
        importlib.import_module("plait").explain(np.negative, 1.0)


def test_a_broken_plugin_leaves_other_platforms_alone():
    in_fresh_process(with_the_core_gone, JAX_PLATFORMS=None)


def test_a_library_of_another_release_is_refused(monkeypatch):
    from plait import _library

    monkeypatch.setattr(_library, "VERSION", "7.0.0")
    with pytest.raises(RuntimeError, match=r"is version \d.*, but its package is 7.0.0: reinstall"):
        _library.library.__wrapped__()
