import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from commands import LEDGER
from session import Session


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the slow rows of ledger.toml")


@pytest.fixture(scope="session")
def common(tmp_path_factory):
    """The files that any page may take for granted, and the caches that all pages share."""
    folder = tmp_path_factory.mktemp("common")
    files = shutil.copytree(Path(__file__).with_name("files"), folder / "files")
    np.save(files / "input.npy", np.linspace(-1, 1, 8 * 16, dtype=np.float32).reshape(8, 16))
    return files, folder / "caches"


@pytest.fixture
def session(tmp_path, common, pytestconfig):
    with Session(tmp_path, *common, pytestconfig.getoption("slow")) as session:
        yield session


def pytest_terminal_summary(terminalreporter, config):
    kinds = Counter(kind for row in LEDGER.values() for kind in row if kind != "instead")
    terminalreporter.section(
        f"ledger.toml: {', '.join(f'{n} {kind}' for kind, n in kinds.items())}"
    )
    for command, row in LEDGER.items():
        if "not_run" in row or ("slow" in row and not config.getoption("slow")):
            terminalreporter.line(f"NOT RUN ({row.get('not_run', 'needs --slow')}): {command}")
