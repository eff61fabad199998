"""Reads delimited text, Parquet and Feather into typed columns.

`files` opens a file, `layout` finds the delimiter and the header of a text file, `delimited`
splits it into cells, and `cells` decides whether a column holds numbers, dates or labels.

pyarrow imports pandas as soon as it is handed a Python value or asked for a numpy array, which
would double the command's start-up. So this package gives it only bytes, arrays and options.
"""

from mixcit.cli.reader.files import open_table
from mixcit.cli.reader.source import ReadOptions, Source

__all__ = ["ReadOptions", "Source", "open_table"]
