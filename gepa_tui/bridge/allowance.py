"""Dollars and minutes from the command line are for the whole script, however many searches it makes."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from gepa_tui.bridge.venue import Venue
from gepa_tui.errors import InputError, RunFailed
from gepa_tui.journal.events import Metered, Settings
from gepa_tui.journal.folder import RunFolder
from gepa_tui.journal.reader import JournalReader

_SPENT: dict[str, Callable[[Metered], float]] = {
    "usd": lambda meter: meter.usd + meter.reserved_usd,
    "minutes": lambda meter: meter.seconds / 60,
}


class _Account(NamedTuple):
    settings: Settings
    meter: Metered


class Allowance:
    def __init__(self) -> None:
        self._is_lent = threading.Lock()
        # The calls take turns, so an earlier one's account is final, and a sweep reads each journal once.
        self._account_at = functools.cache(_read_account)

    @contextlib.contextmanager
    def lent_to(self, venue: Venue, earlier: list[RunFolder]) -> Iterator[None]:
        """Lowers the venue's caps to what the earlier calls have left."""
        limits = [limit for limit in _SPENT if limit in venue.settings]
        if not limits:
            yield
            return
        # Waiting would hang a search that starts another from its evaluator.
        if not self._is_lent.acquire(blocking=False):
            raise InputError(
                f"budget.{limits[0]} covers the whole script, and cannot be shared by searches that overlap."
                " Run them one after another, or cap each with budget.metric_calls."
            )
        try:
            if accounts := [self._account_at(folder.path) for folder in earlier if folder.journal.exists()]:
                venue.settings |= {limit: _left(limit, accounts, venue.is_over) for limit in limits}
            yield
        finally:
            self._is_lent.release()


def _read_account(path: Path) -> _Account:
    with JournalReader(RunFolder(path)) as journal:
        view = journal.view()
    return _Account(view.settings, view.meter)


def _left(limit: str, earlier: list[_Account], is_over: bool) -> float | None:
    """The first call's cap is the script's, since that is the one which the user sees and steers."""
    whole: float | None = getattr(earlier[0].settings, limit)
    if whole is None:
        return None
    left = whole - sum(_SPENT[limit](account.meter) for account in earlier)
    if left <= 0 and not is_over:
        raise RunFailed(f"The script's earlier searches have used up budget.{limit} = {whole:g}. Resume with more.")
    return max(left, 0.0)
