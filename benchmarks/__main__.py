"""python -m benchmarks [MODULE ...]"""

import importlib
import pkgutil
import sys

import benchmarks
from benchmarks.harness import HEADER

print(HEADER)
for name in sys.argv[1:] or [
    found.name for found in pkgutil.iter_modules(benchmarks.__path__) if found.name != "__main__"
]:
    for row in getattr(importlib.import_module(f"benchmarks.{name}"), "run", list)():
        print(row.markdown(), flush=True)
