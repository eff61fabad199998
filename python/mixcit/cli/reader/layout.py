"""Finds the delimiter and the header in the first lines of a text file."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from mixcit.cli.reader.numbers import decimal_mark, is_number
from mixcit.cli.reader.source import ReadOptions, clean

# In order of preference: a comma or a space is the likeliest to occur inside a cell.
_DELIMITERS = "\t;|, "
_SAMPLE_RECORDS = 200


@dataclass(frozen=True)
class Record:
    """One row of the file, which a quoted line break spreads over several lines."""

    first_line: int
    last_line: int
    cells: list[str]


@dataclass(frozen=True)
class Layout:
    delimiter: str
    names: list[str]
    header_line: int
    """0 if there is none."""
    first_data_line: int
    decimal: str | None
    """The decimal mark, where the first rows leave no doubt of it."""


def records(text: str, delimiter: str) -> Iterator[Record]:
    """The rows that hold anything."""
    lines = (line.strip(" \n") + "\n" for line in io.StringIO(text))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    last_line = 0
    try:
        for cells in reader:
            first_line, last_line = last_line + 1, reader.line_num
            if any(cell.strip() for cell in cells):
                yield Record(first_line, last_line, [clean(cell) for cell in cells])
    except csv.Error:
        raise ValueError(f"line {last_line + 1} opens a quote that is never closed") from None


def find_layout(text: str, options: ReadOptions) -> Layout:
    head = _first_lines(text, (options.header_line or 0) + 5 * _SAMPLE_RECORDS)

    def sample(delimiter: str) -> list[Record]:
        rows = (r for r in records(head, delimiter) if r.first_line >= (options.header_line or 0))
        return list(islice(rows, _SAMPLE_RECORDS))

    delimiter = options.delimiter or max(_DELIMITERS, key=lambda d: _regularity(sample(d), d))
    rows = sample(delimiter)
    if not rows:
        raise ValueError(
            f"the file has nothing from line {options.header_line} on"
            if options.header_line
            else "the file is empty"
        )
    width = _usual_width(rows)
    if width < 2:
        raise ValueError("the file has only one column; if it has more, name the --delimiter")
    if options.header_line == 0:
        names, header_line = [str(number) for number in range(1, width + 1)], 0
    else:
        at = 0 if options.header_line else _header_position(rows, width)
        header, rows = rows[at], rows[at + 1 :]
        if not rows:
            raise ValueError("the file has a header but no rows of data")
        names, header_line = _names(header, rows, width), header.first_line
    decimal = decimal_mark(cell for row in rows for cell in row.cells)
    return Layout(delimiter, names, header_line, rows[0].first_line, decimal)


def _first_lines(text: str, count: int) -> str:
    end = 0
    for _ in range(count):
        end = text.find("\n", end) + 1
        if end == 0:
            return text
    return text[:end]


def _usual_width(rows: list[Record]) -> int:
    counts = Counter(len(row.cells) for row in rows)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _regularity(rows: list[Record], delimiter: str) -> float:
    """The share of rows that the delimiter cuts into the usual number of cells."""
    width = _usual_width(rows)
    if width < 2:
        return 0.0
    share = sum(len(row.cells) == width for row in rows) / len(rows)
    # Spaces can cut a title and every row alike by chance, so they are the last resort.
    return share / 2 if delimiter == " " else share


def _header_position(rows: list[Record], width: int) -> int:
    """Passes over titles, export details and rows of group names."""
    full = [row for row in rows if len(row.cells) == width]
    used = [j for j in range(width) if any(row.cells[j] for row in full)]
    for at, row in enumerate(rows):
        below = rows[at + 1].cells if at + 1 < len(rows) else []
        filled = sum(map(bool, row.cells))
        is_comment = row.cells[0].startswith("#") and _could_be_names(below)
        is_group_row = filled < sum(map(bool, below)) and _could_be_names(below)
        is_whole = len(row.cells) >= width and all(row.cells[j] for j in used[1:])
        if len(row.cells) < width - 1 or filled < min(2, len(used) - 1) or is_comment:
            continue
        if is_whole or not (is_group_row or 2 * filled <= len(used)):
            if len(row.cells) <= used[-1] and not _has_row_names(rows[at + 1 :]):
                continue
            _refuse_data_as_header(row, rows[at + 1 :])
            return at
    raise ValueError("no line names every column; give the header's line with --header")


def _could_be_names(cells: list[str]) -> bool:
    return bool(cells) and not any(map(is_number, cells))


def _has_row_names(rows: list[Record]) -> bool:
    """R's write.table starts each row with a name, and leaves it out of the header."""
    firsts = [row.cells[0] for row in rows]
    return bool(rows) and not _could_be_names(rows[0].cells[1:]) and len(set(firsts)) == len(rows)


def _refuse_data_as_header(header: Record, rows: list[Record]) -> None:
    """Text above every column of numbers marks a header. So do pandas' default names."""
    names = [cell for cell in header.cells if cell]
    if not rows or names == [str(j) for j in range(len(names))]:
        return
    above_numbers = [
        name
        for j, name in enumerate(header.cells)
        if 2 * sum(j < len(row.cells) and is_number(row.cells[j]) for row in rows[:20])
        > len(rows[:20])
    ]
    if 2 * sum(map(is_number, above_numbers)) > len(above_numbers):
        line = header.first_line
        raise ValueError(
            f"line {line} looks like data, not column names; pass --header {line} if it is the "
            "header, or --header 0 if the file has none"
        )


def _names(header: Record, rows: list[Record], width: int) -> list[str]:
    names = header.cells
    if len(names) == width - 1:
        # Either each row ends with a delimiter, or it starts with its name.
        return ["", *names] if any(row.cells[-1] for row in rows) else [*names, ""]
    if len(names) < width or any(names[width:]):
        raise ValueError(
            f"the header on line {header.first_line} has {len(names)} cells, but the rows "
            f"have {width}"
        )
    return names[:width]
