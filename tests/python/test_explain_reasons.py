"""`explain` says why each value passes through memory, and its advice removes the cause."""

import functools
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from explained import ROOT, all_steps, details, shaped
from jax import lax
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P
from test_sharding import devices

M, HEADS = shaped(256, 256), shaped(4, 256, 32)


def costly(x):
    return jnp.sin(jnp.exp(x))


def softmax(x, axis=-1):
    return jax.nn.softmax(x, axis)


def attend(q, extra=lambda shares: ()):
    shares = softmax(q @ q.mT)
    return shares @ q, extra(shares)


def attend_with_detour(q):
    scores = q @ q.mT
    return softmax(scores + jnp.sort(scores)) @ q


def attend_by_columns(q):
    shares = softmax(q @ q.mT, 1)
    return shares.mT @ q, shares


def on_devices(fn):
    mesh = Mesh(np.array(devices()[:2]), "x")
    return jax.shard_map(fn, mesh=mesh, in_specs=P(), out_specs=P(), check_vma=False)


def send_and_use(x):
    chunks = (x @ x + 1).reshape(256, 2, 128).swapaxes(0, 1)
    return lax.all_to_all(chunks, "x", 0, 0), jnp.tanh(chunks)


def residual(x):
    y = costly(x)
    return y + jnp.cumsum(y, 1)


def cross(x):
    rows = x.sum(1, keepdims=True)
    return (x * rows).sum(0) * 2 + rows[:, 0]


def long_chain(x):
    for _ in range(450):
        x = lax.abs(lax.neg(x) - x)
    return x


def many_producers(*arrays):
    return sum(x.sum(1) for x in arrays)


def far_apart(x):
    first = y = costly(x)
    for _ in range(300):
        y = lax.dynamic_update_slice(y + 1, y[:1], (1, 0)) if _ else jnp.cumsum(x, 1)
    return first, y + first


# A function that the reason stops, its arguments, and sometimes one that follows the advice.
CASES = {
    "product": (lambda x: softmax(x) @ x, [M], lambda x: costly(x @ x)),
    "scan": (lambda x: costly(jnp.cumsum(x, 1)), [M], lambda x: jnp.cumsum(x * 2, 1)),
    "update": (
        lambda x: costly(x).at[3].set(1) * 2,
        [M],
        lambda x: jnp.where(jnp.arange(256)[:, None] == 3, 1, costly(x)) * 2,
    ),
    "sort": (lambda x: jnp.sort(costly(x))[:, -1], [M], lambda x: costly(x).max(1)),
    "linalg": (lambda x: jnp.linalg.cholesky(x), [shaped(64, 4, 4)], None),
    "control": (
        lambda x, p: lax.cond(p, jnp.sin, jnp.cos, x) * 2,
        [M, shaped(dtype=bool)],
        lambda x, p: jnp.where(p, jnp.sin(x), jnp.cos(x)) * 2,
    ),
    "carried": (
        lambda x: lax.fori_loop(0, 3, lambda _, x: costly(x), x),
        [M],
        lambda x: lax.fori_loop(0, 3, lambda _, x: costly(x), x, unroll=True),
    ),
    "collective": (lambda x: on_devices(lambda x: lax.psum(costly(x), "x"))(x), [M], None),
    "evaluator": (lambda x: jnp.fft.rfft(costly(x)), [M], None),
    "attention": (lambda q: costly(attend(q)[0]), [HEADS], None),
    "attention_stores": (attend_by_columns, [HEADS], lambda q: attend(q, lambda shares: shares)),
    "attention_cycle": (attend_with_detour, [HEADS], attend),
    "two_products": (
        lambda x, y: x @ x + y @ y,
        [M, M],
        lambda x, y: jnp.hstack([x, y]) @ jnp.vstack([x, y]),
    ),
    "epilogue": (lambda x: softmax(x @ x), [M], None),
    "shapes": (lambda x: x.sum(1)[:100] * 2, [M], lambda x: x[:100].sum(1) * 2),
    "axes": (
        lambda x: (x - x.max(1, keepdims=True)).sum(2),
        [shaped(32, 32, 32)],
        lambda x: (x - x.max(2, keepdims=True)).sum(2),
    ),
    "positions": (lambda x: (y := costly(costly(x))) + y.T, [M], None),
    "rows": (lambda x: x - x.sum(1), [M], lambda x: x - x.sum(1, keepdims=True)),
    "columns": (cross, [M], None),
    "dispatch": (lambda x: on_devices(send_and_use)(x), [M], None),
    "few_rows": (
        lambda x: softmax(x.reshape(2, -1)),
        [shaped(1 << 18)],
        lambda x: softmax(x.reshape(4, -1)),
    ),
    "long_rows": (lambda x: softmax(x, 0), [shaped(2048, 2048)], lambda x: softmax(x, 1)),
    "cycle": (residual, [M], None),
    "size": (long_chain, [M], None),
    "candidates": (many_producers, [shaped(64, 8 + n) for n in range(26)], None),
    "search": (far_apart, [shaped(16, 16)], None),
}


