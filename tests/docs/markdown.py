"""What a page holds that can be checked: blocks, inline code, links and headings."""

import re
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


@dataclass
class Block:
    line: int
    language: str  # "inline" for a span of code in the prose
    text: str
    note: str = ""  # the comment on the line above


@dataclass
class Page:
    path: Path
    blocks: list[Block] = field(default_factory=list)
    links: list[tuple[int, str]] = field(default_factory=list)
    anchors: set[str] = field(default_factory=set)


def anchor_of(heading: str) -> str:
    """As GitHub spells it."""
    words = re.sub(r"\[([^]]*)]\([^)]*\)", r"\1", heading.strip().lower())
    return re.sub(r"[^\w\- ]", "", words).replace(" ", "-")


def _read_prose(page: Page, first_line: int, prose: str) -> None:
    def line_of(match: re.Match[str]) -> int:
        return first_line + prose.count("\n", 0, match.start())

    for heading in re.findall(r"^#+ (.*)", prose, re.MULTILINE):
        name = anchor_of(heading)
        names = [name, *(f"{name}-{count}" for count in range(1, len(page.anchors) + 1))]
        page.anchors.add(next(each for each in names if each not in page.anchors))
    for match in re.finditer(r"`([^`]+)`|]\(([^)\s]+)\)", prose):
        if match[1]:
            code = " ".join(match[1].replace(r"\|", "|").split())
            page.blocks.append(Block(line_of(match), "inline", code))
        else:
            page.links.append((line_of(match), match[2]))


_FENCED = re.compile(
    r"^(?:[ ]*<!-- (?P<note>[^\n]*?) -->\n)?"
    r"(?P<indent>[ ]*)```(?P<language>[^\n]*)\n(?P<text>.*?)^(?P=indent)```[ ]*$",
    re.MULTILINE | re.DOTALL,
)


def read_page(path: Path) -> Page:
    page, text, done = Page(path), path.read_text(), 0
    for match in [*_FENCED.finditer(text), None]:
        prose = text[done : match.start() if match else None]
        assert "```" not in prose, f"{path} has a fence that is not closed"
        _read_prose(page, text.count("\n", 0, done) + 1, prose)
        if match:
            body = re.sub(rf"^{match['indent']}", "", match["text"], flags=re.MULTILINE)
            line = text.count("\n", 0, match.start("text")) + 1
            page.blocks.append(Block(line, match["language"].strip(), body, match["note"] or ""))
            done = match.end()
    return page


def all_pages() -> list[Page]:
    return [read_page(path) for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]]
