"""A table whose columns are found by name."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from mixcit._input.containers import (
    frame_column,
    frame_names,
    is_list_of_tables,
    split,
    unknown_name,
)

Categorical: TypeAlias = Collection[Hashable] | Mapping[Hashable, bool] | None


class Names:
    """The columns' names, and the ways in which an argument can pick some."""

    def __init__(self, names: Iterable[Hashable]) -> None:
        self.all = list(names)
        self.positions = {name: position for position, name in enumerate(self.all)}
        self._repeated: set[Hashable] = set()
        if len(self.positions) < len(self.all):
            self._repeated = {name for name, times in Counter(self.all).items() if times > 1}

    def __contains__(self, name: Any) -> bool:
        try:
            return name in self.positions
        except TypeError:
            return False

    def pick(self, argument: str, given: Any) -> list[Hashable]:
        """The distinct names in `given`: None, one name, or any collection of them."""
        if given is None:
            return []
        is_one = isinstance(given, (str, bytes)) or not isinstance(given, Iterable) or given in self
        picked = [given] if is_one else list(given)
        positions = []
        for name in picked:
            try:
                positions.append(self.positions[name])
            except (KeyError, TypeError):
                raise unknown_name(argument, name, self.all) from None
            if name in self._repeated:
                raise ValueError(f"{argument}: several columns are named {name!r}")
        if isinstance(given, (set, frozenset)):
            positions.sort()  # a set's own order changes from run to run
        return [self.all[position] for position in dict.fromkeys(positions)]

    def overrides(self, categorical: Categorical) -> dict[Hashable, bool]:
        """The `categorical` option as a mapping from known names."""
        if categorical is None:
            return {}
        if not isinstance(categorical, Mapping):
            given = categorical if isinstance(categorical, Iterable) else [categorical]
            if any(isinstance(name, bool | np.bool_) for name in given):
                raise TypeError("categorical takes names, or a mapping from name to True or False")
            return dict.fromkeys(self.pick("categorical", categorical), True)
        for name, value in categorical.items():
            if not isinstance(value, bool | np.bool_):
                raise TypeError(f"categorical[{name!r}] must be True or False, not {value!r}")
        return {name: bool(categorical[name]) for name in self.pick("categorical", [*categorical])}


class Table:
    """Fetches a frame's columns one by one, so that its width costs nothing."""

    def __init__(self, data: Any) -> None:
        if is_list_of_tables(data):
            raise TypeError("a list of imputed tables can be pooled only by the default test")
        names = frame_names(data, "data")
        if names is None:
            data = dict(split(data, "data"))
        self._data = data
        self.names = Names(data if names is None else names)
        if not self.names.all:
            raise ValueError("data has no columns")

    def raw(self, name: Hashable) -> Any:
        return frame_column(self._data, name, self.names.positions[name])