def cuts(report):
    return [read for step in all_steps(report) for read in step["reads"] if "reason" in read]


@pytest.mark.parametrize("reason", CASES)
def test_each_reason_is_given_where_it_holds(reason):
    stopped, arguments, advised = CASES[reason]
    report = details(stopped, *arguments)
    assert reason in {read["reason"] for read in cuts(report)}
    assert all("$" not in read["not_fused"] for read in cuts(report))
    if advised:
        assert {read["reason"] for read in cuts(details(advised, *arguments))} <= {"launches"}


def test_a_library_product_keeps_its_epilogue_out():
    large = shaped(1024, 1024)
    (cut,) = cuts(details(lambda x: jnp.tanh(x @ x), large, device="cuda"))
    assert cut["reason"] == "library"
    assert not cuts(details(lambda x: jnp.maximum(x @ x + x, 0), large, device="cuda"))
    (cut,) = cuts(details(lambda x: jnp.tanh((x @ x).reshape(-1)), large, device="cuda"))
    assert cut["reason"] == "library"
    (cut,) = cuts(details(lambda x: (x + 1) @ x, large, device="cuda"))
    assert "reads only strided matrices" in cut["not_recomputed"]


def test_these_are_the_reasons_of_the_fuser():
    table = (ROOT / "src/explain/reasons.c").read_text()
    keys = set(re.findall(r'\[REFUSED_\w+\] =\s*{"(\w+)"', table))
    # No program is known in which an alias is itself the cause.
    assert keys - {"alias"} == {*CASES, "library"}


def test_reasons_name_their_operations_and_numbers():
    def normalize(x):
        total = x.sum()
        return x / total

    line = normalize.__code__.co_firstlineno + 1
    (cut,) = (read for read in cuts(details(normalize, shaped(1 << 18))) if "type" in read)
    assert f"the reduce at test_explain_reasons.py:{line} has only 1, of 262144" in cut["not_fused"]


@pytest.mark.parametrize(
    "fn, words",
    [
        (lambda x: (y := costly(x), jnp.cumsum(y, 1)), "the function returns it"),
        (lambda x: (jnp.sort(y := costly(x)), jnp.cumsum(y, 1)), "the sort at "),
        (lambda x: jnp.cumsum((y := costly(costly(x))) + y.T + y[::-1], 1), "about 3 times"),
        (long_chain, "too long to write out again"),
        (lambda x: x.at[0].set(x[1] * 2), "the array that the .* overwrites"),
    ],
)
def test_it_says_why_a_value_is_not_recomputed(fn, words):
    assert any(re.search(words, read.get("not_recomputed", "")) for read in cuts(details(fn, M)))


def test_a_copy_says_why_it_is_made():
    def why(fn, **options):
        steps = all_steps(details(jax.jit(fn, **options), M))
        return " ".join(step["copy_reason"] for step in steps if step["kind"] == "copy")

    repeat = functools.partial(lax.fori_loop, 0, 3, lambda _, x: x @ x)
    assert "donate_argnums" in why(lambda x: x.at[3].set(1))
    assert "donate_argnums" in why(repeat)
    assert not why(lambda x: x.at[3].set(1), donate_argnums=0)
    assert "old value is still needed" in why(lambda x: ((y := x @ x).at[3].set(1), y))
    assert "first value is still needed" in why(lambda x: (repeat(y := x @ x), y))
    assert "a buffer of its own" in why(lambda x: (y := x @ x, y))
