"""The columns of a graph search, typed and copied, and those that were left out."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mixcit import _core
from mixcit._input.columns import Column, convert, count
from mixcit._input.containers import check_aligned
from mixcit._input.imputed import check_types
from mixcit._input.limits import MAX_GRAPH_COLUMNS, MIN_ROWS
from mixcit._input.query import (
    Categorical,
    NanPolicy,
    check_nan_policy,
    check_rows,
    complete_rows,
    cores,
)
from mixcit._input.sampling import RowOptions, Sampling
from mixcit._input.table import Table


@dataclass(frozen=True)
class GraphTable:
    imputations: Sequence[Sequence[Column]]
    """The columns of the table, or of each imputation of it."""
    sampling: Sampling | None
    left_out: dict[Hashable, str]
    """Why each other column can have no edge, as in "is constant"."""
    repeats: int
    """The rows that were left out for repeating another."""

    @classmethod
    def of(
        cls,
        sources: Sequence[Table],
        row_options: RowOptions,
        categorical: Categorical,
        nan_policy: NanPolicy,
    ) -> GraphTable:
        check_nan_policy(nan_policy)
        first, names = sources[0], sources[0].names
        if (width := len(names.all)) > MAX_GRAPH_COLUMNS:
            raise ValueError(f"a graph has at most {MAX_GRAPH_COLUMNS:,} columns, not {width:,}")
        raw = {name: first.raw(name) for name in names.pick("table", names.all)}
        labelled = [(f"column {name!r}", values) for name, values in raw.items()]
        rows = check_aligned(labelled)
        sampling = Sampling.of(row_options, first, labelled[0], nan_policy)
        rows = sampling.rows if sampling else rows
        check_rows("table", rows, rows, MIN_ROWS)
        overrides = names.overrides(categorical)

        def typed(name: Hashable, values: Any) -> Column:
            column = convert(name, values, overrides.get(name))
            column = sampling.apply(column) if sampling else column
            missing = None if column.missing is None else column.missing.copy()
            return replace(column, values=column.values.copy(), missing=missing)

        left_out = dict.fromkeys(sampling.names if sampling else (), "describes the rows")
        columns = _usable(
            [typed(name, raw[name]) for name in raw if name not in left_out], left_out
        )
        kept = None if sampling or len(sources) > 1 else _distinct_records(columns)
        if kept is not None:
            columns = _usable([replace(c, values=c.values[kept]) for c in columns], left_out)
        if nan_policy == "raise":
            complete_rows({"table": columns}, nan_policy)
        others = [[typed(c.name, source.raw(c.name)) for c in columns] for source in sources[1:]]
        _check_alike(columns, others)
        table = cls([columns, *others], sampling, left_out, 0 if kept is None else rows - len(kept))
        if len(columns) < 2:
            causes = [table.why_left_out(name) for name in list(left_out)[:3]]
            raise ValueError(" ".join(["a graph needs at least two columns that vary.", *causes]))
        return table

    @property
    def columns(self) -> Sequence[Column]:
        return self.imputations[0]

    def why_left_out(self, name: Hashable) -> str:
        return f"Left out {name!r}, which {self.left_out[name]}."

    def notes(self) -> Iterator[str]:
        named = self.sampling.names if self.sampling else ()
        yield from (self.why_left_out(name) for name in self.left_out if name not in named)
        yield from self.sampling.notes if self.sampling else ()
        if self.repeats:
            rows = self.repeats + len(self.columns[0].values)
            yield (
                f"{self.repeats:,} of {rows:,} rows repeat an earlier row more exactly than chance "
                "allows, so each record was counted once."
            )
        if gaps := [column.missing for column in self.columns if column.missing is not None]:
            incomplete = np.count_nonzero(np.logical_or.reduce(gaps))
            yield (
                f"{incomplete:,} of {len(gaps[0]):,} rows are incomplete; each test dropped those "
                "with a gap in its own columns."
            )
        if (tables := len(self.imputations)) > 1:
            yield f"Each test was pooled over {tables} imputed tables; the first gave the order."


def _usable(columns: Sequence[Column], left_out: dict[Hashable, str]) -> list[Column]:
    """The columns that can have an edge. The others are entered in `left_out`."""
    left_out.update((column.name, fault) for column in columns if (fault := _fault(column)))
    return [column for column in columns if column.name not in left_out]


def _distinct_records(columns: Sequence[Column]) -> list[int] | None:
    """The whole table shows copies that the few columns of one test cannot tell from chance."""
    complete = all(column.missing is None for column in columns)
    return _core.distinct_records(cores(columns)) if complete else None


def _fault(column: Column) -> str | None:
    observed = column.observed()
    if len(cells := observed.values) < MIN_ROWS:
        return f"has only {count(len(cells), 'value')}" if len(cells) else "is empty"
    if (cells == cells[0]).all():
        return "is constant"
    return "is an identifier" if column.is_categorical and observed.core.is_identifier else None


def _check_alike(columns: Sequence[Column], imputations: Sequence[Sequence[Column]]) -> None:
    check_types([columns, *imputations])
    for position, others in enumerate(imputations, 1):
        for column, other in zip(columns, others, strict=True):
            if not np.array_equal(np.asarray(column.missing), np.asarray(other.missing)):
                raise ValueError(
                    f"column {column.name!r} has other gaps in table[{position}] than in table[0]"
                )
