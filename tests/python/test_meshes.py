"""Graphs that are sharded by hand. The oracle is NumPy in f64."""

import re

import jax.numpy as jnp
import numpy as np
import pytest
from support import normal
from test_manual import assert_close, wide

import plait


def shard(tensor, loop, parts, parallel="device.x"):
    return tensor.split_outer(loop, parts).parallelize(loop, parallel)


def collectives_of(executable):
    return re.findall(r"start collective \d+: (\w+)", executable.explain())


def test_a_tensor_parallel_block_has_one_allreduce():
    graph = plait.Graph("cpu:4")
    x, up, down = graph.input((6, 8)), graph.input((8, 12)), graph.input((12, 8))
    graph.output((x @ up).apply("tanh") @ down)
    graph.set_mesh([[3, 1], [0, 2]])
    shard(x, 0, 2, "device.y")
    shard(graph.outputs[0], 0, 2, "device.y")
    shard(up, 1, 2)
    shard(down, 0, 2)
    executable = graph.compile()
    arrays = normal(6, 8), normal(8, 12), normal(12, 8)
    a, b, c = wide(*arrays)
    assert_close(executable(*arrays), np.tanh(a @ b) @ c)
    assert collectives_of(executable) == ["all_reduce"]


def test_a_reduction_loop_may_be_spread_unevenly_over_devices():
    graph = plait.Graph("cpu:4")
    total = (graph.input((3, 10)) * 2).sum(1)
    graph.output(total)
    graph.set_mesh(range(4))
    shard(total, 1, 4)
    executable = graph.compile()
    assert_close(executable(normal(3, 10)), 2 * wide(normal(3, 10))[0].sum(1))
    assert collectives_of(executable) == ["all_reduce"]


def test_one_axis_over_two_of_a_mesh_and_tensors_on_different_meshes():
    graph = plait.Graph("cpu:4")
    x = graph.input((8, 3))
    y = -x
    graph.output(y)
    graph.set_mesh(np.arange(4).reshape(2, 1, 1, 2))
    graph.set_mesh([3, 1], y)
    shard(shard(x, 0, 2), 1, 2, "device.3")
    shard(y, 0, 2).allocate(1, 0)
    assert "loops [device.x 2, device.3 2, 2, 3]" in str(graph)
    assert_close(graph.compile()(normal(8, 3)), -normal(8, 3))


def test_operations_that_have_no_loops_by_hand_can_still_be_sharded():
    graph = plait.Graph.trace(lambda x: jnp.cumsum(jnp.sort(x), 1), normal(4, 9), device="cpu:4")
    graph.set_mesh(range(4))
    for tensor in graph.inputs + graph.outputs:
        shard(tensor, 0, 4)
    executable = graph.compile()
    assert_close(executable(normal(4, 9)), np.sort(wide(normal(4, 9))[0]).cumsum(1))
    assert executable.count("collectives") == 0


def test_each_misuse_of_a_mesh_is_named():
    graph = plait.Graph("cpu:4")
    x = graph.input((6, 8), name="x")
    y = (-x).named("y")
    graph.output(y)
    with pytest.raises(ValueError, match=r"of y cannot be device\.x: the graph has no mesh"):
        y.parallelize(0, "device.x")
    graph.set_mesh(range(4))
    x.split_outer(0, 4)
    y.split_outer(1, 2)
    misuses = {
        "x is an input or output, so its axis 0, of extent 6": lambda: x.parallelize(0, "device.x"),
        "of y must have a trip for each of the 4 devices": lambda: y.parallelize(1, "device.x"),
        "of y must be the outer part of its axis": lambda: y.parallelize(2, "device.x"),
        "of y needs a mesh that has such an axis": lambda: y.parallelize(1, "device.y"),
        "scheduled automatically; there are only": lambda: y.parallelize(0, "task"),
        "scheduled automatically; explain": graph.loops,
        "device 1 is out of range, or twice": lambda: graph.set_mesh([1, 1]),
        "a mesh has from 1 to 16 axes": lambda: graph.set_mesh(0),
        r"argument 0 must be float32\[6, 8\]": lambda: graph.compile()(normal(8, 6)),
    }
    for message, misuse in misuses.items():
        with pytest.raises(ValueError, match=message):
            misuse()
    graph.set_mesh(range(5))
    with pytest.raises(ValueError, match="5 devices"):
        graph.compile()
