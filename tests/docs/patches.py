"""Applies `diff` blocks. A hunk is `+++ PATH` and its lines, whose context may be cut short."""

import re
from pathlib import Path


def _patched(source: str, hunk: list[str]) -> str:
    lines = source.splitlines()
    old = [line[1:] for line in hunk if not line.startswith("+")]
    places = [
        at
        for at in range(len(lines) - len(old) + 1)
        if all(lines[at + offset].startswith(line) for offset, line in enumerate(old))
    ]
    assert len(places) == 1, f"these lines occur {len(places)} times: {old}"
    before, after = lines[: places[0]], lines[places[0] :]
    for line in hunk:
        kept = line[1:] if line.startswith("+") else after.pop(0)
        before += [] if line.startswith("-") else [kept]
    return "\n".join([*before, *after, ""])


def apply_patch(folder: Path, text: str) -> list[str]:
    """Gives the names of the files that it changed or made."""
    nothing, *parts = re.split(r"^\+\+\+ (\S+)\n", text, flags=re.MULTILINE)
    assert parts and not nothing, "a diff must start with `+++ PATH`"
    for name, hunk in zip(parts[::2], parts[1::2], strict=True):
        path = folder / name
        path.write_text(_patched(path.read_text() if path.exists() else "", hunk.splitlines()))
    return sorted(set(parts[::2]))
