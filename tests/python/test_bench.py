"""`plait bench`. Times are not judged; what they are divided into is counted by hand."""

import json
import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from test_cli import plait

SHARDED = """
module attributes {mhlo.num_partitions = 2 : i32} {
  sdy.mesh @mesh = <["x"=2]>
  func.func @main(%a: tensor<32x64xf32> {sdy.sharding = #sdy.sharding<@mesh, [{}, {"x"}]>},
                  %b: tensor<64x16xf32> {sdy.sharding = #sdy.sharding<@mesh, [{"x"}, {}]>})
      -> (tensor<32x16xf32> {sdy.sharding = #sdy.sharding<@mesh, [{}, {}]>}) {
    %c = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0]
        : (tensor<32x64xf32>, tensor<64x16xf32>) -> tensor<32x16xf32>
    return %c : tensor<32x16xf32>
  }
}
"""


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def floats(*shape):
    return jax.ShapeDtypeStruct(shape, jnp.float32)


def save(fn, *args, **options):
    Path("f.mlir").write_text(jax.jit(fn, **options).lower(*args).as_text(debug_info=True))


def bench(*words):
    return json.loads(plait("bench", "f.mlir", "--json", "--runs", "2", *words))


def step_with(operation, report):
    (step,) = (step for step in report["steps"] if operation in step["operations"])
    return step


@pytest.mark.parametrize("device", ["cpu", "opencl"])
def test_a_kernel_has_its_time_bytes_and_flops(device):
    save(lambda x, y: jnp.tanh(x * y + 1), floats(100, 50), floats(50))
    report = bench("--device", device)
    assert (report["device_kind"], report["runs"], report["generated_inputs"]) == (device, 2, True)
    (step,) = report["steps"]
    assert (step["name"], step["kernel"], step["calls"]) == ("kernel 0: pointwise", 0, 1)
    assert step["source"].startswith(__file__)
    assert (step["bytes"], step["flops"]) == (4 * (2 * 5000 + 50), 3 * 5000)
    assert step["gb_per_s"] == pytest.approx(step["bytes"] / step["ns"], rel=1e-5)
    assert step["gflop_per_s"] == pytest.approx(step["flops"] / step["ns"], rel=1e-5)
    assert 0 < report["best_ns"] <= report["median_ns"]


def test_the_table_has_a_row_for_each_kernel_that_explain_lists():
    save(lambda x, w: jax.nn.softmax(x @ w), floats(96, 64), floats(64, 80))
    kernels = re.findall(r"kernel \d+: [a-z ]+(?=,)", plait("explain", "f.mlir"))
    rows = re.findall(
        r"^(kernel \d+: [a-z ]+?) +1 +[\d.]+ [mu]?s +\d+% +[\d.]+ +[\d.]+  test_bench.py:\d+$",
        plait("bench", "f.mlir", "--runs", "2"),
        re.MULTILINE,
    )
    assert len(kernels) == 2
    assert sorted(rows) == sorted(kernels)


def test_a_scan_counts_each_trip_and_only_the_layer_that_it_reads():
    save(
        lambda x, ws: lax.scan(lambda x, w: (x @ w, None), x, ws)[0],
        floats(64, 96),
        floats(5, 96, 96),
    )
    step = step_with("dot_general", bench())
    assert (step["calls"], step["flops"]) == (5, 5 * 2 * 64 * 96 * 96)
    assert step["bytes"] == pytest.approx(5 * 4 * (2 * 64 * 96 + 96 * 96), abs=5 * 8)


def test_lookups_and_updates_count_what_they_touch_and_donation_does_not_stop_the_runs():
    def f(table, rows, cache, entry):
        found = table.at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False)
        return found, lax.dynamic_update_slice(cache, entry, (7, 0))

    rows = jax.ShapeDtypeStruct((10,), jnp.int32)
    save(f, floats(5000, 32), rows, floats(4000, 8), floats(2, 8), donate_argnums=2)
    report = bench()
    assert step_with("gather", report)["bytes"] == 4 * (10 + 2 * 10 * 32)
    assert step_with("dynamic_update_slice", report)["bytes"] == 4 * 2 * 2 * 8


