"""Finds the columns of each role and checks that they fit together."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from mixcit import _core
from mixcit._input.columns import Column, convert, count
from mixcit._input.containers import check_aligned, check_width, split
from mixcit._input.limits import MIN_ROWS
from mixcit._input.sampling import RowOptions, Sampling
from mixcit._input.table import Categorical as Categorical
from mixcit._input.table import Names, Table

NanPolicy: TypeAlias = Literal["raise", "omit"]
_Found: TypeAlias = tuple[str, Hashable, Any]  # a role, a name and a raw column


class NothingToCompare(ValueError):
    """Too few rows, or an identifier in z. A graph search carries on past this error."""


class Query(NamedTuple):
    """A question as a method gets it: complete columns of one length."""

    x: Sequence[Column]
    y: Sequence[Column]
    z: Sequence[Column]
    sampling: Sampling | None = None


def resolve(roles: Mapping[str, Any], **options: Any) -> list[list[Column]]:
    """`resolve_sampled`, for independent rows of equal weight."""
    return resolve_sampled(roles, RowOptions(), **options)[0]


def resolve_sampled(
    roles: Mapping[str, Any],
    row_options: RowOptions,
    *,
    data: Any = None,
    categorical: Categorical = None,
    nan_policy: NanPolicy = "raise",
    max_columns: Mapping[str, int],
    min_rows: int = MIN_ROWS,
    check_size: Callable[[int], None] | None = None,
) -> tuple[list[list[Column]], Sampling | None]:
    """Complete columns of one length for each role, in order, and how their rows were drawn.

    Only "z" may be empty. `check_size` is given the number of rows before any column of a role is
    converted, and may refuse it.
    """
    check_nan_policy(nan_policy)
    table = None if data is None else Table(data)
    found: list[_Found] = []
    for role, given in roles.items():
        raw = find_columns(role, given, table, max_columns[role])
        check_role(role, len(raw), max_columns[role])
        found += [(role, name, values) for name, values in raw]
    labels = [describe(role, name) for role, name, _ in found]
    rows = check_aligned(zip(labels, [raw for _, _, raw in found], strict=True))
    _refuse_shared(found)
    if sampling := Sampling.of(row_options, table, (labels[0], found[0][2]), nan_policy):
        rows = sampling.rows
    check_rows(labels[0], rows, rows, min_rows)
    if check_size:
        check_size(rows)
    overrides = _overrides(categorical, found, table)
    columns: dict[str, list[Column]] = {role: [] for role in roles}
    for (role, name, values), label, override in zip(found, labels, overrides, strict=True):
        column = convert(name, values, override, label)
        columns[role].append(sampling.apply(column) if sampling else column)
    keep = complete_rows(columns, nan_policy, min_rows)
    if keep is None:
        return list(columns.values()), sampling
    complete = [[column.complete(keep) for column in role] for role in columns.values()]
    return complete, sampling and sampling.complete(keep)


def describe(role: str, name: Hashable) -> str:
    return role if name == role else f"column {name!r} of {role}"


def check_nan_policy(nan_policy: NanPolicy) -> None:
    if not isinstance(nan_policy, str) or nan_policy not in ("raise", "omit"):
        raise ValueError(f"nan_policy must be 'raise' or 'omit', not {nan_policy!r}")


def check_role(role: str, columns: int, limit: int) -> None:
    if columns == 0 and role != "z":
        raise ValueError(f"{role} has no columns")
    check_width(role, columns, limit)


def check_rows(label: str, complete: int, rows: int, min_rows: int) -> None:
    if complete < min_rows:
        cause = (
            f"{label} has {rows}"
            if complete == rows
            else f"{complete} of {rows:,} are complete, with most gaps in {label}"
        )
        raise NothingToCompare(f"too few rows: {cause}; at least {min_rows} are needed")


def complete_rows(
    roles: Mapping[str, Sequence[Column]], nan_policy: NanPolicy, min_rows: int = MIN_ROWS
) -> NDArray[np.bool_] | None:
    """The rows in which no column has a gap, or None if that is all of them."""
    gaps = {
        describe(role, column.name): column.missing
        for role, columns in roles.items()
        for column in columns
        if column.missing is not None
    }
    if not gaps:
        return None
    counts = {label: int(np.count_nonzero(missing)) for label, missing in gaps.items()}
    if nan_policy == "raise":
        causes = [f"{label} has {count(n, 'missing value')}" for label, n in counts.items()]
        shown = ", ".join(causes[:3]) + (", ..." if len(causes) > 3 else "")
        raise ValueError(f"{shown}; nan_policy='omit' drops the incomplete rows")
    masks = [c.missing for columns in roles.values() for c in columns if c.missing is not None]
    keep: NDArray[np.bool_] = ~np.logical_or.reduce(masks)
    worst = max(counts, key=counts.__getitem__)
    check_rows(worst, int(np.count_nonzero(keep)), len(keep), min_rows)
    return keep


def two_roles(name: Hashable, first: str, second: str) -> ValueError:
    what = "the same column" if name in (first, second) else f"column {name!r}"
    return ValueError(f"{what} is in both {first} and {second}; a column can have only one role")


def cores(columns: Sequence[Column]) -> list[_core.Column]:
    return [column.core for column in columns]


def identifier_error(error: _core.IdentifierError, z: Sequence[Column]) -> NothingToCompare:
    """The core's refusal, with the column's name in place of its position."""
    cause, position = error.args
    return NothingToCompare(f"{describe('z', z[position].name)} has {cause}")


def find_columns(
    role: str, given: Any, table: Table | None, limit: int
) -> list[tuple[Hashable, Any]]:
    if given is None or (isinstance(given, list | tuple) and not given):
        return []
    if table is None:
        if isinstance(given, list | tuple) and len(given) < MIN_ROWS and _all_text(given):
            raise TypeError(f"{role} looks like names, but there is no data= to find them in")
        return split(given, role, limit)
    if _is_values(given, table):
        return split(given, role, limit)
    return [(name, table.raw(name)) for name in table.names.pick(role, given)]


def _all_text(given: Sequence[Any]) -> bool:
    return all(isinstance(name, str) for name in given) and len(set(given)) == len(given)


def _is_values(given: Any, table: Table) -> bool:
    """Beside names, a role may be an array or a frame as long as the table."""
    shape: Sequence[int] = getattr(given, "shape", ())
    return len(shape) > 1 or (len(shape) == 1 and shape[0] > len(table.names.all))


def _refuse_shared(found: Sequence[_Found]) -> None:
    """Series of one name may well be different columns, so their values decide."""
    by_name: dict[Hashable, _Found] = {}
    by_identity: dict[int, _Found] = {}
    for column in found:
        role, name, raw = column
        same, namesake = by_identity.setdefault(id(raw), column), by_name.setdefault(name, column)
        if namesake[0] != role and _are_equal(namesake[2], raw):
            same = namesake
        if same[0] != role:
            raise two_roles(same[1], same[0], role)


def _are_equal(a: Any, b: Any) -> bool:
    if type(a) is type(b) and hasattr(a, "equals"):
        return bool(a.equals(b))
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        return a.__array_interface__ == b.__array_interface__
    return a is b


def _overrides(
    categorical: Categorical, found: Sequence[_Found], table: Table | None
) -> list[bool | None]:
    """A column answers to its name, to its role and, in the only wide role, to its position."""
    if categorical is None:
        return [None] * len(found)
    names = [name for _, name, _ in found]
    if table and table.names.positions.keys() >= set(names):
        return list(map(table.names.overrides(categorical).get, names))
    names += table.names.all if table else []
    aliases: list[list[Hashable]] = [[name] for _, name, _ in found]
    roles = [role for role, _, _ in found]
    wide = {role for role in set(roles) if roles.count(role) > 1}
    taken = set(names)
    for at, role in enumerate(roles if table is None else ()):
        position = at - roles.index(role)
        extra = [position, role] if wide == {role} else [role]
        aliases[at] += [alias for alias in extra if alias not in taken]
    known = dict.fromkeys(names + [alias for own in aliases for alias in own])
    chosen = Names(known).overrides(categorical)
    return [next((chosen[alias] for alias in own if alias in chosen), None) for own in aliases]
