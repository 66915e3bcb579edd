"""Finding the shell commands in a page, and what the ledger says of each."""

import re
import subprocess
import tomllib
from dataclasses import dataclass
from pathlib import Path

from markdown import Block

LEDGER = tomllib.loads(Path(__file__).with_name("ledger.toml").read_text())

_ASSIGNMENTS = r"(?:\w+=(?:'[^']*'|\S*) )*"
_PROGRAMS = (
    r"plait|make|python3?|pip|pytest|mpirun|cmake|ctest|cc|gcc|clang|pkg-config|oclgrind|git|sudo"
    r"|valgrind|xxhsum|(?:test|sweep)_\w+|\./\S+|(?:\.venv|build|bench|examples|scripts|tests|tools)/\S+"
)
# These would change the checkout or the machine, so only the ledger can say to run them.
_INTRUSIVE = re.compile(r"(?<![\w.-])(?:make|pip3?|sudo|apt-get|git|micromamba|conda)(?: |$)")


@dataclass
class Command:
    text: str
    output: str | None = None  # as the page shows it

    @property
    def key(self) -> str:
        """Its name in the ledger: one line, with no comment."""
        return " ".join(re.sub(r"\\\n|\s+# .*", " ", self.text).split())

    @property
    def is_intrusive(self) -> bool:
        return bool(_INTRUSIVE.search(self.key))

    @property
    def is_synopsis(self) -> bool:
        """Whether it only names a subcommand and its options, as `plait run FILE` does."""
        words = self.key.split()
        is_whole = words[1] in ("doctor", "--help", "--version") or re.search(r"\.\w", self.key)
        has_placeholder = re.search(r"(?<![\w$-])[A-Z]{3,}\b", self.key)
        return words[0] == "plait" and (not is_whole or bool(has_placeholder))


def _is_complete(text: str) -> bool:
    parsed = subprocess.run(["bash", "-n"], input=text, capture_output=True, text=True)
    return not (text.endswith("\\\n") or parsed.returncode or parsed.stderr)


def _in_script(text: str) -> list[Command]:
    commands, pending = [], ""
    for line in text.splitlines(keepends=True):
        if pending or (line.strip() and not line.startswith("#")):
            pending += line
            if _is_complete(pending):
                commands.append(Command(pending))
                pending = ""
    assert not pending, f"this is not a whole command: {pending}"
    return commands


def _in_transcript(text: str) -> list[Command]:
    before, *turns = re.split(r"^\$ ", text, flags=re.MULTILINE)
    assert not before, "a console block must start with `$ `"
    commands = []
    for turn in turns:
        typed, *rest = turn.splitlines(keepends=True)
        while rest and not _is_complete(typed):
            typed += rest.pop(0).removeprefix("> ")
        commands.append(Command(typed, "".join(rest)))
    return commands


def commands_in(block: Block) -> list[Command]:
    if block.note.startswith(("file:", "from:")):
        return []
    if block.language == "sh":
        return _in_script(block.text)
    if block.language == "console":
        return _in_transcript(block.text)
    is_command = " " in block.text and re.match(rf"{_ASSIGNMENTS}(?:{_PROGRAMS})( |$)", block.text)
    return [Command(block.text)] if block.language == "inline" and is_command else []


def agrees(shown: str, printed: str, figures_vary: bool = False) -> bool:
    """Whether output is as a page shows it, where `...` stands for anything."""

    def normal(text: str) -> str:
        if figures_vary:
            text = re.sub(r"\d+(?:[.,]\d+)*(?:e[-+]?\d+)?(?: [mnu]?s\b)?", "0", text)
            text = re.sub(r"[ \t]+", " ", text)
        return "\n".join(line.rstrip() for line in text.strip("\n").splitlines())

    parts = re.split(r"(?m)^ *\.\.\.(?:\n|$)|\.\.\.", normal(shown))
    return bool(re.fullmatch(".*?".join(map(re.escape, parts)), normal(printed), re.DOTALL))
