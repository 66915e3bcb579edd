"""Sharded programs give what one device gives, and move no more than they must."""

import functools
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import sharded_model
from jax import lax
from jax._src import config
from jax.sharding import AxisType, Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from support import normal

import plait
from plait import _jax_private


@functools.cache
def devices(engine="compiled", count=8):
    """Of a client of their own, since the one that the other tests share has a single device."""
    jax.devices()
    with pytest.MonkeyPatch.context() as environment:
        environment.setenv("PLAIT_DEVICES", f"cpu:{count}")
        environment.setenv("PLAIT_ENGINE", engine)
        return _jax_private._new_client().devices()


def mesh_of(engine="compiled", kind=AxisType.Auto):
    return Mesh(np.reshape(devices(engine), (4, 2)), ("x", "y"), axis_types=(kind, kind))


def put(array, *spec, mesh=None):
    return jax.device_put(array, NamedSharding(mesh or mesh_of(), P(*spec)))


def collectives(fn, *args):
    report = plait.explain(fn, *args)
    names = re.findall(r"start collective \d+: (\w+)", report.text)
    assert len(names) == report.collectives
    return sorted(names)


def assert_as_on_one_device(fn, *args, tolerance=1e-5):
    alone = jax.device_put(jax.tree.map(np.asarray, args), devices("reference")[0])
    got, want = jax.jit(fn)(*args), jax.jit(fn)(*alone)
    for ours, theirs in zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True):
        whole = np.asarray(theirs).astype(np.complex128)
        for shard in ours.addressable_shards:
            np.testing.assert_allclose(
                np.asarray(shard.data).astype(np.complex128),
                whole[shard.index],
                tolerance,
                tolerance,
            )
    return got


IDS = np.array([5, -3, 15, 0, 99, 7, 7, 12])
X, ROWS, COLUMNS, BOTH = normal(16, 8), ("x",), (None, "x"), ("x", "y")


def pooled(x):
    return lax.reduce_window(x, -np.inf, lax.max, (3, 1), (2, 1), "SAME")


def convolved(x):
    return lax.conv(x.T[None], normal(4, 8, 3), (1,), "SAME")


def scanned(x):
    return lax.scan(lambda h, w: (jnp.tanh(h @ w), h.sum(1)), x, normal(3, 8, 8))


def branched(x):
    return lax.cond(x.sum() > 0, jnp.sin, lambda x: x[:, ::-1], x)


def noisy(x):
    return x + jax.random.normal(jax.random.key(3), x.shape)


