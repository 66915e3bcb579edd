"""Each scheduler on ragged shapes, and the promises that depend on how kernels are built."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from support import check, normal, on_plait

import plait


def has_loop_of_kernels(function, *args):
    return any(
        step["kind"] == "while" for step in plait.explain(function, *args).to_dict()["steps"]
    )


def centred_rows_and_column_sums(m, x):
    centred = x - x.mean(1, keepdims=True)
    return centred, centred.sum(0)


SCHEDULED = {
    "pointwise": (lambda m, x, b: m.tanh(x + b), normal(1001, 3), normal(3)),
    "resize": (lambda m, x: m.roll(x, 5, 1) - m.pad(x[1:], ((0, 1), (0, 0))), normal(37, 75)),
    "transpose": (lambda m, x, y: x.T + y, normal(301, 70), normal(70, 301)),
    "inner reduction": (lambda m, x: (x * x).sum(), normal(300_007)),
    "outer reduction": (lambda m, x: (x + 1, (x * x).sum(0)), normal(1003, 205)),
    "inner persistent": (lambda m, x: x / m.abs(x).sum(1, keepdims=True), normal(9, 20_011)),
    "outer persistent": (lambda m, x: x / m.abs(x).sum(1, keepdims=True), normal(5, 41, 203)),
    "inner-outer persistent": (centred_rows_and_column_sums, normal(1003, 205)),
    "scan": (lambda m, x: m.cumsum(m.exp(x), 1), normal(3, 300, 21)),
    "matmul": (lambda m, a, b: m.tanh(a.T @ b.T / 30), normal(1101, 205), normal(77, 1101)),
}


@pytest.mark.parametrize("scheduler", SCHEDULED)
def test_scheduler(scheduler):
    program, *args = SCHEDULED[scheduler]
    check(functools.partial(program, jnp), functools.partial(program, np), *args)
    report = plait.explain(functools.partial(program, jnp), *args)
    assert f": {scheduler}, " in str(report), report
    assert report.reference_ops == 0, report


@pytest.mark.parametrize("parts", [2, 3, 4, 5])
def test_interleaved_components_are_taken_apart_and_put_together(parts):
    def rotate(m, x):
        return m.stack([x[::-1, (k + 1) % parts] * (k + 2) for k in range(parts)], -1)

    check(functools.partial(rotate, jnp), functools.partial(rotate, np), normal(1003, parts))


@pytest.mark.parametrize("shape", [(1 << 25,), (1 << 21, 16)])
def test_error_does_not_grow_with_the_length_of_a_sum(shape):
    tenth = np.float32(0.1)
    total = on_plait(lambda x: x.sum(0), np.full(shape, tenth))
    np.testing.assert_allclose(total, shape[0] * np.float64(tenth), rtol=1e-5)


@pytest.mark.parametrize("reverse", [False, True])
def test_a_long_running_sum_stays_accurate(reverse):
    x = np.full(1 << 20, np.float32(0.1))
    want = np.cumsum(x, dtype=np.float64)[:: -1 if reverse else 1]
    np.testing.assert_allclose(on_plait(lambda x: lax.cumsum(x, reverse=reverse), x), want, 1e-6)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("name", ["argmax", "argmin"])
def test_arg_extrema_take_the_first_tie_and_the_first_nan(name, axis):
    x = np.round(normal(300, 301))
    x[::2][normal(150, 301) > 2.3] = np.nan
    x[7], x[9] = -np.inf, np.inf
    got = on_plait(lambda x: getattr(jnp, name)(x, axis), x)
    np.testing.assert_array_equal(got, getattr(np, name)(x, axis))


def test_a_combiner_that_does_not_commute_runs_in_order():
    def last_positive(x):
        return lax.reduce(x, np.float32(0), lambda a, b: jnp.where(b > 0, b, a), (1,))

    x = normal(19, 1003)
    np.testing.assert_array_equal(on_plait(last_positive, x), [row[row > 0][-1] for row in x])


def test_a_recomputed_value_has_the_same_bits():
    def matches(x, y, z):
        value = x * y + z
        return (value.max(1) == value.T).sum(0)

    assert (on_plait(matches, *normal(3, 67, 1003)) >= 1).all()


def test_a_product_of_a_range_and_a_constant():
    def product():
        return jnp.full((20, 30), 3) @ lax.broadcasted_iota(np.int32, (30, 20), 0)

    np.testing.assert_array_equal(on_plait(product), np.full((20, 20), 3 * 435))


def test_indices_reach_past_two_to_the_31():
    def count_in_far_corner(x, y):
        return ((x[:, None] + y) == 2).sum()

    marks = np.zeros(50_000, np.int32)
    marks[-3:] = 1
    assert on_plait(count_in_far_corner, marks, marks) == 9


def test_a_donated_update_needs_no_other_memory():
    step = jax.jit(lambda w, m, g: (w - m, 0.9 * m + g), donate_argnums=(0, 1))
    report = plait.explain(step, *normal(3, 10_007))
    assert (report.copies, report.temporary_bytes) == (0, 0), report
    assert report.aliased_bytes == 2 * 4 * 10_007, report


def test_a_loop_that_reads_and_fills_a_table_does_not_copy_it():
    def running_totals(rows):
        def add_previous(i, table):
            return lax.dynamic_update_index_in_dim(table, table[i] + table[i - 1], i, 0)

        return lax.fori_loop(1, len(rows), add_previous, rows * 2)

    rows = normal(500, 40)
    check(running_totals, lambda rows: np.cumsum(2 * rows, 0), rows)
    assert plait.explain(running_totals, rows).temporary_bytes < rows.nbytes / 10


@pytest.mark.parametrize("trips", [0, 1, 5_000_001])
def test_a_small_loop_is_one_kernel_however_long_it_runs(trips):
    def leapfrog(n, a, b):
        def step(i, pair):
            return lax.cond(i % 2 == 0, lambda: (pair[1], pair[0]), lambda: (pair[0] + 1, pair[1]))

        return lax.fori_loop(0, n, step, (a, b))

    want = {0: (10, 20), 1: (20, 10), 5_000_001: (1_250_020, 1_250_010)}[trips]
    args = np.int32(trips), np.int32(10), np.int32(20)
    assert on_plait(leapfrog, *args) == want
    assert ": resident loop, " in str(plait.explain(leapfrog, *args))


def test_equal_layers_share_their_kernels():
    def network(layers, x, w):
        for _ in range(layers):
            x = jax.nn.softmax(x @ w) + x
        return x

    few, many = (
        plait.explain(functools.partial(network, layers), normal(40, 64), normal(64, 64))
        for layers in (3, 30)
    )
    assert many.kernels == 10 * few.kernels
    assert many.distinct_kernels == few.distinct_kernels


def test_nested_loops_with_large_carries_are_one_kernel():
    def shuffle(rounds, x):
        def inner(j, y):
            return jnp.roll(y, 1) + j

        return lax.fori_loop(0, rounds, lambda i, y: lax.fori_loop(0, i, inner, y[::-1]), x)

    def oracle(rounds, x):
        for i in range(rounds):
            x = x[::-1]
            for j in range(i):
                x = np.roll(x, 1) + j
        return x

    x = np.arange(3000, dtype=np.int32)
    for rounds in range(5):
        check(shuffle, oracle, np.int32(rounds), x)
    assert not has_loop_of_kernels(shuffle, np.int32(4), x)


@pytest.mark.parametrize(
    ("first", "end", "place"),
    [
        (0, 6, lambda i: i),
        (0, 6, lambda i: 5 - i),
        (2, 8, lambda i: i - 2),
        (0, 5, lambda i: i),
        (1, 7, lambda i: i),
        (0, 6, lambda i: 6 - i),
        (0, 6, lambda i: i + i),
    ],
)
@pytest.mark.parametrize("reads", [False, True])
def test_an_array_that_a_loop_fills_needs_no_initial_value(first, end, place, reads):
    def fill(x):
        def step(state):
            i, rows = state
            row = x * i + (rows[3] if reads else 0)
            return i + 1, lax.dynamic_update_slice(
                rows, row[None], (place(i), 0), allow_negative_indices=False
            )

        return lax.while_loop(lambda state: state[0] < end, step, (first, jnp.full((6, 2000), 7)))[
            1
        ]

    def oracle(x):
        rows = np.full((6, 2000), 7)
        for i in range(first, end):
            rows[min(place(i), 5)] = x * i + (rows[3] if reads else 0)
        return rows

    x = np.arange(2000, dtype=np.int32)
    check(fill, oracle, x)
    is_filled = not reads and sorted(map(place, range(first, end))) == list(range(6))
    assert plait.explain(fill, x).kernels == (1 if is_filled else 2)


@pytest.mark.parametrize("reverse", [False, True])
def test_one_long_row_is_scanned_in_chunks(reverse):
    def scans(counts, x):
        return lax.cumsum(counts, reverse=reverse), lax.cummax(x, reverse=reverse)

    def oracle(counts, x):
        step = -1 if reverse else 1
        return np.cumsum(counts[::step])[::step], np.maximum.accumulate(x[::step])[::step]

    x = normal(100_003)
    counts = (x * 100).astype(np.int32)
    check(scans, oracle, counts, x)
    assert plait.explain(scans, counts, x).kernels == 6


@pytest.mark.parametrize(
    ("rows", "count", "width"), [(7, 4500, 33), (3000, 9000, 70), (50, 140_000, 1)]
)
def test_colliding_scatters_on_several_threads(rows, count, width):
    def oracle(start, at, updates):
        inside = at < rows
        np.add.at(start, at[inside], updates[inside])
        return start

    def add(start, at, updates):
        return start.at[at].add(updates)

    args = (
        normal(rows, width),
        np.arange(count, dtype=np.int32) ** 2 % 10007 % (rows + 2),
        normal(count, width),
    )
    check(add, oracle, *args, tolerance=1e-4)
    assert ": update, 1 task" not in str(plait.explain(add, *args))


def test_work_on_each_short_row_is_right_in_a_ragged_block():
    def oracle(x):
        total = np.log(np.exp(x).sum(-1, keepdims=True))
        return x - total, np.tanh(total)

    def fn(x):
        total = jnp.log(jnp.exp(x).sum(-1, keepdims=True))
        return x - total, jnp.tanh(total)

    check(fn, oracle, normal(3, 101, 13))


def test_the_gradient_of_an_all_pairs_sum_stores_no_pairs():
    def energy(points):
        return lax.rsqrt(((points[:, None] - points) ** 2).sum(-1) + 0.1).sum()

    assert plait.explain(jax.grad(energy), normal(20_000, 3)).peak_bytes < 4 << 20


def test_small_kernels_side_by_side_keep_their_dependences():
    def chains(xp, *arrays):
        for _ in range(3):
            arrays = [xp.tanh(x - x.mean(0))[::-1] for x in arrays]
        return arrays

    arrays = [normal(16 + at, 70 + at) for at in range(12)]
    check(functools.partial(chains, jnp), functools.partial(chains, np), *arrays)
    assert "side by side" in str(plait.explain(functools.partial(chains, jnp), *arrays))


def test_temporaries_live_in_results_that_are_not_yet_computed():
    def outer_of_chain(x, w, y):
        hidden = jnp.tanh(jnp.tanh(x @ w) @ w)
        return (hidden @ w).T @ y, hidden.sum(0) @ w

    def oracle(x, w, y):
        hidden = np.tanh(np.tanh(x @ w) @ w)
        return (hidden @ w).T @ y, hidden.sum(0) @ w

    x, w, y = normal(32, 128), normal(128, 128) / 12, normal(32, 1000)
    check(outer_of_chain, oracle, x, w, y)
    # Only the operand of the last product needs room of its own.
    assert plait.explain(outer_of_chain, x, w, y).temporary_bytes < 1.25 * x.nbytes


@pytest.mark.parametrize("mode", ["add", "set", "max"])
def test_single_elements_are_scattered_in_order_and_strays_dropped(mode):
    def scatter(grid, at, x):
        return getattr(grid.at[tuple(at.T)], mode)(jnp.exp(x) * x + 1)

    def oracle(grid, at, x):
        combine = {"add": np.add, "set": lambda _, new: new, "max": np.maximum}[mode]
        for place, value in zip(map(tuple, at), np.exp(x) * x + 1, strict=True):
            if all(-size <= index < size for index, size in zip(place, grid.shape, strict=True)):
                grid[place] = combine(grid[place], value)
        return grid

    at = np.random.default_rng(0).integers(-14, 14, (3001, 3), np.int32)
    check(scatter, oracle, normal(9, 13, 11), at, normal(3001))


def test_a_long_signal_is_padded_only_at_its_ends():
    x, taps = normal(100_003), normal(37)
    check(lambda x, k: jnp.convolve(x, k, "same"), lambda x, k: np.convolve(x, k, "same"), x, taps)


def test_reshapes_inside_pads_and_stacks():
    def rearrange(xp, x):
        tall, flat = x.reshape(2, 3, 1, 40), x.reshape(6, 4, 10)
        stacked = xp.stack([flat[..., 0], flat[..., 1].reshape(4, 6).T], 1)
        return xp.pad(tall, ((1, 0), (2, 1), (0, 1), (3, 5))), xp.pad(stacked.reshape(12, 4), 2)

    check(lambda x: rearrange(jnp, x), lambda x: rearrange(np, x), normal(6, 40))


def test_the_pieces_of_a_short_stack_share_their_work():
    def directions(xp, x):
        angle = xp.tanh(x) * xp.exp(-x * x)
        return xp.stack([xp.cos(angle), xp.sin(angle), angle], -1)

    x = normal(5001)
    check(lambda x: directions(jnp, x), lambda x: directions(np, x), x)
    report = plait.explain(lambda x: directions(jnp, x), x)
    assert (report.kernels, report.temporary_bytes) == (1, 0)


def test_a_loop_of_one_trip_is_its_body():
    def once(x, y):
        return lax.fori_loop(4, 5, lambda i, pair: (pair[1] * i, pair[0]), (x + 1, y), unroll=False)

    check(once, lambda x, y: (4 * y, x + 1), *normal(2, 3000))
    assert not has_loop_of_kernels(once, *normal(2, 3000))


def test_padded_and_joined_arrays_are_transposed_in_tiles():
    def rearrange(xp, x, y):
        joined = xp.concatenate([x, xp.pad(x[::-1, 5:], ((0, 0), (2, 3)))], 1)
        return joined.T + xp.pad(y.T, ((1, 0), (0, 4))) * xp.pad(y[:, :70], ((40, 3), (1, 0)))[:1]

    args = normal(71, 45), normal(67, 89)
    check(lambda *x: rearrange(jnp, *x), lambda *x: rearrange(np, *x), *args)
    assert ": transpose" in str(plait.explain(lambda *x: rearrange(jnp, *x), *args))
