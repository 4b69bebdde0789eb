"""Which versions a project keeps."""

from walkgate.core.durations import DAY
from walkgate.project.rows import ProjectRows
from walkgate.store.ledger import Fit, Ledger

KEPT_NIGHTS = 14
_WEEK = 7 * DAY


def prune(ledger: Ledger, rows: ProjectRows) -> None:
    """Forget old fits, sparing those that serve or that an open trial may still need."""
    ledger.fits = _fits_to_keep(ledger, rows)
    kept = {*(number for fit in ledger.fits for number in fit.versions.values()), *ledger.serving_order[:2]}
    ledger.served = [one for one in ledger.served if one.version in kept]


def _fits_to_keep(ledger: Ledger, rows: ProjectRows) -> list[Fit]:
    """The last nights' fits, and those that an open trial may yet need for a row that is slow to arrive."""
    fits, newest = ledger.fits, rows.frontier[0]
    kept = set(range(max(len(fits) - KEPT_NIGHTS, 0), len(fits)))
    for trial in ledger.open_trials:
        pairs = [place for place, fit in enumerate(fits) if {trial.champion, trial.challenger} <= fit.versions.keys()]
        # The opening pair may forecast any later row; one a week is fresher, as far back as a label has ever lagged.
        longest = 0 if rows.data.timing.delay is None else int(rows.data.timing.delay.max())
        weekly = {
            fits[place].as_of // _WEEK: place
            for place in reversed(pairs)
            if fits[place].as_of > newest - longest - _WEEK
        }
        usable = [place for place in pairs if fits[place].as_of <= newest]
        kept |= {*pairs[:1], *weekly.values(), *(place for place in pairs if not usable or place >= usable[-1])}
    return [fits[place] for place in sorted(kept)]


def kept_versions(ledger: Ledger) -> set[int]:
    return {
        *(number for fit in ledger.fits for number in fit.versions.values()),
        *ledger.serving_order,
        *(one.version for one in ledger.served),
    }
