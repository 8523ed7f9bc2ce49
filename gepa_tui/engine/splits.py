"""The journal names an example by its position; gepa's loaders and strategies name it by an id of their own."""

from collections.abc import Iterable
from typing import Any

from gepa.core.data_loader import DataLoader


class Split:
    def __init__(self, name: str, loader: DataLoader[Any, Any]) -> None:
        self.name = name
        self.loader = loader
        self._ids: list[Any] = []
        self._positions: dict[Any, int] = {}
        self._catch_up()

    def _catch_up(self) -> None:
        """A callback may add examples during a run."""
        for example_id in self.loader.all_ids():
            if example_id not in self._positions:
                self._positions[example_id] = len(self._ids)
                self._ids.append(example_id)

    def __len__(self) -> int:
        return len(self.loader)

    def positions(self, ids: Iterable[Any]) -> list[int]:
        ids = list(ids)
        if not all(example_id in self._positions for example_id in ids):
            self._catch_up()
        return [self._positions[example_id] for example_id in ids]

    def all_positions(self) -> list[int]:
        return self.positions(self.loader.all_ids())

    def ids(self, positions: Iterable[int]) -> list[Any]:
        return [self._ids[position] for position in positions]

    def fetch(self, positions: Iterable[int]) -> list[Any]:
        return self.loader.fetch(self.ids(positions))
