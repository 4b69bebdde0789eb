"""A paper-trading bot: it asks the gate about every signal, imports outcomes weekly, and enforces once that is earned.

Blocked signals are imported too, with the outcome that they would have had, so the verdict still sees both sides.

    python examples/paper_bot.py [FOLDER]
"""

import sys
import tempfile

import polars as pl

import walkgate

FEATURES = ["sport", "entry_price", "edge", "form", "rest_days"]


def main(folder):
    signals = walkgate.simulate_trades(330, games_per_day=20, trades_per_game=1)
    weeks = signals.with_columns(week=pl.col("placed_at").dt.truncate("1w")).partition_by("week", include_key=False)
    project = walkgate.Project.create(folder, pl.concat(weeks[:25]), features=FEATURES, **walkgate.SIMULATED_ROLES)
    print(project.retrain().reason)

    with walkgate.Gate(folder) as gate:
        for week in weeks[25:]:
            profit = 0.0
            for signal in week.iter_rows(named=True):
                decision = gate.decide(
                    {name: signal[name] for name in FEATURES}, key=signal["trade_id"], at=signal["placed_at"]
                )
                if decision.allow:
                    profit += signal["profit"]
            project.add(week)
            project.retrain()
            if decision.mode == "shadow" and project.verdict().verdict == "enforce":
                try:
                    print(project.mode("enforce").reason)
                except walkgate.WalkgateError as refusal:
                    print(refusal)
            gate.refresh()  # a live bot need not: the gate looks twice a second
            print(f"{week['placed_at'][0]:%Y-%m-%d}  {decision.mode:8} profit {profit:+6.2f}")
    print(project.verdict("profit").reason)
    return project


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else tempfile.mkdtemp(prefix="paper-bot-"))
