"""The sizes past which input is refused. docs/limits.md states them for users."""

MIN_ROWS = 10
MAX_ROWS = 100_000_000
MAX_SIDE_COLUMNS = 100
MAX_Z_COLUMNS = 100
MAX_WORKERS = 1024

# Options of the published test. The bandwidth's lower limit is the reciprocal of its upper.
MAX_K = 100_000
MAX_ORDER = 20
MAX_RESAMPLES = 1_000_000
MAX_BANDWIDTH = 1_000
