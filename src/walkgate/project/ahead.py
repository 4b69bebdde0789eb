"""A replay's nights, fitted ahead and side by side.

Verdicts must come night after night, but a night's fits depend only on its rows. So a run of nights makes at once
what the nights before them asked for. A wrong guess costs time and changes no result.
"""

import dataclasses
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, groupby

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

_NIGHTS_A_WORKER = 6

Cuts = tuple[list[int], bool]
Prepared = tuple[Made, dict[str, bytes]]
"""What was made for a night, and the fold fits that went into it."""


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
        cuts, cached, wanted, first = self._cuts(), dict[str, bytes](), dict[str, Request](), 0
        while first < len(self.times):
            # The first night goes alone, to learn what nights ask for.
            size = _NIGHTS_A_WORKER * width() if first and width() > 1 else 1
            run = range(first, min(first + size, len(self.times)))
            prepared = self._prepare(run, cuts, cached, list(wanted.values())) if size > 1 else {}
            wanted, first = {}, run.stop
            for number in run:
                made, fitted = prepared.pop(number, (Made(), {}))
                assessor = self._assessor(number, cuts[number], cache := FitCache(cached | fitted))
                assessor.adopt(made)
                yield assessor
                cached, wanted = fitted | cache.used, wanted | assessor.requests

    def _cuts(self) -> list[Cuts]:
        bare = dataclasses.replace(self.rows, data=self.rows.data.select(()))
        cuts: list[Cuts] = [([], False)]
        for number in range(len(self.times)):
            cuts.append(stable_cuts(as_known(bare, self.times, number), self.config.validation.folds, *cuts[-1]))
        return cuts[1:]

    def _prepare(
        self, run: range, cuts: list[Cuts], cached: dict[str, bytes], requests: Sequence[Request]
    ) -> dict[int, Prepared]:
        """A night that moves the cuts goes before those that keep them, which then share its fold fits."""

        def with_cuts(numbers: list[int]) -> list[Prepared]:
            ahead = partial(self._ahead, cuts[numbers[0]], requests)
            if cuts[numbers[0]] == cuts[numbers[0] - 1]:
                return each(partial(ahead, cached), numbers)
            mover = ahead({}, numbers[0])
            return [mover, *each(partial(ahead, mover[1]), numbers[1:])]

        groups = [list(numbers) for _, numbers in groupby(run, cuts.__getitem__)]
        return dict(zip(run, chain.from_iterable(each(with_cuts, groups)), strict=True))

    def _assessor(self, number: int, cuts: Cuts, cache: FitCache) -> Assessor:
        return Assessor(as_known(self.rows, self.times, number), self.config, Fitter(self.loss, cache), *cuts)

    def _ahead(self, cuts: Cuts, requests: Sequence[Request], cached: dict[str, bytes], number: int) -> Prepared:
        def make() -> Prepared:
            assessor = self._assessor(number, cuts, cache := FitCache(cached))
            for request in requests:
                with suppress(WalkgateError):  # the night itself meets it again, and reports it
                    assessor.answer(request)
            return assessor.made, cache.used

        return elsewhere([request.recipe for request in requests], partial(serially, make))
