"""Python code called from inside programs, and the debugging tools that are built on it."""

import concurrent.futures
import faulthandler
import gc
import threading
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import checkify, io_callback
from support import check, in_fresh_process, normal, on_plait


@pytest.fixture(autouse=True)
def no_hang():
    faulthandler.dump_traceback_later(120, exit=True)
    yield
    faulthandler.cancel_dump_traceback_later()


def on_host(function, x):
    return jax.pure_callback(function, jax.typeof(x), x, vmap_method="sequential")


def test_pure_callback_between_kernels():
    check(lambda x: on_host(np.sin, x.T * 2) + 1, lambda x: np.sin(x.T * 2) + 1, normal(3, 50))


def test_pure_callback_under_vmap():
    check(jax.vmap(lambda x: on_host(np.cumsum, x)), lambda x: x.cumsum(1), normal(4, 5))


def test_every_kind_of_array_makes_the_round_trip():
    kinds = [bool, jnp.int4, np.uint16, jnp.float8_e4m3fn, jnp.bfloat16, np.float64, np.complex64]
    arrays = [np.arange(-3, 3).astype(kind) for kind in kinds]
    arrays += [np.zeros((0, 2), np.float32), np.array(7, np.int64)]
    with jax.enable_x64():
        results = on_plait(lambda *xs: jax.pure_callback(lambda *ys: ys, xs, *xs), *arrays)
    for got, want in zip(results, arrays, strict=True):
        np.testing.assert_array_equal(got, want, strict=True)


def test_debug_print(capsys):
    jax.jit(lambda x: jax.debug.print("{} and {y}", x, y=x.sum()))(np.arange(3))
    jax.effects_barrier()
    assert capsys.readouterr().out == "[0 1 2] and 3\n"


def ordered_effects():
    seen = []

    def note(name, x):
        io_callback(lambda value: seen.append((name, int(value))), None, x, ordered=True)

    def step(total, x):
        note("step", x)
        jax.lax.cond(x % 2 == 1, lambda: note("odd", total), lambda: None)
        return total + x, None

    run = jax.jit(lambda xs: note("total", jax.lax.scan(step, 0, xs)[0]))
    run(np.array([1, 2, 3]))
    run(np.array([4, 6, 8]))
    jax.effects_barrier()
    return seen


@pytest.mark.parametrize("engine", ["compiled", "reference"])
def test_ordered_effects_in_loops_and_branches(engine):
    if engine == "compiled":
        seen = ordered_effects()
    else:
        seen = in_fresh_process(ordered_effects, PLAIT_ENGINE=engine)
    assert seen == [
        *[("step", 1), ("odd", 0), ("step", 2), ("step", 3), ("odd", 3), ("total", 6)],
        *[("step", 4), ("step", 6), ("step", 8), ("total", 18)],
    ]


def test_a_callback_may_keep_its_arguments():
    kept = []
    keep = jax.jit(jax.vmap(lambda x: io_callback(kept.append, None, x + 1)))
    keep(np.arange(64).reshape(2, 32))
    jax.effects_barrier()
    np.testing.assert_array_equal(kept, np.arange(1, 65).reshape(2, 32))


def test_an_exception_reaches_the_caller():
    def picky(x):
        if x < 0:
            raise KeyError("no negatives")
        return x

    run = jax.jit(lambda x: on_host(picky, x) + 1)
    with pytest.raises(jax.errors.JaxRuntimeError, match="KeyError: 'no negatives'"):
        run(-1.0).block_until_ready()
    assert run(1.0) == 2


def test_a_result_of_the_wrong_shape_is_an_error():
    with pytest.raises(jax.errors.JaxRuntimeError, match="Incorrect output shape"):
        on_plait(lambda x: on_host(np.sum, x), normal(3))


def to_plait(x):
    return jax.device_put(np.asarray(x), jax.devices("plait")[0])


def test_callbacks_may_run_programs_that_call_back():
    @jax.jit
    def factorial(n):
        return n * on_host(lambda k: factorial(to_plait(k)) if k else np.int32(1), n - 1)

    assert factorial(to_plait(np.int32(5))) == 120


def test_a_callback_may_wait_for_a_thread_that_runs_programs():
    def work(x):
        return np.asarray(jax.lax.fori_loop(0, 3, lambda _, y: y + on_host(abs, y), to_plait(x)))

    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        check(
            lambda x: on_host(lambda y: pool.submit(work, y).result(), x),
            lambda x: np.where(x > 0, 8 * x, 0),
            normal(9),
        )


