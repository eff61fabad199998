"""Reads one column of any library and dtype into a numpy array and a mask of its gaps."""

from __future__ import annotations

import datetime
import decimal
import numbers
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixcit import _core
from mixcit._input.containers import as_array, library_of

_NUMBER = (numbers.Real, decimal.Decimal)
_TIME = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)


class Cells(NamedTuple):
    """Missing cells hold any value, and a NaN among floats need not be in the mask."""

    meaning: Literal["number", "time", "label", "text", "mixed"]
    """For the last three the values are integers that are equal where the cells are. A mixed
    column holds mostly numbers or times, but not one of these alone."""
    values: NDArray[Any]
    missing: NDArray[np.bool_] | None = None


class UnsupportedType(TypeError):
    def __init__(self, dtype: object) -> None:
        super().__init__(f"holds {dtype} values, which are neither real numbers nor categories")


def read(raw: Any) -> Cells:
    reader = _numpy if type(raw) is np.ndarray else _READERS.get(library_of(raw))
    return reader(raw) if reader else _numpy(as_array(raw, "the column"))


def as_objects(raw: Any, stop: int | None = None) -> list[Any]:
    """The first cells as Python values."""
    head = getattr(raw, "iloc", raw)[:stop]
    for method in ("to_pylist", "tolist", "to_list"):
        if hasattr(head, method):
            return list(getattr(head, method)())
    return list(head)


def ordered_codes(raw: Any) -> NDArray[Any] | None:
    """Each cell's position among its categories, if their order has been declared."""
    declared = getattr(raw, "dtype", None) if hasattr(raw, "dtype") else getattr(raw, "type", None)
    if getattr(declared, "ordered", False) or type(declared).__name__ == "Enum":
        return read(raw).values
    return None


def _numpy(array: Any) -> Cells:
    if type(array) is not np.ndarray:
        mask: Any = getattr(array, "mask", None)
        if np.any(mask):
            cells = _numpy(np.asarray(array)[~mask])
            values, missing = np.zeros(len(array), cells.values.dtype), mask.copy()
            values[~mask] = cells.values
            missing[~mask] = False if cells.missing is None else cells.missing
            return Cells(cells.meaning, values, missing)
        array = np.asarray(array)
    kind = array.dtype.kind
    if kind in "fiu":
        return Cells("number", array)
    if kind == "b":
        return Cells("label", array)
    if kind in "mM":
        return Cells("time", array.astype(np.int64), np.isnat(array))
    if kind in "US" and array.itemsize:
        records = np.ascontiguousarray(array).view(np.uint8)
        return Cells("text", _core.factorize_records(records, array.itemsize))
    if kind in "OTUS":
        return _objects(np.require(array, object, "A"))
    raise UnsupportedType(array.dtype)


def _objects(array: NDArray[Any]) -> Cells:
    if len(array) and type(array[0]) is float and set(map(type, array)) == {float}:
        return Cells("number", array.astype(np.float64))
    try:
        keys, levels = _core.factorize_objects(array)
    except TypeError:
        culprit = next(cell for cell in array if not _is_hashable(cell))
        raise UnsupportedType(type(culprit).__name__) from None
    types = set(map(type, levels))
    if types == {str}:
        return Cells("text", keys)
    absent = np.array([_is_missing(level) for level in levels], bool)
    present = [level for level, gone in zip(levels, absent.tolist(), strict=True) if not gone]
    missing = absent[keys] if absent.any() else None
    kinds = {_meaning_of(cls) for cls in set(map(type, present))}
    if kinds == {"time"}:
        values = np.array([seconds(level) for level in present])
    elif kinds == {"number"}:
        values = _exact_numbers(present)
    elif 2 * sum(isinstance(level, _NUMBER + _TIME) for level in present) > len(present) > 2:
        return Cells("mixed", keys, missing)
    else:
        return Cells("text" if "text" in kinds else "label", keys, missing)
    by_key = np.zeros(len(levels), values.dtype)
    by_key[~absent] = values
    return Cells("time" if "time" in kinds else "number", by_key[keys], missing)


def _meaning_of(cls: type) -> str:
    if cls is bool:
        return "label"
    if issubclass(cls, _TIME) or cls.__name__ == "Period":
        return "time"
    if issubclass(cls, _NUMBER):
        return "number"
    if issubclass(cls, numbers.Complex):
        raise UnsupportedType("complex")
    return "text" if issubclass(cls, str) else "label"


def _is_hashable(cell: Any) -> bool:
    try:
        hash(cell)
    except TypeError:
        return False
    return True


def _is_missing(cell: Any) -> bool:
    """None, pandas' NA, and the values that differ from themselves: NaN and NaT."""
    return cell is None or type(cell).__name__ == "NAType" or bool(cell != cell)


def _exact_numbers(cells: list[Any]) -> NDArray[Any]:
    """Integers stay integers where they can, because a float would merge large ones."""
    if all(isinstance(cell, int | np.integer) for cell in cells):
        integers = list(map(int, cells))
        low, high = min(integers), max(integers)
        if high - low < 2**63:
            offset = low if max(-low, high) >= 2**63 else 0
            return np.array([integer - offset for integer in integers], np.int64)
    try:
        return np.array(cells, np.float64)
    except OverflowError:
        raise ValueError("holds a number too large for a float") from None


