"""Other tests of conditional independence, each taking x, y and the columns of z as arrays."""

import warnings

import numpy as np
from scipy.spatial.distance import pdist, squareform
from scipy.stats import chi2, rankdata

from benches.scenarios import Array


def coded(column: Array) -> Array:
    """Categories as integers."""
    return np.unique(column, return_inverse=True)[1] if column.dtype.kind in "OU" else column


def causal_learn(method: str, x: Array, y: Array, z: list[Array]) -> float:
    """It takes numbers only."""
    from causallearn.utils.cit import CIT

    table = np.column_stack([coded(column) for column in (x, y, *z)]).astype(float)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return float(CIT(table, method)(0, 1, range(2, table.shape[1])))


def _features(column: Array) -> Array:
    """A number's standardised ranks, or a category's indicators."""
    if column.dtype.kind in "OU":
        return np.asarray(coded(column)[:, None] == np.arange(coded(column).max() + 1), float)
    return np.asarray((rankdata(column)[:, None] / len(column) - 0.5) * 12**0.5)


def kernel_gcm(x: Array, y: Array, z: list[Array]) -> float:
    """The generalised covariance measure on kernel ridge regressions, which cost n^3.

    Each column gets the Gaussian kernel and the penalty with the least leave-one-out error.
    """
    sides = [_features(x)[:, :6], _features(y)[:, :6]]
    targets = np.hstack(sides)
    targets -= targets.mean(0)
    squares = squareform(pdist(np.hstack([_features(column) for column in z]), "sqeuclidean"))
    residuals, least = targets.copy(), (targets**2).sum(0)
    for width in np.array([0.1, 0.5, 4]) * squares.mean():
        values, vectors = np.linalg.eigh(np.exp(-squares / width))
        rotated = vectors.T @ targets
        for penalty in 10.0 ** np.arange(-4, 2):
            left = penalty / (values + penalty)
            found = vectors @ (left[:, None] * rotated)
            error = ((found / (vectors**2 @ left)[:, None]) ** 2).sum(0)
            residuals, least = np.where(error < least, found, residuals), np.minimum(error, least)
    first, second = np.split(residuals, [sides[0].shape[1]], axis=1)
    scores = (first[:, :, None] * second[:, None, :]).reshape(len(x), -1)
    values, vectors = np.linalg.eigh(scores.T @ scores)
    kept = values > 1e-3 * values[-1]
    return float(
        chi2.sf(((scores.sum(0) @ vectors[:, kept]) ** 2 / values[kept]).sum(), kept.sum())
    )