def test_a_callback_may_run_programs_behind_a_full_queue():
    step = jax.jit(lambda x: on_host(lambda y: jnp.add(to_plait(y), 1), x))
    x = jnp.int32(0)
    for _ in range(300):
        x = step(x)
    assert x == 300


def test_donation_waits_for_a_run_that_is_calling_back():
    go = threading.Event()
    x = jnp.asarray(normal(100))
    reader = jax.jit(lambda x: x + on_host(lambda y: go.wait() * np.zeros_like(y), x))(x)
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        writer = pool.submit(jax.jit(lambda x: -x, donate_argnums=0), x).result()
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        assert pool.submit(lambda: int(jnp.arange(4).sum())).result() == 6  # this may overtake
    go.set()
    np.testing.assert_array_equal(reader, normal(100))
    np.testing.assert_array_equal(writer, -normal(100))


def test_a_threads_own_runs_stay_in_order():
    go = threading.Event()
    increment = jax.jit(lambda x: x + 1).lower(0).compile()
    jax.jit(lambda: io_callback(lambda: go.wait() and None, None))()
    later = increment(0)
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        assert pool.submit(lambda: int(increment(1))).result() == 2
    is_early = later.is_ready()
    go.set()
    assert not is_early and later == 1


def test_many_threads_may_call_back_at_once():
    go = threading.Event()
    run = jax.jit(lambda x: on_host(lambda y: go.wait() + y, x)).lower(0).compile()
    results = {}
    for number in range(50):
        thread = threading.Thread(target=lambda n: results.update({n: run(n)}), args=[number])
        thread.start()
        thread.join()
    go.set()
    assert [int(result) for result in results.values()] == list(range(1, 51))


def test_a_callback_may_donate_what_its_own_run_reads():
    x = jnp.asarray(normal(100))
    negate = jax.jit(lambda x: -x, donate_argnums=0)
    result = jax.jit(lambda y: y - on_host(lambda _: negate(x), y))(x)
    np.testing.assert_array_equal(result, 2 * normal(100))


def test_a_callback_lives_as_long_as_its_run_and_no_longer():
    go = threading.Event()

    class Wait:
        def __call__(self, x):
            return go.wait() + x

    def start(wait):
        return jax.jit(lambda x: on_host(wait, on_host(wait, x)))(1), weakref.ref(wait)

    result, reference = start(Wait())
    jax.clear_caches()
    gc.collect()
    go.set()
    assert result == 3
    jax.effects_barrier()
    on_plait(lambda x: on_host(np.negative, x), 1)
    gc.collect()
    assert reference() is None


def test_checkify():
    def guarded(x, at):
        checkify.check(x[0] > 0, "{} is not positive", x[0])
        return x[at]

    run = jax.jit(checkify.checkify(guarded, checkify.user_checks | checkify.index_checks))
    assert run(np.ones(3), 1)[0].get() is None
    assert "-1.0 is not positive" in run(-np.ones(3), 1)[0].get()
    assert "out-of-bounds" in run(np.ones(3), 5)[0].get()


def test_debug_nans():
    with jax.debug_nans(), pytest.raises(FloatingPointError, match="log"):
        jax.jit(lambda x: jnp.log(x - 2))(np.ones(3))


def test_remat_repeats_a_callback():
    seen = []

    @jax.checkpoint
    def layer(x):
        jax.debug.callback(seen.append, x)
        return jnp.sin(x).sum()

    check(jax.grad(layer), np.cos, normal(4))
    jax.effects_barrier()
    assert len(seen) == 2


def test_tokens_as_arguments_and_results():
    run = jax.jit(lambda token, x: (jax.lax.after_all(token, jax.lax.create_token()), x + 1))
    token, x = run(jax.lax.create_token(), 1)
    token, x = run(token, x)
    token.block_until_ready()
    assert x == 3


def leave_callbacks_running():
    def dawdle(_, x):
        return on_host(lambda y: y + 1, x)

    run = jax.jit(lambda x: jax.lax.fori_loop(0, 300, dawdle, x))
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        globals()["pending"] = pool.submit(lambda: run(run(0))).result()
    return "left"


def test_the_process_may_end_while_callbacks_are_due():
    assert in_fresh_process(leave_callbacks_running) == "left"
