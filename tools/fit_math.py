"""Derives the constants and polynomials of src/math/, and prints src/math/fitted.inc.

    python tools/fit_math.py > src/math/fitted.inc

Each polynomial minimises its greatest weighted error, by the Remez exchange in 90-digit decimals.
Coefficients are rounded from the lowest up, and the rest are fitted again after each, where that
makes up for the rounding.
"""

import functools
import itertools
import math
import struct
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal, getcontext, localcontext

getcontext().prec = 90
GRID_POINTS = 500
ONE = Decimal(1)
LN2 = Decimal(2).ln()

Function = Callable[[Decimal], Decimal]


def series(term: Decimal, ratio: Callable[[int], Decimal]) -> Decimal:
    """Sums from `term`; ratio(k) is term k over the one before it."""
    total = Decimal(0)
    for k in itertools.count(1):
        if total + term == total:
            break
        total += term
        term *= ratio(k)
    return total


def sin(x: Decimal) -> Decimal:
    return series(x, lambda k: -x * x / (2 * k * (2 * k + 1)))


def cos(x: Decimal) -> Decimal:
    return series(ONE, lambda k: -x * x / (2 * k * (2 * k - 1)))


def atan(x: Decimal) -> Decimal:
    return series(x / (1 + x * x), lambda k: x * x / (1 + x * x) * 2 * k / (2 * k + 1))


def atanh(x: Decimal) -> Decimal:
    return ((1 + x) / (1 - x)).ln() / 2


def tanh(x: Decimal) -> Decimal:
    return 1 - 2 / ((2 * x).exp() + 1)


PI = 4 * atan(ONE)


def erf(x: Decimal) -> Decimal:
    return 2 / PI.sqrt() * (-x * x).exp() * series(x, lambda k: 2 * x * x / (2 * k + 1))


def rounded(value: Decimal, width: int) -> Decimal:
    near = float(value)
    return Decimal(struct.unpack("f", struct.pack("f", near))[0] if width == 32 else near)


def literal(value: Decimal, width: int) -> str:
    digits, exponent = float(rounded(value, width)).hex().split("p")
    return f"{digits.rstrip('0').rstrip('.')}p{exponent}{'f' if width == 32 else ''}"


def solve(rows: list[list[Decimal]]) -> list[Decimal]:
    """Gauss-Jordan elimination; each row ends with its right-hand side."""
    for column in range(len(rows)):
        sizes = [abs(row[column]) for row in rows]
        pivot = max(range(column, len(rows)), key=sizes.__getitem__)
        rows[column], rows[pivot] = rows[pivot], rows[column]
        unit = [entry / rows[column][column] for entry in rows[column]]
        rows = [[a - row[column] * b for a, b in zip(row, unit, strict=True)] for row in rows]
        rows[column] = unit
    return [row[-1] for row in rows]


def horner(coefficients: list[Decimal], x: Decimal) -> Decimal:
    total = Decimal(0)
    for coefficient in reversed(coefficients):
        total = total * x + coefficient
    return total


@dataclass
class Sample:
    x: Decimal
    value: Decimal
    weight: Decimal


def worst_error(samples: list[Sample], coefficients: list[Decimal]) -> Decimal:
    return max(abs(horner(coefficients, s.x) - s.value) * s.weight for s in samples)


def peaks(errors: list[Decimal], count: int) -> list[int]:
    """The places of `count` extremes that alternate in sign, the greatest among them."""
    sizes = [abs(error) for error in errors]
    runs = itertools.groupby(range(len(errors)), key=lambda at: errors[at] > 0)
    places = [max(run, key=sizes.__getitem__) for _, run in runs]
    while len(places) > count:
        heights = [sizes[at] for at in places]
        least = heights.index(min(heights))
        if len(places) == count + 1 or least in (0, len(places) - 1):
            places.pop(0 if heights[0] < heights[-1] else -1)
        else:
            first = least - 1 if heights[least - 1] < heights[least + 1] else least
            del places[first : first + 2]
    return places


