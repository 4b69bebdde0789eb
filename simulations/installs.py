"""A stranger's install: from a wheel and from a git URL, with no extras, outside the checkout.

It uses each of python3.11, python3.12 and python3.13 that is on PATH.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def run(scale):
    yield "| Python | From | `walkgate demo` |\n|---|---|---|"
    with tempfile.TemporaryDirectory() as folder:

        def call(*command, status=0):
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
            assert done.returncode == status, done.stderr[-2000:]
            return done.stdout + done.stderr

        call(sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT)
        sources = {"a wheel": next(Path(folder).glob("*.whl")), "git": f"git+{ROOT.as_uri()}"}
        for python in filter(shutil.which, ("python3.11", "python3.12", "python3.13")):
            call(python, "-m", "venv", python)
            pip, walkgate = (Path(folder) / python / "bin" / name for name in ("pip", "walkgate"))
            for name, source in sources.items():
                call(pip, "uninstall", "--yes", "walkgate")
                call(pip, "install", source)
                start, home = time.perf_counter(), f"{python} {name}"
                assert "PROMOTED" in call(walkgate, "demo", home)
                yield f"| {python} | {name} | {time.perf_counter() - start:.0f} s |"
            roles = ("--time", "placed_at", "--label", "won", "--model", "xgboost")
            assert 'pip install ".[xgboost]"' in call(walkgate, "audit", f"{home}/trades.csv", *roles, status=2)
