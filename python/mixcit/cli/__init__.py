"""The `mixcit` command."""

import io
import os
import sys
import warnings
from collections.abc import Sequence

from mixcit.cli.arguments import parser

INTERRUPTED = 130  # what a shell reports for SIGINT


def main(argv: Sequence[str] | None = None) -> int:
    """Prints the report, or one line of error. Returns the exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = parser().parse_args(argv)
    try:
        # Imported late, so that --help does not wait for pyarrow.
        from mixcit.cli.commands import run

        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("default", UserWarning)
            report = run(arguments)
        report.notes += [str(w.message) for w in caught if w.category is UserWarning]
        print(report.as_json() if arguments.json else report, flush=True)
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python would complain again when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except Exception as error:
        print(f"mixcit: error: {_one_line(error)}", file=sys.stderr)
        return 1
    return 0


def _one_line(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return " ".join(str(error).splitlines()) or type(error).__name__
