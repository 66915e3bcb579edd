"""JAX and the command on an OpenCL device, and on a machine that has none."""

import json
import os
import subprocess
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import serialize_executable
from support import check, in_fresh_process, normal, on_plait
from test_cli import PROGRAM

import plait

ROW_SUMS = """
func.func @main(%x: tensor<9x500xf32>) -> tensor<9xf32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %sums = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [1]
      : (tensor<9x500xf32>, tensor<f32>) -> tensor<9xf32>
  return %sums : tensor<9xf32>
}
"""

NO_LOADER = {"PLAIT_OPENCL_LIBRARY": "libNoSuchLoader.so"}


def collatz_steps(n):
    def step(state):
        n, steps = state
        return jax.lax.cond(n % 2 == 0, lambda: n // 2, lambda: 3 * n + 1), steps + 1

    return jax.lax.while_loop(lambda state: state[0] > 1, step, (n, 0))[1]


def through_the_host(a, b):
    solved = jnp.linalg.solve(a, b)
    doubled = jax.pure_callback(lambda x: 2 * np.asarray(x), jax.typeof(b), solved)
    return jnp.fft.fft(doubled).real


def use_the_device():
    assert jax.devices()[0].device_kind == "opencl"
    assert on_plait(collatz_steps, np.int32(27)) == 111

    a, b = normal(8, 8) + 8 * np.eye(8, dtype=np.float32), normal(8)
    check(through_the_host, lambda a, b: np.fft.fft(2 * np.linalg.solve(a, b)).real, a, b)
    text = plait.explain(through_the_host, a, b).text
    assert "on the host: the handler is host code" in text
    assert "on the host: there is no kernel for this operation" in text

    given = jax.device_put(a.T)  # strided
    update = jax.jit(lambda x: x * a + 1, donate_argnums=0).lower(given).compile()
    stored = serialize_executable.serialize(update)
    result = serialize_executable.deserialize_and_load(*stored)(given)
    assert given.is_deleted()
    np.testing.assert_allclose(np.asarray(result), a.T * a + 1, rtol=1e-6, atol=1e-6)
    np.testing.assert_array_equal(jax.device_put(result, jax.devices("cpu")[0]), result)
    # The address is not the host's, so it must never reach NumPy.
    with pytest.raises(Exception, match=r"(?i)dlpack"):
        np.from_dlpack(result)


def test_control_flow_host_calls_and_donation():
    in_fresh_process(use_the_device, PLAIT_DEVICES="opencl")


def sum_over_two_devices():
    x = normal(2, 300)
    total = jax.pmap(lambda row: jax.lax.psum(row * row, "rows") + row, "rows")(x)
    np.testing.assert_allclose(total, (x * x).sum(0) + x, rtol=1e-5, atol=1e-5)


def test_a_collective_goes_through_the_host():
    in_fresh_process(
        sum_over_two_devices,
        PLAIT_DEVICES="opencl:2",
        PLAIT_OPENCL_DEVICE="Portable Computing Language",
        POCL_DEVICES="pthread pthread",
    )


def explain_a_rotation():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        report = plait.explain(lambda x: jnp.concatenate([x[50:], x[:50]]) + 1, normal(100))
    return report.kernels, report.barriers, [str(warning.message) for warning in caught]


def test_jax_explains_for_a_device_that_is_absent():
    kernels, barriers, (notice,) = in_fresh_process(
        explain_a_rotation, JAX_PLATFORMS="cpu", PLAIT_DEVICES="opencl", **NO_LOADER
    )
    assert (kernels, barriers) == (1, 0)
    assert notice.startswith("Assuming a typical device, since OpenCL is not installed")


@pytest.fixture
def command(tmp_path):
    (tmp_path / "sums.mlir").write_text(ROW_SUMS)

    def run(verb, *options, device="opencl", **environment):
        return subprocess.run(
            [PROGRAM, verb, "sums.mlir", "--device", device, *options],
            cwd=tmp_path,
            env=os.environ | environment,
            capture_output=True,
            text=True,
        )

    return run


def test_explain_needs_no_device_and_counts_what_it_emits(command, tmp_path):
    report = json.loads(command("explain", "--json", "--emit", "out", **NO_LOADER).stdout)
    (launch,) = report["steps"]
    source = (tmp_path / "out/kernels.cl").read_text()
    assert report["barriers"] == source.count("barrier(") == len(launch["barrier_reasons"]) > 0
    assert "reqd_work_group_size({}, {}, {})".format(*launch["threads"]) in source
    assert f"shared[{launch['shared_bytes']}]" in source

    done = command("explain", **NO_LOADER)
    assert "Assuming a typical device" in done.stderr
    assert "whose blocks have up to 256 threads and 31.8 KiB of shared memory" in done.stdout
    assert f"barrier: {launch['barrier_reasons'][0]}" in done.stdout


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (NO_LOADER, "OpenCL is not installed: libNoSuchLoader.so"),
        ({"PLAIT_OPENCL_LIBRARY": "libm.so.6"}, "libm.so.6 is not an OpenCL 1.2 library"),
        ({"OCL_ICD_VENDORS": "."}, "the OpenCL loader finds no platform"),
        ({"PLAIT_OPENCL_DEVICE": "Oclgrind"}, "no usable device has 'Oclgrind' in its name"),
        ({"PLAIT_ISA": "avx2"}, "PLAIT_ISA must be generic or no-f64"),
        ({"device": "opencl:33"}, "PLAIT_DEVICES: OpenCL has only"),
    ],
)
def test_a_missing_device_is_named(command, settings, message):
    done = command("run", **settings)
    assert done.returncode == 2
    assert message in done.stderr


def test_the_cpu_needs_no_loader(command):
    assert command("explain", device="cpu", **NO_LOADER).stderr == ""
    assert "OpenCL" not in subprocess.check_output(["ldd", PROGRAM], text=True)
