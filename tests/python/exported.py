"""Building and running a folder that holds an exported model.c."""

import subprocess
from pathlib import Path

import numpy as np

SOURCES = Path(__file__).with_name("export")
STRICT = ["-Wall", "-Wextra", "-Werror"]


def succeed(*words, given=b"", folder=None):
    done = subprocess.run(words, input=given, cwd=folder, capture_output=True, timeout=1800)
    assert done.returncode == 0, f"{words} gave {done.returncode}: {done.stderr.decode()[:3000]}"
    assert not done.stderr, done.stderr.decode()[:3000]
    return done.stdout


def run_exported(folder, arguments, compiler="gcc -O2"):
    """The bytes of all the results. A compiler for Arm makes a program that QEMU runs."""
    is_foreign = "aarch64" in compiler
    flags = [*STRICT, "-I.", *(["-static"] if is_foreign else [])]
    succeed(*compiler.split(), *flags, "model.c", SOURCES / "driver.c", "-lm", folder=folder)
    words = [*(["qemu-aarch64"] if is_foreign else []), "./a.out", "model.weights"]
    return succeed(
        *words, given=b"".join(np.asarray(a).tobytes() for a in arguments), folder=folder
    )


def split_like(data, arrays):
    ends = np.cumsum([array.nbytes for array in arrays], dtype=int)
    assert len(data) == sum(array.nbytes for array in arrays)
    return [
        np.frombuffer(data[end - array.nbytes : end], array.dtype).reshape(array.shape)
        for array, end in zip(arrays, ends, strict=True)
    ]


def assert_same_bits(data, arrays):
    """Which operand's NaN an instruction passes on is the C compiler's choice."""
    for at, (got, want) in enumerate(zip(split_like(data, arrays), arrays, strict=True)):
        got, want = got.reshape(-1), want.reshape(-1)
        if want.dtype.kind == "c":
            got, want = got.view(got.real.dtype), want.view(want.real.dtype)
        bits = f"u{want.itemsize}"
        differs = (got.view(bits) != want.view(bits)) & ((got == got) | (want == want))
        assert not differs.any(), f"result {at} has {got[differs][:4]} for {want[differs][:4]}"
