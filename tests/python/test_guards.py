"""`make guards` is too slow for every change; this keeps its table in step with the code."""

import runpy
from pathlib import Path

TESTS = Path(__file__).parents[1]


def test_each_guard_and_its_test_exist():
    guards = runpy.run_path(str(TESTS / "guards/run.py"))["guards"]()
    assert guards
    for guard in guards:
        assert guard.source_without() != (TESTS.parent / guard.file).read_text()
        program, case = guard.test.replace("watched_", "test_").split("::")
        file = f"python/{program}" if guard.is_tested_from_python else f"unit/{program}.c"
        assert case == "*" or f" {case}(" in (TESTS / file).read_text(), guard.name
