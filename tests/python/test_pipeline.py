"""Pipelines give what one device gives, keep their arrays where they are, and merge transfers."""

import functools
import os
import re
import runpy
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from support import normal
from test_sharding import devices

import plait

EXAMPLE = runpy.run_path(str(Path(__file__).resolve().parents[2] / "examples/pipeline.py"))


def mesh(*numbers, engine="reference"):
    return Mesh(np.array([devices(engine)[number] for number in numbers]), "x")


def put(array, where, *spec):
    return jax.device_put(array, NamedSharding(where, P(*spec)))


def ids(array):
    return sorted(device.id for device in array.devices())


def on_xla(fn, *args):
    """Outside a pipeline, a stage is just its function."""
    return jax.jit(fn)(*jax.device_put(jax.tree.map(np.asarray, args), jax.devices("cpu")[0]))


def assert_close(got, want, tolerance=1e-5):
    for ours, theirs in zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True):
        whole = np.asarray(theirs)
        assert ours.shape == whole.shape
        for shard in ours.addressable_shards:
            scale = tolerance * np.abs(whole).max(initial=0)
            np.testing.assert_allclose(shard.data, whole[shard.index], tolerance, scale)


def layer(w, x):
    return jnp.tanh(x @ w)


def chain(meshes, fn=layer):
    stages = [plait.stage(fn, where, name=f"layer {at}") for at, where in enumerate(meshes)]

    def loss(weights, x):
        for stage, w in zip(stages, weights, strict=True):
            x = stage(w, x)
        return (x * x).sum()

    return loss


def test_shared_arguments_travel_with_the_activation():
    meshes = [mesh(at) for at in range(4)]
    stages = [plait.stage(lambda a, b, c, x: (x + a) * b - c, where) for where in meshes]

    def fn(a, b, c, x):
        for stage in stages:
            x = stage(a, b, c, x)
        return x

    args = [put(part, meshes[0]) for part in normal(4, 8, 8)]
    for merge_bytes, transfers in [(1 << 20, 3), (512, 6), (0, 12)]:
        pipeline = plait.pipeline(fn, merge_bytes=merge_bytes)
        report = plait.explain(pipeline, *args)
        assert (report.transfers, report.transfers_unmerged) == (transfers, 12)
        assert report.critical_path == 4
        assert ids(pipeline(*args)) == [3]
        assert_close(pipeline(*args), on_xla(fn, *args))


@pytest.mark.parametrize("homes", [[(0,), (1,), (2,)], [(0, 1), (4, 3, 2), (5,), (1, 0, 6, 7)]])
def test_gradients_stay_with_their_weights(homes):
    meshes = [mesh(*home) for home in homes]
    loss = chain(meshes)
    weights = [put(w, m, None, "x") for w, m in zip(normal(4, 12, 12), meshes, strict=False)]
    x = normal(4, 12)
    want = on_xla(jax.value_and_grad(loss), weights, x)
    for fn in plait.pipeline(jax.value_and_grad(loss)), jax.value_and_grad(plait.pipeline(loss)):
        got = fn(weights, x)
        assert_close(got, want)
        assert [ids(g) for g in got[1]] == [sorted(home) for home in homes]


SPECS = [(), ("x",), (None, "x")]


@pytest.mark.parametrize("target", [(2, 3), (1, 0), (5,), (1, 2, 3)])
@pytest.mark.parametrize("shape", [(6, 12), (144, 6), (0, 6)])
def test_reshards(target, shape):
    """The second shape's runs of bytes are too short to send one by one."""
    x, there = np.arange(np.prod(shape), dtype=np.int32).reshape(shape), mesh(*target)
    given = [put(x, mesh(0, 1), *spec) for spec in SPECS for _ in SPECS]
    wanted = tuple(NamedSharding(there, P(*spec)) for _ in SPECS for spec in SPECS)
    pipeline = plait.pipeline(lambda *arrays: arrays, out_shardings=wanted)
    for got, sharding in zip(pipeline(*given), wanted, strict=True):
        assert got.sharding == sharding
        assert_close(got, x, 0)
    if shape == (6, 12):
        report = plait.explain(pipeline, *given)
        assert (report.transfers, report.collectives) == (1, 0)


def test_stages_are_sharded_inside():
    first, second = (mesh(*home, engine="compiled") for home in [(6, 7), (4, 2, 5, 3)])

    def by_rows(x):
        return lax.with_sharding_constraint(2 * x, P("x"))

    @jax.shard_map(mesh=second, in_specs=P(None, "x"), out_specs=P(None, "x"))
    def by_hand(x):
        return lax.psum(x, "x") + lax.axis_index("x")

    pipeline = plait.pipeline(
        lambda x: plait.stage(by_hand, second)(plait.stage(by_rows, first)(x))
    )
    x = normal(4, 4)
    got = pipeline(x)
    assert got.sharding == NamedSharding(second, P(None, "x"))
    assert_close(got, 2 * x.sum(1, keepdims=True) + np.arange(4))
    assert plait.explain(pipeline, x).collectives == 1


