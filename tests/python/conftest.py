"""Runs the tests on Plait's generated kernels, with a kernel cache of their own."""

import os
import tempfile

import pytest

pytest.register_assert_rewrite("support")

_cache = tempfile.TemporaryDirectory(prefix="plait-tests-")
os.environ.update(
    JAX_PLATFORMS="plait,cpu",
    PLAIT_CACHE_DIR=_cache.name,
    PLAIT_DEVICES="cpu",
    PLAIT_ENGINE="compiled",
)


def pytest_unconfigure():
    _cache.cleanup()
