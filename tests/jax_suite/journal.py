"""The results of one test file under one configuration, as lines of JSON.

Lines are only ever appended, so a process may die at any point. A case's last line counts.
"""

import dataclasses
import json
from pathlib import Path

FORMAT = 1
PENDING = "pending"
STARTED = "started"
FAULTS = ("failed", "crashed", "hung")


@dataclasses.dataclass(frozen=True)
class Entry:
    case: str
    state: str
    """PENDING, STARTED, "passed", "skipped" or one of FAULTS."""
    message: str = ""
    detail: str = ""
    seconds: float = 0
    build: str = ""


def locate(results: Path, backend: str, mode: str, file: str) -> Path:
    return results / f"{backend}-{mode}" / f"{file}.jsonl"


def read(path: Path) -> dict[str, Entry]:
    entries = {}
    for line in path.read_text().splitlines() if path.exists() else []:
        fields = json.loads(line)
        if fields.pop("format") != FORMAT:
            raise SystemExit(f"{path} was written in another format; use a new folder")
        entries[fields["case"]] = Entry(**fields)
    return entries


def append(path: Path, *entries: Entry) -> None:
    lines = [json.dumps({"format": FORMAT} | dataclasses.asdict(entry)) for entry in entries]
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write("".join(f"{line}\n" for line in lines))
