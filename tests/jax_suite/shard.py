"""The child process of run.py: runs pending cases of one file until its time is up."""

import faulthandler
import json
import os
import sys
import time
import traceback
from dataclasses import dataclass
from pathlib import Path

import journal
import pytest
from journal import Entry


@dataclass(eq=False)
class Shard:
    """A pytest plugin, made from the JSON object on standard input."""

    file: str
    journal_path: str
    cases: list[str] | None
    """None for every pending case."""
    build: str
    case_seconds: float
    shard_seconds: float

    def __post_init__(self):
        self.path = Path(self.journal_path)
        self.deadline = time.monotonic() + self.shard_seconds

    def pytest_sessionstart(self):
        from jax._src import config, test_util  # noqa: F401 (it defines the flag)

        # Both back ends get the CPU's cases and tolerances; otherwise Plait would skip many.
        config.update("jax_test_dut", "cpu")

    def pytest_collection_modifyitems(self, items):
        known = journal.read(self.path)
        new = [case for case in map(case_of, items) if case not in known]
        journal.append(self.path, *(Entry(case, journal.PENDING) for case in new))
        pending = {*new, *(case for case in known if known[case].state == journal.PENDING)}
        wanted = pending if self.cases is None else pending.intersection(self.cases)
        items[:] = [item for item in items if case_of(item) in wanted]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item):
        journal.append(self.path, Entry(case_of(item), journal.STARTED, build=self.build))
        self.verdict = ("passed", "", "")
        start = time.monotonic()
        # This watchdog is a native thread, so it fires even while Python cannot run.
        faulthandler.dump_traceback_later(self.case_seconds, exit=True, file=self.log)
        result = yield
        faulthandler.cancel_dump_traceback_later()
        seconds = round(time.monotonic() - start, 2)
        journal.append(self.path, Entry(case_of(item), *self.verdict, seconds, self.build))
        if time.monotonic() > self.deadline:
            pytest.exit("the shard's time is up", 0)
        return result

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, call):
        report = yield
        if self.verdict[0] == "failed" or report.passed:
            return report
        error = call.excinfo.value if call.excinfo else AssertionError(report.longreprtext)
        message = " ".join(f"{type(error).__name__}: {error}".split())[:400]
        detail = "".join(traceback.format_exception(error))[-4000:] if report.failed else ""
        self.verdict = (report.outcome, message, detail)
        return report

    def run(self):
        self.log = os.dup(sys.stderr.fileno())
        faulthandler.enable(self.log)
        flags = ["-q", "--tb=line", "--assert=plain", "--noconftest"]
        flags += ["--capture=no"]  # tests of jax.debug.print read the real descriptor
        flags += ["-p", "no:cacheprovider", "-p", "no:faulthandler"]
        return pytest.main([*flags, self.file], plugins=[self])


def case_of(item):
    return item.nodeid.split("::", 1)[1]


if __name__ == "__main__":
    sys.exit(Shard(**json.load(sys.stdin)).run())
