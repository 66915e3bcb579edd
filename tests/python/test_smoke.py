"""One small use of each feature that leans on JAX's private API. `make test-package` runs these
on the oldest and the newest JAX; test_jax_versions.py runs them with parts of that API taken away.
"""

import ctypes
import subprocess
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import serialize_executable
from support import check, in_fresh_process, normal, on_plait

import plait


def test_a_training_step():
    def step(w, x, y):
        loss, slope = jax.value_and_grad(lambda w: jnp.mean((jnp.tanh(x @ w) - y) ** 2))(w)
        return loss, w - 0.1 * slope

    def oracle(w, x, y):
        h = np.tanh(x @ w)
        return np.mean((h - y) ** 2), w - 0.1 * x.T @ (2 * (h - y) * (1 - h * h) / y.size)

    check(step, oracle, normal(16, 4), normal(32, 16), normal(32, 4))


def test_random_numbers_are_xlas():
    def draw(key):
        return jax.random.bits(key, (50,)), jax.random.normal(key, (50,))

    with jax.default_device(jax.devices("cpu")[0]):
        bits, values = jax.jit(draw)(jax.random.key(7))
    ours = on_plait(draw, jax.random.key(7))
    np.testing.assert_array_equal(ours[0], bits)
    np.testing.assert_allclose(ours[1], values, rtol=1e-5)


def test_donation():
    x = jnp.asarray(normal(8))
    assert jax.jit(jnp.negative, donate_argnums=0)(x).tolist() == (-normal(8)).tolist()
    assert x.is_deleted()


def test_lapack():
    square = normal(5, 5) @ normal(5, 5).T
    check(jnp.linalg.eigvalsh, np.linalg.eigvalsh, square, tolerance=1e-4)


def test_a_handler_of_the_users(tmp_path):
    source, library = Path(__file__).parent / "ffi/handlers.c", tmp_path / "handlers.so"
    flags = ["-shared", "-fPIC", "-isystem", jax.ffi.include_dir()]
    subprocess.run(["cc", *flags, source, "-o", library], check=True)
    capsule = jax.ffi.pycapsule(ctypes.CDLL(library).ramp)
    jax.ffi.register_ffi_target("smoke", capsule, platform="cpu")
    ramp = on_plait(lambda x: jax.ffi.ffi_call("smoke", jax.typeof(x))(x), np.ones(3, np.float32))
    assert ramp.tolist() == [1, 2, 3]


def test_callbacks():
    seen = []

    def fn(x):
        jax.debug.callback(lambda x: seen.append(x.tolist()), x)
        return jax.pure_callback(np.cumsum, jax.typeof(x), x)

    assert on_plait(fn, np.arange(4, dtype=np.float32)).tolist() == [0, 1, 3, 6]
    jax.effects_barrier()
    assert seen == [[0, 1, 2, 3]]


def test_the_cpus_branch():
    assert on_plait(lambda x: lax.platform_dependent(x, cpu=jnp.negative, default=abs), 2.0) == -2


def test_approximate_top_k():
    check(lambda x: lax.approx_max_k(x, 2)[0], lambda x: np.sort(x)[:-3:-1], normal(9))


@pytest.mark.skipif(not hasattr(lax, "fma"), reason="this JAX has no lax.fma")
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_fma_rounds_once(dtype):
    epsilon = np.finfo(dtype).eps
    x = np.full(20, 1 + 16 * epsilon, dtype)
    exact = np.float64(x[0]) ** 2 - np.float64(x[0] * x[0])
    assert exact and set(on_plait(lambda x, y: lax.fma(x, x, -y), x, x * x)) == {exact}
    check(lambda x: lax.fmuladd(x, x, dtype(2)), lambda x: x * x + 2, x, tolerance=epsilon)


def test_explain_and_serialization():
    compiled = jax.jit(jnp.cumsum).lower(np.arange(5)).compile()
    assert "kernels" in compiled.as_text()
    loaded = serialize_executable.deserialize_and_load(*serialize_executable.serialize(compiled))
    assert loaded(np.arange(5)).tolist() == [0, 1, 3, 6, 10]
    assert Path(__file__).name in str(plait.explain(lambda x: jnp.exp(x), normal(8)))


def test_export_keeps_what_a_function_closes_over():
    weights = normal(40, 40)
    exported = plait.export(lambda x: x @ weights, normal(40), weights="file")
    assert weights.nbytes <= len(exported.weights) < 2 * weights.nbytes


def test_the_profiler(tmp_path):
    with jax.profiler.trace(tmp_path):
        on_plait(jnp.square, normal(8))
    (path,) = tmp_path.rglob("*.xplane.pb")
    planes = jax.profiler.ProfileData.from_file(str(path)).planes
    assert any("Plait" in plane.name and list(plane.lines) for plane in planes)


def on_two_devices():
    devices = jax.devices()
    rows = jax.NamedSharding(jax.sharding.Mesh(devices, "rows"), jax.P("rows"))
    total = jax.jit(jnp.sum)(jax.device_put(np.arange(6.0), rows))
    columns = jax.NamedSharding(rows.mesh, jax.P(None, "rows"))
    product = jax.jit(lambda x: x @ normal(96, 40), out_shardings=columns)
    assert plait.explain(product, jax.device_put(normal(64, 96), columns)).collectives == 1
    first, second = (
        plait.stage(jnp.square, jax.sharding.Mesh([device], "x")) for device in devices
    )
    result = plait.pipeline(lambda x: second(first(x)))(np.arange(3.0))
    return total.tolist(), result.tolist(), result.devices() == {devices[1]}


def test_sharding_and_a_pipeline():
    assert in_fresh_process(on_two_devices, PLAIT_DEVICES="cpu:2") == (15, [0, 1, 16], True)
