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
