"""Products through cuBLASLt. No two extents are equal, so that a mix-up cannot go unseen."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from emitted import source_of
from jax import lax
from support import check, in_fresh_process, normal, on_plait

import plait

M, K, N = 70, 300, 52


def layer(xp, a, b, bias, addend):
    return xp.maximum(a @ b + bias + addend, 0)


def attention_scores(xp, q, k):
    return xp.einsum("bqhd,bkhd->bhqk", q, k)


# How many kernels it takes beside the library's, a function of jax.numpy or NumPy, and shapes.
CASES = {
    "plain": (0, lambda xp, a, b: a @ b, (M, K), (K, N)),
    "left transposed": (0, lambda xp, a, b: a.T @ b, (K, M), (K, N)),
    "right transposed": (0, lambda xp, a, b: a @ b.T, (M, K), (N, K)),
    "both transposed": (0, lambda xp, a, b: a.T @ b.T, (K, M), (N, K)),
    "misaligned": (0, lambda xp, a, b: a[1:, 1:-2] @ b[2:, 3:], (M + 1, K + 3), (K + 2, N + 3)),
    "batched": (0, lambda xp, a, b: a @ b, (3, M, K), (3, K, N)),
    "bias": (0, lambda xp, a, b, c: a @ b + c, (M, K), (K, N), (N,)),
    "relu": (0, lambda xp, a, b: xp.maximum(a @ b, 0), (M, K), (K, N)),
    "bias, addend and relu": (0, layer, (M, K), (K, N), (N,), (M, N)),
    "other epilogue": (1, lambda xp, a, b, c: xp.tanh(a @ b / 9 + c), (M, K), (K, N), (N,)),
    "bias by row": (1, lambda xp, a, b, c: a @ b + c, (M, K), (K, N), (M, 1)),
    "computed operand": (1, lambda xp, a, b: (a * a) @ b, (M, K), (K, N)),
    "heads": (2, attention_scores, (2, M, 3, 64), (2, N, 3, 64)),
}


@pytest.mark.parametrize("case", CASES)
def test_each_layout_and_epilogue(case, expect_calls):
    kernels, fn, *shapes = CASES[case]
    args = [normal(*shape) + at for at, shape in enumerate(shapes)]
    with jax.default_matmul_precision("highest"):
        expect_calls(
            {"cuLaunchKernel": kernels, "cublasLtMatmul": 1},
            lambda: check(lambda *xs: fn(jnp, *xs), lambda *xs: fn(np, *xs), *args, tolerance=1e-4),
        )


def test_a_small_product_is_generated(expect_calls):
    expect_calls(
        {"cublasLtMatmul": 0}, check, jnp.matmul, np.matmul, normal(20, 30), normal(30, 40)
    )


def error_of(fn, dtype=np.float32):
    a, b = normal(128, 512).astype(dtype), normal(512, 64).astype(dtype)
    exact = a.astype(float) @ b.astype(float)
    return np.linalg.norm(on_plait(fn, a, b).astype(float) - exact) / np.linalg.norm(exact)


@pytest.mark.parametrize(
    ("precision", "may_round"),
    [("default", True), ("high", True), ("highest", False), ("F32_F32_F32", False)],
)
def test_precision_decides_whether_operands_are_rounded(precision, may_round, request):
    error = error_of(lambda a, b: jnp.matmul(a, b, precision=precision))
    assert error < (1e-3 if may_round else 1e-6)
    # The real library is free not to round.
    assert error > 1e-5 or not may_round or request.config.getoption("gpu")


@pytest.mark.parametrize(("dtype", "rounding"), [(np.float16, 2.2e-4), (jnp.bfloat16, 1.75e-3)])
def test_halves_are_summed_in_f32_and_rounded_once(dtype, rounding, expect_calls):
    def widened(a, b):
        return lax.dot(a, b, preferred_element_type=np.float32)

    assert expect_calls({"cuLaunchKernel": 0}, error_of, jnp.matmul, dtype) < rounding
    assert expect_calls({"cuLaunchKernel": 0}, error_of, widened, dtype) < 1e-5


def test_f64(expect_calls):
    with jax.enable_x64():
        assert expect_calls({"cuLaunchKernel": 0}, error_of, jnp.matmul, np.float64) < 1e-14


def test_relu_keeps_nan():
    a = normal(M, K)
    a[3, 5] = np.nan
    result = on_plait(lambda a, b: jnp.maximum(a @ b, 0), a, normal(K, N))
    np.testing.assert_array_equal(np.isnan(result).sum(1), N * (np.arange(M) == 3))


def test_equal_products_share_one_plan(expect_calls):
    def chain(x, weights):
        for w in weights:
            x = x @ w
        return x

    args = normal(77, 131), list(normal(5, 131, 131))
    expect_calls({"cublasLtMatmulAlgoGetHeuristic": 1}, on_plait, chain, *args)
    report = plait.explain(chain, *args)
    assert (report.matmul_sites, report.matmul_plans) == (5, 1)


def test_the_command_explains_the_same_steps_with_no_device():
    assert "__global__" not in source_of(jnp.matmul, normal(M, K), normal(K, N))


def multiply_once():
    with jax.default_matmul_precision("highest"):
        check(jnp.matmul, np.matmul, normal(M, K), normal(K, N), tolerance=1e-4)


@pytest.mark.slow_on_the_double
def test_autotuning_stores_its_choice(tmp_path):
    in_fresh_process(multiply_once, PLAIT_AUTOTUNE="1", PLAIT_CACHE_DIR=str(tmp_path))
    (record,) = tmp_path.glob("matmul-plans-*/*.txt")
    assert "library cuBLASLt" in record.read_text()
