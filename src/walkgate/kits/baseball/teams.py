"""Franchises and parks under every name that the sources give them. The key is Retrosheet's code."""

from typing import NamedTuple


class Team(NamedTuple):
    name: str
    short: str
    """As a scoreboard has it."""
    mlb_id: int
    formerly: str = ""
    """Other codes and nicknames of the same franchise, so that its ratings survive a move or a new name."""


TEAMS = {
    "ANA": Team("Angels", "LAA", 108, "CAL LAA"),
    "ARI": Team("Diamondbacks", "ARI", 109, "D-backs"),
    "ATH": Team("Athletics", "ATH", 133, "OAK KC1 PHA"),
    "ATL": Team("Braves", "ATL", 144, "MLN BSN"),
    "BAL": Team("Orioles", "BAL", 110, "SLA MLA"),
    "BOS": Team("Red Sox", "BOS", 111),
    "CHA": Team("White Sox", "CWS", 145),
    "CHN": Team("Cubs", "CHC", 112),
    "CIN": Team("Reds", "CIN", 113),
    "CLE": Team("Guardians", "CLE", 114, "Indians"),
    "COL": Team("Rockies", "COL", 115),
    "DET": Team("Tigers", "DET", 116),
    "HOU": Team("Astros", "HOU", 117),
    "KCA": Team("Royals", "KC", 118),
    "LAN": Team("Dodgers", "LAD", 119, "BRO"),
    "MIA": Team("Marlins", "MIA", 146, "FLO"),
    "MIL": Team("Brewers", "MIL", 158, "SE1"),
    "MIN": Team("Twins", "MIN", 142, "WS1"),
    "NYA": Team("Yankees", "NYY", 147),
    "NYN": Team("Mets", "NYM", 121),
    "PHI": Team("Phillies", "PHI", 143),
    "PIT": Team("Pirates", "PIT", 134),
    "SDN": Team("Padres", "SD", 135),
    "SEA": Team("Mariners", "SEA", 136),
    "SFN": Team("Giants", "SF", 137, "NY1"),
    "SLN": Team("Cardinals", "STL", 138),
    "TBA": Team("Rays", "TB", 139),
    "TEX": Team("Rangers", "TEX", 140, "WS2"),
    "TOR": Team("Blue Jays", "TOR", 141),
    "WAS": Team("Nationals", "WSH", 120, "MON Expos"),
}
FRANCHISES = {name.upper(): code for code, team in TEAMS.items() for name in (code, team.name, *team.formerly.split())}
"""From any code or nickname, in capitals."""
BY_MLB_ID = {team.mlb_id: code for code, team in TEAMS.items()}

PARKS = {
    1: "ANA01", 2: "BAL12", 3: "BOS07", 4: "CHI12", 5: "CLE08", 7: "KAN06", 10: "OAK01", 12: "STP01", 14: "TOR02",
    15: "PHO01", 17: "CHI11", 19: "DEN02", 22: "LOS03", 31: "PIT08", 32: "MIL06", 680: "SEA03", 2392: "HOU03",
    2394: "DET05", 2395: "SFO03", 2602: "CIN09", 2680: "SAN02", 2681: "PHI13", 2889: "STL10", 3289: "NYC20",
    3309: "WAS11", 3312: "MIN04", 3313: "NYC21", 4169: "MIA02", 4705: "ATL03", 5325: "ARL03",
}  # fmt: skip
"""From MLB's venue ids. Any other venue is a park of its own, until a game from both sources names it."""


def team_name(code: str) -> str:
    return TEAMS[code].name if code in TEAMS else code


def short_name(code: str) -> str:
    return TEAMS[code].short if code in TEAMS else code
