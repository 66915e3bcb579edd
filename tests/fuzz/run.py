"""Runs libFuzzer on each parser, from a corpus of the project's own files.

The corpus grows from run to run, beside the program. What it finds is written there too.
"""

import argparse
import io
import os
import resource
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
from jaxlib import xla_client

UNIT = Path(__file__).resolve().parents[1] / "unit"
PARSERS = ["text", "bytecode", "jax_export", "options", "npy", "npz", "stored"]


def model(x, index):
    total, rows = jax.lax.scan(lambda total, row: (total + row, total), x[0], x)
    return jnp.tanh(rows @ x.T).at[index].add(1), jnp.sort(total)[::-2], jnp.argmax(x)


def programs() -> Iterator[tuple[str, bytes]]:
    arguments = np.zeros((3, 4), "f4"), np.int32([1])
    for function in model, lambda x, index: -x[index]:
        module = jax.jit(function).lower(*arguments).compiler_ir().operation
        for generic in False, True:
            text = module.get_asm(enable_debug_info=generic, print_generic_op_form=generic)
            yield "text", text.encode()
        exported = jax.export.export(jax.jit(function))(*arguments)
        yield "bytecode", exported.mlir_module_serialized
        yield "jax_export", bytes(exported.serialize())


def arrays() -> Iterator[tuple[str, bytes]]:
    samples = [
        np.float32(1),
        np.zeros((0, 2), "?"),
        np.ones((2, 3), ">c8", order="F"),
        np.ones(3, ml_dtypes.bfloat16),
    ]
    for version, array in enumerate(samples):
        np.lib.format.write_array(file := io.BytesIO(), np.asarray(array), (version % 3 + 1, 0))
        yield "npy", file.getvalue()
    for save in np.savez, np.savez_compressed:
        save(file := io.BytesIO(), *samples[::2])
        yield "npz", file.getvalue()


def options() -> Iterator[tuple[str, bytes]]:
    made = xla_client.CompileOptions()
    made.num_replicas = made.num_partitions = 2
    made.device_assignment = xla_client.DeviceAssignment.create(np.arange(4).reshape(2, 2))
    yield "options", made.SerializeAsString()


def make_corpus(root: Path) -> None:
    for parser in PARSERS:
        (root / parser).mkdir(parents=True)
    for parser, pattern in ("text", "*.mlir"), ("bytecode", "*.mlirbc"), ("stored", "saved/*"):
        for path in UNIT.rglob(pattern):
            shutil.copy(path, root / parser)
    for number, (parser, contents) in enumerate([*programs(), *arrays(), *options()]):
        (root / parser / f"made-{number}").write_bytes(contents)


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def fuzz(program: Path, parser: str, seconds: int) -> bool:
    """Goes on until `seconds` of CPU time are spent, however busy the machine is."""
    folder = program.parent
    start = children_seconds()
    while (left := seconds - (children_seconds() - start)) >= 1:
        with (folder / f"{parser}.log").open("a") as log:
            flags = f"-max_total_time={left:.0f}", f"-artifact_prefix={folder}/{parser}-"
            done = subprocess.run(
                [program, *flags, "-timeout=60", "-max_len=20000", folder / "corpus" / parser],
                env=os.environ | {"PLAIT_FUZZ_PARSER": parser},
                stderr=log,
            )
        if done.returncode:
            print(f"{parser}: a finding after {children_seconds() - start:.0f} s; see {log.name}")
            return False
    print(f"{parser}: no finding in {children_seconds() - start:.0f} s of CPU time", flush=True)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("parsers", nargs="*", default=PARSERS, help=", ".join(PARSERS))
    parser.add_argument("--seconds", type=int, default=1200, help="of CPU time for each parser")
    given = parser.parse_intermixed_args()
    program = given.program.resolve()
    if not (program.parent / "corpus").exists():
        jax.config.update("jax_platforms", "cpu")
        make_corpus(program.parent / "corpus")
    verdicts = [fuzz(program, name, given.seconds) for name in given.parsers]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
