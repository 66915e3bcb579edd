"""How JAX finds Plait, and what the environment selects."""

import subprocess
from importlib import metadata, resources
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import in_fresh_process, normal

import plait


def test_the_entry_point_selects_plait():
    assert "plait" in metadata.entry_points(group="jax_plugins").names
    assert jax.default_backend() == "plait"
    (device,) = jax.devices()
    assert (device.id, device.device_kind, str(device)) == (0, "cpu", "plait:0")
    assert plait.__version__ == metadata.version("plait")
    assert plait.__version__ in device.client.platform_version


def test_the_plugin_exports_only_its_two_interfaces():
    library = resources.files("plait") / "libplait_pjrt.so"
    listing = subprocess.check_output(["nm", "-D", "--defined-only", str(library)], text=True)
    names = [line.split()[-1] for line in listing.splitlines()]
    assert [name for name in names if not name.startswith("plait_")] == ["GetPjrtApi"]


def unselected():
    assert jnp.arange(3).device.platform == "cpu"
    assert "libplait_pjrt" not in Path("/proc/self/maps").read_text()
    with pytest.raises(RuntimeError, match="JAX_PLATFORMS=plait,cpu"):
        jax.devices("plait")
    report = plait.explain(lambda x: jnp.exp(x) + 1, jax.device_put(normal(8), jax.devices()[0]))
    assert (report.argument_bytes, report.result_bytes) == (32, 32)
    assert "HloModule" in jax.jit(jnp.exp).lower(1.0).compile().as_text()
    return jax.default_backend()


def test_installing_changes_nothing_and_explain_still_works():
    assert in_fresh_process(unselected, JAX_PLATFORMS=None) == "cpu"


def second_choice():
    doubled = jax.device_put(np.arange(3), jax.devices("plait")[0]) * 2
    return jax.default_backend(), doubled.device.platform, doubled.tolist()


def test_plait_can_stand_beside_the_default():
    assert in_fresh_process(second_choice, JAX_PLATFORMS="cpu,plait") == ("cpu", "plait", [0, 2, 4])


def startup_error():
    with pytest.raises(RuntimeError) as caught:
        jax.devices()
    return str(caught.value)


def test_a_bad_setting_is_an_exception():
    assert "abacus" in in_fresh_process(startup_error, PLAIT_DEVICES="abacus")


def eager_work():
    x = jnp.asarray(normal(7, 5))
    y = jnp.where(x > 0.5, jnp.exp(x), x * 2) - x.mean(0)
    return np.asarray(jnp.concatenate([y @ y.T, jnp.sort(y, 1)], 1))


@pytest.mark.parametrize("engine", [None, "reference"])
def test_eager_work_on_the_other_engines(engine):
    x = normal(7, 5).astype(np.float64)
    y = np.where(x > 0.5, np.exp(x), x * 2) - x.mean(0)
    want = np.concatenate([y @ y.T, np.sort(y, 1)], 1)
    got = in_fresh_process(eager_work, PLAIT_ENGINE=engine)
    np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-5)


def three_devices():
    first, second, third = jax.devices()
    square = jax.jit(jnp.square)
    x = square(jax.device_put(np.arange(4), third))
    y = square(jax.device_put(x, second))
    assert (x.device, y.device) == (third, second)
    assert second.memory_stats()["bytes_in_use"] > first.memory_stats()["bytes_in_use"]

    mesh = jax.sharding.Mesh(jax.devices(), "rows")
    spread = jax.device_put(np.arange(6), jax.NamedSharding(mesh, jax.P("rows")))
    assert [shard.data.tolist() for shard in spread.addressable_shards] == [[0, 1], [2, 3], [4, 5]]
    assert square(spread).tolist() == [0, 1, 4, 9, 16, 25]
    return x.tolist(), y.tolist()


def test_several_devices():
    assert in_fresh_process(three_devices, PLAIT_DEVICES="cpu:3") == ([0, 1, 4, 9], [0, 1, 16, 81])
