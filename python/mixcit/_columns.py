"""Turns arrays, lists and frames into named, typed columns."""

from __future__ import annotations

import numbers
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mixcit import _core


@dataclass(frozen=True, eq=False)
class Column:
    """Numbers as float64, or categories as uint64 keys. Missing cells hold any value."""

    name: Hashable
    values: NDArray[Any]
    missing: NDArray[np.bool_] | None = None
    continuous: bool = False  # even with few distinct values

    @property
    def is_categorical(self) -> bool:
        return bool(self.values.dtype == np.uint64)

    @cached_property
    def core(self) -> _core.Column:
        """The column in the Rust core; it must have no missing cell."""
        if self.is_categorical:
            return _core.Column.categorical(self.values)
        if not np.isfinite(self.values).all():
            raise ValueError(f"column {self.name!r} holds an infinite value")
        return _core.Column.numeric(self.values, self.continuous)

    def complete(self, keep: NDArray[np.bool_]) -> Column:
        """The rows in `keep`, which must leave out the missing ones."""
        return replace(self, values=self.values[keep], missing=None)

    def retyped(self, categorical: bool) -> Column:
        if categorical and not self.is_categorical:
            return replace(self, values=(self.values + 0.0).view(np.uint64))
        if not categorical and self.is_categorical:
            raise TypeError(f"column {self.name!r} does not hold numbers, so it is categorical")
        return replace(self, continuous=not categorical)


def split(table: Any, role: str) -> list[tuple[Hashable, Any]]:
    """The raw columns of anything table-like, with their names."""
    if isinstance(table, Mapping):
        return list(table.items())
    if hasattr(table, "column_names"):
        return list(zip(table.column_names, table.columns, strict=True))
    if hasattr(table, "columns"):
        return [(name, table[name]) for name in table.columns]
    if hasattr(table, "to_numpy"):
        name = getattr(table, "name", None)
        return [(role if name in (None, "") else name, table)]
    array = np.asarray(table)
    if array.ndim == 1:
        return [(role, array)]
    if array.ndim != 2:
        raise ValueError(f"{role} must have one or two dimensions, not {array.ndim}")
    return [(j if role == "data" else f"{role}{j}", array[:, j]) for j in range(array.shape[1])]


def convert(name: Hashable, raw: Any) -> Column:
    if str(getattr(raw, "dtype", "")) == "category":
        codes = np.asarray(raw.cat.codes if hasattr(raw, "cat") else raw.codes)
        return Column(name, codes.astype(np.uint64), _any(codes < 0))
    array = np.asarray(raw)
    if array.dtype.kind in "mM":
        return Column(name, array.astype(np.int64).astype(float), _any(np.isnat(array)), True)
    if array.dtype.kind == "O" and all(
        v is None or (isinstance(v, numbers.Real) and not isinstance(v, bool)) for v in array
    ):
        array = array.astype(float)
    if array.dtype.kind in "fiu":
        values = np.require(array, np.float64, "A")
        return Column(name, values, _any(np.isnan(values)))
    levels: dict[Hashable, int] = {}
    keys = np.array([levels.setdefault(v, len(levels)) for v in array.tolist()], np.uint64)
    absent = [key for level, key in levels.items() if level is None or level != level]
    return Column(name, keys, _any(np.isin(keys, absent)))


def _any(mask: NDArray[np.bool_]) -> NDArray[np.bool_] | None:
    return mask if mask.any() else None
