"""The benchmark's table and plot."""

import itertools
import statistics
from dataclasses import dataclass
from pathlib import Path

from measure import Measurement


@dataclass
class Row:
    name: str
    xla: Measurement
    plait: Measurement
    warm: Measurement
    torch: Measurement | None = None
    floor: float = 0

    @property
    def group(self) -> str:
        return self.name.split("/")[0]

    @property
    def speed(self) -> float:
        return self.xla.seconds / self.plait.seconds


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}" if value >= 1 else f"{value:.2g}"


def table(heading: list[str], lines: list[list[str]]) -> str:
    rule = ["---"] + ["--:"] * (len(heading) - 1)
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [heading, rule, *lines])


def cells(row: Row) -> list[str]:
    return [
        f"`{row.name}`",
        *(figure(1e3 * side.seconds) for side in (row.xla, row.plait)),
        figure(row.speed),
        figure(row.torch.seconds / row.plait.seconds) if row.torch else "",
        f"{row.floor / row.plait.seconds:.0%}" if row.floor else "",
        *(f"{1e3 * side.compile_seconds:,.0f}" for side in (row.xla, row.plait, row.warm)),
        figure(row.xla.peak_bytes / row.plait.peak_bytes),
    ]


def summary(name: str, rows: list[Row]) -> list[str]:
    speeds = [row.speed for row in rows]
    cold = [row.xla.compile_seconds / row.plait.compile_seconds for row in rows]
    warm = [row.xla.compile_seconds / row.warm.compile_seconds for row in rows]
    mean = statistics.geometric_mean
    figures = mean(speeds), statistics.median(speeds), min(speeds), mean(cold), mean(warm)
    return [name, str(len(rows)), *map(figure, figures)]


def tables(rows: list[Row]) -> str:
    names = dict.fromkeys(row.group for row in rows)
    groups = {f"`{name}/*`": [row for row in rows if row.group == name] for name in names}
    standard = [row for row in rows if row.group not in ("everyday", "f64", "report", "library")]
    parts = {"the standard workloads": standard, **groups}
    overview = table(
        ["Programs", "Count", "Speed", "Median", "Worst", "Compile", "Compile, warm"],
        [summary(name, part) for name, part in parts.items() if part],
    )
    detail = table(
        [
            "Program",
            "XLA, ms",
            "Plait, ms",
            "Speed",
            "Beside torch",
            "Roofline",
            "XLA compile, ms",
            "Plait, ms",
            "Warm, ms",
            "Memory",
        ],
        [cells(row) for row in itertools.chain(*groups.values())],
    )
    return f"{overview}\n{detail}"


def plot(rows: list[Row], path: Path) -> None:
    """A dot for each program, in a line for each group."""
    from matplotlib.figure import Figure

    groups = list(dict.fromkeys(row.group for row in rows))
    canvas = Figure(figsize=(8, 0.45 * len(groups) + 0.9), layout="constrained")
    axes = canvas.subplots()
    for line, group in enumerate(groups):
        speeds = [row.speed for row in rows if row.group == group]
        heights = [line + 0.07 * (at % 5 - 2) for at in range(len(speeds))]
        axes.scatter(speeds, heights, s=18, color="#2a6fb0", alpha=0.7, linewidths=0)
        axes.vlines(statistics.geometric_mean(speeds), line - 0.33, line + 0.33, color="#c2410c")
    axes.axvline(1, color="gray", linewidth=1)
    axes.set_xscale("log")
    ticks = [0.5, 1, 2, 5, 10, 20, 50, 100]
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.set_yticks(range(len(groups)), groups)
    axes.invert_yaxis()
    axes.set_xlabel("XLA:CPU's time over Plait's; a bar marks the geometric mean")
    axes.spines[["top", "right"]].set_visible(False)
    canvas.savefig(path, dpi=110, metadata={"Software": None})
