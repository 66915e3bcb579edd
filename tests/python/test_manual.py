"""Graphs scheduled by hand, on the CPU and on OpenCL. The oracle is NumPy in f64."""

import subprocess

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import check, in_fresh_process, normal
from test_cli import PROGRAM

import plait


def assert_close(got, want, tolerance=1e-5):
    assert got.shape == want.shape
    np.testing.assert_allclose(got.astype(np.float64), want, rtol=tolerance, atol=tolerance)


def wide(*arrays):
    return [array.astype(np.float64) for array in arrays]


def softmax_graph(device, rows=6, columns=100):
    graph = plait.Graph(device)
    x = graph.input((rows, columns), name="x")
    peak = x.max(1).named("peak")
    e = (x - peak.broadcast(x.shape, [0])).apply("exponential").named("e")
    total = e.sum(1).named("total")
    graph.output((e / total.broadcast(x.shape, [0])).named("y"))
    return graph


def check_softmax(graph, kernels):
    x = normal(*graph["x"].shape)
    e = np.exp(wide(x)[0] - x.max(1, keepdims=True))
    executable = graph.compile()
    assert_close(executable(x), e / e.sum(1, keepdims=True))
    assert (executable.count("kernels"), executable.count("reference_ops")) == (kernels, 0)


def test_every_operation_has_numpy_s_meaning_scheduled_or_not():
    def build(graph):
        a, b = graph.input((2, 3, 4)), graph.input((2, 4, 5))
        counts = graph.iota((3, 4), 1) * 3 - 4
        graph.output(
            a @ b,
            (1 - a.transpose(2, 0, 1).reshape(8, 3)[1:7:2].flip(1)).pad((1, -1), (0, 2), 7),
            graph.concatenate([a, -a[:, :, :1]], -1).max((0, 2)),
            (a > 0).select(a, 0.5) / graph.constant([1, 2, 4, 8], np.float32),
            counts.reduce("minimum", 1),
            counts.astype(jnp.bfloat16).sum(),
            a,
        )

    a, b = normal(2, 3, 4), normal(2, 4, 5)
    turned = 1 - a.transpose(2, 0, 1).reshape(8, 3)[1:7:2, ::-1]
    expected = (
        wide(a)[0] @ b,
        np.pad(turned[:, 1:], ((1, 0), (0, 2)), constant_values=7),
        np.concatenate([a, -a[:, :, :1]], -1).max((0, 2)),
        np.where(a > 0, a, 0.5) / [1, 2, 4, 8],
        np.full(3, -4),
        np.array(6),
        a,
    )
    for is_scheduled in (False, True):
        graph = plait.Graph()
        build(graph)
        if is_scheduled:
            graph.inline_most()
        executable = graph.compile()
        assert ("manual" in executable.explain()) == is_scheduled
        for got, want in zip(executable(a, b), expected, strict=True):
            assert_close(got, want)


@pytest.mark.parametrize("lanes", [2, 4, 64])
def test_a_vector_loop_may_be_any_power_of_two(lanes):
    graph = softmax_graph("cpu")
    graph["y"].split(1, lanes).parallelize(0, "task").parallelize(2, "vector")
    graph.transform_like(graph["y"])
    graph.inline_most()
    check_softmax(graph, kernels=1)
    assert graph["e"].memory() == "local"


def test_a_row_for_each_block_reduces_through_shared_memory():
    graph = softmax_graph("opencl")
    graph["y"].split(1, 32).parallelize(0, "block.x").parallelize(2, "thread.x")
    graph.transform_like(graph["y"])
    graph.inline_most()
    check_softmax(graph, kernels=1)
    assert "(shared): block, along thread.x" in graph.reads()
    assert (graph["e"].verdict(), graph["e"].memory()) == ("none", "local")


def test_a_matmul_in_tiles_through_shared_memory():
    graph = plait.Graph("opencl")
    a, b = graph.input((20, 19), name="a"), graph.input((19, 13), name="b")
    c = (a @ b).named("c")
    graph.output(c)
    c.split(2, 8).split(1, 8).split(0, 8).reorder(0, 2, 4, 1, 3)
    for loop, parallel in {0: "block.y", 1: "block.x", 3: "thread.y", 4: "thread.x"}.items():
        c.parallelize(loop, parallel)
    for operand in (a, b):
        tile = operand.cache().inline(3).parallelize(3, "thread.y").parallelize(4, "thread.x")
        assert (tile.verdict(c), tile.memory()) == ("block", "shared")
    executable = graph.compile()
    x, y = normal(20, 19), normal(19, 13)
    assert_close(executable(x, y), wide(x)[0] @ y)
    assert "the next trip overwrites it" in graph.loops()


