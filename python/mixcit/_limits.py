"""The sizes past which input is refused. docs/limits.md states them for users."""

MIN_ROWS = 10
MAX_ROWS = 100_000_000
MAX_SIDE_COLUMNS = 100
MAX_Z_COLUMNS = 100
MAX_WORKERS = 1024
