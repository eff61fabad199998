"""Opens a file and picks its reader."""

import io
import sys
from pathlib import Path
from typing import Any

import pyarrow as pa

from mixcit.cli.reader.delimited import DelimitedText
from mixcit.cli.reader.source import ReadOptions, Source, clean

_ZIP_AND_OLD_EXCEL = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class _ArrowTable:
    """A format that stores its own types."""

    def __init__(self, table: pa.Table) -> None:
        self._table = table
        # pandas stores an unnamed index under this prefix.
        self.names = [
            "" if name.startswith("__index_level_") else clean(name) for name in table.column_names
        ]
        self.rows: int = table.num_rows
        self.skipped_lines = 0

    def column(self, index: int, *, as_labels: bool) -> Any:
        return self._table.column(index)


def open_table(path: str, options: ReadOptions) -> Source:
    """Reads `path`, or standard input for "-". A compressed file is known by its extension."""
    content = _content(path)
    if content.startswith(b"PAR1"):
        from pyarrow.parquet import ParquetFile

        return _ArrowTable(ParquetFile(pa.BufferReader(content)).read())
    if content.startswith(b"ARROW1"):
        return _ArrowTable(pa.ipc.open_file(content).read_all())
    if content.startswith(_ZIP_AND_OLD_EXCEL):
        raise ValueError(f"{path} is a workbook or an archive; save the table as CSV or Parquet")
    return DelimitedText(_decode(content, path, options.encoding), options)


def _content(path: str) -> bytes:
    if path == "-":
        return sys.stdin.buffer.read()
    content = Path(path).read_bytes()
    codec = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}.get(Path(path).suffix.lower())
    if codec is None:
        return content
    return bytes(pa.input_stream(pa.py_buffer(content), compression=codec).read())


def _decode(content: bytes, path: str, encoding: str) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding).read().removeprefix("\ufeff")
    except LookupError:
        raise ValueError(f"--encoding: {encoding!r} is not a text encoding") from None
    except UnicodeError:
        raise ValueError(
            f"{path} is not {encoding} text; name its encoding, as in --encoding cp1252 or "
            "--encoding utf-16"
        ) from None
