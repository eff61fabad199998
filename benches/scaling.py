"""The default test's time and memory as the rows grow: python -m benches.scaling.

Each size has a process of its own, so that none reuses memory that another has freed.
"""

import argparse
import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

import mixcit
from benches.measure import duration, peak_mib, print_table, seconds

# The shares of a call's time after which it is interrupted.
INTERRUPTIONS = (0.05, 0.15, 0.3, 0.6)


def problem(rows: int) -> Callable[[], object]:
    """A test of two numbers that depend, not linearly, on two more and on a category."""
    rng = np.random.default_rng(0)
    a, b, x, y = rng.normal(size=(4, rows))
    site = rng.integers(5, size=rows)
    x += np.sin(2 * a) + b + site / 2
    y += a * b + np.tanh(a) + site % 2
    return lambda: mixcit.ci_test(x, y, {"a": a, "b": b, "site": site}, categorical=["site"])


def delay_after_ctrl_c(call: Callable[[], object], after: float) -> float:
    due = time.perf_counter() + after
    threading.Timer(after, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        while True:
            call()
    except KeyboardInterrupt:
        return time.perf_counter() - due


def measure(rows: int) -> list[str]:
    call, times = problem(rows), []
    memory = peak_mib(lambda: times.append(seconds(call, most=1)))
    best = seconds(call)
    delay = max(delay_after_ctrl_c(call, share * best) for share in INTERRUPTIONS)
    return [
        f"{rows:,}",
        duration(times[0]),
        duration(best),
        f"{memory:,.0f} MiB",
        f"{memory * 2**20 / rows:,.0f} bytes",
        duration(delay),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int, nargs="*", default=[10**5, 10**6, 10**7])
    header = ["rows", "first call", "later calls", "peak memory", "a row", "stop after Ctrl-C"]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        print_table(header, pool.map(measure, parser.parse_args().rows))


if __name__ == "__main__":
    main()
