"""Attention is one kernel however it is written. Programs take the array module, so that NumPy in
f64 can be their oracle."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import check, in_fresh_process, normal, on_plait

import plait

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def softmax(m, x, axis=-1):
    if m is jnp:
        return jax.nn.softmax(x, axis)
    grown = np.exp(x - x.max(axis, keepdims=True))
    return grown / grown.sum(axis, keepdims=True)


def scores(q, k):
    return q @ k.swapaxes(-1, -2) * q.shape[-1] ** -0.5


def distance(m, q, k):
    return m.arange(q.shape[-2])[:, None] - m.arange(k.shape[-2])


def plain(m, q, k, v):
    return softmax(m, scores(q, k)) @ v


def causal(m, q, k, v):
    seen = m.tril(m.ones((q.shape[-2], k.shape[-2]), bool))
    return softmax(m, m.where(seen, scores(q, k), -1e30)) @ v


def heads_inside(m, q, k, v):
    q, k, v = (x.swapaxes(0, 1) for x in (q, k, v))
    products = m.einsum("qhd,khd->hqk", q / 4, k)
    return m.einsum("hqk,khd->qhd", softmax(m, products), v)


def keys_first(m, q, k, v):
    return v.swapaxes(1, 2) @ softmax(m, scores(k, q), 1)


def divided_after(m, q, k, v):
    products = scores(q, k) + m.where(distance(m, q, k) >= 0, 0, -m.inf)
    top = products.max(-1, keepdims=True)
    grown = m.exp(products - top)
    total = grown.sum(-1, keepdims=True)
    return grown @ v / total, top + m.log(total)


def capped_alibi_window(m, q, k, v):
    apart, slopes = distance(m, q, k), 0.5 ** m.arange(1.0, len(q) + 1)[:, None, None]
    products = 5 * m.tanh(scores(q, k) / 5) - slopes * abs(apart)
    return softmax(m, m.where(abs(apart) < 30, products, -m.inf)) @ v


def subtracted_mask(m, q, k, v):
    return softmax(m, scores(q, k) - 1e9 * (distance(m, q, k) < 0)) @ v


def rotary(m, q, k, v):
    def turned(x):
        low, high = m.split(x, 2, -1)
        return 0.6 * x + 0.8 * m.concatenate([-high, low], -1)

    return causal(m, turned(q), turned(k), v)


def with_weights(m, q, k, v):
    weights = softmax(m, m.where(distance(m, q, k) >= 0, scores(q, k), -m.inf))
    return weights @ v, weights


def operands(heads=3, rows=101, keys=203, depth=24, columns=20):
    return (
        normal(heads, rows, depth),
        normal(1, heads, keys, depth)[0],
        normal(heads, keys, columns),
    )


def fused(fn, *args):
    return plait.explain(fn, *args).text.count(": attention,")


def check_fused(program, *args, **options):
    assert fused(functools.partial(program, jnp), *args) == 1
    check(functools.partial(program, jnp), functools.partial(program, np), *args, **options)


@pytest.mark.parametrize(
    "program",
    [
        plain,
        causal,
        heads_inside,
        keys_first,
        divided_after,
        capped_alibi_window,
        subtracted_mask,
        rotary,
        with_weights,
    ],
)
def test_spellings(program):
    check_fused(program, *operands(), tolerance=2e-5)


@pytest.mark.parametrize(
    "sizes", [(1, 300, 300, 16, 16), (70, 7, 33, 5, 4), (2, 24, 64, 256, 8), (2, 3, 20_000, 8, 8)]
)
def test_shapes(sizes):
    check_fused(causal, *operands(*sizes))


@pytest.mark.parametrize(("dtype", "tolerance"), [("float16", 4e-3), ("bfloat16", 4e-2)])
def test_narrow_floats(dtype, tolerance):
    narrow = [np.asarray(jnp.asarray(x, dtype)) for x in operands()]
    program = functools.partial(with_weights, jnp)
    assert fused(program, *narrow) == 1
    want = with_weights(np, *(x.astype(np.float64) for x in narrow))[0]
    got = on_plait(program, *narrow)[0].astype(np.float64)
    np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance)


def test_f64():
    with jax.enable_x64():
        check_fused(causal, *(x.astype(np.float64) for x in operands()), tolerance=1e-13)


def test_jax_nn_with_groups_window_bias_and_lengths():
    q, (k, v), bias = normal(2, 150, 6, 16), normal(2, 2, 150, 2, 16), normal(1, 6, 150, 150)
    lengths = np.int32([150, 40])

    def program(q, k, v, bias, lengths):
        options = {"is_causal": True, "local_window_size": (20, 0)}
        return jax.nn.dot_product_attention(q, k, v, bias, key_value_seq_lengths=lengths, **options)

    def oracle(q, k, v, bias, lengths):
        q, k, v = (x.repeat(6 // x.shape[2], 2).swapaxes(1, 2) for x in (q, k, v))
        apart = distance(np, q, k)
        seen = (apart >= 0) & (apart <= 20) & (np.arange(150) < lengths[:, None, None, None])
        return (softmax(np, np.where(seen, scores(q, k) + bias, -1e38)) @ v).swapaxes(1, 2)

    assert fused(program, q, k, v, bias, lengths) == 1
    check(program, oracle, q, k, v, bias, lengths)


@pytest.mark.parametrize("rows", [1, 4])
def test_decoding_from_a_cache(rows):
    def program(m, q, k, v, last):
        return softmax(m, m.where(m.arange(k.shape[1]) <= last, scores(q, k), -1e30)) @ v

    for last in (0, 70, 299):
        check_fused(program, *operands(4, rows, 300, 32, 32), np.int32(last))


def selecting(m, q, k, v, seen, fill):
    return softmax(m, m.where(seen, scores(q, k), fill)) @ v


def adding(m, q, k, v, seen, fill):
    return softmax(m, scores(q, k) + m.where(seen, 0, fill)) @ v


def without_maximum(m, q, k, v, seen, fill):
    grown = m.exp(m.where(seen, scores(q, k), fill))
    return grown / grown.sum(-1, keepdims=True) @ v


def sparse_mask():
    """Whole strips of rows see nothing, one row among others sees nothing, and some see one key."""
    seen = np.zeros((101, 203), bool)
    seen[50:, 90:120] = True
    seen[60] = False
    seen[99, 202] = True
    return seen


def check_with_nans(program, *args):
    want = program(np, *(x.astype(np.float64) if x.dtype.kind == "f" else x for x in args))
    got = on_plait(functools.partial(program, jnp), *args)
    np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-5)
    return got


@pytest.mark.parametrize("program", [selecting, adding, without_maximum])
def test_rows_with_no_keys(program):
    for fill in (-1e35, -np.inf):
        got = check_with_nans(program, *operands(), sparse_mask(), np.float32(fill))
        assert np.isnan(got[:, :50]).all() == (np.isinf(fill) or program is without_maximum)


def test_a_mild_mask_hides_nothing():
    for program in (selecting, adding):
        check_with_nans(program, *operands(), sparse_mask(), np.float32(-3))


def test_infinities_and_nans_that_are_seen():
    q, k, v = operands()
    q[0, 55, 3], k[1, 100, 0], v[2, 91, 5], k[2, 202, 1] = np.nan, np.inf, np.inf, np.nan
    got = check_with_nans(selecting, q, k, v, sparse_mask(), np.float32(-1e30))
    assert np.isnan(got[0, 55]).all()
    assert np.isfinite(got[0, 56]).all()


def nan_behind_the_mask():
    q, k, v = operands()
    v[:, -1] = np.nan
    program = functools.partial(causal, jnp)
    return fused(program, q, k, v), np.isnan(on_plait(program, q, k, v)).mean()


def test_masked_blocks_are_skipped_unless_switched_off():
    assert nan_behind_the_mask() == (1, 0)
    assert in_fresh_process(nan_behind_the_mask, PLAIT_ATTENTION="unfused") == (0, 1)


def test_gradients():
    def program(q, k, v, cotangent):
        return jax.vjp(functools.partial(causal, jnp), q, k, v)[1](cotangent)

    def oracle(q, k, v, cotangent):
        weights = with_weights(np, q, k, v)[1]
        pulled = cotangent @ v.swapaxes(1, 2)
        slopes = weights * (pulled - (weights * pulled).sum(-1, keepdims=True)) * 24**-0.5
        return slopes @ k, slopes.swapaxes(1, 2) @ q, weights.swapaxes(1, 2) @ cotangent

    args = (*operands(), normal(3, 101, 20))
    assert fused(program, *args) >= 1
    check(program, oracle, *args, tolerance=2e-5)


def test_values_that_depend_on_the_scores():
    def program(m, q, k, v):
        weights = softmax(m, scores(q, k))
        return weights @ (v * weights.sum(1)[..., None])

    check(functools.partial(program, jnp), functools.partial(program, np), *operands())


def layers_under_one_mask(m, q, k, v):
    apart = distance(m, q, k)
    seen = ((apart >= 0) & (apart < 512)).astype(q.dtype)
    return jax.lax.scan(lambda x, _: (selecting(m, x, k, v, seen > 0, -1e9), None), q, length=3)[0]


@pytest.mark.parametrize("program", [causal, capped_alibi_window, layers_under_one_mask])
def test_memory_is_linear_in_length(program):
    def peak(length):
        x = jax.ShapeDtypeStruct((4, length, 64), np.float32)
        return plait.explain(functools.partial(program, jnp), x, x, x).peak_bytes

    assert peak(8192) <= min(2 * peak(4096), 8 * 4 * 8192 * 64 * 4)
