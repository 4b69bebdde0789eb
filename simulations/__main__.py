"""python -m simulations [MODULE ...] [--scale X]"""

import argparse
import importlib
import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("modules", nargs="*", default=["verdicts", "coverage", "ideas", "gate", "crashes", "years"])
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of runs")
    arguments = parser.parse_args()
    for name in arguments.modules:
        print(f"\n## {name}\n")
        for line in importlib.import_module(f"simulations.{name}").run(arguments.scale):
            print(line, flush=True)
