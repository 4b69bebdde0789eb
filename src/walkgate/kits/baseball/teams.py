"""Franchises and parks under every name that the sources give them. The key is Retrosheet's code."""

from typing import NamedTuple


class Team(NamedTuple):
    name: str
    mlb_id: int
    formerly: str = ""
    """Other codes and nicknames of the same franchise, so that its ratings survive a move or a new name."""


TEAMS = {
    "ANA": Team("Angels", 108, "CAL LAA"),
    "ARI": Team("Diamondbacks", 109, "D-backs"),
    "ATH": Team("Athletics", 133, "OAK KC1 PHA"),
    "ATL": Team("Braves", 144, "MLN BSN"),
    "BAL": Team("Orioles", 110, "SLA MLA"),
    "BOS": Team("Red Sox", 111),
    "CHA": Team("White Sox", 145),
    "CHN": Team("Cubs", 112),
    "CIN": Team("Reds", 113),
    "CLE": Team("Guardians", 114, "Indians"),
    "COL": Team("Rockies", 115),
    "DET": Team("Tigers", 116),
    "HOU": Team("Astros", 117),
    "KCA": Team("Royals", 118),
    "LAN": Team("Dodgers", 119, "BRO"),
    "MIA": Team("Marlins", 146, "FLO"),
    "MIL": Team("Brewers", 158, "SE1"),
    "MIN": Team("Twins", 142, "WS1"),
    "NYA": Team("Yankees", 147),
    "NYN": Team("Mets", 121),
    "PHI": Team("Phillies", 143),
    "PIT": Team("Pirates", 134),
    "SDN": Team("Padres", 135),
    "SEA": Team("Mariners", 136),
    "SFN": Team("Giants", 137, "NY1"),
    "SLN": Team("Cardinals", 138),
    "TBA": Team("Rays", 139),
    "TEX": Team("Rangers", 140, "WS2"),
    "TOR": Team("Blue Jays", 141),
    "WAS": Team("Nationals", 120, "MON Expos"),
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
