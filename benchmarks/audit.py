"""A whole `audit` process against the script that people write instead, which only walks forward."""

import json
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import WALKGATE, Row, interleaved, peer_python, process

SCRIPT = """
import sys, numpy as np, pandas as pd
from lightgbm import LGBMClassifier
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.model_selection import TimeSeriesSplit
table = pd.read_csv(sys.argv[1], parse_dates=["at"]).sort_values("at")
X, y, scores = table.drop(columns=["at", "won"]), table["won"], []
for train, test in TimeSeriesSplit(4).split(X):
    model = LGBMClassifier(n_estimators=200, learning_rate=0.05, verbose=-1).fit(X.iloc[train], y.iloc[train])
    chance = model.predict_proba(X.iloc[test])[:, 1]
    scores.append((roc_auc_score(y.iloc[test], chance), brier_score_loss(y.iloc[test], chance)))
print(np.mean(scores, axis=0)[1])
"""


def table(rows, seed=7, days=730):
    """20 features, five of which matter a little."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(20, rows)).round(4)
    log_odds = 0.35 * X[0] - 0.25 * X[1] * (X[2] > 0) + 0.3 * np.tanh(X[3]) + 0.15 * np.abs(X[4]) - 0.1
    at = (
        pl.Series(1_700_000_000_000 + np.arange(rows) * (days * 86_400 / rows) // 1 * 1000)
        .cast(pl.Int64)
        .cast(pl.Datetime("ms"))
    )
    won = (rng.random(rows) < 1 / (1 + np.exp(-log_odds))) * 1
    return pl.DataFrame({"at": at, **{f"x{number}": column for number, column in enumerate(X)}, "won": won})


def run():
    python = peer_python("lightgbm", "pandas", "scikit-learn", "lightgbm")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.csv"
        for rows, goal, repeats in ((1_000, "2x", 9), (20_000, "2x", 5), (200_000, "1.5x", 3)):
            table(rows).write_csv(path)
            ours = process(WALKGATE, "audit", path, "--time", "at", "--label", "won", "--horizon", "1h", "--json")
            times, (printed, theirs) = interleaved(ours, process(python, "-c", SCRIPT, path), repeats=repeats)
            note = f"Brier {json.loads(printed)['walk_forward']['brier']:.4f} against {float(theirs):.4f}"
            yield Row(f"`audit` process, {rows:,} rows", *times, "pandas, TimeSeriesSplit, LGBMClassifier", goal, note)
