"""The default test on columns that strain floating point."""

import numpy as np
import pytest

import mixcit


@pytest.mark.parametrize("sentinel", [1e9, 1e20, -3.4e38, 1.7e308])
@pytest.mark.parametrize("given", ["nothing", "a category", "a number", "the same record"])
def test_one_huge_value_does_not_hide_a_dependence(sentinel, given):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        x, noise, number = rng.normal(size=(3, 300))
        y, x[7] = x + noise, sentinel
        z = {
            "nothing": None,
            "a category": rng.integers(4, size=300),
            "a number": number,
            "the same record": np.where(x == sentinel, sentinel, number),
        }
        assert mixcit.ci_test(x, y, z[given]).pvalue < 1e-10


@pytest.mark.parametrize("sign", [1, -1])
def test_a_confounder_that_spans_many_powers_of_ten_is_removed(sign):
    rejections = 0
    for seed in range(20):
        z = np.random.default_rng(seed).normal(size=(3, 500))
        x, y = z.sum(axis=0) + np.random.default_rng(100 + seed).normal(size=(2, 500))
        rejections += mixcit.ci_test(x, y, sign * np.exp(12 * z.T)).pvalue < 0.01
    assert rejections <= 2
