"""What the commands see of a file, whatever its format."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol


@dataclass(frozen=True)
class ReadOptions:
    """The user's word on whatever a text file leaves ambiguous."""

    encoding: str = "utf-8"
    delimiter: str | None = None
    header_line: int | None = None
    """Counted from 1, and 0 for a file with no header."""
    decimal: str | None = None
    date_format: str | None = None
    missing: Sequence[str] = ()


class Source(Protocol):
    """A table whose columns are typed on demand, so that an unused one can hold anything."""

    names: list[str]
    """An unnamed column has an empty name."""
    rows: int
    skipped_lines: int
    """Those above the header."""

    def column(self, index: int, *, as_labels: bool) -> Any:
        """The column as a numpy or pyarrow array."""


def clean(text: str) -> str:
    """One spelling for texts that look alike, such as the two ways to store an accent."""
    return unicodedata.normalize("NFC", text).strip()
