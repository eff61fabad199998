"""Finds the columns of each role and checks that they fit together."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from mixcit import _core
from mixcit._columns import Column, convert, split
from mixcit._limits import MAX_ROWS, MIN_ROWS

Categorical: TypeAlias = Collection[Hashable] | Mapping[Hashable, bool] | None
NanPolicy: TypeAlias = Literal["raise", "omit"]


def resolve(
    roles: Mapping[str, Any],
    *,
    data: Any = None,
    categorical: Categorical = None,
    nan_policy: NanPolicy = "raise",
    max_columns: Mapping[str, int],
    min_rows: int = MIN_ROWS,
) -> list[list[Column]]:
    """Complete columns of one length for each role, in order. Only "z" may be empty."""
    table = None if data is None else dict(split(data, "data"))
    if not isinstance(categorical, Mapping):
        categorical = dict.fromkeys(categorical or (), True)
    found = []
    for role, given in roles.items():
        if given is None or (isinstance(given, list | tuple) and not given):
            raw = []
        elif table is None:
            raw = split(given, role)
        else:
            raw = [(n, table[n]) for n in (given if isinstance(given, list | tuple) else [given])]
        if not raw and role != "z":
            raise ValueError(f"{role} has no columns")
        if len(raw) > max_columns[role]:
            raise ValueError(f"{role} has {len(raw):,} columns; the limit is {max_columns[role]}")
        columns = [convert(name, values) for name, values in raw]
        found.append(
            [c.retyped(categorical[c.name]) if c.name in categorical else c for c in columns]
        )
    flat = [column for columns in found for column in columns]
    if len({len(column.values) for column in flat}) > 1:
        raise ValueError("the columns have unequal lengths")
    gaps = [column.missing for column in flat if column.missing is not None]
    if gaps and nan_policy == "raise":
        raise ValueError("there are missing values")
    if gaps:
        keep = ~np.any(gaps, axis=0)
        found = [[column.complete(keep) for column in columns] for columns in found]
    if not min_rows <= len(found[0][0].values) <= MAX_ROWS:
        raise ValueError(f"the number of rows must be between {min_rows} and {MAX_ROWS:,}")
    return found


def cores(columns: Sequence[Column]) -> list[_core.Column]:
    return [column.core for column in columns]


def identifier_error(error: _core.IdentifierError, z: Sequence[Column]) -> ValueError:
    """The core's refusal, with the column's name in place of its position."""
    cause, position = error.args
    return ValueError(f"column {z[position].name!r} of z has {cause}")
