"""Baseball's calendar: when a day turns, how a user names one, and when no game is due."""

from datetime import date, datetime, timedelta

from walkgate.core.errors import InputError, shown

ONE_DAY = timedelta(days=1)

_FROM_TODAY = {"yesterday": -1, "today": 0, "tomorrow": 1}
_SEASON_OVER, _SEASON_OPEN = (9, 20), (4, 15)
"""As month and day: no regular season ends before the first, and all but a delayed one have opened by the second."""


def baseball_day(moment: datetime) -> date:
    """The day whose games are being played at a UTC `moment`: it turns at 08:00 UTC, after the west coast has finished."""
    return (moment - timedelta(hours=8)).date()


def as_day(value: date | str, name: str, today: date) -> date:
    text = str(value.date() if isinstance(value, datetime) else value).strip()
    if text.lower() in _FROM_TODAY:
        return today + _FROM_TODAY[text.lower()] * ONE_DAY
    try:
        day = date.fromisoformat(text)
    except ValueError:
        day = date.min
    if not 1800 < day.year < 2200:
        raise InputError(f"The {name} is {shown(text)}, but must be a day like 2024-04-30, today or tomorrow.")
    return day


def in_one_winter(first: date, last: date) -> bool:
    """Whether both lie between a season's end and the next one's opening. Games there are sparse: a series abroad, say."""
    year = last.year - ((last.month, last.day) <= _SEASON_OPEN)
    return date(year, *_SEASON_OVER) <= first <= last
