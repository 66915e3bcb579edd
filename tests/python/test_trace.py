"""Traces, from JAX: through jax.profiler, and through PLAIT_TRACE."""

import gzip
import json
import re
from collections import Counter

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from support import in_fresh_process, normal

import plait


def model(x, w):
    return jax.nn.softmax(jnp.tanh(x @ w))


MODEL_LINE = f"{__file__}:{model.__code__.co_firstlineno + 1}"


def planes_in(folder):
    (path,) = folder.rglob("*.xplane.pb")
    data = jax.profiler.ProfileData.from_file(str(path))
    return {
        plane.name: {line.name: list(line.events) for line in plane.lines} for plane in data.planes
    }


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    folder = tmp_path_factory.mktemp("profile")
    x, w = normal(96, 64), normal(64, 80)
    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = 0
    with jax.profiler.trace(folder, profiler_options=options):
        arguments = jax.device_put((x, w))
        for _ in range(3):
            with jax.profiler.TraceAnnotation("one step"):
                jax.jit(model)(*arguments).block_until_ready()
    jax.jit(model)(*arguments).block_until_ready()
    return folder, str(plait.explain(model, x, w))


def test_the_profiler_has_the_kernels_that_explain_names(profile):
    folder, report = profile
    lines = planes_in(folder)["/device:CUSTOM:Plait device 0 (cpu)"]
    kernels = re.findall(r"kernel \d+: [a-z ]+(?=,)", report)
    assert len(kernels) >= 2
    assert [event.name for event in lines["runs"]] == 3 * ["run jit_model", *kernels]
    first = dict(lines["runs"][1].stats)
    assert first["program"] == "jit_model"
    assert "dot_general" in first["operations"]
    assert MODEL_LINE in first["source"]
    uploads = [dict(event.stats)["bytes"] for event in lines["transfers"] if event.name == "upload"]
    assert sorted(uploads) == [64 * 80 * 4, 96 * 64 * 4]
    assert {"compile jit_model", "read", "fuse", "load"} <= {e.name for e in lines["compiles"]}
    assert lines["C compiler"]


def test_the_profiler_puts_the_device_on_the_clock_of_the_host(profile):
    planes = planes_in(profile[0])
    steps = [e for line in planes["/host:CPU"].values() for e in line if e.name == "one step"]
    events = planes["/device:CUSTOM:Plait device 0 (cpu)"]["runs"]
    runs = [event for event in events if event.name == "run jit_model"]
    slack = 1e6  # the two clocks are read apart
    for step, run in zip(steps, runs, strict=True):
        assert step.start_ns - slack <= run.start_ns < run.end_ns <= step.end_ns + slack


def test_the_profiler_passes_the_device_on_to_its_trace_for_perfetto(profile):
    (path,) = profile[0].rglob("*.trace.json.gz")
    events = json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]
    assert sum(event.get("name") == "kernel 0: matmul" for event in events) == 3


def test_names_that_are_not_text_do_not_spoil_a_profile(tmp_path):
    namespace = {}
    exec(compile("def f(x): return x * x + 1", '"</x>\n\\.py', "exec"), namespace)
    with jax.profiler.trace(tmp_path):
        jax.jit(namespace["f"])(normal(8)).block_until_ready()
    kernel = planes_in(tmp_path)["/device:CUSTOM:Plait device 0 (cpu)"]["runs"][-1]
    assert dict(kernel.stats)["source"] == '"</x>\\x0a\\.py:1'


def work_on_two_devices():
    devices = jax.devices()
    mesh = Mesh(np.array(devices), "x")
    a = jax.device_put(normal(32, 64), NamedSharding(mesh, P(None, "x")))
    b = jax.device_put(normal(64, 16), NamedSharding(mesh, P("x")))
    jax.jit(jnp.matmul, out_shardings=NamedSharding(mesh, P()))(a, b).block_until_ready()
    jax.device_put(jax.device_put(normal(100), devices[0]), devices[1]).block_until_ready()

    first, second = (plait.stage(jnp.tanh, Mesh([d], "x"), name=f"s{d.id}") for d in devices)
    plait.pipeline(lambda x: second(first(x)))(normal(8)).block_until_ready()
    work_on_two_devices.alive_at_exit = a


def test_the_variable_leaves_a_trace_of_each_device_when_python_exits(tmp_path):
    path = tmp_path / "trace.json"
    in_fresh_process(work_on_two_devices, PLAIT_DEVICES="cpu:2", PLAIT_TRACE=str(path))
    events = json.loads(path.read_text())["traceEvents"]
    devices = {e["args"]["name"]: e["pid"] for e in events if e["name"] == "process_name"}
    assert list(devices) == ["device 0 (cpu)", "device 1 (cpu)"]
    for number, process in enumerate(devices.values()):
        names = Counter(e["name"] for e in events if e["ph"] == "X" and e["pid"] == process)
        assert names["run jit_matmul"] == 1
        for prefix in ("", "start ", "wait "):
            assert names[f"{prefix}collective 0: all_reduce over local"] == 1
        assert names["collective 0: transfer over local"] == 1
        assert names["copy to another device"] == (number == 0)
        assert [name[-4:] for name in names if "stage `" in name] == [f"`s{number}`"]
