"""From candles to a verdict on buy and sell models: python examples/candles_blend.py [CANDLES]

CANDLES holds hourly OHLCV bars, stamped at the open. Without it the bars are a random walk, where nothing can be learned.
It needs the xgboost extra.
"""

import sys

import numpy as np
import polars as pl

import walkgate
from walkgate.kits import candles

# Each member's weight is its edge on the latest fold inside the training rows, so no test window chooses its own.
BLEND = {"model": "blend", "members": ["lightgbm", "xgboost", "logistic"], "weights": "latest"}


def random_walk(hours=2400):
    minutes = 100 * np.exp(np.random.default_rng(0).normal(0, 0.0007, hours * 60).cumsum()).reshape(hours, 60)
    prices = {"open": minutes[:, 0], "high": minutes.max(axis=1), "low": minutes.min(axis=1), "close": minutes[:, -1]}
    return pl.DataFrame({"timestamp": 1_735_689_600 + 3600 * np.arange(hours), **prices})


def main(bars):
    audits = {}
    for side in ("buy", "sell"):
        built = candles.table(bars, side=side, barrier="2%", horizon="24h")
        # `known_at` is 24 hours after each row, so training already stops 24 hours before each test window.
        audits[side] = walkgate.audit(built.table, model=BLEND, folds=4, test_span="5d", **built.roles)
        print(f"\n===== {side} =====")
        walkgate.show(audits[side])
    return audits


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else random_walk())