def test_inlining_promotes_a_bias_and_keeps_its_own_inner_loops():
    graph = plait.Graph()
    x, bias = graph.input((5, 12)), graph.input((12,))
    scaled = (bias * 2).named("scaled")
    y = x + scaled
    graph.output(y)
    y.merge(0, 1).split(0, 4).parallelize(1, "vector")
    graph.transform_like(y)
    assert "scaled = multiply(input_2, broadcast_in_dim_4)  f32[12]  loops [3, vector 4]" in str(
        graph
    )
    graph.inline_most()
    assert "loops [15 | vector 4]" in str(graph)
    assert_close(graph.compile()(normal(5, 12), normal(12)), normal(5, 12) + 2 * normal(12))


def test_rfactor_gives_tasks_their_parts():
    graph = plait.Graph()
    total = graph.input((1000,), np.int32).sum()
    graph.output(total)
    partial = total.split_outer(0, 3).rfactor(1).parallelize(0, "task")
    assert (partial.shape, partial.verdict(), partial.memory()) == ((3,), "grid", "global")
    executable = graph.compile()
    assert (executable(np.arange(1000, dtype=np.int32)), executable.count("kernels")) == (499500, 2)


@pytest.mark.parametrize("is_by_hand", [False, True])
def test_allocation_domains_order_the_buffers_of_arguments_and_results(is_by_hand, tmp_path):
    graph = plait.Graph()
    x = graph.input((2, 3, 4))
    y = x + graph.iota((2, 3, 4), 1, np.float32)
    graph.output(y)
    x.allocate(2, 0, 1)
    y.allocate(1, 2, 0)
    if is_by_hand:
        graph.inline_most()
    executable, expected = graph.compile(), normal(2, 3, 4) + np.arange(3)[:, None]
    assert ("manual" in executable.explain()) == is_by_hand
    assert_close(executable(normal(2, 3, 4)), expected)

    (tmp_path / "y.mlir").write_text(graph.program())
    np.save(tmp_path / "x.npy", normal(2, 3, 4))
    command = ["env", "PLAIT_ENGINE=reference", PROGRAM, "run", "y.mlir", "x.npy", "-o", "y.npz"]
    subprocess.run(command, cwd=tmp_path, check=True)
    (got,) = np.load(tmp_path / "y.npz").values()
    assert_close(got, expected)


def test_a_jax_function_with_an_argmax_can_be_scheduled():
    x = normal(7, 33)
    graph = plait.Graph.trace(lambda x: jnp.argmax(jax.nn.relu(x) - x / 2, 1), x, device="opencl")
    (best,) = graph.outputs
    best.split(1, 8).parallelize(0, "block.x").parallelize(2, "thread.x")
    graph.transform_like(best)
    graph.inline_most()
    np.testing.assert_array_equal(graph.compile()(x), np.argmax(np.abs(x), 1))


def rotate(x, concatenate, shift):
    p = x * x
    halves = [p[:, :50], p[:, 50:]]
    return p, halves, concatenate(halves[::-1] if shift else halves, 1)


@pytest.mark.parametrize("shift", [0, 50])
def test_slice_then_concatenate_by_hand_is_one_kernel_with_no_barrier(shift):
    graph = plait.Graph("opencl")
    p, halves, c = rotate(graph.input((3, 100)), graph.concatenate, shift)
    graph.output(c)
    p.duplicate(halves[1])
    c.split(1, 32).parallelize(0, "block.y").parallelize(1, "block.x").parallelize(2, "thread.x")
    graph.loop_like(c)
    executable = graph.compile()
    assert (executable.count("kernels"), executable.count("barriers")) == (1, 0)
    assert_close(executable(normal(3, 100)), np.roll(normal(3, 100) ** 2, shift, 1))


def rejoin_automatically():
    counts = []
    for shift in (0, 50):

        def rejoin(x, xp, shift=shift):
            p = xp.exp(x)
            halves = [2 * p[..., :50], -p[..., 50:]]
            return xp.concatenate(halves[::-1] if shift else halves, -1) + p

        for x in (normal(100), normal(300, 100)):
            check(lambda x: rejoin(x, jnp), lambda x: rejoin(x, np), x)
            report = plait.explain(lambda x: rejoin(x, jnp), x)
            counts.append((report.kernels, report.barriers, report.reference_ops))
    return jax.devices()[0].device_kind, counts


