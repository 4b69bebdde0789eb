"""One job at a small, a usual and a ten-times size, with its peak memory. Linux only."""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import WALKGATE, once, peak_memory

SIZES = (2_000, 20_000, 200_000)


def high_water_mark(process="self"):
    """In MB."""
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process}/status").read_text())[1]) / 1024


def called(name, call):
    """A function's seconds, and how far it raised this process's memory."""
    Path("/proc/self/clear_refs").write_text("5")  # starts the mark again
    before = high_water_mark()
    seconds, _ = once(call)
    return name, f"{seconds:.3f} s, +{max(high_water_mark() - before, 0):,.0f} MB"


def both(name, arguments, call):
    """Seconds as a Python call / seconds as a process / the process's peak MB."""
    (seconds, _), (whole, peak) = once(call), once(peak_memory(WALKGATE, *arguments))
    return name, f"{seconds:.2f} / {whole:.2f} / {peak * 1024:.0f}"


@dataclass(frozen=True)
class Table:
    columns: dict[str, dict[str, str]]

    def markdown(self):
        names = next(iter(self.columns.values()))
        rows = [["", *self.columns], ["---"] * (len(self.columns) + 1)]
        rows += [[name, *(cells[name] for cells in self.columns.values())] for name in names]
        return "\n" + "".join(f"| {' | '.join(row)} |\n" for row in rows)


def at_each_size(at_size, sizes=SIZES, unit="rows"):
    """`at_size(size, folder)` yields each job's name and cell."""
    columns = {}
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder:
            columns[f"{size:,} {unit}"] = dict(at_size(size, Path(folder)))
    return Table(columns)
