"""Runs these tests on the double of NVIDIA's libraries, or with --gpu on real devices."""

import ctypes
import os
import sys
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
DOUBLE = ROOT / "build/release/cuda_double"

sys.path += [str(ROOT / "tests/python"), str(ROOT / "bench")]
pytest.register_assert_rewrite("support")
_cache = tempfile.TemporaryDirectory(prefix="plait-tests-")


def pytest_addoption(parser):
    parser.addoption("--gpu", type=int, default=0, metavar="N", help="use N real GPUs")
    parser.addoption("--slow", action="store_true", help="run the slow tests on the double too")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow_on_the_double: runs only with --gpu or --slow")
    os.environ.update(
        JAX_PLATFORMS="plait,cpu",
        PLAIT_CACHE_DIR=_cache.name,
        PLAIT_DEVICES=f"cuda:{config.getoption('gpu') or 4}",
        PLAIT_ENGINE="compiled",
        PYTHONPATH=os.pathsep.join(
            filter(None, [str(ROOT / "tests/cuda"), os.getenv("PYTHONPATH")])
        ),
    )
    if not config.getoption("gpu"):
        os.environ["PLAIT_CUDA_PATH"] = str(DOUBLE)


def pytest_unconfigure():
    _cache.cleanup()


@pytest.fixture(autouse=True)
def needs_the_toolkit(request):
    if not request.config.getoption("gpu") and not (DOUBLE / "libcuda.so.1").exists():
        pytest.skip("Plait was built without the CUDA toolkit")
    is_wanted = request.config.getoption("gpu") or request.config.getoption("slow")
    if request.node.get_closest_marker("slow_on_the_double") and not is_wanted:
        pytest.skip("this is slow on the double; --slow runs it")


@pytest.fixture
def double(request):
    """The functions of double/control.h."""
    if request.config.getoption("gpu"):
        pytest.skip("this steers the double")
    return ctypes.CDLL(DOUBLE / "libcuda.so.1")


@pytest.fixture
def expect_calls(request):
    """Wraps a function, and checks how often it calls the libraries, where they can say."""

    def run(counts, fn, *args):
        if request.config.getoption("gpu"):
            return fn(*args)
        calls = request.getfixturevalue("double").double_calls
        before = {name: calls(name.encode()) for name in counts}
        result = fn(*args)
        assert {name: calls(name.encode()) - before[name] for name in counts} == counts
        return result

    return run
