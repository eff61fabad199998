"""Time and memory of the published test, beside SciPy's neighbour search and KCI.

python -m benches.published_speed [regimes] [scaling] [kci] [peak] [--kci-seconds 10]
"""

import argparse
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

import mixcit
from benches.measure import duration, peak_mib, print_table, seconds

Array: TypeAlias = NDArray[np.float64]

# The columns of x, y and z: c is continuous, t is rounded to about 20 values, d has 4 levels.
REGIMES = ["c c cc", "t t tt", "c c c", "c c cd", "d c c", "c c d", "d c d", "d d d", "c c cccc"]
KINDS: dict[str, Callable[[Array], Array]] = {
    "c": lambda values: values,
    "t": lambda values: np.round(2 * values),
    "d": lambda values: np.digitize(values, [-1, 0, 1]).astype(float),
}


def sample(regime: str, n: int) -> list[Array]:
    rng = np.random.default_rng(0)
    x_kind, y_kind, z_kinds = regime.split()
    z = np.column_stack([KINDS[kind](rng.normal(size=n)) for kind in z_kinds])
    shared = (z / z.std(axis=0)).sum(axis=1)
    return [*(KINDS[kind](shared + rng.normal(size=n)) for kind in (x_kind, y_kind)), z]


def published(columns: list[Array], workers: int | None = None) -> Callable[[], object]:
    return partial(mixcit.ci_test, *columns, method="published", workers=workers)


def time_and_memory(call: Callable[[], object], budget: float = 1.0) -> tuple[float, float]:
    times: list[float] = []
    memory = peak_mib(lambda: times.append(seconds(call, budget)))
    return times[0], memory


def size(mib: float) -> str:
    return f"{mib:.0f} MiB" if mib < 1024 else f"{mib / 1024:,.1f} GiB"


def regimes_table() -> None:
    def row(regime: str) -> list[str]:
        columns = sample(regime, 100_000)
        one, two = (seconds(published(columns, workers), budget=1.5) for workers in (1, 2))
        return [*regime.split(), duration(one), duration(two), f"{one / two:.2f}"]

    print_table(["x", "y", "z", "1 thread", "2 threads", "ratio"], map(row, REGIMES))


def scaling_table() -> None:
    from scipy.spatial import KDTree

    def row(n: int) -> list[str]:
        x, _, z = columns = sample("c c cc", n)
        k = round(math.sqrt(n))
        elapsed, memory = time_and_memory(published(columns))
        found = [f"{n:,}", f"{k:,}", duration(elapsed), size(memory)]
        if n > 100_000:
            return [*found, f"not run: its answer takes {size(16 * n * (k + 1) / 2**20)}"]
        points = np.column_stack([z, x])
        points /= points.std(axis=0)
        return [*found, duration(seconds(partial(KDTree(points).query, points, k + 1, workers=-1)))]

    header = ["n", "k", "whole test", "peak memory", "`KDTree.query`, fine neighbours alone"]
    print_table(header, map(row, (100, 1000, 10_000, 100_000, 1_000_000)))


def kci_table(longest: float) -> None:
    """KCI is run until it takes `longest` seconds, then extrapolated from its last two runs."""
    from causallearn.utils.cit import CIT

    def kci(columns: list[Array]) -> object:
        return CIT(np.column_stack(columns), "kci")(0, 1, [2, 3])

    measured: list[tuple[float, float, float]] = []

    def fitted(figure: int, n: int) -> tuple[float, float]:
        before, last = measured[-2:]
        exponent = math.log(last[figure] / before[figure]) / math.log(last[0] / before[0])
        return last[figure] * (n / last[0]) ** exponent, exponent

    def rows() -> Iterator[list[str]]:
        for n in (1000, 2000, 4000, 10_000, 100_000):
            columns = sample("c c cc", n)
            ours = seconds(published(columns))
            if len(measured) < 2 or measured[-1][1] < longest:
                (elapsed, memory), note = time_and_memory(partial(kci, columns)), "measured"
                measured.append((n, elapsed, memory))
            else:
                (elapsed, time_power), (memory, memory_power) = fitted(1, n), fitted(2, n)
                note = f"extrapolated: n^{time_power:.2f} and n^{memory_power:.2f}"
            theirs = duration(elapsed) if elapsed < 999 else f"{elapsed / 3600:,.1f} h"
            yield [f"{n:,}", duration(ours), theirs, size(memory), f"{elapsed / ours:,.0f}", note]

    kci(sample("c c cc", 100))  # its imports are not its running time
    print_table(["n", "published", "KCI", "KCI's memory", "ratio", "KCI's figures"], rows())


def peak_table() -> None:
    """The machine's arithmetic limit, as far as BLAS reaches it."""
    matrix = np.random.default_rng(0).normal(size=(2000, 2000))
    rate = 2 * len(matrix) ** 3 / seconds(lambda: matrix @ matrix) / 1e9
    print_table(["BLAS matrix product, all threads"], [[f"{rate:.0f} GFLOP/s"]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help="any of regimes, scaling, kci, peak; default all")
    parser.add_argument("--kci-seconds", type=float, default=10, help="stop after so long a run")
    arguments = parser.parse_args()
    tables: dict[str, Callable[[], None]] = {
        "regimes": regimes_table,
        "scaling": scaling_table,
        "kci": partial(kci_table, arguments.kci_seconds),
        "peak": peak_table,
    }
    for name in arguments.tables or tables:
        tables[name]()
        print()


if __name__ == "__main__":
    main()
