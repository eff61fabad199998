"""causal-learn's PC with mixcit and with its own tests: errors in the skeleton, and time.

    python -m benches.discovery random
    python -m benches.discovery known --data FOLDER

The folder holds sachs.tsv, alarm.txt and their .graph.txt files.
"""

import argparse
import json
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from causallearn.search.ConstraintBased.PC import pc
from threadpoolctl import threadpool_limits

from benches.discovery_graphs import Problem, random_problem, stored_problem
from benches.measure import duration, print_table
from mixcit.integrations import causallearn

ALPHA = 0.01
# Variables, rows, graphs and the tests to compare. KCI can finish only the smallest.
RANDOM = [
    (12, 500, 1, ["mixcit", "rcit", "kci"]),
    (12, 2000, 3, ["mixcit", "rcit", "fisherz"]),
    (20, 2000, 2, ["mixcit", "rcit", "fisherz"]),
    (30, 2000, 2, ["mixcit", "rcit", "fisherz"]),
]
KNOWN = {"Sachs": ("sachs.tsv", "sachs.graph.txt"), "ALARM": ("alarm.txt", "alarm.graph.txt")}


def search(problem: Problem, test: str) -> list[float]:
    """The true, false and missed edges, and the CPU seconds summed over threads."""
    data = problem.data
    if test == "chisq":
        data = np.column_stack([_thirds(column) for column in data.T])
    np.random.seed(0)  # noqa: NPY002 (RCIT draws its features from the global generator)
    # Idle BLAS threads spin, which would be charged to the peers.
    with threadpool_limits(1, "blas"):
        start = time.process_time()
        graph = pc(data, ALPHA, test, show_progress=False).G.graph
        seconds = time.process_time() - start
    found, true = {(i, j) for i, j in np.argwhere(np.triu(graph)).tolist()}, problem.skeleton
    return [len(found & true), len(found - true), len(true - found), seconds]


def _thirds(column: np.ndarray) -> np.ndarray:
    """The chi-square test needs categories."""
    if len(np.unique(column)) <= 10:
        return column
    return np.digitize(column, np.quantile(column, [1 / 3, 2 / 3]))


def cases(part: str, data: Path, seed: int) -> Iterator[tuple[str, list[Problem], Sequence[str]]]:
    if part == "known":
        for name, (table, graph) in KNOWN.items():
            problem = stored_problem(data / table, data / graph)
            yield name, [problem], ["mixcit", "fisherz", "chisq", "rcit"]
        return
    for variables, rows, graphs, tests in RANDOM:
        problems = [random_problem(variables, rows, seed + at) for at in range(graphs)]
        yield f"{graphs} of {variables} variables, n = {rows}", problems, tests


def rows(options: argparse.Namespace) -> Iterator[list[object]]:
    keep: Path | None = options.keep_peers
    kept = json.loads(keep.read_text()) if keep and keep.exists() else {}
    for name, problems, tests in cases(options.part, options.data, options.seed):
        for test in (test for test in tests if test in (options.tests or tests)):
            key = f"{name}, seed {options.seed}, {test}"
            figures = kept.get(key) or np.sum([search(p, test) for p in problems], axis=0).tolist()
            if keep and test != "mixcit":
                kept[key] = figures
                keep.write_text(json.dumps(kept))
            true, false, missed, seconds = figures
            shares = [f"{true / max(true + wrong, 1):.2f}" for wrong in (false, missed)]
            yield [name, test, int(false), int(missed), *shares, duration(seconds)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["random", "known"])
    parser.add_argument("--data", type=Path, help="the folder for `known`")
    parser.add_argument("--tests", nargs="+", help="run only these")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep-peers", type=Path, help="a file that saves rerunning the peers")
    options = parser.parse_args()
    if options.part == "known" and options.data is None:
        parser.error("`known` needs --data")
    causallearn.register()
    header = ["graphs", "test", "false edges", "missed edges", "precision", "recall"]
    print_table([*header, "CPU time"], rows(options))


if __name__ == "__main__":
    main()
