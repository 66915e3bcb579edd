"""Compiled functions: what they report, how they fail, and calls from many threads."""

import gzip
import inspect
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import normal, on_plait

import plait


def test_memory_analysis():
    step = jax.jit(lambda state, x: (state + x, x.max()), donate_argnums=0)
    memory = step.lower(normal(10, 100), normal(100)).compile().memory_analysis()
    assert memory.argument_size_in_bytes == 4400
    assert memory.output_size_in_bytes == 4004
    assert memory.alias_size_in_bytes == 4000


def test_formats_are_row_major():
    compiled = jax.jit(lambda x: (x.T, x.sum())).lower(normal(2, 3, 4)).compile()
    assert [form.layout.major_to_minor for form in compiled.output_formats] == [(0, 1, 2), ()]
    assert compiled.input_formats[0][0].layout.major_to_minor == (0, 1, 2)
    assert jax.device_put(normal(2, 3)).format.layout.major_to_minor == (0, 1)


def test_a_mesh_of_one_device():
    rows = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "rows"), jax.P("rows"))
    doubled = jax.jit(lambda x: jax.lax.with_sharding_constraint(x * 2, rows))
    y = doubled(jax.device_put(normal(4, 3), rows))
    assert y.sharding.is_equivalent_to(rows, 2)
    np.testing.assert_array_equal(y, normal(4, 3) * 2)


def test_no_arguments_and_no_results():
    assert on_plait(lambda: jnp.arange(3)).tolist() == [0, 1, 2]
    assert jax.jit(lambda x: None, keep_unused=True).lower(1.0).compile()(1.0) is None


def test_tokens_pass_in_and_out():
    step = jax.jit(lambda token, x: (jax.lax.after_all(token), x + 1))
    assert step(*step(jax.lax.create_token(), 1))[1] == 3


def test_the_memory_profiler_sees_executables():
    compiled = jax.jit(jnp.cos).lower(1.0).compile()
    assert compiled.runtime_executable() in jax.devices()[0].client.live_executables()
    assert b"executable" in gzip.decompress(jax.profiler.device_memory_profile())


def test_explain_prints_the_program():
    x = normal(4, 8)
    report = plait.explain(jnp.tanh, x)
    assert (report.argument_bytes, report.result_bytes) == (128, 128)
    assert report.peak_bytes >= 256
    assert "tanh" in str(report)
    assert "test_executables.py" in str(report)


def test_as_text_is_the_report():
    jitted = jax.jit(lambda x: jnp.cos(x) + 1)
    assert jitted.lower(1.0).compile().as_text() == plait.explain(jitted, 1.0).text


def test_explain_honours_jit_options_and_runs_nothing():
    def tile(x, state, *, copies):
        return jnp.tile(x, copies), state + 1

    jitted = jax.jit(tile, static_argnames="copies", donate_argnums=1)
    state = jax.device_put(normal(5))
    report = plait.explain(jitted, jax.ShapeDtypeStruct((10,), np.int8), state, copies=3)
    assert (report.result_bytes, report.aliased_bytes) == (50, 20)
    assert not state.is_deleted()


def test_explain_refuses_a_function_bound_to_xla():
    on_xla = jax.device_put(0, jax.devices("cpu")[0]).sharding
    with pytest.raises(ValueError, match="another back end"):
        plait.explain(jax.jit(jnp.exp, out_shardings=on_xla), normal(3))


def test_an_error_names_the_operation_its_types_and_the_line():
    def model(x):
        return jax.ffi.ffi_call("no_such_target", jax.ShapeDtypeStruct((2,), np.int32))(x)

    with pytest.raises(jax.errors.JaxRuntimeError) as caught:
        on_plait(model, normal(3, 5))
    line = inspect.getsourcelines(model)[1] + 1
    for part in "no_such_target", "custom_call", "3x5xf32", "2xi32", f"test_executables.py:{line}":
        assert part in str(caught.value)
    assert on_plait(jnp.negative, 1) == -1


def test_running_out_of_memory_is_an_exception():
    with pytest.raises(jax.errors.JaxRuntimeError, match="RESOURCE_EXHAUSTED"):
        on_plait(lambda x: jnp.broadcast_to(x, (1 << 23, 1 << 23)), 1.0)
    assert on_plait(jnp.negative, 1) == -1


def test_a_long_queue_of_dependent_calls():
    step = jax.jit(lambda x: jnp.roll(x, 1) + 1)
    x = start = np.arange(20_000, dtype=np.int32)
    for _ in range(100):
        x = step(x)
    np.testing.assert_array_equal(x, np.roll(start, 100) + 100)


def test_threads_compile_and_call_at_once():
    shared = jax.device_put(np.arange(5000, dtype=np.int32))
    accumulate = jax.jit(jnp.add, donate_argnums=0)

    def work(factor):
        total = jax.jit(lambda x: x * factor)(shared)
        for _ in range(30):
            total = accumulate(total, shared)
        return np.asarray(total)

    with ThreadPoolExecutor(6) as pool:
        for factor, total in enumerate(pool.map(work, range(6))):
            np.testing.assert_array_equal(total, np.arange(5000) * (factor + 30))
