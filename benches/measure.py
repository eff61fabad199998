"""Timing, peak memory and tables, shared by the benchmarks."""

import argparse
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path


def seconds(call: Callable[[], object], budget: float = 1.0, most: int = 50) -> float:
    """The fastest of up to `most` calls, stopping once they have used `budget` seconds."""
    times: list[float] = []
    while len(times) < most and sum(times) < budget:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def settle() -> None:
    """Waits for a peer's BLAS threads, which spin after its call and so take a core."""
    time.sleep(0.2)


def peak_mib(call: Callable[[], object]) -> float:
    """How far one call raises this process's resident memory. Linux only."""

    def status(field: str) -> float:
        text = Path("/proc/self/status").read_text()
        return int(text.split(f"{field}:")[1].split()[0]) / 1024

    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before = status("VmRSS")
    call()
    return status("VmHWM") - before


def duration(value: float) -> str:
    return f"{value * 1e3:.3g} ms" if value < 0.9995 else f"{value:,.3g} s"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A Markdown table, each row printed as soon as it is measured."""
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def run_tables(
    description: str | None, tables: Mapping[str, Callable[[int], None]], replicates: int
) -> None:
    """Prints the tables named on the command line. Each takes a number of replicates."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(tables)}; all by default")
    parser.add_argument("--replicates", type=int, default=replicates)
    arguments = parser.parse_args()
    for name in arguments.tables or tables:
        tables[name](arguments.replicates)
        print()
