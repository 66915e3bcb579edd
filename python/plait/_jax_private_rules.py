"""The uses of JAX's private API that lowering for a platform of our own needs."""

import functools
from typing import Any

import jax
import numpy as np

from plait._jax_versions import setting_up

# Where there is a rule for all platforms, the CPU's is better only if it calls LAPACK. Its others
# work around XLA, or undo what suits a fusing compiler, as a loop over threefry's rounds does.
_PREFER_CPU_RULE = {
    "cholesky",
    "geqrf",
    "householder_product",
    "lu",
    "ormqr",
    "svd",
    "triangular_solve",
    "tridiagonal_solve",
}


def add_rules(platform: str) -> None:
    for feature, add in {
        "the CPU's lowering rules": _borrow_cpu_rules,
        "the CPU's branch of lax.platform_dependent": _take_cpu_branches,
        "lax.approx_max_k": _add_approx_top_k,
        "lax.fma": _add_multiply_adds,
    }.items():
        with setting_up(feature):
            add(platform)


class _Rules(dict[Any, Any]):
    """Plait's own rules, and behind them the CPU's, whenever a library comes to register those."""

    def __init__(self, own: Any, cpus: Any, common: Any) -> None:
        super().__init__(own)
        self._cpus, self._common = cpus, common

    def __contains__(self, primitive: Any) -> bool:
        return super().__contains__(primitive) or (
            primitive in self._cpus
            and (primitive.name in _PREFER_CPU_RULE or primitive not in self._common)
        )

    def __missing__(self, primitive: Any) -> Any:
        return self._cpus[primitive]

    def get(self, primitive: Any, default: Any = None) -> Any:
        return self[primitive] if primitive in self else default  # noqa: SIM401


def _borrow_cpu_rules(platform: str) -> None:
    from jax._src.interpreters import mlir

    tables = mlir._platform_specific_lowerings
    tables[platform] = _Rules(tables[platform], tables["cpu"], mlir._lowerings)


def _take_cpu_branches(platform: str) -> None:
    """`lax.platform_dependent` gives Plait the CPU's branch, unless it has one of its own."""
    from jax._src.interpreters import mlir
    from jax._src.lax.control_flow import conditionals

    def lower_beside_cpu(rule: Any, parameter: str, /, *args: Any, **params: Any) -> Any:
        branches = params.get(parameter)  # the platforms of each, or None for the default
        if branches and not any(platform in (names or ()) for names in branches):
            params[parameter] = tuple(
                (*names, platform) if "cpu" in (names or ()) else names for names in branches
            )
        return rule(*args, **params)

    entries = {}  # both or neither, since the two must agree on the branch
    for primitive, parameter in [
        (conditionals.platform_index_p, "platforms"),
        (conditionals.cond_p, "branches_platforms"),
    ]:
        common = mlir._lowerings[primitive]
        rule = functools.partial(lower_beside_cpu, common.rule, parameter)
        entries[primitive] = mlir.LoweringRuleEntry(rule, common.inline)
    mlir._platform_specific_lowerings[platform].update(entries)


def _add_approx_top_k(platform: str) -> None:
    """The exact answer, which meets any recall target."""
    from jax._src.interpreters import mlir
    from jax._src.lax import ann

    def lower(
        context: Any, operand: Any, *, reduction_dimension: int, is_max_k: bool, **_: Any
    ) -> Any:
        count = context.avals_out[0].shape[reduction_dimension]

        def top_k(values: Any) -> Any:
            signed = values if is_max_k else -values
            best, places = jax.lax.top_k(signed, count, axis=reduction_dimension)
            return best if is_max_k else -best, places

        return mlir.lower_fun(top_k)(context, operand)

    mlir.register_lowering(ann.approx_top_k_p, lower, platform)


def _add_multiply_adds(platform: str) -> None:
    """JAX's own rules give `stablehlo.fma`, which is newer than the version that Plait asks for."""
    if not hasattr(jax.lax, "fma"):
        return
    from jax._src.interpreters import mlir
    from jax._src.lax import lax

    private: Any = lax  # the oldest tested JAX has none of these names

    def fused(*operands: Any) -> Any:
        """The reader turns this call back into the operation."""
        types = [operands[0].type]
        return mlir.custom_call("stablehlo.fma", result_types=types, operands=operands).result

    def perhaps_fused(a: Any, b: Any, c: Any) -> Any:
        """Left to the compiler, which fuses where the device can."""
        wide = a.dtype if a.dtype.itemsize >= 4 else np.float32
        return (a.astype(wide) * b.astype(wide) + c.astype(wide)).astype(a.dtype)

    mlir.register_lowering(private.fmuladd_p, mlir.lower_fun(perhaps_fused, False), platform)
    mlir.register_lowering(
        private.fma_p, functools.partial(private._nary_lower_hlo, fused), platform
    )
