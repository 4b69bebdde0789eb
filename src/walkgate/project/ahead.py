"""A replay's nights, fitted ahead and side by side.

Verdicts must come night after night, but a night's fits depend only on its rows. So a run of nights makes at once
what the nights before them asked for. A wrong guess costs time and changes no result.
"""

import dataclasses
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from walkgate.core.arrays import Ints
from walkgate.core.durations import NEVER
from walkgate.core.errors import WalkgateError
from walkgate.core.parallel import each, serially, width
from walkgate.models.elsewhere import elsewhere
from walkgate.models.fitter import FitCache, Fitter
from walkgate.project.assessment import Assessor, Made, Request, stable_cuts
from walkgate.project.rows import ProjectRows
from walkgate.stats.losses import Loss
from walkgate.store.config import Config

_NIGHTS_A_WORKER = 4

Cuts = tuple[list[int], bool]


def as_known(rows: ProjectRows, nights: Ints, number: int) -> ProjectRows:
    """The project as it stood on a night: no later row, and no label before its time."""
    present = rows.data.time < nights[number]
    data = rows.data.take(present)
    hidden = data.ready > nights[number]
    known, ready = (np.where(hidden, NEVER, times) for times in (data.known, data.ready))
    data = dataclasses.replace(data, label=np.where(hidden, np.nan, data.label), known=known, ready=ready)
    labelled = np.where(hidden, NEVER, np.searchsorted(nights, ready))
    return ProjectRows(data, rows.held_out[present], np.zeros(len(data), dtype=bool), labelled, number)


@dataclasses.dataclass(frozen=True)
class Nights:
    rows: ProjectRows
    times: Ints
    config: Config
    loss: Loss

    def assessors(self) -> Iterator[Assessor]:
        """One for each night. Finish with one before asking for the next."""
        cached: dict[str, bytes] = {}
        wanted: dict[str, Request] = {}
        for numbers, cuts in self._runs():
            requests, ahead = list(wanted.values()), len(numbers) > 1
            prepared = each(partial(self._ahead, cuts, cached, requests), numbers) if ahead else [(Made(), {})]
            wanted = {}
            for number, (made, fitted) in zip(numbers, prepared, strict=True):
                cache = FitCache(cached | fitted)
                assessor = self._assessor(number, cuts, cache)
                assessor.adopt(made)
                yield assessor
                cached, wanted = fitted | cache.used, wanted | assessor.requests

    def _runs(self) -> Iterator[tuple[list[int], Cuts]]:
        """A night that moves the cuts goes alone, so that those after it share its fold fits."""
        bare = dataclasses.replace(self.rows, data=self.rows.data.select(()))
        most = _NIGHTS_A_WORKER * width() if width() > 1 else 1
        cuts: Cuts = [], False
        run: list[int] = []
        for number in range(len(self.times)):
            tonight = stable_cuts(as_known(bare, self.times, number), self.config.validation.folds, *cuts)
            if tonight != cuts or len(run) == most:
                yield from [(run, cuts)] if run else []
                run = []
            if tonight != cuts:
                yield [number], (cuts := tonight)
            else:
                run.append(number)
        yield from [(run, cuts)] if run else []

    def _assessor(self, number: int, cuts: Cuts, cache: FitCache) -> Assessor:
        return Assessor(as_known(self.rows, self.times, number), self.config, Fitter(self.loss, cache), *cuts)

    def _ahead(
        self, cuts: Cuts, cached: dict[str, bytes], requests: Sequence[Request], number: int
    ) -> tuple[Made, dict[str, bytes]]:
        def make() -> tuple[Made, dict[str, bytes]]:
            assessor = self._assessor(number, cuts, cache := FitCache(cached))
            for request in requests:
                with suppress(WalkgateError):  # the night itself meets it again, and reports it
                    assessor.answer(request)
            return assessor.made, cache.used

        return elsewhere([request.recipe for request in requests], partial(serially, make))
