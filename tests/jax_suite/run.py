"""Runs JAX's own tests on Plait and on XLA:CPU, and prints how they compare.

Results are kept for each case, and a run only does what is still missing, so it can be stopped
and started again. See docs/conformance.md.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import journal
import report
from journal import Entry

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
FILES = [
    "lax_test",
    "lax_numpy*_test",
    "lax_control_flow_test",
    "lax_autodiff_test",
    "nn_test",
    "random_test",
    "linalg_test",
]
PLATFORMS = {"plait": "plait,cpu", "xla": "cpu"}
MODES = {"x32": "0", "x64": "1"}


def run_shard(options: argparse.Namespace, backend: str, mode: str, file: str, cases) -> None:
    """Runs one process. If it dies in a case, that case gets the blame."""
    path = journal.locate(options.results, backend, mode, file)
    job = {
        "file": f"{file}.py",
        "journal_path": str(path),
        "cases": cases,
        "build": options.build if backend == "plait" else "",
        "case_seconds": options.case_seconds,
        "shard_seconds": options.shard_seconds,
    }
    environment = {
        "JAX_PLATFORMS": PLATFORMS[backend],
        "JAX_ENABLE_X64": MODES[mode],
        "JAX_NUM_GENERATED_CASES": str(options.generated_cases),
        "PYTHONHASHSEED": "0",
    }
    before = journal.read(path)
    done = subprocess.run(
        [*shlex.split(options.prefix), sys.executable, HERE / "shard.py"],
        input=json.dumps(job),
        cwd=options.checkout / "tests",
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    after = journal.read(path)
    if after == before:
        raise SystemExit(f"{file} ran no case on {backend}:\n{done.stdout[-4000:]}")
    hung = re.search(r"Timeout \([\d:.]+\)!", done.stdout)
    verdict = ("hung", "") if hung else ("crashed", f"status {done.returncode}")
    for case, entry in after.items():
        if entry.state == journal.STARTED:
            journal.append(path, Entry(case, *verdict, done.stdout[-8000:], build=entry.build))


def run_file(options: argparse.Namespace, backend: str, mode: str, file: str) -> None:
    path = journal.locate(options.results, backend, mode, file)
    # A case that is still marked as started was interrupted along with this script.
    again = {journal.STARTED, *(journal.FAULTS if options.rerun and backend == "plait" else ())}
    stale = [case for case, entry in journal.read(path).items() if entry.state in again]
    journal.append(path, *(Entry(case, journal.PENDING) for case in stale))

    wanted = None
    if backend == "xla" and options.xla_where_needed:
        ours = journal.read(journal.locate(options.results, "plait", mode, file))
        wanted = [case for case in ours if ours[case].state in ("skipped", *journal.FAULTS)]
    elif options.rerun and backend == "plait":
        wanted = stale
    while wanted != []:
        entries = journal.read(path)
        pending = {case for case, entry in entries.items() if entry.state == journal.PENDING}
        if entries and not (pending if wanted is None else pending.intersection(wanted)):
            return
        print(f"running {file} on {backend}, {mode}", file=sys.stderr, flush=True)
        run_shard(options, backend, mode, file, wanted)


def describe_build() -> str:
    command = ["git", "describe", "--always", "--dirty"]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout.strip()


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("checkout", type=Path, help="JAX's source, at the version that is installed")
    add("--results", type=Path, default=ROOT / "build/jax-suite", help="the folder of results")
    add("--files", nargs="+", default=FILES, help="patterns for the names of test files")
    add("--backends", nargs="*", choices=PLATFORMS, default=list(PLATFORMS), help="none: report")
    add("--modes", nargs="+", choices=MODES, default=list(MODES))
    add("--rerun", action="store_true", help="on Plait, run only the cases that it has failed")
    add("--xla-where-needed", action="store_true", help="on XLA, run only those or skipped ones")
    add("--generated-cases", type=int, default=1, help="keep to one value for each folder")
    add("--jobs", type=int, default=1, help="files to run at once")
    add("--prefix", default="", help="a command to start each process with, such as 'nice'")
    add("--case-seconds", type=float, default=300, help="a case that takes longer has hung")
    add("--shard-seconds", type=float, default=600, help="a process starts no case after this")
    add("--build", default=describe_build(), help="a name to record for this build of Plait")
    options = parser.parse_args()
    options.results = options.results.resolve()
    return options


def main() -> int:
    options = parse_options()
    files = []
    for pattern in options.files:
        paths = sorted((options.checkout / "tests").glob(f"{pattern}.py"))
        if not paths:
            raise SystemExit(f"{options.checkout} has no tests/{pattern}.py")
        files += [path.stem for path in paths if path.stem not in files]
    for backend in options.backends:
        jobs = [(options, backend, mode, file) for mode in options.modes for file in files]
        with ThreadPoolExecutor(options.jobs) as pool:
            list(pool.map(lambda job: run_file(*job), jobs))
    return 0 if report.show(options.results, options.modes, files) else 1


if __name__ == "__main__":
    sys.exit(main())
