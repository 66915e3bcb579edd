"""Time compiling and loading one sharded training step for 4 devices and for 256.

`cold` starts from an empty kernel cache, and is mostly the C compiler. `warm` is Plait's own part.
"""

import argparse
import os
import runpy
import shutil
import tempfile
import time
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
FEW, MANY = 4, 256


def compile_seconds(model: dict[str, Any], strategy: str, count: int) -> float:
    import jax

    def describe(array: Any, sharding: Any) -> Any:
        return jax.ShapeDtypeStruct(array.shape, array.dtype, sharding=sharding)

    size = model["Size"](
        layers=2, batch=MANY, length=MANY, width=4 * MANY, heads=MANY, vocabulary=1024
    )
    step, state, batch = model["training"](strategy, jax.devices()[:count], size, describe)
    lowered = step.lower(state, *batch)
    start = time.perf_counter()
    lowered.compile()
    seconds = time.perf_counter() - start
    jax.clear_caches()
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("strategies", nargs="*", help="by default, all")
    options = parser.parse_args()
    print(f"{'':22}{FEW:8} devices{MANY:8} devices{'ratio':>8}")
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(JAX_PLATFORMS="plait", PLAIT_DEVICES=f"cpu:{MANY}", PLAIT_CACHE_DIR=cache)
        model = runpy.run_path(str(ROOT / "tests/python/sharded_model.py"))
        for strategy in options.strategies or model["STRATEGIES"]:
            cold, warm = {}, {}
            for count in FEW, MANY:
                for folder in Path(cache).iterdir():
                    shutil.rmtree(folder)
                cold[count] = compile_seconds(model, strategy, count)
                warm[count] = min(compile_seconds(model, strategy, count) for _ in range(2))
            for state, times in ("cold", cold), ("warm", warm):
                few, many = times[FEW], times[MANY]
                print(f"{strategy:16}{state:6}{few:14.3f} s{many:14.3f} s{many / few:8.2f}")


if __name__ == "__main__":
    main()