def remez(samples: list[Sample], degree: int) -> list[Decimal]:
    places = [(2 * k + 1) * len(samples) // (2 * degree + 4) for k in range(degree + 2)]
    for _ in range(30):
        rows = [
            [s.x**power for power in range(degree + 1)] + [(-1) ** k / s.weight, s.value]
            for k, s in enumerate(samples[at] for at in places)
        ]
        coefficients = solve(rows)[:-1]
        errors = [(horner(coefficients, s.x) - s.value) * s.weight for s in samples]
        moved = peaks(errors, degree + 2)
        if moved == places or len(moved) < degree + 2:
            break
        places = moved
    return coefficients


@dataclass
class Fit:
    name: str
    meaning: str
    target: Function
    weight: Function  # turns an error of the polynomial into a relative error of the result
    interval: tuple[float, float]
    degrees: dict[int, int]  # by width

    def samples(self) -> list[Sample]:
        low, high = self.interval
        angles = ((k + 0.5) * math.pi / GRID_POINTS for k in range(GRID_POINTS))
        points = (Decimal((low + high - (high - low) * math.cos(angle)) / 2) for angle in angles)
        return [Sample(x, self.target(x), abs(self.weight(x))) for x in points]

    def source(self, width: int) -> str:
        samples = rest = self.samples()
        best = remez(samples, self.degrees[width])
        coefficients = []
        for degree in range(self.degrees[width], -1, -1):
            best = min(best, remez(rest, degree), key=functools.partial(worst_error, rest))
            lowest = rounded(best.pop(0), width)
            coefficients.append(lowest)
            rest = [Sample(s.x, (s.value - lowest) / s.x, s.weight * abs(s.x)) for s in rest]
        error = worst_error(samples, coefficients)
        vector = f"f{width}xN"
        first, *others = (f"splat_{vector}({literal(c, width)})" for c in reversed(coefficients))
        steps = "".join(f"    p = mad_{vector}(p, x, {other});\n" for other in others)
        low, high = self.interval
        return (
            f"/* {self.meaning}; x in [{low:g}, {high:g}]; error 2^{math.log2(error):.1f} */\n"
            f"INLINE {vector} {self.name}_series_{vector}({vector} x)\n"
            f"{{\n    {vector} p = {first};\n{steps}    return p;\n}}\n"
        )


def of_root(function: Function) -> Function:
    return lambda x: function(x.sqrt())


def erfc_fit(width: int, end: float, degree: int) -> Fit:
    return Fit(
        "erfc",
        "log2(erfc(1 + x))",
        lambda x: (1 - erf(1 + x)).ln() / LN2,
        lambda x: LN2 * (1 / erf(1 + x) - 1),
        (0, end),
        {width: degree},
    )


FITS = [
    Fit(
        "exp",
        "(e^x - 1 - x) / x^2",
        lambda x: (x.exp() - 1 - x) / x**2,
        lambda x: x**2 / x.exp(),
        (-0.3467, 0.3467),
        {32: 4, 64: 9},
    ),
    Fit(
        "expm1",
        "(e^x - 1 - x) / x^2",
        lambda x: (x.exp() - 1 - x) / x**2,
        lambda x: x**2 / (x.exp() - 1),
        (-0.3467, 0.3467),
        {32: 5, 64: 10},
    ),
    Fit(
        "exp2",
        "(2^x - 1) / x",
        lambda x: ((x * LN2).exp() - 1) / x,
        lambda x: x / (x * LN2).exp(),
        (-0.5, 0.5),
        {32: 4, 64: 10},
    ),
    Fit(
        "tanh",
        "(tanh(r) - r) / r^3, x = r^2",
        of_root(lambda r: (tanh(r) - r) / r**3),
        of_root(lambda r: r**3 / tanh(r)),
        (0, 0.390625),
        {32: 4, 64: 10},
    ),
    Fit(
        "erf",
        "erf(r) / r - 1, x = r^2",
        of_root(lambda r: erf(r) / r - 1),
        of_root(lambda r: r / erf(r)),
        (0, 1),
        {32: 6, 64: 11},
    ),
    erfc_fit(32, 3, 6),
    erfc_fit(64, 5, 17),
    Fit(
        "log",
        "(log(1 + x) - x) / x^2",
        lambda x: ((1 + x).ln() - x) / x**2,
        lambda x: x**2 / (1 + x).ln(),
        (-0.293, 0.4143),
        {32: 8},
    ),
    Fit(
        "log",
        "(2 atanh(r) - 2r) / r^3, x = r^2",
        of_root(lambda r: 2 * (atanh(r) - r) / r**3),
        lambda x: x / 2,
        (0, 0.02944),
        {64: 6},
    ),
    Fit(
        "power",
        "(2 atanh(r) - 2r - 2r^3 / 3) / r^5, x = r^2",
        of_root(lambda r: 2 * (atanh(r) - r - r**3 / 3) / r**5),
        lambda x: x**2 / 2,
        (0, 0.02944),
        {32: 2, 64: 7},
    ),
    Fit(
        "sin",
        "(sin(r) - r) / r^3, x = r^2",
        of_root(lambda r: (sin(r) - r) / r**3),
        of_root(lambda r: r**3 / sin(r)),
        (0, 0.64),
        {32: 2, 64: 5},
    ),
    Fit(
        "cos",
        "(cos(r) - 1) / r^2, x = r^2",
        of_root(lambda r: (cos(r) - 1) / r**2),
        of_root(lambda r: r**2 / cos(r)),
        (0, 0.64),
        {32: 3, 64: 6},
    ),
    Fit(
        "atan",
        "(atan(r) - r) / r^3, x = r^2",
        of_root(lambda r: (atan(r) - r) / r**3),
        of_root(lambda r: r**3 / atan(r)),
        (0, 1),
        {32: 8, 64: 19},
    ),
]


def constants(width: int) -> str:
    """A value's high, low and lowest parts add up to it."""
    # Short enough that its product with any exponent is exact.
    scale = 2 ** {32: 15, 64: 42}[width]
    values = {"log2_e": 1 / LN2, "two_over_pi": 2 / PI, "sqrt_half": Decimal("0.5").sqrt()}
    values["ln2_high"] = Decimal(int(LN2 * scale)) / scale
    values["ln2_low"] = LN2 - values["ln2_high"]
    for name, rest, parts in (("half_pi", PI / 2, 3), ("two_thirds", ONE * 2 / 3, 2)):
        for part in ("high", "low", "lowest")[:parts]:
            values[f"{name}_{part}"] = rounded(rest, width)
            rest -= rounded(rest, width)
    return "".join(
        f"CONSTANT f{width} {name}_f{width} = {literal(value, width)};\n"
        for name, value in values.items()
    )


def two_over_pi_words(count: int) -> str:
    with localcontext() as context:
        context.prec = 20 * count + 20
        digits = f"{int(2 ** (64 * (count - 1)) / (2 * atan(ONE))):0{16 * count}x}"
    words = [f"0x{digits[16 * at : 16 * at + 16]}u," for at in range(count)]
    rows = "".join(f"    {' '.join(words[at : at + 4])}\n" for at in range(0, count, 4))
    return (
        "/* 2 / pi in binary, with the point after the first word. */\n"
        f"CONSTANT u64 two_over_pi_words[{count}] = {{\n{rows}}};\n"
    )


def main() -> None:
    print("/* Written by tools/fit_math.py. */\n")
    print(two_over_pi_words(20))
    for width in (32, 64):
        print(constants(width))
    print("\n".join(fit.source(width) for fit in FITS for width in fit.degrees), end="")


if __name__ == "__main__":
    main()
