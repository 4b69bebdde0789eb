"""The memory of a large audit."""

import tempfile
from pathlib import Path

from benchmarks.audit import table
from benchmarks.harness import WALKGATE, Row, once, peak_memory


def run():
    for ending in ("csv", "parquet"):
        with tempfile.TemporaryDirectory() as folder:
            getattr(table(10_000_000), f"write_{ending}")(path := Path(folder) / f"rows.{ending}")
            seconds, peak = once(
                peak_memory(WALKGATE, "audit", path, "--time", "at", "--label", "won", "--horizon", "1h")
            )
            yield Row(
                f"`audit` process, 10 million rows, {ending}", seconds, goal="under 6 GB", note=f"peak {peak:.1f} GB"
            )
