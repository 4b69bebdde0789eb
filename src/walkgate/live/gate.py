"""The Gate: a bot's question, "is this signal likely to win?", answered and logged."""

import contextlib
import logging
import math
import os
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, date, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, Self, cast
from zoneinfo import ZoneInfo

import msgspec

from walkgate.core.atomic import Place
from walkgate.core.durations import to_instant
from walkgate.core.errors import BusyError, WalkgateError
from walkgate.core.hashing import lot
from walkgate.core.results import Result
from walkgate.data.values import epoch_scale, text_value
from walkgate.live.journal import Journal, LossTally
from walkgate.live.serving import Serving, Source
from walkgate.live.shipping import Spool

POLL_SECONDS = 0.5
SHIP_SECONDS = 2.0
CLOSE_SECONDS = 5.0

_logger = logging.getLogger("walkgate")
_OPEN_GATES: "weakref.WeakSet[Gate]" = weakref.WeakSet()


def _as_json(value: Any) -> Any:
    if hasattr(value, "keys"):
        return dict(value)
    return value.tolist() if hasattr(value, "tolist") else None if text_value(value) is None else str(value)


_encode = msgspec.json.Encoder(enc_hook=_as_json, decimal_format="number").encode


class Decision(Result, frozen=True, gc=False):
    allow: bool
    """What the bot should do. Always true in shadow mode."""
    would_allow: bool
    probability: float | None
    version: int | None
    reason: str
    missing: list[str]
    """Features that were absent, or whose values could not be read."""
    mode: str
    logged: bool = True


