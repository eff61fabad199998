"""Tables for the tests of the published method."""

import numpy as np
import pandas as pd

import mixcit


def draw(kinds, n=300, seed=0, effect=0.3):
    """Dependent columns for "x|y|z".

    c is continuous, h heavy-tailed, t rounded and tied, d has 3 levels, and m has many.
    """
    rng = np.random.default_rng(seed)
    shared = rng.normal(size=n)

    def column(kind):
        values = effect * shared + rng.normal(size=n)
        if kind == "h":
            return values / rng.normal(size=n)
        if kind == "t":
            return np.round(4 * values) / 10
        if kind == "m":
            return np.round(10 * values).astype(int).astype(str)
        return values if kind == "c" else np.digitize(values, [-0.5, 0.5])

    return [[column(kind) for kind in role] for role in kinds.split("|")]


def run(x, y, z, rng=0, workers=None, **options):
    roles = {"x": x, "y": y, "z": z}
    frames = [
        pd.DataFrame({f"{role}{i}": column for i, column in enumerate(columns)})
        if columns
        else None
        for role, columns in roles.items()
    ]
    return mixcit.ci_test(*frames, method=mixcit.Published(**options), rng=rng, workers=workers)