def seconds(cell: Any) -> float:
    if isinstance(cell, np.datetime64):
        cell = cell - np.datetime64(0, "s")
    if isinstance(cell, np.timedelta64):
        return float(cell / np.timedelta64(1, "s"))
    if isinstance(cell, datetime.timedelta):
        return cell.total_seconds()
    if isinstance(cell, datetime.time):
        cell = datetime.datetime.combine(datetime.date(1970, 1, 1), cell)
    elif not isinstance(cell, datetime.date):
        cell = cell.start_time  # a pandas Period
    elif not isinstance(cell, datetime.datetime):
        cell = datetime.datetime.combine(cell, datetime.time())
    # A naive time is read as UTC, so that the machine's time zone does not matter.
    return float(cell.replace(tzinfo=cell.tzinfo or datetime.timezone.utc).timestamp())


def _pandas(raw: Any) -> Cells:
    dtype = raw.dtype
    if isinstance(dtype, np.dtype):
        return _numpy(raw.to_numpy())
    array = getattr(raw, "array", raw)
    if dtype.name == "category":
        return Cells("label", array.codes, array.codes < 0)
    if getattr(dtype, "storage", "").startswith("pyarrow"):
        return _arrow(array.__arrow_array__())
    if hasattr(array, "asi8"):
        return Cells("time", array.asi8, array.isna())
    if hasattr(dtype, "numpy_dtype") and dtype.kind in "fiub":
        cells = _numpy(array.to_numpy(dtype.numpy_dtype, na_value=0))
        return cells._replace(missing=array.isna())
    return _numpy(np.asarray(array))


def _polars(series: Any) -> Cells:
    dtype = series.dtype
    name = dtype.base_type().__name__
    missing = series.is_null().to_numpy() if series.null_count() else None
    if name in ("String", "Binary"):
        # Two of a million distinct labels share a 64-bit hash once in 40 million tables.
        return Cells("text", series.hash().to_numpy(), missing)
    if dtype.is_nested():
        raise UnsupportedType(name)
    if name in ("Object", "Null", "Int128", "UInt128"):
        return _objects(np.fromiter(series.to_list(), object, len(series)))
    if name == "Decimal":
        series = series.cast(float)
    elif not dtype.is_numeric():
        series = series.to_physical()
    if missing is not None:
        series = series.fill_null(strategy="zero")
    meaning: Any = "number" if dtype.is_numeric() else "time" if dtype.is_temporal() else "label"
    return Cells(meaning, series.to_numpy(), missing)


def _arrow(array: Any) -> Cells:
    import pyarrow as pa

    types = pa.types
    kind = array.type
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else _joined(array)
    if types.is_run_end_encoded(kind):
        ends = _arrow(array.run_ends).values
        runs = np.searchsorted(ends, np.arange(len(array)) + array.offset, side="right")
        meaning, values, gaps = _arrow(array.values)
        return Cells(meaning, values[runs], None if gaps is None else gaps[runs])
    if isinstance(kind, pa.BaseExtensionType):
        cells = _arrow(array.storage)
        return cells._replace(meaning="time") if "period" in kind.extension_name else cells
    if types.is_dictionary(kind):
        # A dictionary may repeat a label or hold a null or NaN, so its entries are coded too.
        indices, entries = _arrow(array.indices), _arrow(array.dictionary)
        if not len(entries.values):
            return indices._replace(meaning="label")
        at = np.clip(indices.values, 0, len(entries.values) - 1)
        is_nan = entries.values != entries.values
        gaps = (is_nan if entries.missing is None else is_nan | entries.missing)[at]
        keys = at if kind.ordered else np.unique(entries.values, return_inverse=True)[1][at]
        return Cells("label", keys, gaps if indices.missing is None else gaps | indices.missing)
    missing = _buffer(array.is_null().cast("uint8"), np.bool_) if array.null_count else None
    if types.is_floating(kind) or types.is_decimal(kind) or types.is_null(kind):
        return Cells("number", _buffer(array.cast("float64"), np.float64), missing)
    if types.is_integer(kind):
        return Cells("number", _buffer(array, str(kind)), missing)
    if types.is_boolean(kind):
        return Cells("label", _buffer(array.cast("uint8"), np.uint8), missing)
    if types.is_temporal(kind) and not types.is_interval(kind):
        return Cells("time", _buffer(array, f"int{kind.bit_width}"), missing)
    if types.is_nested(kind) or types.is_interval(kind):
        raise UnsupportedType(kind)
    return Cells("text", _buffer(array.dictionary_encode().indices, np.int32), missing)


def _joined(chunked: Any) -> Any:
    """One array. pyarrow cannot merge dictionaries that hold a null or outgrow their indices."""
    import pyarrow as pa

    chunks = chunked.chunks
    if not pa.types.is_dictionary(chunked.type) or not chunks:
        return chunked.combine_chunks()
    entries = pa.concat_arrays([chunk.dictionary for chunk in chunks]).dictionary_encode()
    indices, start = [], 0
    for chunk in chunks:
        indices.append(entries.indices.slice(start, len(chunk.dictionary)).take(chunk.indices))
        start += len(chunk.dictionary)
    return pa.DictionaryArray.from_arrays(
        pa.concat_arrays(indices), entries.dictionary, ordered=chunked.type.ordered
    )


def _buffer(array: Any, dtype: Any) -> NDArray[Any]:
    """Unlike `to_numpy`, this takes nulls and does not import pandas."""
    values = np.frombuffer(array.buffers()[1] or b"", dtype, array.offset + len(array))
    return values[array.offset :]


_READERS = {"numpy": _numpy, "pandas": _pandas, "polars": _polars, "pyarrow": _arrow}
