"""Export many programs, and compare what gcc and clang make of each with a run, bit for bit.

They are StableHLO's test data, or the benchmark's workloads.
"""

import argparse
import collections
import os
import re
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from exported import assert_same_bits, run_exported, succeed

ROOT = Path(__file__).resolve().parents[2]
PLAIT = ROOT / ".venv/bin/plait"


def from_file(path, folder, isa):
    """Gives the arguments and the results. Without its checks, a program returns what it made."""
    lines = path.read_text().splitlines()
    program = folder / "program.mlir"
    program.write_text("\n".join(line for line in lines if "custom_call @check." not in line))
    words = [PLAIT, "export", program, "-o", folder / "model.c", *(["--isa", isa] if isa else [])]
    done = subprocess.run(words, capture_output=True, text=True)
    if done.returncode == 2:
        raise NotImplementedError(done.stderr)
    assert done.returncode == 0, done.stderr
    succeed(PLAIT, "run", program, "-o", folder / "results.npz")
    with np.load(folder / "results.npz") as saved:
        results = list(saved.values())
    return [], [a.view(f"u{a.itemsize}") if a.dtype.kind == "V" else a for a in results]


def from_workload(build, folder, isa):
    import jax

    import plait

    fn, args = build()
    plait.export(fn, *args, name="model", isa=isa).save(folder)
    return jax.tree.leaves(args), [np.asarray(a) for a in jax.tree.leaves(jax.jit(fn)(*args))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a folder of .mlir files, or workloads.py")
    parser.add_argument("--match", default="", help="a pattern for the programs' names")
    parser.add_argument("--every", type=int, default=1, help="take one program in so many")
    parser.add_argument("--isa", help="to export for; the run's is PLAIT_ISA")
    parser.add_argument("--cc", action="append", help="a compiler with its flags")
    options = parser.parse_args()
    os.environ.update(PLAIT_ENGINE="compiled", JAX_PLATFORMS="plait,cpu")
    if options.source.is_dir():
        prepare, cases = from_file, {p.stem: p for p in sorted(options.source.glob("*.mlir"))}
    else:
        prepare, cases = from_workload, runpy.run_path(options.source)["WORKLOADS"]
    counts = collections.Counter(same=0, refused=0, failed=0)
    for name in [name for name in cases if re.search(options.match, name)][:: options.every]:
        compiler = ""
        try:
            with tempfile.TemporaryDirectory() as folder:
                arguments, results = prepare(cases[name], Path(folder), options.isa)
                for compiler in options.cc or ["gcc -O2", "clang -O2"]:
                    assert_same_bits(run_exported(folder, arguments, compiler), results)
            counts["same"] += 1
        except (AssertionError, NotImplementedError) as error:
            outcome = "failed" if isinstance(error, AssertionError) else "refused"
            counts[outcome] += 1
            print(f"{outcome} {name} {compiler}: {str(error).strip()}", flush=True)
    print(", ".join(f"{count} {outcome}" for outcome, count in counts.items()))
    sys.exit(counts["failed"] or not counts["same"])


if __name__ == "__main__":
    main()
