"""What the kit's commands return."""

from datetime import datetime

from walkgate.core.findings import Finding
from walkgate.core.results import Result
from walkgate.kits.baseball.teams import team_name
from walkgate.project.results import Event, Imported
from walkgate.stats.intervals import Estimate

NOTICE = (
    "The information used here was obtained free of charge from and is copyrighted by Retrosheet. "
    'Interested parties may contact Retrosheet at "www.retrosheet.org".'
)
MLB_TERMS = (
    "Schedules and recent results come from the MLB Stats API and are MLB's copyright. Commercial use needs MLB's "
    "permission: http://gdx.mlb.com/components/copyright.txt"
)


class Part(Result, frozen=True):
    """Positive in the home side's favour. The parts add up to the chance minus one half, and to the projected margin."""

    name: str
    chance: float
    runs: float


class Forecast(Result, frozen=True):
    home_win: float
    home_score: float
    away_score: float
    pitcher_edge: float
    offense_edge: float
    parts: tuple[Part, ...]
    home_starter: str | None
    away_starter: str | None
    recipe: str
    version: int
    made_at: datetime
    stored: bool = False
    """Whether it was put on record before the game began."""


class Game(Result, frozen=True):
    game: str
    home: str
    away: str
    number: int
    start: datetime | None
    status: str
    home_score: int | None
    away_score: int | None
    forecast: Forecast | None
    earlier: tuple[Forecast, ...] = ()
    """Stored forecasts that a later one replaced, oldest first."""

    @property
    def title(self) -> str:
        return f"{team_name(self.away)} at {team_name(self.home)}{f' ({self.number})' if self.number > 1 else ''}"


class Slate(Result, frozen=True):
    date: str
    games: tuple[Game, ...]
    previous: str | None
    next: str | None
    """The nearest days on either side that have a stored game."""
    findings: tuple[Finding, ...]
    notice: str = NOTICE
    terms: str = MLB_TERMS


class Update(Result, frozen=True):
    games: int
    """With a result."""
    last_result: str
    fetched: int
    unmatched: tuple[str, ...]
    """Pitchers and teams of the feed that the game logs do not have."""
    imported: Imported
    retrain: Event
    findings: tuple[Finding, ...]
    notice: str = NOTICE
    terms: str = MLB_TERMS


class Rival(Result, frozen=True):
    name: str
    games: int
    brier: float
    heuristic_brier: float
    """On the same games."""
    gain: Estimate
    """Its Brier minus the heuristic's: positive where the heuristic is better."""


class Season(Result, frozen=True):
    season: int
    games: int
    brier: float
    runs_rmse: float
    fitted_on: int
    params: dict[str, float]


class Backtest(Result, frozen=True):
    first: int
    last: int
    games: int
    """Those in the Brier score, so without ties."""
    ties: int
    brier: float
    runs_rmse: float
    brier_low: float
    brier_high: float
    league_runs_rmse: float
    rivals: tuple[Rival, ...]
    seasons: tuple[Season, ...]
    findings: tuple[Finding, ...]
    notice: str = NOTICE
