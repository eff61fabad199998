"""False positives and power of the tigramite adapter on autocorrelated series.

    python -m benches.time_series

`rows as independent` is the same test without the adapter's allowance for serial dependence.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter
from tigramite.data_processing import DataFrame
from tigramite.independence_tests.parcorr import ParCorr
from tigramite.pcmci import PCMCI

import mixcit
from benches.measure import print_table
from mixcit.integrations.tigramite import MixCIT

Series = NDArray[Any]
LENGTH, LEVEL, VARIABLES, TAU_MAX = 500, 0.05, 4, 2


def persistent(rng: np.random.Generator, memory: float, columns: int, lag: int = 1) -> Series:
    """Unrelated autoregressive series of unit variance."""
    shocks = rng.normal(size=(2 * LENGTH, columns)) * (1 - memory**2) ** 0.5
    return np.asarray(lfilter([1], [1, *[0] * (lag - 1), -memory], shocks, axis=0)[LENGTH:])


def confounded(rng: np.random.Generator) -> Series:
    x, y, z = persistent(rng, 0.9, 3).T
    return np.column_stack([x + np.sin(2 * z), y + z**2, z])


NULLS: dict[str, Callable[[np.random.Generator], Series]] = {
    **{
        f"autocorrelation {memory}": partial(persistent, memory=memory, columns=2)
        for memory in (0.0, 0.5, 0.9, 0.97)
    },
    "0.9 at lag 7": lambda rng: persistent(rng, 0.9, 2, lag=7),
    "persistent spread": lambda rng: np.exp(persistent(rng, 0.95, 2)) * persistent(rng, 0, 2),
    "persistent categories": lambda rng: np.digitize(persistent(rng, 0.95, 2), [-0.5, 0.5]),
    "0.9, with a nonlinear common cause": confounded,
}


def single_tests(draws: int) -> Iterator[list[str]]:
    for name, draw in NULLS.items():
        rng, pvalues = np.random.default_rng(0), []
        for _ in range(draws):
            x, y, z = np.split(draw(rng).astype(float), [1, 2], axis=1)
            hosted = [test.run_test_raw(x, y, z)[1] for test in (MixCIT(), ParCorr())]
            pvalues.append([hosted[0], mixcit.ci_test(x, y, z).pvalue, hosted[1]])
        yield [name, *(f"{rate:.3f}" for rate in np.mean(np.less_equal(pvalues, LEVEL), axis=0))]


def chain(rng: np.random.Generator, memory: float) -> Series:
    """Each variable drives the next at lag 1: through a line, an even curve, and a line."""
    series = rng.normal(size=(2 * LENGTH, VARIABLES))
    for t in range(1, len(series)):
        a, b, c, _ = series[t - 1]
        series[t] += memory * series[t - 1] + [0, 0.25 * a, 0.7 * np.cos(b), 0.25 * c]
    return series[LENGTH:]


def searches(draws: int) -> Iterator[list[object]]:
    real = np.zeros((VARIABLES, VARIABLES, TAU_MAX + 1), bool)
    real[:, :, 1] = np.eye(VARIABLES, k=1)
    absent = ~real & ~np.eye(VARIABLES, dtype=bool)[:, :, None]
    for memory in (0.5, 0.9):
        for method in ("run_pcmci", "run_pcmciplus"):
            row: list[Any] = [method, memory]
            for test in (MixCIT(), ParCorr()):
                rng = np.random.default_rng(0)
                runs = (PCMCI(DataFrame(chain(rng, memory)), test) for _ in range(draws))
                graphs = [getattr(run, method)(tau_max=TAU_MAX, pc_alpha=LEVEL) for run in runs]
                found = np.array([graph["p_matrix"] <= LEVEL for graph in graphs])
                row.append(f"{found[:, absent].mean():.3f} / {found[:, real].mean():.2f}")
            yield row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=500, help="a twentieth as many searches")
    draws = parser.parse_args().draws
    print_table(
        ["unrelated series", "mixcit", "rows as independent", "ParCorr"], single_tests(draws)
    )
    print()
    print_table(["search", "autocorrelation", "mixcit", "ParCorr"], searches(draws // 20))


if __name__ == "__main__":
    main()
