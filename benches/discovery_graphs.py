"""Tables with a known causal graph: simulated ones, and Sachs and ALARM from a data folder."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]

MEAN_DEGREE = 2.5
CURVES: list[Callable[[Vector], Vector]] = [
    lambda v: v,
    lambda v: np.tanh(2 * v),
    lambda v: np.sin(2 * v),
    lambda v: np.cos(1.5 * v),
    np.abs,
    np.square,
]


@dataclass(frozen=True)
class Problem:
    data: Vector
    """Categories are integer codes, so that every test is given the same array."""
    skeleton: set[tuple[int, int]]


def random_problem(variables: int, rows: int, seed: int) -> Problem:
    """A random graph. Each effect is a random curve, and a third of the nodes are categorical."""
    rng = np.random.default_rng([variables, rows, seed])
    is_categorical = rng.permutation(variables) < variables // 3
    edges = np.triu(rng.random((variables, variables)) < MEAN_DEGREE / (variables - 1), 1)
    data = np.zeros((rows, variables))

    def effect(parent: int) -> Vector:
        values = data[:, parent]
        if is_categorical[parent]:
            shape = rng.normal(size=5)[values.astype(int)]
        else:
            shape = CURVES[rng.integers(len(CURVES))](values)
        return _standardised(shape) * float(rng.uniform(0.5, 1) * rng.choice([-1, 1]))

    def signal(node: int) -> Vector:
        effects = [effect(int(parent)) for parent in np.flatnonzero(edges[:, node])]
        if len(effects) > 1 and rng.random() < 1 / 3:
            effects.append(effects[0] * effects[1])
        return sum(effects, np.zeros(rows))

    for node in range(variables):
        if is_categorical[node]:
            utilities = np.array([signal(node) for _ in range(rng.integers(2, 6))])
            data[:, node] = np.argmax(utilities + rng.gumbel(size=utilities.shape), axis=0)
        else:
            noise = rng.standard_t(6, rows) if rng.random() < 0.5 else rng.uniform(-1, 1, rows)
            data[:, node] = _standardised(signal(node) + 0.7 * _standardised(noise))
    return Problem(data, {(i, j) for i, j in np.argwhere(edges).tolist()})


def stored_problem(table: Path, graph: Path) -> Problem:
    """A whitespace-delimited table, and a graph with lines such as `1. raf --> mek`."""
    names = table.read_text().partition("\n")[0].split()
    lines = [line.split() for line in graph.read_text().splitlines() if "-->" in line]
    pairs = [(names.index(words[1]), names.index(words[3])) for words in lines]
    return Problem(np.loadtxt(table, skiprows=1), {(min(pair), max(pair)) for pair in pairs})


def _standardised(values: Vector) -> Vector:
    return np.asarray((values - values.mean()) / values.std())
