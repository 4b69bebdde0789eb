"""What skew costs: the score that recent training rows lose when they are given the same."""

import numpy as np

from walkgate.core.arrays import Bools, Floats
from walkgate.data.dataset import Dataset
from walkgate.live.feature_skew import FeatureSkew, encoded
from walkgate.live.served import Served
from walkgate.stats.scores import METRICS
from walkgate.store.versions import Version

COSTED_ROWS = 5_000


def skew_costs(
    version: Version, served: Served, training: Dataset, faulty: list[FeatureSkew]
) -> tuple[dict[str, float], float]:
    """For each feature alone, and for all together."""
    model, rows = version.model, training.take(np.arange(len(training))[-COSTED_ROWS:])
    if not faulty or not len(rows):
        return {}, 0.0
    X, rng, metric = model.encoder.encode(rows.columns), np.random.default_rng(0), METRICS[model.target.metric]

    def score(features: Floats) -> float:
        return metric.score(
            rows.label, model.predict_encoded(features), model.target.base_rate(rows.label, len(rows))
        ).value

    whole, together, costs = score(X), X.copy(), {}
    for one in faulty:
        place, live = model.encoder.names.index(one.name), encoded(model.encoder, one.name, served.columns)
        column, present = X[:, place].copy(), np.sort(live[~np.isnan(live)])
        known: Bools = ~np.isnan(column)
        if one.status == "shifted" and len(present):
            ranks = np.argsort(np.argsort(column[known], kind="stable"))
            column[known] = present[ranks * len(present) // max(len(ranks), 1)]
        column[rng.random(len(column)) < 1 - (len(present) / len(live)) / max(known.mean(), 1e-9)] = np.nan
        alone = X.copy()
        alone[:, place] = together[:, place] = column
        costs[one.name] = max(0.0, whole - score(alone))
    return costs, max(0.0, whole - score(together))
