"""Everyday JAX, against NumPy in f64."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from support import check, in_fresh_process, normal, on_plait

# Each takes the array module and a 7 x 13 matrix.
SAME_IN_NUMPY = {
    "elementwise": lambda m, x: m.where(x > 0, m.log(1 + x * x), m.sin(x) * m.exp(x)) / 3,
    "reductions": lambda m, x: (x.sum(0), x.max(1), x.mean(), x.var(1), (x > 2).any(0)),
    "argmax": lambda m, x: (x.argmax(0), m.round(x).argmin(1), x.argmax()),
    "views": lambda m, x: m.pad(x.T[::-1, 1::2].reshape(3, 13), ((1, 2), (0, 3))),
    "concatenate": lambda m, x: m.concatenate([x[:, :0], x * 2, x[:, 4:9]], 1).sum(1),
    "matmul": lambda m, x: (x @ x.T, x[0] @ x.T, m.einsum("bi,bj->bij", x, x[:, :3])),
    "cumulative": lambda m, x: (x.cumsum(1), m.maximum.accumulate(x, axis=0)),
    "sort": lambda m, x: (m.sort(x, 0), m.argsort(x, 1)),
    "take": lambda m, x: (x[x.argmax(0)], m.take_along_axis(x, x.argmin(1)[:, None], 1)),
    "empty": lambda m, x: (x[:0].sum(0), x[:, :0] @ x[:0], x[:0] + 1),
}


@pytest.mark.parametrize("name", SAME_IN_NUMPY)
def test_numpy_functions(name):
    fn = SAME_IN_NUMPY[name]
    check(lambda x: fn(jnp, x), lambda x: fn(np, x), normal(7, 13))


def test_f64_is_not_narrowed():
    x = normal(50, 3).astype(np.float64)
    with jax.enable_x64():
        check(lambda x: jnp.exp(x / 3).T @ x, lambda x: np.exp(x / 3).T @ x, x, tolerance=1e-13)


def test_bf16_sums_accumulate_in_f32():
    total = on_plait(lambda x: lax.reduce_sum(x, (0,)), np.ones(4096, jnp.bfloat16))
    assert total == 4096


def test_gradient_of_a_classifier():
    def loss(hidden_weights, out_weights, x, labels):
        log_chances = jax.nn.log_softmax(jnp.tanh(x @ hidden_weights) @ out_weights)
        return -jnp.take_along_axis(log_chances, labels[:, None], 1).mean()

    def by_hand(hidden_weights, out_weights, x, labels):
        hidden = np.tanh(x @ hidden_weights)
        chances = np.exp(hidden @ out_weights)
        chances /= chances.sum(1, keepdims=True)
        slope = (chances - np.eye(5)[labels]) / len(x)
        value = -np.log(chances[np.arange(len(x)), labels]).mean()
        return value, x.T @ (slope @ out_weights.T * (1 - hidden**2)), hidden.T @ slope

    arguments = normal(6, 17), normal(17, 5), normal(9, 6), np.arange(9) % 5
    check(jax.value_and_grad(loss, (0, 1)), by_hand, *arguments)


def test_gradient_of_an_embedding_adds_repeated_rows():
    def by_hand(table, rows, weights):
        gradient = np.zeros_like(table)
        np.add.at(gradient, rows, weights)
        return gradient

    gradient = jax.grad(lambda table, rows, weights: (table[rows] * weights).sum())
    check(gradient, by_hand, normal(6, 19), np.array([4, 0, 4, 5, 4]), normal(5, 19))


def test_scan_and_its_gradient():
    def decay(rate, xs):
        return lax.scan(lambda carry, x: (rate * carry + x,) * 2, jnp.zeros(3), xs)[1]

    def by_hand(rate, xs):
        ages = np.subtract.outer(np.arange(len(xs)), np.arange(len(xs)))
        return np.tril(rate**ages) @ xs, (np.tril(ages * rate ** (ages - 1)) @ xs).sum()

    def both(rate, xs):
        return decay(rate, xs), jax.grad(lambda rate: decay(rate, xs).sum())(rate)

    check(both, by_hand, np.float32(0.9), normal(21, 3))


def test_a_while_loop_with_a_different_count_in_each_lane():
    def collatz_steps(n):
        def step(state):
            n, steps = state
            return jnp.where(n % 2, 3 * n + 1, n // 2), steps + 1

        return lax.while_loop(lambda state: state[0] != 1, step, (n, 0))[1]

    assert on_plait(jax.vmap(collatz_steps), np.array([1, 6, 27])).tolist() == [0, 8, 111]


@pytest.mark.parametrize("trips", [0, 1, 2, 9])
def test_loop_carries_that_trade_places(trips):
    def step(_, pair):
        return pair[1], pair[0] + pair[1][::-1]

    want = start = np.arange(50), np.arange(50) ** 2
    for trip in range(trips):
        want = step(trip, want)
    got = on_plait(lambda trips, pair: lax.fori_loop(0, trips, step, pair), trips, start)
    np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("index", [-1, 0, 1, 2, 7])
def test_cond_and_switch(index):
    branches = [lambda x: x + 1, lambda x: x * x, lambda x: x[::-1]]

    def choose(index, x):
        return lax.switch(index, branches, x), lax.cond(index > 0, *branches[:2], x)

    def by_hand(index, x):
        return branches[np.clip(index, 0, 2)](x), branches[0 if index > 0 else 1](x)

    check(choose, by_hand, np.int32(index), normal(11))


def test_out_of_range_indices_clamp_when_read_and_drop_when_written():
    def index(x, at):
        return (
            x[at],
            x.at[at].set(-1),
            lax.dynamic_slice(x, (at[1],), (2,)),
            lax.dynamic_update_slice(x, jnp.array([-1, -2]), (at[1],)),
        )

    got = [result.tolist() for result in on_plait(index, np.arange(5), np.array([1, 99]))]
    assert got == [[1, 4], [0, -1, 2, 3, 4], [3, 4], [0, 1, 2, -1, -2]]


def test_random_numbers_equal_xlas():
    def draw(seed):
        keys = jax.random.split(jax.random.fold_in(jax.random.key(seed), 5), 4)
        return (
            jax.random.bits(keys[0], (5, 67)),
            jax.random.uniform(keys[1], (33,)),
            jax.random.randint(keys[2], (33,), -5, 1000),
            jax.random.normal(keys[3], (33,)),
        )

    *exact, gaussian = on_plait(draw, 7)
    with jax.default_device(jax.devices("cpu")[0]):
        *xla_exact, xla_gaussian = jax.jit(draw)(7)
    for got, want in zip(exact, xla_exact, strict=True):
        np.testing.assert_array_equal(got, want)
    np.testing.assert_allclose(gaussian, xla_gaussian, rtol=1e-5)


def long_sums():
    def sums(x, rows):
        return (
            x.sum(),
            x.sum(0),
            jax.nn.softmax(x),
            x[:, :70].T @ x[:, :90],
            jax.ops.segment_sum(x, rows, 7),
        )

    return [result.tobytes() for result in on_plait(sums, normal(1031, 517), np.arange(1031) % 7)]


def test_the_thread_count_changes_no_bit():
    one, two, five = (in_fresh_process(long_sums, PLAIT_THREADS=count) for count in "125")
    assert one == two == five


@pytest.mark.parametrize(
    ("platforms", "taken"),
    [
        (["tpu", "cpu"], "cpu"),
        (["cpu", "default"], "cpu"),
        (["cpu", "plait", "default"], "plait"),
        (["cuda", "default"], "default"),
    ],
)
def test_platform_dependent(platforms, taken):
    branches = {name: lambda x, at=at: x + at for at, name in enumerate(platforms)}

    def choose(x):
        return lax.platform_dependent(x, **branches)

    assert choose(0) == on_plait(choose, 0) == platforms.index(taken)


def test_dce_sink_keeps_its_operand():
    def sink(x):
        lax.dce_sink(jnp.tanh(x), prevent_mlir_dce=True)
        return -x

    check(sink, np.negative, normal(5))
    report = jax.jit(sink).lower(normal(5)).compile().as_text()
    assert "tanh" in report
    assert "custom_call `dce_sink`" in report
