"""Follows one page as a reader would, in a scratch folder that looks like the checkout."""

import json
import os
import re
import select
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path

from commands import LEDGER, Command, agrees, commands_in
from markdown import ROOT, Block, Page
from patches import apply_patch

PATIENCE_SECONDS = 600
BUILD = ROOT / "build/release"
LINKED = [".venv", "CMakeLists.txt", "bench", "build", "cmake", "examples", "include", "python"]
LINKED += ["scripts", "tests", "tools"]
KILLED_BY_SIGPIPE = 128 + signal.SIGPIPE
C_PRELUDE = "".join(f"#include <{name}.h>\n" for name in ("plait", "assert", "stdio", "stdlib"))


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def _stop(process: subprocess.Popen) -> None:
    """Lets it end by itself, and then ends whatever it has left running."""
    with suppress(BrokenPipeError):
        process.stdin.close()
    with suppress(subprocess.TimeoutExpired):
        process.wait(30)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    process.stdout.close()


def _ask(process: subprocess.Popen, request: str) -> str:
    print(request, file=process.stdin, flush=True)
    assert select.select([process.stdout], [], [], PATIENCE_SECONDS)[0], "it did not finish"
    answer = process.stdout.readline()
    assert answer, f"the process ended, with status {process.wait()}"
    return answer


def _uses(block: Block, file: str) -> bool:
    module = file.removesuffix(".py")
    return file in block.text or bool(re.search(rf"(import|from) {module}\b", block.text))


class Session(ExitStack):
    """`files` are there to begin with, and `caches` may be shared with other sessions."""

    def __init__(self, folder: Path, files: Path, caches: Path, runs_slow: bool) -> None:
        super().__init__()
        self.runs_slow = runs_slow
        self.folder, self.own = folder / "plait", folder
        shutil.copytree(files, self.folder)
        for name in LINKED:
            (self.folder / name).symlink_to(ROOT / name)
        (folder / "bin").mkdir()
        (folder / "bin/mpirun").symlink_to(ROOT / "scripts/mpirun_here.sh")
        programs = [folder / "bin", ROOT / ".venv/bin", BUILD, BUILD / "tests/unit"]
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith("PLAIT_")
        } | {
            "HOME": str(folder),
            "XDG_CACHE_HOME": str(caches),
            "PATH": os.pathsep.join([*map(str, programs), os.environ["PATH"]]),
            "JAX_PLATFORMS": "plait,cpu",
            "CHECKOUT": str(ROOT),
            "FREE_PORT": str(_free_port()),
        }
        self.unused_files: set[str] = set()
        self.fragments: list[str] = []

    def _start(self, *words: str | Path) -> subprocess.Popen:
        process = subprocess.Popen(
            words,
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.callback(_stop, process)
        return process

    @cached_property
    def _shell(self) -> subprocess.Popen:
        return self._start("bash", "-o", "pipefail")

    @cached_property
    def _python(self) -> subprocess.Popen:
        return self._start(sys.executable, Path(__file__).with_name("interpreter.py"))

    def shell(self, text: str) -> str:
        script, log = self.own / "command.sh", self.own / "command.log"
        script.write_text(text)
        request = f"source {shlex.quote(str(script))} </dev/null &>{shlex.quote(str(log))}; echo $?"
        status = int(_ask(self._shell, request))
        printed = log.read_text(errors="replace")
        assert status in (0, KILLED_BY_SIGPIPE), f"{text.strip()}\nexits with {status}:\n{printed}"
        return printed

    def _follow_command(self, command: Command, block: Block) -> None:
        if (row := LEDGER.get(command.key)) is not None:
            if "instead" in row:
                self.shell(row["instead"])
            if "slow" in row and self.runs_slow:
                self.shell(row["slow"])
            assert not command.output, "its output is shown, so it must really run"
        elif block.language == "inline" and command.is_synopsis:
            usage = self.shell("plait --help")
            for word in re.findall(r"(?<![\w-])--?[a-z-]+|^plait [a-z]+", command.key):
                assert re.search(rf"{word}\b", usage), f"`plait --help` does not mention {word}"
        else:
            assert not command.is_intrusive, f"`{command.key}` needs a row in ledger.toml"
            printed = self.shell(command.text)
            assert command.output is None or agrees(
                command.output, printed, block.note == "figures vary"
            ), f"{command.key}\nprints:\n{printed}"

    def _run_c(self, source: str, *flags: str) -> None:
        (self.own / "snippet.c").write_text(source)
        program = self.own / "snippet"
        words = ["cc", "-Wall", "-Wextra", "-Werror", *flags, f"{program}.c", "-o", program]
        words += [f"-I{ROOT}/include", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lplait", "-lm"]
        self.shell(f"{shlex.join(map(str, words))} && {shlex.quote(str(program))}")

    def _patch_sources(self, text: str) -> None:
        if not (self.folder / "src").exists():
            shutil.copytree(ROOT / "src", self.folder / "src")
        for name in apply_patch(self.folder, text):
            if name.endswith(".c"):
                self.shell(f"cc -fsyntax-only -Wall -Wextra -Werror -D_GNU_SOURCE -Isrc {name}")

    def _follow_block(self, page: Page, block: Block) -> None:
        kind, _, name = block.note.partition(": ")
        assert kind in ("", "file", "from", "figures vary"), f"`{block.note}` means nothing here"
        if block.language != "inline" or commands_in(block):
            self.unused_files -= {file for file in self.unused_files if _uses(block, file)}
        if kind == "file":
            (self.folder / name).write_text(block.text)
            self.unused_files.add(name)
        elif kind == "from":
            source = self.folder / name if (self.folder / name).exists() else ROOT / name
            shown, whole = (" ".join(text.split()) for text in (block.text, source.read_text()))
            assert agrees(f"...{shown}...".replace(" ... ", "..."), whole), f"it is not in {name}"
        elif block.language in ("sh", "console", "inline"):
            for command in commands_in(block):
                self._follow_command(command, block)
        elif block.language in ("python", "pycon"):
            request = {"path": str(page.path), "figures_vary": kind == "figures vary"}
            request |= {"line": block.line, "language": block.language, "text": block.text}
            failure = json.loads(_ask(self._python, json.dumps(request)))
            assert not failure, failure
        elif block.language == "c":
            source = f'#line {block.line} "{page.path}"\n{block.text}'
            if re.search(r"\bmain\(", source):
                self._run_c(source)
            else:
                self.fragments.append(source)
        elif block.language == "mlir":
            program = self.own / "snippet.mlir"
            program.write_text(block.text)
            verb = "check" if "check." in block.text else "explain"
            self.shell(f"plait {verb} {shlex.quote(str(program))}")
        elif block.language == "diff":
            self._patch_sources(block.text)
        else:
            assert block.language == "text", f"nothing runs a block of `{block.language}`"

    def follow(self, page: Page) -> None:
        for block in page.blocks:
            try:
                self._follow_block(page, block)
            except AssertionError as failure:
                raise AssertionError(f"{page.path}:{block.line}: {failure}") from None
        if self.fragments:
            body = "".join(self.fragments)
            self._run_c(f"{C_PRELUDE}int main(void) {{\n{body}}}\n", "-Wno-unused-variable")
        assert not self.unused_files, f"{page.path} never uses {self.unused_files}"
