"""Several processes, with JAX and with the `plait` command, and their faults."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
PLAIT = ROOT / ".venv/bin/plait"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*command, **environment):
    return subprocess.run(
        [str(word) for word in command],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=900,
    )


def mpirun(*words, **environment):
    return run(ROOT / "scripts/mpirun_here.sh", *words, **environment)


def run_ranks(count, *jobs, **environment):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    script = Path(__file__).with_name("ranks.py")
    done = mpirun(
        "-n", count, sys.executable, script, address, *jobs, JAX_PLATFORMS="plait", **environment
    )
    passed = {f"{job} passed on rank {rank}" for job in jobs for rank in range(count)}
    assert passed <= set(done.stdout.splitlines()), done.stderr
    return done


def test_training_on_four_ranks_matches_one_device():
    assert run_ranks(4, "training").returncode == 0


def test_a_pipeline_and_device_put_on_four_ranks():
    assert run_ranks(4, "pipeline", "device_put", PLAIT_ENGINE="reference").returncode == 0


def test_two_ranks_with_two_devices_each_and_then_different_programs():
    done = run_ranks(2, "two_devices_each", "different_programs", PLAIT_DEVICES="cpu:2")
    assert done.returncode != 0, "a job whose processes fell out of step has not ended well"


def write_gather(name, parts, rows=5):
    """The all-gather of [rows, parts * 3], stored with its second axis outermost."""
    tensor, order = f"tensor<{rows}x{3 * parts}xf32>", "plait.axis_order = array<i64: 1, 0>"
    Path(name).write_text(f"""
module attributes {{mhlo.num_partitions = {parts} : i32}} {{
  sdy.mesh @mesh = <["d"={parts}]>
  func.func @main(%x: {tensor} {{sdy.sharding = #sdy.sharding<@mesh, [{{}}, {{"d"}}]>, {order}}})
      -> ({tensor} {{sdy.sharding = #sdy.sharding<@mesh, [{{}}, {{}}]>, {order}}}) {{
    return %x : {tensor}
  }}
}}""")
    whole = np.arange(rows * 3 * parts, dtype=np.float32).reshape(rows, -1)
    np.save(f"{name}.npy", whole)
    return whole


@pytest.mark.parametrize("parts", [1, 2, 3, 4])
def test_a_gather_on_the_inner_axis_copies_nothing(parts):
    whole = write_gather("gather", parts)
    done = mpirun("-n", parts, PLAIT, "run", "gather", "gather.npy", "-o", "out.npy")
    assert done.returncode == 0, done.stderr
    np.testing.assert_array_equal(np.load("out.npy"), whole)
    report = json.loads(mpirun("-n", parts, PLAIT, "explain", "gather", "--json").stdout)
    assert (report["layout_copies"], report["kernels"]) == (0, 0)
    backends = [step["backend"] for step in report["steps"] if step["kind"] == "start"]
    assert backends == ["mpi"] * (parts > 1)


SCALE_AND_SUM = """
module attributes {mhlo.num_partitions = 4 : i32} {
  sdy.mesh @mesh = <["a"=2, "b"=2], device_ids=[3, 1, 0, 2]>
  func.func @main(%x: tensor<4x6xi32> {sdy.sharding = #sdy.sharding<@mesh, [{"b"}, {"a"}]>})
      -> (tensor<4x6xi32> {sdy.sharding = #sdy.sharding<@mesh, [{"a", "b"}, {}]>}, tensor<i32>) {
    %zero = stablehlo.constant dense<0> : tensor<i32>
    %square = stablehlo.multiply %x, %x : tensor<4x6xi32>
    %sum = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0, 1]
        : (tensor<4x6xi32>, tensor<i32>) -> tensor<i32>
    return %square, %sum : tensor<4x6xi32>, tensor<i32>
  }
}
"""


@pytest.mark.parametrize(
    "launcher, devices, engine",
    [
        ([], "cpu:4", "compiled"),
        (["-n", 2], "cpu:2", "reference"),
        (["-n", 3], "cpu:2", "compiled"),  # the last rank has no part
    ],
)
def test_run_takes_and_gives_whole_arrays(launcher, devices, engine):
    Path("program").write_text(SCALE_AND_SUM)
    x = np.arange(24, dtype=np.int32).reshape(4, 6)
    np.save("x.npy", x)
    command = [*launcher, PLAIT, "run", "program", "x.npy", "-o", "out.npz", "--device", devices]
    done = (mpirun if launcher else run)(*command, PLAIT_ENGINE=engine)
    assert done.returncode == 0, done.stderr
    with np.load("out.npz") as results:
        np.testing.assert_array_equal(results["arr_0"], x * x)
        assert results["arr_1"] == x.sum()


def test_too_few_devices_can_be_explained_but_not_run():
    write_gather("gather", 4)
    assert "all_gather over local" in run(PLAIT, "explain", "gather").stdout
    done = run(PLAIT, "run", "gather", "gather.npy")
    assert done.returncode == 2 and "cpu:4" in done.stderr and "mpirun" in done.stderr


def run_beside(*other, timeout):
    write_gather("gather", 2)
    first = ["-n", 1, PLAIT, "run", "gather", "gather.npy"]
    done = mpirun(*first, ":", "-n", 1, *other, PLAIT_TIMEOUT=timeout)
    assert done.returncode != 0
    return done.stderr


def test_a_peer_with_another_program_is_named():
    write_gather("longer", 2, rows=7)
    errors = run_beside(PLAIT, "run", "longer", "longer.npy", timeout="300")
    assert "all_gather" in errors and "is running a different program" in errors


def test_a_stalled_peer_is_named():
    os.mkfifo("never.npy")  # which it opens once it has joined and compiled
    errors = run_beside(PLAIT, "run", "gather", "never.npy", timeout="3")
    assert "all_gather" in errors and "rank 1 has not answered after 3 s" in errors


def test_a_peer_that_never_starts_is_not_waited_for():
    assert "not every process has started MPI after 1 s" in run_beside("sleep", 600, timeout="1")
