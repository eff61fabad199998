"""How often `ac_test` rejects a true null at the 5% level.

The design is that of Huang, Li and Wang: x and y are independent, and each is a random linear
mixture of independent columns. Discrete and rounded data are added, and harder shapes of y.
"""

import argparse
from collections.abc import Callable
from statistics import NormalDist
from typing import Any

import numpy as np

from benches.measure import print_table
from mixcit import ac_test

SIZES = (50, 200, 1000)
RESAMPLES = 99  # a permutation test's level does not depend on their number
Sampler = Callable[[np.random.Generator, int, int], Any]


def mixed(rng: np.random.Generator, independent: Any) -> Any:
    weights = rng.normal(size=(independent.shape[1],) * 2)
    return independent @ (weights / np.linalg.norm(weights, axis=0))


DATA: dict[str, Sampler] = {
    "normal": lambda rng, n, d: mixed(rng, rng.normal(size=(n, d))),
    "t2": lambda rng, n, d: mixed(rng, rng.standard_t(2, size=(n, d))),
    "t4": lambda rng, n, d: mixed(rng, rng.standard_t(4, size=(n, d))),
    "discrete": lambda rng, n, d: np.digitize(DATA["normal"](rng, n, d), [-0.5, 1]),
    "rounded": lambda rng, n, d: DATA["normal"](rng, n, d).round(1),
}
# A name, the rows, and y, against one normal column.
SKEWED: list[tuple[str, int, Callable[[np.random.Generator, int], Any]]] = [
    ("8 independent columns", 1000, lambda rng, n: rng.normal(size=(n, 8))),
    ("10 independent columns", 1000, lambda rng, n: rng.normal(size=(n, 10))),
    ("10 independent columns", 6000, lambda rng, n: rng.normal(size=(n, 10))),
    ("10 ones among zeros", 1000, lambda rng, n: (rng.permutation(n) < 10) * 1.0),
    ("90 ones among zeros", 60_000, lambda rng, n: (rng.permutation(n) < 90) * 1.0),
]


def size(n: int, draw_x: Callable[..., Any], draw_y: Callable[..., Any], replicates: int) -> str:
    def rejects(seed: int) -> list[bool]:
        rng = np.random.default_rng([seed, n])
        x, y = draw_x(rng, n), draw_y(rng, n)
        result = ac_test(x, y, n_resamples=RESAMPLES, rng=seed, workers=1)
        # The Wald test's own verdict, without the cost of a second call.
        critical = NormalDist().inv_cdf(0.95) * float(result.details["null_sd"])
        return [result.pvalue <= 0.05, result.statistic + 1 / (result.n - 1) >= critical]

    default, wald = np.mean([rejects(seed) for seed in range(replicates)], axis=0)
    return f"{default:.3f} ({wald:.3f})"


def paper_row(data: str, y_columns: int, x_columns: int, replicates: int) -> list[str]:
    def columns(count: int) -> Callable[..., Any]:
        return lambda rng, n: DATA[data](rng, n, count)

    cells = [size(n, columns(x_columns), columns(y_columns), replicates) for n in SIZES]
    return [data, f"{y_columns}, {x_columns}", *cells]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=2000)
    replicates = parser.parse_args().replicates
    shapes = [(2, 2), (5, 2), (2, 5), (5, 5)]
    print_table(
        ["data", "columns of y, x", *(f"n = {n}" for n in SIZES)],
        (paper_row(data, *shape, replicates) for data in DATA for shape in shapes),
    )
    print()
    print_table(
        ["y", "n", "size"],
        (
            [name, f"{n:,}", size(n, lambda rng, n: rng.normal(size=n), draw_y, replicates // 2)]
            for name, n, draw_y in SKEWED
        ),
    )


if __name__ == "__main__":
    main()
