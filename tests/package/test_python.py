"""The wheel on the newest JAX, and an install from git on the oldest, each in a new environment."""

import os
import re
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from plait._jax_versions import TESTED

SYSTEM_LIBRARIES = r"lib(c|m|dl|pthread|z)\.so\.\d|ld-linux.*"
NEGATE = """func.func @main(%x: tensor<3xf64>) -> tensor<3xf64> {
  %y = stablehlo.negate %x : tensor<3xf64>
  return %y : tensor<3xf64>
}"""


@pytest.fixture(scope="module")
def building(scratch):
    """Builds in the layout and with the flags of build/release, so that ccache compiles once."""
    return {
        "CC": os.environ.get("CC", "cc"),
        "CMAKE_C_COMPILER_LAUNCHER": "ccache",
        "CMAKE_ARGS": os.environ.get("CMAKE_FLAGS", ""),
        "SKBUILD_BUILD_DIR": "build/release",
        "TMPDIR": scratch,
        "CCACHE_BASEDIR": scratch,
        "CCACHE_NOHASHDIR": "1",
    }


@pytest.fixture(scope="module")
def wheel(run, root, scratch, building):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    run(root / "scripts/dist.sh", scratch / "dist", PATH=path, **building)
    (_,) = scratch.glob("dist/plait-*.tar.gz")
    (made,) = scratch.glob("dist/plait-*.whl")
    return made


def test_the_wheel_is_small_and_needs_only_the_system(run, wheel, tmp_path):
    print(f"{wheel.name}: {wheel.stat().st_size} bytes")
    assert wheel.stat().st_size < 5_000_000
    tag = re.fullmatch(r"plait-[\d.]+-py3-none-manylinux_2_(\d+)_.*\.whl", wheel.name)
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    binaries = [path for path in files if path.read_bytes().startswith(b"\x7fELF")]
    assert sorted(path.name for path in binaries) == ["libplait_pjrt.so", "plait"]
    for binary in binaries:
        needs = run("readelf", "--dynamic", "--version-info", binary)
        for library in re.findall(r"Shared library: \[(.*)\]", needs):
            assert re.fullmatch(SYSTEM_LIBRARIES, library)
        assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", needs))) <= int(tag[1])
    (notice,) = tmp_path.glob("*.dist-info/licenses/xxHash.txt")
    assert "Redistributions in binary form" in notice.read_text()


def install_and_try(run, root, home, python, jax, package, **environment):
    run(python, "-m", "venv", home)
    run(
        home / "bin/pip", "install", "--no-compile", package, f"jax=={jax}", "pytest", **environment
    )
    assert run(home / "bin/python", "-c", "import plait; print(plait.__file__)").startswith(
        str(home)
    )

    # An untested release is to warn, and nothing else is.
    allowed = [] if jax in TESTED else ["-W", "ignore:Plait is not tested"]
    tests = ["test_smoke.py", "test_ffi.py::test_declarations_match_jaxlibs_header"]
    paths = [root / "tests/python" / name for name in tests]
    report = run(home / "bin/pytest", "-p", "no:cacheprovider", "--verbose", *allowed, *paths)
    assert "test_a_training_step PASSED" in report

    (home / "negate.mlir").write_text(NEGATE)
    np.savez_compressed(home / "in.npz", np.arange(3.0))
    run(home / "bin/plait", "run", home / "negate.mlir", home / "in.npz", "-o", home / "out.npz")
    with np.load(home / "out.npz") as results:
        assert results["arr_0"].tolist() == [0, -1, -2]


def test_the_wheel_on_the_newest_jax(run, root, scratch, wheel):
    python = run(root / "scripts/newer_python.sh").strip()
    jax = os.environ.get("NEWEST_JAX") or TESTED[-1]
    install_and_try(run, root, scratch / "newest", python, jax, wheel)


def test_an_install_from_git_on_the_oldest_jax(run, root, scratch, building):
    """It takes what is committed."""
    source = f"git+{root.as_uri()}"
    install_and_try(run, root, scratch / "oldest", sys.executable, TESTED[0], source, **building)
