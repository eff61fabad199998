"""Takes frames, arrays and lists apart into named columns, without copying or converting them.

The frame libraries are optional, so they are recognised by their modules and never imported.
"""

from __future__ import annotations

import difflib
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from mixcit._input.limits import MAX_ROWS, MIN_ROWS


def library_of(value: Any) -> str:
    """The package that defines `value`'s class or, for a subclass of a frame, its parent's."""
    for cls in type(value).__mro__:
        package = cls.__module__.partition(".")[0]
        if package in ("numpy", "pandas", "polars", "pyarrow"):
            return package
    return ""


def split(table: Any, role: str, limit: int | None = None) -> list[tuple[Hashable, Any]]:
    """The raw columns of anything table-like. Unnamed ones are named after `role`."""
    names = frame_names(table, role)
    if names is not None:
        check_width(role, len(names), limit)
        if hasattr(table, "items"):
            return list(table.items())
        return [(name, frame_column(table, name, j)) for j, name in enumerate(names)]
    if _is_list_of_columns(table):
        check_width(role, len(table), limit)
        return [(_own_name(raw, _numbered(role, j)), raw) for j, raw in enumerate(table)]
    if library_of(table) in ("pandas", "polars", "pyarrow"):
        return [(_own_name(table, role), table)]
    array = as_array(table, role)
    if array.ndim == 1:
        return [(0 if role == "data" else role, array)]
    if array.ndim != 2:
        raise ValueError(f"{role} must have one or two dimensions, not {array.ndim}")
    check_width(role, array.shape[1], limit)
    return [(_numbered(role, j), column) for j, column in enumerate(array.T)]


def is_list_of_tables(data: Any) -> bool:
    """Frames or matrices, as opposed to a list of rows or of columns."""
    if not isinstance(data, list | tuple) or not data:
        return False
    if isinstance(data[0], Mapping):  # a record is a row
        return not any(map(np.isscalar, data[0].values()))
    return getattr(data[0], "ndim", 1) == 2 or frame_names(data[0], "data") is not None


def frame_names(table: Any, role: str) -> Sequence[Hashable] | None:
    """The names in a container that has some."""
    if isinstance(table, np.ndarray):
        fields: Sequence[str] | None = table.dtype.names
        return fields
    if isinstance(table, Mapping):
        return list(table)
    library = library_of(table)
    if library == "polars" and hasattr(table, "collect"):
        raise TypeError(f"{role} is a LazyFrame; call its collect() first")
    if library == "pandas":
        return list(table.columns.tolist()) if table.ndim == 2 else None
    if library == "pyarrow":
        return table.schema.names if hasattr(table, "schema") else None
    return list(table.columns) if hasattr(table, "columns") else None


def frame_column(table: Any, name: Hashable, position: int) -> Any:
    return table.column(position) if hasattr(table, "num_columns") else table[name]


def as_array(values: Any, role: str) -> Any:
    """A numpy array in which a list's numbers have not turned into text beside its strings."""
    if isinstance(values, np.ndarray) and values.ndim:
        return np.asarray(values) if isinstance(values, np.matrix) else values
    if isinstance(values, str):
        raise TypeError(f"{role} is the name {values!r}, but there is no data= to find it in")
    if hasattr(values, "toarray"):
        raise TypeError(f"{role} is a sparse matrix; call its toarray() first")
    if not isinstance(values, Sequence):
        array = np.asarray(values)
        if array.ndim == 0:
            raise TypeError(f"{role} must be an array, list or frame, not {type(values).__name__}")
        return array
    check_height(role, len(values))
    if values and isinstance(values[0], list | tuple | np.ndarray):
        if len({len(row) if hasattr(row, "__len__") else -1 for row in values}) > 1:
            raise ValueError(f"the rows of {role} have unequal lengths")
    elif set(map(type, values)) in ({float}, {int}, {bool}, {np.float64}):
        array = np.asarray(values)
        # Integers on both sides of 2**63 would have been rounded to floats.
        if array.dtype.kind != "f" or not isinstance(values[0], int):
            return array
    return np.array(values, dtype=object)


def check_width(role: str, columns: int, limit: int | None) -> None:
    if limit is not None and columns > limit:
        raise ValueError(f"{role} has {columns:,} columns; the limit is {limit:,}")


def check_height(role: str, rows: int) -> None:
    if rows > MAX_ROWS:
        raise ValueError(f"{role} has {rows:,} rows; the limit is {MAX_ROWS:,}")


def check_aligned(columns: Iterable[tuple[str, Any]]) -> int:
    """The common length of described raw columns, which must be matched row for row."""
    first: tuple[str, int] | None = None
    indexed: tuple[str, Any] | None = None
    for label, raw in columns:
        if getattr(raw, "ndim", 1) != 1 or isinstance(raw, str) or not hasattr(raw, "__len__"):
            raise TypeError(f"{label} must be one column of values")
        if first is None or len(raw) != first[1]:
            check_height(label, len(raw))
            if first:
                lengths = f"{first[0]} has {first[1]:,} rows and {label} has {len(raw):,}"
                raise ValueError(f"unequal lengths: {lengths}")
            first = (label, len(raw))
        if hasattr(raw, "iloc"):
            indexed = indexed or (label, raw.index)
            if raw.index is not indexed[1] and not raw.index.equals(indexed[1]):
                raise ValueError(
                    f"{indexed[0]} and {label} have different indexes; align them, or pass "
                    "arrays to match the rows by position"
                )
    return first[1] if first else 0


def unknown_name(
    argument: str, name: Any, names: Iterable[Hashable], noun: str = "column"
) -> ValueError:
    """The error for a name that is not among `names`, with the nearest ones."""
    known = {str(known).casefold(): known for known in names}
    nearest = difflib.get_close_matches(str(name).casefold(), known)
    shown = [known[key] for key in nearest or list(known)[:10]]
    listing = ", ".join(map(repr, shown))
    more = ", ..." if len(known) > len(shown) else ""
    hint = f"did you mean {listing}?" if nearest else f"the {noun}s are {listing}{more}"
    return ValueError(f"{argument}: there is no {noun} {name!r}; {hint}")


def _is_list_of_columns(values: Any) -> bool:
    """[age, site] is two columns, whereas a list of many short lists is a list of rows."""
    if not isinstance(values, list | tuple) or not values:
        return False
    first = values[0]
    if isinstance(first, list | tuple | range):
        return len(values) < MIN_ROWS <= len(first)
    if isinstance(first, np.ndarray):
        return first.ndim == 1 and len(first) > len(values)
    return library_of(first) in ("pandas", "polars", "pyarrow") and hasattr(first, "__len__")


def _numbered(role: str, position: int) -> Hashable:
    return position if role == "data" else f"{role}{position}"


def _own_name(raw: Any, default: Hashable) -> Hashable:
    name: Hashable = getattr(raw, "name", None)
    return default if name is None or name == "" else name
