"""Compares the journals of the two back ends."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import journal
from journal import Entry

REQUIRED_SHARE = 0.98
NOT_RUN = (journal.PENDING, journal.STARTED)


@dataclass(frozen=True)
class Case:
    file: str
    mode: str
    plait: Entry
    xla: Entry

    @property
    def counts(self) -> bool:
        """Whether XLA passes it. Until XLA has run it, assume so."""
        return self.xla.state in ("passed", *NOT_RUN)

    @property
    def is_worth_listing(self) -> bool:
        if self.plait.state == "skipped":
            return self.xla.state == "passed"
        return self.counts if self.plait.state == "failed" else self.plait.state in journal.FAULTS


def load(results: Path, mode: str, file: str) -> list[Case]:
    plait, xla = (
        journal.read(journal.locate(results, name, mode, file)) for name in ("plait", "xla")
    )
    absent = {name: Entry(name, journal.PENDING) for name in plait | xla}
    return [Case(file, mode, plait.get(name, e), xla.get(name, e)) for name, e in absent.items()]


def score(cases: list[Case]) -> tuple[int, int]:
    states = [case.plait.state for case in cases if case.counts]
    return states.count("passed"), len(states)


def table_row(title: str, groups: list[list[Case]]) -> str:
    cells = [title]
    for passed, total in map(score, groups):
        cells += [f"{passed} / {total}", f"{100 * passed / total:.1f}%" if total else ""]
    return f"| {' | '.join(cells)} |"


def show_totals(mode: str, cases: list[Case]) -> None:
    tallies = {
        "Plait": Counter(case.plait.state for case in cases),
        "XLA": Counter(case.xla.state for case in cases),
        "Plait's builds": Counter(case.plait.build for case in cases if case.plait.build),
    }
    for title, tally in tallies.items():
        print(f"{mode}, {title}: " + ", ".join(f"{n} {name}" for name, n in tally.most_common()))


def show_failures(cases: list[Case]) -> None:
    kinds = defaultdict(list)
    for case in cases:
        if case.is_worth_listing:
            kind = re.sub(r"(?<![a-z\d])\d[\d.e+x-]*", "N", case.plait.message)[:140]
            kinds[f"{case.plait.state}: {kind}"].append(case)
    for kind, members in sorted(kinds.items(), key=lambda item: -len(item[1])):
        print(f"\n{len(members)} {kind}")
        for case in members[:4]:
            print(f"    {case.mode} {case.file}.py::{case.plait.case}")


def show(results: Path, modes: list[str], files: list[str]) -> bool:
    """Prints the report. True if every file has run, and the share is met with no crash or hang."""
    by_file = {file: [load(results, mode, file) for mode in modes] for file in files}
    by_mode = [[c for groups in by_file.values() for c in groups[i]] for i in range(len(modes))]
    everything = [case for cases in by_mode for case in cases]

    show_failures(everything)
    print("\n| File |" + "".join(f" {mode}: Plait / XLA | Share |" for mode in modes))
    print("|---|" + "--:|--:|" * len(modes))
    for file, groups in by_file.items():
        print(table_row(f"`{file}`", groups))
    print(table_row("All", by_mode), end="\n\n")
    for mode, cases in zip(modes, by_mode, strict=True):
        show_totals(mode, cases)

    return (
        all(all(groups) for groups in by_file.values())
        and not any(case.plait.state in ("crashed", "hung", *NOT_RUN) for case in everything)
        and all(passed >= REQUIRED_SHARE * total for passed, total in map(score, by_mode))
    )
