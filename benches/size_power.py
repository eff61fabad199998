"""Size and power of the default test beside its peers, on every process in scenarios.py.

python -m benches.size_power [-n 500] [--tests adaptive=400 kci=25]
"""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np
from joblib import Memory, Parallel, delayed

import mixcit
from benches.measure import print_table
from benches.peers import causal_learn, kernel_gcm
from benches.scenarios import PROCESSES, Array, sample

LEVEL = 0.05
BROKEN = 0.2  # a size that a valid test all but never shows, even in 25 replicates


def ours(method: str, x: Array, y: Array, z: list[Array]) -> float:
    return mixcit.ci_test(x, y, dict(enumerate(z)), method=method, workers=1).pvalue


TESTS: dict[str, Callable[[Array, Array, list[Array]], float]] = {
    "adaptive": partial(ours, "adaptive"),
    "published": partial(ours, "published"),
    "gcm": kernel_gcm,
    "kci": partial(causal_learn, "kci"),
    "rcit": partial(causal_learn, "rcit"),
}


def pvalues(test: str, process: str, n: int, replicates: int, dependent: bool) -> Array:
    return np.array(
        [TESTS[test](*sample(process, n, dependent, seed)) for seed in range(replicates)]
    )


def rejected(found: Array, level: float = LEVEL) -> Array:
    return np.asarray((found <= level).mean(axis=-1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-n", type=int, default=500)
    every = ["adaptive=400", "gcm=20", "kci=10", "rcit=50"]
    parser.add_argument("--tests", nargs="+", default=every, help="each as name=replicates")
    parser.add_argument("--size-only", action="store_true")
    parser.add_argument("--cache", help="a folder in which to keep the peers' p-values")
    arguments = parser.parse_args()

    def measure(test: str, replicates: int, dependent: bool) -> Array:
        run = Memory(None if test == "adaptive" else arguments.cache, verbose=0).cache(pvalues)
        tasks = (delayed(run)(test, name, arguments.n, replicates, dependent) for name in PROCESSES)
        return np.array(Parallel(-1)(tasks))

    plan = {test: int(count) for test, count in (item.split("=") for item in arguments.tests)}
    nulls = {test: measure(test, count, False) for test, count in plan.items()}
    sizes = {test: rejected(found) for test, found in nulls.items()}
    cells = {test: [f"{size:.2f}" for size in sizes[test]] for test in plan}
    summaries: dict[str, Callable[[str], str]] = {
        "replicates": lambda test: str(plan[test]),
        f"processes with size over {BROKEN}": lambda test: str((sizes[test] > BROKEN).sum()),
        "mean size": lambda test: f"{sizes[test].mean():.3f}",
        "mean size at 0.01": lambda test: f"{rejected(nulls[test], 0.01).mean():.3f}",
        "mean size at 0.001": lambda test: f"{rejected(nulls[test], 0.001).mean():.4f}",
    }
    if not arguments.size_only:
        others = {test: measure(test, count, True) for test, count in plan.items()}
        powers = {test: rejected(found) for test, found in others.items()}
        cutoffs = {test: np.nanquantile(nulls[test], LEVEL, axis=1)[:, None] for test in plan}
        summaries["mean power at a true size of 0.05"] = lambda test: (
            f"{(others[test] < cutoffs[test]).mean():.2f}"
        )
        for test, column in cells.items():
            column[:] = [
                f"{size} / {power:.2f}" for size, power in zip(column, powers[test], strict=True)
            ]
    rows = [[f"**{name}**", *map(summary, plan)] for name, summary in summaries.items()]
    print_table(["process", *plan], [*rows, *zip(PROCESSES, *cells.values(), strict=True)])


if __name__ == "__main__":
    main()
