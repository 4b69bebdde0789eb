"""An off-season: the same days of every year."""

from datetime import UTC, datetime

from walkgate.core.durations import DAY, to_datetime, to_instant
from walkgate.core.errors import InputError, shown

OffSeason = tuple[str, str]
"""Its first and its last day, as month-day."""


def _start_of(day: str, year: int) -> int:
    try:
        return to_instant(datetime.strptime(f"{year}-{day}", "%Y-%m-%d").replace(tzinfo=UTC))
    except ValueError:
        raise InputError(
            f'`off_season` has {shown(day)}, but its days are a month and a day of every year, like ["10-01", "03-31"].'
        ) from None


def check_off_season(off_season: OffSeason | None) -> None:
    for day in off_season or ():
        _start_of(day, 2001)


def time_in_season(start: int, end: int, off_season: OffSeason | None) -> int:
    """How much of the time between two instants is outside the off-season."""
    length = end - start
    if off_season is not None:
        first, last = off_season
        for year in range(to_datetime(start).year - 1, to_datetime(end).year + 1):
            opens = _start_of(first, year)
            closes = _start_of(last, year + (_start_of(last, year) < opens)) + DAY
            length -= max(0, min(end, closes) - max(start, opens))
    return length
