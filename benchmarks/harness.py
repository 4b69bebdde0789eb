"""Side-by-side timing."""

import os
import statistics
import subprocess
import sys
import time
import venv
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared" / "data"
WALKGATE = str(Path(sys.executable).with_name("walkgate"))
# Without cached bytecode every start-up would be timed with a compile.
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
ENVIRONMENT |= {"DO_NOT_TRACK": "true", "MLFLOW_DISABLE_TELEMETRY": "true"}


@dataclass(frozen=True)
class Row:
    job: str
    ours: float
    peer: float | None = None
    against: str = ""
    goal: str = ""
    note: str = ""

    def markdown(self):
        ratio = f"{self.peer / self.ours:,.1f}x" if self.peer else ""
        cells = (self.job, _time(self.ours), self.against, _time(self.peer), ratio, self.goal, self.note)
        return f"| {' | '.join(cells)} |"


HEADER = "| Job | walkgate | Against | Its time | Ratio | Goal | Note |\n|---|---|---|---|---|---|---|"


def _time(seconds):
    if seconds is None:
        return ""
    return (
        f"{seconds:.2f} s"
        if seconds >= 0.1
        else f"{seconds * 1e3:.1f} ms"
        if seconds >= 1e-3
        else f"{seconds * 1e6:.1f} us"
    )


def interleaved(*jobs, repeats=5, warm_up=True):
    """Each job's median time, taking turns so that a busy machine slows all alike; then each one's last result."""
    times, results = [[] for _ in jobs], [None] * len(jobs)
    for _ in range(repeats + warm_up):
        for place, job in enumerate(jobs):
            start = time.perf_counter()
            results[place] = job()
            times[place].append(time.perf_counter() - start)
    return [statistics.median(own[warm_up:]) for own in times], results


def once(job):
    """The job's seconds, and its result."""
    (seconds,), (result,) = interleaved(job, repeats=1, warm_up=False)
    return seconds, result


def process(*command, cwd=None):
    """A job that runs a command and returns what it printed."""

    def job():
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=ENVIRONMENT, cwd=cwd)
        if done.returncode not in (0, 3):
            raise RuntimeError(done.stderr[-2000:])
        return done.stdout

    return job


def peak_memory(*command):
    """A job that runs a command and returns its peak memory in GB. Linux only."""
    code = """
import resource, subprocess, sys
assert subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode in (0, 3)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
    job = process(sys.executable, "-c", code, *command)
    return lambda: int(job()) / 2**20


def peer_python(name, *requirements):
    """The interpreter of an environment that holds one peer, as its users would install it."""
    home = ROOT / "benchmarks" / ".peers" / name
    python = home / ("Scripts" if os.name == "nt" else "bin") / "python"
    if not (home / "ready").exists():
        venv.create(home, with_pip=True, clear=True)
        process(python, "-m", "pip", "install", "--quiet", *requirements)()
        (home / "ready").touch()
    return python
