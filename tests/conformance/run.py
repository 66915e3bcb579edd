"""Runs `plait check` over StableHLO's conformance programs, against a list of known failures.

A failure that is not listed, a listed case that passes, or one that fails for another cause, fails
the run. Without the programs it says so and succeeds.
"""

import argparse
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
SETS = ["testdata", "interpret", "math"]
FILES_PER_PROCESS = 16
SECONDS_PER_PROCESS = 600


@dataclass
class Outcome:
    passed: int = 0
    failures: dict[str, str] = field(default_factory=dict)

    def add(self, other: "Outcome") -> None:
        self.passed += other.passed
        self.failures |= other.failures


def check(options: argparse.Namespace, files: list[str]) -> Outcome:
    try:
        done = subprocess.run(
            [options.program.resolve(), "check", *files],
            cwd=options.data,
            env=os.environ | {"PLAIT_ENGINE": options.engine},
            capture_output=True,
            text=True,
            timeout=SECONDS_PER_PROCESS,
        )
        summary = re.search(r"^(\d+) passed, (\d+) failed$", done.stdout, re.MULTILINE)
        if summary and done.returncode in ((1, 2) if int(summary[2]) else (0,)):
            failures = re.findall(r"^FAIL (\S+): (.*)$", done.stdout, re.MULTILINE)
            return Outcome(int(summary[1]), dict(failures))
        ending = f"ended with status {done.returncode}: {done.stderr[-400:]}"
    except subprocess.TimeoutExpired:
        ending = "timed out"
    if len(files) == 1:
        return Outcome(failures={files[0]: ending})
    # Find the file that brought the process down, and keep the results of the others.
    outcome = Outcome()
    for file in files:
        outcome.add(check(options, [file]))
    return outcome


def read_known_failures(engine: str) -> dict[str, str]:
    """Maps each case to text that its message must hold."""
    known: dict[str, str] = {}
    for path in [HERE / "known/every_engine.txt", HERE / f"known/{engine}.txt"]:
        message = ""
        for line in path.read_text().splitlines() if path.exists() else []:
            if line.startswith("message: "):
                message = line.removeprefix("message: ")
            elif line and not line.startswith("#"):
                file, *numbers = line.split()
                known |= dict.fromkeys([f"{file}#{n}" for n in numbers] or [file], message)
    return known


def find_surprises(failures: dict[str, str], known: dict[str, str]) -> list[str]:
    return [
        f"unexpected failure: {case}: {message}"
        for case, message in failures.items()
        if case not in known or known[case] not in message
    ] + [f"unexpected pass: {case}" for case in known if case not in failures]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", choices=["reference", "compiled", "auto"])
    parser.add_argument("patterns", nargs="*", help="such as 'testdata/dot_*'; by default, all")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take each Nth file")
    parser.add_argument("--program", type=Path, default=ROOT / ".venv/bin/plait")
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared/stablehlo")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    if not options.data.is_dir():
        print(f"conformance skipped: {options.data} is absent")
        return 0
    patterns = options.patterns or [f"{name}/*.mlir" for name in SETS]
    paths = {path for pattern in patterns for path in options.data.glob(pattern)}
    files = sorted(str(path.relative_to(options.data)) for path in paths)[:: options.every]
    if not files:
        print(f"no program in {options.data} matches")
        return 1

    batches = [files[at : at + FILES_PER_PROCESS] for at in range(0, len(files), FILES_PER_PROCESS)]
    outcome = Outcome()
    with ThreadPoolExecutor(options.jobs) as pool:
        for part in pool.map(lambda batch: check(options, batch), batches):
            outcome.add(part)

    known = read_known_failures(options.engine)
    if options.patterns or options.every > 1:
        known = {case: text for case, text in known.items() if case.split("#")[0] in files}
    surprises = find_surprises(outcome.failures, known)
    for surprise in surprises:
        print(surprise)
    print(
        f"{options.engine}: {outcome.passed} passed, {len(outcome.failures)} failed, "
        f"{len(surprises)} unexpected"
    )
    return 1 if surprises else 0


if __name__ == "__main__":
    sys.exit(main())
