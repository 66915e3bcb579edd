"""What `make install` leaves, and programs that are built against it."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

ANSWER = "row norms: 3 7\n"
STRICT = ["-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror"]


@pytest.fixture(scope="module")
def prefix(run, root, scratch):
    """Moved after installing, so that no file can lean on where it was put."""
    run("make", "-C", root, "install", f"PREFIX={scratch}/first")
    return (scratch / "first").rename(scratch / "prefix")


@pytest.fixture(scope="module")
def pkg_config(run, prefix):
    def ask(*options):
        path = prefix / "lib/pkgconfig"
        return shlex.split(run("pkg-config", *options, "plait", PKG_CONFIG_PATH=path))

    return ask


@pytest.fixture
def example(root, tmp_path):
    return shutil.copytree(root / "examples/embed", tmp_path / "embed")


def test_the_example_builds_with_pkg_config(run, prefix, example):
    run("make", "-C", example, PKG_CONFIG_PATH=prefix / "lib/pkgconfig")
    for engine in "auto", "compiled":
        assert run(example / "embed", PLAIT_ENGINE=engine).endswith(ANSWER)


def test_the_example_builds_with_cmake(run, prefix, example):
    built = example / "build"
    run("cmake", "-S", example, "-B", built, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", built)
    for name, is_shared in ("embed", True), ("embed_static", False):
        assert run(built / name, PLAIT_ENGINE="compiled").endswith(ANSWER)
        assert ("[libplait.so.0]" in run("readelf", "--dynamic", built / name)) == is_shared


@pytest.mark.parametrize(
    ("library", "others"),
    [("libplait.so", []), ("libplait.a", []), ("libplait_pjrt.so", ["GetPjrtApi"])],
)
def test_a_library_exports_the_headers_functions_and_no_more(run, prefix, library, others):
    headers = "".join(path.read_text() for path in (prefix / "include").iterdir())
    declared = re.findall(r"^PLAIT_API [^(]*\b(plait_\w+)\(", headers, re.MULTILINE)
    table = "--extern-only" if library.endswith(".a") else "--dynamic"
    exported = run("nm", table, "--defined-only", "--format=just-symbols", prefix / "lib" / library)
    assert "plait_run" in declared
    # The Python package has a few calls of its own into the plugin.
    names = [name for name in exported.split() if not (others and name.startswith("plait_plugin_"))]
    assert sorted(names) == sorted(declared + others)


@pytest.mark.parametrize(
    "compiler", ["cc -std=c99", "c++ -x c++ -std=c++11", "c++ -x c++ -std=c++20"]
)
def test_the_header_suits_c_and_cpp(run, prefix, pkg_config, tmp_path, compiler):
    source, program = Path(__file__).with_name("graph_user.c"), tmp_path / "user"
    run(*compiler.split(), *STRICT, source, *pkg_config("--cflags", "--libs"), "-o", program)
    (version,) = pkg_config("--modversion")
    major, minor, patch = map(int, version.split("."))
    both = f"{version} {major * 1_000_000 + minor * 1000 + patch}"
    assert run(program, LD_LIBRARY_PATH=prefix / "lib").splitlines() == [
        f"header {both}, library {both}",
        "1 4 2 5 3 6",
        "PLAIT_INVALID",
    ]
    assert version in run(prefix / "bin/plait", "--version")
