"""The walkgate.toml of a baseball project."""

import json

from walkgate.kits.baseball.features import FEATURES, RATINGS, ROLES
from walkgate.kits.baseball.heuristic import LOSS

_ROLES = "\n".join(f'{role} = "{column}"' for role, column in ROLES.items())
_LOSS = ", ".join(f'"{name}" = {weight}' for name, weight in LOSS.items())

FIRST_CONFIG = f"""\
# A walkgate project for MLB games. docs/baseball.md explains the columns and the parameters.

[data]
{_ROLES}
features = {json.dumps(FEATURES)}
exclude = ["home_score", "away_score"]   # outcomes, which only the loss may read

[promotion]
loss = {{ {_LOSS} }}
min_effect = 0.0005

[alarms]
stale_after = "6d"   # longer than the All-Star break
off_season = ["09-28", "04-01"]

# The champion. To try other parameters, copy this table under a new name and add: params = {{ command = 0.3 }}
[recipes.heuristic]
model = "baseball"

# Tuned every night, with shrinkage towards the champion's parameters.
[recipes.tuned]
model = "baseball"
tune = true

[recipes.logistic]
model = "logistic"
features = {json.dumps(RATINGS)}
"""
