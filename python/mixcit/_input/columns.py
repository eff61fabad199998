"""A named column, typed as numbers or categories."""

from __future__ import annotations

import re
import warnings
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mixcit import _core
from mixcit._input import dtypes
from mixcit._input.dtypes import Cells

_FRACTION = re.compile(r"\s*[-+]?\d*[.,]\d+([eE][-+]?\d+)?\s*")


@dataclass(eq=False, slots=True)
class Column:
    """Numbers as float64, or categories as uint64 keys. Missing cells hold any value."""

    name: Hashable
    values: NDArray[Any]
    missing: NDArray[np.bool_] | None = None
    continuous: bool = False  # even with few distinct values
    dropped: int = 0  # rows that were left out for a gap, in this column or another
    _built: _core.Column | None = field(default=None, init=False, repr=False)

    @property
    def is_categorical(self) -> bool:
        return self.values.dtype.kind == "u"

    @property
    def core(self) -> _core.Column:
        """The column in the Rust core; it must have no missing cell."""
        return self._built or build([self], 1)[0]

    def complete(self, keep: NDArray[np.bool_]) -> Column:
        """The rows in `keep`, which must leave out the missing ones."""
        values = self.values[keep]
        return replace(self, values=values, missing=None, dropped=len(keep) - len(values))

    def observed(self) -> Column:
        """The cells that are not missing."""
        return self if self.missing is None else self.complete(~self.missing)

    def __reduce__(self) -> tuple[Any, ...]:
        return Column, (self.name, self.values, self.missing, self.continuous)


def build(columns: Sequence[Column], workers: int) -> list[_core.Column]:
    """Each column's `core`, made in parallel."""
    built = _core.columns([(column.values, column.continuous) for column in columns], workers)
    for column, core in zip(columns, built, strict=True):
        column._built = core
    return built


def convert(
    name: Hashable, raw: Any, categorical: bool | None = None, label: str | None = None
) -> Column:
    """Types one raw column. `categorical` overrides the inference; `label` starts each error."""
    label = label or f"column {name!r}"
    try:
        cells = dtypes.read(raw)
        if categorical is False and cells.meaning not in ("number", "time"):
            cells = _labels_as_numbers(raw, cells)
        if categorical or cells.meaning not in ("number", "time"):
            if categorical is None and cells.meaning != "label":
                _question_labels(name, raw, cells, label)
            return Column(name, *_keys(cells))
        return Column(name, *_numbers(cells), categorical is False or cells.meaning == "time")
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{label} {error}") from None


def _keys(cells: Cells) -> tuple[NDArray[np.uint64], NDArray[np.bool_] | None]:
    if cells.values.dtype.kind != "f":
        return _plain(cells.values, np.uint64), _gaps(cells.missing)
    values = _floats(cells.values)
    if _core.are_keys(values):
        return values.view(np.uint64), _gaps(cells.missing)
    is_nan = np.isnan(values)
    # Adding 0 makes -0.0 equal to 0.0.
    return (np.where(is_nan, 0.0, values) + 0.0).view(np.uint64), _gaps(cells.missing, is_nan)


def _numbers(cells: Cells) -> tuple[NDArray[np.float64], NDArray[np.bool_] | None]:
    values, missing = cells.values, _gaps(cells.missing)
    if values.dtype.kind != "f":
        return _exact_floats(values, missing), missing
    values = _floats(values)
    if not _core.all_finite(values):
        missing = _gaps(missing, np.isnan(values))
        infinite = np.count_nonzero(np.isinf(values if missing is None else values[~missing]))
        if infinite:
            raise ValueError(f"has {count(int(infinite), 'infinite value')}")
    return values, missing


def _floats(values: NDArray[Any]) -> NDArray[np.float64]:
    if values.dtype.type is not np.float64:
        with np.errstate(over="ignore", invalid="ignore"):
            values = values.astype(np.float64)
    return _plain(values, np.float64)


def _plain(values: NDArray[Any], dtype: type) -> NDArray[Any]:
    """Contiguous and aligned, with a copy only if need be."""
    values = np.ascontiguousarray(values, dtype)
    return values if values.flags.aligned else values.copy()


def _exact_floats(integers: NDArray[Any], missing: NDArray[np.bool_] | None) -> NDArray[np.float64]:
    """Takes off an offset that would leave too few bits for the differences."""
    present = integers if missing is None else integers[~missing]
    if integers.itemsize == 8 and len(present):
        low = present.min()
        if max(-int(low), int(present.max())) > 2**53:
            integers = (integers - low).astype(np.uint64)
    return integers.astype(np.float64)


def _labels_as_numbers(raw: Any, cells: Cells) -> Cells:
    """Booleans, numeric categories and numbers in text by value; ordered categories by position."""
    objects = np.fromiter(dtypes.as_objects(raw), object, len(cells.values))
    if cells.missing is not None:
        objects[cells.missing] = np.nan
    try:
        return Cells("number", objects.astype(np.float64))
    except (TypeError, ValueError) as error:
        codes = dtypes.ordered_codes(raw)
        if codes is None:
            raise TypeError(f"cannot be continuous: {error}") from None
        return Cells("number", codes, cells.missing)


def _question_labels(name: Hashable, raw: Any, cells: Cells, label: str) -> None:
    """One stray cell must not turn a column of numbers into categories in silence."""
    advice = f"if they are categories, pass categorical=[{name!r}]"
    if cells.meaning == "mixed":
        objects = np.fromiter(dtypes.as_objects(raw), object, len(cells.values))
        present = objects if cells.missing is None else objects[~cells.missing]
        examples = {type(cell): cell for cell in present[::-1]}
        listing = " and ".join(map(repr, examples.values()))
        raise TypeError(f"mixes values such as {listing}; {advice}")
    if not any(map(_is_fraction, dtypes.as_objects(raw, 5))):
        return
    if sum(map(_is_fraction, set(dtypes.as_objects(raw, 200)))) > 10:
        message = (
            f"{label} holds numbers as text, which count as categories. Convert it or, {advice}"
        )
        warnings.warn(message, stacklevel=2)


def _is_fraction(cell: Any) -> bool:
    return isinstance(cell, str) and _FRACTION.fullmatch(cell) is not None


def _gaps(*masks: NDArray[np.bool_] | None) -> NDArray[np.bool_] | None:
    union = None
    for mask in masks:
        if mask is not None and mask.any():
            union = mask if union is None else union | mask
    return union


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
