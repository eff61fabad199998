"""A test on consecutive rows of a time series.

Serial dependence inflates the variance of a sum of products by Bartlett's factor,
1 + 2 sum_k r_x(k) r_y(k), where r is the autocorrelation of what z leaves of each side. So it does
no harm if either side is white, which is the usual case once a search has found the parents.
Otherwise the test uses every m-th row, with the least m that brings the factor near 1.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import NormalDist, fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mixcit import CITester, TestResult

TOLERATED_INFLATION = 1.15
NOISE_DEVIATIONS = 3.0
FEWEST_ROWS = 20
MOST_OFFSETS = 4


def serial_test(
    series: NDArray[Any], roles: Sequence[Sequence[int]], options: Mapping[str, Any]
) -> TestResult:
    """`series` has a row for each time, and `roles` has the columns of x, y and z."""
    tester = CITester(series, **options)
    result = tester.test(*roles)
    stride = stride_for(*tester.residuals(*roles))
    if stride == 1:
        return result
    offsets = np.linspace(0, stride, min(stride, MOST_OFFSETS), endpoint=False, dtype=int)
    pvalues = [CITester(series[at::stride], **options).test(*roles).pvalue for at in offsets]
    return replace(result, pvalue=_pooled(pvalues))


def stride_for(x: NDArray[np.float64], y: NDArray[np.float64]) -> int:
    left, right = _autocorrelations(x), _autocorrelations(y)
    longest = max(len(x) // FEWEST_ROWS, 1)
    for stride in range(1, longest):
        shared = left[stride::stride].T @ right[stride::stride]
        if 1 + 2 * shared.max() <= TOLERATED_INFLATION:
            return stride
    return longest


def _autocorrelations(residuals: NDArray[np.float64]) -> NDArray[np.float64]:
    """By lag, for each column's level and its spread; 0 where white noise would explain it."""
    rows = len(residuals)
    level = residuals - residuals.mean(axis=0)
    features = np.hstack([level, np.abs(level) - np.abs(level).mean(axis=0)])
    power = np.abs(np.fft.rfft(features, 2 * rows, axis=0)) ** 2
    covariances = np.fft.irfft(power, axis=0)[: rows // 4]
    correlations = covariances / np.maximum(covariances[0], np.finfo(float).tiny)
    return np.where(np.abs(correlations) > NOISE_DEVIATIONS / math.sqrt(rows), correlations, 0.0)


def _pooled(pvalues: Sequence[float]) -> float:
    """A mean of normal scores varies no more than one of them, however they are correlated."""
    score = fmean(NormalDist().inv_cdf(min(max(p, 1e-300), 0.999)) for p in pvalues)
    return math.erfc(-score / math.sqrt(2)) / 2
