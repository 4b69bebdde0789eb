"""Play the 2016-19 seasons of mlb_signals.csv through the gate, with a retrain every month.

python examples/signals_gate.py PATH/TO/mlb_signals.csv
"""

import sys
import tempfile

import polars as pl

import walkgate

FEATURES = ["bot", "side", "team", "opponent", "fair_prob", "entry_price", "edge", "pitcher_shift", "playoff"]
ROLES = {"time": "placed_at", "known_at": "settled_at", "label": "beat_close", "id": "signal_id", "group": "game_id"}


def play(path, folder):
    """The project afterwards, and the played signals with the gate's answers."""
    signals = pl.read_csv(path)
    month = signals["placed_at"].str.slice(0, 7)
    project = walkgate.Project.create(
        folder, signals.filter(month < "2016"), features=FEATURES, value=["clv", "profit"], **ROLES
    )
    played = []
    for name in month.filter(month >= "2016").unique().sort():
        project.retrain()
        coming = signals.filter(month == name)
        with walkgate.Gate(folder) as gate:
            answers = [
                gate.decide({name: row[name] for name in FEATURES}, key=row["signal_id"], at=row["placed_at"])
                for row in coming.iter_rows(named=True)
            ]
        project.add(coming)
        played.append(coming.with_columns(would_allow=pl.Series([answer.would_allow for answer in answers])))
    return project, pl.concat(played)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        walkgate.show(play(sys.argv[1], scratch)[0].verdict())
