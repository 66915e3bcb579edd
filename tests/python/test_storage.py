"""What outlives a process: serialized executables, JAX's persistent cache and the kernel cache."""

import os
import pickle
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import serialize_executable
from support import in_fresh_process, normal

import plait


def step(state, x):
    return {"state": state + x, "norms": jnp.sqrt((x * x).sum(1))}


def compiled_step():
    return jax.jit(step, donate_argnums=0).lower(*normal(2, 80, 90)).compile()


def check_step(function):
    state, x = normal(2, 80, 90)
    donated = jax.device_put(state)
    result = function(donated, x)
    assert donated.is_deleted()
    np.testing.assert_array_equal(result["state"], state + x)
    np.testing.assert_allclose(result["norms"], np.linalg.norm(np.float64(x), axis=1), rtol=1e-6)


def load_and_check():
    loaded = serialize_executable.deserialize_and_load(
        *pickle.loads(Path(os.environ["SAVED"]).read_bytes())
    )
    check_step(loaded)
    return loaded.cost_analysis()["kernels"], loaded.memory_analysis().alias_size_in_bytes


def test_an_executable_loads_on_another_kind_of_machine(tmp_path):
    compiled = compiled_step()
    (tmp_path / "saved").write_bytes(pickle.dumps(serialize_executable.serialize(compiled)))
    kernels, aliased = in_fresh_process(
        load_and_check,
        SAVED=str(tmp_path / "saved"),
        PLAIT_CACHE_DIR=str(tmp_path / "empty"),
        PLAIT_ISA="generic",
        PLAIT_THREADS="3",
    )
    assert kernels > 0
    assert aliased == 80 * 90 * 4


def load_and_hear_a_warning():
    with pytest.warns(RuntimeWarning, match="install gcc or clang"):
        return load_and_check()


def test_an_executable_loads_where_there_is_no_compiler(tmp_path):
    saved = tmp_path / "saved"
    saved.write_bytes(pickle.dumps(serialize_executable.serialize(compiled_step())))
    settings = {"PLAIT_ENGINE": "auto", "PLAIT_CC": "false", "PLAIT_CACHE_DIR": str(tmp_path)}
    assert in_fresh_process(load_and_hear_a_warning, SAVED=str(saved), **settings)[0] == 0


def test_a_loaded_executable_is_the_same_program():
    compiled = compiled_step()
    loaded = serialize_executable.deserialize_and_load(*serialize_executable.serialize(compiled))
    assert loaded.as_text() == compiled.as_text()
    assert loaded.runtime_executable().serialize() == compiled.runtime_executable().serialize()


def test_bad_bytes_are_an_exception():
    (device,) = jax.devices()
    good = compiled_step().runtime_executable().serialize()
    version = good.index(b"\x89Plait\r\n") + 8
    for bad, words in [
        (good[:-1], "truncated"),
        (good[:-100] + bytes([good[-100] ^ 1]) + good[-99:], "checksum"),
        (good[:version] + b"\2" + good[version + 1 :], "format version 2"),
        (good.replace(b"\x89Plait", b"\x89Other"), "not a serialized Plait executable"),
    ]:
        with pytest.raises(jax.errors.JaxRuntimeError, match=words):
            device.client.deserialize_executable(bad, [device])


def use_persistent_cache():
    events = []
    jax.monitoring.register_event_listener(lambda event, **_: events.append(event))
    check_step(jax.jit(step, donate_argnums=0))
    negate = jax.jit(jnp.negative)
    for device in jax.devices()[1], *jax.devices("cpu"):
        result = negate(jax.device_put(np.arange(3), device))
        assert (result.device, result.tolist()) == (device, [0, -1, -2])
    return [events.count(f"/jax/compilation_cache/cache_{kind}") for kind in ("misses", "hits")]


def test_the_persistent_cache_is_written_and_then_hit(tmp_path):
    settings = {
        "JAX_COMPILATION_CACHE_DIR": str(tmp_path),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        "JAX_RAISE_PERSISTENT_CACHE_ERRORS": "true",
        "PLAIT_DEVICES": "cpu:2",
    }
    assert in_fresh_process(use_persistent_cache, **settings) == [3, 0]
    assert in_fresh_process(use_persistent_cache, **settings) == [0, 3]


def fill_kernel_cache():
    """Waits for the other racer first, so that both want the same kernels at the same time."""
    line = Path(os.environ["STARTING_LINE"])
    jax.devices()
    (line / str(os.getpid())).touch()
    deadline = time.monotonic() + 60
    while len(list(line.iterdir())) < 2 and time.monotonic() < deadline:
        time.sleep(0.001)
    x = np.arange(5000, dtype=np.int32)
    for factor in range(4, 8):
        np.testing.assert_array_equal(jax.jit(lambda x, k=factor: x * k)(x), x * factor)
    return plait.explain(lambda x: x * 7, x).kernels


def test_two_processes_race_to_fill_the_kernel_cache(tmp_path):
    (tmp_path / "line").mkdir()
    settings = {"PLAIT_CACHE_DIR": str(tmp_path), "STARTING_LINE": str(tmp_path / "line")}
    with ThreadPoolExecutor(2) as pool:
        racers = [pool.submit(in_fresh_process, fill_kernel_cache, **settings) for _ in range(2)]
    assert [racer.result() for racer in racers] == [1, 1]
    assert not list(tmp_path.glob("kernels-1/staged-*"))
    # With no compiler, an entry that is missing or damaged would bring a warning.
    settings.update(PLAIT_ENGINE="auto", PLAIT_CC="no-such-cc")
    assert in_fresh_process(fill_kernel_cache, **settings) == 1
