"""Takes each guard of guards.toml out of the product in turn, and wants its test to fail.

Nothing in the tree changes. One file is compiled again and linked into copies of the programs,
which are mounted over the real ones in namespaces that end with the test.
"""

import argparse
import shlex
import subprocess
import sys
import tempfile
import time
import tomllib
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build/release"
ISOLATED = shlex.split("unshare --map-root-user --mount --pid --fork --mount-proc --kill-child")


@dataclass(frozen=True)
class Guard:
    name: str
    file: str
    present: str
    removed: str
    test: str
    environment: str = ""

    @property
    def is_tested_from_python(self) -> bool:
        return ".py::" in self.test

    @property
    def programs(self) -> list[str]:
        if self.is_tested_from_python:
            return ["plait", "libplait_pjrt.so"]
        return [f"tests/unit/{self.test.split('::')[0]}"]

    @property
    def command(self) -> list[str]:
        if self.is_tested_from_python:
            return [sys.executable, "-m", "pytest", "-xq", f"tests/python/{self.test}"]
        settings = f"PLAIT_CASE={self.test.split('::')[1]}", f"PLAIT_CACHE_DIR={BUILD}/cache"
        return ["env", *settings, *self.environment.split(), str(BUILD / self.programs[0])]

    def source_without(self) -> str:
        source = (ROOT / self.file).read_text()
        if source.count(self.present) != 1:
            raise LookupError(f"{self.name}: {self.file} should have `{self.present}` once")
        return source.replace(self.present, self.removed)


def guards() -> list[Guard]:
    table = tomllib.loads(Path(__file__).with_name("guards.toml").read_text())
    return [Guard(name, **entry) for name, entry in table.items()]


def recipe(target: str) -> list[str]:
    """The words of the command that makes `target`."""
    line = subprocess.check_output(["ninja", "-t", "commands", "-s", target], cwd=BUILD, text=True)
    return shlex.split(line.strip().removeprefix(": && ").removesuffix(" && :"))


def replacements(guard: Guard, folder: Path) -> dict[Path, Path]:
    """Makes the files that lack the guard, and tells which each stands for."""
    source = folder / Path(guard.file).name
    source.write_text(guard.source_without())
    if source.suffix != ".c":
        return {ROOT / guard.file: source}
    made = {}
    for program in guard.programs:
        link = recipe(program)
        # A test's link may name no such object, but an archive, which a new object overrides.
        named = [word for word in link if word.endswith(f"/{guard.file}.o")]
        if not named and guard.is_tested_from_python:
            continue
        words = recipe(named[0] if named else f"CMakeFiles/plait_core.dir/{guard.file}.o")
        changed = str(source.with_suffix(".o"))
        words = [*words[: words.index("-MD")], "-w", "-c", "-o", changed, str(source)]
        subprocess.run(words, cwd=BUILD, check=True)
        link = [link[0], changed, *(word for word in link[1:] if word not in named)]
        made[BUILD / program] = copy = folder / Path(program).name
        link[link.index("-o") + 1] = str(copy)
        subprocess.run([*link, "-Wl,--strip-debug"], cwd=BUILD, check=True)
    if not made:
        raise LookupError(f"{guard.name}: {guard.test} does not use {guard.file}")
    return made


def outcome(guard: Guard, files: dict[Path, Path], seconds: float) -> str:
    mounts = [["mount", "--bind", str(new), str(old)] for old, new in files.items()]
    script = "".join(f"{shlex.join(mount)} || exit 77; " for mount in mounts)
    # The shell stays as the first process, which signals treat differently.
    script += f"{shlex.join(guard.command)} || exit 1"
    try:
        done = subprocess.run(
            [*ISOLATED, "sh", "-c", script], cwd=ROOT, capture_output=True, timeout=seconds
        )
    except subprocess.TimeoutExpired:
        return "hangs"
    if done.returncode == 77:
        raise OSError(done.stderr.decode())
    return "fails" if done.returncode else "passes"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="parts of guards' names; all by default")
    names = parser.parse_args().names or [""]
    chosen = [guard for guard in guards() if any(name in guard.name for name in names)]
    usual_seconds: dict[str, float] = {}
    missed = 0
    for guard in chosen:
        if guard.test not in usual_seconds:
            start = time.monotonic()
            if outcome(guard, {}, 900) != "passes":
                sys.exit(f"{guard.test} does not pass with its guard in place")
            usual_seconds[guard.test] = time.monotonic() - start
        with tempfile.TemporaryDirectory(dir=BUILD) as folder:
            files = replacements(guard, Path(folder))
            verdict = outcome(guard, files, 20 + 3 * usual_seconds[guard.test])
        missed += verdict == "passes"
        print(f"{'MISSED' if verdict == 'passes' else verdict:6} {guard.name}", flush=True)
    print(f"{len(chosen) - missed} of {len(chosen)} removals were noticed")
    return 1 if missed or not chosen else 0


if __name__ == "__main__":
    sys.exit(main())