def test_a_resident_loop_has_flops_only_if_its_trips_are_known():
    save(lambda x: lax.fori_loop(0, 300, lambda _, x: x * x + 1, x), floats(16))
    assert step_with("fma", bench())["flops"] == 300 * 2 * 16
    save(lambda x: lax.while_loop(lambda x: x[0] < 100, lambda x: x * x + 1, x), floats(16))
    step = step_with("fma", bench())
    assert (step["flops"], step["gflop_per_s"]) == (None, None)


def test_given_inputs_decide_the_trips():
    def f(n, x):
        return lax.fori_loop(0, n, lambda _, x: x @ x, x)

    save(f, np.int32(0), floats(64, 64))
    np.savez("inputs.npz", np.int32(7), np.eye(64, dtype=np.float32))
    report = bench("inputs.npz")
    assert not report["generated_inputs"]
    assert step_with("dot_general", report)["calls"] == 7
    np.savez("inputs.npz", np.int32(0), np.eye(64, dtype=np.float32))
    assert not any("dot_general" in step["operations"] for step in bench("inputs.npz")["steps"])


def test_several_devices_give_the_figures_of_one_and_a_trace():
    Path("f.mlir").write_text(SHARDED)
    report = bench("--device", "cpu:2", "--trace", "trace.json")
    assert report["devices"] == 2
    assert step_with("dot_general", report)["flops"] == 2 * 32 * 32 * 16
    collective = step_with("all_reduce", report)
    assert (collective["name"], collective["calls"]) == ("collective 0: all_reduce over local", 1)
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert sum(event.get("cat") == "run" for event in events) == 2 * 2 * (1 + 2)


def test_generated_inputs_suit_every_element_and_the_evaluator_is_a_step(monkeypatch):
    monkeypatch.setenv("PLAIT_ENGINE", "reference")
    elements = ["i1", "i4", "ui8", "i64", "f8E4M3FN", "bf16", "f64", "complex<f32>"]
    types = [f"tensor<3x{element}>" for element in elements] + ["!stablehlo.token", "tensor<0xf32>"]
    Path("f.mlir").write_text(
        f"func.func @main({', '.join(f'%a{at}: {type}' for at, type in enumerate(types))}) "
        "-> tensor<3xf64> { %r = stablehlo.log %a6 : tensor<3xf64>\n return %r : tensor<3xf64> }"
    )
    assert [step["kind"] for step in bench()["steps"]] == ["evaluate"]


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("--runs 0", 2, "--runs must be from 1"),
        ("--runs 2x", 2, "--runs must be from 1"),
        ("", 2, "the program runs on 2 devices"),
        ("--device cpu:2 missing.npy", 2, "missing.npy"),
        ("--trace no/folder.json", 1, "cannot write the trace no/folder.json"),
        ("--device cpu:2 --runs 1 --trace /dev/full", 1, "cannot write the trace /dev/full"),
    ],
)
def test_failures_name_their_cause(words, status, message):
    Path("f.mlir").write_text(SHARDED)
    assert message in plait("bench", "f.mlir", *words.split(), status=status)


def test_each_stage_of_a_pipeline_is_counted_on_its_own_device():
    Path("f.mlir").write_text("""
    func.func @main(%x: tensor<50xf32>) -> tensor<50xf32> {
      %y = stablehlo.tanh %x {plait.stage = "a", plait.devices = array<i64: 0>} : tensor<50xf32>
      %z = stablehlo.sqrt %y {plait.stage = "b", plait.devices = array<i64: 1>} : tensor<50xf32>
      return %z : tensor<50xf32>
    }""")
    report = bench("--device", "cpu:2")
    for step in step_with("tanh", report), step_with("sqrt", report):
        assert (step["calls"], step["bytes"], step["flops"]) == (1, 400, 50)
    assert "collective 0: transfer over local" in [step["name"] for step in report["steps"]]