# The function, the sharding of its argument, and the collectives that it needs.
OPERATIONS = {
    "elementwise": (lambda x: jnp.exp(x) * jnp.arange(16)[:, None], BOTH, []),
    "reshape": (lambda x: x.reshape(4, 4, 8).transpose(2, 0, 1).reshape(8, 16), ROWS, []),
    "sum": (lambda x: lax.reduce(x, np.float32(5), lax.add, (0,)), BOTH, ["all_reduce"]),
    "sums wait for each other": (lambda x: (x.T @ x - (x * x).T @ x) / 4, ROWS, ["all_reduce"]),
    "small sums travel together": (lambda x: (x.sum(), x.mean(0), x.T @ x), ROWS, ["all_reduce"]),
    "bias": (lambda x: x @ normal(8, 4) + 3, COLUMNS, ["all_reduce"]),
    "softmax": (jax.nn.softmax, COLUMNS, ["all_reduce", "all_reduce"]),
    "argmax": (lambda x: x.argmax(0), ROWS, ["all_gather"]),
    "padded minimum": (lambda x: (x[:14] ** 2 + 1).min(0), ROWS, ["all_reduce"]),
    "padded product": (lambda x: jnp.log(x[:13] ** 2).T @ x[:13], ROWS, ["all_reduce"]),
    "lookup": (lambda x: x.at[IDS].get(mode="clip"), ROWS, ["all_reduce"]),
    "one row": (lambda x: x[-3], ROWS, ["all_reduce"]),
    "scatter into parts": (lambda x: x.at[IDS].max(1.0), ROWS, []),
    "scatter from parts": (
        lambda x: jnp.ones((4, 8)).at[IDS.repeat(2)].add(x),
        ROWS,
        ["all_reduce"],
    ),
    "update": (lambda x: lax.dynamic_update_index_in_dim(x, np.ones(8, "f"), 9, 0), ROWS, []),
    "shift": (lambda x: jnp.pad(x[1:], [(0, 1), (0, 0)]), ROWS, ["collective_permute"]),
    "roll": (lambda x: jnp.roll(x, 2, 0), ROWS, ["all_reduce", "collective_permute"]),
    "window": (lambda x: lax.dynamic_slice_in_dim(x, 6, 3), ROWS, ["all_reduce"]),
    "pooling": (pooled, ROWS, ["collective_permute"]),
    "convolution": (convolved, ROWS, ["collective_permute"] * 2),
    "sort and top-k": (lambda x: (jnp.sort(x), lax.top_k(x, 3), x.cumsum(1)), ROWS, []),
    "loop": (scanned, ROWS, []),
    "case": (branched, ROWS, ["all_reduce"]),
    "random bits": (noisy, BOTH, []),
    "transform": (jnp.fft.fft, ROWS, []),
    "LAPACK": (lambda x: jnp.linalg.inv(x.reshape(8, 4, 4) + 5 * np.eye(4)), ROWS, []),
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_operation(name):
    fn, spec, expected = OPERATIONS[name]
    assert_as_on_one_device(fn, put(X, *spec))
    assert collectives(fn, put(X, *spec)) == expected


def test_shardings_propagate_both_ways():
    rows = NamedSharding(mesh_of(), P("x"))
    compiled = (
        jax.jit(lambda a, b: (a @ b, b.T), out_shardings=(rows, None)).lower(X, X.T).compile()
    )
    assert compiled.input_shardings[0][0].is_equivalent_to(rows, 2)
    assert compiled.output_shardings[1].is_fully_replicated
    product = jax.jit(jnp.matmul)(put(X, "x"), put(X.T, None, "y"))
    assert product.sharding.spec == P("x", "y")


def test_an_operation_with_no_rule_gathers_and_says_so():
    def factor(x):
        return jnp.linalg.cholesky(x[:8] @ x[:8].T + 4 * np.eye(8))

    assert_as_on_one_device(factor, put(X, "x"))
    assert re.search(r"sharding: .*is gathered", plait.explain(factor, put(X, "x")).text)
    assert "is gathered" not in plait.explain(jnp.sin, put(X, "x")).text


def test_narrow_floats_are_summed_in_f32():
    terms = np.array([256, 1, 1, 0, -256, 0, 0, 1], jnp.bfloat16)
    assert jax.jit(jnp.dot)(put(terms, "x"), put(np.ones_like(terms), "x")) == 3


def test_the_other_generator_gives_one_devices_bits():
    def bits(x):
        return x + jax.random.bits(jax.random.key(1, impl="rbg"), x.shape)

    assert_as_on_one_device(bits, put(np.zeros((8, 4), np.uint32), *BOTH), tolerance=0)


def test_copies_of_stateful_random_numbers_agree():
    drawn = jax.jit(lambda x: x + lax.rng_uniform(0.0, 1.0, x.shape))(put(0 * X, "x"))
    whole = np.asarray(drawn)
    assert len(np.unique(whole)) > 100
    for shard in drawn.addressable_shards:
        np.testing.assert_array_equal(shard.data, whole[shard.index])


def test_a_callback_runs_once_on_the_whole():
    seen = []

    def double(x):
        seen.append(x.shape)
        return np.asarray(x) * 2

    got = jax.jit(lambda x: jax.pure_callback(double, x, x) + x)(put(X, *BOTH))
    np.testing.assert_allclose(got, 3 * X, 1e-6)
    assert seen == [X.shape]


def test_unreduced_terms_stay_apart():
    mesh = mesh_of(kind=AxisType.Explicit)

    def product(a, b):
        terms = jnp.einsum("ij,jk", a, b, out_sharding=P(unreduced={"x"}))
        return jax.reshard(terms + terms, P("x"))

    with jax.set_mesh(mesh):
        a, b = put(X, None, "x", mesh=mesh), put(X.T, "x", mesh=mesh)
        np.testing.assert_allclose(jax.jit(product)(a, b), 2 * X @ X.T, 1e-4, 1e-4)
        assert collectives(product, a, b) == ["reduce_scatter"]


def test_nested_and_partly_manual_maps():
    def inner(x):
        return lax.all_gather(x, "y", axis=1, tiled=True) + lax.axis_index("y")

    def outer(x):
        wide = jax.shard_map(
            inner, in_specs=P(None, "y"), out_specs=P(None, "y"), axis_names={"y"}
        )(x)
        return lax.psum(wide.sum(1), "x")

    fn = jax.shard_map(outer, mesh=mesh_of(), in_specs=P("x"), out_specs=P(), axis_names={"x"})
    want = (2 * X.sum(1) + 8).reshape(4, 4).sum(0)
    np.testing.assert_allclose(jax.jit(fn)(put(X, *BOTH)), want, 1e-5)


def test_pmap_with_teams_of_unequal_size():
    def fn(x):
        return lax.psum(x, "i", axis_index_groups=[[0], [1, 4, 7], [2, 3], [5, 6]])

    got = jax.pmap(fn, "i", devices=devices())(2 ** np.arange(8))
    assert got.tolist() == [1, 146, 12, 12, 146, 96, 96, 146]


@pytest.mark.skipif(jax.__version_info__ >= (0, 12), reason="JAX no longer writes it")
def test_the_older_notation():
    def fn(x):
        x = lax.with_sharding_constraint(x, NamedSharding(mesh_of(), P("y", "x")))
        total = functools.partial(lax.psum, axis_name="x")
        return jax.shard_map(total, mesh=mesh_of(), in_specs=P("x"), out_specs=P())(x)

    with config.use_shardy_partitioner(False):
        assert "mhlo.sharding" in jax.jit(fn).lower(put(X, "x")).as_text()
        np.testing.assert_allclose(jax.jit(fn)(put(X, "x")), X.reshape(4, 4, 8).sum(0), 1e-5, 1e-6)


def resharded(x, *spec):
    return lax.with_sharding_constraint(x, NamedSharding(mesh_of(), P(*spec)))


@pytest.mark.parametrize(
    ("between", "name"),
    [
        (lambda y: resharded(y), "all_gather"),
        (lambda y: resharded(y, "x"), "all_to_all"),
        (lambda y: resharded(y.reshape(64, 4, 24).sum(1), None, "x"), "reduce_scatter"),
        (lambda y: resharded(y @ normal(96, 40), None, "x"), "reduce_scatter"),
        (lambda y: resharded(resharded(normal(64, 64) @ y, None, "x"), "x"), "all_to_all"),
        (
            lambda y: resharded(
                resharded(y[..., None] * normal(96, 64), None, "x").sum(1), None, "x"
            ),
            "reduce_scatter",
        ),
    ],
)
def test_inner_axes_between_fused_kernels_cost_no_copy(between, name):
    def fn(x):
        return jnp.cos(between(resharded(jnp.sin(x), None, "x")))

    x = put(normal(64, 96), None, "x")
    report = plait.explain(fn, x)
    assert (collectives(fn, x), report.layout_copies, report.reference_ops) == ([name], 0, 0)
    np.testing.assert_allclose(jax.jit(fn)(x), jax.jit(fn)(put(np.asarray(x))), 1e-4, 1e-4)


@functools.cache
def trained(strategy, count):
    step, state, batch = sharded_model.training(strategy, devices()[:count])
    return jax.tree.map(np.asarray, step(state, *batch))


@pytest.mark.parametrize("strategy", sharded_model.STRATEGIES)
def test_training_step(strategy):
    got, want = (jax.tree.leaves(trained(*how)) for how in [(strategy, 4), ("data", 1)])
    for ours, theirs in zip(got, want, strict=True):
        np.testing.assert_allclose(ours, theirs, 1e-4, 1e-4 * np.abs(theirs).max())


def test_a_tensor_parallel_block_has_two_allreduces():
    _, (weights, _, _), _ = sharded_model.training("tensor", devices()[:4])
    names = collectives(sharded_model.block, weights["layers"][0], normal(8, 16, 32))
    assert names == ["all_reduce"] * 2


def test_a_fully_sharded_device_holds_a_quarter():
    step, state, batch = sharded_model.training("fully_sharded", devices()[:4])
    whole = sum(array.nbytes for array in jax.tree.leaves(state))
    report = plait.explain(step, state, *batch)
    assert report.aliased_bytes == whole / 4
    assert report.argument_bytes == whole / 4 + sum(part.nbytes for part in batch) / 4
    assert "is gathered" not in report.text


def test_the_backward_pass_follows_the_batch_when_weights_are_larger():
    size = sharded_model.Size(layers=1, batch=4, length=128, width=256, vocabulary=8)
    step, state, batch = sharded_model.training("fully_sharded", devices("reference")[:4], size)
    assert "all_to_all" not in plait.explain(step, state, *batch).text