def test_loops_and_branches_hold_stages():
    double, shift = plait.stage(lambda x: 2 * x, mesh(0)), plait.stage(jnp.add, mesh(1, 2))

    def fn(x, w, limit):
        def trip(carry):
            a, b, count = carry
            return b, shift(double(a), w), count + 1

        a, b, count = lax.while_loop(lambda c: c[1].sum() < limit, trip, (x, x + 1, 0))
        return lax.cond(count % 2 == 0, double, lambda a: shift(a, b), a), count

    pipeline = plait.pipeline(fn)
    x, w = put(np.ones(4, np.int32), mesh(0)), put(np.arange(4, dtype=np.int32), mesh(1, 2), "x")
    for limit in 0, 12, 20, 500:
        assert_close(pipeline(x, w, limit), on_xla(fn, x, w, limit), 0)


def test_a_scan_over_microbatches_has_gradients():
    meshes = [mesh(0), mesh(1)]
    loss = chain(meshes)

    @jax.grad
    def fn(weights, batches):
        return lax.map(functools.partial(loss, weights), batches).sum()

    weights = [put(w, where) for w, where in zip(normal(2, 4, 4), meshes, strict=True)]
    got = plait.pipeline(fn)(weights, normal(3, 2, 4))
    assert_close(got, on_xla(fn, weights, normal(3, 2, 4)))
    assert [ids(g) for g in got] == [[0], [1]]


def random_program(seed):
    """Its stages take earlier values, may be given them for good, and have work between them."""
    random = np.random.default_rng(seed)
    meshes = [mesh(0), mesh(1), mesh(2, 3), mesh(4, 5), mesh(3, 0, 6)]

    def pick(items):
        return items[random.integers(len(items))]

    def mix(spec):
        return lambda a, b: (lax.with_sharding_constraint(3 * a + b, P(*spec)), a - b.T)

    live, calls = [0, 1, 2], []
    for made in range(3, 3 + 2 * 10, 2):
        a, b = random.choice(live, 2, replace=False)
        donates = random.random() < 0.3
        stage = plait.stage(mix(pick(SPECS)), pick(meshes), donate_argnums=[0][:donates])
        calls.append((stage if random.random() < 0.8 else lambda a, b: (a + b, a * 5), a, b))
        live = [at for at in live if not (donates and at == a)] + [made, made + 1]
    returned = random.choice(live, 4)

    def fn(*values):
        for call, a, b in calls:
            values += call(values[a], values[b])
        return [values[at] for at in returned]

    def plain(*values):
        for call, a, b in calls:
            x, y = values[a], values[b]
            values += (3 * x + y, x - y.T) if isinstance(call, plait.Stage) else call(x, y)
        return [values[at] for at in returned]

    args = random.integers(-99, 99, (3, 6, 6), np.int32)
    places = [(pick(meshes), *pick(SPECS)) for _ in args]
    return fn, lambda: [put(x, *p) for x, p in zip(args, places, strict=True)], plain(*args)


@pytest.mark.parametrize("seed", range(int(os.getenv("PLAIT_RANDOM_COUNT", "12"))))
def test_merging_changes_no_result(seed):
    fn, make_args, want = random_program(seed)
    reports = []
    for merge_bytes in 0, 1 << 20:
        pipeline = plait.pipeline(fn, donate_argnums=[0, 1], merge_bytes=merge_bytes)
        reports.append(plait.explain(pipeline, *make_args()))
        assert_close(pipeline(*make_args()), want, 0)
    assert reports[1].transfers <= reports[0].transfers == reports[1].transfers_unmerged


def test_it_is_called_like_jit():
    noisy = plait.stage(
        lambda key, x: (jax.random.split(key)[0], x + jax.random.bits(key)), mesh(1)
    )

    def fn(state, times, *, unused, scale):
        key, x = state["key"], state["x"] * scale
        for _ in range(times):
            key, x = noisy(key, x)
        return {"key": key, "x": x, "constant": 7}

    pipeline = plait.pipeline(fn, static_argnames="times")
    state = want = {"key": jax.random.key(3), "x": np.arange(3, dtype=np.uint32)}
    for times in 1, 2, 2:
        state = pipeline(state, times, unused=put(normal(2), mesh(5)), scale=2)
        want = jax.jit(fn, static_argnums=1)(want, times, unused=None, scale=2)
    np.testing.assert_array_equal(state["x"], want["x"])
    np.testing.assert_array_equal(*(jax.random.key_data(s["key"]) for s in (state, want)))
    assert ids(state["x"]) == [1] and state["constant"] == 7
    assert ids(plait.stage(lambda x: x, mesh(4, 5))(normal(2))) == [4, 5]


