"""The adaptive test's statistics in plain numpy, for a z that is matched exactly."""

import itertools
import math

import numpy as np
from scipy import stats


def tail(excess, variance, third):
    skew, score = third / variance**1.5, excess / variance**0.5
    if skew < 1e-3:
        return stats.norm.sf(score)
    df = 8 / skew**2
    return max(stats.chi2.sf(d + score * (2 * d) ** 0.5, d) for d in {df, max(df, 1)})


def centred(values, strata):
    return values - np.array([values[strata == s].mean(axis=0) for s in strata])


def leading_pvalue(r, s, strata):
    """The monotone part, from one centred feature of each side."""
    same = strata[:, None] == strata
    size = same.sum(axis=1)
    squares = (r * s) ** 2 * size / (size - 1)
    floor = 0.75 * (same * np.outer(r**2 / (size - 1), s**2)).sum()
    mean = max(squares.sum(), floor)
    variance = 2 * max(mean**2 - (squares**2).sum(), floor**2)
    third = 8 * (mean**3 - 3 * mean * (squares**2).sum() + 2 * (squares**3).sum())
    third = np.clip(third, 2 * variance**2 / mean, (2 * variance) ** 1.5)
    return tail((r @ s) ** 2 - mean, variance, third)


def matches(labels):
    """Rewards equal labels, centred so that each row sums to 0 off the diagonal."""
    n, same = len(labels), labels[:, None] == labels
    off = 1 - np.eye(n)
    a = off * same / (same.sum(axis=1) + n**0.5)
    rows = a.sum(axis=1) / (n - 2)
    return off * (a - rows - rows[:, None] + a.sum() / ((n - 1) * (n - 2)))


def within_strata_pvalue(x, y, strata):
    """The sum of chi-squares, with its moments from every shuffle of each stratum."""
    total = np.zeros(3)
    for stratum in np.unique(strata):
        a, b = matches(x[strata == stratum]), matches(y[strata == stratum])
        n = len(a)
        orders = np.array(list(itertools.permutations(range(n))))
        values = (a * b[orders[:, :, None], orders[:, None, :]]).sum(axis=(1, 2))
        values *= n * math.sqrt(n / (n + 10))
        total += values[0], np.mean(values**2), np.mean(values**3)
    return tail(*total)


def contrast(labels, features, strata):
    """The local part's cumulants: agreement within equal labels, less that within the stratum."""
    total = np.zeros(3)
    for stratum in np.unique(strata):
        own, values = labels[strata == stratum], features[strata == stratum]
        paired = (own[:, None] == own).sum(axis=1) > 1
        own, values = own[paired], values[paired]
        gram = values @ values.T
        off = gram - np.diag(np.diag(gram))
        found, freedom = np.array([-off.sum() / (len(own) - 1), 0, 0]), 0
        for label in np.unique(own):
            block = np.ix_(own == label, own == label)
            size = len(off[block])
            variance = 2 * (off[block] ** 2).sum() / (size - 1) ** 2
            scale = (
                (gram[block] ** 2).sum() / np.trace(gram[block]) * (size - 2) / size / (size - 1)
            )
            found += off[block].sum() / (size - 1), variance, 4 * variance * scale
            freedom += size / (size - 1)
        found[1:] *= 1 - len(own) / (len(own) - 1) / freedom
        total += found
    return total


def sidak(pvalues, weights):
    rates = -np.log1p(-np.array(pvalues)) / weights
    return -np.expm1(-rates.min() * np.sum(weights))
