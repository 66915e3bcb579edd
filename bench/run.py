"""Times programs on Plait beside XLA:CPU and, for fusions, torch.compile; checks that they agree.

Every measurement is a fresh process, and the sides alternate; each keeps its best median.
"""

import argparse
import dataclasses
import fnmatch
import multiprocessing
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import report
import roofline
from measure import Measurement, disagreement, measure_jax, measure_torch
from programs import WORKLOADS

Result = TypeVar("Result")


def apart(measure: Callable[..., Result], *args: Any) -> Result:
    # The server has imported JAX, which saves each child a second, but has started no back end.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["jax"])
    with ProcessPoolExecutor(1, context) as pool:
        return pool.submit(measure, *args).result()


def best(measurements: list[Measurement]) -> Measurement:
    return dataclasses.replace(
        measurements[0],
        seconds=min(each.seconds for each in measurements),
        compile_seconds=min(each.compile_seconds for each in measurements),
        values=[],
    )


def compare(name: str, options: argparse.Namespace) -> report.Row:
    sides: dict[str, list[Measurement]] = {"xla": [], "plait": [], "warm": []}
    for _ in range(options.rounds):
        sides["xla"].append(apart(measure_jax, name, "cpu", options.seconds, {}))
        with tempfile.TemporaryDirectory() as cache:
            for side in "plait", "warm":
                sides[side].append(
                    apart(measure_jax, name, "plait", options.seconds, {"PLAIT_CACHE_DIR": cache})
                )
    if name.startswith("fusion/") and not options.no_torch:
        sides["torch"] = [apart(measure_torch, name, options.seconds * options.rounds)]
    for side, measurements in sides.items():
        problem = disagreement(measurements[-1], sides["xla"][0], WORKLOADS[name].tolerance)
        if problem:
            raise ArithmeticError(f"{side} disagrees with XLA:CPU: {problem}")
    xla, cold, warm, *torch = map(best, sides.values())
    return report.Row(name, xla, cold, warm, torch[0] if torch else None)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="names, with * as a wildcard")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=0.3, help="of timing in each process")
    parser.add_argument("--no-torch", action="store_true")
    parser.add_argument("--plot", type=Path, help="a .png or .svg file to draw the ratios in")
    options = parser.parse_args()
    names = [n for n in WORKLOADS if any(fnmatch.fnmatch(n, p) for p in options.patterns)]
    rows = []
    for name in names:
        try:
            rows.append(compare(name, options))
            print(*report.cells(rows[-1]), file=sys.stderr)
        except Exception as error:
            print(f"{name} FAILED: {error}", file=sys.stderr)
    floors = roofline.floors([row.plait.flops for row in rows], [row.plait.traffic for row in rows])
    for row, floor in zip(rows, floors, strict=True):
        row.floor = floor
    print(report.tables(rows))
    if options.plot:
        report.plot(rows, options.plot)
    return int(not rows or len(rows) < len(names))


if __name__ == "__main__":
    sys.exit(main())
