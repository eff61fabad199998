"""The coefficient's speed: beside xicorpy and SciPy, by size and by threads.

Run as `python -m benches.coefficient_speed [TABLE ...]`.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xicorpy
from numpy.typing import NDArray
from scipy.stats import chatterjeexi

from benches.measure import duration, print_table, seconds
from mixcit import ac_coefficient, ac_matrix, ac_test, select_features

SIZES = [10**power for power in range(2, 7)]
RNG = np.random.default_rng(0)

Call = Callable[..., object]


def normal(*shape: int) -> NDArray[np.float64]:
    return RNG.normal(size=shape)


def problem(n: int, z_columns: int) -> tuple[Any, Any, Any]:
    x, z = normal(n), normal(n, z_columns)
    return x, np.sin(2 * x) + z.sum(axis=1) + normal(n), z if z_columns else None


def selection_problem(n: int, columns: int) -> tuple[Any, Any]:
    x = normal(n, columns)
    return x, x[:, 0] * x[:, 1] + np.sin(x[:, 0] * x[:, 2]) + normal(n) / 10


def beside(label: str, ours: Call, peer_name: str, peer: Call) -> list[str]:
    own, other = seconds(ours), seconds(peer)
    return [label, duration(own), peer_name, duration(other), f"{other / own:.1f}x"]


def peers(limit: float) -> None:
    def rows() -> Iterator[list[str]]:
        x, y, z = problem(10**5, 2)
        ours: Call = partial(ac_coefficient, x, y, z)
        peer = partial(xicorpy.compute_conditional_dependence, y, x, z)
        yield beside("conditional, n = 10^5, 2 columns of z", ours, "xicorpy", peer)
        x, y = selection_problem(10**4, 50)
        ours = partial(select_features, x, y)
        peer = partial(xicorpy.select_features_using_foci, y, x)
        yield beside("selection among 50, n = 10^4", ours, "xicorpy", peer)
        table = pd.DataFrame(normal(10**4, 20))
        ours, peer = partial(ac_matrix, table), partial(xicorpy.compute_xi_correlation, table)
        yield beside("matrix of 20 columns, n = 10^4", ours, "xicorpy", peer)
        x, y, _ = problem(10**6, 0)
        ours, peer = partial(ac_test, x, y), partial(chatterjeexi, x, y)
        yield beside("test, n = 10^6", ours, "SciPy", peer)
        for kind, values in [
            ("continuous", x),
            ("rounded", x.round(3)),
            ("two-valued", np.sign(x)),
        ]:
            ours, peer = partial(ac_coefficient, values, y), partial(chatterjeexi, values, y)
            yield beside(f"{kind} x, n = 10^6", ours, "SciPy", peer)

    print_table(["task", "mixcit", "peer", "peer's time", "speed-up"], rows())


def grid(limit: float) -> None:
    """mixcit's time and its speed-up over the faster peer. A slow call ends its row."""

    def row(z_columns: int) -> Iterator[object]:
        yield z_columns
        growth, own, other = (12 if z_columns < 10 else 60), 0.0, 0.0
        for n in SIZES:
            if own * growth > limit:
                yield "not run"
                continue
            x, y, z = problem(n, z_columns)
            own = seconds(partial(ac_coefficient, x, y, z), 0.3)
            if other * growth > limit:
                yield duration(own)
                continue
            other = seconds(partial(xicorpy.compute_conditional_dependence, y, x, z), 0.3)
            scipy = seconds(partial(chatterjeexi, x, y), 0.3) if z is None else other
            yield f"{duration(own)} ({min(other, scipy) / own:.1f}x)"

    header = ["columns of z", *(f"n = {n:,}" for n in SIZES)]
    print_table(header, (list(row(columns)) for columns in (0, 1, 3, 10, 30)))


def growth(limit: float) -> None:
    def cell(n: int, columns: int) -> str:
        x, y = normal(n), normal(n, columns) + normal(n, 1)
        coefficient = seconds(partial(ac_coefficient, x, y), 0.2)
        if coefficient * 3 > limit:
            return f"{duration(coefficient)} / not run"
        return f"{duration(coefficient)} / {duration(seconds(partial(ac_test, x, y), 0.2))}"

    header = ["columns of y", *(f"n = {n:,}" for n in SIZES[1:])]
    print_table(header, ([d, *(cell(n, d) for n in SIZES[1:])] for d in (1, 2, 3, 5, 10)))


def threads(limit: float) -> None:
    x, y, z = problem(10**5, 2)
    calls: dict[str, Call] = {
        "coefficient, one column against one": partial(ac_coefficient, x, y),
        "coefficient, 2 columns of z": partial(ac_coefficient, x, y, z),
        "test, one column of y": partial(ac_test, x, y),
        "test, 2 columns of y": partial(ac_test, x, z),
        "test, 5 columns of y": partial(ac_test, x, normal(10**5, 5)),
        "matrix of 10 columns": partial(ac_matrix, normal(10**5, 10)),
        "selection among 10": partial(select_features, *selection_problem(10**5, 10)),
    }

    def row(label: str) -> list[str]:
        one, two = (seconds(partial(calls[label], workers=workers)) for workers in (1, 2))
        return [label, duration(one), duration(two), f"{one / two:.2f}x"]

    print_table(["n = 10^5", "one thread", "two threads", "speed-up"], map(row, calls))


def main() -> None:
    tables = {table.__name__: table for table in (peers, grid, growth, threads)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(tables)}; all by default")
    parser.add_argument("--limit", type=float, default=20, help="skip calls longer than this (s)")
    arguments = parser.parse_args()
    for name in arguments.tables or tables:
        tables[name](arguments.limit)
        print()


if __name__ == "__main__":
    main()
