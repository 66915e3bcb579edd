"""The least time that a program could take here, by its traffic and its contractions."""

import math
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from jax.extend import core


def contraction_flops(jaxpr: Any) -> float:
    """In f32 terms. A `while` counts once, since its trips are unknown."""
    total = 0.0
    for equation in jaxpr.eqns:
        name, params = equation.primitive.name, equation.params
        if name in ("dot_general", "conv_general_dilated"):
            right, result = equation.invars[1].aval, equation.outvars[0].aval
            if name == "dot_general":
                depth = math.prod(right.shape[d] for d in params["dimension_numbers"][0][1])
            else:
                features = right.shape[params["dimension_numbers"].rhs_spec[0]]
                depth = right.size / features / math.prod(params["lhs_dilation"])
            total += 2 * depth * result.size * max(result.dtype.itemsize / 4, 1)
        inner = [contraction_flops(part) for part in core.jaxprs_in_params(params)]
        total += params.get("length", 1) * (min(inner) if name == "cond" else sum(inner))
    return total


def floors(flops: list[float], traffic: list[int]) -> list[float]:
    """Seconds for each program: its arguments and results once, or its multiply-adds at peak."""
    sizes = [2 ** round(math.log2(max(count, 1))) for count in traffic]
    distinct = sorted(set(sizes))
    with tempfile.TemporaryDirectory() as folder:
        program, source = Path(folder, "ceilings"), Path(__file__).with_name("ceilings.c")
        flags = ["-O2", "-march=native", "-ffp-contract=fast", "-D_GNU_SOURCE", "-pthread"]
        subprocess.run(["cc", *flags, "-o", str(program), str(source)], check=True)
        output = subprocess.check_output([str(program), *map(str, distinct)], text=True)
    peak, *rates = map(float, output.split())
    bandwidth = dict(zip(distinct, rates, strict=True))
    return [
        max(f / peak, t / bandwidth[size]) for f, t, size in zip(flops, traffic, sizes, strict=True)
    ]
