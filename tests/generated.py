"""Awkward but valid tables, each made from its seed alone."""

import numpy as np

ROWS = [10, 11, 12, 15, 16, 17, 24, 31, 32, 33, 50, 63, 64, 65, 100, 129, 200, 257, 400]
SIDE_WIDTHS = [1] * 12 + [2, 2, 2, 3, 3, 7]
Z_WIDTHS = [0, 0, 1, 1, 1, 1, 2, 2, 2, 3, 3, 4, 5, 8, 13]


def pick(rng, options):
    return options[rng.integers(len(options))]


def with_outliers(v, rng):
    rows = rng.choice(len(v), pick(rng, [1, 1, 2, 5]), replace=False)
    v[rows] = rng.choice([-1, 1], len(rows)) * pick(rng, [1e3, 1e9, 1e18, 1e150, 1.7e308])
    return v


def levels(v, count):
    return np.argsort(np.argsort(v)) * count // len(v)


# Each turns standard normal values into a column.
FORMS = {
    "normal": lambda v, rng: v,
    "units": lambda v, rng: v * pick(rng, [5e-324, 1e-310, 1e-150, 1e150, 1e307]),
    "offset": lambda v, rng: v + pick(rng, [1e9, -1e15, 1e16]),
    "skewed": lambda v, rng: np.exp(v * pick(rng, [1, 5, 80])),
    "heavy tails": lambda v, rng: v / rng.normal(size=len(v)) ** pick(rng, [1, 5]),
    "outliers": with_outliers,
    "speck": lambda v, rng: with_outliers(v * 1e-300, rng),
    "clusters": lambda v, rng: np.sign(v) + v * pick(rng, [1e-3, 1e-14]),
    "rounded": lambda v, rng: np.round(v * pick(rng, [1, 3, 10])),
    "mostly zero": lambda v, rng: np.maximum(v - pick(rng, [0, 1, 2]), 0),
    "clipped": lambda v, rng: np.clip(v, -0.3, 0.3),
    "one odd row": lambda v, rng: (v == v.max()) * 1.0,
    "constant": lambda v, rng: np.full(len(v), pick(rng, [0.0, -0.0, 1e308, "a", True])),
    "row number": lambda v, rng: np.arange(len(v)),
    "narrow float": lambda v, rng: v.astype(pick(rng, ["f2", "f4", ">f8", "g"])),
    "integers": lambda v, rng: (np.abs(v) * 12).astype(pick(rng, ["i1", "u2", ">i4", "u8"])),
    "large integers": lambda v, rng: (v * 1e18).astype(np.int64),
    "objects": lambda v, rng: v.astype(object),
    "dates": lambda v, rng: (v * 30).astype(int).astype(pick(rng, ["M8[D]", "m8[ns]"])),
    "boolean": lambda v, rng: v > pick(rng, [0, 1.5]),
    "ordinal": lambda v, rng: levels(v, pick(rng, [2, 3, 10, 11])),
    "few labels": lambda v, rng: levels(v, pick(rng, [2, 3, 5, 12, 13])).astype(str),
    "many labels": lambda v, rng: levels(v, len(v) // pick(rng, [2, 2, 3, 5])).astype(str),
    "rare labels": lambda v, rng: np.exp(v).astype(int).astype(str).astype(object),
}
LAYOUTS = [
    lambda column: column,
    lambda column: column[::-1].copy()[::-1],
    lambda column: np.repeat(column, 3)[::3],
]


def awkward_table(seed, rows=ROWS, side_widths=SIDE_WIDTHS, z_widths=Z_WIDTHS):
    """The columns of x, y and z, by name. Columns may depend on, or copy, earlier ones."""
    rng = np.random.default_rng(seed)
    n = pick(rng, rows)
    # Few forms to a table, or wide ones would never be all discrete or all continuous.
    forms = [pick(rng, list(FORMS)) for _ in range(pick(rng, [1, 2, 3, 8]))]
    order = pick(rng, [np.arange(n)] * 4 + [np.arange(n) // 2, rng.integers(n, size=n)])
    sources, roles = [np.sort(rng.normal(size=n)), rng.normal(size=n)], {}
    for role, widths in [("z", z_widths), ("x", side_widths), ("y", side_widths)]:
        roles[role] = {}
        for position in range(pick(rng, widths)):
            a, b, noise = pick(rng, sources), pick(rng, sources), rng.normal(size=n)
            values = pick(rng, [noise, noise, a + noise, a + noise, a, a + b, a * b + 1e-9 * noise])
            sources.append(np.clip(values / values.std(), -8, 8))
            form = pick(rng, forms)
            column = FORMS[form](sources[-1].copy(), rng)[order]
            roles[role][f"{role}{position} {form}"] = pick(rng, LAYOUTS)(column)
    return roles["x"], roles["y"], roles["z"]
