"""A small mixed table with a known graph, for the tests of searches."""

import numpy as np
import pandas as pd

# dose -> level <- site, level -> outcome <- age, and noise on its own.
EDGES = {("dose", "level"), ("site", "level"), ("level", "outcome"), ("age", "outcome")}
SKELETON = {frozenset(edge) for edge in EDGES}


def trial(n=600, seed=0):
    rng = np.random.default_rng(seed)
    dose, age, noise, e1, e2 = rng.normal(size=(5, n))
    site = rng.integers(3, size=n)
    level = dose**2 + np.array([0.0, 2.0, -1.0])[site] + e1
    return pd.DataFrame(
        {
            "dose": dose,
            "site": np.array(["north", "east", "west"])[site],
            "level": level,
            "age": age,
            "outcome": 2 * np.tanh(level / 2) + age + 0.7 * e2,
            "noise": noise,
        }
    )


def skeleton(matrix, names):
    return {frozenset((names[i], names[j])) for i, j in np.argwhere(np.asarray(matrix))}
