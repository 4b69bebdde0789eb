"""The memory of a large audit."""

import tempfile
from pathlib import Path

from benchmarks.audit import table
from benchmarks.harness import WALKGATE, Row, interleaved, peak_memory


def run():
    with tempfile.TemporaryDirectory() as folder:
        table(10_000_000).write_parquet(path := Path(folder) / "rows.parquet")
        job = peak_memory(WALKGATE, "audit", path, "--time", "at", "--label", "won", "--horizon", "1h")
        (seconds,), (peak,) = interleaved(job, repeats=1, warm_up=False)
        yield Row("`audit` process, 10 million rows of Parquet", seconds, goal="under 6 GB", note=f"peak {peak:.1f} GB")
