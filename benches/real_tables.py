"""Random queries on real tables: python -m benches.real_tables FOLDER.

Every table in the folder (.csv, .tsv or space-separated .txt) gets the same treatment. Each query
is asked twice: as it stands, and with x shuffled, which makes x independent of everything. Any
error other than a refusal of the input, and any result that is not finite, ends the run.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import kstest

import mixcit
from benches.measure import print_table

SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": " "}
MOST_IN_Z = 5
# The coefficient is asked about one query in this many, and selection about this many targets.
COEFFICIENT_EVERY = 4
TARGETS = 3
HEADER = [
    "table",
    "rows",
    "columns",
    "p < 0.05",
    "p = 1",
    "shuffled: p < 0.05",
    "shuffled: p < 0.01",
    "shuffled: distance from uniform",
    "shuffled: mean coefficient",
]

Query = tuple[str, str, list[str]]


def read_tables(folder: Path) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each table's complete rows, less its constant columns, for which p is 1 by definition."""
    for path in sorted(folder.iterdir()):
        if path.suffix in SEPARATORS and not path.name.endswith(".graph.txt"):
            table = pd.read_csv(path, sep=SEPARATORS[path.suffix], na_values="*").dropna()
            yield path.stem, table.loc[:, table.nunique() > 1]


def random_query(names: list[str], rng: np.random.Generator) -> Query:
    x, y, *others = rng.permutation(names).tolist()
    return x, y, others[: rng.integers(MOST_IN_Z + 1)]


def finite(*figures: float) -> float:
    """The first figure, once all are known to be finite."""
    if not np.isfinite(figures).all():
        raise ArithmeticError(f"a result is not finite: {figures}")
    return figures[0]


def pvalue(table: pd.DataFrame, query: Query) -> float:
    result = mixcit.ci_test(*query, data=table)
    return finite(result.pvalue, result.statistic, result.effect_size)


def coefficient(table: pd.DataFrame, query: Query) -> float:
    """NaN where z determines y, which leaves nothing to explain."""
    try:
        return finite(mixcit.ac_coefficient(*query, data=table))
    except ValueError as error:
        if "function of z" not in str(error):
            raise
        return np.nan


def examine(table: pd.DataFrame, queries: int) -> list[str]:
    rng, names = np.random.default_rng(0), list(table.columns)
    real, null, coefficients = [], [], []
    for number in range(queries):
        query = random_query(names, rng)
        x, y, z = query
        shuffled = table[[y, *z]].assign(**{x: rng.permutation(table[x].to_numpy())})
        real.append(pvalue(table, query))
        null.append(pvalue(shuffled, query))
        if number % COEFFICIENT_EVERY == 0:
            coefficient(table, query)
            coefficients.append(coefficient(shuffled, query))
    for target in rng.permutation(names)[:TARGETS]:
        finite(0.0, *mixcit.select_features(table.drop(columns=target), table[target]).coefficients)
    shares = [np.less(real, 0.05), np.equal(real, 1), np.less(null, 0.05), np.less(null, 0.01)]
    return [
        *(f"{size:,}" for size in table.shape),
        *(f"{share.mean():.1%}" for share in shares),
        f"{kstest(null, 'uniform').statistic:.3f}",
        f"{np.nanmean(coefficients):.3f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--queries", type=int, default=200, help="for each table")
    arguments = parser.parse_args()
    tables = read_tables(arguments.folder)
    print_table(HEADER, ([name, *examine(table, arguments.queries)] for name, table in tables))


if __name__ == "__main__":
    main()