def test_a_callback_runs_once_on_its_stage():
    seen = []

    def watch(x):
        jax.debug.callback(seen.append, x.sum())
        return x

    stages = plait.stage(watch, mesh(0)), plait.stage(watch, mesh(2, 3))
    plait.pipeline(lambda x: stages[1](stages[0](x) + 1))(np.ones(2, np.float32))
    jax.effects_barrier()
    assert seen == [2, 4]


def test_mistakes_name_the_stage():
    x = put(normal(4), mesh(0))
    elsewhere = plait.stage(jnp.sin, Mesh(np.array(jax.devices("cpu")), "x"), name="stray")
    with pytest.raises(ValueError, match=r"stage `stray` is on .* no Plait device"):
        plait.pipeline(elsewhere)(x)
    giver = plait.stage(jnp.sin, mesh(0), name="giver", donate_argnums=0)
    taker = plait.stage(jnp.add, mesh(1), name="taker")
    with pytest.raises(
        RuntimeError, match=r"`taker` uses a value after .* donated to stage `giver`"
    ):
        plait.pipeline(lambda x: taker(giver(x), x))(x)
    with pytest.raises(RuntimeError, match=r"in stage `outer`.* stage `taker` is inside it"):
        plait.stage(lambda x: taker(x, x), mesh(0), name="outer")(x)
    with pytest.raises(ValueError, match=r"cannot be traced by jax\.jit"):
        jax.jit(plait.pipeline(giver))(x)
    giver(x)
    assert x.is_deleted()
    with pytest.raises(RuntimeError, match="stage `giver` uses an array that has been deleted"):
        giver(x)


SIZE = EXAMPLE["Size"](width=16, context=8, batch=16)


def example(schedule, engine, microbatches=8, size=SIZE, count=4, **options):
    meshes = EXAMPLE["make_meshes"](devices(engine)[:count])
    weights = EXAMPLE["place_weights"](EXAMPLE["make_weights"](size), meshes)
    batch = EXAMPLE["place_batch"](EXAMPLE["make_batch"](size, 0), meshes)
    fn = EXAMPLE["loss_and_gradients"](meshes, schedule, microbatches)
    return plait.pipeline(fn, **options), weights, *batch


@functools.cache
def on_one_device():
    arguments = EXAMPLE["make_weights"](SIZE), *EXAMPLE["make_batch"](SIZE, 0)
    whole = jax.jit(jax.value_and_grad(EXAMPLE["whole_loss"]))
    return whole(*jax.device_put(arguments, devices("reference")[0]))


@pytest.mark.parametrize(
    "schedule, engine, count", [("1f1b", "compiled", 4), ("gpipe", "reference", 8)]
)
def test_the_example_matches_one_device(schedule, engine, count):
    step, *args = example(schedule, engine, count=count)
    assert_close(step(*args), on_one_device(), 1e-4)
    report = plait.explain(step, *args)
    assert (report.stage_runs, report.critical_path) == (64, 2 * (8 + 4 - 1))
    unmerged = plait.explain(*example(schedule, engine, count=count, merge_bytes=0))
    assert unmerged.critical_path == report.critical_path
    # Each half of a stage is compiled once, or twice if one of its runs may overwrite more.
    assert len(re.findall(r"^routine \d+, stage", report.text, re.MULTILINE)) <= 16
    assert report.distinct_kernels <= report.kernels / 2


def test_one_f_one_b_holds_no_more_for_more_microbatches():
    def temporaries(schedule, microbatches):
        size = SIZE._replace(batch=2 * microbatches)
        text = plait.explain(*example(schedule, "reference", microbatches, size)).text
        return [float(kib) for kib in re.findall(r"of which temporaries (\S+) KiB", text)]

    few, many = temporaries("1f1b", 4), temporaries("1f1b", 16)
    assert len(few) == 4 and few[0] > few[2]
    np.testing.assert_allclose(many, few, 0.04)  # the same values, packed a little differently
    assert temporaries("gpipe", 16)[0] > 3 * few[0]


def test_a_device_holds_only_its_own_stages():
    table = normal(256, 256)
    large = plait.stage(lambda w, t, x: (w * t + x).sum(), mesh(0))
    pipeline = plait.pipeline(lambda w, x: plait.stage(jnp.add, mesh(1))(large(w, table, x), x))
    w = put(table, mesh(0))
    assert_close(pipeline(w, 1.0), (table * table + 1).sum() + 1, 1e-4)
    sizes = re.findall(r"^device \d: (\S+ \w+)", plait.explain(pipeline, w, 1.0).text, re.MULTILINE)
    assert sizes[0].startswith("512") and sizes[1].endswith(" B")