def test_slice_then_concatenate_from_jax_is_one_kernel_with_no_barrier():
    found = in_fresh_process(rejoin_automatically, PLAIT_DEVICES="opencl")
    assert found == ("opencl", [(1, 0, 0)] * 4)


MISUSES = {
    "y has 2 loops, so it has no loop 2": lambda g: g["y"].split(2, 4),
    r"loop 1 \(100, from axis 1\) of y cannot be split by 0": lambda g: g["y"].split(1, 0),
    "of y cannot be split by 4611686018427387904": lambda g: g["y"].split(1, 2**62),
    "y would have more than": lambda g: g["y"].split(1, 2**47),
    r"of total cannot be merged with loop 1 \(r100.*only one": lambda g: g["total"].merge(0, 1),
    "of y is listed twice": lambda g: g["y"].reorder(1, -1),
    "x is not computed": lambda g: g["x"].split(0, 2),
    "of y cannot be thread.x: a CPU has tasks": lambda g: g["y"].parallelize(0, "thread.x"),
    "of y cannot be vector: its extent is no power": lambda g: g["y"].parallelize(1, "vector"),
    "of y would lose trips": lambda g: g["y"].resize(0, -1, 0),
    "e is resized to leave out elements that total may read": lambda g: g["e"].resize(1, 0, -1),
    "total cannot share loop 1 .*r100.* with y": lambda g: g["e"].inline(2),
    "y has no reader": lambda g: g["y"].inline(1),
    "its reader y has 2 loops": lambda g: g["total"].inline(3),
    "total is a reduction": lambda g: g["total"].substitute(),
    r"loop 0 \(6, from axis 0\) of total does not reduce": lambda g: g["total"].rfactor(0),
    "y does not read x": lambda g: g["x"].cache(g["y"]),
    "y is an output, so it is global": lambda g: g["y"].set_memory("local"),
    "allocation of e must list each of its 2 axes": lambda g: g["e"].allocate(0, 0),
    "x is an input, so it is dense": lambda g: g["x"].allocate(0, 1, strides=(128, 1)),
    "another tensor is named x": lambda g: g["y"].named("x"),
    "not a tensor of this graph": lambda g: g["y"].loop_like(softmax_graph("cpu")["y"]),
    "cannot grow once it has a schedule": lambda g: -g["y"],
}


def test_each_misuse_is_named_and_changes_nothing():
    graph = softmax_graph("cpu")
    graph["peak"].inline(0)
    before = graph.program()
    for message, misuse in MISUSES.items():
        with pytest.raises(ValueError, match=message):
            misuse(graph)
        assert graph.program() == before
    check_softmax(graph, kernels=1)


def test_a_shared_loop_cannot_be_changed_on_one_side():
    graph = softmax_graph("opencl")
    graph.inline_most()
    graph["y"].parallelize(0, "block.x")
    with pytest.raises(ValueError, match=r"loop 0 \(.*\) of \w+ and loop 0 .* must be alike"):
        graph["e"].split(0, 2)
    with pytest.raises(ValueError, match=r"thread.x 6.*must be alike"):
        graph["e"].parallelize(0, "thread.x")


def test_memory_that_is_too_narrow_is_refused_and_can_be_undone():
    graph = softmax_graph("opencl")
    graph["e"].parallelize(1, "thread.x").set_memory("local")
    with pytest.raises(ValueError, match=r"e cannot be in local memory.*loop 1 \(thread.x 100"):
        graph.compile()
    graph.undo()
    assert graph["e"].memory() == "shared"


def test_wrong_operations_name_their_operands():
    graph = plait.Graph()
    x, n = graph.input((2, 3), name="x"), graph.input((2, 3), np.int32, name="n")
    wrong = {
        r"add\(x, n\)": lambda: x + n,
        r"reshape\(x\)": lambda: x.reshape(4, 2),
        r"transpose\(x\): a tensor of rank 2 has no axis 2": lambda: x.transpose(0, 2),
        r"dot\(x, x\)": lambda: x @ x,
        r"sigmoid\(x\): there is no such operation": lambda: x.apply("sigmoid"),
        "`subtract` is no reduction": lambda: x.reduce("subtract"),
        "0.5 is not of the type of n": lambda: n * 0.5,
        "needs its outputs": lambda: x.cache(),
    }
    for message, operation in wrong.items():
        with pytest.raises(ValueError, match=message):
            operation()
        assert len(graph.tensors) == 2
    with pytest.raises(NotImplementedError, match=r"sort_\d+ cannot be scheduled by hand"):
        plait.Graph.trace(jnp.sort, normal(9)).inline_most()
