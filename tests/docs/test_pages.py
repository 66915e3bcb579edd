"""README.md and docs/: their snippets run, and what they link to or name exists."""

import re
import subprocess

import pytest
from commands import LEDGER, commands_in
from markdown import ROOT, all_pages

PAGES = {page.path: page for page in all_pages()}
each_page = pytest.mark.parametrize(
    "page", PAGES.values(), ids=[str(path.relative_to(ROOT)) for path in PAGES]
)
SOURCES = ["bench", "cmake", "examples", "include", "python", "scripts", "src", "tests", "tools"]


def targets_of(page):
    for line, link in page.links:
        if not re.match(r"[a-z]+:", link):
            name, _, anchor = link.partition("#")
            yield line, (page.path.parent / name).resolve() if name else page.path, anchor


@each_page
def test_snippets_run(page, session):
    session.follow(page)


def test_links_and_anchors_exist():
    broken = [
        f"{page.path}:{line}: {path}#{anchor}"
        for page in PAGES.values()
        for line, path, anchor in targets_of(page)
        if not path.exists() or (anchor and anchor not in PAGES[path].anchors)
    ]
    assert not broken, "\n".join(broken)


def test_each_page_is_in_a_list_of_contents():
    lists = [PAGES[ROOT / "README.md"], PAGES[ROOT / "docs/architecture.md"]]
    listed = {path for page in lists for _, path, _ in targets_of(page)}
    assert set(PAGES) - listed <= {ROOT / "README.md"}


def in_sources(pattern):
    words = [
        "grep",
        "-rhoIE",
        "--exclude-dir=docs",
        pattern,
        *SOURCES,
        "CMakeLists.txt",
        "Makefile",
    ]
    return set(subprocess.check_output(words, cwd=ROOT, text=True).split())


def test_the_files_and_the_names_in_the_pages_exist():
    names = in_sources(r"\b(PLAIT_|plait_)\w+")
    missing = []
    for page in PAGES.values():
        for block in (block for block in page.blocks if block.language == "inline"):
            named = re.findall(r"\b(?:PLAIT|plait)_\w*[^\W_]\b(?!\*)", block.text)
            missing += [f"{page.path}:{block.line}: {name}" for name in named if name not in names]
            if re.fullmatch(rf"({'|'.join(SOURCES)})/[\w./*-]*", block.text) and not any(
                ROOT.glob(block.text.rstrip("/"))
            ):
                missing.append(f"{page.path}:{block.line}: {block.text}")
    assert not missing, "\n".join(missing)


def test_the_pages_that_the_sources_name_exist():
    assert not [name for name in in_sources(r"\bdocs/[a-z/-]+\.md") if not (ROOT / name).exists()]


def test_each_row_of_the_ledger_is_needed_and_true():
    blocks = (block for page in PAGES.values() for block in page.blocks)
    assert not set(LEDGER) - {command.key for block in blocks for command in commands_in(block)}
    for command, row in LEDGER.items():
        if "elsewhere" in row:
            path, text = row["elsewhere"]
            assert text in (ROOT / path).read_text(), f"{path} no longer runs `{command}`"
        assert len(row.keys() & {"elsewhere", "reduced", "slow", "not_run"}) == 1, command
        assert "instead" in row or "reduced" not in row, command