class Gate:
    """Scores signals with a project's serving version. Share one between threads; any number of processes may open one.

    It notices a new version, mode or threshold within a second or so, and `decide` never raises.
    """

    def __init__(self, folder: Place = ".") -> None:
        self.folder = Path(folder).resolve()
        self._source, self._tally = Source(self.folder), LossTally(self.folder)
        serving = self._source.changed()
        assert serving is not None
        self._adopt(serving)
        self._tally.prepare()
        self._start()
        _OPEN_GATES.add(self)

    def _start(self) -> None:
        self._lock, self._journal, self._closed = threading.Lock(), Journal(self.folder), threading.Event()
        self.unlogged = self._tallied = 0
        weakref.finalize(self, self._journal.close)
        self._shipped_at, self._cut_off = 0.0, False
        # In threads, so that a slow or locked database holds up neither a decision nor its way to the disk.
        for job in (Gate._follow_store, Gate._settle):
            watched = (weakref.ref(self), job, self._closed)
            threading.Thread(target=_watch, args=watched, name="walkgate", daemon=True).start()

    def _adopt(self, serving: Serving) -> None:
        self.serving = serving
        for fault in serving.faults:
            _logger.warning("%s", fault)

    def decide(self, features: Mapping[str, Any], *, key: object, at: Any = None) -> Decision:
        """Answer one signal. `key` names the trade, as the `key` role does; `at` is its time, by default now."""
        serving = self.serving
        with self._lock:
            probability: float | None = None
            missing: tuple[str, ...] = ()
            instant = 0
            try:
                is_plain = type(key) is str and len(key) > 5 and key.isascii() and key.strip() == key and key[-2] != "."
                name = cast(str, key) if is_plain else text_value(key)
                instant = time.time_ns() // 1000 if at is None else _instant(at, serving.timezone)
                if serving.scorer is None:
                    reason = "no_model"
                else:
                    row, absent, unreadable = serving.scorer.encode(features)
                    missing, probability = absent + unreadable, serving.scorer.predict(row)
                    reason = "missing_features" if absent else "unreadable_features" if unreadable else ""
                    if not math.isfinite(probability):
                        probability, reason = None, "no_score"
            except Exception as error:  # a bot must never be brought down by its gate
                _logger.warning("A signal could not be scored: %s: %s", type(error).__name__, error)
                instant, name, reason = instant or time.time_ns() // 1000, text_value(key), "error"

            would_allow = probability is not None and probability >= serving.threshold
            allow = serving.mode == "shadow" or (would_allow and not reason)
            reason = reason or ("above_threshold" if would_allow else "below_threshold")
            # A key's lot is the same on every poll, so asking again is no second draw.
            if serving.explore and reason == "below_threshold" and lot(ascii(name)) < serving.explore:
                allow, reason = True, "explored"
            version = serving.scorer.version.number if serving.scorer else None
            answer = _answer(would_allow, version, serving.mode, reason)
            try:
                quoted = _quoted(name or "")
                if not self._journal.is_repeat(instant, quoted, answer):
                    written = b"" if probability is None else _encode(probability)
                    details = b"%d\t%b\t%b\t%b\t%b" % (
                        allow,
                        written,
                        serving.logged,
                        _encode(missing),
                        _payload(features),
                    )
                    self._journal.append(instant, quoted, answer, details)
            except OSError as error:
                self._count_loss(error)
                return Decision(allow, would_allow, probability, version, reason, list(missing), serving.mode, False)
        return Decision(allow, would_allow, probability, version, reason, list(missing), serving.mode)

    def decide_many(self, signals: Iterable[Mapping[str, Any]]) -> list[Decision]:
        """Answer each signal: a mapping with `key`, `features` and, if it is not now, `at`."""
        given = (signal if hasattr(signal, "get") else {} for signal in signals)
        return [self.decide(one.get("features", {}), key=one.get("key"), at=one.get("at")) for one in given]

    def refresh(self) -> None:
        """Look for a new version, mode or setting now, instead of within the second."""
        with contextlib.suppress(WalkgateError, OSError):
            if serving := self._source.changed():
                self._adopt(serving)

    def close(self) -> None:
        self._closed.set()
        self._settle()
        with self._lock:
            self._journal.close()
        if self._source.home.shared:
            # What the store does not take in time stays in the journal, for the next gate or command on this host.
            last = threading.Thread(target=self._ship, args=(CLOSE_SECONDS,), name="walkgate", daemon=True)
            with contextlib.suppress(RuntimeError):  # no thread may start once Python is exiting
                last.start()
                last.join(CLOSE_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _follow_store(self) -> None:
        self.refresh()
        due = self._source.home.shared and time.monotonic() - self._shipped_at >= SHIP_SECONDS
        if due and not Spool(self.folder).shipped_within(SHIP_SECONDS):
            self._ship()

    def _ship(self, wait_seconds: float = 0) -> None:
        self._shipped_at = time.monotonic()
        try:
            Spool(self.folder).ship(self._source.home.database, wait_seconds)
            self._cut_off = False
        except BusyError:  # another process of this host is shipping
            pass
        except WalkgateError as error:
            if not self._cut_off:
                _logger.warning("Decisions wait on this host until the store takes them. %s", error)
            self._cut_off = True

    def _count_loss(self, error: OSError) -> None:
        self.unlogged += 1
        if not self.unlogged & (self.unlogged - 1):
            _logger.error("%d decisions could not be logged: %s", self.unlogged, error)
        self._record_losses()

    def _record_losses(self) -> None:
        if self.unlogged > self._tallied:
            with contextlib.suppress(OSError):
                self._tally.add(self.unlogged - self._tallied)
                self._tallied = self.unlogged

    def _settle(self) -> None:
        """Put what was written on the disk itself, against a power cut."""
        with contextlib.suppress(OSError):
            with self._lock:
                self._record_losses()
                descriptors = self._journal.unsynced()
            for descriptor in descriptors:
                with os.fdopen(descriptor, "ab") as file:
                    os.fsync(file)


def _watch(reference: "weakref.ref[Gate]", job: Callable[[Gate], None], closed: threading.Event) -> None:
    while not closed.wait(POLL_SECONDS) and (gate := reference()) is not None:
        job(gate)
        del gate


def _restart_in_child() -> None:
    for gate in list(_OPEN_GATES):
        if not gate._closed.is_set():
            gate._start()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restart_in_child)


@lru_cache(maxsize=256)
def _answer(would_allow: bool, version: int | None, mode: str, reason: str) -> bytes:
    return f"{would_allow:d}\t{version or ''}\t{mode}\t{reason}".encode()


def _quoted(key: str) -> bytes:
    try:
        return _encode(key)
    except UnicodeError:
        return _encode(ascii(key))


def _payload(features: Any) -> bytes:
    try:
        return _encode(features)
    except Exception:  # whatever a value's own methods raise
        return b"null"


def _instant(at: Any, timezone: str | None) -> int:
    if hasattr(at, "dtype"):
        at = (at.astype("datetime64[us]") if at.dtype.kind == "M" else at).item()
    if isinstance(at, str):
        at = datetime.fromisoformat(at.strip())
    if isinstance(at, date):
        moment = at if isinstance(at, datetime) else datetime.fromisoformat(at.isoformat())
        instant = to_instant(
            moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(timezone) if timezone else UTC)
        )
    else:
        instant = round(at * epoch_scale(at))
    if not -(10**16) < instant < 10**16:
        raise ValueError(f"`at` is {at}, which is no time within 300 years of 1970")
    return instant
