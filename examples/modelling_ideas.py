"""Each modelling idea, tried on the real tables. Prints the table in docs/models.md.

python examples/modelling_ideas.py FOLDER_WITH_THE_DATA
"""

import sys
from pathlib import Path

import numpy as np

import walkgate

SIGNALS = {
    "time": "placed_at",
    "known_at": "settled_at",
    "label": "beat_close",
    "id": "signal_id",
    "group": "game_id",
    "segment": "bot",
}
AFTERWARDS = {"exclude": ["close_price", "won", "clv", "profit"]}
BITCOIN = {"time": "timestamp", "label": "target", "horizon": "24h"}


@walkgate.formula(base=(0, -1, 1), edge=(0, -20, 20), shift=(0, -40, 40), fair=(0, -5, 5))
def line_moves(x, base, edge, shift, fair):
    return 1 / (1 + np.exp(-(base + edge * x["edge"] + shift * x["pitcher_shift"] + fair * (x["fair_prob"] - 0.5))))


@walkgate.formula(base=(0, -3, 3), volatility=(0, -200, 200))
def moves_when_volatile(x, base, volatility):
    return 1 / (1 + np.exp(-(base + volatility * (x["volatility_24h"] - 0.005))))


def ideas(path, roles, formula, decay, features):
    default = walkgate.audit(path, decay=decay, segments="segment" in roles, placebo=True, **roles)
    recipes = {
        "default": None,
        "logistic": "logistic",
        "XGBoost": "xgboost",
        "a blend of those three": {"model": "blend", "members": ["lightgbm", "logistic", "xgboost"]},
        "default, calibrated": {"calibrate": "sigmoid"},
        "default, tuned": {"tune": True},
        "a formula, tuned from zeros": {"model": formula, "tune": True},
    }
    for name, recipe in recipes.items():
        forward = (walkgate.audit(path, model=recipe, **roles) if recipe else default).walk_forward
        yield name, f"AUC {forward.estimate:.3f}, Brier {forward.brier:.4f}"
    gain = default.decay.evidence
    yield (
        "decay",
        f"{decay}: gain {gain.gain:+.4f} ({gain.low:+.4f} to {gain.high:+.4f}), {default.decay.effective_rows:,.0f} effective rows",
    )
    yield (
        "submodels",
        "; ".join(
            f"{one.segment} {one.evidence.gain:+.4f}, {'adopted' if one.adopted else 'rejected'}"
            for one in default.segments
        ),
    )
    ablations = (walkgate.ablate(path, name, **roles) for name in features)
    yield "`ablate`", "; ".join(f"`{one.columns[0]}` {one.gain:+.3f}, {one.verdict}" for one in ablations)
    yield (
        "placebo",
        f"shuffled {default.placebo.random.estimate:.3f}, walk-forward {default.placebo.walk_forward.estimate:.3f}",
    )


if __name__ == "__main__":
    data = Path(sys.argv[1])
    signals = dict(
        ideas(data / "mlb_signals.csv", SIGNALS | AFTERWARDS, line_moves, "365d", ["pitcher_shift", "playoff"])
    )
    bitcoin = dict(ideas(data / "btc_features.csv", BITCOIN, moves_when_volatile, "90d", ["volatility_24h", "rsi_14"]))
    print("| Idea | MLB signals | Bitcoin |\n|---|---|---|")
    for name, result in signals.items():
        print(f"| {name} | {result} | {bitcoin[name] or 'no segments'} |")
