"""Hedged requests: when to send a backup, and whether one can be afforded."""

from . import _native
from ._monitor import Monitor


class Hedger:
    """The delay is a quantile of the primary's last 1,000 latencies; with none, it stays fixed. `budget` is
    the backups, as a share of the requests. Times are in seconds."""

    def __init__(
        self,
        monitor: Monitor,
        strategy: str,
        *,
        quantile: float | None = 0.95,
        delay: float = 0.1,
        budget: float = 0.1,
    ) -> None:
        self._native = _native.Hedger(monitor._native, strategy, quantile, delay, budget)

    def delay(self) -> float:
        return self._native.delay()

    def begin(self) -> None:
        """A request's primary attempt is being sent."""
        self._native.begin()

    def try_hedge(self, attempt: int = 1) -> bool:
        """Whether the budget allows a backup. If so it is counted."""
        return self._native.try_hedge(attempt)

    def finish(self, winner: int, elapsed: float) -> None:
        """Attempt number `winner` has answered, `elapsed` after the primary was sent."""
        self._native.finish(winner, elapsed)
